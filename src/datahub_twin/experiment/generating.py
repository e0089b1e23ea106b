"""Filling a shadow with generated rows before its control is built."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from functools import cached_property
from typing import cast

from sqlglot import exp

from datahub_twin import __version__
from datahub_twin.errors import InputError
from datahub_twin.experiment.code import gather_code
from datahub_twin.experiment.control import build_in_true_order
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.kept import MOST_KEPT_ROWS
from datahub_twin.experiment.links import with_links
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.rebuild import Rebuilder
from datahub_twin.experiment.row_observer import RowObserver, is_time_out, time_limit
from datahub_twin.faults.values import NullColumn
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.predict.predictors import Predictors
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.model import Contents, Node, NodeKind
from datahub_twin.project.protocol import Project
from datahub_twin.rows.generator import Generated, Generator
from datahub_twin.rows.hints import examples_of
from datahub_twin.rows.mending import TOO_SLOW
from datahub_twin.rows.model import Reader, Slot, Sources
from datahub_twin.rows.readers import Readers
from datahub_twin.rows.recipe import Recipe, load_recipe, store_recipe
from datahub_twin.runners.loading import Loadable, Row
from datahub_twin.runners.protocol import Relation
from datahub_twin.runners.registry import facts_of

log = logging.getLogger(__name__)


def real_seeds(contents: Contents) -> list[Node]:
    """A seed that is declared as a source too is sample data for that source, and is generated like any other."""
    sources = {node.relation for node in contents.nodes if node.kind is NodeKind.SOURCE}
    return [seed for seed in contents.seeds if seed.relation not in sources]


def fill_shadow(
    inputs: ExperimentInputs, project: Project, rebuilder: Rebuilder, present: Mapping[RelationName, Relation]
) -> tuple[Rebuilder, Generated]:
    """Load the rows that the workspace keeps, or else generate them. The new rebuilder skips what is too slow."""
    filling = _Filling(inputs, project, rebuilder, present)
    generated = filling.generate()
    for name, rows in generated.rows.items():
        cast(Loadable, rebuilder.shadow).load(name, rows)
    rebuilder.shadow.commit()
    slow = [filling.keys()[name] for name, reason in generated.given_up.items() if reason == TOO_SLOW]
    return replace(rebuilder, given_up=dict.fromkeys(slow, TOO_SLOW)), generated


class _Filling:
    def __init__(
        self, inputs: ExperimentInputs, project: Project, rebuilder: Rebuilder, present: Mapping[RelationName, Relation]
    ) -> None:
        assert inputs.config.warehouse
        self._inputs, self._project, self._rebuilder, self._present = inputs, project, rebuilder, present
        self._config, self._graph, self._dialect = inputs.config.warehouse.rows, rebuilder.graph, inputs.runner.dialect
        self._naming = Naming(inputs.estate, own_database(inputs.runner), (*present, *self._graph.models))
        self._file = inputs.state_dir / "rows.json"

    def keys(self) -> dict[str, Key]:
        return {self._naming.reader(key): key for key in self._graph.order()}

    def generate(self) -> Generated:
        sources, today = self._sources(), datetime.combine(self._rebuilder.instant.date(), time())
        settings, signatures = digest(__version__, self._dialect, self._config.effort), self._signatures(sources)
        earlier = load_recipe(self._file, settings)
        is_current = earlier is not None and earlier.signatures == signatures
        if earlier and is_current and (earlier.today == today or not earlier.follows_clock):
            log.info("Loading the generated rows that the workspace keeps")
            return self._generator(sources, earlier).again(earlier)
        recipe = Recipe(settings=settings, signatures=signatures, today=today)
        self._build_without_rows(recipe)
        if earlier:
            recipe.take_over(earlier, Readers(recipe.readers), self._project.contents.tests)
        loaded_at = {node.relation: node.loaded_at for node in self._project.contents.nodes if node.loaded_at}
        observer = RowObserver(self._rebuilder, self.keys(), self._possible_victims, loaded_at, self._dialect)
        # A new day only moves the rows, which need no more mending for that.
        generated = self._generator(sources, recipe).generate(
            observer, recipe, 0 if is_current else self._config.effort
        )
        self._rebuilder.shadow.reset()
        if generated.withheld.written:
            # The recipe has the models' SQL, into which a macro may have written a kept table's values.
            self._file.unlink(missing_ok=True)
        else:
            store_recipe(self._file, recipe)
        return generated

    def _generator(self, sources: Sources, recipe: Recipe) -> Generator:
        # The search for the rows that matter would start the dbt program hundreds of times.
        places_rows = facts_of(self._inputs.runner).keeps_row_order and self._rebuilder.method.builds_one_by_one
        tests = self._project.contents.tests
        return Generator(sources, Readers(recipe.readers), tests, self._dialect, self._naming.asset, places_rows)

    def _sources(self) -> Sources:
        loadable, kept = cast(Loadable, self._rebuilder.shadow), self._inputs.needs.rows_of or frozenset()
        for name in sorted(kept & self._graph.models.keys()):
            raise InputError(f"warehouse.rows.keep: {name} is a model, which is rebuilt.", "Name its source tables.")
        rules = {name: loadable.rules(name) for name in sorted(self._present) if not self._graph.is_rebuilt(name)}
        sources = Sources(rules, kept=kept, is_emulated=bool(facts_of(self._inputs.runner).emulates))
        real = kept | {seed.relation for seed in real_seeds(self._project.contents)}
        sources = replace(sources, real={name: self._real_rows(sources, name) for name in sorted(real & rules.keys())})
        return replace(sources, examples=examples_of(self._config.values, sources, own_database(self._inputs.runner)))

    def _real_rows(self, sources: Sources, name: RelationName) -> list[Row]:
        shadow = self._rebuilder.shadow
        columns = ", ".join(exp.column(slot.column, quoted=True).sql(self._dialect) for slot in sources.slots(name))
        table = exp.table_(name.table, name.schema, name.database, quoted=True).sql(self._dialect)
        return sorted(cast(Loadable, shadow).fetch(f"select {columns} from {table}", MOST_KEPT_ROWS).rows, key=repr)

    def _signatures(self, sources: Sources) -> dict[str, str]:
        graph, signatures = self._graph, {}
        own: dict[Key, str] = {node.relation: node.signature for node in self._project.contents.nodes}
        for name, rules in sources.rules.items():
            examples = [sources.examples.get(slot) for slot in sources.slots(name)]
            signatures[str(name)] = digest(repr((rules, sources.real.get(name), examples, own.get(name))))
        for reader, key in self.keys().items():
            signatures[reader] = digest(own[key] if key in graph.models else graph.queries(key, {}))
        return signatures

    def _build_without_rows(self, recipe: Recipe) -> None:
        """That gives each model's SQL, and the inputs that nobody declared."""
        log.info("Generating rows: building everything without rows, to read its SQL")
        rebuilder, graph = self._rebuilder, self._graph
        with time_limit(rebuilder):
            built = build_in_true_order(rebuilder, self._present)
        rebuilder.shadow.keep_as_control(will_commit=rebuilder.method.commits)
        rebuilder.builder.remember({graph.models[name].id: compiled for name, compiled in built.compiled.items()})
        recipe.follows_clock = any(model.is_volatile for model in graph.models.values())
        for name, key in self.keys().items():
            inputs = sorted(each for each in graph.inputs(key) if isinstance(each, RelationName))
            recipe.readers.append(Reader(name, None if isinstance(key, Consumer) else key, tuple(inputs)))
            if statements := graph.queries(key, built.compiled):
                recipe.sql[name] = tuple(statements)
            if is_time_out(built.results.get(key)):
                recipe.given_up[name] = TOO_SLOW

    @cached_property
    def _predictors(self) -> Predictors:
        inputs = self._inputs
        code = gather_code(inputs.config, inputs.estate, self._project, self._dialect, own_database(inputs.runner))
        return Predictors(inputs.estate, with_links(code, inputs.estate, inputs.runner))

    def _possible_victims(self, slot: Slot) -> Collection[str]:
        with suppress(InputError):
            fault = NullColumn(asset=self._naming.asset(slot.relation), column=slot.column)
            return self._predictors.predict(fault)["twin"].victims.keys()
        return ()

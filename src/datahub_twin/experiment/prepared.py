"""A shadow with its control built, on which faults are tried."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import cast

from datahub_twin import __version__
from datahub_twin.errors import DbtError, InputError
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.experiment.control import Control, build_control
from datahub_twin.experiment.generating import fill_shadow, real_seeds
from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.narrowing import Narrowing, narrowing_for
from datahub_twin.experiment.question import Question, TooNarrow
from datahub_twin.experiment.rebuild import Rebuilder, Rebuilt
from datahub_twin.experiment.results import Result
from datahub_twin.experiment.table import ShadowTable
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.empty import EmptyProject
from datahub_twin.project.methods import CannotReplay, Method, methods_for
from datahub_twin.project.model import Contents
from datahub_twin.project.protocol import CheckStatus, Emulating, ModelBuilder, Project
from datahub_twin.rows.generator import Generated
from datahub_twin.runners.protocol import Cloneable, Relation, Shadow, Summary, Transactional

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class UsualRun:
    """What an ordinary run of some models that keep state comes to when there is no fault."""

    stateful: frozenset[Key] = frozenset()
    results: Mapping[Key, Result] = field(default_factory=dict)
    """What then differs from the control."""
    statuses: Mapping[str, CheckStatus] = field(default_factory=dict)
    """Of the tests on that, by id."""


@dataclass(frozen=True)
class PreparedShadow:
    rebuilder: Rebuilder
    control: Control
    relations: Mapping[RelationName, Relation]
    """As the control has them."""
    contents: Contents
    dialect: str
    notes: tuple[str, ...]
    """What holds for every experiment here: gaps in the copy, and why the dbt program is used."""
    generated: Generated | None = None
    """The rows, if Twin made them."""
    narrowing: Narrowing | None = None
    """Set if it holds only what a question needs. The graph's order then has no more than that."""
    emulation: Emulation | None = None
    """None unless the warehouse is emulated."""
    also_changed: tuple[RelationName, ...] = ()
    """The relations that change together with any that is named to `below` and `rebuild_below`."""
    usual_runs: dict[frozenset[Key], UsualRun] = field(default_factory=dict)
    """Filled as needed."""
    _summaries: dict[RelationName, Summary] = field(default_factory=dict)
    _below: dict[RelationName, Sequence[Key]] = field(default_factory=dict)

    @property
    def shadow(self) -> Shadow:
        return self.rebuilder.shadow

    @property
    def graph(self) -> BuildGraph:
        return self.rebuilder.graph

    @property
    def role(self) -> str | None:
        """The role that builds the models."""
        return self.rebuilder.builder.role

    def table(self, name: RelationName) -> ShadowTable:
        """Look at a relation of the control. Raises `StatementError` for a view that cannot be read."""
        loaded_at = next((n.loaded_at for n in self.contents.nodes if n.relation == name and n.loaded_at), None)
        if name not in self._summaries:
            self._summaries[name] = ShadowTable.of(self.shadow, self.relations[name], loaded_at, self.dialect).summary
        return ShadowTable(self.shadow, self.relations[name], self._summaries[name], loaded_at, self.dialect)

    def queries(self, key: Key) -> Sequence[str]:
        """The SQL behind a consumer, a view or a model in the control."""
        return self.graph.queries(key, self.control.compiled)

    def below(self, name: RelationName) -> Sequence[Key]:
        """What depends on a relation and works in the control, in order."""
        if name not in self._below:
            if self.narrowing and name not in self.narrowing.extent.below:
                raise TooNarrow(f"it was not prepared for a change in {name}")
            self._below[name] = tuple(
                key for key in self.graph.below([name, *self.also_changed]) if key in self.control.baselines
            )
        return self._below[name]

    def rebuild_below(self, name: RelationName, only: Collection[Key] | None = None) -> Rebuilt:
        """Rebuild what lies below a changed relation, or `only` some of that."""
        keys = [key for key in self.below(name) if only is None or key in only]
        changed: set[Key] = {name, *self.also_changed}
        if self.rebuilder.method.commits:
            # Under the real clock, these may have moved since the control.
            changed |= self.control.read_clock.intersection(keys)
        return self.rebuilder.rebuild(keys, changed=changed, baselines=self.control.baselines)

    def also_changing(self, names: Collection[RelationName]) -> "PreparedShadow":
        """The same shadow, for one fault that changes these relations too."""
        return replace(self, also_changed=tuple(names), _below={}) if names else self

    def showing_rows_of(self, name: RelationName) -> set[RelationName]:
        """A changed relation, those that change with it, and the tables that share rows with any of them."""
        return {shown for each in (name, *self.also_changed) for shown in self.graph.sharing_rows(each)}

    def fingerprint(self, name: RelationName) -> str:
        """A hash of all the definitions and data that an experiment on `name` rests on."""
        involved = sorted(self.graph.above([name, *self.graph.below([name])]), key=str)
        content = [(str(key), self._content(key)) for key in involved]
        return digest(__version__, self.role, self.shadow.functions_hash(), content)

    @contextmanager
    def clones(self, count: int) -> Iterator[Sequence["PreparedShadow"]]:
        """Up to `count` more like this one, where the runner can clone a shadow."""
        if count < 1 or not isinstance(self.shadow, Cloneable):
            yield []
            return
        with self.shadow.clones(count) as shadows:
            for shadow in shadows:
                shadow.keep_as_control(will_commit=self.rebuilder.method.commits)
            yield [replace(self, rebuilder=self.rebuilder.for_clone(shadow)) for shadow in shadows]

    def _content(self, key: Key) -> object:
        if isinstance(key, Consumer):
            return key.statements
        if key in self.graph.models:
            return self.graph.models[key].signature, key in self.control.broken
        if key in self.graph.views:
            return self.graph.views[key].definition, key in self.control.broken
        return key in self.relations and self.table(key).summary


@contextmanager
def prepare_shadow(
    inputs: ExperimentInputs, project: Project | None, question: Question | None = None
) -> Iterator[PreparedShadow]:
    """Copy the warehouse, or fill a shadow with generated rows, and build the control with this project.

    With a `question`, only what that needs is copied and built. This, or any later use of the shadow, may then raise
    `TooNarrow`; see `question.answer`.
    """
    runner, replay, needs, project = inputs.runner, inputs.may_replay, inputs.needs, project or EmptyProject()
    if replay:
        project.warm_up()
    # Rows are generated for the whole project, so that they are the same whatever the question.
    narrowing = None if needs.generated else narrowing_for(inputs, project, question)
    with runner.shadow(replace(needs, unread=narrowing.unread) if narrowing else needs) as shadow:
        methods, contents = methods_for(shadow, replay=replay), project.contents
        if contents.nodes and not replay and Method.PROGRAM not in methods:
            cause = "The dbt program cannot rebuild a shadow that shares its server with the source, or is emulated."
            raise InputError(cause, "Leave experiment.rebuild at auto.")
        notes = []
        builder = project.builder(methods[0], shadow)
        present = _with_seeds(shadow, builder, contents, narrowing, generated=needs.generated)
        emulation = None
        if isinstance(builder, Emulating):
            emulation, stood_in = builder.try_models()
            contents, present = contents.without_building(stood_in), shadow.relations()
        rebuilder = Rebuilder(shadow, methods[0], BuildGraph(present, contents.models, inputs.consumers), builder)

        def with_control(rebuilder: Rebuilder) -> tuple[Rebuilder, Generated | None, Control]:
            nonlocal narrowing
            generated = None
            if needs.generated:
                rebuilder, generated = fill_shadow(inputs, project, rebuilder, present)
                narrowing = narrowing or narrowing_for(inputs, project, question)
            if narrowing:
                return rebuilder, generated, narrowing.build_control(rebuilder, contents.tests, present)
            return rebuilder, generated, build_control(rebuilder, contents.tests, present)

        try:
            rebuilder, generated, control = with_control(rebuilder)
        except CannotReplay as reason:
            if narrowing:
                raise TooNarrow("the dbt program has to build it") from None
            notes.append(f"The dbt program ran this experiment, since replay would not be exact: {reason}.")
            log.warning("Using the dbt program, which is slower: %s", reason)
            cast(Transactional, shadow).unpin_clock()
            rebuilder = Rebuilder(shadow, methods[1], rebuilder.graph, project.builder(methods[1], shadow))
            present, question = shadow.relations(), None
            rebuilder, generated, control = with_control(rebuilder)
        compiled = {rebuilder.graph.models[name].id: each for name, each in control.compiled.items()}
        if narrowing:
            left_out = {model.id for model in contents.models if not narrowing.includes(model.relation)}
            compiled |= {key: each for key, each in project.compiled().items() if key in left_out}
        rebuilder.builder.remember(compiled)
        # Only now, since building can bring a gap to light.
        gaps = [gap for gap in shadow.gaps if not gap.chosen]
        for gap in gaps:
            log.warning("%s", gap)
        for key, error in control.broken.items():
            log.warning("%s fails without any fault, so it cannot be observed: %s", key, error)
        notes = [*(f"{gap}." for gap in gaps), *notes, *rebuilder.builder.notes]
        if emulation:
            emulation = emulation.with_built({str(key) for key in control.baselines})
            for name, why in emulation.not_built.items():
                if name not in map(str, control.broken):
                    log.warning("%s cannot be built, so generated rows stand in for it: %s", name, why)
            notes += emulation.notes
        relations = shadow.relations()
        yield PreparedShadow(
            rebuilder, control, relations, contents, runner.dialect, tuple(notes), generated, narrowing, emulation
        )


def _with_seeds(
    shadow: Shadow, builder: ModelBuilder, contents: Contents, narrowing: Narrowing | None, *, generated: bool
) -> Mapping[RelationName, Relation]:
    """Load the seeds whose rows the shadow lacks, and describe it. The others are inputs like any table."""
    present = shadow.relations()
    empty = [seed for seed in real_seeds(contents) if generated and seed.relation in present]
    for seed in empty:
        shadow.retire(seed.relation)
    shadow.commit()
    needed = [seed for seed in contents.seeds if narrowing is None or narrowing.includes(seed.relation)]
    missing = [*empty, *(seed for seed in needed if seed.relation not in present)]
    if not missing:
        return present
    log.info("Loading %s from the project's files", counted(len(missing), "dbt seed"))
    for name, error in builder.load(missing).items():
        raise DbtError(f"The seed {name} does not load: {error}.", "Try `dbt seed`.")
    # A view's definition may have followed its seed to where that was retired.
    return {**shadow.relations(), **{name: each for name, each in present.items() if each.definition}}

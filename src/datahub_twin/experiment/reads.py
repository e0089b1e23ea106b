"""Which of a victim's damaged inputs its SQL reads. It goes by what the control built, never by the catalog."""

from collections.abc import Iterator, Mapping
from functools import partial

from sqlglot import exp

from datahub_twin.evidence.records import Observation, Outcome, Read, Use
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.input_names import input_named
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.trial import Trial
from datahub_twin.names import RelationName, matching
from datahub_twin.predict.sql.analysis import Analysis, ParsedSql, parse
from datahub_twin.predict.sql.flow import COUNTS, MEMBERS, Difference, Harm
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.shapes import Damage, Shape


class BuiltSql:
    """A victim's SQL is analysed once, when it is first asked about. SQL that is not understood reads nothing."""

    def __init__(self, prepared: PreparedShadow, naming: Naming) -> None:
        self._prepared, self._naming = prepared, naming
        self._keys = {naming.asset(key): key for key in prepared.graph.order()}
        self._analyses: dict[Key, Analysis | None] = {}

    def reads(self, trial: Trial, observed: Mapping[str, Observation]) -> dict[str, tuple[Read, ...]]:
        """By damaged asset, as `Experiment.reads` keeps them."""
        found = {name: tuple(self._reads(name, trial, observed)) for name, seen in observed.items() if seen.via}
        return {name: reads for name, reads in found.items() if reads}

    def _reads(self, victim: str, trial: Trial, observed: Mapping[str, Observation]) -> Iterator[Read]:
        seen = observed[victim]
        for asset in seen.via:
            columns = () if seen.outcome is Outcome.BLOCKED else _damaged_columns(trial, observed.get(asset))
            # A lone damaged input needs no SQL to prove its table edge.
            if not columns and len(seen.via) == 1:
                continue
            analysis = self._analysis(self._keys[victim])
            if analysis is None or asset not in analysis.inputs:
                continue
            uses = (self._read(analysis, asset, column, seen) for column in columns)
            yield from [read for read in uses if read] or [Read(asset=asset)]

    def _read(self, analysis: Analysis, asset: str, column: str, victim: Observation) -> Read | None:
        """How the SQL uses a column; None if damage to it cannot have done what happened to the victim."""
        head, *path = [column] if matching(column, self._shape(asset).columns) else column.split(".")

        def damage(harm: Harm) -> Damage:
            return Damage(head, Difference(harm, tuple(step.casefold() for step in path)))

        effects = analysis.effects(asset, damage(Harm.ALTERED))
        harms = {effect.difference.harm for effect in effects}
        feeds = tuple(sorted({effect.column for effect in effects if effect.column}))
        if analysis.carries(asset, damage(Harm.ALTERED)):
            return Read(asset=asset, column=column, use=Use.VALUES, feeds=feeds)
        if harms.intersection(MEMBERS) or (harms.intersection(COUNTS) and not feeds):
            return Read(asset=asset, column=column, use=Use.ROWS, feeds=None)
        if feeds:
            return Read(asset=asset, column=column, use=Use.ROWS, feeds=feeds)
        if victim.outcome is Outcome.FAILED and analysis.effects(asset, damage(Harm.GONE)):
            return Read(asset=asset, column=column, use=Use.NAMED)
        return None

    def _analysis(self, key: Key) -> Analysis | None:
        if key not in self._analyses:
            graph, compiled = self._prepared.graph, self._prepared.control.compiled
            is_model = isinstance(key, RelationName) and key in compiled
            # A model's other queries only helped to write its SQL.
            texts = self._prepared.queries(key)[: 1 if is_model else None]
            try:
                sql = ParsedSql(parse(texts, self._prepared.dialect), stored=key in graph.views)
                self._analyses[key] = Analysis(sql, partial(self._input, key), self._shape)
            except Unsupported:
                self._analyses[key] = None
        return self._analyses[key]

    def _input(self, reader: Key, table: exp.Table) -> str | None:
        name = input_named(table, self._prepared.graph.inputs(reader))
        return self._naming.asset(name) if name else None

    def _shape(self, asset: str) -> Shape:
        name = self._naming.relations.get(asset)
        relation = self._prepared.relations.get(name) if name else None
        return Shape(tuple(column.name for column in relation.columns)) if relation else Shape()


def _damaged_columns(trial: Trial, seen: Observation | None) -> tuple[str, ...]:
    """Of an input; none if it was its rows. Only the faulted asset has no observation."""
    if seen is None:
        return (trial.fault.hit_column,) if trial.fault.hit_column else ()
    return () if seen.rows else seen.columns

"""Which of a victim's damaged inputs its SQL reads. It goes by what the control built, never by the catalog."""

from collections.abc import Iterator, Mapping

from datahub_twin.evidence.records import Observation, Outcome, Read, Use
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.trial import Trial
from datahub_twin.names import matching
from datahub_twin.predict.sql.analysis import Analysis
from datahub_twin.predict.sql.flow import COUNTS, MEMBERS, Difference, Harm
from datahub_twin.predict.sql.shapes import Damage


class BuiltSql:
    """SQL that is not understood proves no read."""

    def __init__(self, prepared: PreparedShadow, naming: Naming) -> None:
        self._prepared, self._naming = prepared, naming
        self._keys = {naming.asset(key): key for key in prepared.graph.order()}

    def reads(self, trial: Trial, observed: Mapping[str, Observation]) -> dict[str, tuple[Read, ...]]:
        """By damaged asset, as `Experiment.reads` keeps them."""
        found = {name: tuple(self._reads(name, trial, observed)) for name, seen in observed.items() if seen.via}
        return {name: reads for name, reads in found.items() if reads}

    def _reads(self, victim: str, trial: Trial, observed: Mapping[str, Observation]) -> Iterator[Read]:
        # The trial has left it there.
        seen, influence = observed[victim], self._prepared.control.learnt.influence
        for asset in seen.via:
            columns = () if seen.outcome is Outcome.BLOCKED else _damaged_columns(trial, observed.get(asset))
            # A lone damaged input needs no SQL to prove its table edge.
            if not columns and len(seen.via) == 1:
                continue
            analysis = influence.analysis(self._keys[victim]) if influence else None
            if analysis is None or str(self._naming.relations.get(asset)) not in analysis.inputs:
                continue
            uses = (self._read(analysis, asset, column, seen) for column in columns)
            yield from [read for read in uses if read] or [Read(asset=asset)]

    def _read(self, analysis: Analysis, asset: str, column: str, victim: Observation) -> Read | None:
        """How the SQL uses a column; None if damage to it cannot have done what happened to the victim."""
        relation = self._prepared.relations[self._naming.relations[asset]]
        name = str(relation.name)
        head, *path = [column] if matching(column, (each.name for each in relation.columns)) else column.split(".")

        def damage(harm: Harm) -> Damage:
            return Damage(head, Difference(harm, tuple(step.casefold() for step in path)))

        effects = analysis.effects(name, damage(Harm.ALTERED))
        harms = {effect.difference.harm for effect in effects}
        feeds = tuple(sorted({effect.column for effect in effects if effect.column}))
        if analysis.carries(name, damage(Harm.ALTERED)):
            return Read(asset=asset, column=column, use=Use.VALUES, feeds=feeds)
        if harms.intersection(MEMBERS) or (harms.intersection(COUNTS) and not feeds):
            return Read(asset=asset, column=column, use=Use.ROWS, feeds=None)
        if feeds:
            return Read(asset=asset, column=column, use=Use.ROWS, feeds=feeds)
        if victim.outcome is Outcome.FAILED and analysis.effects(name, damage(Harm.GONE)):
            return Read(asset=asset, column=column, use=Use.NAMED)
        return None


def _damaged_columns(trial: Trial, seen: Observation | None) -> tuple[str, ...]:
    """Of an input; none if it was its rows. Only the faulted asset has no observation."""
    if seen is None:
        return (trial.fault.hit_column,) if trial.fault.hit_column else ()
    return () if seen.rows else seen.columns

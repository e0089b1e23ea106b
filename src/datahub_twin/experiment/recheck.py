"""Checking the damage that the SQL cannot explain, before it is believed.

Take `select kind, note from visits qualify row_number() over (partition by uid order by day) = 1`, and a fault that
nulls `visits.note`. The SQL explains a change of `note`, which is believed. If `kind` has changed too, the model is
rebuilt without the fault. Should `kind` then move as well, it is unstable; if not, its change is damage after all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from datahub_twin.evidence.records import Observation, Outcome, Reason
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.influence import Influence
from datahub_twin.experiment.learnt import UnfaultedBuild
from datahub_twin.experiment.ordinary import OrdinaryRun
from datahub_twin.experiment.parts import Part, differing, is_unexplained, reshaped, whole, without
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.random_calls import RandomCalls
from datahub_twin.experiment.results import Failure, Result
from datahub_twin.experiment.unfaulted import build_again, fails_again, reordered_builds
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import Change, Deny, Drop, Replace
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import ShowsFunctions, Summary

_RANDOM = "it depends on random values, as from random()"
_ORDER = "it depends on ties: without the fault, it changes when the rows come in another order"
_MOVED = "it has moved since the control without the fault too, as when a function reads the clock"


@dataclass(frozen=True)
class Rechecked:
    observed: dict[Key, Observation]
    undamaged: frozenset[Key]
    """What differs from the control, or fails, for no reason that lies in the fault."""
    unreliable_tests: frozenset[str]
    """The ids of the tests that failed in a rebuild without the fault."""


@dataclass(frozen=True)
class Cause:
    """What the damage should follow from: a fault, or a pull request."""

    harmed: Mapping[Key, Part]
    below: Sequence[Key]
    """What was rebuilt, in order."""
    breaks_builds: bool

    @classmethod
    def of_fault(cls, prepared: PreparedShadow, relation: RelationName, fault: Fault, change: Change) -> "Cause":
        harmed: dict[Key, Part] = dict.fromkeys(prepared.showing_rows_of(relation), _hit_by(change))
        return cls(harmed, prepared.below(relation), fault.effect.breaks_builds)


class Recheck:
    """Goes through a trial's observations in order. The shadow must be as in the control, and is left so."""

    def __init__(
        self, prepared: PreparedShadow, cause: Cause, full: Mapping[Key, Result], ordinary: OrdinaryRun
    ) -> None:
        self._prepared, self._full, self._ordinary = prepared, full, ordinary
        self._baselines, self._influence = prepared.control.baselines, _influence(prepared)
        self._breaks_builds = cause.breaks_builds
        self._observed = {key: ordinary.observed[key] for key in cause.below}
        self._harmed = dict(cause.harmed)
        """The part of each that the fault may have changed."""
        self._unstable: dict[Key, Part] = {}
        """The rest of what differs in each."""
        self._failing_anyway: dict[Key, Key] = {}
        """What fails without the fault too or lies below that, each with the one that fails."""
        self._unreliable_tests: set[str] = set()
        self._built_again: UnfaultedBuild | None = None

    def run(self) -> Rechecked:
        for key, seen in self._observed.items():
            if seen.outcome is Outcome.BLOCKED:
                self._observed[key] = self._blocked(key, seen)
            elif seen.outcome is Outcome.FAILED:
                self._observed[key] = self._failed(key, seen)
            else:
                self._observed[key] = self._built(key, seen)
        # An ordinary run can use a column that a full build does not.
        stateful = [key for key in self._ordinary.stateful if self._has_harmed_input(key)]
        reached = {*self._harmed, *stateful, *self._prepared.graph.below(stateful)}
        undamaged = (self._full.keys() - reached) | self._failing_anyway.keys()
        return Rechecked(self._observed, frozenset(undamaged), frozenset(self._unreliable_tests))

    def _blocked(self, key: Key, seen: Observation) -> Observation:
        inputs = self._prepared.graph.inputs(key)
        causes = [self._failing_anyway[name] for name in inputs if name in self._failing_anyway]
        outcomes = {self._observed[name].outcome for name in inputs if name in self._observed}
        if not causes or outcomes & {Outcome.FAILED, Outcome.BLOCKED}:
            self._harmed[key] = whole(self._baselines[key].summary)
            return seen
        self._failing_anyway[key] = min(causes, key=str)
        return _broken(f"it lies below {self._failing_anyway[key]}, whose failure is not the fault's")

    def _failed(self, key: Key, seen: Observation) -> Observation:
        in_full = isinstance(self._full.get(key), Failure)
        failure = self._full[key] if in_full else self._ordinary.results[key]
        assert isinstance(failure, Failure)
        if self._breaks_builds:
            is_explained = self._has_harmed_input(key)
        else:
            is_explained = bool(self._influence.of_inputs(key, self._harmed))
        if failure.is_time_out or not (is_explained or key in self._harmed):
            is_ordinary = not in_full and key in self._ordinary.stateful
            if again := fails_again(self._prepared, key, ordinary=is_ordinary):
                self._failing_anyway[key] = key
                return _broken(f"it now fails without the fault too: {again.message}")
            if in_full and not self._has_harmed_input(key) and self._influence.of_inputs(key, self._unstable):
                self._failing_anyway[key] = key
                return _broken(f"it fails on an unstable input, and reads nothing damaged: {failure.message}")
        self._harmed[key] = whole(self._baselines[key].summary)
        return seen

    def _built(self, key: Key, seen: Observation) -> Observation:
        baseline, result = self._baselines[key], self._full.get(key)
        everything, at_random = whole(baseline.summary), self._influence.of_randomness(key)
        if not isinstance(result, Summary):
            return without(seen, at_random, _RANDOM, Part(), everything)
        harmed = self._influence.of_inputs(key, self._harmed) | reshaped(baseline.summary, result)
        harmed |= self._harmed.get(key, Part())
        seen = without(seen, at_random, _RANDOM, harmed, everything)
        unstable_parts = self._unstable_parts(key, result)
        while is_unexplained(seen, harmed):
            if (found := next(unstable_parts, None)) is None:
                harmed |= Part(everything.columns.difference(seen.unstable_columns), rows=seen.rows is not None)
                break
            seen = without(seen, *found, harmed, everything)
        if harmed:
            self._harmed[key] = harmed
        self._unstable[key] = differing(baseline, result) - harmed
        return seen

    def _unstable_parts(self, key: Key, result: Summary) -> Iterator[tuple[Part, str]]:
        """The parts of `key` that move without the fault, each with the reason. The costly ones come last."""
        prepared = self._prepared
        inputs = sorted(prepared.graph.inputs(key) & self._unstable.keys(), key=str)
        for name in inputs:
            known = (r for r in (_RANDOM, _ORDER, _MOVED) if r in (self._observed[name].detail or ""))
            reason = next(known, f"it reads what is unstable in {name}")
            yield self._influence.of_inputs(key, {name: self._unstable[name]}), reason
        # A tie further up can change which values share a row, and that does not show beside a damaged column.
        above = prepared.graph.above([key])
        for other in reversed(self._observed):
            if other in above and isinstance(self._full.get(other), Summary):
                yield from ((self._moved(key, build), _ORDER) for build in reordered_builds(prepared, other))
        latest = prepared.control.learnt.built_again.get(key)
        if latest and _has_moved_alike(self._baselines[key].summary, latest.summaries[key], result):
            yield self._moved(key, latest), _MOVED
        if self._built_again is None:
            keys = [other for other, found in self._full.items() if isinstance(found, Summary)]
            self._built_again = build_again(prepared, keys)
        yield self._moved(key, self._built_again), _MOVED

    def _moved(self, key: Key, build: UnfaultedBuild) -> Part:
        if key not in build.summaries:
            return Part()
        self._unreliable_tests |= build.failing
        return differing(self._baselines[key], build.summaries[key])

    def _has_harmed_input(self, key: Key) -> bool:
        return not self._prepared.graph.inputs(key).isdisjoint(self._harmed)


def _influence(prepared: PreparedShadow) -> Influence:
    control, shadow = prepared.control, prepared.shadow
    if control.learnt.influence is None:
        calls = RandomCalls(shadow.function_bodies() if isinstance(shadow, ShowsFunctions) else (), prepared.dialect)
        shadow.reset()
        control.learnt.influence = Influence(
            prepared.graph, control.baselines, control.compiled, prepared.relations, calls, prepared.dialect
        )
    return control.learnt.influence


def _has_moved_alike(control: Summary, unfaulted: Summary, result: Summary) -> bool:
    """Whether the result has the values that an earlier build without the fault had in place of the control's."""
    moved = set(unfaulted.columns) - set(control.columns)
    return unfaulted == result or (bool(moved) and moved <= set(result.columns))


def _hit_by(change: Change) -> Part:
    if isinstance(change, Deny):
        return Part()
    if isinstance(change, Replace) and change.together:
        return Part(frozenset(each.column for each in change.together if each.column))
    if isinstance(change, Drop) or change.column is None or change.keep or change.twice:
        return Part(rows=True)
    return Part(frozenset([change.column]))


def _broken(detail: str) -> Observation:
    return Observation(outcome=Outcome.UNOBSERVED, reason=Reason.BROKEN, detail=detail)

"""Trying one fault on a prepared shadow."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from datahub_twin.evidence.amounts import Amounts
from datahub_twin.evidence.records import Observation, Outcome, Status
from datahub_twin.experiment.amounts import FaultAmounts
from datahub_twin.experiment.checks import Checked, CheckRun
from datahub_twin.experiment.freshness import FreshnessChecks
from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.ordinary import OrdinaryRun, ordinary_run, usual_run
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.rebuild import Rebuilt
from datahub_twin.experiment.recheck import Cause, Recheck, Rechecked
from datahub_twin.experiment.results import Baseline, Failure, Result
from datahub_twin.experiment.stalls import other_changes
from datahub_twin.experiment.undecided import undecided
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import Change, NotApplicable, Replace
from datahub_twin.names import RelationName
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.methods import CannotReplay
from datahub_twin.runners.protocol import StatementError, Summary

Job = tuple[Fault, RelationName]


@dataclass(frozen=True)
class Trial:
    """What really happened, in the warehouse's own names. The catalog has no part in it."""

    fault: Fault
    relation: RelationName
    status: Status
    detail: str | None = None
    observed: Mapping[Key, Observation] = field(default_factory=dict)
    """Everything below the fault that works in the control."""
    fails: bool = False
    """Whether a build or a query fails in the next ordinary run."""
    is_in_doubt: bool = False
    """Whether an emulated warehouse could not decide what comes of a build."""
    checked: Checked = field(default_factory=Checked)
    only_in_full: Mapping[RelationName, str] = field(default_factory=dict)
    """The models whose ordinary run could not be tried, and why."""
    remarks: tuple[str, ...] = ()
    seconds: float = 0
    group_size: int = 1
    """How many faults were applied in the experiment that decided this one."""
    amounts: Mapping[RelationName, Amounts] = field(default_factory=dict)
    also_faulted: tuple[RelationName, ...] = ()


@dataclass(frozen=True)
class Execution:
    """What came of one change to a relation."""

    relation: RelationName
    delivered: Summary | None
    """The relation after the change, if that had to be looked at."""
    full: Rebuilt
    ordinary: OrdinaryRun
    checks: CheckRun
    rechecked: Rechecked
    remarks: tuple[str, ...]
    amounts: Mapping[RelationName, Amounts]
    graph: BuildGraph
    also_faulted: tuple[RelationName, ...]

    def trial(self, fault: Fault) -> Trial:
        results, rechecked = self.ordinary.results, self.rechecked
        in_doubt = undecided(rechecked.observed, self.graph)
        excused = {*rechecked.undamaged, *in_doubt}
        fails = any(isinstance(r, Failure) and key not in excused for key, r in results.items())
        return Trial(
            fault,
            self.relation,
            Status.RAN,
            observed={**rechecked.observed, **in_doubt},
            is_in_doubt=bool(in_doubt),
            fails=fails,
            checked=self.checks.checked(fault, rechecked, builds_fail=fails),
            only_in_full=self.ordinary.not_run,
            remarks=self.remarks,
            amounts=self.amounts,
            also_faulted=self.also_faulted,
        )


def try_fault(prepared: PreparedShadow, fault: Fault, relation: RelationName, *, measure: bool = False) -> Trial:
    """Apply the fault, rebuild what lies below it, compare, and leave the shadow as it was.

    With `measure`, the trial also says how much each relation has changed.
    """
    started = time.monotonic()
    try:
        trial = _observe(prepared, fault, relation, measure)
        if any(map(_has_timed_out, trial.observed.values())):
            # It ran in time without the fault, but the warehouse may only have been busy for a moment.
            trial = _observe(prepared, fault, relation, measure)
    except NotApplicable as reason:
        trial = Trial(fault, relation, Status.NOT_APPLICABLE, str(reason))
    except StatementError as error:
        trial = Trial(fault, relation, Status.ERROR, f"the fault could not be applied: {error}")
    except CannotReplay as reason:
        trial = Trial(fault, relation, Status.ERROR, f"under the fault {reason}; try --rebuild dbt")
    if trial.status is not Status.RAN:
        prepared.shadow.reset()
    return replace(trial, seconds=round(time.monotonic() - started, 3))


def plan_fault(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> list[tuple[str, list[str]]]:
    """The statements of an experiment, by what they are for. None of them is run."""
    shadow, graph = prepared.shadow, prepared.graph
    change, others = change_of(prepared, fault, relation), other_changes(prepared, fault, relation)
    steps = [(f"the fault in {name}", shadow.statements(name, each, prepared.role)) for name, each in others.items()]
    steps.append((f"the fault: {fault}", shadow.statements(relation, change, prepared.role)))
    for key in prepared.also_changing(others).below(relation):
        if isinstance(key, Consumer):
            steps.append((f"query {key}", list(key.statements)))
        elif key in graph.views:
            steps.append((f"rebuild {key}", [shadow.definition_statement(graph.views[key])]))
        else:
            statements = prepared.rebuilder.builder.statements(graph.models[key], prepared.control.compiled[key])
            steps.append((f"rebuild {key}", statements))
    return steps


def change_of(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> Change:
    table = prepared.table(relation)
    gap = next((gap for gap in prepared.shadow.gaps if gap.relation == relation), None)
    # A table whose rows could not be copied only looks as if the fault could change nothing.
    if gap and not table.rows and not fault.effect.breaks_builds:
        raise StatementError(str(gap))
    return fault.change(table)


def _observe(prepared: PreparedShadow, fault: Fault, relation: RelationName, measure: bool) -> Trial:
    return execute(prepared, fault, relation, change_of(prepared, fault, relation), measure=measure).trial(fault)


def as_it_was(before: Summary) -> str:
    """Why a fault that leaves a table equal to the control's is not applicable."""
    return "the table comes out as it was" if before.rows else "the table is empty"


def execute(
    prepared: PreparedShadow, fault: Fault, relation: RelationName, change: Change, *, measure: bool = False
) -> Execution:
    """Run the experiment once. Unless this raises, the shadow is as in the control afterwards."""
    before = prepared.table(relation).summary
    others = other_changes(prepared, fault, relation)
    prepared, changes = prepared.also_changing(others), {**others, relation: change}
    usual = usual_run(prepared, relation)
    freshness = FreshnessChecks(prepared, fault, changes)
    remarks = [remark for name, each in changes.items() for remark in prepared.shadow.apply(name, each, prepared.role)]
    delivered = None
    if isinstance(change, Replace) and not change.surely_differs:
        delivered = prepared.shadow.summarise(relation)
        if delivered == before and not change.together:
            raise NotApplicable(as_it_was(before))
    full, baselines = prepared.rebuild_below(relation), prepared.control.baselines
    observed = {k: baselines[k].judge(full.results.get(k, baselines[k].summary)) for k in prepared.below(relation)}
    measured = FaultAmounts(prepared, relation, observed) if measure else None
    ordinary = ordinary_run(prepared, relation, full, observed, usual)
    checks = CheckRun(prepared, relation, ordinary.results, usual, freshness)
    prepared.shadow.reset()
    if prepared.rebuilder.method.commits:
        allowed = _allow_for_the_clock(prepared, relation, full.results, ordinary.observed)
        ordinary = replace(ordinary, observed=ordinary.observed | allowed)
    rechecked = Recheck(prepared, Cause.of_fault(prepared, relation, fault, change), full.results, ordinary).run()
    amounts = measured.of(rechecked.observed) if measured else {}
    return Execution(
        relation, delivered, full, ordinary, checks, rechecked, tuple(remarks), amounts, prepared.graph, tuple(others)
    )


def _has_timed_out(seen: Observation) -> bool:
    return seen.outcome is Outcome.FAILED and Failure(seen.error or "", seen.sqlstate).is_time_out


def _allow_for_the_clock(
    prepared: PreparedShadow, relation: RelationName, results: Mapping[Key, Result], observed: Mapping[Key, Observation]
) -> dict[Key, Observation]:
    """Under the real clock, time may have moved a model since the control. A build without the fault tells."""
    suspects = [k for k, o in observed.items() if o.outcome is Outcome.CHANGED and k in prepared.control.follow_clock]
    if not suspects:
        return {}
    fresh = prepared.rebuild_below(relation, only=prepared.graph.above(suspects)).results
    prepared.shadow.reset()
    judged = {key: _drifted(prepared.control.baselines[key], fresh.get(key)).judge(results[key]) for key in suspects}
    return {k: seen.model_copy(update={"latent": seen.damaged and observed[k].latent}) for k, seen in judged.items()}


def _drifted(baseline: Baseline, fresh: Result | None) -> Baseline:
    if not isinstance(fresh, Summary):
        return baseline
    widened = baseline.allowing_for(fresh)
    # The row hashes took in the columns that have now turned out to move.
    return replace(widened, pairing_varies=widened.pairing_varies or widened.masked != baseline.masked)

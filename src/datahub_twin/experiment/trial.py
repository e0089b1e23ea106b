"""Trying one fault on a prepared shadow."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from datahub_twin.evidence.records import Observation, Outcome, Status
from datahub_twin.experiment.checks import Checked, CheckRun
from datahub_twin.experiment.freshness import FreshnessChecks
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.ordinary import ordinary_run, usual_run
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.recheck import Recheck
from datahub_twin.experiment.results import Baseline, Failure, Result
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import Change, NotApplicable, Replace
from datahub_twin.names import RelationName
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.methods import CannotReplay
from datahub_twin.runners.protocol import StatementError, Summary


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
    checked: Checked = field(default_factory=Checked)
    only_in_full: Mapping[RelationName, str] = field(default_factory=dict)
    """The models whose ordinary run could not be tried, and why."""
    remarks: tuple[str, ...] = ()
    seconds: float = 0


def try_fault(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> Trial:
    """Apply the fault, rebuild what lies below it, compare, and leave the shadow as it was."""
    started = time.monotonic()
    try:
        trial = _observe(prepared, fault, relation)
        if any(map(_has_timed_out, trial.observed.values())):
            # It ran in time without the fault, but the warehouse may only have been busy for a moment.
            trial = _observe(prepared, fault, relation)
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
    steps = [(f"the fault: {fault}", shadow.statements(relation, _change(prepared, fault, relation), prepared.role))]
    for key in prepared.below(relation):
        if isinstance(key, Consumer):
            steps.append((f"query {key}", list(key.statements)))
        elif key in graph.views:
            steps.append((f"rebuild {key}", [shadow.definition_statement(graph.views[key])]))
        else:
            statements = prepared.rebuilder.builder.statements(graph.models[key], prepared.control.compiled[key])
            steps.append((f"rebuild {key}", statements))
    return steps


def _change(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> Change:
    table = prepared.table(relation)
    gap = next((gap for gap in prepared.shadow.gaps if gap.relation == relation), None)
    # A table whose rows could not be copied only looks as if the fault could change nothing.
    if gap and not table.rows and not fault.effect.breaks_builds:
        raise StatementError(str(gap))
    return fault.change(table)


def _observe(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> Trial:
    """Run the experiment once. Unless this raises, the shadow is as in the control afterwards."""
    change = _change(prepared, fault, relation)
    before = prepared.table(relation).summary
    usual = usual_run(prepared, relation)
    freshness = FreshnessChecks(prepared, relation, fault, change)
    remarks = prepared.shadow.apply(relation, change, prepared.role)
    if isinstance(change, Replace) and prepared.shadow.summarise(relation) == before:
        raise NotApplicable("the table comes out as it was" if before.rows else "the table is empty")
    full, baselines = prepared.rebuild_below(relation), prepared.control.baselines
    observed = {k: baselines[k].judge(full.results.get(k, baselines[k].summary)) for k in prepared.below(relation)}
    ordinary = ordinary_run(prepared, relation, full, observed, usual)
    checks = CheckRun(prepared, relation, ordinary.results, usual, freshness)
    prepared.shadow.reset()
    if prepared.rebuilder.method.commits:
        allowed = _allow_for_the_clock(prepared, relation, full.results, ordinary.observed)
        ordinary = replace(ordinary, observed=ordinary.observed | allowed)
    rechecked = Recheck(prepared, relation, fault, change, full.results, ordinary).run()
    fails = any(isinstance(r, Failure) and key not in rechecked.undamaged for key, r in ordinary.results.items())
    return Trial(
        fault,
        relation,
        Status.RAN,
        observed=rechecked.observed,
        fails=fails,
        checked=checks.checked(fault, rechecked, builds_fail=fails),
        only_in_full=ordinary.not_run,
        remarks=tuple(remarks),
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

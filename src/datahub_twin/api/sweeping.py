"""The sweep: many experiments, generated from the estate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from datahub_twin.api.confirming import confirm_claims, require_generated
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.queueing import ordered
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import InputError
from datahub_twin.experiment.candidates import kinds_to_sweep
from datahub_twin.experiment.confirming import most_important, rows_needed
from datahub_twin.experiment.sweep import Budget, Progress, Sweep, faults_to_sweep, no_progress, run_sweep
from datahub_twin.faults.base import Fault
from datahub_twin.publish.identity import estate_id
from datahub_twin.report.coverage import store_coverage

__all__ = ["Progress", "Sweep", "sweep"]


def sweep(
    workspace: Workspace,
    *,
    kinds: Sequence[str] = (),
    select: Sequence[str] = (),
    faults: Sequence[Fault] | None = None,
    budget: float | None = None,
    rebuild: str | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
    confirm: int = 0,
) -> Sweep:
    """Try `faults`, or every fault of `kinds` on every source table or on what `select` matches.

    Evidence that has not lapsed and whose data has not changed is reused unless `fresh` is set; that is also how a
    sweep that was killed resumes. With a `budget`, in seconds of experiments, the most telling ones go first.
    On generated rows, the `confirm` most important findings are then repeated on real ones.
    """
    if confirm < 0:
        raise InputError(f"Twin cannot confirm {confirm} findings.", "Give a number from 1.")
    if confirm:
        require_generated(workspace.config)
    chosen = kinds_to_sweep(kinds, workspace.runner, workspace.config)
    with workspace.ledger.attempt("sweep") as summary:
        with open_experimenter(workspace, rebuild) as experimenter:
            faults, not_swept = faults_to_sweep(experimenter, chosen, select, faults)
            limit = budget_of(workspace, budget)
            result = run_sweep(experimenter, workspace.ledger, faults, budget=limit, fresh=fresh, progress=progress)
            claims = most_important(result.experiments(), result.scorecard, confirm) if confirm else []
            rows_of = rows_needed(experimenter, claims) if claims else None
        summary.update(ran=result.ran, reused=result.reused, left=result.left, errors=len(result.errors))
        if result.coverage:
            store_coverage(workspace.ledger, estate_id(workspace.scope), result.coverage)
        if confirm:
            result = replace(result, confirmations=confirm_claims(workspace, claims, rows_of, rebuild, fresh, progress))
    rank_and_store(workspace, result.scorecard.dangling_edges)
    return replace(result, not_swept=not_swept)


def budget_of(workspace: Workspace, seconds: float | None) -> Budget | None:
    return Budget(seconds, partial(ordered, workspace)) if seconds else None

"""The sweep: many experiments, generated from the estate."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from datahub_twin.api.confirming import confirm_claims, require_generated
from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.api.profiling import profile_swept
from datahub_twin.api.queueing import ordered
from datahub_twin.api.selecting import with_selectors_resolved
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Noticed, RowKind
from datahub_twin.evidence.unread import UnreadTables, store_unread
from datahub_twin.experiment.candidates import kinds_to_sweep
from datahub_twin.experiment.confirming import Claim, most_important, rows_needed
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.question import Question, answer
from datahub_twin.experiment.scenarios import question_of_patterns
from datahub_twin.experiment.shares import checked_share, with_share
from datahub_twin.experiment.sweep import Budget, Progress, Sweep, no_progress, run_sweep
from datahub_twin.experiment.sweep_faults import faults_to_sweep
from datahub_twin.experiment.unread_tables import NOTHING_READS_IT, question_of_a_sweep
from datahub_twin.faults.base import Fault
from datahub_twin.names import RelationName
from datahub_twin.progress import slow_step
from datahub_twin.publish.identity import estate_id
from datahub_twin.report.coverage import store_coverage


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
    share: float | str | None = None,
) -> Sweep:
    """Try `faults`, or every fault of `kinds` on every source table or on what `select` matches.

    Evidence that has not lapsed and whose data has not changed is reused unless `fresh` is set; that is also how a
    sweep that was killed resumes. With a `budget`, in seconds of experiments, the most telling ones go first.
    On generated rows, the `confirm` most important findings are then repeated on real ones.
    `share`, such as 0.05 or "5%", replaces the default share of the rows in each fault that has one. Without it,
    a whole null column that a test catches is also tried in a small share.
    """
    if confirm < 0:
        raise InputError(f"Twin cannot confirm {confirm} findings.", "Give a number from 1.")
    if confirm:
        require_generated(workspace.config)
    select = with_selectors_resolved(workspace, select)
    chosen = kinds_to_sweep(kinds, workspace.runner, workspace.config)
    part = checked_share(share, chosen)

    def sweep_for(
        inputs: ExperimentInputs, question: Question | None
    ) -> tuple[Sweep, set[str], Sequence[Claim], frozenset[RelationName] | None]:
        with open_experimenter(inputs, question) as experimenter:
            tried, not_swept = faults_to_sweep(experimenter, chosen, select, faults)
            limit = budget_of(workspace, budget)
            result = run_sweep(
                experimenter,
                workspace.ledger,
                with_share(tried, part),
                budget=limit,
                fresh=fresh,
                progress=progress,
                few_nulls=[Noticed.CAUGHT] if faults is None and part is None else (),
            )
            claims = most_important(result.experiments(), result.scorecard, confirm) if confirm else []
            rows_of = rows_needed(experimenter, claims) if claims else None
        return replace(result, not_swept=not_swept), {fault.asset for fault in tried}, claims, rows_of

    with workspace.ledger.attempt("sweep") as summary:
        inputs = experiment_inputs(workspace, rebuild)
        question = None
        if faults is None:
            with slow_step("Finding the tables that the sweep needs"):
                question = question_of_patterns(inputs, select) if select else question_of_a_sweep(inputs)
        result, assets, claims, rows_of = answer(question, partial(sweep_for, inputs))
        summary.update(ran=result.ran, reused=result.reused, left=result.left, errors=len(result.errors))
        if result.rows is RowKind.FULL:
            profile_swept(workspace, assets, has_news=result.ran > 0)
        if faults is None and not select:
            _store_unread(workspace, result)
        if result.coverage:
            store_coverage(workspace.ledger, estate_id(workspace.scope), result.coverage)
        if confirm:
            result = replace(result, confirmations=confirm_claims(workspace, claims, rows_of, rebuild, fresh, progress))
    rank_and_store(workspace, result.scorecard.dangling_edges)
    return result


def _store_unread(workspace: Workspace, result: Sweep) -> None:
    """No experiment will show that these tables are unused, so `impact` and `audit` go by this."""
    names = [each.asset for each in result.not_swept if each.reason == NOTHING_READS_IT]
    basis = workspace.basis() if names else {}
    unread = UnreadTables(basis={name: basis.get(name, "") for name in names}, rows=result.rows, at=datetime.now(UTC))
    store_unread(workspace.ledger, estate_id(workspace.scope), unread)


def budget_of(workspace: Workspace, seconds: float | None) -> Budget | None:
    return Budget(seconds, partial(ordered, workspace)) if seconds else None

"""The repair stage: from evidence to proven patches, and to the edges that the catalog lacks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.selecting import with_selectors_resolved
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.sweeping import budget_of
from datahub_twin.api.workspace import Workspace, on_other_rows
from datahub_twin.config.repair import RepairConfig
from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Noticed
from datahub_twin.experiment.not_swept import not_swept
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.shares import checked_share, with_share
from datahub_twin.experiment.sweep import Progress, no_progress, run_sweep
from datahub_twin.experiment.unread_tables import unread_tables
from datahub_twin.repair.figures import UNNOTICED
from datahub_twin.repair.findings import Findings
from datahub_twin.repair.folder import prepare_folder, write_folder
from datahub_twin.repair.patches import Patch
from datahub_twin.repair.repairer import Repairer, kinds_to_repair

if TYPE_CHECKING:
    from datahub_twin.publish.lineage import EdgesWritten


@dataclass(frozen=True)
class Repair:
    findings: Findings
    patches: Sequence[Patch]
    folder: Path
    lineage: "EdgesWritten | None" = None
    """None unless writing lineage was asked for."""


def repair(
    workspace: Workspace,
    out: Path | None = None,
    *,
    settings: RepairConfig | None = None,
    kinds: Sequence[str] = (),
    select: Sequence[str] = (),
    budget: float | None = None,
    sweep: bool = True,
    rebuild: str | None = None,
    progress: Progress = no_progress,
    share: float | str | None = None,
) -> Repair:
    """Write patches and their rationale to `out`, by default `.twin/repair`. The dbt project is only read.

    With `sweep`, the faults that break no build are tried first, as far as they have no evidence yet. `kinds` and
    `select` narrow both that and the evidence that is used. `settings` replaces the config's `repair` section.
    With a `share`, as in `sweep`, only the evidence of the faults of that share is used.
    """
    if workspace.config.dbt and workspace.config.dbt.manifest:
        raise InputError("A repair edits the dbt project, and Twin has only its manifest.", "Use dbt.project_dir.")
    settings, folder, ledger = (
        settings or workspace.config.repair,
        out or workspace.state_dir / "repair",
        workspace.ledger,
    )
    select = with_selectors_resolved(workspace, select)
    chosen = kinds_to_repair(kinds, workspace.runner)
    part = checked_share(share, chosen)
    prepare_folder(folder)
    with ledger.attempt("repair") as summary:
        with open_experimenter(workspace, rebuild) as experimenter:
            unread = set() if select else unread_tables(experimenter)
            faults, ran = with_share(experimenter.candidates(chosen, select, unread), part), 0
            left_out = tuple(not_swept(experimenter, faults, chosen, select, unread))
            if sweep and faults:
                few_nulls = (Noticed.CAUGHT, *UNNOTICED) if part is None else ()
                limit = budget_of(workspace, budget)
                ran = run_sweep(experimenter, ledger, faults, budget=limit, progress=progress, few_nulls=few_nulls).ran
            repairer = Repairer(experimenter, workspace.dbt, settings, progress, partial(_on_generated_rows, workspace))
            evidence = ledger.experiments(experimenter.basis)
            findings, patches = repairer.repair(evidence, faults, left_out, only_those=bool(kinds or select or part))
        findings = findings.model_copy(update={"local_catalog": workspace.uses_local_catalog})
        write_folder(folder, findings, patches)
        if ran:
            rank_and_store(workspace)
        summary.update(tests=len(findings.tests), patches=len(patches), **findings.figures.model_dump())
        lineage = _write_lineage(workspace, findings) if settings.write_lineage else None
        return Repair(findings, patches, folder, lineage)


@contextmanager
def _on_generated_rows(workspace: Workspace) -> Iterator[PreparedShadow]:
    with on_other_rows(workspace, "generated") as other, open_experimenter(other) as experimenter:
        yield experimenter.prepared


def _write_lineage(workspace: Workspace, findings: Findings) -> "EdgesWritten":
    # DataHub's SDK is slow to import.
    from datahub_twin.api.publishing import write_lineage

    return write_lineage(workspace, findings.missing_edges)

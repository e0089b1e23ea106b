"""The repair stage: from evidence to proven patches, and to the edges that the catalog lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.sweeping import budget_of
from datahub_twin.api.workspace import Workspace
from datahub_twin.config.repair import RepairConfig
from datahub_twin.experiment.sweep import Progress, no_progress, run_sweep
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
) -> Repair:
    """Write patches and their rationale to `out`, by default `.twin/repair`. The dbt project is only read.

    With `sweep`, the faults that break no build are tried first, as far as they have no evidence yet. `kinds` and
    `select` narrow both that and the evidence that is used. `settings` replaces the config's `repair` section.
    """
    settings, folder, ledger = (
        settings or workspace.config.repair,
        out or workspace.state_dir / "repair",
        workspace.ledger,
    )
    chosen = kinds_to_repair(kinds, workspace.runner)
    prepare_folder(folder)
    with ledger.attempt("repair") as summary:
        with open_experimenter(workspace, rebuild) as experimenter:
            faults, ran = experimenter.candidates(chosen, select), 0
            if sweep and faults:
                ran = run_sweep(
                    experimenter, ledger, faults, budget=budget_of(workspace, budget), progress=progress
                ).ran
            repairer = Repairer(experimenter, workspace.dbt, settings, progress)
            evidence = ledger.experiments(experimenter.basis)
            findings, patches = repairer.repair(evidence, faults, only_those=bool(kinds or select))
        findings = findings.model_copy(update={"local_catalog": workspace.uses_local_catalog})
        write_folder(folder, findings, patches)
        if ran:
            rank_and_store(workspace)
        summary.update(tests=len(findings.tests), patches=len(patches), **findings.figures.model_dump())
        lineage = _write_lineage(workspace, findings) if settings.write_lineage else None
        return Repair(findings, patches, folder, lineage)


def _write_lineage(workspace: Workspace, findings: Findings) -> "EdgesWritten":
    # DataHub's SDK is slow to import.
    from datahub_twin.api.publishing import write_lineage

    return write_lineage(workspace, findings.missing_edges)

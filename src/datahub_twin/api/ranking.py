"""Ranking a workspace's estate on its catalog, its evidence and its usage."""

from datahub_twin.api.declared import with_declared_consumers
from datahub_twin.api.workspace import Workspace
from datahub_twin.progress import slow_step
from datahub_twin.rank.departure import Departure, compare, find_owner, without_owner
from datahub_twin.rank.findings import Findings, gather_findings
from datahub_twin.rank.fragility import rank_estate
from datahub_twin.rank.model import Ranking
from datahub_twin.rank.usage import WarehouseUsage, has_snapshot, stored_usage, take_snapshot


def rank_without_storing(workspace: Workspace, findings: Findings | None = None) -> Ranking:
    """Score every asset. Pass `findings` if you have them already, to spare a pass over the evidence."""
    usage = _usage(workspace)
    estate, findings = with_declared_consumers(workspace), findings or findings_of(workspace)
    with slow_step("Scoring the assets"):
        ranking = rank_estate(estate, workspace.config.rank, findings, usage.counts)
    notes = (*usage.notes, *ranking.notes)
    return ranking.model_copy(update={"notes": notes, "fingerprint": workspace.estate.fingerprint})


def findings_of(workspace: Workspace) -> Findings:
    """Read the evidence, one experiment at a time."""
    # The basis may cost a parse of the dbt project, which is wasted when there is nothing to lapse.
    if next(workspace.ledger.experiments(), None) is None:
        return Findings()
    basis = workspace.basis()
    with slow_step("Reading the evidence"):
        return gather_findings(workspace.estate, workspace.ledger.experiments(basis), basis)


def simulate_departure(workspace: Workspace, owner: str) -> Departure:
    """Rank again without one owner. Nothing is recorded as evidence."""
    estate = with_declared_consumers(workspace)
    urn = find_owner(estate, owner)
    inputs = (workspace.config.rank, findings_of(workspace), _usage(workspace).counts)
    return compare(estate, urn, rank_estate(estate, *inputs), rank_estate(without_owner(estate, urn), *inputs))


def refresh_usage(workspace: Workspace) -> bool:
    """Under `rank.usage: warehouse`, store a new snapshot of the query counts. Return whether that worked.

    The live counts move with every query. Ranking on a snapshot keeps the scores the same until this is called.
    """
    return workspace.config.rank.usage == "warehouse" and take_snapshot(workspace.ledger, workspace.runner)


def _usage(workspace: Workspace) -> WarehouseUsage:
    if workspace.config.rank.usage != "warehouse":
        return WarehouseUsage({})
    if not has_snapshot(workspace.ledger):
        refresh_usage(workspace)
    return stored_usage(workspace.ledger, workspace.estate)

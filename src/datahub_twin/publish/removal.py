"""Taking back all that Twin wrote for one estate. It needs no ledger, since the catalog's own marks are enough."""

import logging
import time
from collections import Counter
from collections.abc import Collection

from datahub_twin.errors import CatalogError
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import Record
from datahub_twin.phrases import counted
from datahub_twin.publish.dataset_pages import page_urn
from datahub_twin.publish.definitions import restored, soft_deleted, withdraw_search_filters
from datahub_twin.publish.drills import drill_urn
from datahub_twin.publish.entities import own_entities, plan_entities, read_entities
from datahub_twin.publish.gateway import Gateway
from datahub_twin.publish.identity import type_of
from datahub_twin.publish.lineage import remove_edges
from datahub_twin.publish.memory import Memory
from datahub_twin.publish.values import marked_datasets, plan_removals
from datahub_twin.publish.writer import keep_track, write_patches

SUMMARY_WAIT_SECONDS = 120.0

log = logging.getLogger(__name__)


class Unwritten(Record):
    urns_changed: int
    values_removed: int
    entities_deleted: dict[str, int]
    """By type of entity."""
    edges_removed: int
    """The lineage edges that `twin repair --write-lineage` had added."""


def unwrite(gateway: Gateway, memory: Memory, estate: Estate | None, *, dry_run: bool) -> Unwritten:
    """Remove Twin's values, entities and edges. `estate` finds those that are too new to be in the search index."""
    if dry_run:
        if hidden := soft_deleted(gateway):
            definitions = counted(len(hidden), "soft-deleted definition")
            log.warning("DataHub hides the values of %s, so more may be removed than is counted here.", definitions)
        return _remove(gateway, memory, estate, dry_run=True)
    with restored(gateway):
        withdraw_search_filters(gateway)
        return _remove(gateway, memory, estate, dry_run=False)


def _remove(gateway: Gateway, memory: Memory, estate: Estate | None, *, dry_run: bool) -> Unwritten:
    datasets = marked_datasets(gateway, memory, search=True)
    candidates = own_entities(gateway, memory, search=True)
    if estate:
        datasets.update(urn for asset in estate.datasets for urn in asset.urns)
        candidates.update(drill_urn(memory.estate, name) for name in estate.assets)
        candidates.update(page_urn(memory.estate, asset.name) for asset in estate.datasets)
    patches = plan_removals(gateway, memory, datasets)
    entities = sorted(read_entities(gateway, candidates))
    edges = remove_edges(gateway, memory.estate, datasets, dry_run=dry_run)
    if not dry_run:
        write_patches(gateway, memory, patches)
        _resolve(gateway, [urn for urn in entities if type_of(urn) == "incident"])
        for urn in entities:
            gateway.delete(urn)
            memory.put(urn, {})
        keep_track(memory, set())
    return Unwritten(
        urns_changed=len(patches),
        values_removed=sum(len(patch.to_remove) for patch in patches),
        entities_deleted=Counter(map(type_of, entities)),
        edges_removed=edges,
    )


def _resolve(gateway: Gateway, incidents: Collection[str]) -> None:
    """Resolve the incidents, and wait until their assets' summaries show it. Those summaries ignore a deletion."""
    gateway.send([proposal for change in plan_entities(gateway, (), incidents) for proposal in change.proposals()])
    infos = (stored.get("incidentInfo") for stored in read_entities(gateway, incidents).values())
    assets = {urn for info in infos if info for urn in info.entities}
    deadline = time.monotonic() + SUMMARY_WAIT_SECONDS
    while assets := _showing_active(gateway, assets, incidents):
        if time.monotonic() > deadline:
            raise CatalogError(
                f"Twin resolved its incidents, but {min(assets)} still shows one as active.",
                "Run `twin unwrite` again once DataHub has caught up.",
            )
        time.sleep(0.5)


def _showing_active(gateway: Gateway, assets: Collection[str], incidents: Collection[str]) -> set[str]:
    return {
        urn
        for urn, stored in gateway.read(assets, "incidentsSummary").items()
        if "incidentsSummary" in stored
        and any(details.urn in incidents for details in stored["incidentsSummary"].activeIncidentDetails)
    }

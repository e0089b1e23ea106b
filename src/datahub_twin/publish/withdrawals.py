"""Keeping a write from withdrawing evidence only because this ledger never held it."""

from collections.abc import Iterator

from datahub_twin.config import PublishConfig
from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.ghosts.findings import FeatureStatus, Origin
from datahub_twin.ghosts.store import Store
from datahub_twin.hashing import digest
from datahub_twin.phrases import listed
from datahub_twin.publish.assertions import assertion_urn
from datahub_twin.publish.dataset_pages import page_urn
from datahub_twin.publish.drills import drill_urn
from datahub_twin.publish.entities import read_entities
from datahub_twin.publish.gateway import Gateway
from datahub_twin.publish.identity import type_of
from datahub_twin.publish.memory import Memory
from datahub_twin.publish.plan import Plan
from datahub_twin.publish.properties import ESTATE
from datahub_twin.publish.remediation import is_about_a_feature
from datahub_twin.publish.values import read_values

_VERIFICATION, _INFERRED = "verification", "inferred"
_RETYPED_TITLE = "Retyped"
_FIX = (
    "Publish from the workspace that measured it, or restore its .twin/ folder, and keep that folder between runs. "
    "To give that evidence up, run `twin unwrite` first."
)


def refuse_unfounded(gateway: Gateway, ledger: Ledger, memory: Memory, config: PublishConfig, plan: Plan) -> None:
    """Raise if the plan takes evidence out of the catalog of which this ledger knows nothing."""
    retired = [
        change.urn
        for change in plan.changes
        if change.wanted is None and change.aspects and change.urn not in memory.urns
    ]
    findings = [urn for urn in retired if is_about_a_feature(urn, memory.estate)]
    drills = [urn for urn in retired if urn not in findings and not _turned_off(urn, config)]
    lost = [
        *sorted(set(_measured_elsewhere(gateway, memory, plan))),
        *_unknown_drills(ledger, memory.estate, drills),
        *_unsettled_findings(gateway, ledger, memory.estate, findings),
    ]
    if lost:
        cause = f"A write would withdraw evidence that the catalog holds and this ledger lacks: {listed(lost)}."
        raise WorkspaceError(cause, _FIX)


def _turned_off(urn: str, config: PublishConfig) -> bool:
    if type_of(urn) == "assertion":
        return not config.assertions
    if type_of(urn) == "document":
        return not config.documents
    return "incidents" in config.model_fields_set and config.incidents == "off"


def _measured_elsewhere(gateway: Gateway, memory: Memory, plan: Plan) -> Iterator[str]:
    """Yield the datasets that would go back to `inferred` from a state that this workspace did not publish."""
    becoming_inferred = (
        patch.urn
        for patch in plan.patches
        if _VERIFICATION in patch.to_set and patch.result[_VERIFICATION] == _INFERRED
    )
    for urn, stored in read_values(gateway, becoming_inferred).items():
        state = stored.values.get(_VERIFICATION, _INFERRED)
        if stored.values.get(ESTATE) == memory.estate and state not in (_INFERRED, memory.get(urn).get(_VERIFICATION)):
            yield plan.publication.names[urn]


def _unknown_drills(ledger: Ledger, estate: str, urns: list[str]) -> list[str]:
    """Return those that no experiment in the ledger accounts for. An export to a file leaves no other trace there."""
    if not urns:
        return []
    known = set()
    for experiment in ledger.scenario_experiments():
        known.add(assertion_urn(estate, experiment.scenario or ""))
        known.update(drill_urn(estate, asset) for asset in (experiment.asset, *experiment.damaged))
    if any(type_of(urn) == "document" for urn in urns):
        reached = {asset for each in ledger.experiments() for asset in (each.asset, *each.also_faulted, *each.observed)}
        known.update(page_urn(estate, asset) for asset in reached)
    return [urn for urn in urns if urn not in known]


def _unsettled_findings(gateway: Gateway, ledger: Ledger, estate: str, urns: list[str]) -> Iterator[str]:
    """Yield the features whose published problem the latest check does not show to be mended.

    A new ledger takes a retyped column's present type for the right one, so its `OK` shows nothing about that.
    """
    scan = Store(ledger, estate).latest() if urns else None
    if scan is None:
        return
    stored = read_entities(gateway, urns)
    for finding in scan.features:
        mark = digest(finding.feature)
        own = [aspects for urn, aspects in stored.items() if urn.endswith(mark)]
        titles = [aspects["documentInfo"].title or "" for aspects in own if "documentInfo" in aspects]
        was_retyped = any(title.startswith(_RETYPED_TITLE) for title in titles)
        first_seen = any(source.type_origin is Origin.FIRST_SEEN for source in finding.sources)
        if own and not finding.problem and (finding.status is not FeatureStatus.OK or (was_retyped and first_seen)):
            yield finding.name

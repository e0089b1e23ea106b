"""Which change events matter. One that does is only a hint of what to read again: its content is never believed."""

import json
from enum import StrEnum
from typing import Any

from datahub.metadata.schema_classes import MetadataChangeLogClass
from datahub.utilities.urns.error import InvalidUrnError
from datahub.utilities.urns.urn import Urn

from datahub_twin.estate.consumers import is_bridge
from datahub_twin.estate.model import Scope
from datahub_twin.estate.scope import may_be_in
from datahub_twin.estate.urns import OWN_ENTITY, OWN_PROPERTY, is_dbt
from datahub_twin.publish.identity import ORIGIN

LINEAGE = "upstreamLineage"
_PROPERTIES = "structuredProperties"
_OWN_ASSERTION = f"urn:li:assertion:{OWN_ENTITY}"
_OWN_PROPERTY = f"urn:li:structuredProperty:{OWN_PROPERTY}"
_LABELS = {"status", "ownership", "globalTags", "glossaryTerms", _PROPERTIES}
_BRIDGE = {"datasetKey", "status", LINEAGE}

WATCHED = {
    "dataset": {
        *_LABELS,
        *_BRIDGE,
        "schemaMetadata",
        "editableSchemaMetadata",
        "viewProperties",
        "datasetProperties",
        "dataPlatformInstance",
        "subTypes",
        "siblings",
    },
    "chart": {*_LABELS, "chartKey", "chartInfo", "inputFields"},
    "dashboard": {*_LABELS, "dashboardKey", "dashboardInfo", "inputFields"},
    "dataJob": {*_LABELS, "dataJobKey", "dataJobInfo", "dataJobInputOutput"},
    "mlFeature": {*_LABELS, "mlFeatureKey", "mlFeatureProperties"},
    "mlFeatureTable": {*_LABELS, "mlFeatureTableKey", "mlFeatureTableProperties"},
    "mlModel": {*_LABELS, "mlModelKey", "mlModelProperties"},
    "assertion": {"status", "assertionKey", "assertionInfo"},
    "corpuser": {"status", "corpUserKey", "corpUserInfo", "corpUserStatus", "groupMembership", "nativeGroupMembership"},
    "corpGroup": {"status", "corpGroupKey"},
}
"""The aspects that an estate is read from, by type of entity. Queries and usage are left to the timer.

What DataHub writes by itself in answer to Twin, such as `incidentsSummary`, carries no stamp and must stay out.
"""


class EventKind(StrEnum):
    """What a change event means for Twin."""

    QUEUED = "queued"
    """It may have changed the estate, so its entity is read again."""
    OWN = "own"
    """Twin wrote it."""
    UNCHANGED = "unchanged"
    """It restates the value that was there."""
    IRRELEVANT = "irrelevant"
    """The estate is not read from this aspect or this entity."""
    MALFORMED = "malformed"


def classify(event: object, scope: Scope) -> EventKind:
    """Say what kind of event this is. It never raises, whatever the event holds."""
    if not isinstance(event, MetadataChangeLogClass):
        return EventKind.IRRELEVANT
    try:
        return _classify(event, scope)
    except (InvalidUrnError, AttributeError, TypeError, ValueError):
        return EventKind.MALFORMED


def _classify(event: MetadataChangeLogClass, scope: Scope) -> EventKind:
    urn, aspect = event.entityUrn, event.aspectName
    if not urn or not aspect or not urn.isprintable():
        return EventKind.MALFORMED
    if aspect not in WATCHED.get(event.entityType, ()):
        return EventKind.IRRELEVANT
    if Urn.from_string(urn).entity_type != event.entityType:
        return EventKind.MALFORMED
    if event.entityType == "dataset" and not _concerns(scope, urn, aspect):
        return EventKind.IRRELEVANT
    stamped = event.systemMetadata and ORIGIN in (event.systemMetadata.properties or {})
    # A deletion carries no stamp.
    if stamped or urn.startswith(_OWN_ASSERTION):
        return EventKind.OWN
    now, before = (value.value if value else None for value in (event.aspect, event.previousAspectValue))
    if event.changeType == "DELETE" or now is None:
        return EventKind.QUEUED
    if now == before:
        return EventKind.UNCHANGED
    # Twin's values share this aspect with everybody's, so it does not rest on the stamp alone.
    if aspect == _PROPERTIES and _foreign_properties(now) == _foreign_properties(before):
        return EventKind.OWN
    return EventKind.QUEUED


def _concerns(scope: Scope, urn: str, aspect: str) -> bool:
    return may_be_in(scope, urn) or is_dbt(urn) or (aspect in _BRIDGE and is_bridge(scope, urn))


def _foreign_properties(value: bytes | None) -> dict[str, Any]:
    entries = json.loads(value or "{}").get("properties") or ()
    values = {entry.get("propertyUrn"): entry.get("values") for entry in entries}
    return {urn: found for urn, found in values.items() if not urn.startswith(_OWN_PROPERTY)}

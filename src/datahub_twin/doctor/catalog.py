"""What `twin doctor` and the action ask DataHub about itself. None of it writes."""

from collections.abc import Iterator
from typing import Any

import requests

from datahub_twin.config import CatalogConnection, Config
from datahub_twin.errors import CatalogError
from datahub_twin.estate.access import aim, service_url
from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.runners.protocol import Check

TOPIC = "MetadataChangeLog_Versioned_v1"

_SECONDS = (5, 30)
# Every request is made as this user where DataHub's authentication is off, and no policy binds it.
_SYSTEM = "urn:li:corpuser:__datahub_system"
_GRANTED = "query granted($input: GetGrantedPrivilegesInput!) { getGrantedPrivileges(input: $input) { privileges } }"
_GRANT = "Grant that under Settings > Permissions > Policies. It takes up to two minutes to apply."
_TYPE_NAMES = {
    "DATASET": "datasets",
    "STRUCTURED_PROPERTY": "structured properties",
    "ASSERTION": "assertions",
    "DOCUMENT": "documents",
    "INCIDENT": "incidents",
}
_EVENT_FIXES = {
    401: "Check the access token.",
    403: "Grant the token's user Get Metadata Change Log Events, or use the Kafka source.",
    404: "Set EVENTS_API_ENABLED=true on DataHub's metadata service, or use the Kafka source.",
}


def require_events_route(catalog: CatalogConnection) -> None:
    """Raise unless the change log can be polled. DataHub's own event source would retry a refusal for ever."""
    response = _request(catalog, f"/openapi/v1/events/poll?topic={TOPIC}&limit=1&pollTimeoutSeconds=1")
    if not response.ok:
        cause = f"The catalog at {catalog.url} answers the events route with {response.status_code}."
        raise CatalogError(cause, _EVENT_FIXES.get(response.status_code, "DataHub's own log may say why."))
    if "offsetId" not in _json(response):
        cause = f"What {catalog.url} answers on the events route is no page of events."
        raise CatalogError(cause, "Check that it is the address of DataHub's metadata service (GMS).")


def server_version(catalog: CatalogConnection) -> str:
    versions = _json(_request(catalog, "/config")).get("versions", {})
    return str(versions.get("acryldata/datahub", {}).get("version") or "a release without a number")


def privileges(catalog: CatalogConnection, config: Config, estate: Estate) -> Iterator[Check]:
    """Ask DataHub's policies about one dataset of the estate, and about each type of entity that Twin creates."""
    actor = _graphql(catalog, "query { me { corpUser { urn } } }")["me"]["corpUser"]["urn"]
    if actor == _SYSTEM:
        yield Check("privileges", True, "requests are made as DataHub's system user, who may do anything")
        return
    resources = {"DATASET": estate.datasets[0].urns[0]}
    resources["STRUCTURED_PROPERTY"] = "urn:li:structuredProperty:twin.fragility_score"
    if config.publish.assertions:
        resources["ASSERTION"] = "urn:li:assertion:twin"
    has_features = any(asset.kind is AssetKind.ML_FEATURE for asset in estate.assets.values())
    if config.publish.documents or has_features:
        resources["DOCUMENT"] = "urn:li:document:twin"
    if config.publish.incidents != "off" or (has_features and config.ghosts.incidents):
        resources["INCIDENT"] = "urn:li:incident:twin"
    granted = {
        kind: _granted(catalog, actor, {"resourceType": kind, "resourceUrn": urn}) for kind, urn in resources.items()
    }
    lacking = [f"Edit Entity on {_TYPE_NAMES[kind]}" for kind, held in granted.items() if "EDIT_ENTITY" not in held]
    if "MANAGE_STRUCTURED_PROPERTIES" not in _granted(catalog, actor, None):
        lacking.append("Manage Structured Properties")
    if lacking:
        yield Check("privileges", False, f"to write, {actor} lacks {', '.join(lacking)}", _GRANT)
    else:
        yield Check("privileges", True, f"{actor} may write {', '.join(_TYPE_NAMES[kind] for kind in resources)}")


def _granted(catalog: CatalogConnection, actor: str, resource: dict[str, str] | None) -> list[str]:
    answer = _graphql(catalog, _GRANTED, {"input": {"actorUrn": actor, "resourceSpec": resource}})
    return list((answer.get("getGrantedPrivileges") or {}).get("privileges") or ())


def _graphql(catalog: CatalogConnection, query: str, variables: dict[str, Any] | None = None) -> dict[str, Any]:
    response = _request(catalog, "/api/graphql", {"query": query, "variables": variables or {}})
    answer = _json(response)
    if answer.get("errors") or not answer.get("data"):
        reason = answer["errors"][0].get("message") if answer.get("errors") else f"status {response.status_code}"
        cause = f"DataHub would not say what the token may do ({str(reason)[:200]})."
        raise CatalogError(cause, "`twin write` names a missing privilege when it meets one.")
    return dict(answer["data"])


def _request(catalog: CatalogConnection, route: str, body: Any = None) -> requests.Response:
    with aim(requests.Session(), catalog) as session:
        try:
            method = "GET" if body is None else "POST"
            return session.request(method, service_url(catalog) + route, json=body, timeout=_SECONDS)
        except requests.RequestException:
            # The cause may quote the token.
            raise CatalogError(f"Cannot reach the catalog at {catalog.url}.", "Check that DataHub is up.") from None


def _json(response: requests.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}

"""Which function answers which request."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from datahub_twin.local import openapi, restli
from datahub_twin.local.catalog import Catalog
from datahub_twin.local.wire import Json, Refusal, Request

SERVER_TYPE = "twin-local-catalog"

Handler = Callable[[Catalog, Request], object]


def _config(catalog: Catalog, request: Request) -> Json:
    # With a `baseUrl` the MCP server would take this for DataHub Cloud.
    return {
        "noCode": "true",
        "versions": {"acryldata/datahub": {"version": f"v{catalog.version.removeprefix('v')}"}},
        "datahub": {"serverEnv": "core", "serverType": SERVER_TYPE},
        "patchCapable": True,
        "statefulIngestionCapable": True,
        "supportsImpactAnalysis": True,
        "datasetUrnNameCasing": False,
        "managedIngestion": {"enabled": False},
        "telemetry": {"enabledCli": False, "enabledIngestion": False},
        # DataHub has no such key. It tells Twin whether a read is fit to keep.
        "outdatedLineageAnswers": catalog.lineage.outdated_answers,
    }


def _graphql(catalog: Catalog, request: Request) -> Json:
    # The parser is the slowest import here, and ingestion does not need it.
    from datahub_twin.local.graphql.queries import answer

    return answer(catalog, request.body)


# Method, path, and Rest.li's `action` parameter.
_ROUTES: tuple[tuple[str, str, str, Handler], ...] = (
    ("GET", "/health", "", lambda catalog, request: {}),
    ("GET", "/config", "", _config),
    ("POST", "/api/graphql", "", _graphql),
    ("GET", "/aspects/(.+)", "", restli.get_aspect),
    ("GET", "/entitiesV2/(.+)", "", restli.get_entity),
    ("POST", "/aspects", "ingestProposal", restli.ingest_proposal),
    ("POST", "/aspects", "ingestProposalBatch", restli.ingest_proposal_batch),
    ("POST", "/aspects", "getTimeseriesAspectValues", restli.get_timeseries),
    ("POST", "/entities", "ingest", restli.ingest_snapshot),
    ("POST", "/entities", "listUrns", restli.list_urns),
    ("POST", "/entities", "delete", restli.delete),
    ("POST", "/entities", "deleteReferences", restli.delete_references),
    ("POST", r"/openapi/v3/entity/(\w+)/batchGet", "", openapi.batch_get),
    ("POST", r"/openapi/v3/entity/(?!scroll)(\w+)", "", openapi.upsert_entities),
    ("PATCH", r"/openapi/v3/entity/(\w+)", "", openapi.patch_entities),
    ("DELETE", r"/openapi/v3/entity/\w+/(.+)", "", openapi.delete_entity),
    ("GET", "/openapi/relationships/v1/?", "", openapi.relationships),
    ("GET", "/openapi/v1/registry/models/entity/specifications", "", openapi.specifications),
    ("GET", "/openapi/v1/events/poll", "", openapi.poll_events),
)


def find(method: str, path: str, action: str) -> tuple[Handler, tuple[str, ...]]:
    """Return the handler and what the route captured of the path."""
    for route_method, pattern, route_action, handler in _ROUTES:
        if (route_method, route_action) == (method, action) and (match := re.fullmatch(pattern, path)):
            return handler, tuple(map(unquote, match.groups()))
    raise Refusal(f"The local catalog does not serve {method} {path} {action}".strip(), 404)

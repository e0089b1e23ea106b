"""Every request that the read stage sends to DataHub itself: for facts that the MCP server cannot give.

It uses the SDK's routes without the SDK, whose import alone takes longer than all of these requests.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from time import sleep
from typing import Any

import requests
from urllib3.exceptions import ProtocolError

from datahub_twin.config import CatalogConnection
from datahub_twin.errors import CatalogError
from datahub_twin.estate.access import STRAY_CHARACTER, SessionConnection, aim, service_url
from datahub_twin.estate.urns import entity_type
from datahub_twin.scrubbing import scrub

Json = dict[str, Any]

PAUSES = (0.2, 1.0, 5.0)
"""The seconds to wait before each new try of a request or a call that failed."""
TRY_LATER = "Check the catalog's health and load, then try again."

_OLDEST_CORE = (1, 4)
_INDEXES_ASSERTIONS_SINCE = (1, 7)
_BATCH = 50
_PAGE = 500
_USAGE_BUCKETS = 24 * 31
_CHECK_SECONDS = (5, 15)
_READ_SECONDS = (5, 120)
_LONGEST_RETRY_AFTER = 30
_CHECK_ADDRESS = "Check that catalog.server is the address of DataHub's metadata service (GMS), and that it is up."
_OLDER_VERSIONS = """query olderVersions($input: ScrollAcrossEntitiesInput!) {
  scrollAcrossEntities(input: $input) { nextScrollId total searchResults { entity { urn } } }
}"""
_ASSERTIONS = """query assertionsOf($urns: [String!]!, $input: RelationshipsInput!) {
  entities(urns: $urns) {
    urn ... on Dataset { relationships(input: $input) { total relationships { entity { urn } } } }
  }
}"""


class _RefusedError(CatalogError):
    """The catalog answered 401 or 403."""


class _PassingError(CatalogError):
    """A failure that another try may not meet."""

    retry_after = 0


class Direct:
    """Safe to share between threads."""

    def __init__(self, connection: CatalogConnection) -> None:
        self._connection = connection
        self._session = aim(requests.Session(), connection)
        self._session.headers["X-RestLi-Protocol-Version"] = "2.0.0"
        self.requests = 0
        self.indexes_assertions = False
        """Whether search is known to find every assertion by its dataset. `check` learns it."""

    def close(self) -> None:
        self._session.close()

    def check(self) -> None:
        """Raise, with the plain reason, unless this is a DataHub that is new enough and accepts the token."""
        url = self._connection.url
        config = self._request("/config", seconds=_CHECK_SECONDS)
        if not isinstance(config, dict) or "noCode" not in config:
            raise CatalogError(f"{url} does not answer as DataHub does.", _CHECK_ADDRESS)
        version = config.get("versions", {}).get("acryldata/datahub", {}).get("version") or ""
        numbers = version.lstrip("v").split(".")[:2]
        # DataHub Cloud numbers its releases differently, and a build from source has no number.
        is_cloud = config.get("datahub", {}).get("serverEnv") == "cloud" or "baseUrl" in config
        release = tuple(map(int, numbers)) if not is_cloud and all(map(str.isdigit, numbers)) else None
        if release and release < _OLDEST_CORE:
            raise CatalogError(f"The catalog at {url} is DataHub {version}.", "Twin reads DataHub 1.4 and later.")
        self.indexes_assertions = release is not None and release >= _INDEXES_ASSERTIONS_SINCE
        self._request("/api/graphql", {"query": "query { me { corpUser { urn } } }"}, _CHECK_SECONDS)

    def outdated_answers(self) -> int | None:
        """Return how often the local catalog's lineage cache has given an outdated answer. DataHub does not say."""
        count: int | None = self._request("/config", seconds=_CHECK_SECONDS).get("outdatedLineageAnswers")
        return count

    def aspects(self, urns: Iterable[str], names: Sequence[str]) -> dict[str, dict[str, Json]]:
        """Return, for each URN, those of the named aspects that it has."""
        found: dict[str, dict[str, Json]] = {urn: {} for urn in sorted(urns)}
        for kind in sorted(set(map(entity_type, found))):
            wanted = [{"urn": urn, **{name: {} for name in names}} for urn in found if entity_type(urn) == kind]
            for start in range(0, len(wanted), _BATCH):
                for entity in self._request(f"/openapi/v3/entity/{kind}/batchGet", wanted[start : start + _BATCH]):
                    found[entity["urn"]] = {name: entity[name]["value"] for name in names if entity.get(name)}
        return found

    def usage(self, urn: str) -> dict[int, int] | None:
        """Return a dataset's newest query counts, by the start of their bucket in milliseconds.

        Usage takes a privilege of its own. None means that the token lacks it.
        """
        body = {"urn": urn, "entity": "dataset", "aspect": "datasetUsageStatistics", "limit": _USAGE_BUCKETS}
        try:
            answer = self._request("/aspects?action=getTimeseriesAspectValues", body)
        except _RefusedError:
            self.check()
            return None
        buckets = (json.loads(row["aspect"]["value"]) for row in answer["value"].get("values", ()))
        return {b["timestampMillis"]: b["totalSqlQueries"] for b in buckets if b.get("totalSqlQueries") is not None}

    def older_versions(self, graphql_type: str) -> tuple[set[str], int]:
        """Return the entities that a newer version hides from search, and how many of them the index counts."""
        given = {
            "types": [graphql_type],
            "query": "*",
            "count": _PAGE,
            "orFilters": [{"and": [{"field": "isLatest", "values": ["false"]}]}],
            "searchFlags": {"filterNonLatestVersions": False, "skipHighlighting": True, "skipAggregates": True},
        }
        found: set[str] = set()
        total, cursor = 0, None
        while True:
            page = self._graphql(_OLDER_VERSIONS, input={**given, "scrollId": cursor})["scrollAcrossEntities"]
            found.update(row["entity"]["urn"] for row in page["searchResults"])
            total = max(total, page["total"])
            if not (cursor := page.get("nextScrollId")):
                return found, total

    def assertions(self, datasets: Sequence[str]) -> set[str]:
        """Return the assertions on a few datasets from the graph index, as DataHub's own pages do."""
        found: set[str] = set()
        start = 0
        while datasets:
            given = {"types": ["Asserts"], "direction": "INCOMING", "start": start, "count": _PAGE}
            entities = self._graphql(_ASSERTIONS, urns=list(datasets), input=given)["entities"]
            pages = {each["urn"]: each["relationships"] for each in entities if each and each.get("relationships")}
            found.update(
                row["entity"]["urn"] for page in pages.values() for row in page["relationships"] if row["entity"]
            )
            start += _PAGE
            datasets = [urn for urn, page in pages.items() if page["total"] > start]
        return found

    @cached_property
    def _url(self) -> str:
        return service_url(self._connection)

    def _graphql(self, query: str, **variables: Any) -> Any:
        """Return a query's data. One that fails has status 200 all the same, and is tried again."""
        for pause in (*PAUSES, None):
            answer = self._request("/api/graphql", {"query": query, "variables": variables})
            if not answer.get("errors"):
                return answer["data"]
            if pause is not None:
                sleep(pause)
        reason = scrub(str(answer["errors"][0].get("message")))[:200].rstrip(".")
        raise CatalogError(f"The catalog at {self._connection.url} failed in a query: {reason}.", TRY_LATER)

    def _request(self, route: str, body: Any = None, seconds: tuple[int, int] = _READ_SECONDS) -> Any:
        for pause in PAUSES:
            try:
                return self._parsed(route, self._send(route, body, seconds))
            except _PassingError as error:
                sleep(max(pause, error.retry_after))
        return self._parsed(route, self._send(route, body, seconds))

    def _send(self, route: str, body: Any, seconds: tuple[int, int]) -> requests.Response:
        url, method = self._connection.url, "GET" if body is None else "POST"
        self.requests += 1
        try:
            return self._session.request(method, self._url + route, json=body, timeout=seconds)
        except (requests.exceptions.InvalidHeader, UnicodeError):
            # The cause would quote the token.
            raise CatalogError(*STRAY_CHARACTER) from None
        except requests.exceptions.SSLError as error:
            fix = "If its certificate is private, name the authority's file in REQUESTS_CA_BUNDLE."
            raise CatalogError(f"No secure connection to the catalog at {url} could be made.", fix) from error
        except requests.exceptions.ProxyError as error:
            fix = "Check http_proxy and https_proxy, or name the catalog's host in no_proxy."
            raise CatalogError(f"The proxy did not connect to the catalog at {url}.", fix) from error
        except requests.exceptions.ReadTimeout as error:
            cause = f"The catalog at {url} did not answer {route} within {seconds[1]} seconds."
            raise CatalogError(cause, TRY_LATER) from error
        except requests.RequestException as error:
            # A connection that was made and then broke, as opposed to one that could not be made.
            if error.args and isinstance(error.args[0], ProtocolError):
                raise _PassingError(f"The catalog at {url} broke off its answer to {route}.", TRY_LATER) from error
            raise CatalogError(f"Cannot reach the catalog at {url}.", _CHECK_ADDRESS) from error

    def _parsed(self, route: str, response: requests.Response) -> Any:
        url, status = self._connection.url, response.status_code
        if status == 401 and isinstance(self._connection, SessionConnection):
            fix = "Check the credentials of the recipe's sink, or of the action's `datahub` block."
            raise _RefusedError(f"The catalog at {url} refused the credentials of DataHub's own client.", fix)
        if status == 401:
            cause = "refused the token" if self._connection.token else "needs a token"
            raise _RefusedError(f"The catalog at {url} {cause}.", "Set catalog.token to a valid access token.")
        if status == 403:
            fix = "Give the token's user the privilege to view and get entities."
            raise _RefusedError(f"The catalog at {url} forbids {route}.", fix)
        if status == 429 or status >= 500:
            error = _PassingError(f"The catalog at {url} answered {route} with {status}.", TRY_LATER)
            asked = response.headers.get("Retry-After", "")
            error.retry_after = min(int(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0
            raise error
        if not response.ok:
            raise CatalogError(f"The catalog at {url} answered {route} with {status}.", _CHECK_ADDRESS)
        try:
            return response.json()
        except ValueError as error:
            if response.content.startswith((b"{", b"[")):
                raise _PassingError(f"The catalog at {url} broke off its answer to {route}.", TRY_LATER) from error
            raise CatalogError(f"{url} does not answer as DataHub does.", _CHECK_ADDRESS) from error

"""Gathers the queries that read the datasets: one request for each dataset, and no more than a cap from each."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from datahub_twin.estate import parsing, tools
from datahub_twin.estate.aspects import is_removed, read_aspects
from datahub_twin.estate.direct import Json
from datahub_twin.estate.facts import CatalogFacts
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.urns import entity_id, entity_type

MOST_QUERIES = 500
"""Of one dataset. DataHub lists the newest first."""

# DataHub's SQL sources store each view's definition as a query too, named after the view's URN or a hash of it.
_VIEW_DEFINITION = re.compile(r"view_(?:urn\W.*|[0-9a-f]{32,})", re.DOTALL)


@dataclass(frozen=True)
class QueryReader:
    """Fills in whatever `facts` lacks."""

    mcp: McpClient
    facts: CatalogFacts

    def read(self, datasets: Collection[str], touched: Collection[str]) -> None:
        """Lists lag behind writes, so the queries among `touched` are read by URN."""
        changed = {urn for urn in touched if entity_type(urn) == "query" and not _is_definition(urn)}
        statuses = read_aspects(self.mcp, changed, ["status"])
        for urn, entity in tools.entities(self.mcp, changed):
            self.facts.queries[urn] = None if is_removed(statuses[urn] or {}) else parsing.query(entity or {})
        batches = self.mcp.each(self._worth_listing, tools.batches(datasets, tools.VALUES_A_FILTER))
        for listed in self.mcp.each(self._list, [urn for batch in batches for urn in batch]):
            for entity in listed:
                if entity["urn"] not in self.facts.queries and not _is_definition(entity["urn"]):
                    self.facts.queries[entity["urn"]] = parsing.query(entity)

    def _worth_listing(self, datasets: Sequence[str]) -> Sequence[str]:
        """Return the datasets, or none if search shows that they have no query but the definitions of views."""
        condition, after = tools.among("entity_type = query", "entities", datasets), ""
        while True:
            page, total = tools.search_page(self.mcp, condition, after)
            if not all(map(_is_definition, page)):
                return datasets
            if total == len(page):
                return ()
            if len(page) < tools.PAGE or page[-1] <= after:
                # Search counts hits that it does not give.
                return datasets
            after = page[-1]

    def _list(self, dataset: str) -> list[Json]:
        # A deletion during the request also leaves the list short, but not twice running.
        for _ in range(2):
            answer = self.mcp.call("get_dataset_queries", _problem, urn=dataset, count=MOST_QUERIES)
            listed, total = list(answer.get("queries", ())), answer.get("total", 0)
            if (missing := min(total, MOST_QUERIES) - len(listed)) <= 0:
                break
        self.facts.shortfalls.of("queries")(dataset, missing)
        if total > MOST_QUERIES:
            self.facts.over_query_cap.add(dataset)
        return listed


def _is_definition(urn: str) -> bool:
    return _VIEW_DEFINITION.fullmatch(entity_id(urn)) is not None


def _problem(answer: Json) -> str | None:
    return tools.entities_problem(answer.get("queries", []))

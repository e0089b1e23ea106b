"""Gathers what surrounds the assets: their owners, assertions and usage."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from datahub_twin.estate import parsing, tools
from datahub_twin.estate.aspects import is_removed, read_aspects
from datahub_twin.estate.facts import CatalogFacts
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.model import Owner
from datahub_twin.estate.urns import OWN_ENTITY, entity_id, entity_type

_SUSPENDED = "entity_type = corpuser AND status.keyword = SUSPENDED"
_HAS_USAGE = "entity_type = dataset AND totalSqlQueries >= 0"
_DATASETS_A_REQUEST = 50


@dataclass(frozen=True)
class ContextReader:
    """Fills in whatever `facts` lacks. Search lags behind writes, so what was `touched` is read by URN."""

    mcp: McpClient
    facts: CatalogFacts
    touched: Collection[str]

    def read_owners(self, urns: Iterable[str]) -> None:
        wanted = set(urns) - self.facts.owners.keys()
        users = {urn for urn in wanted if entity_type(urn) == "corpuser"}
        changed = users.intersection(self.touched)
        gone = {urn for urn, found in read_aspects(self.mcp, wanted, ["status"]).items() if found and is_removed(found)}
        note = self.facts.shortfalls.of("departures of owners")
        gone |= tools.search_among(self.mcp, _SUSPENDED, "urn", users, note)
        gone |= tools.search_among(self.mcp, "entity_type = corpuser AND active = false", "urn", users - changed, note)
        details = {urn: entity or {} for urn, entity in tools.entities(self.mcp, (wanted - users) | changed)}
        for urn in wanted:
            entity = details.get(urn, {})
            active = urn not in gone and entity.get("properties", {}).get("active", True)
            # A group whose members were never ingested also counts none.
            self.facts.owners[urn] = Owner(urn, active, entity.get("memberCount", {}).get("total") or None)

    def read_assertions(self, datasets: Collection[str]) -> None:
        found = self._assertions_on(datasets).union(urn for urn in self.touched if entity_type(urn) == "assertion")
        wanted = {urn for urn in found if not entity_id(urn).startswith(OWN_ENTITY)} - self.facts.assertions.keys()
        for urn, aspects in self.mcp.direct.aspects(wanted, ["status", "assertionInfo"]).items():
            info = {} if is_removed(aspects) else aspects.get("assertionInfo", {})
            self.facts.assertions[urn] = parsing.asserted(info)

    def read_usage(self, datasets: Collection[str]) -> None:
        wanted = {urn for urn in datasets if urn not in self.facts.usage}
        self.facts.usage.update({urn: {} for urn in wanted})
        changed = wanted.intersection(self.touched)
        used = tools.search_among(
            self.mcp, _HAS_USAGE, "urn", wanted - changed, self.facts.shortfalls.of("query counts")
        )
        self.facts.usage.update(self.mcp.each(lambda urn: (urn, self.mcp.direct.usage(urn)), sorted(used | changed)))

    def _assertions_on(self, datasets: Collection[str]) -> set[str]:
        """Before DataHub 1.7, the search index does not say which dataset a dbt test is about."""
        if self.mcp.direct.indexes_assertions:
            note = self.facts.shortfalls.of("assertions")
            return tools.search_among(self.mcp, "entity_type = assertion", "entity", datasets, note)
        return set().union(*self.mcp.each(self.mcp.direct.assertions, tools.batches(datasets, _DATASETS_A_REQUEST)))

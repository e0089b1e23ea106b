"""Reads an estate: all of it, or again only where it was touched."""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from datahub_twin.estate.assembly import assemble
from datahub_twin.estate.consumers import KINDS, ConsumerReader, connected, is_bridge
from datahub_twin.estate.context import ContextReader
from datahub_twin.estate.datasets import DatasetReader
from datahub_twin.estate.facts import CatalogFacts
from datahub_twin.estate.folding import Folding, fold
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.ml_sources import Rules
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.estate.queries import QueryReader
from datahub_twin.estate.survey import empty_scope
from datahub_twin.estate.urns import entity_type
from datahub_twin.progress import slow_step

Touched = Mapping[str, Collection[str]]
"""From URN to the names of the aspects that changed. No name means that any may have."""

_DEFINITION_ASPECTS = {"viewProperties", "subTypes", "status", "datasetKey"}
_USAGE_ASPECTS = {"datasetUsageStatistics", "datasetKey"}
_MEMBERSHIP_ASPECTS = {"groupMembership", "nativeGroupMembership", "corpUserKey"}
_THROUGH_AN_INDEX = {"chart", "dashboard", "dataJob", "corpuser"}


@dataclass(frozen=True)
class Reading:
    """An estate, and what it cost to read."""

    estate: Estate
    calls: Mapping[str, int]
    """The MCP calls of this read or refresh, by tool."""
    direct_requests: int
    """Its requests to DataHub itself, for what MCP cannot give."""
    seconds: float
    provisional: frozenset[str]
    """Touched URNs that could be read only through DataHub's lineage cache or search index.

    Their facts may be ten minutes old, so touch them again after that.
    """
    facts: CatalogFacts = field(repr=False, compare=False)

    @property
    def mcp_calls(self) -> int:
        return sum(self.calls.values())


class Reader:
    """Makes one reading. Where it cannot have the whole estate, it raises or the estate has a warning."""

    def __init__(
        self,
        mcp: McpClient,
        scope: Scope,
        earlier: Reading | None = None,
        *,
        wide_lineage_over_mcp: bool = False,
        rules: Rules | None = None,
    ) -> None:
        """`rules` name the columns that ML features come from."""
        self._mcp = mcp
        self._scope = scope
        # A copy, so that a failed refresh leaves the earlier reading good for another try.
        self._facts = earlier.facts.copy() if earlier else CatalogFacts()
        self._datasets = DatasetReader(mcp, scope, self._facts, wide_lineage_over_mcp)
        self._consumers = ConsumerReader(mcp, scope, self._facts, rules or Rules())
        self._before = (Counter(mcp.calls), mcp.direct.requests, time.monotonic())

    def read(self) -> Reading:
        with slow_step("Listing the datasets"):
            listed, older = self._datasets.listed(), self._datasets.older_versions()
        self._datasets.read(listed | older)
        folding, members = self._fold()
        self._datasets.read_definitions(members, indexed=listed)
        with slow_step("Reading charts, dashboards, jobs and ML entities"):
            self._consumers.read(self._consumers.candidates(members), folding.names)
        # Like what was just touched, an older version is in no search.
        return self._finish(folding, members, dict.fromkeys(older, ()), frozenset())

    def refresh(self, touched: Touched) -> Reading:
        facts = self._facts
        known = facts.members | connected(facts, facts.members)
        for urn, aspects in touched.items():
            self._forget(urn, aspects)
        datasets = set(filter(self._datasets.concerns, touched))
        self._datasets.read(datasets)
        # DataHub writes the other half of a sibling link by itself, and so may have created that entity.
        siblings = {urn for each in filter(None, map(facts.datasets.get, datasets)) for urn in each.siblings}
        unaware = {urn for urn in siblings - datasets if self._datasets.concerns(urn) and self._is_unaware(urn)}
        for urn in unaware:
            facts.datasets.pop(urn, None)
        self._datasets.read(unaware)
        folding, members = self._fold()
        self._datasets.read_definitions(members)
        stale = self._stale_consumers(touched, members, known)
        self._consumers.read(stale, folding.names)
        provisional = {urn for urn in (*touched, *stale) if entity_type(urn) in _THROUGH_AN_INDEX}
        if self._datasets.wide_lineage_over_mcp:
            provisional |= datasets
        return self._finish(folding, members, touched, frozenset(provisional))

    def _is_unaware(self, urn: str) -> bool:
        known = self._facts.datasets.get(urn)
        return known is None or not known.siblings

    def _forget(self, urn: str, aspects: Collection[str]) -> None:
        def may_be(names: set[str]) -> bool:
            return not aspects or not names.isdisjoint(aspects)

        facts = self._facts
        for entries in (facts.datasets, facts.inputs, facts.outputs, facts.consumers):
            entries.pop(urn, None)
        for more in (facts.owners, facts.assertions, facts.queries):
            more.pop(urn, None)
        if may_be(_DEFINITION_ASPECTS):
            facts.definitions.pop(urn, None)
        if may_be(_USAGE_ASPECTS):
            facts.usage.pop(urn, None)
        if entity_type(urn) == "corpuser" and may_be(_MEMBERSHIP_ASPECTS):
            for group in [owner for owner in facts.owners if entity_type(owner) == "corpGroup"]:
                del facts.owners[group]

    def _stale_consumers(self, touched: Touched, members: set[str], known: set[str]) -> set[str]:
        """Lineage leaves out entities that do not exist. So when one appears, its readers gain an input."""
        facts = self._facts
        changed = {urn for urn in touched if entity_type(urn) in KINDS or is_bridge(self._scope, urn)}
        self._consumers.read_inputs(changed)
        stale = self._consumers.near((members | connected(facts, members)) - known) - changed
        for urn in stale:
            facts.inputs.pop(urn, None)
        return stale

    def _fold(self) -> tuple[Folding, set[str]]:
        folding = fold(self._scope, self._facts.datasets)
        if not folding.groups:
            raise empty_scope(self._mcp, self._scope, self._facts.shortfalls.warnings())
        return folding, {urn for urn in folding.names if self._facts.datasets[urn]}

    def _finish(self, folding: Folding, members: set[str], touched: Touched, provisional: frozenset[str]) -> Reading:
        facts = self._facts
        context = ContextReader(self._mcp, facts, touched)
        with slow_step("Reading assertions") as step:
            context.read_assertions(members - facts.members)
            step.go_on("Reading queries")
            QueryReader(self._mcp, facts).read(members - facts.members, touched)
            step.go_on("Reading usage and owners")
            context.read_usage(members)
            reached = connected(facts, folding.names)
            holders = (*map(facts.datasets.get, members), *map(facts.consumers.get, reached))
            context.read_owners(urn for holder in holders if holder for urn in holder.labels.owners)
            facts.members = members
            step.go_on("Assembling the estate")
            estate = assemble(self._scope, facts, folding)
        calls, requests, started = self._before
        spent = dict(sorted((self._mcp.calls - calls).items()))
        requests = self._mcp.direct.requests - requests
        return Reading(estate, spent, requests, time.monotonic() - started, provisional, facts)

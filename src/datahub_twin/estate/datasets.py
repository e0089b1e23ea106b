"""Gathers the facts about the warehouse's datasets and their dbt nodes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

from datahub_twin.errors import CatalogError
from datahub_twin.estate import parsing, tools
from datahub_twin.estate.aspects import OVERSIZED, is_removed, stream_aspects
from datahub_twin.estate.facts import CatalogFacts, ColumnLink, DatasetFacts, ViewDefinition
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.model import Column, Scope
from datahub_twin.estate.scope import may_be_in
from datahub_twin.estate.tools import quoted
from datahub_twin.estate.urns import DBT, dataset_key, field_urn, is_dbt, is_well_formed, plain_name
from datahub_twin.progress import slow_step

# One call takes eight, and the server looks each URN up again for every call.
_ASPECTS = (
    "datasetProperties",
    "editableSchemaMetadata",
    *parsing.LABEL_ASPECTS,
    "schemaMetadata",
    "upstreamLineage",
)
# MCP refuses the first two. Its search leaves out what is soft-deleted, but lags, so `status` confirms that.
_DIRECT = ("siblings", "dataPlatformInstance", "status")
# A filter on a boolean takes one value.
_HAS_DEFINITION = (
    "entity_type = dataset AND "
    '(materialized = true OR materialized = false OR subtype IN (View, "Materialized View", Model, Snapshot))'
)


@dataclass(frozen=True)
class DatasetReader:
    """Fills in whatever `facts` lacks."""

    mcp: McpClient
    scope: Scope
    facts: CatalogFacts
    wide_lineage_over_mcp: bool

    def listed(self) -> set[str]:
        """Return the URNs that may be in scope, and the dbt nodes of the same names."""
        platform, instance = self.scope.platform, self.scope.platform_instance
        # The entities that dbt's source creates for tables often record no instance.
        condition = "platformInstance IS NULL"
        if instance:
            urn = f"urn:li:dataPlatformInstance:(urn:li:dataPlatform:{platform},{instance})"
            condition += f" OR platformInstance = {quoted(urn)}"
        found = tools.search(self.mcp, f"{self._on(platform)} AND ({condition})", self.facts.shortfalls.of("datasets"))
        tables = {urn for urn in found if may_be_in(self.scope, urn)}
        names = set(map(_last_parts, tables))
        nodes = tools.search(self.mcp, self._on(DBT), self.facts.shortfalls.of("dbt nodes"))
        return tables | {urn for urn in nodes if _last_parts(urn) in names}

    def older_versions(self) -> set[str]:
        """Return the URNs that may be in scope, and that no search finds because they have a newer version."""
        found = tools.older_versions(self.mcp, "DATASET", self.facts.shortfalls.of("datasets"))
        return {urn for urn in found if may_be_in(self.scope, urn)}

    def read(self, urns: Iterable[str]) -> None:
        """Read these datasets, and every dbt node or table in scope that they lead to."""
        wanted = set(urns)
        while wanted := wanted - self.facts.datasets.keys():
            self._read(wanted)
            found = filter(None, map(self.facts.datasets.get, wanted))
            wanted = {urn for each in found for urn in (*each.upstreams, *each.siblings) if self.concerns(urn)}

    def concerns(self, urn: str) -> bool:
        return is_dbt(urn) or may_be_in(self.scope, urn)

    def read_definitions(self, urns: Collection[str], indexed: Collection[str] = ()) -> None:
        """`get_entities` is the slowest tool by far, so search says which of the `indexed` are worth asking about."""
        wanted = {urn for urn in urns if urn not in self.facts.definitions}
        self.facts.definitions.update(dict.fromkeys(wanted))
        note = self.facts.shortfalls.of("definitions of views")
        defined = tools.search_among(self.mcp, _HAS_DEFINITION, "urn", wanted.intersection(indexed), note)
        wanted = defined | wanted.difference(indexed)
        with slow_step("Reading the SQL of views and models") as step:
            for urn, entity in step.counting(tools.entities(self.mcp, wanted), len(wanted)):
                self.facts.definitions[urn] = parsing.definition(entity or {})
        refused = (urn for urn in wanted if not is_well_formed(urn))
        for urn, aspects in self.mcp.direct.aspects(refused, ["viewProperties"]).items():
            if view := aspects.get("viewProperties"):
                self.facts.definitions[urn] = ViewDefinition(view["viewLogic"] or None, view["materialized"])

    def _on(self, platform: str) -> str:
        return f"entity_type = dataset AND platform = {quoted(platform)} AND env = {quoted(self.scope.env)}"

    def _read(self, urns: Collection[str]) -> None:
        leave_oversized = ["upstreamLineage"] if self.wide_lineage_over_mcp else []
        with slow_step("Reading schemas and lineage") as step:
            others = self.mcp.direct.aspects(urns, _DIRECT)
            for urn, aspects in step.counting(stream_aspects(self.mcp, urns, _ASPECTS, leave_oversized), len(urns)):
                # Where MCP would refuse the URN, any aspect at all shows that the entity exists.
                exists = aspects is not None or ("status" in others[urn] and not is_well_formed(urn))
                if not exists or is_removed(others[urn]):
                    self.facts.datasets[urn] = None
                    continue
                whole = (aspects or {}) | others[urn]
                facts = parsing.dataset(urn, whole)
                is_cut = whole.get("upstreamLineage") is OVERSIZED
                self.facts.datasets[urn] = self._with_searched_lineage(urn, facts) if is_cut else facts

    def _with_searched_lineage(self, urn: str, facts: DatasetFacts) -> DatasetFacts:
        note = self.facts.shortfalls.of("lineage edges")
        tables = tools.neighbours(self.mcp, urn, upstream=True, condition="entity_type = dataset", note=note)
        links = (link for found in self.mcp.each(partial(self._links_into, urn), facts.columns) for link in found)
        return replace(facts, upstreams=tuple(sorted(row.urn for row in tables)), links=tuple(links))

    def _links_into(self, urn: str, column: Column) -> list[ColumnLink]:
        note = self.facts.shortfalls.of("lineage edges")
        rows = tools.neighbours(self.mcp, field_urn(urn, column.path), upstream=True, note=note)
        if not all(row.columns for row in rows):
            cause = f"The MCP server does not say which columns feed {column.name} of {urn}."
            raise CatalogError(cause, "Set catalog.wide_lineage to direct.")
        return [ColumnLink(row.urn, plain_name(path), urn, column.name) for row in rows for path in row.columns]


def _last_parts(urn: str) -> tuple[str, ...]:
    return tuple(dataset_key(urn).name.casefold().split(".")[-2:])

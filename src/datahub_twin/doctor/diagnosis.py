"""The checks that a config calls for, in an order in which one failure does not cause the next."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from datahub_twin.config import CatalogConnection, Config
from datahub_twin.dbt.project import DbtProject
from datahub_twin.doctor.catalog import privileges, require_events_route, server_version
from datahub_twin.errors import TwinError
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.model import Estate
from datahub_twin.phrases import counted
from datahub_twin.runners.protocol import Check, Runner

# Only the action needs the events route, and with Kafka not even that. A local catalog is empty after `twin init`.
_OPTIONAL = {"events route", "first ingestion", "source columns", "search"}


@dataclass(frozen=True)
class Connections:
    """Each is a function, since a connection that cannot be opened is a failed check."""

    catalog: Callable[[], CatalogConnection]
    mcp: Callable[[], McpClient]
    require_writable: Callable[[], None]
    estate: Callable[[], Estate]
    runner: Callable[[], Runner]
    project: Callable[[], DbtProject | None]


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Check]

    @property
    def ok(self) -> bool:
        return not any(self.verdict(check) == "FAILED" for check in self.checks)

    @staticmethod
    def verdict(check: Check) -> str:
        """`ok`, `FAILED`, or `warning` for a check that Twin can do without."""
        if check.ok:
            return "ok"
        return "warning" if check.name in _OPTIONAL else "FAILED"


def diagnose(config: Config, connections: Connections) -> Diagnosis:
    """Run every check that the config calls for. One that fails stops only those that would fail for its reason."""
    checks: list[Check] = []

    def passes(name: str, run: Callable[[], Iterable[Check]]) -> bool:
        try:
            found = list(run())
        except TwinError as error:
            found = [Check(name, False, error.cause, error.fix)]
        checks.extend(found)
        return all(check.ok for check in found)

    if passes("catalog", lambda: _catalog(connections)):
        catalog = connections.catalog()
        passes("catalog version", lambda: _version(catalog, connections.require_writable))
        is_filled = not catalog.is_local or passes("estate", lambda: _first_ingestion(connections.mcp()))
        if is_filled and passes("estate", lambda: _estate(connections.estate())):
            checks += (Check("search", False, shortfall) for shortfall in connections.estate().shortfalls)
            passes("privileges", lambda: privileges(catalog, config, connections.estate()))
        passes("events route", lambda: _events(catalog))
    if config.warehouse:
        passes("warehouse", lambda: connections.runner().checks())
    if config.dbt:
        passes("dbt", lambda: _dbt(connections.project()))
    return Diagnosis(checks)


def _catalog(connections: Connections) -> Iterator[Check]:
    connections.mcp().direct.check()
    catalog = connections.catalog()
    yield Check("catalog", True, "Twin's local catalog, not a DataHub server" if catalog.is_local else catalog.url)


def _version(catalog: CatalogConnection, require_writable: Callable[[], None]) -> Iterator[Check]:
    require_writable()
    yield Check("catalog version", True, f"{server_version(catalog)}, which Twin can read and write")


def _first_ingestion(mcp: McpClient) -> Iterator[Check]:
    if not mcp.call("search", filter="entity_type = dataset", num_results=1).get("total"):
        yield Check("first ingestion", False, "the local catalog is still empty", "Next, run `twin catalog ingest`.")


def _estate(estate: Estate) -> Iterator[Check]:
    datasets = counted(len(estate.datasets), "dataset")
    edges = f"{len(estate.table_edges):,} table and {counted(len(estate.column_edges), 'column edge')}"
    yield Check("estate", True, f"read through the MCP server: {datasets}, {edges}")


def _events(catalog: CatalogConnection) -> Iterator[Check]:
    require_events_route(catalog)
    yield Check("events route", True, "the action can poll the change log")


def _dbt(project: DbtProject | None) -> Iterator[Check]:
    assert project
    models = counted(len(project.contents.models), "model")
    tests = counted(len(project.contents.tests), "test")
    yield Check("dbt", True, f"the project parses, with target {project.profile.target}: {models}, {tests}")

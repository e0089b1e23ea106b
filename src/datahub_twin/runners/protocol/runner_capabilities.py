"""What a runner may do besides. Twin asks for each capability with `isinstance`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from datahub_twin.names import RelationName
from datahub_twin.runners.protocol.relations import Inventory


@runtime_checkable
class Metered(Protocol):
    """A runner's capability to say how much the source is queried."""

    def query_counts(self) -> Mapping[RelationName, int]:
        """Count the queries that named each relation, or raise `WarehouseError`."""


class ProjectDatabases(Protocol):
    """What the project says about the warehouse's databases. Nothing is worked out until it is asked for."""

    @property
    def folder(self) -> Path:
        """The project's own folder, from which its relative paths count."""

    def database_names(self) -> frozenset[str]:
        """The databases, other than the runner's own, that hold a source, a seed or a model. It parses the project."""

    def file_sources(self) -> Mapping[RelationName, str]:
        """The sources that are files, and the SQL that reads each. It parses the project if there may be any."""

    def built_relations(self) -> frozenset[RelationName]:
        """The relations of the project's models and seeds. It parses the project."""

    def connection_setting(self, key: str) -> Any:
        """One of the `Facts.connection_keys` of the user's profile, rendered; None if the profile lacks it."""


@runtime_checkable
class SeveralDatabases(Protocol):
    """A runner's capability to read and shadow other databases than its own. Their relations' names have a database."""

    def include_databases(self, project: Callable[[], ProjectDatabases | None]) -> None:
        """Take in the project's databases too. This comes first of all calls; call `project` only when it is needed."""


@runtime_checkable
class InventoriesFiles(Protocol):
    """A runner's capability to list the columns of the project's sources that are files."""

    def inventory_with_files(self) -> Inventory:
        """As `inventory`, which is asked while the project is parsed, and so cannot know those sources."""


@runtime_checkable
class ChecksViews(Protocol):
    """A runner's capability where the inventory lists the columns that a view had, even once it no longer runs."""

    def why_broken(self, name: RelationName) -> str | None:
        """The warehouse's refusal to compile a view of the last inventory. None if it does, or for a table."""

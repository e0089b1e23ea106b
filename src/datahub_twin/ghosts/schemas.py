"""A table's columns as they are now: in the warehouse, or for want of one in the catalog."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from datahub_twin.errors import WarehouseError
from datahub_twin.estate.ml_tables import Table
from datahub_twin.ghosts.catalog import CatalogTables
from datahub_twin.ghosts.renames import Columns
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import ChecksViews, InventoriesFiles, Inventory, Runner, SeveralDatabases

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Present:
    columns: Columns
    denied: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Absent:
    """There is certainly no such table."""


@dataclass(frozen=True)
class Unknown:
    why: str


TableState = Present | Absent | Unknown


class Schemas(Protocol):
    def look(self, table: Table) -> TableState: ...


@dataclass(frozen=True)
class CatalogSchemas:
    catalog: CatalogTables

    def look(self, table: Table) -> TableState:
        if self.catalog.lacks(table):
            return Absent()
        return Present(table.columns) if table.columns else Unknown(f"The catalog has no schema for {table.name}.")


class WarehouseSchemas:
    """Asks each database once, and only if a feature reads from it."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        self._databases = [_Database(runner) for runner in runners]

    @property
    def outages(self) -> tuple[str, ...]:
        return tuple(database.outage for database in self._databases if database.outage)

    def look(self, table: Table) -> TableState:
        wanted = (table.place.database or "").casefold()
        for database in self._databases:
            if not wanted or wanted == (database.name or wanted).casefold():
                return database.look(table, table.place.relation)
        for database in self._databases:
            if attached := database.other_database(wanted):
                return database.look(table, table.place.relation.in_database(attached))
        return Unknown(
            f"{table.name} lies in the database {table.place.database}, to which Twin has no connection; "
            "add one under ghosts.warehouses."
        )


class _Database:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.outage = ""
        self._broken: dict[RelationName, str | None] = {}

    @property
    def name(self) -> str | None:
        return self._runner.database or (self._inventory.database if self._inventory else None)

    def other_database(self, folded_name: str) -> str | None:
        """The name of a further database that the runner lists, if it has this one."""
        if not isinstance(self._runner, SeveralDatabases) or self._inventory is None:
            return None
        names = {name.database for name in self._relations if name.database}
        return next((name for name in names if name.casefold() == folded_name), None)

    def look(self, table: Table, relation: RelationName) -> TableState:
        if self._inventory is None:
            return Unknown(self.outage)
        alike = self._by_folded_name.get(str(relation).casefold(), [])
        found = [name for name in alike if name == relation] or alike
        if len(found) > 1:
            return Unknown(f"{table.name} is ambiguous: it could be {' or '.join(sorted(map(str, found)))}.")
        if not found:
            hidden = f"The warehouse does not show {table.name}: it is gone, or Twin's role may not see it."
            return Absent() if self._inventory.complete else Unknown(hidden)
        if why := self._inventory.unreadable.get(found[0]) or self._why_broken(found[0]):
            return Unknown(f"Twin cannot read the columns of {table.name}: {why}.")
        columns = {column.name: column.type for column in self._inventory.columns[found[0]]}
        denied = self._inventory.denied.get(found[0], frozenset())
        if denied and denied >= columns.keys():
            return Unknown(f"Permission denied: Twin's role may not read {table.name}.")
        return Present(columns, denied)

    def _why_broken(self, name: RelationName) -> str | None:
        if name not in self._broken and isinstance(self._runner, ChecksViews):
            try:
                self._broken[name] = self._runner.why_broken(name)
            except WarehouseError as error:
                self._broken[name] = self.outage = error.cause
        return self._broken.get(name)

    @cached_property
    def _inventory(self) -> Inventory | None:
        log.info("Reading the columns of the database %s", self._runner.database or "that the connection names")
        try:
            if isinstance(self._runner, InventoriesFiles):
                return self._runner.inventory_with_files()
            return self._runner.inventory()
        except WarehouseError as error:
            self.outage = error.cause
            return None

    @property
    def _relations(self) -> list[RelationName]:
        return [*self._inventory.columns, *self._inventory.unreadable] if self._inventory else []

    @cached_property
    def _by_folded_name(self) -> dict[str, list[RelationName]]:
        index = defaultdict(list)
        for name in self._relations:
            index[str(name).casefold()].append(name)
        return index

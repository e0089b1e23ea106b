"""The tables that stand for files: a dbt source with an `external_location`, or a view that reads only files."""

import glob
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import duckdb

from datahub_twin.column_types import family_of
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.paths import path_from
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.failures import scrub
from datahub_twin.runners.duckdb.inputs import InputFinder
from datahub_twin.runners.duckdb.source import is_local
from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.tables import Table
from datahub_twin.runners.duckdb.text import literal, quoted, split
from datahub_twin.runners.file_sources import paths_in, with_tables
from datahub_twin.runners.protocol import UnknownInputs


@dataclass
class FileTables:
    bases: Sequence[Path]
    """Where a relative path is looked for."""
    locations: dict[RelationName, str] = field(default_factory=dict)
    """Of the dbt sources among them."""
    queries: dict[RelationName, str] = field(default_factory=dict)
    """What reads each one's rows, by whole paths."""
    columns: dict[RelationName, tuple[TableColumn, ...]] = field(default_factory=dict)
    files: dict[RelationName, frozenset[str]] = field(default_factory=dict)
    not_held: dict[RelationName, str] = field(default_factory=dict)

    def find(
        self, catalog: SystemCatalog, sources: Mapping[RelationName, str], built: Callable[[], frozenset[RelationName]]
    ) -> Self:
        """Find them in the source's catalog. `sources` has the project's locations, and `built` says what it builds."""
        definitions = catalog.definitions()
        views = {name: query for name, query in definitions.items() if query and paths_in(query)}
        if views:
            of_project = built()
            views = {name: query for name, query in views.items() if name not in of_project}
        finder = InputFinder(catalog, definitions) if views else None
        views = {
            name: query for name, query in views.items() if finder and _is_nothing(finder.inputs(query, name.schema))
        }
        taken = {str(name).lower() for name in definitions.keys() - views.keys()}
        for name, location in sources.items():
            first = next((other for other, same in self.locations.items() if same == location), None)
            self.files[name] = self.files_in(f"from {location}")
            if first:
                self.not_held[name] = f"it has the location of {first}, which is faulted in its place"
            elif str(name).lower() in taken:
                self.not_held[name] = "the warehouse has a table or a view of the same name"
            elif self._add(catalog, name, f"select * from {location}"):
                self.locations[name] = location
        for name, query in views.items():
            # One that reads a source's location stays a view, of that source.
            if name not in sources and with_tables(query, self.locations) == query:
                self.files[name] = self.files_in(query)
                self._add(catalog, name, query)
        return self

    def as_tables(self, sql: str) -> str:
        """Return the SQL with each source's table in place of its location."""
        locations = self.locations
        if locations and re.search(r"\bfilename\b", sql, re.IGNORECASE):
            # A file has this column without listing it, and a table does not.
            listing = {name for name in locations if any(c.name.lower() == "filename" for c in self.columns[name])}
            locations = {name: location for name, location in locations.items() if name in listing}
        return with_tables(sql, locations)

    def by_location(self, own_database: str) -> dict[str, str]:
        """Return each source's three parts, quoted."""
        return {sql: quoted(n.database or own_database, n.schema, n.table) for n, sql in self.locations.items()}

    def files_in(self, query: str) -> frozenset[str]:
        return frozenset(file for path in paths_in(query) for file in self.located(path.text)[1])

    def located(self, pattern: str) -> tuple[str, list[str]]:
        """Return a path or a pattern made whole, and the files that it matches."""
        for base in self.bases:
            whole = os.path.normpath(path_from(Path(glob.escape(str(base))), pattern))
            if files := list(filter(os.path.isfile, glob.glob(whole, recursive=True))):  # noqa: PTH207
                return whole, files
        return pattern, []

    def size(self, names: Collection[RelationName]) -> int:
        return sum(Path(file).stat().st_size for name in self.queries if name in names for file in self.files[name])

    def create(self, copy: Databases, rows_of: Collection[RelationName]) -> dict[RelationName, Table]:
        """Make the tables in a copy of the source, and describe them. Only those in `rows_of` get their rows."""
        if not self.queries:
            return {}
        with closing(copy.connect_to_copy()) as connection:
            catalog = SystemCatalog.of(connection, copy.own_name)
            paths = [path.text for query in self.queries.values() for path in paths_in(query)]
            allowed = ", ".join(map(literal, {*paths, *(file for name in self.queries for file in self.files[name])}))
            connection.execute(f"set allowed_paths = [{allowed}]; set enable_external_access = false")
            for name, query in list(self.queries.items()):
                columns = ", ".join(f"{quoted(column.name)} {column.type}" for column in self.columns[name])
                try:
                    connection.execute("begin")
                    connection.execute(
                        f"create schema if not exists {quoted(name.database or catalog.own, name.schema)}"
                    )
                    connection.execute(f"drop view if exists {catalog.path(name)}")
                    connection.execute(f"create table {catalog.path(name)} ({columns})")
                    if name in rows_of:
                        connection.execute(f"insert into {catalog.path(name)} {query}")
                    connection.execute("commit")
                except duckdb.Error as error:
                    connection.execute("rollback")
                    self._give_up(name, error)
        return {name: Table(columns=[(c.name, c.type, False) for c in self.columns[name]]) for name in self.queries}

    def _add(self, catalog: SystemCatalog, name: RelationName, query: str) -> bool:
        """Return whether its columns could be read."""
        for path in reversed(paths_in(query)):
            if not is_local(path.text):
                # Such a path may hold a password.
                self.not_held[name] = "it is not a local file"
                return False
            whole, files = self.located(path.text)
            if not files:
                self.not_held[name] = f"there is no file {path.text}"
                return False
            query = f"{query[: path.start]}{literal(whole)}{query[path.end + 1 :]}"
        if len(split(query)) != 1:
            self.not_held[name] = "its location holds several statements"
            return False
        try:
            found = catalog.rows(f"describe {query}")
        except duckdb.Error as error:
            self._give_up(name, error)
            return False
        self.queries[name] = query
        self.columns[name] = tuple(TableColumn(column, kind, family_of(kind)) for column, kind, *_ in found)
        return True

    def _give_up(self, name: RelationName, error: duckdb.Error) -> None:
        self.not_held[name] = f"DuckDB cannot read it: {scrub(error)}"
        for known in (self.locations, self.queries, self.columns):
            known.pop(name, None)


def _is_nothing(inputs: frozenset[RelationName]) -> bool:
    return not inputs and not isinstance(inputs, UnknownInputs)

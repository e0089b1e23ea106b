"""The columns that the tables, the views and the sources that are files have at this moment."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb

from datahub_twin.column_types import family_of
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.failures import scrub
from datahub_twin.runners.duckdb.file_tables import FileTables
from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.text import literal
from datahub_twin.runners.protocol import Inventory


def live_inventory(catalog: SystemCatalog, sources: Mapping[RelationName, str], bases: Sequence[Path]) -> Inventory:
    """`sources` has the location of each source that is a file. A relative path is looked for in `bases`."""
    columns, unreadable = catalog.columns(), {}
    stored = {str(name).lower() for name in columns}
    catalog.rows(f"set session file_search_path = {literal(','.join(map(str, bases)))}")
    for name in (name for name, query in catalog.definitions().items() if query):
        # The catalog keeps the columns that a view had when it was made, even once it no longer runs.
        try:
            found = catalog.rows(f"describe select * from {catalog.path(name)}")
            columns[name] = tuple(TableColumn(column, kind, family_of(kind)) for column, kind, *_ in found)
        except duckdb.Error as error:
            columns.pop(name, None)
            unreadable[name] = _why_not(error)
    files = FileTables(bases).find(catalog, sources, lambda: frozenset(catalog.definitions()))
    # Of the sources that share a location, only the first is held.
    at_location = {location: files.columns[name] for name, location in files.locations.items()}
    for name, location in sources.items():
        if str(name).lower() in stored:
            continue
        if location in at_location:
            columns[name] = at_location[location]
        else:
            unreadable[name] = files.not_held[name]
    return Inventory(catalog.own, columns, {}, complete=True, unreadable=unreadable)


def _why_not(error: duckdb.Error) -> str:
    """Only an error about names is quoted. One about a remote file may quote a path that holds a password."""
    if isinstance(error, duckdb.BinderException | duckdb.CatalogException):
        return f"the view no longer runs ({scrub(error)})"
    return "the view reads a file that is missing, remote or damaged"

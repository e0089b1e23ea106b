"""Making a copy of the source from its definitions, without its rows."""

from collections.abc import Collection, Mapping
from graphlib import TopologicalSorter

import duckdb

from datahub_twin.errors import WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.failures import scrub
from datahub_twin.runners.duckdb.source import OFFLINE
from datahub_twin.runners.duckdb.tables import Table
from datahub_twin.runners.duckdb.text import literal, quoted

_COPY = "twin_copy"


def copy_definitions(
    source: Databases, copy: Databases, tables: Mapping[RelationName, Table], rows_of: Collection[RelationName]
) -> None:
    """Make each file of `copy`. Its tables have no foreign keys, and only those in `rows_of` have rows."""
    originals, copies = ({source.own_name: each.own, **each.attached} for each in (source, copy))
    try:
        with duckdb.connect(config={**OFFLINE, "temp_directory": ""}) as connection:
            # The connection's own database is `memory`, and one of the source's may have that name.
            connection.execute("attach ':memory:' as twin_idle; use twin_idle; detach memory")
            for name, file in originals.items():
                connection.execute(f"attach {literal(str(file))} as {quoted(name)} (type duckdb, read_only)")
            for name, file in copies.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                connection.execute(f"attach {literal(str(file))} as {_COPY} (type duckdb, storage_version 'latest')")
                # Tables are copied before macros, so one that calls a macro must find the source's.
                connection.execute(f"use {quoted(name)}.main; copy from database {quoted(name)} to {_COPY} (schema)")
                connection.execute(f"use {_COPY}")
                database = None if name == source.own_name else name.lower()
                here = {key: table for key, table in tables.items() if key.database == database and table.statement}
                _drop_foreign_keys(connection, here)
                for kept in here.keys() & rows_of:
                    columns = ", ".join(quoted(column) for column, *_ in here[kept].stored_columns())
                    rows = f"select {columns} from {quoted(name, kept.schema, kept.table)}"
                    connection.execute(f"insert into {_path(kept)} ({columns}) {rows}")
                connection.execute(f"use twin_idle; detach {_COPY}")
    except duckdb.Error as error:
        raise WarehouseError(f"DuckDB cannot copy the definitions of {source.own}: {scrub(error)}") from None


def _drop_foreign_keys(connection: duckdb.DuckDBPyConnection, tables: Mapping[RelationName, Table]) -> None:
    parents = {name: {key.parent for key in table.foreign_keys} - {name} for name, table in tables.items()}
    for name in reversed(list(TopologicalSorter(parents).static_order())):
        if (table := tables[name]).foreign_keys:
            connection.execute(f"drop table {_path(name)}")
            connection.execute(f"create table {_path(name)} ({', '.join(table.parts_without_foreign_keys())})")
            for index in table.unique_indexes:
                connection.execute(index)


def _path(name: RelationName) -> str:
    return quoted(_COPY, name.schema, name.table)

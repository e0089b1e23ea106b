"""Reading relations, columns and macros from DuckDB's own catalog, in every database that is attached."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import duckdb

from datahub_twin.column_types import family_of
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.text import quoted, view_query

RETIRED = "twin_retired_"
STORED = "database_name not in ('system', 'temp')"
RELATIONS = f"""(
select database_name, schema_name, table_name, null as sql from duckdb_tables() where {STORED}
union all select database_name, schema_name, view_name, sql from duckdb_views() where {STORED} and not internal
)"""
_MACROS = f"""
select lower(function_name), function_type = 'table_macro', macro_definition, schema_name, database_name
from duckdb_functions() where {STORED} and not internal and macro_definition is not null order by all
"""
_PARAMETERS = f"""
select lower(function_name), function_type = 'table_macro', macro_definition, parameters
from duckdb_functions() where {STORED} and not internal and macro_definition is not null
"""
_COLUMNS = f"""
select database_name, schema_name, table_name, column_name, data_type from duckdb_columns()
where {STORED} and not internal and column_name is not null order by 1, 2, 3, column_index
"""
_KEYS = f"""
select database_name, schema_name, table_name, unnest(constraint_column_names) from duckdb_constraints()
where {STORED} and constraint_type in ('PRIMARY KEY', 'FOREIGN KEY')
"""


@dataclass(frozen=True)
class SystemCatalog:
    rows: Callable[[str], Sequence[tuple[Any, ...]]]
    own: str
    """The name of the runner's own database."""

    @classmethod
    def of(cls, connection: duckdb.DuckDBPyConnection, own: str) -> "SystemCatalog":
        return cls(lambda query: connection.execute(query).fetchall(), own)

    def name(self, database: str, schema: str, table: str) -> RelationName:
        """An attached database's name is in lower case, however the profile and the project spell it."""
        return RelationName(schema, table).in_database(database.lower(), self.own)

    def path(self, name: RelationName) -> str:
        """A relation's three parts, quoted."""
        return quoted(name.database or self.own, name.schema, name.table)

    def database_names(self) -> set[str]:
        return {name.lower() for (name,) in self.rows(f"select database_name from duckdb_databases() where {STORED}")}

    def columns(self) -> dict[RelationName, tuple[TableColumn, ...]]:
        keys, found = set(self.rows(_KEYS)), defaultdict(list)
        for database, schema, table, column, kind in self.rows(_COLUMNS):
            if not table.startswith(RETIRED):
                is_key = (database, schema, table, column) in keys
                found[self.name(database, schema, table)].append(TableColumn(column, kind, family_of(kind), is_key))
        return {name: tuple(columns) for name, columns in found.items()}

    def definitions(self) -> dict[RelationName, str | None]:
        """Every relation, and for a view its query."""
        found = self.rows(f"from {RELATIONS} where not starts_with(table_name, '{RETIRED}') order by 1, 2, 3")
        return {self.name(*path): view_query(sql) if sql else None for *path, sql in found}

    def live_columns(self) -> dict[RelationName, tuple[TableColumn, ...]]:
        """The catalog keeps the columns that a view had when it was made, but its `select *` follows its inputs."""
        columns = self.columns()
        for name in (name for name, query in self.definitions().items() if query):
            with suppress(duckdb.Error):
                columns[name] = self.columns_now(name)
        return columns

    def columns_now(self, name: RelationName) -> tuple[TableColumn, ...]:
        """As a query of the relation gives them. They do not say which are keys."""
        found = self.rows(f"describe select * from {self.path(name)}")
        return tuple(TableColumn(column, kind, family_of(kind)) for column, kind, *_ in found)

    def macro_queries(self) -> dict[str, list[tuple[list[str], str]]]:
        """By a macro's name, the parameters and the body of each of its forms. The body is written as a query."""
        found = defaultdict(list)
        for name, is_table, body, parameters in self.rows(_PARAMETERS):
            found[name].append(
                ([parameter.lower() for parameter in parameters], body if is_table else f"select {body}")
            )
        return dict(found)

    def macros(self) -> list[tuple[Any, ...]]:
        """Each one's name, whether it gives a table, its body, its schema, and its database unless that is the own."""
        return [row[:-1] if row[-1] == self.own else row for row in self.rows(_MACROS)]

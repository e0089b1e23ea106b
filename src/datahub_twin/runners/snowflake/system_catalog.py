"""Reading a database's relations, columns and definitions."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata

from datahub_twin.column_types import Family, family_of
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.namespace import Namespace, name_of_path
from datahub_twin.runners.beside.rewriting import path_of, tables_of
from datahub_twin.runners.beside.statements import one_query
from datahub_twin.runners.protocol import Gap, Refused, Relation, RelationKind, StatementError
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.text import DIALECT, literal, query_of, quoted

_OWN = "table_schema <> 'INFORMATION_SCHEMA'"
_TYPE_NAMES = {"FIXED": "NUMBER", "REAL": "FLOAT", "TEXT": "VARCHAR"}
_HIDDEN = "Twin's role cannot see its definition, so it cannot be rebuilt in the shadow"


@dataclass(frozen=True)
class Description:
    relations: Mapping[RelationName, Relation]
    gaps: tuple[Gap, ...]
    """The views and dynamic tables whose definitions are hidden. Among the `relations` they are tables."""
    hidden_views: frozenset[RelationName]
    """Those of them that would run their definitions if they were read."""


def kinds_of(connection: Connection, database: str) -> dict[RelationName, str]:
    """Each relation's `TABLE_TYPE`, or `DYNAMIC TABLE`."""
    rows = connection.run(
        "select table_schema, table_name, iff(is_dynamic = 'YES', 'DYNAMIC TABLE', table_type)"
        f" from {quoted(database)}.information_schema.tables where {_OWN} order by 1, 2"
    ).rows
    return {RelationName(schema, table): kind for schema, table, kind in rows}


def columns_of(connection: Connection, database: str) -> dict[RelationName, tuple[TableColumn, ...]]:
    def read(condition: str) -> list[tuple[Any, ...]]:
        return list(
            connection.run(
                "select table_schema, table_name, column_name, data_type, numeric_precision, numeric_scale"
                f" from {quoted(database)}.information_schema.columns where {condition} order by 1, 2, ordinal_position"
            ).rows
        )

    try:
        rows = read(_OWN)
    except StatementError as error:
        if "too much data" not in str(error):
            raise
        schemas = sorted({name.schema for name in kinds_of(connection, database)})
        rows = [row for schema in schemas for row in read(f"table_schema = {literal(schema)}")]
    found = defaultdict(list)
    for schema, table, *column in rows:
        found[RelationName(schema, table)].append(_column(*column))
    return {name: tuple(columns) for name, columns in found.items()}


def result_column(column: ResultMetadata) -> TableColumn:
    return _column(column.name, FIELD_ID_TO_NAME[column.type_code], column.precision, column.scale)


def describe(connection: Connection, database: str, own_database: str) -> Description:
    """Describe one database. Unless it is the runner's own, its name is part of each relation's."""
    kinds, columns = kinds_of(connection, database), columns_of(connection, database)
    listings = {"VIEW": "views", "MATERIALIZED VIEW": "views", "DYNAMIC TABLE": "dynamic tables"}
    texts = {
        RelationName(schema, row["name"]): row["text"]
        # A schema at a time, since SHOW stops at 10,000 rows. The information schema gives definitions to owners only.
        for schema, what in sorted({(name.schema, listings[kind]) for name, kind in kinds.items() if kind in listings})
        for row in connection.show(f"show {what} in schema {quoted(database, schema)}")
    }
    relations, gaps, hidden_views = {}, [], set()
    for short, kind in kinds.items():
        name = short if database == own_database else short.in_database(database)
        relation = Relation(name, RelationKind.TABLE, columns.get(short, ()))
        if query := query_of(texts.get(short) or ""):
            built_as = RelationKind.VIEW if kind == "VIEW" else RelationKind.MATERIALIZED_VIEW
            relation = replace(relation, kind=built_as, definition=query, inputs=_inputs(query, name, own_database))
        elif kind in listings:
            if kind == "VIEW":
                hidden_views.add(name)
            gaps.append(Gap(f"The {kind.lower()} {name}", _HIDDEN, name))
        relations[name] = relation
    return Description(relations, tuple(gaps), frozenset(hidden_views))


def _column(name: str, kind: str, precision: int | None, scale: int | None) -> TableColumn:
    """A text's length is left out: it would refuse a fault's value, where a loader would widen the column."""
    kind = _TYPE_NAMES.get(kind, kind)
    if kind == "NUMBER":
        return TableColumn(name, f"NUMBER({precision},{scale})", Family.DECIMAL if scale else Family.INTEGER)
    return TableColumn(name, kind, Family.JSON if kind == "OBJECT" else family_of(kind))


def _inputs(query: str, view: RelationName, own_database: str) -> frozenset[RelationName]:
    try:
        paths = [path_of(table, DIALECT) for table in tables_of(one_query(query, DIALECT))]
    except Refused:
        # Building it is refused for the same reason, which the control then reports.
        return frozenset()
    return frozenset(filter(None, (name_of_path(path, Namespace.of(view), own_database) for path in paths)))

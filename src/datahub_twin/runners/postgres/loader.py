"""Putting rows that Twin made into the shadow's tables."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.runners.loading import Row, TableRules
from datahub_twin.runners.postgres.connection import Address, Connection
from datahub_twin.runners.postgres.selection import Selection
from datahub_twin.runners.postgres.session import Session
from datahub_twin.runners.postgres.system_catalog import NOT_FROM_EXTENSION, USER_SCHEMA
from datahub_twin.runners.postgres.table_rules import read_rules
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import StatementError
from datahub_twin.runners.value_types import ValueKind, ValueType

_STORED_COLUMNS = f"""
select n.nspname, c.relname, array(select attname::text from pg_attribute
                                   where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '')
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and not c.relispartition and {USER_SCHEMA} and {NOT_FROM_EXTENSION}
"""
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})
# These are about the statement, not about one of its rows: a missing table or privilege, a lock, the time limit.
_NOT_FOR_A_ROW = ("42P01", "42703", "42501", "25", "55", "57")


@dataclass(frozen=True)
class Loader:
    tables: Mapping[RelationName, TableRules]
    with_parts: Collection[RelationName]
    """The tables whose rows lie in partitions or chunks."""

    def rules(self, name: RelationName) -> TableRules:
        if name not in self.tables:
            raise StatementError(f"{name} is no table that takes generated rows", "42P01")
        return self.tables[name]

    def load(self, session: Session, name: RelationName, rows: Sequence[Row]) -> int:
        columns, table = self.rules(name).columns, quoted(*name)
        lines = [
            "\t".join(_copy_field(value, column.type) for value, column in zip(row, columns, strict=True)) + "\n"
            for row in rows
        ]
        listed = f"({', '.join(quoted(column.name) for column in columns)})" if columns else ""
        with session.savepoint():
            # After a TRUNCATE, COPY only appends, which keeps the order. A deferred key must refuse its row at once.
            session.run(f"truncate {'' if name in self.with_parts else 'only '}{table}; set constraints all immediate")
            taken = _copy(session, f"copy {table} {listed} from stdin", lines) if lines else 0
            session.run(f"analyze {table}")
        return taken


def loader_for(source: Connection, shadow: Address, selection: Selection) -> Loader:
    """Read the rules of the tables that were copied. `source` must have an empty search path."""
    with shadow.connect("the shadow") as target:
        stored = {RelationName(schema, table): columns for schema, table, columns in target.execute(_STORED_COLUMNS)}
    return Loader(read_rules(source, stored), {table.name for table in selection.tables if table.has_parts})


def refresh(session: Session, views: Sequence[RelationName]) -> None:
    """Fill materialized views. One that fails is tried again after the others, which it may read."""
    failed = []
    for name in views:
        try:
            with session.savepoint():
                session.run(f"refresh materialized view {quoted(*name)}")
        except StatementError:
            failed.append(name)
    if len(failed) < len(views):
        refresh(session, failed)


def _copy(session: Session, statement: str, lines: Sequence[str]) -> int:
    """Copy the lines that the table takes, and count them. The others are found by halving."""
    try:
        with session.savepoint(), session.connection.cursor().copy(statement.encode()) as sink:
            sink.write("".join(lines).encode(errors="surrogatepass"))
    except StatementError as error:
        if (error.sqlstate or "").startswith(_NOT_FOR_A_ROW):
            raise
        half = len(lines) // 2
        return _copy(session, statement, lines[:half]) + _copy(session, statement, lines[half:]) if half else 0
    return len(lines)


def _copy_field(value: Any, type_: ValueType) -> str:
    return "\\N" if value is None else _text(value, type_).translate(_COPY_ESCAPES)


def _text(value: Any, type_: ValueType) -> str:
    """Write a value as Postgres reads it."""
    if type_.kind is ValueKind.JSON:
        return json.dumps(value)
    match value:
        case str():
            return value
        case list() if type_.element:
            return "{" + ",".join("NULL" if item is None else _member(item, type_.element) for item in value) + "}"
        case dict():
            fields = ("" if value.get(name) is None else _member(value[name], inner) for name, inner in type_.fields)
            return f"({','.join(fields)})"
        case datetime() | time() if value.tzinfo is None:
            return f"{value.isoformat()}+00"
        case timedelta():
            return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
        case bytes():
            return f"\\x{value.hex()}"
    return str(value)


def _member(value: Any, type_: ValueType) -> str:
    return '"' + _text(value, type_).replace("\\", "\\\\").replace('"', '\\"') + '"'

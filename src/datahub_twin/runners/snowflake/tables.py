"""Making a table anew from its definition, with generated rows. Each value is sent as text, and cast."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from decimal import Decimal
from functools import cache
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.beside.namespace import full_path
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.loading import ColumnRules, Row, TableRules
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.engine import SnowflakeEngine
from datahub_twin.runners.snowflake.keys import Keys
from datahub_twin.runners.snowflake.text import DIALECT, literal, quoted
from datahub_twin.runners.value_types import ValueKind, ValueType, value_type

_SHAPES = ("POINT(1 2)", "POINT(1.001 2.001)", "LINESTRING(0 0, 3 4)", "POLYGON((0 0, 3 0, 3 3, 0 3, 0 0))")
_NESTED = (ValueKind.JSON, ValueKind.ARRAY, ValueKind.STRUCT, ValueKind.MAP)
# By the first word of a type. Any other is cast, from its JSON if it is nested.
_READERS = {
    "BINARY": "to_binary({text}, 'HEX')",
    "GEOGRAPHY": "to_geography({text})",
    "GEOMETRY": "to_geometry({text})",
    "VARIANT": "parse_json({text})",
    "VECTOR": "cast(cast(parse_json({text}) as array) as {type})",
}


@dataclass(frozen=True)
class Column:
    name: str
    declared: str
    """Its type as `DESCRIBE TABLE` prints it, such as `VARCHAR(20) COLLATE 'en-ci'`."""
    not_null: bool = False

    @property
    def type(self) -> str:
        """The type alone, as a cast takes it."""
        return re.sub(r" COLLATE '[^']*'", "", self.declared)

    @property
    def word(self) -> str:
        return re.split(r"\W", self.declared, maxsplit=1)[0]

    @property
    def values(self) -> ValueType:
        if self.word in ("GEOGRAPHY", "GEOMETRY"):
            return ValueType(ValueKind.OTHER, choices=_SHAPES)
        if vector := re.fullmatch(r"VECTOR\((\w+), *(\d+)\)", self.type):
            element = ValueType(ValueKind.INTEGER, 9) if vector[1] == "INT" else ValueType(ValueKind.FLOAT)
            return ValueType(ValueKind.ARRAY, int(vector[2]), element=element)
        if binary := re.fullmatch(r"BINARY\((\d+)\)", self.type):
            return ValueType(ValueKind.BINARY, int(binary[1]))
        return value_type(self.type, DIALECT)

    def reading(self, text: str) -> str:
        """The SQL that makes this column's value of a text."""
        usual = "cast(parse_json({text}) as {type})" if self.values.kind in _NESTED else "cast({text} as {type})"
        return _READERS.get(self.word, usual).format(text=text, type=self.type)


class SnowflakeTables:
    """A `TableWriter`. Its tables declare no constraint, and a virtual column is an ordinary one in them."""

    def __init__(self, connection: Connection, engine: SnowflakeEngine) -> None:
        self._connection, self._engine = connection, engine
        self._keys = Keys(connection, engine.database)
        self._columns = cache(self._read_columns)

    def rules(self, name: RelationName) -> TableRules:
        columns = tuple(ColumnRules(column.name, column.values, column.not_null) for column in self._columns(name))
        with reported(f"Reading the keys of {name}"):
            return TableRules(columns, self._keys.unique(name), self._keys.foreign(name))

    def write(self, name: RelationName, place: Path, rows: Sequence[Row]) -> None:
        self._engine.run(table_statement(place, self._columns(name), rows), "fault")

    def copy(self, name: RelationName, place: Path) -> None:
        with reported(f"Copying {name}", "Grant Twin's role SELECT on it, or remove it from warehouse.rows.keep."):
            self._engine.create(place, f"select * from {self._in_source(name)}", "fault", as_view=False, view=None)

    def _read_columns(self, name: RelationName) -> list[Column]:
        with reported(f"Describing {name}", "Grant Twin's role REFERENCES on it."):
            rows = self._connection.show(f"describe table {self._in_source(name)}")
        # Within a structured type, NOT NULL would refuse a load that no rule can warn of.
        columns = (Column(row["name"], row["type"], row["null?"] == "N") for row in rows)
        return [replace(column, declared=column.declared.replace(" NOT NULL", "")) for column in columns]

    def _in_source(self, name: RelationName) -> str:
        return quoted(*full_path(name, self._engine.database))


def table_statement(place: Path, columns: Sequence[Column], rows: Sequence[Row]) -> str:
    """The one statement that makes a table with these rows. A view of the table that it replaces goes on working."""
    declared = ", ".join(f"{quoted(column.name)} {column.declared}" for column in columns)
    statement = f"create or replace table {quoted(*place)} ({declared})"
    if not rows:
        return statement
    names = [f"c{index}" for index in range(len(columns))]
    readings = ", ".join(column.reading(name) for column, name in zip(columns, names, strict=True))
    texts = [_texts(column, values) for column, values in zip(columns, zip(*rows, strict=True), strict=True)]
    listed = ",\n".join(f"({', '.join(row)})" for row in zip(*texts, strict=True))
    return f"{statement} as\nselect {readings} from (values\n{listed}) as given({', '.join(names)})"


def _texts(column: Column, values: Sequence[Any]) -> list[str]:
    """A literal for each of a column's values."""
    is_nested = column.values.kind in _NESTED
    zone = "+00:00" if column.word in ("TIMESTAMP_TZ", "TIMESTAMP_LTZ") else ""
    return ["null" if v is None else literal(_json(v) if is_nested else _text(v) + zone) for v in values]


def _json(value: Any) -> str:
    """As `json.dumps`, but a decimal keeps all its digits, and a date, a time or bytes become text."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(_text(key))}: {_json(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, Decimal):
        return _text(value)
    return json.dumps(_text(value) if isinstance(value, date | time | bytes) else value)


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return format(value, "f") if isinstance(value, Decimal) else str(value)

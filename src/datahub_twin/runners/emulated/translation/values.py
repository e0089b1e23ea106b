"""Translated expressions, and building larger ones from them. DuckDB itself says what type each has."""

import os
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, lru_cache
from typing import Any

import duckdb

from datahub_twin.runners.duckdb.text import literal, quoted
from datahub_twin.runners.emulated.translation.results import Untranslatable

TEXT, INTEGER, FLOAT, BOOLEAN, DOCUMENT = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "JSON"
DATE, TIMESTAMP, INSTANT, UNTYPED = "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", '"NULL"'

_PLACE = re.compile(r"\{(\d+)\}")
_NO_WAREHOUSE_HAS = {"HUGEINT": INTEGER, "UBIGINT": INTEGER, "UINTEGER": INTEGER, "UUID": TEXT}
_NO_WAREHOUSE_HAS |= {"TIMESTAMP_NS": TIMESTAMP, "TIME WITH TIME ZONE": "TIME"}
_LONGEST = 2_000_000
_ASKING = threading.Lock()


class Kind(StrEnum):
    """Types among which every warehouse converts freely."""

    TEXT = "text"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIME = "time"
    INTERVAL = "interval"
    BINARY = "binary"
    DOCUMENT = "document"
    ARRAY = "array"
    STRUCT = "struct"
    MAP = "map"
    NULL = "null"


_SPELLINGS = {
    Kind.ARRAY: r".*\]",
    Kind.STRUCT: r"STRUCT.*",
    Kind.MAP: r"MAP.*",
    Kind.NUMBER: r"[A-Z]*INT|U?INTEGER|DECIMAL.*|DOUBLE|FLOAT",
    Kind.BOOLEAN: BOOLEAN,
    Kind.DATE: DATE,
    Kind.TIMESTAMP: r"TIMESTAMP.*",
    Kind.TIME: r"TIME.*",
    Kind.INTERVAL: r"INTERVAL",
    Kind.BINARY: r"BLOB",
    Kind.DOCUMENT: DOCUMENT,
    Kind.NULL: UNTYPED,
}


class NoEquivalent(Exception):
    """DuckDB has no such function, or none for these arguments."""


@dataclass(frozen=True)
class Value:
    sql: str
    """It can stand as an operand without further brackets."""
    type: str
    """As DuckDB writes it."""
    constant: str | None = None
    """What a literal says."""
    type_is_guessed: bool = False
    """It stands in for a function that Twin knows nothing of, so it takes the type that its reader wants."""

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)

    @property
    def is_integer(self) -> bool:
        return self.type.endswith(("INT", "INTEGER"))

    @property
    def is_constant(self) -> bool:
        return self.constant is not None or self.type == UNTYPED


NULL = Value("NULL", UNTYPED)


def text(content: str) -> Value:
    return Value(literal(content), TEXT, content)


def number(written: int | str) -> Value:
    return Value(f"({written})", _type_of(str(written), ()) or FLOAT, str(written))


def name(word: str) -> Value:
    """The name of a struct's field, to be put into a template."""
    return Value(quoted(word), TEXT, word)


def compose(template: str, *values: Value, type: str | None = None, places: re.Pattern[str] = _PLACE) -> Value:
    """Put values into a template such as `{0} + {1}`. Unless the `type` is given, DuckDB must accept the result."""
    sql = places.sub(lambda place: values[int(place[1])].sql, template)
    if len(sql) > _LONGEST:
        # A template may hold a value twice, so each level of nesting can double the length.
        raise Untranslatable("an expression that is nested this deeply")
    if type is None:
        shown = [value.sql if value.is_constant else f"p{i}" for i, value in enumerate(values)]
        columns = tuple((i, value.type) for i, value in enumerate(values) if not value.is_constant)
        type = _type_of(places.sub(lambda place: shown[int(place[1])], template), columns)
        if type is None:
            raise NoEquivalent
    if plain := _NO_WAREHOUSE_HAS.get(type):
        return Value(f"cast({sql} as {plain})", plain)
    return Value(f"({sql})", type)


def slots(count: int, between: str = ", ", start: int = 0) -> str:
    """`{0}, {1}, {2}` for a count of three."""
    return between.join(f"{{{i}}}" for i in range(start, start + count))


def struct(fields: Iterable[tuple[str, Value]]) -> Value:
    pairs = list(fields)
    template = ", ".join(f"{{{2 * i}}} := {{{2 * i + 1}}}" for i in range(len(pairs)))
    return compose(f"struct_pack({template})", *(part for field, value in pairs for part in (name(field), value)))


@lru_cache(maxsize=4096)
def kind_of(type: str) -> Kind:
    return next((kind for kind, pattern in _SPELLINGS.items() if re.fullmatch(pattern, type, re.S)), Kind.TEXT)


@lru_cache(maxsize=4096)
def spelt(type: str) -> str:
    """A type as DuckDB writes it: `DECIMAL(10,2)` for `numeric(10, 2)`."""
    with _ASKING:
        try:
            return str(_empty_database(os.getpid()).sqltype(type))
        except duckdb.Error:
            raise Untranslatable(f"the type {type}") from None


@lru_cache(maxsize=4096)
def parts_of(type: str) -> tuple[tuple[str, str], ...]:
    """The names and types of a struct's fields, of a map's key and value, or of an array's one kind of element."""
    if type == f"{UNTYPED}[]":
        return (("child", UNTYPED),)
    with _ASKING:
        children: list[tuple[str, Any]] = list(_empty_database(os.getpid()).sqltype(type).children)
    return tuple((part, str(child)) for part, child in children)


def element_of(array: Value) -> str:
    return parts_of(array.type)[0][1]


def scale_of(type: str) -> int | None:
    """A decimal's digits after the point, and None for any other type."""
    match = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", type)
    return int(match[1]) if match else None


@lru_cache(maxsize=65536)
def _type_of(expression: str, columns: tuple[tuple[int, str], ...]) -> str | None:
    query = f"select {expression}"
    if columns:
        # Grouping by them lets each stand within an aggregate or outside one.
        row = ", ".join(f"cast(null as {type}) as p{i}" for i, type in columns)
        query += f" from (select {row}) group by {', '.join(f'p{i}' for i, _ in columns)}"
    with _ASKING:
        try:
            return str(_empty_database(os.getpid()).sql(query).types[0])
        except duckdb.Error:
            return None


@cache
def _empty_database(process: int) -> duckdb.DuckDBPyConnection:
    """One for each process, since a connection does not outlive a fork. It binds expressions, and runs none."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "enable_external_access")
    return duckdb.connect(config={"threads": 1, "python_enable_replacements": False, **dict.fromkeys(off, False)})

"""Which values DuckDB's types hold, and how Python's values are written for them.

Rows travel as one JSON text, which DuckDB reads far more quickly than a list of literals. Each plain value in it is a
text, and is cast to its column's type.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from json import dumps
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from datahub_twin.runners.duckdb.source import OFFLINE
from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.value_types import ValueKind, ValueType, value_type

_KNOWN = {
    "bit": ValueType(ValueKind.OTHER, choices=("0", "1", "0101", "1110")),
    "geometry": ValueType(ValueKind.OTHER, choices=("POINT (0 0)", "POINT (1 2)", "POINT (4 3)")),
    "time_ns": ValueType(ValueKind.TIME),
    **dict.fromkeys(("bignum", "hugeint", "uhugeint"), ValueType(ValueKind.INTEGER, 18)),
}


@dataclass(frozen=True)
class LoadedType:
    values: ValueType
    carrier: str
    """The type as which the JSON is read: one of the same shape, with text for each plain value."""
    parts: tuple["LoadedType", ...] = ()
    tag: str | None = None
    """A union holds values of its first member, and this is that member's name."""
    with_zone: bool = False

    def written(self, value: Any) -> Any:
        """Return what stands for a value in the JSON text."""
        kind = self.values.kind
        if value is None:
            return None
        if self.tag is not None:
            return {self.tag: self.parts[0].written(value)}
        if kind is ValueKind.ARRAY:
            return [self.parts[0].written(item) for item in value]
        if kind is ValueKind.MAP:
            return {str(self.parts[0].written(key)): self.parts[1].written(item) for key, item in value.items()}
        if kind is ValueKind.STRUCT:
            fields = zip(self.values.fields, self.parts, strict=True)
            return {name: part.written(value.get(name)) for (name, _), part in fields}
        if kind is ValueKind.JSON:
            return dumps(value)
        if isinstance(value, bytes):
            return "".join(f"\\x{byte:02X}" for byte in value)
        if isinstance(value, timedelta):
            return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
        return f"{value}+00" if self.with_zone else str(value)


@cache
def loaded_type(native_type: str) -> LoadedType:
    """Read a type as DuckDB's catalog writes it."""
    try:
        with duckdb.connect(config={**OFFLINE, "enable_external_access": False}) as empty:
            return _read(empty.sqltype(native_type))
    except duckdb.Error:
        return LoadedType(ValueType(ValueKind.OTHER), "varchar")


def _read(kind: DuckDBPyType) -> LoadedType:
    if kind.id not in ("enum", "list", "array", "map", "struct", "union"):
        values = _KNOWN.get(kind.id) or value_type(str(kind), "duckdb")
        return LoadedType(values, "json" if kind.id == "variant" else "varchar", with_zone="time zone" in kind.id)
    children: list[tuple[str, Any]] = list(kind.children)
    if kind.id == "enum":
        return LoadedType(ValueType(ValueKind.TEXT, choices=tuple(children[0][1])), "varchar")
    if kind.id == "union":
        tag, member = children[1][0], _read(children[1][1])
        return LoadedType(member.values, f"union({quoted(tag)} {member.carrier})", (member,), tag)
    if kind.id == "struct":
        fields = {name: _read(child) for name, child in children}
        values = ValueType(ValueKind.STRUCT, fields=tuple((name, part.values) for name, part in fields.items()))
        carriers = ", ".join(f"{quoted(name)} {part.carrier}" for name, part in fields.items())
        return LoadedType(values, f"struct({carriers})", tuple(fields.values()))
    first = _read(children[0][1])
    if kind.id == "map":
        item = _read(children[1][1])
        values = ValueType(ValueKind.MAP, key=first.values, element=item.values)
        return LoadedType(values, f"map(varchar, {item.carrier})", (first, item))
    values = ValueType(ValueKind.ARRAY, element=first.values)
    if kind.id == "array":
        values = replace(values, size=children[1][1])
    return LoadedType(values, f"{first.carrier}[]", (first,))

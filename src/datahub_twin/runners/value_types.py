"""Which values a column can hold, in terms that do not depend on the warehouse."""

from dataclasses import dataclass
from enum import StrEnum

from sqlglot import exp
from sqlglot.errors import SqlglotError

_Type = exp.DataType.Type


class ValueKind(StrEnum):
    """Each says which Python type stands for such a value."""

    TEXT = "text"
    """`str`"""
    INTEGER = "integer"
    """`int`"""
    DECIMAL = "decimal"
    """`Decimal`"""
    FLOAT = "float"
    """`float`"""
    BOOLEAN = "boolean"
    """`bool`"""
    DATE = "date"
    """`date`"""
    TIME = "time"
    """`time` without a zone, meant as UTC"""
    TIMESTAMP = "timestamp"
    """`datetime` without a zone, meant as UTC"""
    INTERVAL = "interval"
    """`timedelta`"""
    UUID = "uuid"
    """`str`"""
    BINARY = "binary"
    """`bytes`"""
    JSON = "json"
    """Whatever `json.dumps` takes"""
    ARRAY = "array"
    """`list` of its `element`"""
    STRUCT = "struct"
    """`dict` with each of its `fields`"""
    MAP = "map"
    """`dict` from its `key` to its `element`"""
    OTHER = "other"
    """`str`, one of its `choices`, which the warehouse casts. Without any, only null can be loaded."""


@dataclass(frozen=True)
class ValueType:
    kind: ValueKind
    size: int | None = None
    """The most characters of a text, the most digits of a number, or the fixed length of an array."""
    scale: int = 0
    """A decimal's digits after the point."""
    choices: tuple[str, ...] = ()
    """All of an enum's labels, or some values of a type that is `OTHER`."""
    element: "ValueType | None" = None
    key: "ValueType | None" = None
    fields: tuple[tuple[str, "ValueType"], ...] = ()


_DIGITS = {_Type.TINYINT: 2, _Type.UTINYINT: 2, _Type.SMALLINT: 4, _Type.USMALLINT: 4, _Type.SMALLSERIAL: 4}
_DIGITS |= {_Type.INT: 9, _Type.UINT: 9, _Type.SERIAL: 9, _Type.MEDIUMINT: 6}
_MOST_DIGITS = 18
_KINDS = {
    ValueKind.BOOLEAN: {_Type.BOOLEAN},
    ValueKind.DATE: {_Type.DATE, _Type.DATE32},
    ValueKind.TIME: {_Type.TIME, _Type.TIMETZ},
    ValueKind.TIMESTAMP: exp.DataType.TEMPORAL_TYPES,
    ValueKind.INTERVAL: {_Type.INTERVAL},
    ValueKind.UUID: {_Type.UUID},
    ValueKind.BINARY: {_Type.BINARY, _Type.VARBINARY, _Type.BLOB},
    ValueKind.JSON: {_Type.JSON, _Type.JSONB, _Type.VARIANT, _Type.SUPER},
    ValueKind.FLOAT: {_Type.FLOAT, _Type.DOUBLE},
}


def value_type(native_type: str, dialect: str) -> ValueType:
    """Read a type as a warehouse writes it, such as `struct(id integer, tags varchar[])`."""
    try:
        return type_of(exp.DataType.build(native_type, dialect=dialect, udt=True))
    except (SqlglotError, ValueError):
        return ValueType(ValueKind.OTHER)


def type_of(parsed: exp.Expr) -> ValueType:
    """The same for a type that sqlglot has parsed."""
    name, inner = parsed.this, parsed.expressions
    numbers = [int(part.name) for part in inner if isinstance(part, exp.DataTypeParam) and part.name.isdigit()]
    if isinstance(name, exp.Interval):
        return ValueType(ValueKind.INTERVAL)
    if name in (_Type.ARRAY, _Type.LIST):
        length = next((int(value.name) for value in parsed.args.get("values") or () if value.is_int), None)
        return ValueType(ValueKind.ARRAY, length, element=type_of(inner[0]) if inner else ValueType(ValueKind.JSON))
    if name is _Type.MAP and len(inner) == 2:
        return ValueType(ValueKind.MAP, key=type_of(inner[0]), element=type_of(inner[1]))
    if name in (_Type.STRUCT, _Type.OBJECT):
        fields = tuple((f.name, type_of(f.kind)) for f in inner if isinstance(f, exp.ColumnDef) and f.kind)
        if fields:
            return ValueType(ValueKind.STRUCT, fields=fields)
        return ValueType(ValueKind.MAP, key=ValueType(ValueKind.TEXT), element=ValueType(ValueKind.JSON))
    if name is _Type.ENUM:
        return ValueType(ValueKind.TEXT, choices=tuple(label.name for label in inner))
    if name in exp.DataType.TEXT_TYPES or name is _Type.BPCHAR:
        return ValueType(ValueKind.TEXT, numbers[0] if numbers else None)
    if name in _DIGITS or name is _Type.BIGSERIAL or (name in exp.DataType.INTEGER_TYPES and name is not _Type.BIT):
        return ValueType(ValueKind.INTEGER, _DIGITS.get(name, _MOST_DIGITS))
    if name in (_Type.DECIMAL, _Type.BIGDECIMAL):
        digits, scale = [*numbers, 0][:2] if numbers else (_MOST_DIGITS, 2)
        return ValueType(ValueKind.DECIMAL if scale else ValueKind.INTEGER, digits, scale)
    return ValueType(next((kind for kind, names in _KINDS.items() if name in names), ValueKind.OTHER))

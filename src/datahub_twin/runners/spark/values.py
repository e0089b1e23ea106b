"""Between Spark's types and Python's values."""

import json
import re
from datetime import UTC, timedelta
from decimal import Decimal
from typing import Any

from pyspark.sql import types

from datahub_twin.runners.beside.statements import quoted
from datahub_twin.runners.value_types import ValueKind, ValueType, value_type

_PLAIN_TEXT = re.compile(r"[\w .,:+/@-]*", re.ASCII)
_MONTH = timedelta(days=30)


def spelt(kind: types.DataType) -> str:
    """A type in SQL. Spark's own `simpleString` does not quote a field's name."""
    if isinstance(kind, types.ArrayType):
        return f"array<{spelt(kind.elementType)}>"
    if isinstance(kind, types.MapType):
        return f"map<{spelt(kind.keyType)}, {spelt(kind.valueType)}>"
    if isinstance(kind, types.StructType):
        fields = (f"{quoted((field.name,), 'spark')}: {spelt(field.dataType)}" for field in kind.fields)
        return f"struct<{', '.join(fields)}>"
    return kind.simpleString()


def values_of(kind: types.DataType) -> ValueType:
    if isinstance(kind, types.ArrayType):
        return ValueType(ValueKind.ARRAY, element=values_of(kind.elementType))
    if isinstance(kind, types.MapType):
        return ValueType(ValueKind.MAP, key=values_of(kind.keyType), element=values_of(kind.valueType))
    if isinstance(kind, types.StructType):
        return ValueType(ValueKind.STRUCT, fields=tuple((f.name, values_of(f.dataType)) for f in kind.fields))
    if isinstance(kind, types.StringType):
        return ValueType(ValueKind.TEXT)
    if isinstance(kind, types.DayTimeIntervalType | types.YearMonthIntervalType):
        return ValueType(ValueKind.INTERVAL)
    return value_type(kind.simpleString(), "spark")


def written(value: Any, kind: types.DataType) -> str:
    """SQL that can be cast to `kind`, and then is the value. Most values are written as text."""
    if value is None:
        return "null"
    if isinstance(kind, types.ArrayType):
        return f"array({', '.join(written(item, kind.elementType) for item in value)})"
    if isinstance(kind, types.MapType):
        entries = (f"{written(key, kind.keyType)}, {written(item, kind.valueType)}" for key, item in value.items())
        return f"map({', '.join(entries)})"
    if isinstance(kind, types.StructType):
        return f"struct({', '.join(written(value.get(field.name), field.dataType) for field in kind.fields)})"
    if isinstance(kind, types.VariantType):
        return f"parse_json({_text(json.dumps(value))})"
    if isinstance(kind, types.BinaryType):
        return f"x'{value.hex()}'"
    if isinstance(kind, types.DayTimeIntervalType):
        return f"interval '{Decimal(value // timedelta(microseconds=1)).scaleb(-6):f}' second"
    if isinstance(kind, types.YearMonthIntervalType):
        return f"interval '{round(value / _MONTH)}' month"
    if isinstance(kind, types.TimestampType):
        return _text(f"{value}Z")
    return _text(format(value, "f") if isinstance(value, Decimal) else str(value))


def plain(value: Any, kind: types.DataType) -> Any:
    """A value that PySpark returned, as the Python type that its `ValueKind` names."""
    if value is None:
        return None
    if isinstance(kind, types.ArrayType):
        return [plain(item, kind.elementType) for item in value]
    if isinstance(kind, types.MapType):
        return {key: plain(item, kind.valueType) for key, item in value.items()}
    if isinstance(kind, types.StructType):
        return {field.name: plain(item, field.dataType) for field, item in zip(kind.fields, value, strict=True)}
    if isinstance(kind, types.VariantType):
        return json.loads(value.toJson())
    if isinstance(kind, types.TimestampType):
        # PySpark gives it in this machine's zone.
        return value.astimezone(UTC).replace(tzinfo=None)
    return bytes(value) if isinstance(value, bytearray) else value


def _text(text: str) -> str:
    """As bytes unless it is plain: Spark replaces `${name}` even within quotes, and a setting decides on escapes."""
    return f"'{text}'" if _PLAIN_TEXT.fullmatch(text) else f"cast(x'{text.encode().hex()}' as string)"

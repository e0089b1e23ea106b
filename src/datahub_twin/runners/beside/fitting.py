"""Which rows a table would take. It is worked out here, since one row that does not fit would fail a whole load."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from datahub_twin.runners.loading import ColumnRules, Row
from datahub_twin.runners.value_types import ValueKind, ValueType


def row_fits(row: Row, columns: Sequence[ColumnRules]) -> bool:
    pairs = zip(row, columns, strict=True)
    return all(not column.not_null if value is None else _fits(value, column.type) for value, column in pairs)


def _fits(value: Any, kind: ValueType | None) -> bool:
    if value is None or kind is None:
        return True
    match kind.kind:
        case ValueKind.TEXT | ValueKind.BINARY:
            return kind.size is None or len(value) <= kind.size
        case ValueKind.INTEGER | ValueKind.DECIMAL:
            return kind.size is None or _has_room(Decimal(str(value)), kind.size, kind.scale)
        case ValueKind.ARRAY:
            return kind.size in (None, len(value)) and all(_fits(item, kind.element) for item in value)
        case ValueKind.STRUCT:
            return all(_fits(value.get(name), field) for name, field in kind.fields)
        case ValueKind.MAP:
            entries = value.items()
            return all(key is not None and _fits(key, kind.key) and _fits(item, kind.element) for key, item in entries)
    return True


def _has_room(number: Decimal, digits: int, scale: int) -> bool:
    """Whether it fits after rounding: 9.994 fits three digits of which two follow the point, and 9.995 does not."""
    return number.is_finite() and number.copy_abs() < Decimal(f"{'9' * digits}5e-{scale + 1}")

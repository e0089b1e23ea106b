"""From a value as the generator holds it to one that a column takes."""

import json
from datetime import datetime, timedelta
from decimal import MAX_PREC, Decimal, localcontext
from typing import Any

from datahub_twin.rows.forms import Form
from datahub_twin.rows.model import CONTAINERS, NUMBERS, TIMES
from datahub_twin.rows.scalars import as_kind
from datahub_twin.runners.value_types import ValueKind, ValueType

_EPOCH = datetime(1970, 1, 1)


def in_form(value: Any, form: Form) -> Any:
    """Write a value as the SQL expects to find it, such as a date as `31/12/2024`."""
    if isinstance(value, datetime) and form.pattern.isdigit():
        value = Decimal(int((value - _EPOCH).total_seconds()) * int(form.pattern))
    elif isinstance(value, datetime):
        plain = "%Y-%m-%d" if form.kind is ValueKind.DATE else "%Y-%m-%d %H:%M:%S"
        value = value.strftime(form.pattern.replace("%z", "+0000") if "%" in form.pattern else plain)
    elif isinstance(value, timedelta):
        is_time = form.kind is ValueKind.TIME
        value = str((_EPOCH + value).time()) if is_time else f"{int(value.total_seconds())} seconds"
    elif form.kind is ValueKind.JSON:
        return value if isinstance(value, dict | list) else {"key": value}
    return f"{form.before}{value}{form.after}" if form.before or form.after else value


def stored(value: Any, type: ValueType) -> Any:
    """The value as `Loadable.load` takes it. Raises `ValueError` if the type cannot hold it."""
    kind = type.kind
    if value is None or (kind is ValueKind.BINARY and isinstance(value, bytes)):
        return value
    if kind is ValueKind.JSON:
        return _document(value)
    if kind in CONTAINERS:
        return _container(value, type)
    if isinstance(value, dict | list):
        value = json.dumps(_document(value))
    converted = as_kind(value, kind)
    if converted is None or (type.choices and kind is ValueKind.TEXT and converted not in type.choices):
        raise ValueError(f"it is no {'label of the enum' if type.choices else kind}")
    if kind in NUMBERS:
        return _number(converted, type)
    if kind in TIMES:
        return converted.date() if kind is ValueKind.DATE else converted
    if kind is ValueKind.TIME:
        return (_EPOCH + converted).time()
    if kind is ValueKind.TEXT and type.size and len(converted) > type.size:
        raise ValueError(f"it is longer than {type.size} characters")
    return converted.encode() if kind is ValueKind.BINARY else converted


def _number(number: Decimal, type: ValueType) -> int | float | Decimal:
    if type.kind is ValueKind.FLOAT:
        return float(number)
    # An integer's size is the number of digits that always fit, and the next may still reach 1.
    most = 10 ** (type.size - type.scale) if type.size else None
    if most and abs(number) >= most * (Decimal("1.2") if type.size in (2, 4, 9) and not type.scale else 1):
        raise ValueError("it has too many digits")
    if type.kind is ValueKind.INTEGER:
        return int(number)
    with localcontext(prec=MAX_PREC):
        return round(number, min(type.scale, 6))


def _container(value: Any, type: ValueType) -> Any:
    element = type.element or ValueType(ValueKind.JSON)
    if type.kind is ValueKind.ARRAY and isinstance(value, list) and type.size in (None, len(value)):
        return [stored(item, element) for item in value]
    if type.kind is ValueKind.MAP and isinstance(value, dict) and type.key:
        return {stored(key, type.key): stored(item, element) for key, item in value.items()}
    if type.kind is ValueKind.STRUCT and isinstance(value, dict) and value.keys() <= dict(type.fields).keys():
        return {name: stored(value.get(name), inner) for name, inner in type.fields}
    raise ValueError(f"it is no such {type.kind}")


def _document(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _document(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_document, value))
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)

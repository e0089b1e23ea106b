"""A value from a row, in the types that JSON has."""

import math
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any


def json_value(value: Any) -> Any:
    """A decimal is text, so that it stays exact. Bytes are hexadecimal, and a time is as `2024-05-01 12:00:00`."""
    if isinstance(value, Mapping):
        return {str(json_value(key)): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(json_value, value))
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + " seconds"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)

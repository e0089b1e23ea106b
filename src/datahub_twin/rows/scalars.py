"""Reading a constant as another kind of value, and comparing values of any kind."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from datahub_twin.rows.model import NUMBERS, TIMES
from datahub_twin.runners.value_types import ValueKind

DAY = 86_400
_SECONDS = {"millisecond": 0.001, "second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
_SECONDS |= {"month": 31 * DAY, "mon": 31 * DAY, "quarter": 92 * DAY, "year": 366 * DAY, "min": 60, "sec": 1}
_TRUTHS = {"true": True, "t": True, "1": True, "yes": True, "false": False, "f": False, "0": False, "no": False}
_LONGEST = 500 * 366 * DAY
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def seconds_in(unit: str) -> Decimal | None:
    seconds = _SECONDS.get(unit.casefold().strip("'").removesuffix("s"))
    return None if seconds is None else Decimal(str(seconds))


def span_of(seconds: Decimal | float) -> timedelta:
    return timedelta(seconds=max(-_LONGEST, min(float(seconds), _LONGEST)))


def moved(moment: datetime, seconds: Decimal | float) -> datetime:
    """A time that would leave the calendar stays where it is."""
    try:
        return moment + span_of(seconds)
    except OverflowError:
        return moment


def cut(moment: datetime, grain: str) -> datetime:
    """The start of the hour, day, week, month, quarter or year."""
    day = datetime.combine(moment.date(), time())
    starts = {
        "minute": moment.replace(second=0, microsecond=0),
        "hour": moment.replace(minute=0, second=0, microsecond=0),
        "day": day,
        "week": moved(day, -day.weekday() * DAY),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }
    return starts.get(grain, moment)


def as_kind(value: Any, kind: ValueKind) -> Any:
    """The value as the generator holds that kind, or None if it is no such value.

    Every number is a `Decimal`, every date a `datetime`, and a time of day a `timedelta`.
    """
    if value is None:
        return None
    if kind in NUMBERS:
        return _number(value)
    if kind in TIMES:
        return _moment(value)
    if kind is ValueKind.BOOLEAN:
        return _TRUTHS.get(str(value).casefold())
    if kind in (ValueKind.INTERVAL, ValueKind.TIME):
        return _span(value)
    if kind is ValueKind.JSON:
        return value if isinstance(value, str | bool | Decimal | dict | list) else _number(value) or str(value)
    if kind is ValueKind.UUID:
        return str(value) if re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", str(value)) else None
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _number(value: Any) -> Decimal | None:
    try:
        number = Decimal(int(value) if isinstance(value, bool) else str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 27 else None


def _moment(value: Any) -> datetime | None:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip().removesuffix(" UTC").replace("/", "-"))
        except ValueError:
            return None
    if isinstance(value, datetime):
        is_movable = value.tzinfo and 1 < value.year < 9999
        return (value.astimezone(UTC) if is_movable else value).replace(tzinfo=None)
    return datetime.combine(value, time()) if isinstance(value, date) else None


def _span(value: Any) -> timedelta | None:
    if isinstance(value, timedelta):
        return value
    text, seconds = str(value), []
    if clock := re.search(r"(\d+):(\d\d)(?::(\d\d))?", text):
        seconds.append(Decimal(int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)))
    for number, unit in re.findall(r"(-?\d+(?:\.\d+)?)\s*([a-zA-Z]+)", text):
        if each := seconds_in(unit):
            seconds.append(Decimal(number) * each)
    return span_of(sum(seconds, Decimal(0))) if seconds else None

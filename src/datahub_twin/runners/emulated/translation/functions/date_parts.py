"""The parts of a date by their many names, and DuckDB's SQL for each.

A `week` starts on a Monday. `week0` to `week6` start on the day of that number, from Sunday.
"""

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, Dialect
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.values import INTEGER, Kind, NoEquivalent, Value, compose

_SPELLINGS = {
    "year": "y yy yyy yyyy yr yrs years",
    "quarter": "q qtr qtrs quarters",
    "month": "mm mon mons months",
    "week": "w wk weeks weekofyear woy wy isoweek weekiso week_iso weekofyeariso weekofyear_iso",
    "day": "d dd days dayofmonth",
    "hour": "h hh hr hrs hours",
    "minute": "m mi min mins minutes",
    "second": "s sec secs seconds",
    "millisecond": "ms msec msecs millisec milliseconds",
    "microsecond": "us usec usecs microsec microseconds",
    "nanosecond": "ns nsec nanosec nanoseconds",
    "dayofweek": "dow dw weekday",
    "isodow": "dayofweekiso dayofweek_iso dow_iso dw_iso weekday_iso",
    "dayofyear": "doy dy yearday",
    "isoyear": "yearofweek yearofweekiso",
    "epoch": "epoch_second epoch_seconds",
    "epoch_ms": "epoch_millisecond epoch_milliseconds",
    "epoch_us": "epoch_microsecond epoch_microseconds",
    "epoch_ns": "epoch_nanosecond epoch_nanoseconds",
    **dict.fromkeys(("date", "time", "datetime", "decade", "century", "timezone_hour", "timezone_minute"), ""),
}
_PARTS = {word: part for part, others in _SPELLINGS.items() for word in (part, *others.split())}
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_MONTHS = {"century": 1200, "decade": 120, "year": 12, "isoyear": 12, "quarter": 3, "month": 1}
_DAYS = {"week": 7, "day": 1, "dayofweek": 1, "dayofyear": 1}
_MICROSECONDS = {
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1000,
    "microsecond": 1,
}
_READINGS = {
    "epoch": "cast(floor(epoch({0})) as bigint)",
    **{part: f"{part}({{0}})" for part in ("epoch_ms", "epoch_us", "epoch_ns")},
    "millisecond": "millisecond({0}) % 1000",
    "microsecond": "microsecond({0}) % 1000000",
    "nanosecond": "microsecond({0}) % 1000000 * 1000",
    "date": "cast({0} as date)",
    "datetime": "cast({0} as timestamp)",
    "time": "cast(cast({0} as timestamp) as time)",
}


def part_named(word: exp.Expr, dialect: Dialect) -> str:
    if isinstance(word, exp.WeekStart | exp.Week) and word.this.name.lower() in _WEEKDAYS:
        return f"week{_WEEKDAYS.index(word.this.name.lower())}"
    if dialect is BIGQUERY and word.name.lower() == "week":
        return "week0"
    if isinstance(word, exp.Column | exp.Var | exp.Literal | exp.Identifier) and word.name.lower() in _PARTS:
        return _PARTS[word.name.lower()]
    raise Untranslatable(f"the date part {word.sql(dialect.sqlglot)}")


def is_whole_days(part: str) -> bool:
    return part in _MONTHS or part in _DAYS or part.startswith("week")


def length(amount: Value, part: str) -> Value:
    """An interval of so many parts."""
    if part in _MONTHS:
        return compose(f"to_months(cast({{0}} * {_MONTHS[part]} as integer))", amount)
    if is_whole_days(part):
        return compose(f"to_days(cast({{0}} * {_DAYS.get(part, 7)} as integer))", amount)
    if part == "nanosecond":
        return compose("to_microseconds(cast({0} as bigint) // 1000)", amount)
    if part not in _MICROSECONDS:
        raise NoEquivalent
    return compose(f"to_microseconds(cast({{0}} as bigint) * {_MICROSECONDS[part]})", amount)


def truncated(time: Value, part: str) -> Value:
    """The start of the part that a time lies in, in the time's own type."""
    if time.kind is Kind.TIME:
        return compose(f"cast(date_trunc('{part}', date '2000-01-01' + {{0}}) as time)", time)
    template = f"date_trunc('{part.replace('nano', 'micro')}', {{0}})"
    if part[-1].isdigit():
        shift = f"to_days({(8 - int(part[-1])) % 7})"
        template = f"date_trunc('week', {{0}} + {shift}) - {shift}"
    return compose(f"cast({template} as {time.type})", time)


def between(start: Value, end: Value, part: str, *, elapsed: bool) -> Value:
    """How many whole parts have `elapsed`, or else how many boundaries of parts lie between two times."""
    if start.kind is not Kind.TIME:
        start, end = (compose("cast({0} as timestamp)", time) for time in (start, end))
    if part == "nanosecond":
        return compose("{0} * 1000", between(start, end, "microsecond", elapsed=elapsed))
    if elapsed:
        return compose(f"date_sub('{part}', {{0}}, {{1}})", start, end)
    if part.startswith("week"):
        return compose("date_diff('day', {0}, {1}) // 7", truncated(start, part), truncated(end, part))
    return compose(f"date_diff('{'day' if part in _DAYS else part}', {{0}}, {{1}})", start, end)


def part_of(time: Value, part: str, dialect: Dialect) -> Value:
    template = _READINGS.get(part, f"date_part('{part}', {{0}})")
    if part == "dayofweek" and dialect in (BIGQUERY, DATABRICKS):
        template += " + 1"
    elif part[-1].isdigit():
        # The days before the year's first such weekday are its week 0.
        template = f"(dayofyear({{0}}) + 6 - (dayofweek({{0}}) + {7 - int(part[-1])}) % 7) // 7"
    result = compose(template, time)
    is_small = dialect is DATABRICKS and result.type == INTEGER and not part.startswith("epoch")
    return compose("cast({0} as integer)", result) if is_small else result

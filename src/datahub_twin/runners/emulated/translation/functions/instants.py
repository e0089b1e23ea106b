"""The clock, time zones, and making dates and times from numbers. The session's zone is UTC."""

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, SNOWFLAKE, Dialect
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import note_uncertain
from datahub_twin.runners.emulated.translation.functions.arguments import require_at_least
from datahub_twin.runners.emulated.translation.values import (
    DATE,
    INSTANT,
    TIMESTAMP,
    Kind,
    NoEquivalent,
    Value,
    compose,
    slots,
    text,
)

FUNCTIONS = Functions()
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_SIX_INTEGERS = "integer " * 6
_FROM_PARTS = "make_date({0}, 1, 1) + to_months(cast({1} - 1 as integer)) + to_days(cast({2} - 1 as integer))"
_sql("snowflake", "date_from_parts datefromparts", "integer integer integer", f"cast({_FROM_PARTS} as date)")
_sql(
    "snowflake",
    "timestamp_from_parts timestampfromparts timestamp_ntz_from_parts",
    _SIX_INTEGERS,
    _FROM_PARTS + " + to_seconds({3} * 3600 + {4} * 60 + {5})",
)
_sql("snowflake", "timestamp_from_parts timestamp_ntz_from_parts", "time time", "cast({0} as date) + cast({1} as time)")
_sql(
    "snowflake", "time_from_parts", "integer integer integer", "time '00:00' + to_seconds({0} * 3600 + {1} * 60 + {2})"
)
_sql("databricks", "make_date", "integer integer integer", "make_date({0}, {1}, {2})")
_sql("databricks", "make_timestamp", "integer " * 5 + "number", "make_timestamp({0}, {1}, {2}, {3}, {4}, {5})")
_sql("bigquery databricks", "date_from_unix_date", "integer", "date '1970-01-01' + cast({0} as integer)")
_sql("bigquery databricks", "unix_date", "time", "cast({0} as date) - date '1970-01-01'")
_sql("bigquery databricks", "unix_seconds", "time", "cast(floor(epoch({0})) as bigint)")
_sql("bigquery databricks", "unix_millis", "time", "epoch_ms({0})")
_sql("bigquery databricks", "unix_micros", "time", "epoch_us({0})")

_UNITS = {"seconds": 1_000_000, "millis": 1000, "micros": 1}
_OFFSET = r"^(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?$"
_UTC = text("UTC")


def clock(name: str, dialect: Dialect, zone: Value | None = None) -> Value:
    """Each reading goes through `now()`, which is what a pinned clock replaces."""
    now = Value("now()", INSTANT)
    if name in ("current_timestamp", "now") and dialect is not DATABRICKS:
        return now
    to = {"current_date": DATE, "curdate": DATE, "current_time": "TIME"}.get(name, TIMESTAMP)
    return cast(dialect, in_zone(now, zone or _UTC), to)


def in_zone(instant: Value, zone: Value) -> Value:
    """What a clock in the zone shows at an instant. A time without a zone is taken as UTC."""
    if zone.constant == "UTC":
        return compose("cast({0} as timestamp)", instant)
    return _by_kind_of_zone(zone, instant, "cast({0} as timestamp) + {2}", "timezone({1}, cast({0} as timestamptz))")


def instant_of(local: Value, zone: Value) -> Value:
    """The instant at which a clock in the zone shows a time."""
    by_offset = "cast(cast({0} as timestamp) - {2} as timestamptz)"
    return _by_kind_of_zone(zone, local, by_offset, "timezone({1}, cast({0} as timestamp))")


def _by_kind_of_zone(zone: Value, time: Value, by_offset: str, by_name: str) -> Value:
    """DuckDB knows a zone only by its name, and not as `+05:30`."""
    if zone.constant is not None and not any(mark.isdigit() for mark in zone.constant):
        return compose(by_name, time, zone)
    written = compose(r"regexp_replace({0}, {1}, '\1\2:0\3')", zone, text(_OFFSET))
    template = (
        "to_minutes(cast(split_part({0}, ':', 1) as bigint) * 60 + cast({0}[1] || split_part({0}, ':', 2) as bigint))"
    )
    offset = compose(template, written)
    template = f"case when regexp_matches({{1}}, {{3}}) then {by_offset} else {by_name} end"
    return compose(template, time, zone, offset, text(_OFFSET))


@_code(EVERY, "current_date current_time current_timestamp localtimestamp")
@_code("bigquery", "current_datetime")
@_code("snowflake databricks redshift", "getdate sysdate now curdate")
def _clock(call: Call) -> Value:
    zone = call.value(0) if len(call) else None
    name = "now" if call.name == "getdate" and call.dialect is SNOWFLAKE else call.name
    return clock(name, call.dialect, zone if zone and zone.kind is Kind.TEXT else None)


@_code("snowflake databricks redshift", "convert_timezone")
def _convert(call: Call) -> Value:
    require_at_least(call, 2)
    time, to = call.value(len(call) - 1, "time"), call.value(len(call) - 2, "text")
    # DuckDB's instants keep no offset, so the result is the local time, whose parts are what models go on to read.
    return in_zone(instant_of(time, call.value(0, "text")) if len(call) == 3 else time, to)


@_code("databricks", "from_utc_timestamp")
def _from_utc(call: Call) -> Value:
    return in_zone(call.value(0, "time"), call.value(1, "text"))


@_code("databricks", "to_utc_timestamp")
def _to_utc(call: Call) -> Value:
    return in_zone(instant_of(call.value(0, "time"), call.value(1, "text")), _UTC)


@_code("redshift", "timezone")
def _timezone(call: Call) -> Value:
    time, zone = call.value(1, "time"), call.value(0, "text")
    return in_zone(time, zone) if time.type == INSTANT else instant_of(time, zone)


@_code("bigquery databricks", "timestamp_seconds timestamp_millis timestamp_micros")
def _from_number(call: Call) -> Value:
    unit = _UNITS[call.name.partition("_")[2]]
    time = compose(f"make_timestamp(cast({{0}} as bigint) * {unit})", call.value(0, "integer"))
    return cast(BIGQUERY, time, INSTANT) if call.dialect is BIGQUERY else time


@_code("bigquery", "date datetime time")
def _local(call: Call) -> Value:
    to = {"date": DATE, "datetime": TIMESTAMP, "time": "TIME"}[call.name]
    if len(call) >= 3:
        parts = call.values("integer")
        return compose(f"make_{to.lower()}({slots(len(parts))})", *parts)
    if len(call) == 2 and call.value(1).kind is Kind.TIME:
        return compose("{0} + {1}", call.value(0, "time"), call.value(1))
    # Projects pass strings to these, though the documentation lists no such form.
    if len(call) == 1 and call.value(0).kind is Kind.TEXT:
        if not call.value(0).is_constant:
            note_uncertain(call.scope, call.name.upper(), [call.value(0)])
        time = call.value(0) if to == "TIME" else cast(BIGQUERY, call.value(0), TIMESTAMP, safe=call.safe)
        return cast(BIGQUERY, time, to, safe=call.safe)
    return cast(BIGQUERY, in_zone(call.value(0, "time"), call.optional(1, "text", _UTC)), to)


@_code("bigquery", "timestamp")
def _instant(call: Call) -> Value:
    value = call.value(0) if call.value(0).kind is Kind.TEXT else call.value(0, "time")
    if len(call) > 2:
        raise NoEquivalent
    if len(call) == 2:
        return instant_of(cast(BIGQUERY, value, TIMESTAMP, safe=call.safe), call.value(1, "text"))
    return cast(BIGQUERY, value, INSTANT, safe=call.safe)

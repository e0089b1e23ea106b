"""Adding to dates and times, their differences, and their parts."""

import re
from collections.abc import Callable
from typing import Any

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import TIMES, wanted
from datahub_twin.runners.emulated.translation.functions.arguments import require_at_least
from datahub_twin.runners.emulated.translation.functions.date_parts import (
    between,
    is_whole_days,
    length,
    part_named,
    part_of,
    truncated,
)
from datahub_twin.runners.emulated.translation.functions.instants import clock, in_zone, instant_of
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.values import (
    DATE,
    INSTANT,
    TIMESTAMP,
    Kind,
    NoEquivalent,
    Value,
    compose,
    number,
    slots,
)

FUNCTIONS = Functions()
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_sql("snowflake databricks", "dayname", "time", "strftime({0}, '%a')")
_sql("snowflake databricks", "monthname", "time", "strftime({0}, '%b')")
_sql("databricks", "weekday", "time", "isodow({0}) - 1")
_sql("databricks", "date_add dateadd", "time integer", "cast({0} as date) + cast({1} as integer)")
_sql("databricks", "date_sub", "time integer", "cast({0} as date) - cast({1} as integer)")
_sql("databricks", "datediff date_diff", "time time", "cast(cast({0} as date) - cast({1} as date) as integer)")
_sql(
    "snowflake databricks redshift",
    "months_between",
    "time time",
    "date_diff('month', {1}, {0}) + case when cast({0} as date) = last_day({0}) and cast({1} as date) = last_day({1})"
    " then 0 else (day({0}) - day({1})) / 31 end",
)

_DAYS = ("su", "mo", "tu", "we", "th", "fr", "sa")
_PART_FUNCTIONS = "year quarter month week weekofyear day dayofmonth dayofweek dayofyear hour minute second"


def _plus(scope: Scope, time: Value, amount: Value, part: str) -> Value:
    result = compose("{0} + {1}", time, length(amount, part))
    keeps_date = time.kind is Kind.DATE and is_whole_days(part) and scope.dialect in (SNOWFLAKE, BIGQUERY)
    return cast(scope.dialect, result, DATE) if keeps_date else result


def _typed(call: Call, place: int) -> Value:
    """A time. In BigQuery a literal is of the type that the function's name starts with."""
    value = call.value(place)
    if call.dialect is BIGQUERY and value.is_constant:
        to = {"date": DATE, "datetime": TIMESTAMP, "time": "TIME"}.get(call.name.partition("_")[0], INSTANT)
        return cast(BIGQUERY, value, DATE if call.name == "last_day" else to)
    value = call.value(place, "time")
    if call.dialect is BIGQUERY and value.kind is Kind.DATE and call.name.startswith("datetime"):
        return cast(BIGQUERY, value, TIMESTAMP)
    return value


@_code("snowflake databricks redshift", "dateadd date_add timeadd timestampadd")
def _add(call: Call) -> Value:
    if len(call) != 3:
        raise NoEquivalent
    return _plus(call.scope, call.value(2, "time"), call.value(1, "integer"), part_named(call.word(0), call.dialect))


@_code("bigquery", "date_add datetime_add timestamp_add time_add date_sub datetime_sub timestamp_sub time_sub")
def _add_interval(call: Call) -> Value:
    require_at_least(call, 2)
    interval = call.nodes[1]
    if not (isinstance(interval, exp.Interval) and interval.unit):
        raise NoEquivalent
    call.read[1] = amount = call.read.get(1) or _amount(interval, call.scope)
    signed = compose("-{0}", amount) if call.name.endswith("sub") else amount
    return _plus(call.scope, _typed(call, 0), signed, part_named(interval.args["unit"], BIGQUERY))


@_code("snowflake databricks redshift", "add_months")
def _add_months(call: Call) -> Value:
    time = call.value(0, "time")
    result = compose("{0} + {1}", time, length(call.value(1, "integer"), "month"))
    if call.dialect is DATABRICKS:
        return cast(DATABRICKS, result, DATE)
    # The last day of a month leads to the last day of the other.
    rest = "case when day({0}) = day(last_day({0})) then day(last_day({1})) - day({1}) else 0 end"
    template = f"{{1}} + to_days(cast({rest} as integer))"
    return cast(call.dialect, compose(template, time, result), TIMESTAMP if call.dialect is REDSHIFT else time.type)


@_code("snowflake databricks redshift", "datediff date_diff timediff timestampdiff")
def _difference(call: Call) -> Value:
    if len(call) != 3:
        raise NoEquivalent
    part = part_named(call.word(0), call.dialect)
    if part == "week" and call.dialect is REDSHIFT:
        part = "week0"
    return between(call.value(1, "time"), call.value(2, "time"), part, elapsed=call.dialect is DATABRICKS)


@_code("bigquery", "date_diff datetime_diff timestamp_diff time_diff")
def _difference_backwards(call: Call) -> Value:
    end, start, part = _typed(call, 0), _typed(call, 1), part_named(call.word(2), BIGQUERY)
    return between(start, end, part, elapsed=end.type == INSTANT and (part == "day" or not is_whole_days(part)))


@_code("snowflake databricks redshift", "date_trunc")
def _trunc(call: Call) -> Value:
    time = call.value(1, "time")
    if time.kind is Kind.DATE and call.dialect is not SNOWFLAKE:
        time = cast(call.dialect, time, TIMESTAMP)
    return truncated(time, part_named(call.word(0), call.dialect))


@_code("snowflake databricks redshift", "trunc")
def _trunc_to_date(call: Call) -> Value:
    if call.value(0).kind not in TIMES and call.dialect is not DATABRICKS:
        raise NoEquivalent
    result = truncated(call.value(0, "time"), part_named(call.word(1), call.dialect) if len(call) > 1 else "day")
    return result if call.dialect is SNOWFLAKE else cast(call.dialect, result, DATE)


@_code("bigquery", "date_trunc datetime_trunc timestamp_trunc time_trunc")
def _trunc_in_zone(call: Call) -> Value:
    time, part = _typed(call, 0), part_named(call.word(1), BIGQUERY)
    if len(call) < 3:
        return truncated(time, part)
    zone = call.value(2, "text")
    return instant_of(truncated(in_zone(time, zone), part), zone)


@_code(EVERY, "last_day")
def _last_day(call: Call) -> Value:
    part = part_named(call.word(1), call.dialect) if len(call) > 1 else "month"
    step = length(number(1), part.rstrip("0123456"))
    return compose("cast({0} + {1} as date) - 1", truncated(_typed(call, 0), part), step)


@_code("snowflake databricks redshift", "next_day previous_day")
def _next_day(call: Call) -> Value:
    if (day := call.constant(1).strip().lower()[:2]) not in _DAYS:
        raise NoEquivalent
    template = "cast({0} as date) + cast(({1} - dayofweek({0}) + 6) % 7 + 1 as integer)"
    if call.name == "previous_day":
        template = "cast({0} as date) - cast((dayofweek({0}) - {1} + 6) % 7 + 1 as integer)"
    return compose(template, call.value(0, "time"), number(_DAYS.index(day)))


@_code("snowflake databricks redshift", "date_part datepart pgdate_part")
def _date_part(call: Call) -> Value:
    return part_of(call.value(1, "time"), part_named(call.word(0), call.dialect), call.dialect)


@_code("snowflake databricks", _PART_FUNCTIONS)
@_code("snowflake", "weekiso dayofweekiso yearofweek yearofweekiso")
def _named_part(call: Call) -> Value:
    return part_of(call.value(0, "time"), part_named(exp.var(call.name), call.dialect), call.dialect)


@_code("snowflake", "time_slice")
def _slice(call: Call) -> Value:
    time, width = call.value(0, "time"), length(call.value(1, "integer"), part_named(call.word(2), SNOWFLAKE))
    origin = "1969-12-29" if "week" in call.nodes[2].name.lower() else "1970-01-01"
    template = f"time_bucket({{1}}, cast({{0}} as timestamp), timestamp '{origin}')"
    template += " + {1}" if call.constant(3, "start").lower() == "end" else ""
    return cast(SNOWFLAKE, compose(template, time, width), time.type)


@_code("bigquery", "generate_date_array generate_timestamp_array")
def _series(call: Call) -> Value:
    to = DATE if call.name == "generate_date_array" else INSTANT
    start, end = (cast(BIGQUERY, call.value(place, "time"), to) for place in (0, 1))
    step = call.optional(2, "any", length(number(1), "day"))
    return compose(f"cast(generate_series({{0}}, {{1}}, {{2}}) as {to}[])", start, end, step)


def _extract(node: exp.Extract, scope: Scope) -> Value:
    value = scope.value(node.expression)
    time = value if value.kind is Kind.INTERVAL else wanted(scope, value, "time", "EXTRACT")
    return part_of(time, part_named(node.this, scope.dialect), scope.dialect)


def _amount(interval: exp.Expr, scope: Scope) -> Value:
    # sqlglot makes a text of a number here.
    if interval.this.is_string and re.fullmatch(r"[-+]?\d+", interval.this.name.strip()):
        return number(int(interval.this.name))
    return wanted(scope, scope.value(interval.this), "integer", "INTERVAL")


def _interval(node: exp.Interval, scope: Scope) -> Value:
    unit = node.args.get("unit")
    if isinstance(unit, exp.IntervalSpan) or (node.this.is_string and re.search(r"[:.]", node.this.name)):
        written = node.this.name if isinstance(unit, exp.IntervalSpan) or not unit else f"{node.this.name} {unit.name}"
        return compose(
            "cast({0} as interval)", scope.value(exp.Literal.string(re.sub(r"^(\d+) (?=\d)", r"\1 days ", written)))
        )
    if unit:
        return length(_amount(node, scope), part_named(unit, scope.dialect))
    pairs = re.findall(r"([-+]?\s*\d+)\s*([a-z]*)", node.this.name.lower())
    if not pairs:
        raise NoEquivalent
    parts = [
        length(number(n.replace(" ", "")), part_named(exp.var(word or "second"), scope.dialect)) for n, word in pairs
    ]
    return compose(slots(len(parts), " + "), *parts)


def _at_time_zone(node: exp.AtTimeZone, scope: Scope) -> Value:
    time, zone = wanted(scope, scope.value(node.this), "time", "AT TIME ZONE"), scope.value(node.args["zone"])
    return in_zone(time, zone) if time.type == INSTANT else instant_of(time, zone)


def _now(node: exp.Func, scope: Scope) -> Value:
    zone = scope.value(node.this) if node.this and not node.this.is_number else None
    return clock("sysdate" if node.args.get("sysdate") else node.sql_name().lower(), scope.dialect, zone)


_CLOCKS = (exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
HANDLERS: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    exp.Extract: _extract,
    exp.Interval: _interval,
    exp.AtTimeZone: _at_time_zone,
    **dict.fromkeys(_CLOCKS, _now),
}

"""The functions that convert between texts, numbers and times, with a format or without."""

import re

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.calls import Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import TIMES, note_uncertain
from datahub_twin.runners.emulated.translation.functions.arguments import whole_number
from datahub_twin.runners.emulated.translation.functions.formats import read, written
from datahub_twin.runners.emulated.translation.functions.instants import clock, in_zone, instant_of
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    DATE,
    FLOAT,
    INSTANT,
    INTEGER,
    TEXT,
    TIMESTAMP,
    Kind,
    NoEquivalent,
    Value,
    compose,
    text,
)

FUNCTIONS = Functions()
_code = FUNCTIONS.code

_TIME_TYPES = {"date": DATE, "time": "TIME", "timestamp": TIMESTAMP, "timestamp_ntz": TIMESTAMP, "datetime": TIMESTAMP}
_TIME_TYPES |= {"timestamp_ltz": INSTANT, "timestamp_tz": INSTANT}
_TO_TIMES = " ".join(f"to_{name} try_to_{name}" for name in _TIME_TYPES if name != "datetime")
_SPARK_DEFAULT = text("yyyy-MM-dd HH:mm:ss")


@_code("snowflake databricks", _TO_TIMES)
@_code("snowflake", "date time")
@_code("redshift", "to_date to_timestamp date")
def _to_time(call: Call) -> Value:
    to, value = _TIME_TYPES[call.name.removeprefix("try_").removeprefix("to_")], call.value(0)
    if call.dialect is REDSHIFT and to == TIMESTAMP:
        to = INSTANT
    if value.kind is Kind.DOCUMENT:
        value = cast(call.dialect, value, TEXT)
    if call.dialect is SNOWFLAKE and call.safe and value.kind is not Kind.TEXT:
        note_uncertain(call.scope, call.name.upper(), [value])
    if len(call) > 1 and call.value(1).kind is Kind.NUMBER:
        units = cast(call.dialect, value, FLOAT, safe=call.safe)
        micros = compose("cast({0} * pow(10, 6 - {1}) as bigint)", units, call.value(1))
        return cast(call.dialect, compose("make_timestamp({0})", micros), to)
    if len(call) == 1 or call.value(1).constant in ("auto", "AUTO") or value.kind in TIMES:
        return cast(call.dialect, value, to, safe=call.safe)
    call.constant(2, "")
    return read(call.value(0, "text"), call.value(1), to, call.dialect, safe=call.safe)


@_code("bigquery", "parse_date parse_datetime parse_time parse_timestamp")
def _parse(call: Call) -> Value:
    to = INSTANT if call.name == "parse_timestamp" else _TIME_TYPES[call.name.removeprefix("parse_")]
    result = read(call.value(1, "text"), call.value(0), to, BIGQUERY, safe=call.safe)
    return instant_of(result, call.value(2, "text")) if len(call) > 2 else result


@_code("bigquery", "format_date format_datetime format_time format_timestamp")
def _format(call: Call) -> Value:
    time = call.value(1, "time")
    return written(in_zone(time, call.value(2, "text")) if len(call) > 2 else time, call.value(0), BIGQUERY)


@_code("databricks", "date_format")
def _date_format(call: Call) -> Value:
    return written(call.value(0, "time"), call.value(1), DATABRICKS)


@_code("databricks", "from_unixtime")
def _from_unixtime(call: Call) -> Value:
    time = compose("make_timestamp(cast({0} as bigint) * 1000000)", call.value(0, "integer"))
    return written(time, call.optional(1, "text", _SPARK_DEFAULT), DATABRICKS)


@_code("databricks", "unix_timestamp to_unix_timestamp")
def _unix_timestamp(call: Call) -> Value:
    pattern = call.optional(1, "text", _SPARK_DEFAULT)
    if not len(call):
        time = clock("now", DATABRICKS)
    elif call.value(0).kind is Kind.TEXT:
        time = read(call.value(0), pattern, TIMESTAMP, DATABRICKS, safe=False)
    else:
        time = call.value(0, "time")
    return compose("cast(floor(epoch({0})) as bigint)", time)


@_code("snowflake databricks redshift", "to_char to_varchar")
def _to_text(call: Call) -> Value:
    value = call.value(0)
    if len(call) == 1:
        return cast(call.dialect, value, TEXT)
    if value.kind in TIMES:
        return written(value, call.value(1), call.dialect)
    digits = re.fullmatch(r"(?:FM)?([09,]+)(?:[.D]([09]+))?", call.constant(1).upper())
    if value.kind is not Kind.NUMBER or not digits:
        raise NoEquivalent
    whole, places = digits[1], len(digits[2] or "")
    fewest = len(whole.lstrip("9,"))
    if fewest > 1 and "," in whole:
        # DuckDB cannot both pad with zeros and group the digits.
        raise NoEquivalent
    width = f"0{fewest + places + bool(places)}" if fewest > 1 else ""
    pattern = text(f"{{:{width}{',' if ',' in whole else ''}.{places}f}}")
    return compose("format({0}, cast({1} as double))", pattern, value)


@_code("snowflake", "to_number to_decimal to_numeric try_to_number try_to_decimal try_to_numeric")
@_code("databricks redshift", "to_number try_to_number")
def _to_number(call: Call) -> Value:
    value, has_format = call.value(0), len(call) > 1 and call.value(1).kind is Kind.TEXT
    first = 2 if has_format else 1
    digits, scale = whole_number(call, first, "38"), whole_number(call, first + 1, "0")
    if has_format:
        value = compose("regexp_replace({0}, '[$, ]', '', 'g')", call.value(0, "text"))
        if call.dialect is not SNOWFLAKE:
            scale = len(re.sub(r"^[^.D]*|[^09]", "", call.constant(1).upper()))
    elif call.safe and value.kind is not Kind.TEXT:
        note_uncertain(call.scope, call.name.upper(), [value])
    return cast(call.dialect, value, f"DECIMAL({digits},{scale})" if scale else INTEGER, safe=call.safe)


@_code("snowflake", "to_double try_to_double to_boolean try_to_boolean")
def _to_plain(call: Call) -> Value:
    return cast(SNOWFLAKE, call.value(0), FLOAT if call.name.endswith("double") else BOOLEAN, safe=call.safe)


@_code("bigquery", "parse_numeric parse_bignumeric")
def _parse_number(call: Call) -> Value:
    return cast(BIGQUERY, compose("regexp_replace({0}, '[, ]', '', 'g')", call.value(0, "text")), "DECIMAL(38,9)")

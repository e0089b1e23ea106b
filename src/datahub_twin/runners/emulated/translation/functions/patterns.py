"""Functions of regular expressions. A text without a match gives null in Snowflake and BigQuery, and else ''."""

import re

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.functions.arguments import whole_number
from datahub_twin.runners.emulated.translation.values import NoEquivalent, Value, compose, number, text

FUNCTIONS = Functions()
_code = FUNCTIONS.code

_BEYOND_DUCKDB = re.compile(r"(?<!\\)\(\?(<?[=!]|>)|(?<!\\)\\[1-9]|(?<!\\)[*+?]\+")
_NO_GROUP = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?(?!P?<\w)")
_START = number(1)


def _pattern(call: Call) -> Value:
    """DuckDB's expressions have no look-around, back-reference or possessive repeat."""
    pattern = call.value(1, "text")
    if _BEYOND_DUCKDB.search(pattern.constant or ""):
        raise NoEquivalent
    return pattern


def _groups(pattern: Value) -> int:
    if pattern.constant is None:
        # It is put together from parts, so count the brackets of its literals.
        return sum(_groups(text(part)) for part in re.findall(r"'((?:[^']|'')*)'", pattern.sql))
    return _NO_GROUP.sub("", pattern.constant).count("(")


def _options(call: Call, place: int) -> str:
    given = call.constant(place, "")
    case = "i" if given.rfind("i") > given.rfind("c") else "c"
    return case + ("s" if "s" in given else "")


def _subject(call: Call, place: int) -> Value:
    """The text, from the position that an argument gives."""
    subject, start = call.value(0, "text"), call.optional(place, "integer", _START)
    return subject if start.constant == "1" else compose("substr({0}, {1})", subject, start)


def _matches(subject: Value, pattern: Value, group: Value, options: str = "c") -> Value:
    return compose(f"regexp_extract_all({{0}}, {{1}}, cast({{2}} as integer), '{options}')", subject, pattern, group)


@_code("bigquery", "regexp_contains")
@_code("snowflake databricks", "regexp_like rlike")
def _test(call: Call) -> Value:
    function = "regexp_full_match" if call.dialect is SNOWFLAKE else "regexp_matches"
    return compose(f"{function}({{0}}, {{1}}, '{_options(call, 2)}')", call.value(0, "text"), _pattern(call))


@_code("snowflake redshift", "regexp_substr")
@_code("snowflake", "regexp_substr_all regexp_extract_all")
def _substring(call: Call) -> Value:
    pattern = _pattern(call)
    group = call.optional(5, "integer", number(1 if "e" in call.constant(4, "") and _groups(pattern) else 0))
    matches = _matches(_subject(call, 2), pattern, group, _options(call, 4))
    occurrence = call.optional(3, "integer", _START)
    if call.name.endswith("_all"):
        return cast(SNOWFLAKE, compose("{0}[{1}:]", matches, occurrence), "JSON[]")
    template = "case when {0} is not null then coalesce({0}[{1}], '') end" if call.dialect is REDSHIFT else "{0}[{1}]"
    return compose(template, matches, occurrence)


@_code("bigquery", "regexp_extract regexp_substr regexp_extract_all")
def _extract(call: Call) -> Value:
    pattern = _pattern(call)
    matches = _matches(_subject(call, 2), pattern, number(min(_groups(pattern), 1)))
    return matches if call.name.endswith("_all") else compose("{0}[{1}]", matches, call.optional(3, "integer", _START))


@_code("databricks", "regexp_extract regexp_extract_all regexp_substr")
def _group(call: Call) -> Value:
    subject, pattern = call.value(0, "text"), _pattern(call)
    if call.name == "regexp_substr":
        return compose("{0}[1]", _matches(subject, pattern, number(0)))
    group = call.optional(2, "integer", _START)
    return compose(f"{call.name}({{0}}, {{1}}, cast({{2}} as integer))", subject, pattern, group)


@_code("snowflake databricks redshift", "regexp_count")
def _count(call: Call) -> Value:
    return compose("len({0})", _matches(_subject(call, 2), _pattern(call), number(0), _options(call, 3)))


@_code(EVERY, "regexp_instr")
def _position(call: Call) -> Value:
    template = "(length(regexp_split_to_array({0}, {1})[1]) + 1) * cast(regexp_matches({0}, {1}) as integer)"
    return compose(template, call.value(0, "text"), _pattern(call))


@_code(EVERY, "regexp_replace")
def _replace(call: Call) -> Value:
    new = call.optional(2, "text", text(""))
    if new.constant is not None and call.dialect in (DATABRICKS, REDSHIFT):
        new = text(re.sub(r"\$(\d)", r"\\\1", new.constant))
    occurrence = call.constant(4, "0") if call.dialect is SNOWFLAKE else "0"
    if occurrence not in ("0", "1") or (call.dialect is BIGQUERY and len(call) > 3):
        raise NoEquivalent
    options = _options(call, 5 if call.dialect is SNOWFLAKE else 4) + ("g" if occurrence == "0" else "")
    result = compose(f"regexp_replace({{0}}, {{1}}, {{2}}, '{options}')", _subject(call, 3), _pattern(call), new)
    if len(call) < 4:
        return result
    return compose("left({0}, {1} - 1) || {2}", call.value(0, "text"), call.value(3, "integer"), result)


@_code("databricks", "split")
def _split(call: Call) -> Value:
    if whole_number(call, 2, "-1") > 0:
        raise NoEquivalent
    return compose("regexp_split_to_array({0}, {1})", call.value(0, "text"), _pattern(call))

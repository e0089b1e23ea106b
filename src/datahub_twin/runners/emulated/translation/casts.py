"""Converting a value to a type, as each warehouse's CAST does."""

from dataclasses import replace

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, SNOWFLAKE, Dialect
from datahub_twin.runners.emulated.translation.stand_ins import made_up
from datahub_twin.runners.emulated.translation.values import (
    DOCUMENT,
    TEXT,
    Kind,
    Value,
    compose,
    element_of,
    kind_of,
    parts_of,
    spelt,
    struct,
    text,
)

_NESTED = (Kind.ARRAY, Kind.STRUCT, Kind.MAP)
_TIMES = (Kind.DATE, Kind.TIMESTAMP)
# Snowflake takes a whole number in a text for seconds, or for a smaller unit if it would pass the year 2969.
_SINCE_1970 = (
    "case when abs({0}) < 31536000000 then make_timestamp({0} * 1000000)"
    " when abs({0}) < 31536000000000 then make_timestamp({0} * 1000)"
    " when abs({0}) < 31536000000000000 then make_timestamp({0}) else make_timestamp({0} // 1000) end"
)


def cast(dialect: Dialect, value: Value, to: str, *, safe: bool = False) -> Value:
    """With `safe`, a value that does not fit gives null."""
    to = spelt(to)
    source, target = value.kind, kind_of(to)
    if value.type_is_guessed:
        return replace(value, type_is_guessed=False) if to == value.type else made_up(to, value)
    if value.type == to:
        return value
    if target is Kind.DOCUMENT:
        return compose("to_json({0})", value, type=DOCUMENT)
    if source is Kind.DOCUMENT and target not in _NESTED:
        content = compose("{0} ->> '$'", value, type=TEXT)
        if target is Kind.NUMBER:
            return compose(f"{'try_cast' if safe else 'cast'}({{0}} as {to})", content, type=to)
        return cast(dialect, content, to, safe=safe)
    if target is Kind.ARRAY and source is Kind.ARRAY:
        element = cast(dialect, Value("e", element_of(value)), parts_of(to)[0][1], safe=safe)
        return compose("list_transform({0}, lambda e: {1})", value, element, type=to)
    if target is Kind.ARRAY and dialect is SNOWFLAKE and source is not Kind.NULL:
        template = "case json_type({0}) when 'ARRAY' then cast({0} as json[]) when 'NULL' then null"
        template += " else case when {0} is not null then [{0}] end end"
        return cast(dialect, compose(template, cast(dialect, value, DOCUMENT)), to, safe=safe)
    if target is source is Kind.STRUCT and len(parts_of(to)) == len(parts_of(value.type)):
        return _by_position(dialect, value, to)
    return compose(f"{'try_cast' if safe else 'cast'}({{0}} as {to})", _made_ready(dialect, value, to), type=to)


def _made_ready(dialect: Dialect, value: Value, to: str) -> Value:
    """The value from which DuckDB's own cast gives the warehouse's result."""
    source, target = value.kind, kind_of(to)
    if dialect is DATABRICKS and source is Kind.TIMESTAMP and target is Kind.NUMBER:
        return _made_ready(dialect, compose("epoch({0})", value), to)
    if dialect is DATABRICKS and source is Kind.NUMBER and Value("", to).is_integer and not value.is_integer:
        return compose("trunc({0})", value)
    if dialect in (SNOWFLAKE, DATABRICKS) and source is Kind.NUMBER and target is Kind.TIMESTAMP:
        return compose("to_timestamp({0})", value)
    if dialect is SNOWFLAKE and source is Kind.TEXT and target in _TIMES and (value.constant or "0").isdigit():
        seconds = compose(_SINCE_1970, compose("try_cast({0} as bigint)", value))
        return compose("case when {0} ~ '[0-9]+' then cast({1} as varchar) else {0} end", value, seconds)
    # DuckDB reads more forms than these warehouses do. It fails on the same text once that is spoilt.
    if dialect is not SNOWFLAKE and source is Kind.TEXT and Value("", to).is_integer:
        return compose("replace({0}, '.', '!')", value)
    if dialect is BIGQUERY and source is Kind.TEXT and target is Kind.DATE:
        return compose(r"regexp_replace({0}, '^(.*\d[ T]\d)', '!\1')", value)
    if dialect is SNOWFLAKE and source in _NESTED and target is Kind.TEXT:
        return compose("to_json({0})", value)
    if dialect is not DATABRICKS and value.type == "DOUBLE" and target is Kind.TEXT:
        return compose(r"regexp_replace(cast({0} as varchar), '\.0$', '')", value)
    if dialect in (BIGQUERY, DATABRICKS) and {source, target} == {Kind.TEXT, Kind.BINARY}:
        return compose("encode({0})" if source is Kind.TEXT else "decode({0}, 'replace')", value)
    if source is Kind.TIMESTAMP and target is Kind.TIME:
        return compose("cast({0} as timestamp)", value)
    return value


def _by_position(dialect: Dialect, value: Value, to: str) -> Value:
    """DuckDB matches two structs' fields by name, and the warehouses by their order."""
    fields = (
        (new, cast(dialect, compose("struct_extract({0}, {1})", value, text(old), type=old_type), new_type))
        for (old, old_type), (new, new_type) in zip(parts_of(value.type), parts_of(to), strict=True)
    )
    return compose("case when {0} is not null then {1} end", value, struct(fields), type=to)

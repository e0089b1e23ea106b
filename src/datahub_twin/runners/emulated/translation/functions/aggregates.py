"""Aggregates and window functions."""

from dataclasses import replace

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import alike, united_type, wanted
from datahub_twin.runners.emulated.translation.functions.arguments import whole_number
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.values import (
    DOCUMENT,
    FLOAT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    number,
    slots,
    text,
)
from datahub_twin.runners.emulated.translation.windows import Key, Modifiers

FUNCTIONS = Functions(are_aggregates=True)
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_sql(EVERY, "min max mode", "any", "{name}({0})")
_sql(EVERY, "stddev stddev_samp stddev_pop variance var_samp var_pop skewness kurtosis", "number", "{name}({0})")
_sql(EVERY, "corr covar_pop covar_samp regr_slope regr_intercept regr_r2", "number number", "{name}({0}, {1})")
_sql(EVERY, "bool_or boolor_agg logical_or", "boolean", "bool_or({0})")
_sql(EVERY, "bool_and booland_agg logical_and every", "boolean", "bool_and({0})")
_sql(EVERY, "bit_and bit_or bit_xor", "integer", "{name}({0})")
_sql(EVERY, "row_number rank dense_rank percent_rank cume_dist", "", "{name}()")
_sql(EVERY, "ntile", "integer", "ntile({0})")
_sql(EVERY, "max_by", "any any", "arg_max_null({0}, {1})")
_sql(EVERY, "min_by", "any any", "arg_min_null({0}, {1})")

_WHOLE_PARTITION = "rows between unbounded preceding and unbounded following"


def _present(call: Call, *values: Value) -> Modifiers:
    return call.modifiers.keeping(compose(f"{slots(len(values), ' is not null and ')} is not null", *values))


@_code(EVERY, "count")
def _count(call: Call) -> Value:
    if len(call) == 1 and isinstance(call.nodes[0], exp.Star):
        call.word(0)
        return call.modifiers.apply("count(*)")
    if len(call) == 1 and call.nodes[0].is_star:
        source = call.scope.source(call.scope.name_of(call.word(0).args["table"]))
        values = [column.value for column in source.columns] if source else []
    else:
        values = call.values()
    if len(values) < 2:
        return call.modifiers.apply("count({0})", *values) if values else call.modifiers.apply("count(*)")
    return _present(call, *values).apply(f"count(row({slots(len(values))}))", *values)


@_code(EVERY, "count_if countif")
def _count_if(call: Call) -> Value:
    counted = call.modifiers.apply("count(nullif({0}, false))", call.value(0, "boolean"))
    # Snowflake gives null when no row satisfies the condition.
    return compose("nullif({0}, 0)", counted) if call.dialect is SNOWFLAKE else counted


@_code(EVERY, "approx_count_distinct hll")
def _count_distinct(call: Call) -> Value:
    if len(call) > 1:
        call.constant(1)
    return replace(call.modifiers, distinct=True).apply("count({0})", call.value(0))


@_code(EVERY, "sum avg")
@_code("databricks", "mean try_sum try_avg")
def _total(call: Call) -> Value:
    value = call.value(0) if call.value(0).kind is Kind.INTERVAL else call.value(0, "number")
    result = call.modifiers.apply(f"{call.name.removeprefix('try_')}({{0}})", value)
    if call.name == "avg" and call.dialect is REDSHIFT and value.is_integer:
        return compose("cast(trunc({0}) as bigint)", result)
    return result


@_code(EVERY, "any_value")
@_code("databricks", "first last")
def _one(call: Call) -> Value:
    skips_nulls = call.modifiers.ignore_nulls or call.constant(1, "") == "true"
    value, function = call.value(0), "last" if call.name == "last" else "first"
    skips_nulls = skips_nulls or (call.dialect in (BIGQUERY, REDSHIFT) and not call.modifiers.order)
    return (_present(call, value) if skips_nulls else call.modifiers).apply(f"{function}({{0}})", value)


@_code(EVERY, "first_value last_value nth_value")
def _of_frame(call: Call) -> Value:
    modifiers, is_nth = call.modifiers, call.name == "nth_value"
    skips_nulls = modifiers.ignore_nulls or call.constant(2 if is_nth else 1, "") == "true"
    if modifiers.window is None:
        kept = _present(call, call.value(0)) if skips_nulls else modifiers
        return kept.apply(f"{call.name.removesuffix('_value')}({{0}})", call.value(0))
    if call.dialect is SNOWFLAKE and not modifiers.has_frame:
        modifiers = replace(modifiers, window=f"{modifiers.window} {_WHOLE_PARTITION}")
    values = [call.value(0), call.value(1, "integer")] if is_nth else [call.value(0)]
    return modifiers.apply(f"{call.name}({slots(len(values))})", *values, skips_nulls=skips_nulls)


@_code(EVERY, "lag lead")
def _neighbour(call: Call) -> Value:
    values = [call.value(0), call.optional(1, "integer", number(1))]
    if len(call) > 2:
        both = alike(call.scope, [values[0], call.value(2)], call.name.upper())
        first, default = (cast(call.dialect, value, united_type(both)) for value in both)
        values = [first, values[1], default]
    template = f"{call.name}({slots(len(values))})"
    return call.modifiers.apply(template, *values, skips_nulls=call.modifiers.ignore_nulls)


@_code("snowflake redshift", "ratio_to_report")
def _share(call: Call) -> Value:
    value = call.value(0, "number")
    return compose("{0} / nullif({1}, 0)", value, call.modifiers.apply("sum({0})", value))


@_code(EVERY, "listagg string_agg")
def _joined(call: Call) -> Value:
    value = call.value(0, "text")
    between = call.optional(1, "text", text("," if call.dialect is BIGQUERY else ""))
    result = _in_order(call.modifiers, value).apply("string_agg({0}, {1})", value, between)
    if call.modifiers.limit:
        listed = _in_order(_present(call, value), value).apply("list({0})", value)
        result = compose("array_to_string({0}[:{1}], {2})", listed, call.modifiers.limit, between)
    return compose("coalesce({0}, '')", result) if call.dialect is SNOWFLAKE else result


@_code("snowflake bigquery databricks", "array_agg arrayagg collect_list collect_set array_unique_agg")
def _collected(call: Call) -> Value:
    """Only BigQuery keeps nulls, and gives null for no rows."""
    value = call.value(0)
    modifiers = (
        call.modifiers if call.dialect is BIGQUERY and not call.modifiers.ignore_nulls else _present(call, value)
    )
    modifiers = replace(modifiers, distinct=modifiers.distinct or call.name in ("collect_set", "array_unique_agg"))
    result = _in_order(modifiers, value).apply("list({0})", value)
    if modifiers.limit:
        result = compose("{0}[:{1}]", result, modifiers.limit)
    if call.dialect is BIGQUERY:
        return result
    result = compose("coalesce({0}, [])", result)
    return cast(SNOWFLAKE, result, "JSON[]") if call.dialect is SNOWFLAKE else result


@_code("snowflake bigquery", "array_concat_agg array_union_agg")
def _concatenated(call: Call) -> Value:
    value = call.value(0, "array")
    result = compose("flatten({0})", _in_order(call.modifiers, value).apply("list({0})", value))
    return compose("list_sort(list_distinct({0}))", result) if call.dialect is SNOWFLAKE else result


@_code("snowflake", "object_agg")
def _object(call: Call) -> Value:
    key, value = call.value(0, "text"), cast(SNOWFLAKE, call.value(1), DOCUMENT)
    entries = _present(call, key, value).apply("list(struct_pack(k := {0}, v := {1}))", key, value)
    return compose("coalesce(to_json(map_from_entries(list_sort({0}))), json('{}'))", entries, type=DOCUMENT)


def _in_order(modifiers: Modifiers, value: Value) -> Modifiers:
    """Where the warehouse promises no order, DuckDB's could differ between two runs. So the values settle ties."""
    if modifiers.window is not None and "order by" in modifiers.window:
        return modifiers
    if modifiers.distinct:
        keys = [key for key in modifiers.order if key.value.sql in value.sql]
        if len(keys) < len(modifiers.order):
            raise Untranslatable("DISTINCT with an order by another value")
        return replace(modifiers, order=(Key(value, keys[0].direction if keys else "asc"),))
    return replace(modifiers, order=(*modifiers.order, Key(value, "asc")))


@_code(EVERY, "median percentile_cont percentile_disc")
@_code("snowflake databricks", "percentile approx_percentile percentile_approx")
def _percentile(call: Call) -> Value:
    modifiers, is_discrete = call.modifiers, call.name.endswith("disc")
    if modifiers.order:
        key, share = modifiers.order[0], call.value(0)
        value, modifiers = key.value, replace(modifiers, order=())
        share = compose("1 - {0}", share, type=FLOAT) if key.direction.startswith("desc") else share
    else:
        value, share = call.value(0), call.optional(1, "any", number("0.5"))
    if "approx" in call.name:
        is_discrete = call.dialect is DATABRICKS
        call.constant(2, "")
    if not is_discrete and value.kind not in (Kind.DATE, Kind.TIMESTAMP):
        value = cast(call.dialect, wanted(call.scope, value, "number", call.name.upper()), FLOAT)
    return modifiers.apply(f"quantile_{'disc' if is_discrete else 'cont'}({{0}}, {{1}})", value, _fixed(share))


@_code("bigquery", "approx_quantiles")
def _quantiles(call: Call) -> Value:
    if (parts := whole_number(call, 1)) < 1:
        raise NoEquivalent
    shares = f"[{', '.join(str(i / parts) for i in range(parts + 1))}]"
    return call.modifiers.apply(f"quantile_disc({{0}}, {shares})", call.value(0))


def _fixed(share: Value) -> Value:
    """DuckDB must see a percentile's share even to tell the type."""
    if '"' in share.sql:
        raise NoEquivalent
    return replace(share, constant=share.sql)

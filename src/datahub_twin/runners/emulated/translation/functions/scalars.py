"""Functions of numbers and of nulls."""

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import united_type
from datahub_twin.runners.emulated.translation.functions.arguments import require_at_least
from datahub_twin.runners.emulated.translation.functions.safe import null_on_error
from datahub_twin.runners.emulated.translation.operators import binary, chosen
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    NULL,
    NoEquivalent,
    Value,
    compose,
    number,
    scale_of,
    slots,
)

FUNCTIONS = Functions()
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_sql(EVERY, "abs cbrt exp sin cos tan atan degrees radians", "number", "{name}({0})")
# Outside their range, these fail in all but Databricks.
_sql("snowflake bigquery redshift", "sqrt ln log10 asin acos", "number", "{name}({0})")
_sql("databricks", "sqrt", "number", "case when {0} < 0 then cast('nan' as double) else sqrt({0}) end")
_sql("databricks", "asin acos", "number", "case when abs({0}) > 1 then cast('nan' as double) else {name}({0}) end")
_sql("databricks", "ln log2 log10", "number", "case when {0} > 0 then {name}({0}) end")
_sql(EVERY, "sign", "number", "cast(sign({0}) as integer)")
_sql(EVERY, "pow power atan2", "number number", "{name}({0}, {1})")
_sql(EVERY, "pi", "", "pi()")
_sql("databricks", "log", "number", "case when {0} > 0 then ln({0}) end")
_sql("databricks", "log", "number number", "case when {0} > 0 and {1} > 0 then ln({1}) / ln({0}) end")
_sql("bigquery", "log", "number", "ln({0})")
_sql("redshift", "log", "number", "log10({0})")
_sql("bigquery", "log", "number number", "ln({0}) / ln({1})")
_sql("snowflake redshift", "log", "number number", "ln({1}) / ln({0})")
_sql("snowflake", "square", "number", "pow({0}, 2)")
_sql("snowflake", "div0", "number number", "case when {1} = 0 and {0} is not null then 0 else {0} / {1} end")
_sql("snowflake", "div0null", "number number", "case when coalesce({1}, 0) = 0 then {0} * 0 else {0} / {1} end")
_sql("bigquery databricks", "safe_divide try_divide", "number number", "{0} / nullif({1}, 0)")
_sql("bigquery", "ieee_divide", "number number", "cast({0} as double) / {1}")
_sql("bigquery", "safe_negate", "number", "-{0}")
_sql("bigquery databricks", "is_nan isnan", "number", "isnan({0})")
_sql("bigquery", "is_inf", "number", "isinf({0})")
_sql("databricks", "nanvl", "number number", "case when isnan({0}) then {1} else {0} end")
_sql("snowflake databricks", "zeroifnull", "number", "coalesce({0}, 0)")
_sql("snowflake databricks", "nullifzero", "number", "nullif({0}, 0)")
_sql("databricks", "isnull", "any", "{0} is null")
_sql("databricks", "isnotnull", "any", "{0} is not null")
_sql("snowflake databricks", "equal_null", "alike alike", "{0} is not distinct from {1}")
_sql("snowflake", "bitand", "integer integer", "{0} & {1}")
_sql("snowflake", "bitor", "integer integer", "{0} | {1}")
_sql("snowflake", "booland", "boolean boolean", "{0} and {1}")
_sql("snowflake", "boolor", "boolean boolean", "{0} or {1}")
_sql("snowflake", "boolnot", "boolean", "not {0}")
_sql("bigquery", "range_bucket", "any array", "case when {0} is not null then len([e for e in {1} if e <= {0}]) end")
_sql("bigquery databricks redshift", "rand random", "", "random()")
_sql("snowflake", "random", "", "cast(random() * 9e18 as bigint)")
_sql(EVERY, "uuid uuid_string generate_uuid", "", "uuid()")
_sql("snowflake", "seq1 seq2 seq4 seq8", "integer=0", "row_number() over () - 1")
_sql("databricks", "monotonically_increasing_id", "", "row_number() over () - 1")
_sql("bigquery databricks", "error raise_error", "text", "error({0})")
_sql(
    "snowflake databricks redshift",
    "width_bucket",
    "number number number integer",
    "cast(greatest(0, least({3} + 1, floor(({0} - {1}) * {3} / ({2} - {1})) + 1)) + 0 * ({0} + {1} + {2}) as bigint)",
)

_SIGNS = {"mod": "%", "div": "//", "add": "+", "subtract": "-", "multiply": "*"}


@_code(EVERY, "mod")
@_code("bigquery", "div")
def _operator(call: Call) -> Value:
    left, right = call.value(0), call.value(1)
    if call.safe and call.name in ("mod", "div"):
        right = compose("nullif({0}, 0)", call.value(1, "number"))
    return binary(call.scope, _SIGNS[call.name.rpartition("_")[2]], left, right)


@_code("bigquery", "safe_add safe_subtract safe_multiply")
@_code("databricks", "try_add try_subtract try_multiply")
def _without_overflow(call: Call) -> Value:
    return null_on_error(_operator, call)


@_code("databricks", "pmod")
def _positive_remainder(call: Call) -> Value:
    divisor = call.value(1, "number")
    remainder = binary(call.scope, "%", call.value(0), divisor)
    return compose("case when {0} < 0 then ({0} + {1}) % {1} else {0} end", remainder, divisor)


@_code(EVERY, "round trunc")
@_code("snowflake", "truncate")
@_code("databricks", "bround")
def _rounded(call: Call) -> Value:
    if call.name == "trunc" and (call.dialect is DATABRICKS or call.value(0).type.startswith(("DATE", "TIME"))):
        raise NoEquivalent
    value, places = call.value(0, "number"), call.optional(1, "integer", number(0))
    is_even = call.name == "bround" or "even" in call.constant(2, "").lower()
    function = "round_even" if is_even else call.name[:5]
    if call.dialect is BIGQUERY and value.is_integer:
        value = cast(BIGQUERY, value, FLOAT)
    if places.constant is None and scale_of(value.type) is not None:
        value = cast(call.dialect, value, FLOAT)
    return compose(f"{function}({{0}}, cast({{1}} as integer))", value, places)


@_code(EVERY, "floor ceil ceiling")
def _whole(call: Call) -> Value:
    value = call.value(0, "number")
    if len(call) > 1:
        return compose(f"{call.name}({{0}} * pow(10, {{1}})) / pow(10, {{1}})", value, call.value(1, "integer"))
    if value.is_integer and call.dialect in (SNOWFLAKE, DATABRICKS):
        return value
    result = compose(f"{call.name}({{0}})", value)
    is_integer = call.dialect is DATABRICKS or (call.dialect is SNOWFLAKE and result.type != FLOAT)
    return compose("cast({0} as bigint)", result, type=INTEGER) if is_integer else result


@_code(EVERY, "coalesce")
@_code("snowflake databricks redshift", "nvl")
@_code("snowflake bigquery databricks", "ifnull")
@_code("redshift", "isnull")
def _coalesce(call: Call) -> Value:
    require_at_least(call, 1)
    values = call.values("alike")
    return compose(f"coalesce({slots(len(values))})", *values, type=united_type(values))


@_code(EVERY, "nullif")
def _nullif(call: Call) -> Value:
    value = call.value(0)
    return chosen(call.scope, [(binary(call.scope, "=", value, call.value(1)), NULL)], value, "NULLIF")


@_code("snowflake databricks redshift", "nvl2")
def _nvl2(call: Call) -> Value:
    is_present = compose("{0} is not null", call.value(0), type=BOOLEAN)
    return chosen(call.scope, [(is_present, call.value(1))], call.value(2), "NVL2")


@_code("snowflake databricks redshift", "decode")
def _decode(call: Call) -> Value:
    require_at_least(call, 3)
    subject, *rest = call.values()
    pairs = zip(rest[::2], rest[1::2], strict=False)
    branches = [(binary(call.scope, "is not distinct from", subject, key), result) for key, result in pairs]
    return chosen(call.scope, branches, rest[-1] if len(rest) % 2 else NULL, "DECODE")


@_code(EVERY, "greatest least")
@_code("snowflake", "greatest_ignore_nulls least_ignore_nulls")
def _extreme(call: Call) -> Value:
    """Snowflake and BigQuery give null if any argument is null. The others pass nulls over, as DuckDB does."""
    require_at_least(call, 1)
    values = call.values("alike")
    function, _, ignores_nulls = call.name.partition("_")
    template = f"{function}({slots(len(values))})"
    if call.dialect not in (DATABRICKS, REDSHIFT) and not ignores_nulls:
        template = f"case when {slots(len(values), ' is not null and ')} is not null then {template} end"
    return compose(template, *values, type=united_type(values))


@_code(EVERY, "grouping grouping_id")
def _grouping(call: Call) -> Value:
    return compose(f"grouping({slots(len(call))})", *call.values(), type=INTEGER)

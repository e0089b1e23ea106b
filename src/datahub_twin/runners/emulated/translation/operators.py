"""Arithmetic, comparisons and conditions."""

import re
from collections.abc import Sequence

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import TIMES, alike, described, united_type, wanted
from datahub_twin.runners.emulated.translation.results import Rejected
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    DATE,
    INTEGER,
    NULL,
    Kind,
    Value,
    compose,
    scale_of,
    slots,
)

COMPARISONS: dict[type[exp.Expr], str] = {exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<"}
COMPARISONS |= {exp.LTE: "<=", exp.NullSafeEQ: "is not distinct from", exp.NullSafeNEQ: "is distinct from"}
SIGNS: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.IntDiv: "//"}
SIGNS |= {exp.Mod: "%", exp.DPipe: "||", exp.And: "and", exp.Or: "or"}
SIGNS |= COMPARISONS

_WHOLE_DAYS = re.compile(r"\(*to_(days|months)\(")
_MOST_PLACES = 12


def binary(scope: Scope, sign: str, left: Value, right: Value) -> Value:
    if sign in ("and", "or"):
        sides = (wanted(scope, side, "boolean", sign.upper()) for side in (left, right))
        return compose(f"{{0}} {sign} {{1}}", *sides, type=BOOLEAN)
    if sign in COMPARISONS.values():
        return compose(f"{{0}} {sign} {{1}}", *alike(scope, [left, right], sign.upper(), compared=True), type=BOOLEAN)
    if sign == "||" or (sign == "+" and scope.dialect is REDSHIFT and left.kind is right.kind is Kind.TEXT):
        return concatenated(scope, [left, right], "||")
    if {left.kind, right.kind} & {*TIMES, Kind.INTERVAL}:
        return _with_time(scope, sign, left, right)
    left, right = _widened(scope, left, sign), _widened(scope, right, sign)
    if sign in ("/", "//", "%"):
        return _divided(scope, sign, left, right)
    return _multiplied(scope, left, right) if sign == "*" else compose(f"{{0}} {sign} {{1}}", left, right)


def concatenated(scope: Scope, values: Sequence[Value], place: str) -> Value:
    """In all four warehouses it is null if any part is, where DuckDB's `concat` skips a null."""
    kinds = {value.kind for value in values} - {Kind.NULL}
    if kinds == {Kind.ARRAY}:
        present = slots(len(values), " is not null and ")
        template = f"case when {present} is not null then list_concat({slots(len(values))}) end"
        return compose(template, *alike(scope, values, place))
    if kinds != {Kind.BINARY}:
        if scope.dialect is BIGQUERY:
            # Its CONCAT takes whatever can be cast to a string.
            values = [
                cast(BIGQUERY, v, "VARCHAR") if v.kind in (Kind.NUMBER, Kind.BOOLEAN, *TIMES) else v for v in values
            ]
        values = [wanted(scope, value, "text", place) for value in values]
    return compose(slots(len(values), " || "), *values, type=values[0].type)


def chosen(
    scope: Scope, branches: Sequence[tuple[Value, Value]], otherwise: Value = NULL, place: str = "CASE"
) -> Value:
    """The result of the first branch whose condition holds."""
    *results, last = alike(scope, [*(result for _, result in branches), otherwise], place)
    conditions = [wanted(scope, condition, "boolean", place) for condition, _ in branches]
    whens = " ".join(f"when {when.sql} then {then.sql}" for when, then in zip(conditions, results, strict=True))
    return Value(f"(case {whens} else {last.sql} end)", united_type([*results, last]))


def _widened(scope: Scope, value: Value, sign: str) -> Value:
    if value.kind is Kind.NULL:
        return cast(scope.dialect, value, "INTEGER")
    value = wanted(scope, value, "number", sign)
    if value.is_integer and scope.dialect in (SNOWFLAKE, BIGQUERY) and sign not in ("/", "%"):
        return cast(scope.dialect, value, INTEGER)
    return value


def _divided(scope: Scope, sign: str, left: Value, right: Value) -> Value:
    """All four warehouses fail on a zero, where DuckDB gives infinity or null."""
    if sign == "/" and scope.dialect is REDSHIFT and left.is_integer and right.is_integer:
        sign = "//"
    result = compose(f"{{0}} {sign} {{1}}", left, right)
    if sign == "//" and not result.is_integer:
        result = compose("cast(trunc({0}) as bigint)", result)
    if right.constant is not None and float(right.constant):
        return result
    template = "case when {1} = 0 and {0} is not null then error('Division by zero') else {2} end"
    return compose(template, left, right, result, type=result.type)


def _multiplied(scope: Scope, left: Value, right: Value) -> Value:
    """DuckDB lets a product's scale grow until it overflows, and keeps that of small decimals to 18 digits."""
    scales = [scale_of(left.type), scale_of(right.type)]
    if scales == [None, None]:
        return compose("{0} * {1}", left, right)
    sides = (
        side if scale is None else cast(scope.dialect, side, f"DECIMAL(38,{scale})")
        for side, scale in zip((left, right), scales, strict=True)
    )
    product = compose("{0} * {1}", *sides)
    most = max(*(scale or 0 for scale in scales), 9 if scope.dialect is BIGQUERY else _MOST_PLACES)
    return cast(scope.dialect, product, f"DECIMAL(38,{most})") if (scale_of(product.type) or 0) > most else product


def _with_time(scope: Scope, sign: str, left: Value, right: Value) -> Value:
    if sign == "+" and left.kind not in TIMES and right.kind is not Kind.INTERVAL:
        left, right = right, left
    if sign not in ("+", "-"):
        if {left.kind, right.kind} & set(TIMES):
            raise Rejected(f"{scope.dialect.title} has no {described(scope, sign, [left, right])}", "42883")
        return compose(f"{{0}} {sign} {{1}}", left, right)
    if left.kind is not Kind.INTERVAL:
        left = wanted(scope, left, "time", sign)
    if right.kind is Kind.TEXT:
        right = wanted(scope, right, "time" if sign == "-" else "integer", sign)
    if right.kind in (Kind.NUMBER, Kind.NULL):
        if left.kind is not Kind.DATE and scope.dialect is not REDSHIFT:
            raise Rejected(f"{scope.dialect.title} has no {described(scope, sign, [left, right])}", "42883")
        result = compose(f"{{0}} {sign} to_days(cast({{1}} as integer))", left, right)
        return cast(scope.dialect, result, left.type)
    result = compose(f"{{0}} {sign} {{1}}", left, right)
    if left.kind is right.kind is Kind.DATE and scope.dialect in (BIGQUERY, DATABRICKS):
        return compose("to_days(cast({0} as integer))", result)
    if left.kind is Kind.DATE and scope.dialect in (SNOWFLAKE, DATABRICKS) and _WHOLE_DAYS.match(right.sql):
        return cast(scope.dialect, result, DATE)
    return result

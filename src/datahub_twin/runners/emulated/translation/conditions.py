"""IN, BETWEEN, LIKE and the other conditions that are not a plain operator."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.calling import called_as
from datahub_twin.runners.emulated.translation.coercion import alike, wanted
from datahub_twin.runners.emulated.translation.operators import COMPARISONS, binary
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Scope, only
from datahub_twin.runners.emulated.translation.values import BOOLEAN, Value, compose, element_of, slots, text


def quantified(node: exp.Expr, scope: Scope) -> Value:
    """`x > ALL (SELECT ...)`."""
    quantifier = node.expression
    return _with_rows(scope, node.this, f"{COMPARISONS[type(node)]} {quantifier.key}", quantifier.this)


def _with_rows(scope: Scope, left: exp.Expr, sign: str, rows: exp.Expr) -> Value:
    values = [scope.value(part) for part in (left.expressions if isinstance(left, exp.Tuple) else [left])]
    query = scope.query(rows)
    columns = [output.read_from("candidates").value for output in query.outputs]
    if len(values) != len(columns):
        raise Rejected("the subquery has another number of columns than the value that it is compared with")
    pairs = [alike(scope, pair, "IN", compared=True) for pair in zip(values, columns, strict=True)]
    lefts, rights = (", ".join(value.sql for value in side) for side in zip(*pairs, strict=True))
    return Value(f"(({lefts}) {sign} (select {rights} from ({query.sql}) as candidates))", BOOLEAN)


def _in(node: exp.In, scope: Scope) -> Value:
    only(node, "this", "expressions", "query", "unnest")
    if query := node.args.get("query"):
        return _with_rows(scope, node.this, "in", query)
    if unnest := node.args.get("unnest"):
        array = wanted(scope, scope.value(unnest.expressions[0]), "array", "UNNEST")
        value, item = alike(scope, [scope.value(node.this), Value("e", element_of(array))], "IN", compared=True)
        template = (
            "case when coalesce(len({1}), 0) = 0 then false when list_contains({1}, {0}) then true"
            " when {0} is not null and list_count({1}) = len({1}) then false end"
        )
        return compose(template, value, compose("list_transform({0}, lambda e: {1})", array, item), type=BOOLEAN)
    values = alike(scope, [scope.value(part) for part in (node.this, *node.expressions)], "IN", compared=True)
    return compose(f"{{0}} in ({slots(len(values) - 1, start=1)})", *values, type=BOOLEAN)


def _between(node: exp.Between, scope: Scope) -> Value:
    only(node, "this", "low", "high")
    value, low, high = (scope.value(node.args[part]) for part in ("this", "low", "high"))
    return binary(scope, "and", binary(scope, ">=", value, low), binary(scope, "<=", value, high))


def _is(node: exp.Is, scope: Scope) -> Value:
    only(node, "this", "expression", "negate")
    value, negation = scope.value(node.this), "not " if node.args.get("negate") else ""
    if isinstance(node.expression, exp.Null):
        return compose(f"{{0}} is {negation}null", value, type=BOOLEAN)
    if not isinstance(node.expression, exp.Boolean):
        raise Untranslatable(f"IS {node.expression.key.upper()}")
    return compose(f"{{0}} is {negation}{node.expression.this}", wanted(scope, value, "boolean", "IS"), type=BOOLEAN)


def _like(node: exp.Expr, scope: Scope) -> Value:
    # Only Snowflake has no escape character unless it is given one.
    escape = text("" if scope.dialect is SNOWFLAKE else "\\")
    if isinstance(node, exp.Escape):
        node, escape = node.this, scope.value(node.expression)
    if not isinstance(node, exp.Like | exp.ILike):
        raise Untranslatable(f"ESCAPE after {node.key.upper()}")
    only(node, "this", "expression", "negate")
    patterns, between = [node.expression], " or "
    if isinstance(node.expression, exp.Any | exp.All):
        listed = node.expression.this
        if isinstance(listed, exp.Query | exp.Unnest):
            raise Untranslatable("LIKE with patterns that come from rows")
        patterns = listed.expressions if isinstance(listed, exp.Tuple) else [listed]
        between = " or " if isinstance(node.expression, exp.Any) else " and "
    value, *others = (wanted(scope, scope.value(part), "text", "LIKE") for part in (node.this, *patterns))
    template = f"{{0}} {'not ' if node.args.get('negate') else ''}{node.key} {{1}}"
    tests = [
        compose(template + (" escape {2}" if _may_escape(other, escape) else ""), value, other, escape, type=BOOLEAN)
        for other in others
    ]
    return compose(slots(len(tests), between), *tests, type=BOOLEAN)


def _may_escape(pattern: Value, escape: Value) -> bool:
    if escape.constant is None:
        return True
    return bool(escape.constant) and (pattern.constant is None or escape.constant in pattern.constant)


def _matches(node: exp.Expr, scope: Scope) -> Value:
    """`RLIKE`, `REGEXP`, `~` and `~*`. Snowflake's must match the whole text."""
    only(node, "this", "expression", "full_match")
    values = [wanted(scope, scope.value(part), "text", "REGEXP") for part in (node.this, node.expression)]
    function = "regexp_full_match" if scope.dialect is SNOWFLAKE else "regexp_matches"
    return compose(f"{function}({{0}}, {{1}}, '{'i' if isinstance(node, exp.RegexpILike) else 'c'}')", *values)


def _similar(node: exp.SimilarTo, scope: Scope) -> Value:
    if scope.dialect is not REDSHIFT:
        raise Rejected(f"{scope.dialect.title} has no SIMILAR TO")
    values = [wanted(scope, scope.value(part), "text", "SIMILAR TO") for part in (node.this, node.expression)]
    return compose(r"regexp_full_match({0}, replace(replace(replace({1}, '.', '\.'), '%', '.*'), '_', '.'))", *values)


def _exists(node: exp.Exists, scope: Scope) -> Value:
    if node.expression:
        return called_as("exists", [node.this, node.expression], scope)
    return Value(f"(exists ({scope.query(node.this).sql}))", BOOLEAN)


def _not(node: exp.Not, scope: Scope) -> Value:
    return compose("not {0}", wanted(scope, scope.value(node.this), "boolean", "NOT"), type=BOOLEAN)


HANDLERS: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    exp.In: _in,
    exp.Between: _between,
    exp.Is: _is,
    **dict.fromkeys((exp.Like, exp.ILike, exp.Escape), _like),
    **dict.fromkeys((exp.RegexpLike, exp.RegexpILike), _matches),
    exp.SimilarTo: _similar,
    exp.Exists: _exists,
    exp.Not: _not,
}

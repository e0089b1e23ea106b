"""Takes an expression, and gives its `Value`. Conditions and choices are here; functions are in `functions`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlglot import exp

from datahub_twin.names import RelationName
from datahub_twin.rows.learn.comparisons import among, compare, is_null, is_true, matches
from datahub_twin.rows.learn.conversions import inside
from datahub_twin.rows.learn.functions import call, function_name
from datahub_twin.rows.learn.scopes import Scope
from datahub_twin.rows.learn.values import (
    Condition,
    Constant,
    Guard,
    Operator,
    Unknown,
    Value,
    all_of,
    any_of,
    boolean,
    either,
    negated,
    single,
)
from datahub_twin.rows.model import ELEMENT
from datahub_twin.rows.patterns import like_pattern
from datahub_twin.rows.scalars import as_kind
from datahub_twin.runners.value_types import ValueKind

_OPERATORS: dict[type, Operator] = {exp.EQ: "=", exp.NullSafeEQ: "=", exp.NEQ: "<>", exp.NullSafeNEQ: "<>"}
_OPERATORS |= {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_MATCHES = (exp.Like, exp.ILike, exp.SimilarTo, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)
_AROUND: dict[type, str] = {exp.Contains: ".*{}.*", exp.StartsWith: "^{}.*", exp.EndsWith: ".*{}$"}


def evaluate(node: exp.Expr, scope: Scope) -> Value:
    if isinstance(node, exp.Paren | exp.Alias | exp.Where | exp.Having | exp.Qualify | exp.Ordered | exp.Escape):
        return evaluate(node.this, scope)
    if isinstance(node, exp.Column):
        value, path = scope.find([part.name for part in node.parts])
        return inside(value, path, scope) if path else value
    if isinstance(node, exp.Literal):
        return single(Constant(node.name if node.is_string else as_kind(node.name, ValueKind.DECIMAL)))
    if isinstance(node, exp.Boolean | exp.Null):
        return single(Constant(node.this))
    if isinstance(node, exp.Query):
        result = scope.query(node, scope.inner())
        return result.columns[0][1] if result.columns else result.whole()
    if isinstance(node, exp.Case | exp.If | exp.DecodeCase):
        return _case(node, scope)
    if isinstance(node, exp.Coalesce):
        return _coalesce([evaluate(part, scope) for part in (node.this, *node.expressions)], scope)
    if isinstance(node, exp.Nullif):
        value, other = evaluate(node.this, scope), evaluate(node.expression, scope)
        equal = compare(scope.learnt, value, "=", other)
        return either([value.only_when(negated(equal)), single(Constant(None), other).only_when(equal)])
    if isinstance(node, exp.Filter):
        test = evaluate(node.expression, scope)
        value = evaluate(node.this, with_guards(node.expression.this, scope)).reading(test)
        scope.note(is_true(scope.learnt, test), value, filters=False)
        return value.only_when(is_true(scope.learnt, test))
    return _predicate(node, scope) or call(node, scope, evaluate)


def with_guards(node: exp.Expr, scope: Scope) -> Scope:
    """The scope for the rows that meet a condition such as `field = 'age' and ...`."""
    guards: dict[RelationName, Guard] = {}
    for part in _joined_by(exp.And, node):
        if isinstance(part, exp.EQ | exp.In) and not part.find(exp.Query):
            options = part.expressions if isinstance(part, exp.In) else [part.expression]
            if all(option.find(exp.Literal) and not option.find(exp.Column) for option in options):
                texts = tuple(t for option in options if isinstance(t := evaluate(option, scope).constant, str))
                for origin in evaluate(part.this, scope).origins if texts else ():
                    if origin.kind is ValueKind.TEXT and not origin.slot.path and not origin.guard:
                        guards.setdefault(origin.slot.relation, Guard(origin.slot.column, texts))
    return replace(scope, guards={**guards, **scope.guards}) if guards else scope


def _joined_by(connector: type[exp.Connector], node: exp.Expr) -> Iterator[exp.Expr]:
    node = node.unnest()
    if isinstance(node, connector):
        for part in node.flatten():
            yield from _joined_by(connector, part)
    else:
        yield node


def _case(node: exp.Expr, scope: Scope) -> Value:
    subject: exp.Expr | None = None
    if isinstance(node, exp.If):
        branches, default = [(node.this, node.args["true"])], node.args.get("false")
    elif isinstance(node, exp.Case):
        branches = [(branch.this, branch.args["true"]) for branch in node.args["ifs"]]
        subject, default = node.this, node.args.get("default")
    else:
        subject, *rest = node.expressions
        branches, default = list(zip(rest[::2], rest[1::2], strict=False)), rest[-1] if len(rest) % 2 else None
    earlier: list[Condition] = []
    results = []
    for when, then in branches:
        if subject:
            when = exp.EQ(this=subject.copy(), expression=when.copy())
        inner = with_guards(when, scope)
        test = evaluate(when, inner)
        holds = is_true(scope.learnt, test)
        reached = all_of((holds, *earlier[-6:]))
        results.append((reached, evaluate(then, inner).reading(test)))
        earlier.append(negated(holds))
    results.append((all_of(earlier[-12:]), evaluate(default, scope) if default else single(Constant(None))))
    for reached, result in results:
        scope.note(reached, result, filters=False)
    return either(result.only_when(reached) for reached, result in results)


def _coalesce(values: list[Value], scope: Scope) -> Value:
    nulls = [is_null(scope.learnt, value) for value in values]
    results = []
    for at, value in enumerate(values):
        if at and value.reads:
            scope.note(all_of(nulls[:at]), value, filters=False)
        present = [] if at == len(values) - 1 else [negated(nulls[at])]
        results.append(value.only_when(all_of((*nulls[:at], *present))))
    return either(results)


def _predicate(node: exp.Expr, scope: Scope) -> Value | None:
    """The value of an expression that is true or false, or None for any other."""
    learnt, seen = scope.learnt, list[Value]()

    def value(part: exp.Expr) -> Value:
        seen.append(evaluate(part, scope))
        return seen[-1]

    def options(part: exp.Expr) -> list[Value]:
        listed = part.find(exp.Array, exp.Tuple, exp.Query)
        if isinstance(listed, exp.Array | exp.Tuple):
            return [value(option) for option in listed.expressions]
        if listed:
            return [value(listed)]
        array = value(part.expressions[0] if isinstance(part, exp.Anonymous) else part.this)
        if isinstance(array.constant, str):
            return [single(Constant(item.strip(' "'))) for item in array.constant.strip("{}").split(",")]
        return [inside(array, [ELEMENT], scope)]

    right = node.args.get("expression")
    is_quantified = right is not None and function_name(right) in ("any", "all")
    if isinstance(node, exp.And | exp.Or):
        parts = [is_true(learnt, value(part)) for part in _joined_by(type(node), node)]
        found = all_of(parts) if isinstance(node, exp.And) else any_of(parts)
    elif isinstance(node, exp.Not):
        found = negated(is_true(learnt, value(node.this)))
    elif isinstance(node, exp.Is):
        left = value(node.this)
        found = is_null(learnt, left) if isinstance(right, exp.Null) else among(learnt, left, [value(node.expression)])
    elif isinstance(node, exp.EQ | exp.NEQ) and is_quantified:
        found = among(learnt, value(node.this), options(node.expression))
        found = negated(found) if isinstance(node, exp.NEQ) else found
    elif type(node) in _OPERATORS:
        found = compare(learnt, value(node.this), _OPERATORS[type(node)], value(node.expression))
    elif isinstance(node, exp.In):
        listed = node.args.get("query") or node.args.get("unnest") or node.args.get("field")
        found = among(learnt, value(node.this), map(value, [listed] if listed else node.expressions))
    elif isinstance(node, exp.Between):
        left, low, high = value(node.this), value(node.args["low"]), value(node.args["high"])
        found = all_of((compare(learnt, left, ">=", low), compare(learnt, left, "<=", high)))
    elif isinstance(node, exp.Exists):
        found = Unknown(value(node.this).reads)
    elif isinstance(node, _MATCHES) or type(node) in _AROUND:
        left, patterns = value(node.this), options(node.expression) if is_quantified else [value(node.expression)]
        found = any_of([_matches(node, left, pattern, scope) for pattern in patterns])
    elif isinstance(node, exp.ArrayContains):
        found = compare(learnt, inside(value(node.this), [ELEMENT], scope), "=", value(node.expression))
    elif isinstance(node, exp.ArrayContainsAll | exp.ArrayOverlaps):
        found = _contains(value(node.this), value(node.expression), scope)
    elif isinstance(node, exp.JSONBContains):
        found = negated(is_null(learnt, inside(value(node.this), [node.expression.name], scope)))
    else:
        return None
    return boolean(negated(found) if node.args.get("negate") else found, *seen)


def _matches(node: exp.Expr, value: Value, pattern: Value, scope: Scope) -> Condition:
    text = pattern.constant
    if not isinstance(text, str):
        # A text matches itself.
        return compare(scope.learnt, value, "=", pattern)
    if type(node) in _AROUND:
        text = _AROUND[type(node)].format(re.escape(text))
    elif isinstance(node, exp.SimilarTo):
        text = f"^(?:{text.replace('%', '.*')})$"
    elif isinstance(node, exp.Like | exp.ILike):
        text = like_pattern(text)
    return matches(scope.learnt, value, text)


def _contains(whole: Value, part: Value, scope: Scope) -> Condition:
    """`whole @> part`, for arrays and documents."""

    def holds(value: Value, document: Any) -> Condition:
        if isinstance(document, dict):
            return all_of([holds(inside(value, [key], scope), item) for key, item in document.items()])
        if isinstance(document, list):
            return all_of([holds(inside(value, [ELEMENT], scope), item) for item in document[:1]])
        return compare(scope.learnt, value, "=", single(Constant(document)))

    with suppress(ValueError):
        return holds(whole, json.loads(str(part.constant or ""), parse_int=Decimal, parse_float=Decimal))
    return compare(scope.learnt, inside(whole, [ELEMENT], scope), "=", inside(part, [ELEMENT], scope))

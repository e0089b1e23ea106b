"""Translating one expression, by its kind."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, SNOWFLAKE
from datahub_twin.runners.emulated.translation import conditions, paths
from datahub_twin.runners.emulated.translation.calling import called, called_as, is_call
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import alike, wanted
from datahub_twin.runners.emulated.translation.functions import dates, documents, formats
from datahub_twin.runners.emulated.translation.operators import COMPARISONS, SIGNS, binary, chosen
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Scope, missing_column, only
from datahub_twin.runners.emulated.translation.selects import starred
from datahub_twin.runners.emulated.translation.transpiled import transpiled
from datahub_twin.runners.emulated.translation.types import held_as
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    DOCUMENT,
    FLOAT,
    NULL,
    TEXT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    number,
    slots,
    struct,
    text,
)


def value_of(node: exp.Expr, scope: Scope) -> Value:
    try:
        if type(node) in SIGNS:
            return _chain(node, scope)
        if handler := _HANDLERS.get(type(node)):
            return handler(node, scope)
        return called(node, scope) if is_call(node) else transpiled(node, scope)
    except NoEquivalent:
        raise Untranslatable(f"{SIGNS.get(type(node), node.key.upper())} with such arguments") from None


def _chain(node: exp.Expr, scope: Scope) -> Value:
    """Operators in a row are walked in a loop, since macros write hundreds of them."""
    if type(node) in COMPARISONS and isinstance(node.expression, exp.Any | exp.All):
        return conditions.quantified(node, scope)
    links = [node]
    while type(links[-1].this) in SIGNS and type(links[-1].this) not in COMPARISONS:
        links.append(links[-1].this)
    result = scope.value(links[-1].this)
    for link in reversed(links):
        result = binary(scope, SIGNS[type(link)], result, scope.value(link.expression))
    return result


def _literal(node: exp.Literal, scope: Scope) -> Value:
    if node.is_string:
        return text(node.name)
    value = number(node.name)
    if scope.dialect is BIGQUERY and not value.is_integer:
        return Value(f"cast({node.name} as double)", FLOAT, node.name)
    return value


def _negated(node: exp.Neg, scope: Scope) -> Value:
    value = scope.value(node.this)
    if value.kind is Kind.NUMBER and value.constant is not None:
        opposite = value.constant[1:] if value.constant.startswith("-") else f"-{value.constant}"
        return Value(f"(-{value.sql})", value.type, opposite)
    return compose("-{0}", value if value.kind is Kind.INTERVAL else wanted(scope, value, "number", "-"))


def _column(node: exp.Expr, scope: Scope) -> Value:
    parts: list[exp.Expr] = list(node.parts) if isinstance(node, exp.Column) else [node]
    if isinstance(parts[-1], exp.Parameter):
        source = scope.source(scope.name_of(parts[-2])) if len(parts) > 1 else None
        columns, place = source.columns if source else scope.columns, parts[-1].name
        if not place.isdigit():
            raise Untranslatable(f"the variable {place}")
        if not 0 < int(place) <= len(columns):
            raise missing_column(f"${place}")
        return columns[int(place) - 1].value
    if found := paths.named(scope, parts):
        return found
    raise missing_column(".".join(map(scope.name_of, parts)))


def _dot(node: exp.Dot, scope: Scope) -> Value:
    if is_call(node):
        return called(node, scope)
    name = node.expression.name if scope.dialect is SNOWFLAKE else scope.name_of(node.expression)
    return paths.field(scope, scope.value(node.this), name)


def _bracket(node: exp.Bracket, scope: Scope) -> Value:
    if len(node.expressions) != 1:
        raise Untranslatable("a subscript of several parts")
    value, key = scope.value(node.this), scope.value(node.expressions[0])
    return paths.subscript(scope, value, key, first=node.args.get("offset") or 0, safe=bool(node.args.get("safe")))


def _path(node: exp.JSONExtract, scope: Scope) -> Value:
    """`column:a.b[0]`. On a string, Databricks gives a string."""
    if not isinstance(node.expression, exp.JSONPath):
        return transpiled(node, scope)
    value, steps = scope.value(node.this), paths.steps_of(node.expression)
    if scope.dialect is DATABRICKS and value.kind is Kind.TEXT:
        return cast(DATABRICKS, paths.within(documents.parsed(value, safe=True), steps), TEXT)
    for step in steps:
        value = paths.subscript(scope, value, step)
    return value


def _cast(node: exp.Cast, scope: Scope) -> Value:
    only(node, "this", "to", "safe", "format", "requires_string")
    value, to = scope.value(node.this), held_as(scope.dialect, node.to)
    safe = isinstance(node, exp.TryCast) and _says_try(node, scope)
    if pattern := node.args.get("format"):
        return formats.cast_with_format(scope, value, to, scope.value(pattern), safe=safe)
    return cast(scope.dialect, value, to, safe=safe)


def _says_try(node: exp.Cast, scope: Scope) -> bool:
    return bool(node.args.get("safe")) or scope.dialect is not DATABRICKS


def _case(node: exp.Case, scope: Scope) -> Value:
    subject = scope.value(node.this) if node.this else None
    branches = []
    for branch in node.args["ifs"]:
        when = scope.value(branch.this)
        branches.append((binary(scope, "=", subject, when) if subject else when, scope.value(branch.args["true"])))
    return chosen(scope, branches, scope.value(node.args["default"]) if node.args.get("default") else NULL)


def _if(node: exp.If, scope: Scope) -> Value:
    otherwise = scope.value(node.args["false"]) if node.args.get("false") else NULL
    return chosen(scope, [(scope.value(node.this), scope.value(node.args["true"]))], otherwise, "IF")


def _subquery(node: exp.Expr, scope: Scope) -> Value:
    query = scope.query(node)
    if len(query.outputs) != 1:
        raise Rejected("a subquery that stands for a value must have one column")
    output = query.outputs[0]
    return Value(f"({query.sql})", output.type, None, output.type_is_guessed)


def _array(node: exp.Array, scope: Scope) -> Value:
    if len(node.expressions) == 1 and isinstance(node.expressions[0], exp.Select | exp.SetOperation):
        rows = _subquery(node.expressions[0], scope)
        return Value(f"(array{rows.sql})", f"{rows.type}[]")
    values = [scope.value(item) for item in node.expressions]
    if scope.dialect.name in ("snowflake", "redshift"):
        return documents.array_of(scope, values)
    return compose(f"[{slots(len(values))}]", *alike(scope, values, "ARRAY"))


def _struct(node: exp.Expr, scope: Scope) -> Value:
    fields: list[tuple[str, Value]] = []
    for place, item in enumerate(node.expressions, 1):
        content = item.expression if isinstance(item, exp.PropertyEQ) else item
        if content.is_star:
            fields += starred(content, scope)
        elif isinstance(item, exp.PropertyEQ):
            fields.append((item.this.name, scope.value(content)))
        else:
            is_named = isinstance(item, exp.Column | exp.Dot) and isinstance(node, exp.Struct)
            fields.append((item.name if is_named else f"_field_{place}", scope.value(item)))
    if scope.dialect is SNOWFLAKE and isinstance(node, exp.Struct):
        return documents.object_of(scope, [(text(name), value) for name, value in fields], keep_nulls=False)
    return struct(fields)


def _parsed_json(node: exp.ParseJSON, scope: Scope) -> Value:
    return compose("json({0})", scope.value(node.this), type=DOCUMENT)


def _collated(node: exp.Collate, scope: Scope) -> Value:
    value = wanted(scope, scope.value(node.this), "text", "COLLATE")
    ignores_case = any(mark in node.expression.name.lower() for mark in ("ci", "lcase", "insensitive"))
    return compose(f"{{0}} collate {quoted('nocase')}", value) if ignores_case else value


_HANDLERS: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    exp.Literal: _literal,
    **dict.fromkeys((exp.RawString, exp.National), lambda node, _: text(node.name)),
    exp.ByteString: lambda node, _: compose("encode({0})", text(node.name)),
    exp.Null: lambda *_: NULL,
    exp.Boolean: lambda node, _: Value(str(node.this).lower(), BOOLEAN, str(node.this).lower()),
    exp.Paren: lambda node, scope: scope.value(node.this),
    exp.Neg: _negated,
    **dict.fromkeys((exp.Column, exp.Identifier, exp.Parameter), _column),
    exp.Dot: _dot,
    exp.Bracket: _bracket,
    exp.JSONExtract: _path,
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    exp.Case: _case,
    exp.If: _if,
    **dict.fromkeys((exp.Subquery, exp.Select, exp.Union, exp.Except, exp.Intersect), _subquery),
    exp.Array: _array,
    **dict.fromkeys((exp.Struct, exp.Tuple), _struct),
    exp.ParseJSON: _parsed_json,
    exp.Collate: _collated,
    **dict.fromkeys((exp.CurrentUser, exp.SessionUser), lambda _, scope: called_as("current_user", [], scope)),
    **conditions.HANDLERS,
    **dates.HANDLERS,
}

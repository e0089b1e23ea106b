"""The functions that are left to sqlglot, one at a time, with a check that it loses no argument."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types

from datahub_twin.runners.emulated.dialects import REDSHIFT
from datahub_twin.runners.emulated.translation.coercion import note_uncertain, wanted
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.stand_ins import digest, made_up
from datahub_twin.runners.emulated.translation.types import held_as, parsed
from datahub_twin.runners.emulated.translation.values import TEXT, NoEquivalent, Value, compose, spelt

_PLACE = re.compile('"\0(\\d+)"')
_WORDS = (exp.Literal, exp.Var, exp.DataType, exp.JSONPath, exp.Boolean, exp.Null, exp.RawString)
_HOLDERS = (exp.Kwarg, exp.Interval, exp.JSONKeyValue, exp.PropertyEQ)
# What the arguments of those with a syntax of their own must be, in the order of sqlglot's `arg_types`.
_SIGNATURES: dict[type[exp.Expr], str] = {
    exp.Substring: "text integer integer",
    exp.Trim: "text text",
    exp.StrPosition: "text text integer integer",
    exp.Initcap: "text text",
    exp.Overlay: "text text integer integer",
    exp.Pow: "number number",
    exp.Chr: "integer",
    **dict.fromkeys((exp.Ceil, exp.Floor), "number integer"),
    **dict.fromkeys((exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseNot), "integer integer"),
    **dict.fromkeys((exp.BitwiseLeftShift, exp.BitwiseRightShift), "integer integer"),
}


def transpiled(node: exp.Expr, scope: Scope) -> Value:
    if not isinstance(node, exp.Func) and type(node) not in _SIGNATURES:
        raise Untranslatable(f"the expression {node.key.upper()}")
    if isinstance(node, exp.Substring) and scope.dialect is REDSHIFT and node.args.get("start"):
        return scope.value(exp.Anonymous(this="substr", expressions=[each.copy() for each in node.iter_expressions()]))
    name = node.sql_name() if isinstance(node, exp.Func) else node.key.upper()
    shell, values = _hollowed(node, scope, name)
    variable = [value for value in values if not value.is_constant]
    if variable and type(node) not in _SIGNATURES:
        note_uncertain(scope, name, variable)
    with suppress(SqlglotError, NoEquivalent):
        template = shell.sql("duckdb", comments=False, unsupported_level=ErrorLevel.RAISE)
        if len(set(_PLACE.findall(template))) == len(values):
            return compose(template, *values, places=_PLACE)
    scope.context.stand_ins.add(name)
    if variable:
        note_uncertain(scope, name, variable)
    seed, result = digest(shell.sql(comments=False).replace("\0", ""), values), _annotated(shell, scope)
    return made_up(result, seed) if result else replace(made_up(TEXT, seed), type_is_guessed=True)


def operands(node: exp.Expr) -> Iterator[exp.Expr]:
    """The parts of a node that have values, and are no literals."""
    for child in node.iter_expressions():
        if isinstance(child, exp.Identifier) and child.arg_key == "this" and isinstance(node, _HOLDERS):
            continue
        if isinstance(child, _HOLDERS):
            yield from operands(child)
        elif not isinstance(child, _WORDS) and not child.is_number:
            yield child


def annotated_type(function: exp.Expr, scope: Scope) -> str | None:
    """The type that sqlglot knows a function to return, whatever its arguments."""
    return _annotated(function.copy(), scope)


def _hollowed(node: exp.Expr, scope: Scope, name: str) -> tuple[exp.Expr, list[Value]]:
    """A copy with a typed marker in place of each operand, and the operands' values."""
    shell, values = node.copy(), list[Value]()
    wants = dict(zip(type(node).arg_types, _SIGNATURES.get(type(node), "").split(), strict=False))
    for operand in list(operands(shell)):
        value = wanted(scope, scope.value(operand), wants.get(operand.arg_key or "", "any"), name)
        marker = exp.column(f"\0{len(values)}", quoted=True)
        marker.type = parsed(value.type).copy()
        operand.replace(marker)
        values.append(value)
    return shell, values


def _annotated(shell: exp.Expr, scope: Scope) -> str | None:
    with suppress(SqlglotError, Untranslatable):
        if found := annotate_types(shell, dialect=scope.dialect.sqlglot, overwrite_types=False).type:
            return spelt(held_as(scope.dialect, found))
    return None

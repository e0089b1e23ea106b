"""Translating a call: by Twin's own table, else through sqlglot, else with a stand-in."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from datahub_twin.runners.emulated.translation.calls import Call
from datahub_twin.runners.emulated.translation.coercion import note_uncertain
from datahub_twin.runners.emulated.translation.functions import FUNCTIONS, result_type
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.stand_ins import digest, made_up
from datahub_twin.runners.emulated.translation.transpiled import annotated_type, operands, transpiled
from datahub_twin.runners.emulated.translation.values import TEXT, NoEquivalent, Value, compose
from datahub_twin.runners.emulated.translation.windows import WRAPPERS, has_window, modifiers_of, unwrapped


def is_call(node: exp.Expr) -> bool:
    """Whether it is a call that sqlglot does not translate alone."""
    if isinstance(node, exp.Dot):
        return isinstance(unwrapped(node.expression), exp.Func)
    return isinstance(node, (exp.Anonymous, exp.AggFunc, exp.SafeFunc, exp.NetFunc, *WRAPPERS))


def called(node: exp.Expr, scope: Scope) -> Value:
    core, prefix, safe = unwrapped(node), "", False
    while isinstance(core, exp.SafeFunc | exp.NetFunc | exp.Dot):
        if isinstance(core, exp.Dot):
            prefix += "".join(f"{part.name}." for part in core.this.find_all(exp.Identifier, bfs=False))
            core = core.expression
        else:
            safe, prefix = safe or isinstance(core, exp.SafeFunc), prefix + ("net." if core.key == "netfunc" else "")
            core = core.this
        if isinstance(core, WRAPPERS) and isinstance(node, exp.Dot | exp.SafeFunc):
            node, core = core, unwrapped(core)
    is_anonymous = isinstance(core, exp.Anonymous)
    if not (is_anonymous or prefix or isinstance(core, exp.AggFunc) or isinstance(node, WRAPPERS)):
        return compose("try({0})", transpiled(core, scope))
    name = (prefix + (core.name if is_anonymous else _name_of(core))).lower().removeprefix("pg_catalog.")
    functions = FUNCTIONS.get((scope.dialect.name, name), ())
    is_aggregate = isinstance(core, exp.AggFunc) or any(function.is_aggregate for function in functions)
    if has_window(node):
        scope = replace(scope, is_in_window=True)
    elif is_aggregate:
        scope = replace(scope, aliases_go_first=False)
    modifiers, arguments = modifiers_of(
        node, core.expressions if is_anonymous else list(core.iter_expressions()), scope
    )
    call = Call(name, arguments, scope, modifiers, safe or name.startswith("try_"))
    return _translated(call) or _stood_in(call, core, is_aggregate=is_aggregate or isinstance(node, WRAPPERS))


def called_as(name: str, arguments: Sequence[exp.Expr], scope: Scope) -> Value:
    if found := _translated(Call(name, arguments, scope)):
        return found
    raise Untranslatable(f"{name.upper()} with such arguments")


def _translated(call: Call) -> Value | None:
    """The first translation that takes the arguments and leaves none of them out."""
    for function in FUNCTIONS.get((call.dialect.name, call.name), ()):
        with suppress(NoEquivalent):
            result = function.body(call)
            parts = [value.sql for value in call.read.values() if value and not value.is_constant]
            if len(call.read) == len(call) and all(part in result.sql for part in (*parts, *call.modifiers.parts)):
                return result
    return None


def _stood_in(call: Call, core: exp.Expr, *, is_aggregate: bool) -> Value:
    scope, shown = call.scope, call.name.upper()
    values = [key.value for key in call.modifiers.order]
    for place, node in enumerate(call.nodes):
        if isinstance(node, exp.Lambda):
            raise Untranslatable(f"{shown} with a lambda")
        if isinstance(node, exp.Star | exp.Column) and node.is_star:
            values += [value for _, value in scope.context.starred(node, scope)]
        elif place not in call.read:
            values += [scope.value(part) for part in operands(exp.Paren(this=node.copy()))]
        elif value := call.read[place]:
            values.append(value)
    seed = digest(call.name, [*values, *filter(None, [call.modifiers.limit])])
    if is_aggregate:
        seed = compose("{0} % 999983", replace(call.modifiers, order=()).apply("sum({0})", seed))
    scope.context.stand_ins.add(shown)
    # Nothing is known of the types that it takes.
    if variable := [value for value in values if not value.is_constant]:
        note_uncertain(scope, shown, variable)
    type = result_type(scope.dialect, call.name) or annotated_type(core, scope)
    return made_up(type, seed) if type else replace(made_up(TEXT, seed), type_is_guessed=True)


def _name_of(function: exp.Expr) -> str:
    return function.sql_name() if isinstance(function, exp.Func) else function.key

"""What may stand around an aggregate's arguments: DISTINCT, ORDER BY, FILTER, OVER and the like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from datahub_twin.runners.emulated.translation.coercion import wanted
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Scope, only
from datahub_twin.runners.emulated.translation.values import Value, compose

WRAPPERS = (exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_WITHIN = (exp.Limit, exp.Order, exp.IgnoreNulls, exp.RespectNulls, exp.HavingMax)


@dataclass(frozen=True)
class Key:
    """One term of an ORDER BY."""

    value: Value
    direction: str

    @property
    def sql(self) -> str:
        return f"{self.value.sql} {self.direction}"


@dataclass(frozen=True)
class Modifiers:
    distinct: bool = False
    ignore_nulls: bool = False
    order: tuple[Key, ...] = ()
    limit: Value | None = None
    condition: Value | None = None
    window: str | None = None
    """What stands between the brackets after OVER."""
    has_frame: bool = False

    @property
    def parts(self) -> list[str]:
        """The SQL of each that may read a column."""
        values = [*(key.value for key in self.order), self.limit, self.condition]
        return [*(value.sql for value in values if value and not value.is_constant), self.window or ""]

    def keeping(self, condition: Value) -> "Modifiers":
        both = compose("{0} and {1}", self.condition, condition) if self.condition else condition
        return replace(self, condition=both)

    def apply(self, template: str, *values: Value, skips_nulls: bool = False) -> Value:
        """Return one call of an aggregate or a window function, such as `sum({0})`, with these around it."""
        type = compose(f"{template} over ()", *values).type
        function, _, arguments = template.removesuffix(")").partition("(")
        inside = compose(arguments, *values, type="").sql[1:-1]
        order = [key.sql for key in self.order if not key.value.is_constant]
        sql = f"{function}({'distinct ' if self.distinct else ''}{inside}"
        sql += f" order by {', '.join(order)}" if order else ""
        sql += " ignore nulls)" if skips_nulls else ")"
        sql += f" filter (where {self.condition.sql})" if self.condition else ""
        sql += f" over ({self.window})" if self.window is not None else ""
        return Value(f"cast({sql} as {type})" if function in ("sum", "count_if", "bit_xor") else f"({sql})", type)


def unwrapped(node: exp.Expr) -> exp.Expr:
    while isinstance(node, WRAPPERS):
        node = node.this
    return node


def has_window(node: exp.Expr) -> bool:
    return isinstance(node, exp.Window) or (isinstance(node, WRAPPERS) and has_window(node.this))


def modifiers_of(node: exp.Expr, arguments: Sequence[exp.Expr], scope: Scope) -> tuple[Modifiers, list[exp.Expr]]:
    """Read those around a call and among its arguments, and return them with the bare arguments."""
    found, bare = Modifiers(), list[exp.Expr]()
    while isinstance(node, WRAPPERS):
        found, node = _with(found, node, scope), node.this
    for argument in arguments:
        while isinstance(argument, _WITHIN):
            found, argument = _with(found, argument, scope), argument.this
        if isinstance(argument, exp.Distinct):
            inner, parts = modifiers_of(exp.null(), argument.expressions, scope)
            found = replace(found, distinct=True, ignore_nulls=found.ignore_nulls or inner.ignore_nulls)
            found = replace(found, order=found.order or inner.order, limit=found.limit or inner.limit)
            bare += parts
        else:
            bare.append(argument)
    return found, bare


def direction_of(ordered: exp.Expr) -> str:
    """sqlglot has already put in where the dialect sorts nulls."""
    only(ordered, "this", "desc", "nulls_first")
    direction = "desc" if ordered.args.get("desc") else "asc"
    return f"{direction} nulls {'first' if ordered.args.get('nulls_first') else 'last'}"


def _with(found: Modifiers, node: exp.Expr, scope: Scope) -> Modifiers:
    match node:
        case exp.Window():
            parts = _window_parts(node, scope)
            return replace(found, window=_window(parts, scope), has_frame="spec" in parts)
        case exp.Filter():
            return found.keeping(wanted(scope, scope.value(node.expression.this), "boolean", "FILTER"))
        case exp.WithinGroup():
            return replace(found, order=_keys(node.expression, scope))
        case exp.Order():
            return replace(found, order=_keys(node, scope))
        case exp.Limit():
            return replace(found, limit=scope.value(node.expression))
        case exp.HavingMax():
            direction = "desc nulls last" if node.args.get("max") else "asc nulls last"
            return replace(found, order=(Key(scope.value(node.expression), direction),))
    return replace(found, ignore_nulls=isinstance(node, exp.IgnoreNulls))


def _keys(order: exp.Expr, scope: Scope) -> tuple[Key, ...]:
    return tuple(Key(scope.value(term.this), direction_of(term)) for term in order.expressions)


def _window_parts(window: exp.Expr, scope: Scope) -> dict[str, list[exp.Expr]]:
    """Its own parts, over those of the named window that it builds on."""
    only(window, "this", "partition_by", "order", "spec", "alias", "over")
    parts = {}
    if base := window.args.get("alias"):
        named = scope.windows.get(base.name.lower())
        if named is None or named is window:
            raise Rejected(f'window "{base.name}" does not exist')
        parts = _window_parts(named, scope)
    for part in ("partition_by", "order", "spec"):
        if given := window.args.get(part):
            parts[part] = given if isinstance(given, list) else [given]
    return parts


def _window(parts: dict[str, list[exp.Expr]], scope: Scope) -> str:
    clauses = []
    if "partition_by" in parts:
        clauses.append(f"partition by {', '.join(scope.value(part).sql for part in parts['partition_by'])}")
    if "order" in parts:
        clauses.append(f"order by {', '.join(key.sql for key in _keys(parts['order'][0], scope))}")
    for spec in parts.get("spec", ()):
        only(spec, "kind", "start", "start_side", "end", "end_side")
        clauses.append(f"{spec.text('kind')} between {_bound(spec, 'start', scope)} and {_bound(spec, 'end', scope)}")
    return " ".join(clauses)


def _bound(spec: exp.Expr, end: str, scope: Scope) -> str:
    bound = spec.args.get(end) or "CURRENT ROW"
    if isinstance(bound, exp.Expr):
        bound = scope.value(bound).sql
    elif bound.upper() not in ("UNBOUNDED", "CURRENT ROW"):
        raise Untranslatable(f"a window frame that ends at {bound}")
    return f"{bound} {spec.text(f'{end}_side')}".rstrip()

"""A FROM clause: its sources, joined from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import SNOWFLAKE
from datahub_twin.runners.emulated.translation.coercion import alike, united_type, wanted
from datahub_twin.runners.emulated.translation.operators import binary
from datahub_twin.runners.emulated.translation.pivots import pivoted
from datahub_twin.runners.emulated.translation.scopes import Column, Scope, only, selecting
from datahub_twin.runners.emulated.translation.sources import Item, item_of, of_query
from datahub_twin.runners.emulated.translation.table_functions import generated_rows, is_table_function
from datahub_twin.runners.emulated.translation.values import compose


def from_clause(select: exp.Expr, scope: Scope) -> tuple[Scope, str]:
    """The scope with the clause's sources, and what follows the word FROM."""
    clause = select.args.get("from_")
    scope, sql = joined(clause.this, scope) if clause else (scope, "")
    # sqlglot keeps the two apart. A view that reads what a later join brings must come after it.
    steps = [*(select.args.get("laterals") or ()), *(select.args.get("joins") or ())]
    for step in sorted(steps, key=_position):
        join = step if isinstance(step, exp.Join) else None
        scope, sql = _join(join, step.this if join else step, scope, sql or "(select 1)", select)
    return scope, sql


def joined(node: exp.Expr, scope: Scope) -> tuple[Scope, str]:
    """The same for one source, with the joins that it holds within its brackets."""
    scope, sql, _ = _source(node, scope)
    return scope, sql


def with_generators(items: Sequence[exp.Expr], scope: Scope, sql: str) -> tuple[dict[int, list[Column]], Scope, str]:
    """Join each `explode` of a select list as a source, and return its columns by the place of its item."""
    generated = {}
    for place, item in enumerate(items):
        function = item.this if isinstance(item, exp.Alias | exp.Aliases) else item
        if is_table_function(function, scope):
            rows = of_query(generated_rows(function, scope), None, scope)
            generated[place] = list(rows.source.columns)
            for i, name in enumerate(_aliases_of(item)[: len(generated[place])]):
                generated[place][i] = Column(scope.name_of(name), generated[place][i].value)
            sql = f"{sql or '(select 1)'} cross join {rows.sql}"
            scope = replace(scope, sources=(*scope.sources, rows.source))
    return generated, scope, sql


def _aliases_of(item: exp.Expr) -> list[exp.Expr]:
    if isinstance(item, exp.Alias):
        return [item.args["alias"]]
    return item.expressions if isinstance(item, exp.Aliases) else []


def _source(node: exp.Expr, scope: Scope) -> tuple[Scope, str, Item | None]:
    item: Item | None = None
    if _holds_sources(node) and not node.alias and not node.args.get("pivots"):
        scope, sql = joined(node.this, scope)
        sql = f"({sql})" if node.this.args.get("joins") else sql
    else:
        item = _as_one(node, scope) if _holds_more_than_a_table(node) else item_of(node, scope)
        for pivot in node.args.get("pivots") or ():
            item = pivoted(item, pivot, scope)
        scope, sql = scope.adding(item.source), item.sql
    for join in node.args.get("joins") or ():
        scope, sql = _join(join, join.this, scope, sql, None)
        item = None
    return scope, sql, item


def _holds_sources(node: exp.Expr) -> bool:
    """Whether these are brackets around a part of a FROM clause, and not around a query."""
    if not isinstance(node, exp.Subquery):
        return False
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins") or inner.args.get("pivots")) or _holds_sources(inner)
    return isinstance(inner, exp.Table | exp.Unnest)


def _holds_more_than_a_table(node: exp.Expr) -> bool:
    if not _holds_sources(node):
        return False
    inner = node.this
    return not isinstance(inner, exp.Table) or bool(inner.args.get("joins") or inner.args.get("pivots"))


def _as_one(node: exp.Expr, scope: Scope) -> Item:
    """`(a join b using (id)) as both` is `(select * from a join b using (id)) as both`."""
    within, sql = joined(node.this, replace(scope, sources=(), columns=()).inner())
    return of_query(selecting(within.columns, f"from {sql}"), node.args.get("alias"), scope)


def _join(join: exp.Join | None, node: exp.Expr, left: Scope, sql: str, select: exp.Expr | None) -> tuple[Scope, str]:
    join = join or exp.Join()
    only(join, "this", "on", "using", "side", "kind", "method", "match_condition", "hint", "pivots", "directed")
    scope, right, item = _source(node, left)
    if item is None and node.args.get("joins"):
        right = f"({right})"
    added = scope.columns[len(left.columns) :]
    names = [
        scope.name_of(name.this if isinstance(name, exp.Column) else name) for name in join.args.get("using") or ()
    ]
    if join.method == "NATURAL":
        names = [name for name, _ in left.columns if scope.matching(name, added)]
    conditions = [binary(scope, "=", scope.required(n, left.columns), scope.required(n, added)).sql for n in names]
    within = _with_aliases(scope, select)
    for part in ("on", "match_condition"):
        if given := join.args.get(part):
            conditions.append(wanted(scope, within.value(given), "boolean", "ON").sql)
    condition, words = " and ".join(conditions) or "true", join.side.lower()
    if join.kind in ("SEMI", "ANTI"):
        return left, f"{sql} {join.kind.lower()} join {right} on {condition}"
    if join.method == "ASOF":
        words = "asof left"
    if item and item.is_lateral and words == "left":
        # DuckDB takes only the plainest conditions on an outer join with rows that depend on the left side.
        right, condition = f"(select * from {right} where {condition}) as {item.source.alias}", "true"
    sql += f" {words} join {right} on {condition}" if words or conditions else f" cross join {right}"
    if names:
        scope = replace(scope, columns=_merged(names, left.columns, added, join.side, scope))
    for pivot in join.args.get("pivots") or ():
        whole = pivoted(Item(sql, replace(scope.sources[-1], columns=scope.columns)), pivot, scope)
        scope, sql = replace(scope, sources=(whole.source,), columns=whole.source.columns), whole.sql
    return scope, sql


def _with_aliases(scope: Scope, select: exp.Expr | None) -> Scope:
    """Snowflake lets a join's condition name an alias of the select list."""
    if select is None or scope.dialect is not SNOWFLAKE:
        return scope
    for item in select.expressions:
        if isinstance(item, exp.Alias):
            aliases = dict(scope.aliases)
            aliases.setdefault(scope.name_of(item.args["alias"]), partial(scope.value, item.this))
            scope = replace(scope, aliases=aliases)
    return scope


def _merged(
    names: Sequence[str], left: Sequence[Column], right: Sequence[Column], side: str, scope: Scope
) -> tuple[Column, ...]:
    """What `*` stands for after USING: each shared column once, and then the others."""
    shared = []
    for name in names:
        first, second = scope.required(name, left), scope.required(name, right)
        if side == "FULL":
            both = alike(scope, [first, second], "USING")
            first = compose("coalesce({0}, {1})", *both, type=united_type(both))
        shared.append(Column(name, second if side == "RIGHT" else first))
    keys = {scope.key(name) for name in names}
    return (*shared, *(column for column in (*left, *right) if scope.key(column.name) not in keys))


def _position(node: exp.Expr) -> int:
    return min(
        (int(name.meta["start"]) for name in node.find_all(exp.Identifier) if "start" in name.meta), default=1 << 60
    )

"""One SELECT, clause by clause."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation import paths
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import wanted
from datahub_twin.runners.emulated.translation.joins import from_clause, with_generators
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Query, Scope, missing_column, only, selecting
from datahub_twin.runners.emulated.translation.values import INTEGER, Kind, Value, struct
from datahub_twin.runners.emulated.translation.windows import direction_of, unwrapped

_CLAUSES = ["expressions", "with_", "from_", "joins", "laterals", "where", "group", "having", "qualify", "windows"]
_CLAUSES += ["distinct", "kind", "order", "limit", "offset", "exclude"]
# These say only how the work is spread over machines.
_WITHOUT_MEANING = ("hint", "distribute", "cluster", "sort")
_GROUPINGS: dict[type[exp.Expr], str] = {
    exp.Rollup: "rollup",
    exp.Cube: "cube",
    exp.GroupingSets: "grouping sets",
    exp.Tuple: "",
}


def selected(node: exp.Select, scope: Scope) -> Query:
    only(node, *_CLAUSES, *_WITHOUT_MEANING)
    dialect = scope.dialect
    scope, source = from_clause(node, scope)
    windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
    generated, scope, source = with_generators(node.expressions, scope, source)
    scope = replace(scope, windows=windows, earlier_windows=[])
    columns, aliases = _select_list(node, generated, scope)
    with_aliases = replace(scope, aliases=aliases)
    aliases_first = replace(with_aliases, aliases_go_first=True)
    where = _condition(node, "where", with_aliases if dialect in (SNOWFLAKE, REDSHIFT) else scope)
    clauses = [
        _grouping(node, columns, aliases_first if dialect is BIGQUERY else with_aliases),
        _condition(node, "having", aliases_first),
        _condition(node, "qualify", aliases_first if dialect is BIGQUERY else with_aliases),
        ending(node, columns, with_aliases if dialect is REDSHIFT else aliases_first),
    ]
    if distinct := node.args.get("distinct"):
        only(distinct)
    if scope.earlier_windows and node.args.get("group"):
        raise Untranslatable("a window over another window's result, beside GROUP BY")
    rows = _with_earlier_windows(f"from {source} {where}" if source else where, scope)
    query = selecting(columns, " ".join(filter(None, [rows, *clauses])), distinct=bool(distinct))
    if node.args.get("kind") == "STRUCT":
        row = struct(output.read_from("fields") for output in query.outputs)
        query = selecting([Column("value", row)], f"from ({query.sql}) as fields")
    return replace(query, is_one_value=bool(node.args.get("kind")))


def starred(node: exp.Expr, scope: Scope) -> list[Column]:
    """The columns that `*`, `t.*` or `value.*` stands for, after EXCEPT, REPLACE, RENAME and ILIKE."""
    star = node.expression if isinstance(node, exp.Dot) else node.this if isinstance(node, exp.Column) else node
    only(star, "except_", "replace", "rename", "ilike")
    columns = list(_all_of(node, scope))
    if pattern := star.args.get("ilike"):
        like = re.escape(pattern.name).replace("%", ".*").replace("_", ".")
        columns = [column for column in columns if re.fullmatch(like, column.name, re.I)]
    columns = _without(columns, star.args.get("except_") or (), scope)
    for item in star.args.get("replace") or ():
        place = _place_of(item.args["alias"], columns, scope)
        columns[place] = Column(columns[place].name, scope.value(item.this))
    for item in star.args.get("rename") or ():
        place = _place_of(item.this.this, columns, scope)
        columns[place] = Column(scope.name_of(item.args["alias"]), columns[place].value)
    return columns


def ending(node: exp.Expr, columns: Sequence[Column], scope: Scope) -> str:
    """ORDER BY, LIMIT and OFFSET."""
    clauses = []
    if order := node.args.get("order"):
        terms = (f"{_term(term.this, columns, scope, by_name=True)} {direction_of(term)}" for term in order.expressions)
        clauses.append(f"order by {', '.join(terms)}")
    if limit := node.args.get("limit"):
        only(limit, "expression", "count", "direction", "limit_options")
        only(limit.args.get("limit_options") or exp.LimitOptions(), "rows")
        count = limit.args.get("expression") or limit.args.get("count") or exp.Literal.number(1)
        if count.name.lower() != "all":
            clauses.append(f"limit {scope.value(count).sql}")
    if offset := node.args.get("offset"):
        clauses.append(f"offset {scope.value(offset.expression).sql}")
    return " ".join(clauses)


def _with_earlier_windows(rows: str, scope: Scope) -> str:
    """Each source goes through as a struct of its own name, so that `source.column` means the same after it."""
    kept = [source.alias for source in scope.sources]
    for place, window in enumerate(scope.earlier_windows or ()):
        rows = f"from (select {', '.join([*kept, window.sql])} as window_{scope.depth}_{place} {rows})"
        kept = ["*"]
    return rows


def _select_list(
    node: exp.Select, generated: dict[int, list[Column]], scope: Scope
) -> tuple[list[Column], dict[str, Callable[[], Value]]]:
    """The columns, and those of them that later clauses can name. `generated` has those of each `explode`."""
    columns, aliases = list[Column](), dict[str, Callable[[], Value]]()
    # Only BigQuery keeps an item from reading the aliases before it. In the others, a column goes before an alias.
    within = scope if scope.dialect is BIGQUERY else replace(scope, aliases=aliases)
    for place, item in enumerate(node.expressions):
        if place in generated:
            columns += generated[place]
        elif isinstance(item, exp.Star | exp.Column | exp.Dot) and item.is_star:
            columns += starred(item, within)
        else:
            value = within.value(item.this if isinstance(item, exp.Alias) else item)
            columns.append(Column(_output_name(item, len(columns), scope), value))
            aliases.setdefault(scope.key(columns[-1].name), partial(replace, value))
    columns = _without(columns, node.args.get("exclude") or (), scope)
    if not columns:
        raise Rejected("the query has no columns", "42601")
    return [Column(name, _as_stored(value, scope)) for name, value in columns], aliases


def _as_stored(value: Value, scope: Scope) -> Value:
    if value.is_integer and scope.dialect in (SNOWFLAKE, BIGQUERY):
        return cast(scope.dialect, value, INTEGER)
    return value


def _output_name(item: exp.Expr, place: int, scope: Scope) -> str:
    if isinstance(item, exp.Alias):
        return scope.name_of(item.args["alias"])
    bare = item.unnest() if isinstance(item, exp.Paren) else item
    while isinstance(bare, exp.Cast) and scope.dialect in (REDSHIFT, DATABRICKS):
        bare = bare.this
    if isinstance(bare, exp.Column | exp.Dot):
        return scope.name_of(bare.this if isinstance(bare, exp.Column) else bare.expression)
    if scope.dialect is BIGQUERY:
        return f"f{place}_"
    if scope.dialect is REDSHIFT:
        function = unwrapped(bare).name.lower() if isinstance(unwrapped(bare), exp.Anonymous) else "?column?"
        return f"{function}{place or ''}"
    if isinstance(bare, exp.JSONExtract) and scope.dialect is DATABRICKS:
        return str(bare.expression.expressions[-1].this)
    written = item.sql(scope.dialect.sqlglot, comments=False, normalize_functions=False)
    return written.upper() if scope.dialect is SNOWFLAKE else written


def _all_of(node: exp.Expr, scope: Scope) -> Sequence[Column]:
    if isinstance(node, exp.Dot):
        return paths.fields(scope, scope.value(node.this))
    if not isinstance(node, exp.Column) or len(node.parts) == 1:
        return scope.columns
    parts = node.parts[:-1]
    level: Scope | None = scope
    while level:
        source = level.source(scope.name_of(parts[-1]))
        if source and (len(parts) == 1 or not level.source(scope.name_of(parts[0]))):
            return source.columns
        level = level.outer
    if found := paths.named(scope, parts):
        return paths.fields(scope, found)
    raise missing_column(f"{scope.name_of(parts[-1])}.*")


def _without(columns: list[Column], left_out: Sequence[exp.Expr], scope: Scope) -> list[Column]:
    for item in left_out:
        if not isinstance(item, exp.Column) or (item.table and not scope.source(scope.name_of(item.args["table"]))):
            raise Untranslatable("EXCEPT of a struct's field")
        gone = scope.key(columns[_place_of(item.this, columns, scope)].name)
        value = scope.value(item) if item.table else None
        columns = [c for c in columns if scope.key(c.name) != gone or value not in (None, c.value)]
    return columns


def _place_of(name: exp.Expr, columns: Sequence[Column], scope: Scope) -> int:
    places = scope.matching(scope.name_of(name), [(column.name, place) for place, column in enumerate(columns)])
    if not places:
        raise missing_column(scope.name_of(name))
    return places[0]


def _condition(node: exp.Expr, clause: str, scope: Scope) -> str:
    found = node.args.get(clause)
    return f"{clause} {wanted(scope, scope.value(found.this), 'boolean', clause.upper()).sql}" if found else ""


def _grouping(node: exp.Expr, columns: Sequence[Column], scope: Scope) -> str:
    group = node.args.get("group")
    if not group:
        return ""
    only(group, "expressions", "rollup", "cube", "grouping_sets", "all")
    if group.args.get("all") and not group.expressions:
        return "group by all"
    terms = [_group(item, columns, scope) for item in group.expressions]
    for item in (item for part in ("rollup", "cube", "grouping_sets") for item in group.args.get(part) or ()):
        # `GROUP BY a, b WITH ROLLUP` lists them before.
        terms = [*terms, _group(item, columns, scope)] if item.expressions else [f"{item.key} ({', '.join(terms)})"]
    return f"group by {', '.join(terms)}"


def _group(node: exp.Expr, columns: Sequence[Column], scope: Scope) -> str:
    if type(node) in _GROUPINGS:
        return f"{_GROUPINGS[type(node)]} ({', '.join(_group(item, columns, scope) for item in node.expressions)})"
    return _term(node, columns, scope, by_name=False)


def _term(node: exp.Expr, columns: Sequence[Column], scope: Scope, *, by_name: bool) -> str:
    """A term of GROUP BY or ORDER BY. One that is also a column of the result is given by its number."""
    if node.is_int:
        return node.name
    if isinstance(node, exp.Var) and node.name.lower() == "all":
        return "all"
    if by_name and isinstance(node, exp.Column) and not node.table:
        places = scope.matching(scope.name_of(node.this), [(name, i) for i, (name, _) in enumerate(columns, 1)])
        if places:
            return str(places[0])
    value = scope.value(node)
    if (value.is_constant or "(select " in value.sql) and (
        place := next((i for i, column in enumerate(columns, 1) if column.value == _as_stored(value, scope)), None)
    ):
        return str(place)
    return (
        f"cast({value.sql} as {'varchar' if value.kind is Kind.NULL else value.type})"
        if value.is_constant
        else value.sql
    )

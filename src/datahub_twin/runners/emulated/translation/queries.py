"""Whole queries: WITH, set operations, and what orders and limits their rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.dialects import SNOWFLAKE
from datahub_twin.runners.emulated.translation.coercion import alike, united_type
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Query, Scope, Source, only, outputs_of, selecting
from datahub_twin.runners.emulated.translation.selects import ending, selected
from datahub_twin.runners.emulated.translation.sources import renamed
from datahub_twin.runners.emulated.translation.values import NULL, NoEquivalent, Value

_ENDING = ("order", "limit", "offset")


def query_of(node: exp.Expr, outer: Scope) -> Query:
    scope, prefix = with_ctes(node, outer.inner())
    if isinstance(node, exp.Select):
        query = selected(node, scope)
    elif isinstance(node, exp.SetOperation):
        query = _ended(node, _combined(node, scope), scope)
    elif isinstance(node, exp.Subquery | exp.Paren):
        only(node, "this", "alias", "with_", "pivots", "joins", "sample", "laterals", *_ENDING)
        query = _ended(node, scope.query(node.this), scope)
    elif isinstance(node, exp.Values):
        query = _listed(node, scope)
    else:
        raise Untranslatable(f"{node.key.upper()} in place of a query")
    if prefix and query.sql.startswith("with "):
        return replace(query, sql=f"{prefix}select * from ({query.sql})")
    return replace(query, sql=prefix + query.sql)


def with_ctes(node: exp.Expr, scope: Scope) -> tuple[Scope, str]:
    """The scope in which a statement's CTEs are known, and its WITH clause."""
    clause = node.args.get("with_")
    if not clause:
        return scope, ""
    only(clause, "expressions", "recursive")
    written, is_recursive = [], False
    for place, cte in enumerate(clause.expressions):
        name = scope.name_of(cte.args["alias"].this)
        # No CTE may hide a table, or another CTE, from a name that the warehouse would find it by.
        stored = quoted(f"{name}_cte_{scope.depth}_{place}")
        try:
            if (clause.args.get("recursive") or scope.dialect is SNOWFLAKE) and _reads_itself(cte, name):
                query, is_recursive = _recursive(cte, stored, scope), True
            else:
                query = renamed(scope.query(cte.this), cte.args["alias"], scope)
        except Rejected as error:
            if scope.dialect is not SNOWFLAKE:
                raise
            # Snowflake's documentation does not say whether it checks a CTE that nothing reads.
            scope.context.uncertain.add(f"the CTE {name}, which nothing reads and in which {error}")
            scope = _knowing(scope, name, partial(_raise, error))
            continue
        written.append(f"{stored} as ({query.sql})")
        scope = _knowing(scope, name, partial(replace, query, sql=stored))
    return scope, f"with {'recursive ' if is_recursive else ''}{', '.join(written)} " if written else ""


def _knowing(scope: Scope, name: str, query: Callable[[], Query]) -> Scope:
    return replace(scope, ctes={**scope.ctes, scope.key(name): query})


def _raise(error: Rejected) -> Query:
    raise error


def _reads_itself(cte: exp.Expr, name: str) -> bool:
    body = cte.this.unnest()
    tables = body.expression.find_all(exp.Table) if isinstance(body, exp.Union) else ()
    return any(not table.db and table.name.lower() == name.lower() for table in tables)


def _recursive(cte: exp.Expr, stored: str, scope: Scope) -> Query:
    body, alias = cte.this.unnest(), cte.args["alias"]
    only(body, "this", "expression", "distinct")
    first, name = renamed(scope.query(body.this), alias, scope), scope.name_of(alias.this)
    # The first rows fix the types, so those that are null there take theirs from a first look at the step.
    for _ in range(2):
        step = _knowing(scope, name, partial(replace, first, sql=stored)).query(body.expression)
        first, step = _aligned([first, step], scope, "UNION", exact=True)
    return replace(first, sql=f"({first.sql}) union {'' if body.args.get('distinct') else 'all '}({step.sql})")


def _combined(node: exp.SetOperation, scope: Scope) -> Query:
    """A row of unions is walked in a loop, since macros write hundreds of them."""
    links = [node]
    while isinstance(left := links[-1].this, exp.SetOperation) and _continues(left, node):
        links.append(left)
    for link in links:
        only(link, "this", "expression", "distinct", "by_name", "with_", "side", "kind", *_ENDING)
    branches = [scope.query(links[-1].this), *(scope.query(link.expression) for link in reversed(links))]
    if node.args.get("by_name"):
        branches = _by_name(branches, node, scope)
    first, *others = _aligned(branches, scope, "UNION")
    sql = f"({first.sql})"
    for link, branch in zip(reversed(links), others, strict=True):
        sql += f" {link.key} {'' if link.args.get('distinct') else 'all '}({branch.sql})"
    return replace(first, sql=sql)


def _continues(left: exp.Expr, node: exp.Expr) -> bool:
    is_alike = all(left.args.get(part) == node.args.get(part) for part in ("by_name", "side", "kind"))
    return is_alike and not any(left.args.get(part) for part in ("with_", *_ENDING))


def _by_name(branches: Sequence[Query], node: exp.SetOperation, scope: Scope) -> list[Query]:
    names = [{scope.key(output.name): output.name for output in branch.outputs} for branch in branches]
    kept = {key: name for each in names for key, name in each.items()}
    if node.side == "LEFT":
        kept = names[0]
    elif node.kind == "INNER":
        kept = {key: name for key, name in kept.items() if all(key in each for each in names)}
    elif not (node.side or node.kind or scope.dialect is SNOWFLAKE) and any(len(each) < len(kept) for each in names):
        raise Rejected("the queries that are united by name have different columns")
    return [
        _from(branch, [Column(name, scope.one(name, _columns(branch)) or NULL) for name in kept.values()])
        for branch in branches
    ]


def _aligned(branches: Sequence[Query], scope: Scope, place: str, *, exact: bool = False) -> list[Query]:
    """The same queries, with types that can be united. Each says that it has the united types."""
    if len({len(branch.outputs) for branch in branches}) > 1:
        raise Rejected("the queries that are united have different numbers of columns", "42601")
    before = [_columns(branch) for branch in branches]
    by_place = [alike(scope, [column.value for column in same], place) for same in zip(*before, strict=True)]
    types = [_united(values) for values in by_place]
    outputs = outputs_of([Column(name, Value("", type)) for (name, _), type in zip(before[0], types, strict=True)])
    aligned = []
    for branch, columns, values in zip(branches, before, zip(*by_place, strict=True), strict=True):
        after = [
            Column(name, Value(f"cast({value.sql} as {type})", type) if _differs(value, type, exact) else value)
            for (name, _), value, type in zip(columns, values, types, strict=True)
        ]
        sql = branch.sql if after == columns else _from(branch, after).sql
        aligned.append(replace(branch, sql=sql, outputs=outputs))
    return aligned


def _differs(value: Value, type: str, exact: bool) -> bool:
    return value.type != type and (exact or value is NULL)


def _united(values: Sequence[Value]) -> str:
    try:
        return united_type(values)
    except NoEquivalent:
        raise Untranslatable("a UNION of such types") from None


def _columns(query: Query) -> list[Column]:
    return [output.read_from("branch") for output in query.outputs]


def _from(query: Query, columns: Sequence[Column]) -> Query:
    return selecting(columns, f"from ({query.sql}) as branch")


def _ended(node: exp.Expr, query: Query, scope: Scope) -> Query:
    if not any(node.args.get(part) for part in _ENDING):
        return query
    columns = _columns(query)
    scope = scope.adding(Source("", tuple(columns)))
    ended = selecting(columns, f"from ({query.sql}) as branch {ending(node, columns, scope)}")
    return replace(ended, is_one_value=query.is_one_value)


def _listed(node: exp.Values, scope: Scope) -> Query:
    rows = [[scope.value(item) for item in (row.expressions or [row])] for row in node.expressions]
    if len({len(row) for row in rows}) > 1:
        raise Rejected("the rows of VALUES have different lengths", "42601")
    by_place = [alike(scope, same, "VALUES") for same in zip(*rows, strict=True)]
    word = {"snowflake": "COLUMN", "databricks": "col"}.get(scope.dialect.name, "column")
    outputs = outputs_of([Column(f"{word}{i}", Value("", _united(same))) for i, same in enumerate(by_place, 1)])
    listed = ", ".join(f"({', '.join(value.sql for value in row)})" for row in zip(*by_place, strict=True))
    names = ", ".join(quoted(output.stored) for output in outputs)
    return Query(f"select * from (values {listed}) as listed({names})", outputs)

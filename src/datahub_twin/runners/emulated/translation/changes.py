"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import require_assignable, wanted
from datahub_twin.runners.emulated.translation.joins import joined
from datahub_twin.runners.emulated.translation.queries import with_ctes
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Output, Scope, missing_column, only, selecting
from datahub_twin.runners.emulated.translation.sources import name_parts, stored_table
from datahub_twin.runners.emulated.translation.values import Value


def _insert(node: exp.Insert, scope: Scope) -> str:
    only(node, "this", "expression", "with_", "overwrite", "by_name")
    scope, ctes = with_ctes(node, scope)
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    only(table, "this", "db", "catalog", "alias")
    target, query = stored_table(name_parts(table, scope), scope), scope.query(node.expression)
    names = [scope.name_of(name) for name in node.this.expressions]
    if node.args.get("by_name"):
        names = [output.name for output in query.outputs]
    values = [output.read_from("inserted").value for output in query.outputs]
    columns = _assigned(target.outputs, names, values, scope)
    rows = selecting(columns, f"from ({query.sql}) as inserted")
    insert = f"{ctes}insert into {target.sql} ({', '.join(quoted(name) for name, _ in columns)}) {rows.sql}"
    if not node.args.get("overwrite"):
        return insert
    if target.sql in query.sql or target.sql in ctes:
        raise Untranslatable("INSERT OVERWRITE from the table itself")
    return f"delete from {target.sql}; {insert}"


def _update(node: exp.Update, scope: Scope) -> str:
    only(node, "this", "expressions", "from_", "where", "with_")
    scope, ctes = with_ctes(node, scope)
    scope, target = joined(node.this, scope)
    scope, others = _others([node.args["from_"].this] if node.args.get("from_") else [], scope)
    settings = _settings(node.expressions, _columns_of(node.this, scope), scope)
    return f"{ctes}update {target} set {settings}{f' from {others}' if others else ''}{_where(node, scope)}"


def _delete(node: exp.Delete, scope: Scope) -> str:
    only(node, "this", "tables", "using", "where", "with_")
    if node.this and node.args.get("tables"):
        raise Untranslatable("DELETE from several tables")
    scope, ctes = with_ctes(node, scope)
    scope, target = joined(node.this or node.args["tables"][0], scope)
    scope, others = _others(node.args.get("using") or [], scope)
    return f"{ctes}delete from {target}{f' using {others}' if others else ''}{_where(node, scope)}"


def _merge(node: exp.Merge, scope: Scope) -> str:
    only(node, "this", "using", "on", "whens", "with_")
    scope, ctes = with_ctes(node, scope)
    of_target, target = joined(node.this, scope)
    both, source = joined(node.args["using"], of_target)
    of_source = replace(both, sources=both.sources[1:], columns=both.sources[1].columns)
    columns, clauses = _columns_of(node.this, scope), []
    for when in node.args["whens"].expressions:
        words, within = "matched", both
        if not when.args.get("matched"):
            words, within = (
                ("not matched by source", of_target) if when.args.get("source") else ("not matched", of_source)
            )
        condition = f" and {_condition(when.args['condition'], within)}" if when.args.get("condition") else ""
        clauses.append(f"when {words}{condition} then {_action(when.args['then'], columns, within, of_source)}")
    return f"{ctes}merge into {target} using {source} on {_condition(node.args['on'], both)} {' '.join(clauses)}"


def _action(then: exp.Expr, columns: Sequence[Output], scope: Scope, source: Scope) -> str:
    def by_name() -> list[Column]:
        return _assigned(columns, [], [source.required(column.name, source.columns) for column in columns], scope)

    if isinstance(then, exp.Update):
        only(then, "expressions")
        is_all = any(isinstance(item, exp.Star) for item in then.expressions)
        return f"update set {_listed(by_name()) if is_all else _settings(then.expressions, columns, scope)}"
    if isinstance(then, exp.Insert):
        only(then, "this", "expression")
        if isinstance(then.this, exp.Star):
            assigned = by_name()
        else:
            names = [scope.name_of(name.this) for name in then.this.expressions] if then.this else []
            given = [scope.value(item) for item in then.expression.expressions] if then.expression else None
            assigned = _assigned(columns, names, given or [column.value for column in source.columns], scope)
        listed = ", ".join(quoted(name) for name, _ in assigned)
        return f"insert ({listed}) values ({', '.join(value.sql for _, value in assigned)})"
    if then.name.lower() != "delete":
        raise Untranslatable(f"MERGE with {then.name.upper()}")
    return "delete"


def _columns_of(table: exp.Expr, scope: Scope) -> tuple[Output, ...]:
    return stored_table(name_parts(table, scope), scope).outputs


def _others(nodes: Sequence[exp.Expr], scope: Scope) -> tuple[Scope, str]:
    written = []
    for node in nodes:
        scope, sql = joined(node, scope)
        written.append(sql)
    return scope, ", ".join(written)


def _settings(items: Sequence[exp.Expr], columns: Sequence[Output], scope: Scope) -> str:
    if not all(isinstance(item, exp.EQ) and isinstance(item.this, exp.Column) for item in items):
        raise Untranslatable("an assignment to something other than a column")
    names = [scope.name_of(item.this.this) for item in items]
    return _listed(_assigned(columns, names, [scope.value(item.expression) for item in items], scope))


def _listed(assigned: Sequence[Column]) -> str:
    return ", ".join(f"{quoted(name)} = {value.sql}" for name, value in assigned)


def _assigned(columns: Sequence[Output], names: Sequence[str], values: Sequence[Value], scope: Scope) -> list[Column]:
    """Each value in the type of its column. Without names, the values are for all the columns in order."""
    chosen = []
    for name in names:
        found = scope.matching(name, [(column.name, column) for column in columns])
        if not found:
            raise missing_column(name)
        chosen.append(found[0])
    if len(chosen or columns) != len(values):
        raise Rejected("the number of values is not that of the columns", "42601")
    assigned = []
    for column, value in zip(chosen or columns, values, strict=True):
        require_assignable(scope, value, column.type)
        assigned.append(Column(column.stored, cast(scope.dialect, value, column.type)))
    return assigned


def _condition(node: exp.Expr, scope: Scope) -> str:
    return wanted(scope, scope.value(node), "boolean", "WHERE").sql


def _where(node: exp.Expr, scope: Scope) -> str:
    return f" where {_condition(node.args['where'].this, scope)}" if node.args.get("where") else ""


CHANGES: dict[type[exp.Expr], Callable[[Any, Scope], str]] = {
    exp.Insert: _insert,
    exp.Update: _update,
    exp.Delete: _delete,
    exp.Merge: _merge,
}

"""The statements around queries, as dbt and hooks write them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.dialects import BIGQUERY, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.changes import CHANGES
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Query, Scope, only, selecting
from datahub_twin.runners.emulated.translation.sources import name_parts, of_query, stored_table
from datahub_twin.runners.emulated.translation.types import held_as
from datahub_twin.runners.emulated.translation.values import INTEGER, NULL, TEXT, Value

_NOTHING = "select 1 where false"


def translated(node: exp.Expr, scope: Scope) -> str:
    if isinstance(node, exp.Query | exp.Values):
        query = scope.query(node)
        # A model's query comes alone, and is then made a table of.
        _require_distinct_names(query, scope)
        return _result(query, scope).sql
    if handler := _STATEMENTS.get(type(node)):
        return handler(node, scope)
    raise Untranslatable(f"the statement {(node.name if isinstance(node, exp.Command) else node.key).upper()}")


def _result(query: Query, scope: Scope) -> Query:
    """A query as a table would hold it: with its columns' own names, and a type for one that is only ever null."""
    if query.is_one_value:
        item = of_query(query, None, scope)
        query = selecting(item.source.columns, f"from {item.sql}")
    if all(output.name == output.stored and output.type != NULL.type for output in query.outputs):
        return query
    type = TEXT if scope.dialect in (SNOWFLAKE, REDSHIFT) else INTEGER if scope.dialect is BIGQUERY else "INTEGER"
    columns = [output.read_from("result") for output in query.outputs]
    typed = [Column(name, Value(f"cast(null as {type})", type) if value is NULL else value) for name, value in columns]
    return selecting(typed, f"from ({query.sql}) as result")


def _require_distinct_names(query: Query, scope: Scope) -> None:
    keys = [scope.key(output.name) for output in query.outputs]
    if repeated := next((output.name for output in query.outputs if keys.count(scope.key(output.name)) > 1), None):
        raise Rejected(f'column "{repeated}" is given more than once', "42701")


def _create(node: exp.Create, scope: Scope) -> str:
    """Partitioning, clustering and the other properties mean nothing here."""
    if node.kind == "FUNCTION":
        # Each call of it is stood in for.
        return _NOTHING
    if node.kind not in ("TABLE", "VIEW"):
        raise Untranslatable(f"CREATE {node.kind}")
    listed = node.this.expressions if isinstance(node.this, exp.Schema) else []
    parts = name_parts(node.this.this if isinstance(node.this, exp.Schema) else node.this, scope)
    is_temporary = len(parts) == 1 and any(isinstance(each, exp.TemporaryProperty) for each in _properties(node))
    words = ["create", "or replace" if node.args.get("replace") else "", "temporary" if is_temporary else ""]
    words += [node.kind.lower(), "if not exists" if node.args.get("exists") else "", quoted(*parts)]
    return " ".join(filter(None, [*words, _definition(node, listed, scope)]))


def _definition(node: exp.Create, listed: Sequence[exp.Expr], scope: Scope) -> str:
    like = next((each for each in (*_properties(node), *listed) if isinstance(each, exp.LikeProperty)), None)
    if model := like or node.args.get("clone"):
        return f"as select * from {stored_table(name_parts(model.this, scope), scope).sql}{' limit 0' if like else ''}"
    columns = [each for each in listed if isinstance(each, exp.ColumnDef | exp.Identifier)]
    if not node.expression:
        return f"({', '.join(_column(each, scope) for each in columns)})"
    query = scope.query(node.expression)
    names = [scope.name_of(each.this if isinstance(each, exp.ColumnDef) else each) for each in columns]
    if names and len(names) != len(query.outputs):
        raise Rejected("the query has another number of columns than the statement lists", "42601")
    if names:
        query = replace(query, outputs=tuple(o._replace(name=n) for o, n in zip(query.outputs, names, strict=True)))
    _require_distinct_names(query, scope)
    return f"as {_result(query, scope).sql}"


def _properties(node: exp.Expr) -> list[exp.Expr]:
    properties = node.args.get("properties")
    return list(properties.expressions) if properties else []


def _column(definition: exp.Expr, scope: Scope) -> str:
    """Of constraints, all four warehouses enforce only NOT NULL."""
    rules = [rule.args.get("kind") for rule in definition.args.get("constraints") or ()]
    if not definition.args.get("kind") or any(isinstance(rule, exp.ComputedColumnConstraint) for rule in rules):
        raise Untranslatable("a computed column")
    words = [quoted(scope.name_of(definition.this)), held_as(scope.dialect, definition.args["kind"])]
    for rule in rules:
        if isinstance(rule, exp.NotNullColumnConstraint) and not rule.args.get("allow_null"):
            words.append("not null")
        elif isinstance(rule, exp.DefaultColumnConstraint):
            words.append(f"default {scope.value(rule.this).sql}")
    return " ".join(words)


def _drop(node: exp.Drop, scope: Scope) -> str:
    if node.kind == "FUNCTION":
        return _NOTHING
    if node.kind not in ("TABLE", "VIEW"):
        raise Untranslatable(f"DROP {node.kind}")
    name = quoted(*name_parts(node.this, scope))
    return f"drop {node.kind.lower()} {'if exists ' if node.args.get('exists') else ''}{name}"


def _truncate(node: exp.TruncateTable, scope: Scope) -> str:
    only(node, "expressions", "exists")
    return "; ".join(f"delete from {quoted(*name_parts(table, scope))}" for table in node.expressions)


def _alter(node: exp.Alter, scope: Scope) -> str:
    start = f"alter {(node.kind or 'table').lower()} {quoted(*name_parts(node.this, scope))}"
    actions = [part for action in node.actions for part in (action.expressions if _is_list(action) else [action])]
    changes = [f"{start} {change}" for action in actions if (change := _alteration(action, scope))]
    return "; ".join(changes) or _NOTHING


def _is_list(action: exp.Expr) -> bool:
    return isinstance(action, exp.Schema)


def _alteration(action: exp.Expr, scope: Scope) -> str | None:
    match action:
        case exp.ColumnDef():
            return f"add column {'if not exists ' if action.args.get('exists') else ''}{_column(action, scope)}"
        case exp.Drop() if action.kind == "COLUMN":
            return f"drop column {quoted(scope.name_of(action.this.this))}"
        case exp.RenameColumn():
            old, new = (quoted(scope.name_of(action.args[part].this)) for part in ("this", "to"))
            return f"rename column {old} to {new}"
        case exp.AlterRename():
            return f"rename to {quoted(name_parts(action.this, scope)[-1])}"
        case exp.AlterColumn() if action.args.get("dtype"):
            return f"alter {quoted(scope.name_of(action.this))} type {held_as(scope.dialect, action.args['dtype'])}"
        case exp.AlterSet() | exp.Cluster() | exp.ClusterProperty() | exp.AlterSortKey() | exp.AlterDistStyle():
            return None
        case exp.AlterColumn() if action.args.get("comment"):
            return None
    raise Untranslatable(f"ALTER with {action.key.upper()}")


_STATEMENTS: dict[type[exp.Expr], Callable[[Any, Scope], str]] = {
    exp.Create: _create,
    exp.Drop: _drop,
    exp.TruncateTable: _truncate,
    exp.Alter: _alter,
    **CHANGES,
}

"""Takes an entry of a FROM and the PIVOT or UNPIVOT after it, and gives their `Rowset`."""

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from datahub_twin.predict.sql.conditions import FILTERS
from datahub_twin.predict.sql.expressions import ANY_VALUE, WRONG_TYPE, evaluate
from datahub_twin.predict.sql.flow import MEMBERS, MERGES, SAME, TYPES, VALUES, Vertex, keep, turn
from datahub_twin.predict.sql.rowsets import Field, Rowset, Unsupported, either, fields_named
from datahub_twin.predict.sql.scopes import QueryScope


def pivoted(source: Rowset, pivot: exp.Expr, outer: QueryScope) -> Rowset:
    clause = "UNPIVOT" if pivot.args.get("unpivot") else "PIVOT"
    choices: list[exp.Expr] = pivot.args.get("fields") or []
    if (
        len(choices) != 1
        or not choices[0].expressions
        or choices[0].find(exp.PivotAny, exp.Query, exp.Star, exp.Columns)
    ):
        raise Unsupported(f"{clause} whose columns are not listed")
    scope = outer.inner(source).within(clause)
    result = (_unpivot if clause == "UNPIVOT" else _pivot)(pivot, choices[0], scope)
    name = pivot.alias or next((field.table for field in source.fields), None)
    return result.named(name, pivot.alias_column_names, scope.statement.new_ids)


def _pivot(pivot: exp.Expr, choice: exp.Expr, scope: QueryScope) -> Rowset:
    """It groups by every column that it does not name."""
    source = scope.rowset
    keys = _others(
        source, (column for part in (choice.this, *pivot.expressions) for column in part.find_all(exp.Column))
    )
    rows, members = Vertex().take(source.rows, keep(*MEMBERS)), Vertex().take(source.rows, SAME)
    chosen_by = evaluate(choice.this, scope)
    scope.statement.fails_on(chosen_by, WRONG_TYPE, scope.clause)
    for value in (chosen_by, *(key.value for key in keys)):
        members.take(value.vertex, turn(VALUES, *MEMBERS), scope.clause)
    for key in keys:
        rows.take(key.value.vertex, MERGES, scope.clause)
    cells = Vertex()
    for part in (*pivot.expressions, *filter(None, [pivot.args.get("default_on_null")])):
        cells.take(evaluate(part, replace(scope, groups=members)).vertex, ANY_VALUE | keep(*TYPES))
    # Each warehouse names the new columns in its own way, so any other name may be one of them too.
    names = [*(column.name for column in pivot.args.get("columns") or ()), None]
    return Rowset((*keys, *(Field(name, scope.statement.column(cells)) for name in names)), rows)


def _unpivot(pivot: exp.Expr, choice: exp.Expr, scope: QueryScope) -> Rowset:
    stacked = [column for entry in choice.expressions for column in entry.find_all(exp.Column)]
    values = [evaluate(column, scope) for column in stacked]
    rows = Vertex().take(scope.rowset.rows, SAME)
    for value in values:
        scope.statement.fails_on(value, WRONG_TYPE, scope.clause)
        if not pivot.args.get("include_nulls"):
            rows.take(value.vertex, FILTERS, scope.clause)
    # The warehouses differ on whether the name or the value comes first, so both are harmed alike.
    names = [name.name for part in (choice.this, *pivot.expressions) for name in part.find_all(exp.Identifier)]
    added = (Field(name, scope.statement.column(either(values))) for name in names)
    return Rowset((*_others(scope.rowset, stacked), *added), rows)


def _others(source: Rowset, named: Iterable[exp.Column]) -> list[Field]:
    used = {field.name for column in named for field in fields_named(column.name, source.fields)}
    return [field for field in source.fields if field.name not in used]

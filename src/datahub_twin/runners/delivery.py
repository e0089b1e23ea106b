"""The query that delivers a table anew, with a fault in it, in any dialect."""

from collections.abc import Callable
from functools import lru_cache

from sqlglot import exp

from datahub_twin.faults.changes import ROW_NUMBER, KeyEdit, Replace
from datahub_twin.runners.protocol import Relation
from datahub_twin.runners.type_checks import TypeRules


def numbered(table: str, before: int = 0) -> str:
    """Select a table's rows with their numbers, which follow `before`, on a warehouse that keeps rows in order."""
    return f"select *, row_number() over (){f' + {before}' if before else ''} as {ROW_NUMBER} from {table}"


def needs_row_numbers(change: Replace) -> bool:
    value = change.value.null_where if isinstance(change.value, KeyEdit) else change.value
    parts = (part for part in (value, change.keep, change.twice, change.order) if part is not None)
    is_numbered = any(column.name == ROW_NUMBER for part in parts for column in part.find_all(exp.Column))
    return is_numbered or any(map(needs_row_numbers, change.together))


def delivery_query(
    relation: Relation,
    change: Replace,
    new_type: str | None,
    rows: str,
    dialect: str,
    edited: Callable[[str, KeyEdit], str],
    types: TypeRules | None = None,
) -> str:
    """Select what the loader delivers from the query `rows`. `edited` gives the SQL of an edit to a quoted column.

    `types` spell those of the changes that come together with this one.
    """

    def sql(expression: exp.Expr) -> str:
        return expression.sql(dialect, comments=False)

    def delivered(name: str, change: Replace, new_type: str | None) -> str:
        if isinstance(change.value, KeyEdit):
            value = edited(name, change.value)
        else:
            value = sql(change.value) if change.value else name
        typed = f"cast({value} as {new_type})" if new_type else value
        return f"{typed} as {_quoted(change.rename_to or change.column or '', dialect)}"

    changes = {change.column: (change, new_type)}
    for each in change.together:
        assert types
        changes[each.column] = each, types.checked(each.types[0], relation, each.column) if each.types else None
    columns = []
    for column in relation.columns:
        name = _quoted(column.name, dialect)
        if column.name not in changes:
            columns.append(name)
        elif not changes[column.name][0].drop:
            columns.append(delivered(name, *changes[column.name]))
    select = f"select {', '.join(columns)} from ({rows}) as delivered"
    first = f"{select} where {sql(change.keep)}" if change.keep else select
    whole = f"{first} union all {select} where {sql(change.twice)}" if change.twice else first
    return f"{whole} order by {sql(change.order)}" if change.order else whole


@lru_cache(maxsize=8192)
def _quoted(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)

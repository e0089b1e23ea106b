"""The query that delivers a table anew, with a fault in it, in any dialect."""

from collections.abc import Callable

from sqlglot import exp

from datahub_twin.faults.changes import ROW_NUMBER, KeyEdit, Replace
from datahub_twin.runners.protocol import Relation


def numbered(table: str, before: int = 0) -> str:
    """Select a table's rows with their numbers, which follow `before`, on a warehouse that keeps rows in order."""
    return f"select *, row_number() over (){f' + {before}' if before else ''} as {ROW_NUMBER} from {table}"


def delivery_query(
    relation: Relation,
    change: Replace,
    new_type: str | None,
    rows: str,
    dialect: str,
    edited: Callable[[str, KeyEdit], str],
) -> str:
    """Select what the loader delivers from the query `rows`. `edited` gives the SQL of an edit to a quoted column."""

    def sql(expression: exp.Expr) -> str:
        return expression.sql(dialect, comments=False)

    columns = []
    for column in relation.columns:
        name = sql(exp.to_identifier(column.name, quoted=True))
        if column.name != change.column:
            columns.append(name)
        elif not change.drop:
            if isinstance(change.value, KeyEdit):
                value = edited(name, change.value)
            else:
                value = sql(change.value) if change.value else name
            typed = f"cast({value} as {new_type})" if new_type else value
            columns.append(f"{typed} as {sql(exp.to_identifier(change.rename_to or column.name, quoted=True))}")
    select = f"select {', '.join(columns)} from ({rows}) as delivered"
    first = f"{select} where {sql(change.keep)}" if change.keep else select
    whole = f"{first} union all {select} where {sql(change.twice)}" if change.twice else first
    return f"{whole} order by {sql(change.order)}" if change.order else whole

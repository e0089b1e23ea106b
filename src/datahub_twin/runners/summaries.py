"""Reducing a result to counts and hashes inside the warehouse, so that no row leaves it."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from datahub_twin.runners.protocol import ColumnSummary, Summary

ColumnType = TypeVar("ColumnType", bound=Hashable)


@dataclass(frozen=True, eq=False)
class SummarySql(Generic[ColumnType]):
    """One warehouse's SQL for a summary. A change to these hashes has the next sweep run every experiment again."""

    value_hash: Callable[[str, ColumnType], str]
    """What is added up for a value of a type: its hash, or a comparable form of it. It is null only for a null."""
    column_totals: Sequence[str]
    """The aggregates over one column's hashes, `{0}`, none of which depends on the order of the rows."""
    row_totals: Callable[[Sequence[str]], Sequence[str]]
    """The same over the hashes of several columns together."""
    joint_hash: Callable[[Sequence[str]], str]
    """A whole number, never null, from the hashes of some columns of one row."""
    hashed_rows: str = "select {hashes} from {source} as q{aliases}"
    """The query of the hashes. `aliases` is `(c0, c1)`, which names the source's columns by their position."""
    type_name: Callable[[ColumnType], str] = str
    double: str = "double precision"
    """The name of the widest floating-point type."""
    as_one_array: bool = False
    """Whether to fetch the totals as an array of texts, since a select list has no room for those of a wide table."""


def summarise(
    sql: SummarySql[ColumnType],
    source: str,
    columns: Sequence[tuple[str, ColumnType]],
    ignore: Collection[str],
    fetch_row: Callable[[str], Sequence[Any]],
) -> Summary:
    """Summarise `source`, a quoted relation or a query in parentheses, whose columns have these names and types."""
    names = _distinct([name for name, _ in columns])
    types = tuple(kind for _, kind in columns)
    in_row_hash = tuple(i for i, name in enumerate(names) if name not in ignore)
    totals, hashes, aliases = _query_parts(sql, types, in_row_hash)
    hashed_rows = sql.hashed_rows.format(hashes=hashes, source=source, aliases=aliases)
    found = fetch_row(f"select {totals} from ({hashed_rows}) as hashed")
    if sql.as_one_array:
        found = found[0]
    # Each column has its count and its totals. The count of the rows and their totals follow.
    width = 1 + len(sql.column_totals)
    summaries = []
    for i, name in enumerate(names):
        count, *column_totals = found[i * width : (i + 1) * width]
        summaries.append(ColumnSummary(name, sql.type_name(types[i]), int(count), _joined(column_totals)))
    rows, *row_totals = found[len(names) * width :]
    return Summary(int(rows), tuple(summaries), _joined(row_totals))


def _distinct(names: Sequence[str]) -> list[str]:
    """A query may repeat a name: `a, b, a` becomes `a, b, a (3)`."""
    return [f"{name} ({i + 1})" if name in names[:i] else name for i, name in enumerate(names)]


@lru_cache(maxsize=2048)
def _query_parts(sql: SummarySql[Any], types: tuple[Any, ...], in_row_hash: tuple[int, ...]) -> tuple[str, str, str]:
    """The outer select list, the inner one, and the aliases of the source's columns."""
    totals = []
    for i in range(len(types)):
        totals += [f"count(h{i})", *(total.format(f"h{i}") for total in sql.column_totals)]
    totals += ["count(*)", *sql.row_totals([f"h{i}" for i in in_row_hash])]
    selected = ", ".join(totals)
    hashes = ", ".join(f"{sql.value_hash(f'c{i}', kind)} as h{i}" for i, kind in enumerate(types))
    aliases = f"({', '.join(f'c{i}' for i in range(len(types)))})" if types else ""
    return f"array[{selected}]::text[]" if sql.as_one_array else selected, hashes, aliases


def _joined(totals: Sequence[Any]) -> str:
    return " ".join(map(str, totals))

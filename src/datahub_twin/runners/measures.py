"""Counting and adding up a relation's values inside the warehouse, to say how much it has changed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol, runtime_checkable

from datahub_twin.column_types import NUMBERS, family_of
from datahub_twin.names import RelationName
from datahub_twin.runners.summaries import ColumnType, SummarySql

MOST_KEYED_ROWS = 10_000
# A select list has no room for four totals of each column of a wide table.
_COLUMNS_AT_ONCE = 300

FetchRows = Callable[[str], Sequence[Sequence[Any]]]


@dataclass(frozen=True)
class ColumnMeasures:
    values: int
    """How many are not null."""
    distinct: int
    sum: float | None = field(default=None, repr=False)
    """None unless the values are numbers with a finite sum."""
    magnitude: float = field(default=0, repr=False)
    """The sum without signs, on which the error of `sum` depends."""


@dataclass(frozen=True)
class Measures:
    """A sum can be a row's value, so these stay in memory: only their changes are stored or shown."""

    rows: int
    columns: Mapping[str, ColumnMeasures]
    key: tuple[str, ...] = ()
    keyed_rows: Sequence[Sequence[int]] = field(default=(), repr=False)
    """For each row, the hash of its key and then that of each column.

    Of a large relation there are only the rows with the lowest hashes of the key, so that two versions of it give the
    same sample.
    """


@runtime_checkable
class Measurable(Protocol):
    """The capability of a shadow to say how much a relation has changed."""

    def measure(self, name: RelationName, key: Sequence[str]) -> Measures | None:
        """Measure a relation, or return None if that cannot be done here. `key` may be empty."""


def measure(
    sql: SummarySql[ColumnType],
    source: str,
    columns: Sequence[tuple[str, ColumnType]],
    key: Sequence[str],
    fetch_rows: FetchRows,
) -> Measures:
    """Measure `source`, whose columns have these names and types. A key that it lacks a column of is left out."""
    names, types = [name for name, _ in columns], [kind for _, kind in columns]
    aliases = f"({', '.join(f'c{i}' for i in range(len(columns)))})" if columns else ""
    hashes = [f"{sql.value_hash(f'c{i}', kind)} as h{i}" for i, kind in enumerate(types)]
    numbers = {i for i, kind in enumerate(types) if family_of(sql.type_name(kind)) in NUMBERS}

    def select(outer: Sequence[str], inner: Sequence[str], rest: str = "") -> Sequence[Sequence[Any]]:
        hashed_rows = sql.hashed_rows.format(hashes=", ".join(inner), source=source, aliases=aliases)
        return fetch_rows(f"select {', '.join(outer)} from ({hashed_rows}) as hashed{rest}")

    rows, measured = 0, dict[str, ColumnMeasures]()
    for start in range(0, max(len(columns), 1), _COLUMNS_AT_ONCE):
        places = range(len(columns))[start : start + _COLUMNS_AT_ONCE]
        inner = [hashes[i] for i in places] + [f"cast(c{i} as {sql.double}) as n{i}" for i in places if i in numbers]
        totals = [total for i in places for total in _totals(i, is_number=i in numbers)]
        [(rows, *found)] = select(["count(*)", *totals], inner)
        answers = iter(found)
        measured |= {names[i]: _column(*islice(answers, 4 if i in numbers else 2)) for i in places}
    if not key or not set(key) <= set(names):
        return Measures(int(rows), measured)
    parts = [[f"h{names.index(name)}" for name in key], *([f"h{i}"] for i in range(len(columns)))]
    outer = [f"{sql.joint_hash(part)} as k{number}" for number, part in enumerate(parts)]
    keyed = select(outer, hashes, f" order by k0 limit {MOST_KEYED_ROWS}")
    return Measures(int(rows), measured, tuple(key), [tuple(map(int, row)) for row in keyed])


def _totals(place: int, *, is_number: bool) -> list[str]:
    sums = [f"sum(n{place})", f"sum(abs(n{place}))"] if is_number else []
    return [f"count(h{place})", f"count(distinct h{place})", *sums]


def _column(values: Any, distinct: Any, *sums: Any) -> ColumnMeasures:
    """The sums are null if there is no value, and are left out if the values are no numbers."""
    numbers = [float(each or 0) for each in sums]
    return ColumnMeasures(int(values), int(distinct), *(numbers if all(map(math.isfinite, numbers)) else ()))

"""Where a table's rows stand, which decides whether a fault that hits a share of them hits those that matter."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from datahub_twin.faults.changes import numbers_in_share
from datahub_twin.faults.rows import DropRows
from datahub_twin.rows.model import Rows, Sources
from datahub_twin.runners.loading import Row

_SHARE: float = DropRows.model_fields["share"].default


class Placement(NamedTuple):
    """Rows are numbered from 1, as they were drawn."""

    swaps: tuple[tuple[int, int], ...] = ()
    """Each row that matters, and the one in a place that is hit with which it changes places."""
    newest: tuple[str, ...] = ()
    """The time columns whose latest values go to the rows that are hit, so that a freeze hits those too."""


def hit_by_default(rows: int) -> list[int]:
    """The numbers of the rows that a sweep's faults hit, where they do not hit all."""
    return numbers_in_share(_SHARE, rows)


def placed(rows: Rows, sources: Sources, placements: Mapping[str, Placement]) -> Rows:
    """The rows in their places. `placements` has the tables by name."""
    result = dict(rows)
    for name in rows:
        if placement := placements.get(str(name)):
            columns = [slot.column for slot in sources.slots(name)]
            result[name] = _swapped(rows[name], placement.swaps)
            moved_to = {place for _, place in placement.swaps}
            for column in set(placement.newest).intersection(columns):
                result[name] = _with_latest_hit(result[name], columns.index(column), moved_to)
    return result


def _swapped(rows: Sequence[Row], swaps: Sequence[tuple[int, int]]) -> list[Row]:
    result = list(rows)
    for one, other in swaps:
        if max(one, other) <= len(result):
            result[one - 1], result[other - 1] = result[other - 1], result[one - 1]
    return result


def _with_latest_hit(rows: Sequence[Row], column: int, moved_to: Collection[int]) -> list[Row]:
    """A freeze counts only the rows that have a time, and so may hit fewer. Those that were moved come first."""
    hit = set(hit_by_default(len(rows)))
    times = {number: row[column] for number, row in enumerate(rows, 1)}
    oldest_first = sorted(times, key=lambda number: (times[number] is not None, times[number] or 0))
    takers = sorted(oldest_first, key=lambda number: (number in hit, number in moved_to))
    giver = dict(zip(takers, oldest_first, strict=True))
    return [(*row[:column], times[giver[number]], *row[column + 1 :]) for number, row in enumerate(rows, 1)]

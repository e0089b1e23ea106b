"""What a table's latest days say about how it is loaded."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from datahub_twin.evidence.profile import Day

BUSY_DAY = 8
"""Rows. With fewer, a day without any comes about by chance more than once in 3,000 times."""
_LEAST_REPEATS = 3


def pauses(days: Sequence[Day]) -> list[int]:
    """The days from each to the next: 1 for a table that has rows daily."""
    return [(later.day - earlier.day).days for earlier, later in pairwise(days)]


def scheduled_pause(days: Sequence[Day]) -> int | None:
    """The longest pause that recurs, if rows come by a schedule: 3 for working days, 7 for a weekly load.

    None if they come by chance, so that any pause may occur.
    """
    found = sorted(pauses(days))
    if len(found) < _LEAST_REPEATS:
        return None
    # A holiday or an outage does not recur as often as a weekend does.
    longest = found[-max(_LEAST_REPEATS, len(found) // 10)]
    is_busy = median(day.rows for day in days) >= BUSY_DAY
    is_even = found[0] >= 0.9 * longest and (longest > 2 or len({day.rows for day in days}) == 1)
    return longest if is_busy or is_even else None

"""Rows that were lost or loaded twice, in a table that may have grown by more than that meanwhile."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from datahub_twin.answers.days import scheduled_pause
from datahub_twin.answers.symptom import CERTAIN, LEAST_SHARE, LIKELY, POSSIBLE, Symptom, has_risen
from datahub_twin.evidence.profile import ColumnProfile, Day, TableProfile
from datahub_twin.phrases import counted

_LEAST_HOLES = 8
"""In a sequence of keys. A few rows are always on their way, and arrive after later ones."""
_CHANCE = 1 / 3000
_MOVES = re.compile("updat|modif|sync|last|chang", re.IGNORECASE)

Pair = tuple[ColumnProfile, ColumnProfile]
"""One column, then and now."""


class _Loss(NamedTuple):
    """A sign of lost rows."""

    rows: float
    evidence: str
    strength: float = LIKELY


def repeated_rows(asset: str, old: TableProfile, new: TableProfile) -> Iterator[Symptom]:
    key, filled = _key(old, new), {column.name for column in new.columns if column.values}
    # Rows look alike once a column that told them apart is gone or empty.
    is_whole = all(column.name in filled or _is_constant(column, old) for column in old.columns)
    repeated_keys = key[1].values - (key[1].distinct or key[1].values) if key else 0
    more = repeated_keys if key else new.duplicates - old.duplicates
    if (day := _repeated_day(new, more)) and (key or is_whole or len(new.days) > 2):
        evidence = f"the rows of {day.day} by {new.loaded_at} are there twice, which makes {counted(more, 'duplicate')}"
        yield Symptom("repeat_load", asset, None, evidence, CERTAIN)
    elif is_whole and has_risen(old.duplicates, old.rows, new.duplicates, new.rows, least=0):
        evidence = f"{new.duplicates:,} of {new.rows:,} rows repeat another; {old.duplicates:,} of {old.rows:,} did"
        yield Symptom("duplicate_rows", asset, None, evidence, LIKELY if old.duplicates else CERTAIN)
    elif key and repeated_keys:
        evidence = f"{key[0].name} was unique, and has {counted(repeated_keys, 'repeat')}"
        yield Symptom("duplicate_rows", asset, None, evidence, LIKELY)


def _is_constant(column: ColumnProfile, table: TableProfile) -> bool:
    return not column.values or (column.distinct == 1 and column.values == table.rows)


def _repeated_day(table: TableProfile, more: int) -> Day | None:
    """The day on which most rows are repeated, if it accounts for the `more` duplicates."""
    # In a table this small, one duplicate is as well a share of all rows as the only row of a day.
    if more < 1 or (more == 1 and table.rows <= 15):
        return None
    whole = (day for day in reversed(table.days) if day.duplicates > (day.rows - day.duplicates) / 2)
    # A correction may have moved a few of its rows to another day.
    strays = min(more / 2, LEAST_SHARE * table.rows)
    return next((day for day in whole if abs(day.duplicates - more) <= strays), None)


def lost_rows(asset: str, old: TableProfile, new: TableProfile) -> Iterator[Symptom]:
    """A missed load, if it accounts for all that is known to be lost. Otherwise rows were dropped."""
    losses = list(_losses(old, new))
    known = max((loss.rows for loss in losses), default=0)
    for missed in (*_lost_day(old, new), *_skipped_days(old, new)):
        if known <= 1.5 * missed.rows + LEAST_SHARE * new.rows:
            yield Symptom("miss_load", asset, None, missed.evidence, missed.strength)
            return
    for loss in losses:
        yield Symptom("drop_rows", asset, None, loss.evidence, loss.strength)


def _losses(old: TableProfile, new: TableProfile) -> Iterator[_Loss]:
    if new.rows < (1 - LEAST_SHARE) * old.rows:
        yield _Loss(old.rows - new.rows, f"it had {old.rows:,} rows, and has {new.rows:,}")
    holes, key = _new_holes(old, new), _key(old, new)
    if key and (was := key[0].density) and (held := key[1].density) and was - held > LEAST_SHARE:
        evidence = f"{key[0].name} held {was:.0%} of the numbers in its range, and holds {held:.0%}"
        if holes >= _LEAST_HOLES:
            yield _Loss(holes, evidence, LIKELY if was == 1 else POSSIBLE)
    # A row leaves the past by being lost, or because a time in it was moved on.
    earlier = {
        then.name: now.earlier_values
        for then, now in _pairs(old, new)
        if then.values == old.rows and not _MOVES.search(then.name) and now.values and now.earlier_values is not None
    }
    if earlier and (left := max(earlier.values())) < (1 - LEAST_SHARE) * old.rows:
        evidence = f"of the {old.rows:,} rows that it had, at most {left:,} are left, going by {min(earlier)}"
        yield _Loss(old.rows - left, evidence)


def _lost_day(old: TableProfile, new: TableProfile) -> Iterator[_Loss]:
    """One of the days that the profile had, if it has lost all its rows."""
    if not new.rows and (only := old.column(old.loaded_at)) and only.days == 1:
        yield _Loss(old.rows, f"its only day of {only.name} is gone, with {counted(old.rows, 'row')}")
    then, now = old.column(new.loaded_at), new.column(new.loaded_at)
    if not (then and now and then.days and now.values) or _MOVES.search(then.name):
        return
    lost = then.values - (now.earlier_values or 0)
    if now.earlier_days == then.days - 1 and lost > 1 and lost >= then.values / then.days / 2:
        # Rows that are lost here and there also empty a day that had few, so it stands for no more than a usual one.
        rows = min(lost, 1.5 * then.values / then.days)
        yield _Loss(rows, f"one day of {then.name} is gone, with {counted(lost, 'row')}")


def _skipped_days(old: TableProfile, new: TableProfile) -> Iterator[_Loss]:
    """Days without rows, where the table's schedule has a load or its keys have a hole. The latest come first."""
    then, key = old.column(new.loaded_at), _key(old, new)
    if then is None or then.age_hours is None:
        return
    newest_then = (old.at - timedelta(hours=then.age_hours)).date()
    steps = [day.skipped_keys for day in new.days if day.skipped_keys is not None]
    density = key[0].density if key and len(steps) >= 5 and steps.count(0) >= 0.75 * len(steps) else None
    for before, after in reversed(list(pairwise(new.days))):
        pause, skipped = (after.day - before.day).days, after.skipped_keys or 0
        gap = f"{then.name} has no row between {before.day} and {after.day}"
        if pause > 1 and density and _is_telling(skipped, density, old, new):
            yield _Loss(skipped, f"{gap}, and the key skips {counted(skipped, 'number')} there")
        elif pause > 1 and after.day > newest_then:
            usual = scheduled_pause([day for day in new.days if day.day <= before.day])
            if usual and pause > 1.2 * usual:
                rows = median(day.rows for day in new.days) * (pause / usual - 1)
                yield _Loss(rows, f"{gap}; it had rows at least every {counted(usual, 'day')}")


def _is_telling(skipped: int, density: float, old: TableProfile, new: TableProfile) -> bool:
    """Whether a hole in the keys is new, and more than a correction or a sequence that skips numbers explains."""
    is_new = 0 < skipped <= 1.1 * _new_holes(old, new)
    return is_new and skipped >= min(2, LEAST_SHARE * new.rows) and (1 - density) ** skipped < _CHANCE


def _new_holes(old: TableProfile, new: TableProfile) -> int:
    """How many more numbers its key skips than it would at its earlier density."""
    key = _key(old, new)
    if key and key[0].density and key[1].density and key[1].distinct == new.rows:
        return round(new.rows / key[1].density - new.rows / key[0].density)
    return 0


def _pairs(old: TableProfile, new: TableProfile) -> list[Pair]:
    columns = {column.name: column for column in new.columns}
    return [(column, columns[column.name]) for column in old.columns if column.name in columns]


def _key(old: TableProfile, new: TableProfile) -> Pair | None:
    now = new.column(old.key.name) if old.key else None
    return (old.key, now) if old.key and now else None

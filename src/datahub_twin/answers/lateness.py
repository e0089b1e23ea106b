"""Which sources have stopped loading. A table that never moved, such as a list of countries, has not."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median_high

from datahub_twin.answers.days import pauses, scheduled_pause
from datahub_twin.answers.symptom import CERTAIN, LEAST_SHARE, LIKELY, POSSIBLE, Symptom
from datahub_twin.evidence.profile import SourceProfile, TableProfile
from datahub_twin.faults.rows import is_load_time
from datahub_twin.phrases import counted, listed

_DAILY = 26
"""Hours. A table that is loaded once a day may be this much older than when it was profiled."""
_GAPS = 8
"""Rows that come at random leave a pause of this many mean gaps once in 3,000 times."""
_FEWER_GAPS = 5
"""Once in 150 times. That is worth a mention if the table has never paused for so long."""
_ROUNDING = 2


@dataclass(frozen=True)
class _Progress:
    """Of one table's time of loading. All in hours."""

    column: str
    age: int
    """When it was profiled."""
    elapsed: float
    advance: float
    """How far its newest row has moved since."""
    gap: float
    """The mean, between two of its times."""
    lost_share: float
    """By which its count of rows has fallen."""
    keeps_its_keys: bool
    """Its keys had no hole and have none, so any rows that it has lost were at one end."""
    span: int
    schedule: int | None
    """The most days between two loads, if it is loaded by a schedule."""
    longest_pause: int | None
    """In days, among its latest."""

    @property
    def usual_pause(self) -> float:
        if self.schedule:
            return _DAILY * self.schedule
        return max(_DAILY, _GAPS * self.gap)

    def lateness(self, hours: float) -> float:
        """The strength of such a wait as a symptom; 0 if it is none."""
        if hours > self.usual_pause:
            return LIKELY
        is_new = self.longest_pause is not None and hours > 24 * (self.longest_pause + 1)
        return POSSIBLE if is_new and not self.schedule and hours > _FEWER_GAPS * self.gap else 0

    @property
    def usual_gap(self) -> float:
        return 24 * self.schedule if self.schedule else self.gap or math.inf

    @property
    def rhythm(self) -> str:
        if self.schedule:
            return f"it had rows at least every {counted(self.schedule, 'day')}"
        return f"rows came about every {_span(self.gap)}"

    @property
    def has_gone_back(self) -> bool:
        """Whether by more than the loss of a few rows explains, or by as much time as all the lost rows cover."""
        covers_the_loss = self.keeps_its_keys or -self.advance > 0.75 * self.lost_share * self.span
        is_all_at_the_end = self.lost_share > LEAST_SHARE and covers_the_loss
        is_far = self.schedule is not None or -self.advance > _GAPS * self.gap
        return -self.advance > _ROUNDING and (is_far or is_all_at_the_end)


@dataclass(frozen=True)
class _Wait:
    """How long a table that gets rows has been without a new one."""

    hours: float
    progress: _Progress
    evidence: str
    strength: float
    """0 unless it is late."""


def stopped_loading(before: SourceProfile, now: SourceProfile, loaders: Mapping[str, str]) -> Iterator[Symptom]:
    """A freeze for each late table, and a stall for each loader whose tables have stopped together.

    `loaders` names each table's dbt source. One that it lacks goes with the others of its schema.
    """
    waits = dict(_waits(before, now))
    late = {asset: wait.evidence for asset, wait in waits.items() if wait.strength}
    yield from (Symptom("freeze", asset, None, evidence, waits[asset].strength) for asset, evidence in late.items())
    emptied = (asset for asset, new in now.tables.items() if not new.rows and asset in before.tables)
    stopped = late | {asset: "no row is left" for asset in emptied if before.tables[asset].rows}
    by_loader = defaultdict(list)
    for asset in sorted({*waits, *stopped}):
        by_loader[loaders.get(asset) or asset.rpartition(".")[0]].append(asset)
    for tables in by_loader.values():
        surely = [asset for asset in tables if asset in stopped]
        others = [waits[asset] for asset in tables if asset not in stopped]
        if len(surely) > 1:
            evidence = f"{listed(surely)} have stopped loading; in {surely[0]}, {stopped[surely[0]]}"
            yield Symptom("stall_source", surely[0], None, evidence, CERTAIN)
        elif surely and surely[0] in late and _are_silent_too(others, waits[surely[0]].hours):
            evidence = f"{listed(tables)} have no new rows; in {surely[0]}, {late[surely[0]]}"
            yield Symptom("stall_source", surely[0], None, evidence, (waits[surely[0]].strength + CERTAIN) / 2)


def _are_silent_too(others: Sequence[_Wait], hours: float) -> bool:
    """Whether none has had a row in about these hours, although together they would more likely than not have had."""
    expected = sum(hours / wait.progress.usual_gap for wait in others)
    return expected >= 1 and all(wait.hours >= 0.75 * hours for wait in others)


def _waits(before: SourceProfile, now: SourceProfile) -> Iterator[tuple[str, _Wait]]:
    """Tables that were profiled together are held against each other. Those that do not get rows are left out."""
    together: dict[datetime, dict[str, _Progress]] = defaultdict(dict)
    for asset, old in before.tables.items():
        if asset in now.tables and (progress := _progress(old, now.tables[asset])):
            together[old.at][asset] = progress
    for tables in together.values():
        freshest = min((each.age for each in tables.values() if each.age >= 0), default=0)
        live = {
            asset: each
            for asset, each in tables.items()
            if each.advance > _ROUNDING or each.age - freshest <= each.usual_pause
        }
        # The rows of a restored or a made-up warehouse do not keep up with the clock, only with each other.
        others = median_high([each.advance for each in live.values()] or [0])
        for asset, each in tables.items():
            hours = (max(others, each.elapsed) if freshest <= 2 * _DAILY else others) - each.advance
            # A row is there as soon as it is loaded, so the wait that had begun at the profile counts too.
            if is_load_time(each.column) and (hours > _ROUNDING or each.advance > _ROUNDING):
                hours += max(0, each.age - freshest)
            if each.has_gone_back:
                evidence = f"its newest {each.column} has gone back by {_span(-each.advance)}"
                yield asset, _Wait(hours, each, evidence, LIKELY)
            elif asset in live:
                evidence = f"its newest {each.column} has fallen {_span(hours)} behind; {each.rhythm}"
                yield asset, _Wait(hours, each, evidence, each.lateness(hours))


def _progress(old: TableProfile, new: TableProfile) -> _Progress | None:
    then, now = old.column(new.loaded_at), new.column(new.loaded_at)
    if then is None or now is None or then.age_hours is None or now.age_hours is None:
        return None
    elapsed = (new.at - old.at).total_seconds() / 3600
    span = then.span_hours or 0
    return _Progress(
        column=then.name,
        age=then.age_hours,
        elapsed=elapsed,
        advance=elapsed + then.age_hours - now.age_hours,
        gap=span / max(1, (then.distinct or 1) - 1),
        lost_share=1 - new.rows / old.rows,
        keeps_its_keys=bool(old.key and new.key and old.key.density == new.key.density == 1),
        span=span,
        schedule=scheduled_pause(new.days),
        longest_pause=max(pauses(new.days), default=None),
    )


def _span(hours: float) -> str:
    if hours < 1:
        return f"{max(1, hours * 60):.0f} min"
    return f"{hours:.0f} h" if hours < 72 else f"{hours / 24:.0f} days"

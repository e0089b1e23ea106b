"""Tests that bound what a table has done so far. Each is derived from the older rows, and must hold on the newer.

The shadow answers only with counts, and each bound is a round number, so none shows a row's value.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from decimal import ROUND_FLOOR, Decimal

from datahub_twin.column_types import TIMES, Family
from datahub_twin.experiment.table import ShadowTable
from datahub_twin.faults.changes import NotApplicable, TableColumn
from datahub_twin.faults.rows import Freeze
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest, days_after_a_gap
from datahub_twin.repair.findings import FEW_ROWS
from datahub_twin.repair.probe import Probe

_NEWER_SHARE = 0.3
_DEVIATIONS = 3
_SHARE_STEP = Decimal("0.005")
_POWERS = [Decimal(10) ** power for power in range(-3, 19)]
_HEADROOM = 5
_FEWEST_DAYS, _DAYS_JUDGED, _FEWEST_ROWS_A_DAY = 21, 90, 5
_HOUR, _DAY = 3600, 86400
_LIMITS = (*(hours * _HOUR for hours in (1, 2, 3, 6, 12)), *(days * _DAY for days in (1, 2, 3, 5, 7, 14, 21, 30, 62)))
_FEWEST_LOADS = 10
_FEWEST_ROWS_A_VALUE = 5
_NO_ROW = "(1 = 0)"


class Bounds:
    """Each method that returns a test raises `NotApplicable` where the rows do not bear one out."""

    def __init__(self, probe: Probe, table: ShadowTable) -> None:
        self._probe, self._table = probe, table
        self._source = probe.prepared.shadow.name_of(table.name)
        self._newer = self._newer_rows()

    def null_share(self, column: str) -> CandidateTest:
        """Allow the older rows' share of nulls, and three standard deviations more."""
        is_null = f"{self._probe.quoted(column)} is null"
        newer, newer_nulls = self._count(self._newer), self._count(f"{self._newer} and {is_null}")
        older, nulls = self._table.rows - newer, self._table.rows - self._table.count(column)
        share = (nulls - newer_nulls + 1) / (older + 2)
        most = share + _DEVIATIONS * _deviation(share, older)
        if newer and newer_nulls / newer > most + _DEVIATIONS * _deviation(share, newer):
            raise NotApplicable("its newer rows have more nulls than the older ones, so no bound on them would last")
        least = ((1 - Decimal(most)) / _SHARE_STEP).quantize(1, ROUND_FLOOR) * _SHARE_STEP
        if least <= 0:
            raise NotApplicable("it has too few values for a bound on its nulls")
        return CandidateTest(CandidateKind.NOT_NULL_PROPORTION, self._table.name, (column,), least=least.normalize())

    def value_range(self, column: str) -> CandidateTest:
        """The first power of ten that is at least five times the largest of the older values."""
        name = self._probe.quoted(column)

        def has_beyond(limit: Decimal, rows: str) -> bool:
            return self._has(f"{rows} and ({name} > {limit:f} or {name} < -{limit:f})")

        place = bisect_left(_POWERS, True, key=lambda power: not has_beyond(power / _HEADROOM, f"not {self._newer}"))
        if place == len(_POWERS):
            raise NotApplicable("its values are too large for a range")
        most = _POWERS[place]
        if has_beyond(most / 2, self._newer):
            raise NotApplicable("its newer values are far larger than the older ones, so no range would last")
        least = -most if self._has(f"{name} < 0") else None
        return CandidateTest(CandidateKind.ACCEPTED_RANGE, self._table.name, (column,), least=least, most=most)

    def has_new_values(self, column: str) -> bool:
        """Whether the newer rows hold a value that the older ones do not."""
        name = self._probe.quoted(column)
        known = f"select {name} from {self._source} where {name} is not null and not {self._newer}"
        return self._has(f"{self._newer} and {name} not in ({known})")

    def distinct_count(self, column: str) -> CandidateTest:
        """As many values as there are now, if time has brought no new one and none is rare."""
        name = self._probe.quoted(column)
        if self._newer == _NO_ROW:
            raise NotApplicable("its rows have no time that would show whether new values still come")
        if self.has_new_values(column):
            raise NotApplicable("its newer rows hold values that the older ones do not")
        values = f"select count(*) as n_records from {self._source} where {name} is not null group by {name}"
        if self._answered(self._probe.finds(f"{values} having count(*) < {_FEWEST_ROWS_A_VALUE}")):
            raise NotApplicable("some of its values are so rare that there are likely more to come")
        most = Decimal(self._table.count(column, distinct=True))
        return CandidateTest(CandidateKind.DISTINCT_COUNT, self._table.name, (column,), most=most)

    def row_count(self) -> CandidateTest:
        """The roundest number that is 3% to 8% below today's."""
        rows = self._table.rows
        steps = (factor * 10**power for power in range(len(str(rows)), -1, -1) for factor in (5, 1))
        rounded = (math.floor(0.97 * rows / step) * step for step in steps)
        least = next((count for count in rounded if count > 0.92 * rows), rows)
        return CandidateTest(CandidateKind.ROW_COUNT, self._table.name, (), least=Decimal(least))

    def rows_every_day(self, column: TableColumn) -> CandidateTest:
        """For a table that has had a few rows, or equally many, on each of its latest days."""
        if column.family not in TIMES:
            raise NotApplicable(f"{column.name} is not a time")
        time, probe = self._probe.quoted(column.name), self._probe
        days = f"select cast({time} as date) as load_day, count(*) as n from {self._source} where {time} is not null"
        ranked = (
            "select n, row_number() over (order by load_day desc) as days_back, count(*) over () as n_days "
            f"from ({days} group by cast({time} as date)) as loads"
        )
        # The first day and the last may be incomplete.
        whole = f"from ({ranked}) as ranked where days_back > 1 and days_back < n_days and days_back <= {_DAYS_JUDGED}"
        if (probe.count(f"select 1 as found {whole}") or 0) < _FEWEST_DAYS:
            raise NotApplicable("too few days show that it is loaded every day")
        if probe.finds(days_after_a_gap(self._source, time, _DAYS_JUDGED, self._table.dialect)) is not False:
            raise NotApplicable("some days have no rows even without the fault")
        is_steady = f"min(n) >= {_FEWEST_ROWS_A_DAY} or min(n) = max(n)"
        if not probe.finds(f"select count(*) as n_days {whole} having {is_steady}"):
            raise NotApplicable("some days have so few rows that one without any could be chance")
        return CandidateTest(CandidateKind.ROWS_EVERY_DAY, self._table.name, (column.name,))

    def freshness(self, column: TableColumn, loaded_at_field: str) -> CandidateTest:
        """Allow twice the longest pause that there has been between two loads."""
        if self._table.count(column.name, distinct=True) < _FEWEST_LOADS:
            raise NotApplicable("too few loads show how often the table is loaded")
        time = self._probe.spelt(column.name)
        time = loaded_at_field or (f"cast({time} as timestamp)" if column.family is Family.DATE else time)
        test = CandidateTest(CandidateKind.FRESHNESS, self._table.name, (column.name,), loaded_at=time)
        loads = f"select {time} as loaded, lag({time}) over (order by {time}) as earlier from {self._source}"
        for limit in _LIMITS:
            pauses = f"select 1 as pause from ({loads}) as loads where loaded > earlier + "
            if self._probe.finds(pauses + self._probe.interval(limit // 2)) is False:
                if not self._probe.passes(replace(test, stale_after=limit)):
                    raise NotApplicable("the table is stale already, so a freshness check would fail today")
                return replace(test, stale_after=limit)
        raise NotApplicable("the table is loaded too irregularly for a freshness check")

    def _newer_rows(self) -> str:
        """A condition that is never null. No row meets it if the rows have no time, or too few are older."""
        try:
            column = Freeze(asset=str(self._table.name)).time_column(self._table)
        except NotApplicable:
            return _NO_ROW
        time, count = self._probe.quoted(column.name), round(_NEWER_SHARE * self._table.count(column.name))
        newest = f"select {time} from {self._source} where {time} is not null order by {time} desc limit {count + 1}"
        newer = f"({time} is not null and {time} > (select min({time}) from ({newest}) as newest))"
        found = self._probe.count(f"select 1 as found from {self._source} where {newer}")
        return newer if found and self._table.rows - found >= FEW_ROWS else _NO_ROW

    def _count(self, condition: str) -> int:
        return self._answered(self._probe.count(f"select 1 as found from {self._source} where {condition}"))

    def _has(self, condition: str) -> bool:
        return bool(self._answered(self._probe.finds(f"select 1 as found from {self._source} where {condition}")))

    def _answered(self, answer: int | None) -> int:
        if answer is None:
            raise NotApplicable("the query that would derive its test cannot be run")
        return answer


def _deviation(share: float, rows: int) -> float:
    return math.sqrt(share * (1 - share) / rows)

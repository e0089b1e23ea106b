"""Faults that change which rows arrive."""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

from pydantic import field_validator
from sqlglot import exp

from datahub_twin.column_types import TIMES, Family
from datahub_twin.errors import InputError
from datahub_twin.faults.base import Effect, Fault, Name, Share, find_column
from datahub_twin.faults.changes import (
    Change,
    NotApplicable,
    Replace,
    Table,
    TableColumn,
    column_of,
    share_of_rows,
)
from datahub_twin.names import matching
from datahub_twin.settings import parse_duration

# From the words that most surely mark the time of loading to those that mark any time.
_LOAD_TIME_WORDS = ("load|sync|ingest|extract|emitted|insert", "updat|modif", "creat|event|occur", "")


def is_load_time(name: str) -> bool:
    """Whether a column's name says that the loader sets it."""
    return bool(re.search(_LOAD_TIME_WORDS[0], name.lower()))


def load_time_rank(name: str, family: Family, distinct: int) -> tuple[bool, int, bool]:
    """Of a table's time columns, that with the lowest rank is the likeliest to tell when a row was loaded."""
    word = next(i for i, words in enumerate(_LOAD_TIME_WORDS) if re.search(words, name.lower()))
    # A column that holds one instant tells no rows apart.
    return distinct == 1, word, family is Family.DATE


class DuplicateRows(Fault):
    """Some rows are loaded twice."""

    kind: str = "duplicate_rows"
    effect: ClassVar[Effect] = Effect.ROWS_DUPLICATED
    share: Share = 0.1
    """The share of the rows that is hit, at least one."""

    def _change(self, table: Table) -> Change:
        return Replace(twice=share_of_rows(self.share, table), surely_differs=table.rows > 0)


class DropRows(Fault):
    """Some rows are lost."""

    kind: str = "drop_rows"
    effect: ClassVar[Effect] = Effect.ROWS_LOST
    share: Share = 0.1
    """The share of the rows that is hit, at least one."""

    def _change(self, table: Table) -> Change:
        return Replace(keep=exp.not_(share_of_rows(self.share, table)), surely_differs=table.rows > 0)


class TimedFault(Fault):
    """A fault that chooses its rows by their time."""

    column: Name | None = None
    """The time column. Default: dbt's `loaded_at_field`, else the likeliest one."""

    @classmethod
    def candidates(cls, asset: str, columns: Sequence[TableColumn]) -> Iterable[Self]:
        return super().candidates(asset, columns) if any(c.family in TIMES for c in columns) else []

    def time_column(self, table: Table) -> TableColumn:
        """The column that tells which rows are the newest."""
        if self.column:
            return find_column(self.column, table.columns, self.asset)
        if table.loaded_at and len(matching(table.loaded_at, (c.name for c in table.columns))) == 1:
            return find_column(table.loaded_at, table.columns, self.asset)
        variety = {c: table.count(c.name, distinct=True) for c in table.columns if c.family in TIMES}
        if not any(variety.values()):
            raise NotApplicable("the table has no time column that holds a value")
        dated = (column for column in variety if variety[column])
        return min(dated, key=lambda column: load_time_rank(column.name, column.family, variety[column]))

    def require_a_time(self, column: TableColumn, fix: str = "Name a time column.") -> None:
        """Refuse a column of another type. If it is not the user's choice, the fault is only not applicable."""
        if column.family in TIMES:
            return
        if self.column is None:
            raise NotApplicable(f"its loaded_at_field, {column.name}, is not a time")
        raise InputError(f"{self.asset}.{column.name} is not a time.", fix)


class Freeze(TimedFault):
    """The newest rows are withheld, as if loading had stopped."""

    kind: str = "freeze"
    effect: ClassVar[Effect] = Effect.ROWS_LOST
    window: str | None = None
    """How far back from the newest row, such as `3d`. Default: the newest tenth of the rows."""

    @field_validator("window")
    @classmethod
    def _a_duration(cls, window: str) -> str:
        if not re.search("[a-zA-Z]", window):
            raise ValueError("give the window a unit, such as 6h or 3d")
        parse_duration(window)
        return window

    def _change(self, table: Table) -> Change:
        return Replace(keep=self.arrived(self.time_column(table), table))

    def arrived(self, of_row: TableColumn, table: Table) -> exp.Expr:
        """Whether a row, of this table or another, has no time or one from before `table` stopped loading."""
        column, own = self.time_column(table), column_of(of_row.name)
        time = column_of(column.name)
        older: exp.Expr
        if self.window is None:
            tenth = max(1, round(table.count(column.name) / 10))
            dated = exp.select(time).from_(table.reference).where(exp.not_(time.is_(exp.null())))
            newest = dated.order_by(time.desc()).limit(tenth).subquery("newest")
            older = own < exp.select(exp.Min(this=time.copy())).from_(newest).subquery()
        else:
            self.require_a_time(column, "Name a time column, or omit `window`.")
            span = exp.Interval(this=exp.Literal.string(round(parse_duration(self.window))), unit=exp.var("SECOND"))
            older = own <= exp.select(exp.Max(this=time.copy()) - span).from_(table.reference).subquery()
        return exp.or_(own.is_(exp.null()), older)


class _DayFault(TimedFault):
    def _of_the_day(self, table: Table) -> exp.Expr:
        """Whether a row is of the last day but one that has rows, since the last may be incomplete; or of the only."""
        column = self.time_column(table)
        self.require_a_time(column)
        time = column_of(column.name)
        day = exp.cast(time, "date")
        last = exp.select(exp.Max(this=day.copy())).from_(table.reference)
        chosen = exp.Coalesce(this=last.where(day < last.subquery()).subquery(), expressions=[last.subquery()])
        return exp.and_(exp.not_(time.is_(exp.null())), day.eq(chosen))


class MissLoad(_DayFault):
    """One day's rows never arrive."""

    kind: str = "miss_load"
    effect: ClassVar[Effect] = Effect.ROWS_LOST

    def _change(self, table: Table) -> Change:
        return Replace(keep=exp.not_(self._of_the_day(table)))


class RepeatLoad(_DayFault):
    """One day's rows arrive twice."""

    kind: str = "repeat_load"
    effect: ClassVar[Effect] = Effect.ROWS_DUPLICATED

    def _change(self, table: Table) -> Change:
        return Replace(twice=self._of_the_day(table))

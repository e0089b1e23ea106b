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


class DuplicateRows(Fault):
    """Some rows are loaded twice."""

    kind: str = "duplicate_rows"
    effect: ClassVar[Effect] = Effect.ROWS_DUPLICATED
    share: Share = 0.1
    """The share of the rows that is hit, at least one."""

    def _change(self, table: Table) -> Change:
        return Replace(twice=share_of_rows(self.share, table))


class DropRows(Fault):
    """Some rows are lost."""

    kind: str = "drop_rows"
    effect: ClassVar[Effect] = Effect.ROWS_LOST
    share: Share = 0.1
    """The share of the rows that is hit, at least one."""

    def _change(self, table: Table) -> Change:
        return Replace(keep=exp.not_(share_of_rows(self.share, table)))


class Freeze(Fault):
    """The newest rows are withheld, as if loading had stopped."""

    kind: str = "freeze"
    effect: ClassVar[Effect] = Effect.ROWS_LOST
    column: Name | None = None
    """The time column. Default: dbt's `loaded_at_field`, else the likeliest one."""
    window: str | None = None
    """How far back from the newest row, such as `3d`. Default: the newest tenth of the rows."""

    @field_validator("window")
    @classmethod
    def _a_duration(cls, window: str) -> str:
        if not re.search("[a-zA-Z]", window):
            raise ValueError("give the window a unit, such as 6h or 3d")
        parse_duration(window)
        return window

    @classmethod
    def candidates(cls, asset: str, columns: Sequence[TableColumn]) -> Iterable[Self]:
        return super().candidates(asset, columns) if any(c.family in TIMES for c in columns) else []

    def _change(self, table: Table) -> Change:
        column = self.time_column(table)
        time = column_of(column.name)
        older: exp.Expr
        if self.window is None:
            tenth = max(1, round(table.count(column.name) / 10))
            dated = exp.select(time).from_(table.reference).where(exp.not_(time.is_(exp.null())))
            newest = dated.order_by(time.desc()).limit(tenth).subquery("newest")
            older = time < exp.select(exp.Min(this=time.copy())).from_(newest).subquery()
        elif column.family in TIMES:
            span = exp.Interval(this=exp.Literal.string(round(parse_duration(self.window))), unit=exp.var("SECOND"))
            older = time <= exp.select(exp.Max(this=time.copy()) - span).from_(table.reference).subquery()
        else:
            raise InputError(f"{self.asset}.{column.name} is not a time.", "Name a time column, or omit `window`.")
        return Replace(keep=exp.or_(time.is_(exp.null()), older))

    def time_column(self, table: Table) -> TableColumn:
        """The column that tells which rows are the newest."""
        if self.column:
            return find_column(self.column, table.columns, self.asset)
        if table.loaded_at and len(matching(table.loaded_at, (c.name for c in table.columns))) == 1:
            return find_column(table.loaded_at, table.columns, self.asset)
        variety = {c: table.count(c.name, distinct=True) for c in table.columns if c.family in TIMES}
        if not any(variety.values()):
            raise NotApplicable("the table has no time column that holds a value")

        def unlikeliness(column: TableColumn) -> tuple[bool, int, bool]:
            word = next(i for i, words in enumerate(_LOAD_TIME_WORDS) if re.search(words, column.name.lower()))
            # A column that holds one instant would withhold every row.
            return variety[column] == 1, word, column.family is Family.DATE

        return min((column for column in variety if variety[column]), key=unlikeliness)

"""Faults that change a column's values and leave the schema as it was."""

from typing import ClassVar

from sqlglot import exp

from datahub_twin.column_types import NUMBERS, Family
from datahub_twin.faults.base import ColumnFault, Effect, Share, is_identifier
from datahub_twin.faults.changes import (
    Change,
    KeyEdit,
    NotApplicable,
    Replace,
    Table,
    TableColumn,
    column_of,
    share_of_rows,
    where_chosen,
)

FEW_VALUES = 20
# It stays unlike any real value even when a narrow column keeps only its first character.
UNSEEN_TEXT = "~twin_unseen"


class NullColumn(ColumnFault):
    """The column arrives empty."""

    kind: str = "null_column"
    effect: ClassVar[Effect] = Effect.VALUES_NULLED
    share: Share = 1
    """The share of the rows that is hit."""

    def _change(self, table: Table) -> Change:
        if nested := self.json_key(table):
            edit = KeyEdit(nested[1], null_where=share_of_rows(self.share, table))
            return Replace(nested[0].name, value=edit, types=(nested[0].type,))
        column = self.target(table)
        if not table.count(column.name):
            raise NotApplicable("the column holds no value")
        value = where_chosen(self.share, table, column.name, exp.null())
        return Replace(column.name, value=value, types=(column.type,), surely_differs=self.share >= 1)


class ScaleValues(ColumnFault):
    """A number arrives in another unit, such as cents for dollars."""

    kind: str = "scale_values"
    effect: ClassVar[Effect] = Effect.VALUES_CHANGED
    factor: float = 100
    """What each value is multiplied by."""

    @classmethod
    def fits(cls, column: TableColumn) -> bool:
        return column.family in NUMBERS and not is_identifier(column)

    def _change(self, table: Table) -> Change:
        column = self.target(table)
        if column.family not in NUMBERS:
            raise NotApplicable(f"a column of type {column.type} cannot be scaled")
        value: exp.Expr = column_of(column.name)
        if column.family is Family.INTEGER:
            value = exp.cast(value, "decimal(38, 0)")
        factor = int(self.factor) if self.factor == int(self.factor) else self.factor
        # A loader widens a column that is too narrow for what it is sent.
        wider = {Family.INTEGER: ("bigint", "decimal"), Family.DECIMAL: ("decimal",)}
        types = (column.type, *wider.get(column.family, ("double precision",)))
        return Replace(column.name, value=value * factor, types=types)


class UnseenValue(ColumnFault):
    """A column of few values gains one that nobody expects."""

    kind: str = "unseen_value"
    effect: ClassVar[Effect] = Effect.VALUES_CHANGED
    share: Share = 0.1
    """The share of the rows that is hit."""

    @classmethod
    def fits(cls, column: TableColumn) -> bool:
        return column.family in (Family.TEXT, Family.INTEGER) and not is_identifier(column)

    def suits(self, table: Table) -> bool:
        distinct = table.count(self.column, distinct=True)
        return 0 < distinct <= FEW_VALUES and distinct < table.count(self.column)

    def _change(self, table: Table) -> Change:
        column = self.target(table)
        unseen: exp.Expr
        if column.family is Family.TEXT:
            unseen = exp.Literal.string(UNSEEN_TEXT)
        elif column.family in NUMBERS:
            largest = exp.Coalesce(this=exp.Max(this=column_of(column.name)), expressions=[exp.convert(0)])
            unseen = exp.select(largest + 1).from_(table.reference).subquery()
        else:
            raise NotApplicable(f"a column of type {column.type} has no room for a new value")
        value = where_chosen(self.share, table, column.name, unseen)
        return Replace(column.name, value=value, types=(column.type,))

"""Faults that change what a relation looks like, or whether it can be read."""

from itertools import count
from typing import ClassVar

from datahub_twin.column_types import Family
from datahub_twin.errors import InputError
from datahub_twin.faults.base import ColumnFault, Effect, Fault
from datahub_twin.faults.changes import Change, Deny, Drop, KeyEdit, Replace, Table, TableColumn, column_of


class DropColumn(ColumnFault):
    """The column is removed."""

    kind: str = "drop_column"
    effect: ClassVar[Effect] = Effect.COLUMN_GONE

    def _change(self, table: Table) -> Change:
        if nested := self.json_key(table):
            return Replace(nested[0].name, value=KeyEdit(nested[1]), types=(nested[0].type,))
        return Replace(self.target(table).name, drop=True, surely_differs=True)


class RenameColumn(ColumnFault):
    """The column gets another name."""

    kind: str = "rename_column"
    effect: ClassVar[Effect] = Effect.COLUMN_RENAMED
    to: str | None = None
    """The new name. Default: an unused one."""

    def _change(self, table: Table) -> Change:
        if nested := self.json_key(table):
            edit = KeyEdit(nested[1], rename_to=self.to or "twin_renamed")
            return Replace(nested[0].name, value=edit, types=(nested[0].type,))
        taken = {column.name for column in table.columns}
        if self.to in taken:
            raise InputError(f"{self.asset} already has a column named {self.to}.", "Choose another `to`.")
        unused = next(name for number in count(1) if (name := f"twin_renamed_{number}") not in taken)
        return Replace(self.target(table).name, rename_to=self.to or unused, surely_differs=True)


class ChangeType(ColumnFault):
    """The column gets another type and keeps its values."""

    kind: str = "change_type"
    effect: ClassVar[Effect] = Effect.COLUMN_RETYPED
    to: str | None = None
    """The new type. Default: text."""

    @classmethod
    def fits(cls, column: TableColumn) -> bool:
        return column.family is not Family.TEXT

    def _change(self, table: Table) -> Change:
        column = self.target(table)
        if self.to is None and column.family is Family.TEXT:
            raise InputError(f"{self.asset}.{column.name} is text already.", "Name its new type with `to` (--to TYPE).")
        return Replace(
            column.name, value=column_of(column.name), types=(self.to or "text",), surely_differs=self.to is None
        )


class DropRelation(Fault):
    """The table or view is removed."""

    kind: str = "drop_relation"
    effect: ClassVar[Effect] = Effect.RELATION_GONE

    def _change(self, table: Table) -> Change:
        return Drop()


class Revoke(Fault):
    """A role loses SELECT on the relation."""

    kind: str = "revoke"
    effect: ClassVar[Effect] = Effect.ACCESS_DENIED
    role: str | None = None
    """Default: the role that builds the models."""

    def _change(self, table: Table) -> Change:
        return Deny(self.role)

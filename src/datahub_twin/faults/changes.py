"""What a fault does to a relation, in terms that any runner can carry out."""

from dataclasses import dataclass, field
from typing import Protocol

from sqlglot import exp

from datahub_twin.column_types import Family
from datahub_twin.errors import TwinError
from datahub_twin.names import RelationName

ROW_NUMBER = "twin_row_number"
"""A column that expressions may use: the row's position in the table, from 1."""


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: str
    family: Family
    is_key: bool = False


class Table(Protocol):
    """The relation that a fault is about to hit."""

    @property
    def name(self) -> RelationName: ...

    @property
    def columns(self) -> tuple[TableColumn, ...]: ...

    @property
    def rows(self) -> int: ...

    @property
    def loaded_at(self) -> str | None:
        """The column that dbt's `loaded_at_field` names."""

    @property
    def reference(self) -> exp.Table:
        """How a subquery names the relation as it was before the fault."""

    def count(self, column: str, *, distinct: bool = False) -> int:
        """Count a column's values, leaving out nulls."""

    def partition(self, name: str) -> "Table":
        """Return the partition that a person means by `name`, or raise `InputError`."""


@dataclass(frozen=True)
class KeyEdit:
    """An edit inside a JSON value. With neither option set, the key is removed."""

    path: tuple[str, ...]
    rename_to: str | None = None
    null_where: exp.Expr | None = None


@dataclass(frozen=True)
class Replace:
    """The table is delivered anew, in its old row order, and differs as stated."""

    column: str | None = None
    drop: bool = False
    rename_to: str | None = None
    value: exp.Expr | KeyEdit | None = None
    """The column's new value."""
    types: tuple[str, ...] = ()
    """The column's new type: the first of these that holds every value. The runner respells a name such as `text`."""
    keep: exp.Expr | None = None
    """The rows that arrive."""
    twice: exp.Expr | None = None
    """The rows that arrive a second time, after all the others."""
    partition: RelationName | None = None
    """The one of `Relation.partitions` that is hit, within which rows are numbered. None for the whole table."""
    order: exp.Expr | None = None
    """What the rows are sorted by, in place of their old order. No fault sets it."""
    together: tuple["Replace", ...] = ()
    """Changes to one column each, with the first of their `types`. Only a `ChangesSeveralColumns` shadow gets any."""
    surely_differs: bool = field(default=False, compare=False)
    """Whether the table cannot come out as it was, so that it need not be hashed to tell."""


@dataclass(frozen=True)
class Drop:
    """The relation is gone, or only one of its partitions."""

    partition: RelationName | None = None


@dataclass(frozen=True)
class Deny:
    """A role can no longer read the relation; None means the role that builds on it."""

    role: str | None
    partition: RelationName | None = None


Change = Replace | Drop | Deny


class NotApplicable(TwinError):
    """The fault could change nothing here. The message says why."""


def column_of(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def share_of_rows(share: float, table: Table) -> exp.Expr:
    """Choose `share` of the rows, at least one, evenly spread and the same each time."""
    if share >= 1:
        return exp.true()
    count = _how_many(share, table.rows)
    return (column_of(ROW_NUMBER) * count) % max(table.rows, 1) < count


def numbers_in_share(share: float, rows: int) -> list[int]:
    """The numbers of the rows that `share_of_rows` chooses."""
    count = _how_many(share, rows)
    return [number for number in range(1, rows + 1) if number * count % rows < count]


def _how_many(share: float, rows: int) -> int:
    return max(1, round(share * rows))


def where_chosen(share: float, table: Table, column: str, value: exp.Expr) -> exp.Expr:
    """Return `value` in the chosen rows and the column's own value in the others."""
    return exp.case().when(share_of_rows(share, table), value).else_(column_of(column))

"""What Twin asks of a runner in order to experiment on generated rows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Answer
from datahub_twin.runners.value_types import ValueType

GENERATED_ROWS = "use generated rows (--rows generated)"
"""The way out that messages offer where real rows cannot be had, or cost too much."""
Row = tuple[Any, ...]
"""One value for each of `TableRules.columns`: None, or of the Python type that its `ValueKind` names."""


@dataclass(frozen=True)
class ColumnRules:
    name: str
    type: ValueType
    not_null: bool = False


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: RelationName
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class TableRules:
    """What the source's definition says about a table's rows, whether or not the warehouse enforces it."""

    columns: tuple[ColumnRules, ...]
    """In the table's order, without those that the table computes itself."""
    unique: tuple[tuple[str, ...], ...] = ()
    """The primary key first."""
    foreign_keys: tuple[ForeignKey, ...] = ()
    checks: tuple[str, ...] = ()
    """Conditions in the runner's dialect that each row meets. That a row fits one of the partitions is one."""


@runtime_checkable
class Loadable(Protocol):
    """The capability of a shadow to take rows that Twin made. Its runner has `generated` among its `copy_options`."""

    def rules(self, name: RelationName) -> TableRules:
        """Describe a table of the source."""

    def load(self, name: RelationName, rows: Sequence[Row]) -> int:
        """Replace all of a table's rows, in this order, and return how many it took. Its views stay as they are.

        Foreign keys are not checked and triggers do not fire. A row that the table refuses is left out.
        """

    def fetch(self, sql: str, limit: int) -> Answer:
        """Run a query that only reads, and return at most `limit` rows. It sees what dbt's SQL sees."""

    def time_limit(self, seconds: float) -> AbstractContextManager[None]:
        """Within the block, a statement that runs longer is stopped with a `StatementError` of SQLSTATE 57014."""

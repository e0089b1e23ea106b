"""How an emulated shadow differs from its control, so that it can go back without copying its file."""

from collections import Counter
from dataclasses import dataclass, field, replace

from datahub_twin.names import RelationName
from datahub_twin.runners.emulation import Columns


@dataclass
class Differences:
    """A table is known by its name in DuckDB, in lower case."""

    retired: Counter[RelationName] = field(default_factory=Counter)
    """How many tables are retired under each name. The first of them is the control's."""
    overwritten: frozenset[RelationName] = frozenset()
    """The names under which the control's table was set aside for a reset alone. `restore` does not bring it back."""
    spelt: dict[RelationName, RelationName] = field(default_factory=dict)
    """All those names in their own letter case."""
    has_others: bool = False
    """Whether anything else was written, which only a copy of the control's file takes back."""
    columns: dict[RelationName, Columns | None] = field(default_factory=dict)
    """What has been read of the tables that may differ."""

    def copy(self) -> "Differences":
        return replace(self, retired=self.retired.copy(), spelt=dict(self.spelt), columns=dict(self.columns))

    def is_set_aside(self, table: RelationName) -> bool:
        return bool(self.retired[table]) or table in self.overwritten

    def is_the_controls(self, table: RelationName) -> bool:
        return not self.has_others and not self.is_set_aside(table)

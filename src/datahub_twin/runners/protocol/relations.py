"""How a runner describes a warehouse's tables and views."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName


class RelationKind(StrEnum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized_view"


class UnknownInputs(frozenset[RelationName]):
    """The known inputs of a query that may read any other relation too, since it makes up names as it runs."""


@dataclass(frozen=True)
class Partition:
    """A part of a table that SQL can name as a table of its own."""

    name: RelationName
    parent: RelationName
    """The table, or the partition that this is a part of."""


@dataclass(frozen=True)
class Relation:
    name: RelationName
    kind: RelationKind
    columns: tuple[TableColumn, ...]
    definition: str | None = None
    """The query of a view or a materialized view."""
    inputs: frozenset[RelationName] = frozenset()
    """What the definition names. A partition counts as its parent."""
    owner: str | None = None
    readable: bool = True
    """Whether Twin's role may select from it."""
    partitions: tuple[Partition, ...] = ()
    """At every level. A runner that lists any must heed the `partition` of a change."""
    inherits: tuple[RelationName, ...] = ()
    """The tables that show its rows as their own, unless they are read with ONLY."""


@dataclass(frozen=True)
class Inventory:
    """The columns of every relation in the source's database, partitions and materialized views included."""

    database: str
    columns: Mapping[RelationName, tuple[TableColumn, ...]]
    denied: Mapping[RelationName, frozenset[str]]
    """The columns that Twin's role may not select."""
    complete: bool
    """Whether the warehouse lists even what the role may not read, so that what it leaves out does not exist."""
    unreadable: Mapping[RelationName, str] = field(default_factory=dict)
    """The relations whose columns cannot be read now, and why. They are not among `columns`."""

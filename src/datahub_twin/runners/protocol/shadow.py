"""What every shadow must do. It may be another server, a file, or a namespace beside the source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from datahub_twin.faults.changes import Change
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol.relations import Relation
from datahub_twin.runners.protocol.results import Summary


@dataclass(frozen=True)
class Gap:
    """Something that could not be copied whole."""

    what: str
    why: str
    relation: RelationName | None = None
    chosen: bool = False
    """Another gap, without a relation, sums up all such."""

    def __str__(self) -> str:
        return f"{self.what} was not copied whole: {self.why}"


@dataclass(frozen=True)
class DbtConnection:
    """The part of a dbt profile that says where to connect."""

    settings: Mapping[str, Any]
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


class Shadow(Protocol):
    """A disposable copy of the source. Relations are always named as in the source.

    Work is private until `commit`. Methods that run the user's SQL raise `StatementError`, change nothing when they
    do, and leave the shadow usable.
    """

    @property
    def gaps(self) -> Sequence[Gap]: ...

    def relations(self) -> Mapping[RelationName, Relation]:
        """Describe what the shadow holds now."""

    def relation(self, name: RelationName) -> Relation:
        """Describe one relation that exists."""

    def name_of(self, name: RelationName) -> str:
        """Return the quoted name under which SQL finds a relation in the shadow."""

    def statements(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        """Show what `apply` would run."""

    def apply(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        """Carry out a fault and return any remarks, or raise `NotApplicable`. `builder` is dbt's role."""

    def definition_statement(self, view: Relation) -> str:
        """Show what `build` would run."""

    def build(self, view: Relation) -> None:
        """Build a view or a materialized view from its definition. Its name must be free."""

    def retire(self, name: RelationName) -> None:
        """Free a relation's name, if it is taken, and keep the relation for `restore`."""

    def restore(self, name: RelationName) -> None:
        """Put back the relation that was retired last under this name, in place of any that has it now."""

    def summarise(self, name: RelationName, ignore: Collection[str] = ()) -> Summary:
        """Summarise a relation. The columns in `ignore` stay out of the row hash."""

    def query(self, sql: str, ignore: Collection[str] = ()) -> Summary:
        """Summarise a consumer's query, run by a role that can only read, within the time limit."""

    def count_distinct(self, name: RelationName, column: str) -> int: ...

    def reads(self, sql: str) -> frozenset[RelationName]:
        """Say which relations a query names, and which it reads through functions. Call it after a commit."""

    def functions_hash(self) -> str:
        """A hash of the user's functions."""

    def reads_clock(self, sql: str) -> bool: ...

    def commit(self) -> None:
        """Make the work so far visible to other connections, such as dbt's."""

    def keep_as_control(self, *, will_commit: bool) -> None:
        """Make the present state the one that `reset` returns to; `will_commit` says whether experiments commit."""

    def reset(self) -> None:
        """Return to the control, whether or not the work since was committed."""

    def interrupt(self) -> None:
        """From another thread: stop the running statement, and make every later call raise."""

    def dbt_connection(self, output: Mapping[str, Any]) -> DbtConnection:
        """Point a dbt profile's output at the shadow. One that is not `Adopting` also lets its role build there."""

    def dbt_role(self, output: Mapping[str, Any]) -> str | None:
        """The role that builds the models under a profile's output."""

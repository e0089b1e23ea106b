"""What a shadow may do besides. Twin asks for each capability with `isinstance`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, ClassVar, Protocol, runtime_checkable

from datahub_twin.names import RelationName
from datahub_twin.runners.protocol.relations import RelationKind
from datahub_twin.runners.protocol.results import Answer
from datahub_twin.runners.protocol.shadow import Shadow


@runtime_checkable
class Adopting(Protocol):
    """The capability to prepare a shadow for dbt. Every `Compiling` shadow has it."""

    def adopt(self, output: Mapping[str, Any]) -> None:
        """Run dbt's SQL from now on as under this output of a profile: with its settings, and as its role.

        Twin calls it for each shadow and each clone before any of dbt's SQL. A second call changes nothing.
        """


class Savepoint(Protocol):
    def undo(self) -> None:
        """Take back all that was done since the savepoint."""


@runtime_checkable
class Transactional(Protocol):
    """The capability to run dbt's statements in one transaction, and to take any of them back."""

    def savepoint(self) -> AbstractContextManager[Savepoint]:
        """Keep what the block does, unless it raises or calls `undo`."""

    def execute(self, sql: str, role: str | None) -> Answer:
        """Run statements on dbt's behalf, leaving out those that would end the transaction. Needs a savepoint."""

    def pin_clock(self, instant: datetime) -> None:
        """Make `now()` and its kin answer `instant` in all that is built or queried from here on."""

    def unpin_clock(self) -> None: ...


@runtime_checkable
class Compiling(Protocol):
    """The capability to build dbt's models from their compiled SQL, for a shadow that dbt must never connect to.

    All SQL names relations as in the source. A statement that could write anywhere else raises `Refused`.
    """

    def adopt(self, output: Mapping[str, Any]) -> None:
        """Run dbt's SQL from now on as under this output of a profile."""

    def ask(self, sql: str) -> Answer:
        """Answer a query of dbt's, such as one that a macro makes."""

    def materialise(self, name: RelationName, query: str, kind: RelationKind) -> None:
        """Make `name` a table or a view of a query, which may read what has that name until then."""

    def run_hook(self, sql: str, model: RelationName | None) -> Answer:
        """Run a hook, which may write only to its own model."""


@runtime_checkable
class Cloneable(Protocol):
    """The capability to give a sweep one shadow per worker."""

    def clones(self, count: int) -> AbstractContextManager[Sequence[Shadow]]:
        """Open up to `count` more shadows in the control's state."""


@runtime_checkable
class ChangesSeveralColumns(Protocol):
    """The capability to heed `Replace.together`, with which a sweep tries the faults of many unread columns at once."""

    changes_several_columns: ClassVar[bool]


@runtime_checkable
class ShowsFunctions(Protocol):
    """The capability to show the user's functions, so that one which draws random values is known."""

    def function_bodies(self) -> Sequence[tuple[str, str]]:
        """Each one's name, without its schema, and its text."""

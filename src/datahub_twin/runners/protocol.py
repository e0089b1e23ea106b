"""What Twin asks of a warehouse. The shadow may be another server, a file, or a namespace beside the source."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.errors import TwinError
from datahub_twin.faults.changes import Change, TableColumn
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
class Needs:
    """What the experiments need of the source. A runner that copies no rows may ignore it."""

    rows_of: frozenset[RelationName] | None = None
    """The relations whose rows matter; None for all."""
    personal: Mapping[RelationName, frozenset[str]] = field(default_factory=dict)
    """The columns to mask. It is empty unless the runner has `mask` among its `copy_options`."""
    mask_key: str = field(default="", repr=False)
    rebuilt: frozenset[RelationName] = frozenset()
    """The tables that dbt builds anew, in which personal values may stand under other names."""
    generated: bool = False
    """Twin loads rows of its own. Every table is made empty from its definition, and no row of the source is read or
    cloned, except those of `rows_of`. It is set only if the runner has `generated` among its `copy_options`."""
    unread: frozenset[RelationName] = frozenset()
    """The tables whose rows nothing will read as the source has them. They may be left empty, and that is no gap."""


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: str
    values: int
    """How many are not null."""
    hash: str


@dataclass(frozen=True)
class Summary:
    """A result reduced to counts and hashes, none of which depends on the order of the rows."""

    rows: int
    columns: tuple[ColumnSummary, ...]
    row_hash: str
    """Tells which values share a row."""


@dataclass(frozen=True)
class Answer:
    """What a statement returned, in the terms of Python's database API."""

    description: tuple[tuple[Any, ...], ...] | None
    rows: Sequence[tuple[Any, ...]]
    status: str = ""
    rowcount: int = -1


@dataclass(frozen=True)
class Check:
    """One line of `twin doctor`."""

    name: str
    ok: bool
    detail: str
    fix: str = ""


TIMED_OUT = "57014"
"""The SQLSTATE of a statement that was stopped at its time limit."""


class StatementError(TwinError):
    """The warehouse refused a statement. The message holds no value from any row."""

    def __init__(self, message: str, sqlstate: str | None = None, *, needs_commit: bool = False) -> None:
        super().__init__(message)
        self.args = (message,)
        self.sqlstate = sqlstate
        self.needs_commit = needs_commit
        """It was refused only because it ran inside Twin's transaction."""


class Refused(StatementError):
    """Twin did not send a statement, since it could reach beyond the shadow."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Twin refused the statement: {reason}", "42501")
        self.reason = reason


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


@runtime_checkable
class Metered(Protocol):
    """A runner's capability to say how much the source is queried."""

    def query_counts(self) -> Mapping[RelationName, int]:
        """Count the queries that named each relation, or raise `WarehouseError`."""


class ProjectDatabases(Protocol):
    """What the project says about the warehouse's databases. Nothing is worked out until it is asked for."""

    @property
    def folder(self) -> Path:
        """The project's own folder, from which its relative paths count."""

    def database_names(self) -> frozenset[str]:
        """The databases, other than the runner's own, that hold a source, a seed or a model. It parses the project."""

    def file_sources(self) -> Mapping[RelationName, str]:
        """The sources that are files, and the SQL that reads each. It parses the project if there may be any."""

    def built_relations(self) -> frozenset[RelationName]:
        """The relations of the project's models and seeds. It parses the project."""

    def connection_setting(self, key: str) -> Any:
        """One of the `Facts.connection_keys` of the user's profile, rendered; None if the profile lacks it."""


@runtime_checkable
class SeveralDatabases(Protocol):
    """A runner's capability to read and shadow other databases than its own. Their relations' names have a database."""

    def include_databases(self, project: Callable[[], ProjectDatabases | None]) -> None:
        """Take in the project's databases too. This comes first of all calls; call `project` only when it is needed."""


@runtime_checkable
class InventoriesFiles(Protocol):
    """A runner's capability to list the columns of the project's sources that are files."""

    def inventory_with_files(self) -> Inventory:
        """As `inventory`, which is asked while the project is parsed, and so cannot know those sources."""


class SourceReader(Protocol):
    def execute(self, sql: str, role: str | None) -> Answer:
        """Run a statement on the source, where it can only read."""


class Runner(Protocol):
    """A kind of warehouse. Register it in the `datahub_twin.runners` entry point group.

    It may also have a class constant `facts`; see `runners.facts.Facts`.
    """

    platform: ClassVar[str]
    """DataHub's name for it."""
    dialect: ClassVar[str]
    """sqlglot's name for it."""
    dbt_adapter: ClassVar[str]
    """The `type` of a dbt profile for it."""
    unsupported_faults: ClassVar[frozenset[str]]
    copy_options: ClassVar[frozenset[str]]
    """Which of `sample`, `schema`, `generated` and `mask`, under `warehouse.rows`, it can do. Others are refused."""

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        """Check the settings, without connecting."""

    @property
    def database(self) -> str | None: ...

    def describe(self) -> Mapping[RelationName, Relation]:
        """Read the source's relations, columns and definitions."""

    def inventory(self) -> Inventory:
        """List the source's columns as they are now, in one query, or raise `WarehouseError`."""

    def reader(self) -> AbstractContextManager[SourceReader]:
        """Open the source for dbt's compile-time questions."""

    def shadow(self, needs: Needs) -> AbstractContextManager[Shadow]:
        """Copy the source. Nothing of the copy outlasts the block."""

    def dbt_placeholder(self) -> DbtConnection:
        """A connection that leads nowhere, for a dbt that parses, or whose statements Twin runs."""

    def ingestion_source(self) -> dict[str, Any]:
        """The `source` block of a recipe for DataHub's standard source, without instance and environment."""

    def checks(self) -> Iterable[Check]: ...

    def clean(self) -> Sequence[str]:
        """Remove what a killed Twin left on a server, and name it. Scratch folders are removed for it."""

    def close(self) -> None: ...

"""What a warehouse supplies to have a `BesideShadow`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

from datahub_twin.faults.changes import KeyEdit, TableColumn
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.measures import Measures
from datahub_twin.runners.protocol import Answer, Relation, Summary

Purpose = Literal["fault", "view", "dbt", "consumer"]
"""Whose SQL it is, which may decide the session's settings, its role and its time limit."""


class Engine(Protocol):
    """One shadow's connection to the server. All SQL that it is given has been checked, and names the shadow's objects.

    A statement that the warehouse refuses raises `StatementError`, without any value from a row.
    """

    dialect: str
    database: str
    """The database of the relations whose `RelationName` has none, as the warehouse stores it."""
    default_schema: str
    """Where a name without a schema is looked for, unless dbt's profile says otherwise."""
    home: Path
    """The shadow's own schema, in which Twin makes its objects."""

    def original(self, relation: Relation) -> Path:
        """Where the shadow has a relation as the source has it. It is asked for before each read, and never written."""

    def run(self, sql: str, purpose: Purpose) -> Answer:
        """Run a query, or a hook's statement on an object in `home`."""

    def create(self, place: Path, query: str, purpose: Purpose, *, as_view: bool, view: Relation | None) -> None:
        """Make an object in `home`. `view` is the source's view that it stands for, if there is one."""

    def drop(self, place: Path, *, is_view: bool) -> None:
        """Drop an object in `home`."""

    def columns(self, place: Path) -> tuple[TableColumn, ...]: ...

    def summarise(self, query: str, ignore: Collection[str], purpose: Purpose) -> Summary: ...

    def numbered(self, place: Path, name: str) -> str:
        """A query for all columns of a table and `ROW_NUMBER`, the same each time. It calls the table `name`."""

    def edited(self, column: str, edit: KeyEdit) -> str:
        """The SQL of an edit inside the JSON of a quoted column, or raise `NotApplicable`."""

    def adopt(self, output: Mapping[str, Any]) -> None:
        """Take from a dbt profile's output what should hold for dbt's SQL."""

    def between_experiments(self) -> None:
        """Renew the marker, and raise `WarehouseError` if the work cannot go on."""

    def functions_hash(self) -> str: ...

    def interrupt(self) -> None: ...


@runtime_checkable
class MeasuringEngine(Protocol):
    """An engine's capability to make its shadow say how much a relation has changed."""

    def measure(self, query: str, key: Sequence[str]) -> Measures: ...

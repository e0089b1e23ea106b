"""Making the zero-copy clones, and dropping them: at once, or from a later `twin clean`."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from datahub_twin.errors import TwinError, WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.beside.marker import PREFIX, Marker
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.loading import GENERATED_ROWS
from datahub_twin.runners.protocol import StatementError
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.session import Session
from datahub_twin.runners.snowflake.system_catalog import kinds_of
from datahub_twin.runners.snowflake.text import literal, quoted

log = logging.getLogger(__name__)

HOME = "TWIN_BUILT"
"""The schema that holds all that Twin builds, in the clone of the runner's own database."""
_SECONDS_TO_DROP = 300
_LEFT = "The database %s may be left, which `twin clean` drops. %s"


class Clones:
    """One shadow's clones, one for each database. Each has a name and a marker of its own."""

    def __init__(self, connection: Connection, own_database: str, marker: Marker) -> None:
        self.home: Path = (marker.name.upper(), HOME)
        self.tables: dict[RelationName, Path] = {}
        """Where each table that was cloned is."""
        self.others: list[str] = []
        """The databases that were cloned, besides the runner's own."""
        self.failures: dict[str, str] = {}
        """Why Snowflake refused to clone a database."""
        self.markers: list[Marker] = []
        self._connection, self._own_database, self._own_marker = connection, own_database, marker

    def make(self, others: Iterable[str]) -> None:
        for database in others:
            try:
                self._clone(database, Marker.new())
                self.others.append(database)
            except StatementError as error:
                self.failures[database] = f"cloning it failed: {str(error).rstrip('.')}; mend that, or {GENERATED_ROWS}"
        with reported(
            f"Cloning {self._own_database}", f"`twin doctor` may say why. To need no clone, {GENERATED_ROWS}."
        ):
            self._clone(self._own_database, self._own_marker)
            self._enter_home()

    def make_empty(self) -> None:
        """Make only a database for the home, and clone nothing."""
        with reported("Making the shadow's database", "Grant Twin's role CREATE DATABASE on the account."):
            self._create(self._own_marker, "")
            self._enter_home()

    def renew(self) -> None:
        """Store a fresh marker on each clone whose marker is due."""
        in_use = {self.home[0], *(place[0] for place in self.tables.values())}
        for index, marker in enumerate(self.markers):
            name = marker.name.upper()
            if name in in_use and (renewal := marker.renewal()):
                with reported("Renewing the shadow's marker"):
                    self._connection.run(f"alter database {quoted(name)} set comment = {literal(renewal.text)}")
                self.markers[index] = renewal

    def _enter_home(self) -> None:
        self._connection.run(f"create transient schema {quoted(*self.home)}")
        self._connection.use(self.home[0])

    def _create(self, marker: Marker, origin: str) -> None:
        """The marker is part of the statement that makes the database, so none is ever without it."""
        # Noted first, since a statement whose answer is lost may still have made it.
        self.markers.append(marker)
        self._connection.run(
            f"create transient database {quoted(marker.name.upper())}{origin}"
            f" data_retention_time_in_days = 0 comment = {literal(marker.text)}"
        )

    def _clone(self, database: str, marker: Marker) -> None:
        name = marker.name.upper()
        self._create(marker, f" clone {quoted(database)} ignore hybrid tables")
        for table, kind in kinds_of(self._connection, name).items():
            if kind == "BASE TABLE":
                original = table if database == self._own_database else table.in_database(database)
                self.tables[original] = (name, *table)


@contextmanager
def cloned(
    connection: Connection, own_database: str, marker: Marker, others: Iterable[str], *, empty: bool = False
) -> Iterator[Clones]:
    """Clone the runner's own database under `marker`, and each of the `others` that Snowflake will clone.

    With `empty`, one new database takes the place of all those clones.
    """
    clones = Clones(connection, own_database, marker)
    try:
        if empty:
            clones.make_empty()
        else:
            clones.make(others)
        yield clones
    finally:
        _tear_down(connection.session, [made.name.upper() for made in clones.markers])


def _tear_down(session: Session, names: Collection[str]) -> None:
    try:
        connection = Connection(session, "teardown", _SECONDS_TO_DROP)
        made = sorted(shadows(connection).keys() & set(names))
    except TwinError as error:
        for name in names:
            log.warning(_LEFT, name, error.cause)
        return
    for name in made:
        try:
            drop(connection, name)
        except WarehouseError as error:
            log.warning(_LEFT, name, error.cause)


def shadows(connection: Connection) -> dict[str, Marker]:
    """The databases that carry Twin's marker and belong to this role."""
    with reported("Listing the shadows"):
        role = connection.run("select current_role()").rows[0][0]
        rows = connection.show(f"show databases like {literal(f'{PREFIX}%')}")
    return {
        row["name"]: marker
        for row in rows
        if (marker := Marker.on(row["name"], row["comment"])) and row["owner"] in (role, quoted(role))
    }


def abandoned(connection: Connection) -> list[str]:
    """The shadows whose process is gone."""
    return [name for name, marker in shadows(connection).items() if marker.is_abandoned]


def drop(connection: Connection, name: str) -> None:
    with reported(f"Dropping {name}"):
        connection.run(f"drop database if exists {quoted(name)}")

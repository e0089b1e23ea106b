"""The Snowflake runner."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.errors import InputError
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.databases import NamedDatabases
from datahub_twin.runners.beside.described import described_source
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.beside.functions import Allowed
from datahub_twin.runners.beside.generated import GeneratedShadow
from datahub_twin.runners.beside.live_source import Reader
from datahub_twin.runners.beside.marker import Marker
from datahub_twin.runners.beside.namespace import Namespace
from datahub_twin.runners.beside.shadow import BesideShadow
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.protocol import (
    Check,
    DbtConnection,
    Inventory,
    Needs,
    ProjectDatabases,
    Relation,
    StatementError,
)
from datahub_twin.runners.snowflake import clone
from datahub_twin.runners.snowflake.account import Account
from datahub_twin.runners.snowflake.checks import check_account
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.engine import SnowflakeEngine
from datahub_twin.runners.snowflake.facts import FACTS
from datahub_twin.runners.snowflake.functions import UserFunctions
from datahub_twin.runners.snowflake.privileges import Privileges
from datahub_twin.runners.snowflake.session import Session
from datahub_twin.runners.snowflake.shows import SnowflakeShows
from datahub_twin.runners.snowflake.source import live_source, read_source
from datahub_twin.runners.snowflake.system_catalog import columns_of, kinds_of
from datahub_twin.runners.snowflake.tables import SnowflakeTables
from datahub_twin.runners.snowflake.text import DIALECT, quoted, stored

_READING = "Reading the warehouse's schema"


class SnowflakeRunner:
    platform: ClassVar[str] = "snowflake"
    dialect: ClassVar[str] = DIALECT
    dbt_adapter: ClassVar[str] = "snowflake"
    unsupported_faults: ClassVar[frozenset[str]] = frozenset({"revoke"})
    copy_options: ClassVar[frozenset[str]] = frozenset({"generated"})
    facts: ClassVar[Facts] = FACTS

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        for key in ("dump", "shadow"):
            if getattr(warehouse, key):
                raise InputError(f"warehouse.{key}: the Snowflake runner has no use for it.", "Remove that setting.")
        self._account, self._schemas, self._limits = Account.of(warehouse), warehouse.schemas, experiment
        self._named = NamedDatabases({stored(name) for name in warehouse.databases})
        self._session, self._allowed = Session(self._account), Allowed(warehouse.allow)
        self._generated = warehouse.rows.mode == "generated"

    def include_databases(self, project: Callable[[], ProjectDatabases | None]) -> None:
        self._named.project = project

    def close(self) -> None:
        self._session.close()

    @property
    def database(self) -> str:
        return self._account.database

    def describe(self) -> Mapping[RelationName, Relation]:
        named, connection = self._named.names(), self._connection("describe")
        privileges = cache(lambda: Privileges.read(connection))
        with reported(_READING):
            return read_source(
                connection, self.database, named, self._named.configured, privileges, generated=self._generated
            ).relations

    def inventory(self) -> Inventory:
        with reported(_READING):
            columns = columns_of(self._connection("inventory"), self.database)
        # A role sees only what it has some privilege on.
        return Inventory(self.database, columns, {}, complete=False)

    def why_broken(self, name: RelationName) -> str | None:
        connection = self._connection("inventory")
        try:
            connection.describe(f"select * from {quoted(self.database, *name)}")
        except StatementError as error:
            with reported(_READING):
                return str(error) if kinds_of(connection, self.database).get(name) == "VIEW" else None
        return None

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        connection = Connection(self._session, "dbt compile", self._limits.query_timeout)
        with reported(_READING):
            connection.use(self.database)
        live = live_source(connection, self.database, UserFunctions(connection), self._allowed)
        yield Reader(live, Namespace(None, self._account.schema), connection.query)

    @contextmanager
    def shadow(self, needs: Needs) -> Iterator[BesideShadow]:
        named = self._named.names()
        marker, started = Marker.new(), time.monotonic()
        connection = self._connection(marker.name)
        privileges = Privileges.read(connection)
        with reported(_READING):
            source = read_source(
                connection, self.database, named, self._named.configured, lambda: privileges, generated=needs.generated
            )
        privileges.require_read_only([self.database, *source.others])
        with clone.cloned(connection, self.database, marker, source.others, empty=needs.generated) as clones:
            functions = UserFunctions(connection)
            with reported("Reading the functions"):
                functions_hash = functions.hash(self.database, source.others if needs.generated else clones.others)
            engine = SnowflakeEngine(connection, self._account, clones, self._limits, started, functions_hash)
            live = live_source(connection, self.database, functions, self._allowed)
            shows = SnowflakeShows(connection, self.database, clones.home[0])
            if needs.generated:
                tables = SnowflakeTables(connection, engine)
                yield GeneratedShadow(engine, tables, needs.rows_of or (), *source.as_defined(), live, shows)
            else:
                yield BesideShadow(engine, *source.within(clones), live, shows)

    def dbt_placeholder(self) -> DbtConnection:
        name = self.database if re.fullmatch(r"[A-Z_][A-Z\d_$]*", self.database) else quoted(self.database)
        return DbtConnection({"account": "nowhere", "database": name, "password": "none", "authenticator": None})

    def ingestion_source(self) -> dict[str, Any]:
        return described_source(self.platform, DIALECT, self.database, self.describe(), self._schemas)

    def checks(self) -> list[Check]:
        named = self._named.names_for_doctor()
        with reported(_READING, "Grant the role USAGE on the database."):
            connection = self._connection("doctor")
            return list(
                check_account(
                    connection, self.database, named, self._named.configured, self._allowed, generated=self._generated
                )
            )

    def clean(self) -> list[str]:
        connection = self._connection("clean")
        abandoned = clone.abandoned(connection)
        for name in abandoned:
            clone.drop(connection, name)
        return [f"database {name}" for name in abandoned]

    def _connection(self, purpose: str) -> Connection:
        return Connection(self._session, purpose, self._limits.statement_timeout)

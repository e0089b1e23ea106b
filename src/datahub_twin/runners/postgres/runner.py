"""The Postgres runner."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any, ClassVar

import psycopg
from pydantic import SecretStr

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.indirect import IndirectSql
from datahub_twin.runners.postgres.binaries import Binaries, find_binaries
from datahub_twin.runners.postgres.checks import run_checks
from datahub_twin.runners.postgres.connection import Address
from datahub_twin.runners.postgres.copy import copy_source
from datahub_twin.runners.postgres.database import ShadowDatabase, borrowed_server, clean_server
from datahub_twin.runners.postgres.dump_source import restored
from datahub_twin.runners.postgres.extensions import wanted_extensions
from datahub_twin.runners.postgres.failures import scrub
from datahub_twin.runners.postgres.generated import LoadableShadow
from datahub_twin.runners.postgres.indirect import indirect_sql, may_read_unnamed
from datahub_twin.runners.postgres.inventory import inventory
from datahub_twin.runners.postgres.loader import loader_for
from datahub_twin.runners.postgres.poolers import shares_sessions
from datahub_twin.runners.postgres.reader import Reader
from datahub_twin.runners.postgres.roles import Roles
from datahub_twin.runners.postgres.selection import Selection
from datahub_twin.runners.postgres.server import free_bytes, private_server
from datahub_twin.runners.postgres.shadow import PostgresShadow
from datahub_twin.runners.postgres.snapshot import GENERATE_ROWS, lift_time_limits, snapshot_of
from datahub_twin.runners.postgres.system_catalog import describe, require_supported
from datahub_twin.runners.postgres.usage import query_counts
from datahub_twin.runners.protocol import Check, DbtConnection, Inventory, Needs, Relation

log = logging.getLogger(__name__)


class PostgresRunner:
    platform: ClassVar[str] = "postgres"
    dialect: ClassVar[str] = "postgres"
    dbt_adapter: ClassVar[str] = "postgres"
    unsupported_faults: ClassVar[frozenset[str]] = frozenset()
    copy_options: ClassVar[frozenset[str]] = frozenset({"sample", "schema", "generated", "mask"})

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        if warehouse.databases:
            cause = "warehouse.databases: a Postgres connection sees only one database."
            raise InputError(cause, "Remove that setting, and give each database a twin.yml of its own.")
        self._config, self._limits = warehouse, experiment
        self._named = Address.parse(warehouse.url, _reveal(warehouse.password), "warehouse.url")
        shadow = warehouse.shadow
        self._shadow_server = (
            Address.parse(shadow.url, _reveal(shadow.password), "warehouse.shadow.url") if shadow else None
        )
        self._resources = ExitStack()

    def close(self) -> None:
        self._resources.close()

    @property
    def database(self) -> str | None:
        return self._named.parameters.get("dbname") or os.environ.get("PGDATABASE")

    @cached_property
    def source(self) -> Address:
        return self.restored_dump[0] if self._config.dump else self._named

    @cached_property
    def restored_dump(self) -> tuple[Address, Address]:
        """The configured role's and a superuser's connection to the server that holds `warehouse.dump`."""
        assert self._config.dump
        return self._resources.enter_context(restored(self._config.dump, self._named))

    def describe(self) -> Mapping[RelationName, Relation]:
        with _reported("Reading the warehouse's schema"), snapshot_of(self.source) as snapshot:
            return describe(snapshot)

    def inventory(self) -> Inventory:
        with _reported("Reading the warehouse's schema"), self.source.connect() as connection:
            return inventory(connection, self._limits.query_timeout)

    def indirect_sql(self, queries: Mapping[str, str]) -> Mapping[str, IndirectSql]:
        with _reported("Reading the warehouse's functions"), snapshot_of(self.source) as snapshot:
            return indirect_sql(snapshot, queries)

    def may_read_unnamed(self, queries: Mapping[str, str]) -> set[str]:
        with _reported("Reading the warehouse's functions"), snapshot_of(self.source) as snapshot:
            return may_read_unnamed(snapshot, queries)

    def query_counts(self) -> Mapping[RelationName, int]:
        with _reported("Reading pg_stat_statements"), snapshot_of(self.source) as snapshot:
            return query_counts(snapshot)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        with _reported("Reading the warehouse"), snapshot_of(self.source) as snapshot:
            limit = str(round(self._limits.query_timeout * 1000))
            snapshot.execute("select set_config('statement_timeout', %s, true)", [limit])
            yield Reader(snapshot, self._config.allow)

    @contextmanager
    def shadow(self, needs: Needs) -> Iterator[PostgresShadow]:
        with _reported("Copying the warehouse"):
            self._refuse_pooler()
            binaries = self._binaries()
        with ExitStack() as stack:
            with _reported("Copying the warehouse"), snapshot_of(self.source) as snapshot:
                lift_time_limits(snapshot)
                selection = Selection(snapshot, self._config.rows, needs)
                estimate = selection.refuse_if_too_large(None if self._shadow_server else free_bytes())
                log.info("Copying %s relations into the shadow: %s", len(selection.relations), estimate)
                if selection.is_slow:
                    log.warning("The copy will take a while. %s", GENERATE_ROWS)
                if self._shadow_server:
                    private, server = None, self._shadow_server
                    stack.enter_context(borrowed_server(server, snapshot))
                else:
                    private = stack.enter_context(private_server(binaries))
                    server = private.address
                database = ShadowDatabase.like(snapshot, server, self._limits.statement_timeout)
                gaps = database.create(snapshot)
                roles = Roles(database.admin, snapshot)
                roles.create()
                gaps += copy_source(binaries, self.source, snapshot, selection, database.admin, roles)
                loader = loader_for(snapshot, database.admin, selection) if needs.generated else None
                roles.open_up()
                database.hide_own_schemas()
                database.configure()
            stack.enter_context(database.watched(self._limits))
            if loader is None:
                yield stack.enter_context(closing(PostgresShadow(database, roles, gaps, self._limits, private)))
                return
            shadow = stack.enter_context(closing(LoadableShadow(database, roles, gaps, self._limits, private, loader)))
            shadow.fill_materialized_views()
            yield shadow

    def dbt_placeholder(self) -> DbtConnection:
        database = self.database
        if database is None:
            with self.source.connect() as connection:
                database = connection.info.dbname
        return DbtConnection({"host": os.devnull, "port": 5432, "dbname": database, "password": ""})

    def ingestion_source(self) -> dict[str, Any]:
        with self.source.connect() as connection:
            info = connection.info
            # As libpq resolved them, from the URL, the environment and the password file.
            arguments = {**info.get_parameters(), "host": info.host, "port": str(info.port), "password": info.password}
            config: dict[str, Any] = {
                "host_port": "localhost",
                "database": info.dbname,
                "username": info.user,
                "options": {"connect_args": {key: arguments[key] for key in _CONNECTION_KEYS if key in arguments}},
            }
            partitions = connection.execute(_PARTITIONS).fetchall()
        config["table_pattern"] = {"deny": [re.escape(name) + "$" for (name,) in partitions]}
        if self._config.schemas:
            config["schema_pattern"] = {"allow": [re.escape(schema) + "$" for schema in self._config.schemas]}
        return {"type": "postgres", "config": config}

    def checks(self) -> Iterable[Check]:
        with _reported("Checking the warehouse", ""):
            return list(run_checks(self.source, self._config, self.shadow))

    def clean(self) -> list[str]:
        if self._shadow_server is None:
            return []
        with _reported("Cleaning the shadow's server"):
            return clean_server(self._shadow_server, self.database or "")

    def _refuse_pooler(self) -> None:
        if shares_sessions(self.source, "the warehouse"):
            raise WarehouseError(
                "warehouse.url leads to a transaction pooler, where pg_dump would leave settings behind that break"
                " other clients.",
                "Give it the database's direct connection, or a pooler's in session mode.",
            )

    def _binaries(self) -> Binaries:
        """Find them before the snapshot is taken, which a download would keep open."""
        with self.source.connect() as connection:
            require_supported(connection)
            major = connection.info.server_version // 10000
            extensions = set() if self._shadow_server else wanted_extensions(connection)
        return find_binaries(major, extensions)


_CONNECTION_KEYS = ("host", "port", "password", "sslmode", "sslcert", "sslkey", "sslrootcert")
_PARTITIONS = """
select concat_ws('.', current_database(), n.nspname, c.relname)
from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.relispartition and c.relkind in ('r', 'p', 'f')
"""


@contextmanager
def _reported(doing: str, fix: str = "`twin doctor` may say why.") -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise WarehouseError(f"{doing} failed: {scrub(error).splitlines()[0]}.", fix) from None


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None

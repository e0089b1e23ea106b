"""The shadow's database on its server: creating it like the source's, saving it, and removing it."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psycopg
from psycopg.sql import SQL, Identifier, Literal

from datahub_twin.config import ExperimentConfig
from datahub_twin.errors import WarehouseError
from datahub_twin.runners.postgres.binaries import OLDEST
from datahub_twin.runners.postgres.connection import Address, Connection
from datahub_twin.runners.postgres.poolers import shares_sessions
from datahub_twin.runners.postgres.roles import ADMITTED, MARK, drop_marked_roles
from datahub_twin.runners.postgres.system_catalog import OWN_PREFIX
from datahub_twin.runners.postgres.watchdog import watched
from datahub_twin.runners.protocol import Gap

log = logging.getLogger(__name__)

_SAVED = f"{OWN_PREFIX}control"
_NEW = f"{OWN_PREFIX}new"
_MARKED = "select datname from pg_database where shobj_description(oid, 'pg_database') = %s or datname = %s"
_LOCK = 0x7477696E
# The source's settings that change results.
_INHERITED = ("timezone", "search_path", "default_text_search_config")
# One plan, and one order of rows, for the same data.
_FIXED = {"jit": "off", "max_parallel_workers_per_gather": "0", "synchronize_seqscans": "off", "work_mem": "32MB"}
_BLOATING = "pg_class pg_attribute pg_type pg_depend pg_rewrite pg_namespace pg_statistic pg_index pg_constraint"
_LISTING_TABLES = """
select c.relname, pg_get_viewdef(c.oid) from pg_class c join pg_attribute on attrelid = c.oid
where c.relnamespace = 'information_schema'::regnamespace and c.relkind = 'v' and attname = 'table_schema'
"""


class ShadowDatabase:
    def __init__(self, server: Address, name: str, settings: dict[str, str]) -> None:
        self._server, self.name, self.settings = server, name, settings
        self.admin = server.changed(dbname=name)

    @classmethod
    def like(cls, source: Connection, server: Address, statement_timeout: float) -> "ShadowDatabase":
        settings = {name: source.execute("select current_setting(%s)", [name]).fetchall()[0][0] for name in _INHERITED}
        limit = {"statement_timeout": str(max(1, round(statement_timeout * 1000)))}
        return cls(server, source.info.dbname, settings | _FIXED | limit)

    def create(self, source: Connection) -> list[Gap]:
        """Create it with the source's collation, or the nearest that this machine has."""
        about = source.execute("select to_jsonb(d) from pg_database d where datname = current_database()")
        facts = about.fetchall()[0][0]
        collation = facts.get("daticulocale") or facts.get("datlocale") or facts["datcollate"]
        same = SQL("lc_collate {} lc_ctype {}").format(facts["datcollate"], facts["datctype"])
        icu = SQL("locale_provider icu icu_locale {}").format(collation.partition(".")[0].replace("_", "-"))
        choices = [icu] if facts.get("datlocprovider") == "i" else [same, icu]
        with self._maintenance() as connection:
            connection.execute(SQL("drop database if exists {}").format(Identifier(self.name)))
            for choice in (*choices, SQL("")):
                try:
                    self._create(connection, self.name, SQL("template template0 encoding 'UTF8' ") + choice)
                    break
                except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError):
                    if choice == SQL(""):
                        raise
        if choice is choices[0]:
            return []
        return [Gap(f"the collation {collation}", "this machine lacks it, so text may sort differently")]

    def hide_own_schemas(self) -> None:
        """Take Twin's schemas out of `information_schema`, where a retired table would show under its old name."""
        hide = SQL("create or replace view {} as select * from ({}) as listed where not starts_with(table_schema, {})")
        with self.admin.connect("the shadow") as connection:
            for view, query in connection.execute(_LISTING_TABLES).fetchall():
                connection.execute(
                    hide.format(Identifier("information_schema", view), SQL(query.rstrip(";")), OWN_PREFIX)
                )

    def configure(self) -> None:
        """Let Twin's roles in, and apply the settings to their sessions. A copy of a database keeps neither."""
        with self._maintenance() as connection:
            admit = SQL("grant connect on database {0} to {1}; grant create on database {0} to public")
            connection.execute(admit.format(Identifier(self.name), Identifier(ADMITTED)))
            for name, value in self.settings.items():
                connection.execute("select set_config(%s, %s, false)", [name, value])
                keep = SQL("alter database {} set {} from current")
                connection.execute(keep.format(Identifier(self.name), Identifier(name)))

    def watched(self, limits: ExperimentConfig) -> AbstractContextManager[None]:
        return watched(self._maintenance, self.name, max(limits.statement_timeout, limits.query_timeout))

    def save(self) -> None:
        self._copy(self.name, _SAVED)

    def revert(self) -> None:
        self._copy(_SAVED, self.name)
        self.configure()

    def vacuum_catalog(self) -> None:
        """Every rolled-back experiment leaves dead rows in Postgres's own tables."""
        with self.admin.connect("the shadow") as connection:
            connection.execute(f"vacuum {', '.join(_BLOATING.split())}".encode())

    def _copy(self, source: str, target: str) -> None:
        with self._maintenance() as connection:
            connection.execute(SQL("drop database if exists {} with (force)").format(Identifier(target)))
            self._create(connection, target, SQL("template {}").format(Identifier(source)))

    def _maintenance(self) -> Connection:
        return _maintenance(self._server, self.name)

    @staticmethod
    def _create(connection: Connection, name: str, options: psycopg.sql.Composable) -> None:
        # It takes its name only with its mark, so that a kill in between leaves nothing that looks like the user's.
        connection.execute(SQL("create database {} {}").format(Identifier(_NEW), options))
        marked = SQL(
            "comment on database {0} is {1}; revoke connect on database {0} from public;"
            " alter database {0} rename to {2}"
        )
        connection.execute(marked.format(Identifier(_NEW), Literal(MARK), Identifier(name)))


@contextmanager
def borrowed_server(server: Address, source: Connection) -> Iterator[None]:
    """Hold a server of the user's for one shadow, and leave nothing of Twin's on it."""
    name = source.info.dbname
    _refuse_pooler(server, name)
    with _maintenance(server, name) as connection:
        identity = "select pg_postmaster_start_time(), current_setting('port')"
        if connection.execute(identity).fetchall() == source.execute(identity).fetchall():
            raise WarehouseError("warehouse.shadow.url is the source's own server.", "Name another, or remove it.")
        if connection.info.parameter_status("is_superuser") != "on":
            raise WarehouseError("The role in warehouse.shadow.url is no superuser.", "Use a server kept for Twin.")
        major, needed = connection.info.server_version // 10000, max(source.info.server_version // 10000, OLDEST)
        if major < needed:
            cause = f"The server in warehouse.shadow.url runs Postgres {major}, which is too old for this source."
            raise WarehouseError(cause, f"Name one with Postgres {needed} or later, or remove warehouse.shadow.")
        if not _claim(connection):
            raise WarehouseError("Another Twin is using the shadow server.", "Wait for it to finish.")
        _remove_marked(connection)
        if connection.execute("select from pg_database where datname = %s", [name]).rowcount:
            raise WarehouseError(
                f"The shadow server has a database named {name} that Twin did not create.",
                "The shadow must have the source's name, so use another server, or remove warehouse.shadow.",
            )
        try:
            yield
        finally:
            try:
                _remove_marked(connection)
            except psycopg.Error as error:
                log.warning("The shadow could not be removed, and the next run will remove it: %s", error)


def clean_server(server: Address, shadow_name: str) -> list[str]:
    """Remove what a killed Twin left on a server of the user's, and name it. A shadow in use stays."""
    _refuse_pooler(server, shadow_name)
    with _maintenance(server, shadow_name) as connection:
        return _remove_marked(connection) if _claim(connection) else []


def _claim(connection: Connection) -> bool:
    return bool(connection.execute("select pg_try_advisory_lock(%s)", [_LOCK]).fetchall()[0][0])


def _refuse_pooler(server: Address, shadow_name: str) -> None:
    if shares_sessions(_beside(server, shadow_name), "the shadow's server"):
        raise WarehouseError(
            "warehouse.shadow.url leads to a transaction pooler, where Twin's lock and settings would pass to others.",
            "Give it the server's direct connection.",
        )


def _maintenance(server: Address, shadow_name: str) -> Connection:
    return _beside(server, shadow_name).connect("the shadow's server")


def _beside(server: Address, shadow_name: str) -> Address:
    """The address of another database than the shadow's."""
    if server.parameters.get("dbname", shadow_name) == shadow_name:
        return server.changed(dbname="template1" if shadow_name == "postgres" else "postgres")
    return server


def _remove_marked(connection: Connection) -> list[str]:
    databases = [name for (name,) in connection.execute(_MARKED, [MARK, _NEW]).fetchall()]
    for name in databases:
        connection.execute(SQL("drop database {} with (force)").format(Identifier(name)))
    roles = drop_marked_roles(connection)
    return [*(f"database {name}" for name in databases), *(f"role {name}" for name in roles)]

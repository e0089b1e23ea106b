"""What a runner states about its warehouse, so that no other code needs to know the warehouse's name."""

from dataclasses import dataclass
from typing import Literal

from datahub_twin.names import RelationName

_COMMON_CONNECTION_KEYS = frozenset(
    {"host", "port", "password", "pass", "dbname", "database", "sslcert", "sslkey", "sslrootcert"}
    | {"path", "attach", "secrets", "plugins", "filesystems", "remote"}
    | {"account", "private_key", "private_key_path", "private_key_passphrase", "oauth_client_id", "oauth_client_secret"}
    | {"token", "method", "cluster", "endpoint", "driver", "organization", "connection_string_suffix"}
)


@dataclass(frozen=True)
class Facts:
    """A runner's optional constant `facts`. Every field has a default."""

    unquoted_case: Literal["lower", "upper"] | None = "lower"
    """The letter case in which a name without quotes is stored. None where it is stored as it is written."""
    quotes_keep_case: bool = True
    """False where even a quoted name is stored in `unquoted_case`."""
    several_databases: bool = False
    """Whether one connection sees several databases. If not, the database in a name of dbt's is ignored."""
    database_in_schema: bool = False
    """Whether a dbt project names another database within the schema, as in `schema: lake.shop`."""
    default_database: str | None = None
    """The name of the runner's own database in SQL, where `Runner.database` is None."""
    incremental_strategy: str = "append"
    """What the dbt adapter does for an incremental model that names no strategy."""
    connection_keys: frozenset[str] = _COMMON_CONNECTION_KEYS
    """The keys of a dbt profile that say where to connect. Twin replaces them, so they need not even render."""
    databases_ignore_case: bool = False
    """Whether a database may be spelt in any letter case, even in quotes. The runner then names it in lower case."""
    costly_settings: tuple[str, ...] = ()
    """The settings of a dbt model that ask for compute of its own."""
    other_dbt_adapters: tuple[str, ...] = ()
    """The `type`s of a dbt profile that the runner takes besides its `dbt_adapter`."""
    runs_python_models: bool = False
    """Whether the shadow's `execute` takes the statement of a `PythonJob`."""
    has_source: bool = True
    """False for a runner that connects to no warehouse, and so has no rows to profile."""
    reads_files: bool = False
    """Whether a dbt source may be a file, by its `external_location`."""
    keeps_row_order: bool = True
    """Whether a fault numbers a table's rows in the order in which they were loaded."""
    emulates: str | None = None
    """For a warehouse that is emulated, the dbt adapter that compiles for it and must never connect."""

    def stored(self, written: str, *, quoted: bool) -> str:
        """One part of a name as the warehouse stores it. It may be `written` with quotes of its own."""
        name = written.strip('"`')
        if self.unquoted_case is None or (self.quotes_keep_case and (quoted or name != written)):
            return name
        return name.upper() if self.unquoted_case == "upper" else name.lower()

    def relation(self, database: str, schema: str, table: str, own_database: str | None) -> RelationName:
        """The name of the relation with these stored parts, of which `database` may be empty."""
        if self.database_in_schema and "." in schema:
            database, schema = (part.strip('"`') for part in schema.split(".", 1))
        if self.databases_ignore_case:
            database = database.lower()
        name = RelationName(schema, table)
        return name.in_database(database, own_database or self.default_database) if self.several_databases else name

"""Within the worker process, the user's own adapter with the shadow in the place of its warehouse.

BigQuery's adapter has no cursor, and the others list columns in ways of their own. So the questions are answered at
the adapter's methods. Its macros, its quoting and its classes stay as they are.
"""

import sys
from typing import Any

from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.sql.connections import SQLConnectionManager
from dbt_common.exceptions import DbtRuntimeError

from datahub_twin.dbt.relay import Relay
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.runners.emulation import Subject, lookup

_NETWORK = frozenset(
    f"socket.{call}" for call in ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
)


def cut_off(adapter_type: str) -> None:
    """Keep this process from the network for good. Call it before dbt reads the profile."""

    def refuse(event: str, _: object) -> None:
        if event in _NETWORK:
            raise DbtRuntimeError("The warehouse is emulated, so dbt may not use the network.")

    sys.addaudithook(refuse)
    if adapter_type == "databricks":
        from dbt.adapters.databricks.credentials import DatabricksCredentialManager

        # It would log in as soon as the profile is read.
        DatabricksCredentialManager.create_from = lambda _: None


class ShadowAnswers:
    """Each public method takes the place of the adapter's own of that name."""

    def __init__(self, adapter: Any, relay: Relay, spelling: Spelling) -> None:
        self._adapter, self._relay, self._spelling = adapter, relay, spelling

    def get_columns_in_relation(self, relation: Any) -> list[Any]:
        name = self._spelling.name(relation)
        return [self._column(*row) for row in self._look_up("columns", name.database, name.schema, name.table)]

    def get_column_schema_from_query(self, sql: str) -> list[Any]:
        return [self._column(*row) for row in self._look_up("result", sql)]

    def get_columns_in_select_sql(self, select_sql: str) -> list[Any]:
        return self.get_column_schema_from_query(select_sql)

    def get_relation(self, database: str, schema: str, identifier: str, **_: Any) -> Any:
        name = self._spelling.name(self._relation(database, schema, identifier))
        found = self._look_up("kind", name.database, name.schema, name.table)
        return self._relation(database, schema, identifier, found[0][1]) if found else None

    def list_relations_without_caching(self, schema_relation: Any) -> list[Any]:
        place = self._spelling.name(schema_relation)
        found = self._look_up("relations", place.database, place.schema)
        return [self._relation(schema_relation.database, schema_relation.schema, *row) for row in found]

    def list_schemas(self, database: str) -> list[str]:
        place = self._spelling.name(self._relation(database, "", ""))
        return [schema for schema, _ in self._look_up("schemas", place.database)]

    def check_schema_exists(self, database: str, schema: str) -> bool:
        return schema.lower() in map(str.lower, self.list_schemas(database))

    def create_schema(self, relation: Any) -> None:
        """The shadow makes a schema with its first relation."""

    def compare_dbr_version(self, major: int, minor: int) -> int:
        """The emulated Databricks is newer than any that a macro knows."""
        return 1

    def _look_up(self, subject: Subject, *arguments: str | None) -> list[Any]:
        outer, self._relay.looking_up = self._relay.looking_up, True
        try:
            self._relay.execute(lookup(subject, *arguments))
        finally:
            self._relay.looking_up = outer
        return self._relay.fetchall()

    def _relation(self, database: str, schema: str, identifier: str, kind: str | None = None) -> Any:
        quoting = self._adapter.config.quoting
        return self._adapter.Relation.create(database, schema, identifier, kind, quote_policy=quoting)

    def _column(self, name: str, kind: str) -> Any:
        if self._adapter.type() == "bigquery":
            from datahub_twin.dbt.emulated.bigquery_columns import field_of

            return self._adapter.Column.create_from_field(field_of(name, kind))
        if self._adapter.type() == "databricks":
            return self._adapter.Column(name, kind.lower() if "<" not in kind else kind)
        return self._adapter.Column.from_description(name, kind.lower() if self._adapter.type() == "redshift" else kind)


def answer_from_shadow(adapter: Any, relay: Relay, spelling: Spelling) -> None:
    """Send the adapter's statements and questions to Twin."""
    answers = ShadowAnswers(adapter, relay, spelling)

    def method_for(name: str) -> Any:
        return lambda _, *arguments, **keywords: getattr(answers, name)(*arguments, **keywords)

    for name in vars(ShadowAnswers):
        if not name.startswith("_") and hasattr(adapter, name):
            setattr(type(adapter), name, method_for(name))

    def execute(sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None, **_: Any) -> Any:
        relay.execute(sql)
        response = AdapterResponse(_message="OK", code="SUCCESS", rows_affected=relay.rowcount)
        return response, SQLConnectionManager.get_result_from_cursor(relay, limit)

    def add_query(sql: str, auto_begin: bool = True, bindings: Any = None, *_: Any, **__: Any) -> Any:
        relay.execute(sql, bindings)
        return adapter.connections.get_thread_connection(), relay

    adapter.connections.execute, adapter.connections.add_query = execute, add_query
    adapter.connections.begin = adapter.connections.commit = relay.commit

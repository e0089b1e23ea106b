"""Twin's one session on a shadow: a transaction that is always open, its savepoints, and the retired relations."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from datahub_twin.errors import WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.connection import Address
from datahub_twin.runners.postgres.failures import translated
from datahub_twin.runners.postgres.system_catalog import OWN_PREFIX
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import StatementError
from datahub_twin.runners.savepoints import Mark

RETIRED_PREFIX = f"{OWN_PREFIX}retired_"
_KIND_WORDS = {"v": "view", "m": "materialized view"}


def new_retired_prefix() -> str:
    return f"{RETIRED_PREFIX}{secrets.token_hex(4)}_"


class Session:
    """Views hold on to the relation that they were built on. So a relation that makes way for a new one is not
    dropped but retired, into a schema of Twin's, and the views on it go on showing the control's rows.
    """

    def __init__(self, address: Address, retired_prefix: str) -> None:
        """`retired_prefix` starts the names of the schemas that retired relations go to."""
        self.connection = address.connect("the shadow")
        self.connection.autocommit = False
        self._retired: list[tuple[RelationName, str]] = []
        self._committed = 0
        self._interrupted = False
        self._prepared: dict[str, str] = {}
        self.retired_prefix = retired_prefix
        self.time_limit: int | None = None
        """In milliseconds, where it is lower than the database's own."""

    def run(self, sql: str, parameters: Sequence[Any] | None = None) -> psycopg.Cursor[tuple[Any, ...]]:
        if self._interrupted:
            raise WarehouseError("The experiment was interrupted.")
        with translated(sql):
            return self.connection.execute(sql.encode(), parameters)

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self.run(sql, parameters or None).fetchall()

    def prepared(self, query: str, before: str) -> str:
        """Return a statement that runs `query` on a plan that is kept. `before` sets the role and the search path."""
        if query not in self._prepared:
            name = f"twin_{secrets.token_hex(8)}"
            self.run(f"{before}prepare {name} as {query}\n; reset role; reset search_path")
            self._prepared[query] = f"execute {name}"
        return self._prepared[query]

    @contextmanager
    def savepoint(self, settings: Mapping[str, str] | None = None) -> Iterator[Mark]:
        """Keep what the block does, unless it raises `StatementError` or asks to be undone."""
        mark, retired = Mark(), len(self._retired)
        limit = {"statement_timeout": str(self.time_limit)} if self.time_limit else {}
        settings = {**limit, **(settings or {})}
        self.run("savepoint twin" + "".join(f"; set local {key} = {value}" for key, value in settings.items()))
        try:
            with translated():
                yield mark
        except Exception:
            mark.undo()
            raise
        finally:
            if self.connection.info.transaction_status != psycopg.pq.TransactionStatus.UNKNOWN:
                if mark.undone:
                    del self._retired[retired:]
                failed = self.connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR
                self.run("rollback to twin; release twin" if mark.undone or failed else "release twin")

    def limit_time(self, milliseconds: int | None) -> None:
        """Set `time_limit`. Each savepoint sets it anew, since a commit or a rollback takes it back."""
        self.time_limit = milliseconds
        if self.connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS and not self._interrupted:
            self.run(f"set local statement_timeout = {milliseconds or 'default'}")

    def interrupt(self) -> None:
        self._interrupted = True
        with suppress(psycopg.Error):
            self.connection.cancel_safe()

    def commit(self) -> None:
        self.run("discard temp")
        with translated():
            self.connection.commit()
        self._committed = len(self._retired)

    def rollback(self) -> None:
        with translated():
            self.connection.rollback()
        del self._retired[self._committed :]

    def kind_of(self, name: RelationName) -> str | None:
        """`table`, `view` or `materialized view`; None where there is no such relation."""
        found = self.rows("select relkind from pg_class where oid = to_regclass(%s)", quoted(*name))
        return _KIND_WORDS.get(found[0][0], "table") if found else None

    def retire(self, name: RelationName) -> RelationName | None:
        """Move a relation out of the way, and return its new name."""
        if not self.kind_of(name):
            return None
        # A schema each, since a table's indexes and sequences move with it and keep their names.
        schema = f"{self.retired_prefix}{len(self._retired)}"
        self.run(f"create schema if not exists {schema}; alter table {quoted(*name)} set schema {schema}")
        self._retired.append((name, schema))
        return RelationName(schema, name.table)

    def restore(self, name: RelationName) -> None:
        schema = next((schema for retired, schema in reversed(self._retired) if retired == name), None)
        self.retire(name)
        if schema:
            self.run(f"alter table {quoted(schema, name.table)} set schema {quoted(name.schema)}")

    def purge(self, room: int) -> None:
        """Drop the retired relations that nothing holds on to, and make room for that many more.

        The schemas are made beforehand, since making one discards every prepared plan.
        """
        for name, schema in reversed(self._retired):
            try:
                with self.savepoint():
                    if kind := self.kind_of(RelationName(schema, name.table)):
                        self.run(f"drop {kind} {quoted(schema, name.table)}")
                    self.run(f"drop schema {schema}")
            except StatementError:
                continue
        self._retired.clear()
        self.retired_prefix = new_retired_prefix()
        self.run("".join(f"create schema {self.retired_prefix}{number};" for number in range(room)))
        self.commit()

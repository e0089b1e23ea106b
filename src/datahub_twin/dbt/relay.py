"""Within the worker process, what stands in for dbt's connection to the warehouse."""

import copy
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from datahub_twin.dbt.changed_queries import Changes
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.names import RelationName, matching
from datahub_twin.project.rendering import ColumnChange
from datahub_twin.runners.protocol import Answer


class NotRelayed(BaseException):
    """Not an `Exception`, so that dbt cannot take it for a model's own error."""


class Relay:
    """Stands in for both a driver's connection and its cursor."""

    sfqid = sqlstate = None
    """Some adapters read these of a cursor."""

    def __init__(self, channel: Connection, spelling: Spelling) -> None:
        self._channel, self._spelling = channel, spelling
        self._answer = Answer(None, [])
        self.looking_up = False
        self.inspected: list[RelationName] = []
        self.queries: list[str] = []
        self.changes: Changes = ()
        """What the lists of columns are to show, although it has not happened."""

    def execute(self, sql: str, bindings: Any = None, **_: Any) -> None:
        if bindings:
            raise NotRelayed("a macro runs a statement with bound values")
        self._channel.send(("sql", sql, self.looking_up))
        answer = self._channel.recv()
        if answer is None:
            raise DbtRuntimeError("The statement failed.")
        if answer.description and not self.looking_up:
            self.queries.append(sql)
        self._answer = answer
        self.description, self.statusmessage, self.rowcount = answer.description, answer.status, answer.rowcount

    def listing(self, database: str | None, schema: str) -> Any:
        self._channel.send(("listing", database, schema))
        return self._channel.recv()

    def fetchall(self) -> list[Any]:
        return list(self._answer.rows)

    def fetchmany(self, size: int) -> list[Any]:
        return self.fetchall()[:size]

    def fetchone(self) -> Any:
        return next(iter(self._answer.rows), None)

    def cursor(self) -> "Relay":
        return self

    def rollback(self) -> None:
        """Twin owns the transaction."""

    close = commit = rollback

    def open(self, connection: Any) -> Any:
        connection.handle, connection.state = self, "open"
        return connection

    def watch(self, owner: type, method: str, names_a_relation: bool) -> None:
        """Mark the statements of one of the adapter's methods as look-ups in the warehouse's own catalog."""
        original = getattr(owner, method)

        def watched(adapter: Any, *arguments: Any, **keywords: Any) -> Any:
            relation = next(iter((*arguments, *keywords.values())))
            name = self._spelling.name(relation) if names_a_relation and getattr(relation, "identifier", None) else None
            if name:
                self.inspected.append(name)
            outer, self.looking_up = self.looking_up, True
            try:
                found = original(adapter, *arguments, **keywords)
            finally:
                self.looking_up = outer
            for changed, change in self.changes:
                if changed == name:
                    found = _changed(found, change)
            return found

        setattr(owner, method, watched)


def _changed(columns: Sequence[Any], change: ColumnChange) -> list[Any]:
    """A list of dbt's `Column` objects, as it would be after the change."""
    names = matching(change.column, [column.name for column in columns])
    listed = []
    for column in columns:
        if column.name not in names:
            listed.append(column)
        elif change.new_type:
            listed.append(column.from_description(column.name, change.new_type))
        elif change.new_name:
            listed.append(copy.copy(column))
            listed[-1].column = change.new_name
    return listed

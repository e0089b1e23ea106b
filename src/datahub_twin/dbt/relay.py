"""Within the worker process, what stands in for dbt's connection to the warehouse."""

import copy
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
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
        self.before_sending: Callable[[str], str] = str
        """Is given each statement, and returns what is sent."""
        self.writes_values_out = False
        """Whether bound values are written into their statement. That is exact for a seed, whose columns have types."""
        self.inspected: list[RelationName] = []
        self.queries: list[str] = []
        self.changes: Changes = ()
        """What the lists of columns are to show, although it has not happened."""

    def execute(self, sql: str, bindings: Any = None, **_: Any) -> None:
        if bindings and self.writes_values_out:
            sql = _with_values(sql, bindings)
        elif bindings:
            raise NotRelayed("a macro runs a statement with bound values")
        self._channel.send(("sql", self.before_sending(sql), self.looking_up))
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


def _with_values(sql: str, values: Sequence[Any]) -> str:
    try:
        return sql % tuple(map(_literal, values))
    except (TypeError, ValueError):
        raise NotRelayed("a statement marks its values in a way that Twin does not know") from None


def _literal(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite()):
        return str(value)
    if isinstance(value, str | date):
        return "'" + str(value).replace("'", "''") + "'"
    raise TypeError(type(value))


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

"""One task's use of the session, under its own tag and limits."""

import math
from collections.abc import Sequence
from typing import Any

from snowflake.connector.cursor import ResultMetadata

from datahub_twin.runners.protocol import Answer
from datahub_twin.runners.snowflake.session import Session, Task
from datahub_twin.runners.snowflake.text import quoted


class Connection:
    """A refused statement raises `StatementError`, and trouble with the account `WarehouseError`."""

    def __init__(self, session: Session, purpose: str, seconds: float) -> None:
        self.session, self._task = session, Task(purpose, seconds)
        session.start(self._task)

    def use(self, database: str) -> None:
        """Make it the current database for this task's statements."""
        self.run(f"use database {quoted(database)}")
        self._task.database = database

    def run(self, sql: str) -> Answer:
        """Run a statement that reads no table's rows, so that its error is kept whole."""
        return self._answer(sql, self._task.seconds, reads_rows=False)

    def query(self, sql: str, seconds: float | None = None, most: int | None = None) -> Answer:
        """Run a statement that may read rows, and take at `most` so many. Its error holds none of their values."""
        return self._answer(sql, seconds or self._task.seconds, reads_rows=True, most=most)

    def show(self, sql: str) -> list[dict[str, Any]]:
        """Run a `SHOW`, whose columns Snowflake keeps adding to."""
        answer = self.run(sql)
        return [dict(zip((column[0] for column in answer.description or ()), row, strict=True)) for row in answer.rows]

    def describe(self, query: str) -> Sequence[ResultMetadata]:
        """Compile a query without running it."""
        with self.session.cursor(self._task, reads_rows=True) as cursor:
            return cursor.describe(query, timeout=math.ceil(self._task.seconds)) or []

    def _answer(self, sql: str, seconds: float, *, reads_rows: bool, most: int | None = None) -> Answer:
        with self.session.cursor(self._task, reads_rows=reads_rows) as cursor:
            cursor.execute(sql, timeout=math.ceil(seconds))
            rows = cursor.fetchall() if most is None else cursor.fetchmany(most)
            return Answer(tuple(map(tuple, cursor.description)), rows, "SUCCESS", cursor.rowcount or 0)

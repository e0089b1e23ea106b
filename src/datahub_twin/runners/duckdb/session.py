"""A locked connection, with the savepoints and time limits that DuckDB lacks."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from datahub_twin.errors import WarehouseError
from datahub_twin.hashing import digest
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.deadlines import Deadline
from datahub_twin.runners.duckdb.failures import SecondDatabase, translated
from datahub_twin.runners.duckdb.files import Files
from datahub_twin.runners.duckdb.python_process import PythonProcess
from datahub_twin.runners.duckdb.sandbox import locks
from datahub_twin.runners.protocol import TIMED_OUT, Answer, StatementError
from datahub_twin.runners.python_jobs import PythonJob
from datahub_twin.runners.savepoints import Mark

_KINDS = duckdb.StatementType
_ANSWERING = (_KINDS.SELECT, _KINDS.CALL, _KINDS.PRAGMA, _KINDS.EXPLAIN)
_NEXT_TRANSACTION = "commit; begin"
_MOST_KINDS_KEPT = 20_000


class Session:
    """It connects when it is first used, and again after `close`.

    The outermost savepoint is a transaction. An inner one is taken back by rolling all back and running again what
    came before it, which is little: each relation is built in an outermost savepoint of its own.

    A transaction can write to only one database. When a savepoint goes on to a second, or to a Python model, the files
    are backed up and the work so far is committed. To take that back, the files are put back.
    """

    def __init__(
        self, connect: Callable[[], duckdb.DuckDBPyConnection], databases: Databases, files: Files, seconds: float
    ) -> None:
        self.databases, self.files = databases, files
        self.settings: dict[str, str] = {}
        """Statements that each new connection runs before it is locked, by what they set."""
        self.has_written = False
        self._connect, self._seconds = connect, seconds
        self._open: duckdb.DuckDBPyConnection | None = None
        self._journal: list[str | PythonJob] = []
        self._python = PythonProcess()
        self._backup: Databases | None = None
        self._depth = 0
        self._time_limit = math.inf
        self._deadline = Deadline(self._cancel)
        self._interrupted = False
        self._kinds: dict[str, duckdb.StatementType] = {}

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def stop_python(self) -> None:
        self._python.close()

    def interrupt(self) -> None:
        self._interrupted = True
        self._python.kill()
        self._cancel()

    @contextmanager
    def savepoint(self) -> Iterator[Mark]:
        mark, start = Mark(), len(self._journal)
        if not self._depth:
            self._send("begin")
        self._depth += 1
        try:
            yield mark
        except BaseException:
            mark.undo()
            raise
        finally:
            self._depth -= 1
            if not self._depth:
                self._end(undone=mark.undone)
            elif mark.undone:
                self._return_to(start)

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        before, self._time_limit = self._time_limit, min(seconds, self._time_limit)
        try:
            yield
        finally:
            self._time_limit = before

    def kind_of(self, statement: str) -> duckdb.StatementType:
        """A `PIVOT` is several statements to DuckDB. The last counts, apart from those that make them one."""
        key = digest(statement)
        if key not in self._kinds:
            try:
                kinds = [part.type for part in self._connection.extract_statements(statement)]
            except duckdb.Error as error:
                raise translated(error) from None
            if len(self._kinds) > _MOST_KINDS_KEPT:
                self._kinds.clear()
            counting = (kind for kind in reversed(kinds) if kind not in (_KINDS.SET, _KINDS.TRANSACTION))
            self._kinds[key] = next(counting, kinds[-1])
        return self._kinds[key]

    def run(self, statement: str, seconds: float | None = None, most_rows: int | None = None) -> Answer:
        """Run one statement, which changes nothing if it fails."""
        statement = self.files.tables.as_tables(statement)
        kind, seconds = self.kind_of(statement), min(seconds or self._seconds, self._time_limit)
        if kind == _KINDS.COPY:
            statement = self.files.redirect_write(statement)
        has_committed = False
        while True:
            try:
                with self.savepoint():
                    answer = self._send(statement, seconds, most_rows)
                    if kind != _KINDS.SELECT:
                        self._journal.append(statement)
                        self.has_written = True
                    if kind == _KINDS.INSERT and [column[0] for column in answer.description or ()] == ["Count"]:
                        return Answer(None, [], answer.status, answer.rows[0][0])
                    return answer if kind in _ANSWERING else Answer(None, [], answer.status)
            except SecondDatabase:
                if has_committed or not self._depth:
                    raise
                self._commit_so_far()
                has_committed = True
            except StatementError as error:
                if not (redirected := self.files.redirect_read(statement, str(error))):
                    raise
                statement = redirected

    def run_python(self, job: PythonJob) -> None:
        """Run a Python model, which changes nothing if it fails. It sees only what is committed."""
        with self.savepoint():
            self._commit_so_far()
            self.has_written = True
            self._perform(job)
            self._journal += [job, _NEXT_TRANSACTION]

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Run one of Twin's own queries on the system's catalog."""
        return list(self._send(query).rows)

    @property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        if self._interrupted:
            raise WarehouseError("The experiment was interrupted.")
        if self._open is None:
            try:
                connection = self._connect()
                for statement in (*self.settings.values(), *locks(self.files.folder)):
                    connection.execute(statement)
            except duckdb.Error as error:
                raise WarehouseError(f"DuckDB cannot open the shadow: {str(error).splitlines()[0]}") from None
            self._open = connection
        return self._open

    def _commit_so_far(self) -> None:
        if self._backup is None:
            # The files hold nothing of a transaction until it commits.
            backup = self.databases.within(self.databases.own.with_name(f"backup-of-{self.databases.own.name}"))
            self.databases.copy_to(backup)
            self._backup = backup
        self._send(_NEXT_TRANSACTION)
        self._journal.append(_NEXT_TRANSACTION)

    def _put_files_back(self, backup: Databases) -> None:
        self.close()
        # These need not be the control's, so a later reset must not take them for untouched.
        backup.copy_to(self.databases)
        for file in self.databases.attached.values():
            file.touch()

    def _end(self, *, undone: bool) -> None:
        backup, self._backup = self._backup, None
        self._journal.clear()
        if undone and backup:
            self._put_files_back(backup)
        else:
            self._send("rollback" if undone else "commit")

    def _return_to(self, length: int) -> None:
        if len(self._journal) == length:
            # Only some errors end a transaction.
            with suppress(StatementError):
                self._send("select 1")
                return
        committed = max((i + 1 for i, sql in enumerate(self._journal) if sql == _NEXT_TRANSACTION), default=0)
        del self._journal[length:]
        if self._backup and committed > length:
            self._put_files_back(self._backup)
            committed = 0
        else:
            self._send("rollback")
        self._send("begin")
        for step in self._journal[committed:]:
            self._perform(step)

    def _perform(self, step: str | PythonJob) -> None:
        if isinstance(step, str):
            self._send(step)
            return
        self.close()
        setup, seconds = [*self.settings.values(), *locks(self.files.folder)], min(self._seconds, self._time_limit)
        self._python.run(step, self.databases, setup, self.files.tables.by_location(self.databases.own_name), seconds)
        self._send("begin")

    def _send(self, statement: str, seconds: float | None = None, most_rows: int | None = None) -> Answer:
        connection, limit = self._connection, seconds or self._seconds
        try:
            with self._deadline.after(limit):
                connection.execute(statement)
                rows = connection.fetchall() if most_rows is None else connection.fetchmany(most_rows)
            description = tuple((name, str(kind), *rest) for name, kind, *rest in connection.description or ())
        except duckdb.Error as error:
            # While rows are being fetched, an interruption comes wrapped in another error.
            if isinstance(error, duckdb.InterruptException) or str(error).endswith("INTERRUPT Error: Interrupted!"):
                raise StatementError(
                    f"the statement took longer than its time limit of {limit:g} s", TIMED_OUT
                ) from None
            raise translated(error) from None
        except RuntimeError as error:
            # It is how DuckDB passes on what a signal's handler raised, such as Ctrl-C's.
            raise (error.__cause__ or error) from None
        return Answer(description, rows, "OK")

    def _cancel(self) -> None:
        with suppress(duckdb.Error):
            if connection := self._open:
                connection.interrupt()

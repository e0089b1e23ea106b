"""The one login of a command. A token may expire, and single sign-on asks a person, so it is not repeated."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass

import snowflake.connector
from snowflake.connector.cursor import SnowflakeCursor

from datahub_twin import __version__
from datahub_twin.errors import WarehouseError
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.protocol import StatementError
from datahub_twin.runners.snowflake.account import Account
from datahub_twin.runners.snowflake.failures import one_line, translated
from datahub_twin.runners.snowflake.text import literal, quoted

_LOGIN_SECONDS = 30
_CANCEL_SECONDS = 5


@dataclass(eq=False)
class Task:
    """One piece of work, and the state of the session that its statements need."""

    purpose: str
    seconds: float
    """How long one statement may run or queue."""
    database: str | None = None

    @property
    def parameters(self) -> dict[str, str | int]:
        return {
            "QUERY_TAG": json.dumps({"app": "datahub-twin", "version": __version__, "for": self.purpose}),
            "STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(self.seconds),
            "STATEMENT_QUEUED_TIMEOUT_IN_SECONDS": math.ceil(self.seconds),
        }


class Session:
    """It logs in for the first task, and again only if a later one finds that Snowflake has ended the session.

    Tasks may take turns, but only `cancel` may be called from another thread.
    """

    def __init__(self, account: Account) -> None:
        self.keeps_secondary_roles = False
        """Whether Snowflake refused to turn them off, as it does for a token that is restricted to one role."""
        self._account = account
        self._connection: snowflake.connector.SnowflakeConnection | None = None
        self._task: Task | None = None

    def start(self, task: Task) -> None:
        if self._connection:
            try:
                self._turn_to(task)
                return
            except WarehouseError:
                self.close()
        self._log_in(task)

    @contextmanager
    def cursor(self, task: Task, *, reads_rows: bool) -> Iterator[SnowflakeCursor]:
        if task is not self._task:
            self._turn_to(task)
        try:
            with self._cursor(reads_rows=reads_rows) as cursor:
                yield cursor
        except (KeyboardInterrupt, SystemExit):
            # The connector cancels on SIGINT alone. A clone that was still being made would escape the teardown.
            self.cancel()
            raise

    def cancel(self) -> None:
        """Stop the running statement."""
        if connection := self._connection:
            with suppress(StatementError, WarehouseError):
                self._send(f"select system$cancel_all_queries({int(connection.session_id)})", _CANCEL_SECONDS)

    def close(self) -> None:
        connection, self._connection, self._task = self._connection, None, None
        if connection:
            with suppress(snowflake.connector.Error):
                connection.close(retry=False)

    def _log_in(self, task: Task) -> None:
        parameters = {
            **task.parameters,
            "ABORT_DETACHED_QUERY": True,
            "MULTI_STATEMENT_COUNT": 1,
            # Otherwise "orders" would name ORDERS, while Twin would take it for another table and not redirect it.
            "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
            "CLIENT_TELEMETRY_ENABLED": False,
        }
        login = self._account.login()
        try:
            # The connector prints the address of a single sign-on, which would spoil the output of `--json`.
            with redirect_stdout(sys.stderr):
                self._connection = snowflake.connector.connect(
                    **login,
                    session_parameters=parameters,
                    client_session_keep_alive=True,
                    login_timeout=_LOGIN_SECONDS,
                    # It holds for what has no time limit of its own, as each statement has.
                    network_timeout=math.ceil(task.seconds) + _LOGIN_SECONDS,
                    # The connector would ask the metadata services of three clouds where it runs.
                    platform_detection_timeout_seconds=0.0,
                )
        except snowflake.connector.Error as error:
            reason = one_line(error)
            for secret in filter(None, (self._account.secret, login.get("token"))):
                reason = reason.replace(secret, "***")
            fix = "Check the account, the user, the role and the key, token or password."
            raise WarehouseError(f"Cannot log in to Snowflake: {reason.rstrip('.')}.", fix) from None
        # Until they are known to be off, their grants count.
        self.keeps_secondary_roles = True
        with suppress(StatementError):
            self._send("use secondary roles none")
            self.keeps_secondary_roles = False
        self._task = task

    def _turn_to(self, task: Task) -> None:
        self._task = None
        settings = ", ".join(
            f"{name} = {literal(value) if isinstance(value, str) else value}" for name, value in task.parameters.items()
        )
        with reported("Setting the session's tag and limits"):
            self._send(f"alter session set {settings}")
        if task.database:
            with reported(f"Opening {task.database}"):
                self._send(f"use database {quoted(task.database)}")
        self._task = task

    def _send(self, sql: str, seconds: int = _LOGIN_SECONDS) -> None:
        with self._cursor(reads_rows=False) as cursor:
            cursor.execute(sql, timeout=seconds)

    @contextmanager
    def _cursor(self, *, reads_rows: bool) -> Iterator[SnowflakeCursor]:
        if self._connection is None:
            raise WarehouseError("The session with Snowflake has ended.", "Run again: the evidence so far is kept.")
        with translated(reads_rows=reads_rows), self._connection.cursor() as cursor:
            yield cursor

"""Twin's end of the line to a dbt worker process."""

import logging
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from datahub_twin.dbt.messages import project_error, without_values
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.errors import DbtError
from datahub_twin.processes import python_command
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled
from datahub_twin.runners.protocol import Answer, StatementError

log = logging.getLogger(__name__)

_SILENT_SECONDS = 1

Execute = Callable[[str, bool], Answer]
"""Runs a statement for dbt. The flag says that it only looks something up in the warehouse's catalog."""
Listing = Callable[[str | None, str], Mapping[str, bool]]
"""Names the relations in a database's schema, and says of each whether it is a view."""


@dataclass(frozen=True)
class Recipe:
    """How to build a model without its materialization."""

    compiled: Compiled
    query: str
    """All that the relation is to hold. For a snapshot, that is more than its own SQL gives."""
    pre_hooks: int
    post_hooks: int
    replaces_by: tuple[str, ...] | None
    """In an incremental run, old rows give way to new ones that are equal in these expressions. If there are none, all
    stay. None for a way of merging that is anything else."""
    follows_columns: bool = False
    """Whether an incremental run adapts the table to a change in the query's columns."""


@dataclass(frozen=True)
class Seed:
    columns: tuple[tuple[str, str], ...]
    """The name and type of each, as SQL."""
    rows: tuple[tuple[str | None, ...], ...]


def start_worker(
    descriptor: int, arguments: Sequence[str], project: Path, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start the process, which talks to Twin over the socket `descriptor`."""
    return subprocess.Popen(
        python_command("datahub_twin.dbt.worker", str(descriptor), *arguments),
        cwd=project,
        env=environment,
        pass_fds=[descriptor],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


class DbtWorker:
    """Starts parsing at once, in the background. It serves one request at a time."""

    def __init__(
        self,
        project: Path,
        original: Path,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        spelling: Spelling,
    ) -> None:
        self._project, self._original = project, original
        self.waiting_for = "dbt to start"
        """What the person is told when the first call has to wait."""
        self._turn = threading.Lock()
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = start_worker(theirs.fileno(), arguments, project, environment)
        self._channel = Connection(ours.detach())
        with suppress(OSError):  # The first call says why.
            self._channel.send(spelling)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._channel.close()

    def call(
        self, request: str, *arguments: Any, execute: Execute | None = None, listing: Listing | None = None
    ) -> Any:
        """Make a request of `worker._Service`, running with `execute` whatever SQL dbt wants run.

        If dbt gives up on a node, that is a `StatementError` too, without the values that its queries had returned.
        """
        with self._turn:
            return self._call((request, *arguments), execute, listing)

    def _call(self, request: tuple[Any, ...], execute: Execute | None, listing: Listing | None) -> Any:
        if self._parse_error:
            raise self._parse_error
        refusal: StatementError | None = None
        returned: list[Answer] = []
        reply = self._exchange(request)
        while reply[0] in ("sql", "listing"):
            answer: object = None
            if reply[0] == "listing":
                answer = listing(*reply[1:]) if listing else {}
            elif execute and not refusal:
                try:
                    _, sql, is_lookup = reply
                    answer = execute(sql, is_lookup)
                    if not is_lookup:
                        returned.append(answer)
                except StatementError as error:
                    refusal = error
            reply = self._exchange(answer)
        if reply[0] == "unsupported":
            raise CannotReplay(reply[1])
        if refusal:
            raise refusal
        if reply[0] == "failed":
            values = (str(value) for each in returned for row in each.rows for value in row if value is not None)
            raise StatementError(without_values(reply[1], values))
        return reply[1]

    @cached_property
    def _parse_error(self) -> DbtError | None:
        if not self._channel.poll(_SILENT_SECONDS):
            log.info("Waiting for %s", self.waiting_for)
        outcome, message = self._receive()
        return None if outcome == "done" else project_error(message, self._project, self._original)

    def _exchange(self, message: Any) -> tuple[Any, ...]:
        with suppress(OSError):  # Receiving says why.
            self._channel.send(message)
        return self._receive()

    def _receive(self) -> tuple[Any, ...]:
        try:
            reply: tuple[Any, ...] = self._channel.recv()
        except (EOFError, OSError):
            cause = f"dbt's process ended unexpectedly, with status {self._process.wait()}."
            raise DbtError(cause, "Check that `dbt --version` works, and the free memory.") from None
        return reply

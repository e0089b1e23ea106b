"""Doing again what dbt did, without dbt.

What dbt sends for a node depends only on the project and on the answers to its own queries. So a recording of the
statements is exact for as long as each answer is the same as it was; at the first that differs, dbt takes over.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from datahub_twin.dbt.worker_client import DbtWorker, Recipe
from datahub_twin.hashing import digest
from datahub_twin.project.model import Compiled
from datahub_twin.runners.protocol import Answer, Transactional

_LATEST_KEPT = 6
Request = tuple[str | bool, ...]


@dataclass(frozen=True)
class Step:
    sql: str
    answer: str | None
    """A hash of the rows that came back; None for a statement that returns none."""
    is_lookup: bool


@dataclass(frozen=True)
class Recording:
    steps: Sequence[Step]
    result: Compiled | Recipe | str | None
    is_of_this_run: bool = False
    """Whether dbt would send something else another day, though every answer were the same."""


class Recordings:
    """For each request, the control's recording and then the latest others. Replayers may share it."""

    def __init__(self, known: Mapping[Request, list[Recording]] = {}) -> None:
        self.known = dict(known)
        self.have_grown = False
        self._used: dict[Request, Recording] = {}

    def add(self, request: Request, recording: Recording) -> None:
        known = self.known.get(request, [])
        self.known[request] = [*known[:1], *known[1:][-_LATEST_KEPT:], recording]
        self.have_grown = True

    def use(self, request: Request, recording: Recording) -> Any:
        """Note that this one fitted, and return its result."""
        self._used[request] = recording
        return recording.result

    def forget(self, request: Request) -> None:
        self.known.pop(request, None)
        self._used.pop(request, None)

    def begin_run(self) -> None:
        """Forget what held for an earlier run only."""
        for request, known in list(self.known.items()):
            if any(recording.is_of_this_run for recording in known):
                self.forget(request)

    def keep_as_control(self) -> None:
        """Put first, for each request, the recording that fitted last."""
        for request, used in list(self._used.items()):
            self.known[request] = [used, *(other for other in self.known.get(request, ()) if other is not used)]


class Replayer:
    """Carries out requests to dbt in one shadow. A request that fails raises `StatementError` and changes nothing."""

    def __init__(
        self, shadow: Transactional, worker: Callable[[], DbtWorker], role: str | None, recordings: Recordings
    ) -> None:
        """`worker` is called only when no recording fits."""
        self._shadow, self._worker, self._role, self._recordings = shadow, worker, role, recordings
        self.all_in_lower_case = False
        """Whether the names of the shadow's relations are. dbt's look-ups are quicker then."""
        self.sent: list[str] = []
        """The statements of the latest request, but for the look-ups."""

    def perform(self, *request: str | bool) -> Any:
        self.sent = []
        key = self._key(request)
        if known := self._recordings.known.get(key):
            with self._shadow.savepoint() as savepoint:
                if replayed := self._replay(known):
                    return self._recordings.use(key, replayed)
                savepoint.undo()
        with self._shadow.savepoint():
            recording = self._record(key)
        self._recordings.add(key, recording)
        return self._recordings.use(key, recording)

    def of_the_control(self, *request: str | bool) -> Recording:
        return self._recordings.known[self._key(request)][0]

    def forget(self, *request: str | bool) -> None:
        self._recordings.forget(self._key(request))

    def _key(self, request: Request) -> Request:
        """The arguments of the worker's `recorded`."""
        return self.all_in_lower_case, *request

    def _replay(self, fitting: list[Recording]) -> Recording | None:
        """Run the statements one by one, and return the recording that every answer agrees with, if there is one."""
        position = 0
        while fitting and position < len(fitting[0].steps):
            expected = fitting[0].steps[position]
            step = _step(expected.sql, self._execute(expected.sql, expected.is_lookup), expected.is_lookup)
            fitting = [recording for recording in fitting if recording.steps[position : position + 1] == [step]]
            position += 1
        return fitting[0] if fitting else None

    def _record(self, request: Request) -> Recording:
        steps: list[Step] = []

        def execute(sql: str, is_lookup: bool) -> Answer:
            answer = self._execute(sql, is_lookup)
            if answer.status:
                steps.append(_step(sql, answer, is_lookup))
            return answer

        result, is_of_this_run = self._worker().call("recorded", *request, execute=execute)
        return Recording(steps, result, is_of_this_run)

    def _execute(self, sql: str, is_lookup: bool) -> Answer:
        if not is_lookup:
            self.sent.append(sql)
        return self._shadow.execute(sql, self._role)


def _step(sql: str, answer: Answer, is_lookup: bool) -> Step:
    if answer.description is None:
        return Step(sql, None, is_lookup)
    rows = [repr(row) for row in answer.rows]
    # The warehouse's catalog lists relations in an order that every build changes.
    unordered = is_lookup and not re.search(r"order\s+by", sql, re.IGNORECASE)
    return Step(sql, digest(answer.description, sorted(rows) if unordered else rows), is_lookup)

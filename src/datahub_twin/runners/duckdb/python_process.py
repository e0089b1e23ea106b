"""The process in which a shadow's Python models run, so that one can be stopped, and cannot take Twin down with it."""

import os
import socket
import subprocess
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from types import ModuleType

import duckdb

from datahub_twin.processes import child_environment
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.failures import scrub
from datahub_twin.runners.protocol import TIMED_OUT, StatementError
from datahub_twin.runners.python_jobs import PythonJob

_MODULE = "twin_python_model"


class PythonProcess:
    """It starts with the first job, and again after it was stopped."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def run(
        self, job: PythonJob, databases: Databases, setup: Sequence[str], tables: Mapping[str, str], seconds: float
    ) -> None:
        """Run a model on `databases`, which must be closed. `tables` stand for the locations of sources."""
        _, channel = self._running or self._start()
        try:
            channel.send((job, databases, setup, tables))
            if not channel.poll(seconds):
                raise StatementError(f"the Python model took longer than its time limit of {seconds:g} s", TIMED_OUT)
            failure = channel.recv()
        except (EOFError, OSError):
            self.close()
            raise StatementError("the Python model's process ended unexpectedly") from None
        except BaseException:
            self.close()
            raise
        if failure:
            # The model's module may still hold the files open.
            self.close()
            raise StatementError(failure)

    def kill(self) -> None:
        if running := self._running:
            running[0].kill()

    def close(self) -> None:
        self.kill()
        if self._running:
            process, channel = self._running
            self._running = None
            process.wait()
            channel.close()

    def _start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-B", "-m", __name__, str(theirs.fileno())],
                env=child_environment(),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._running = process, Connection(ours.detach())
        return self._running


def _run(job: PythonJob, databases: Databases, setup: Sequence[str], tables: Mapping[str, str]) -> None:
    os.chdir(job.folder)
    sys.path += [path for path in job.module_paths if path not in sys.path]
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    with closing(databases.connect_to_copy()) as connection:
        for statement in setup:
            connection.execute(statement)
        exec(compile(job.code.lstrip(), _MODULE, "exec"), vars(module))
        dbt = module.dbtObj(lambda name: connection.sql(f"select * from {tables.get(name, name)}"))
        module.materialize(module.model(dbt, connection), connection)


def _described(error: BaseException) -> str:
    """An exception's text may quote a row, so only its class and its line are told."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _MODULE]
    raised = f"the Python model raised {type(error).__name__}" + (f" at line {lines[-1]}" if lines else "")
    if isinstance(error, duckdb.Error):
        return f"{raised}: {scrub(error)}"
    return f"{raised}: {error.name} is not installed" if isinstance(error, ModuleNotFoundError) else raised


def main() -> None:
    channel = Connection(int(sys.argv[1]))
    with suppress(EOFError, OSError):
        while request := channel.recv():
            failure = None
            try:
                _run(*request)
            except (Exception, SystemExit) as error:
                failure = _described(error)
            channel.send(failure)


if __name__ == "__main__":
    main()

"""Shares one local catalog among the Twin commands that work in a workspace.

The catalog runs in a process of its own (`host.py`), which belongs to no command. Each command holds a
shared lock while it needs the catalog, and the host stops when it can take that lock for itself. The kernel
releases the locks of a process that dies, so nothing that a crash leaves behind needs cleaning up.
"""

import fcntl
import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from datahub_twin.errors import CatalogError, WorkspaceError
from datahub_twin.processes import child_environment, python_command

RECORD_FORMAT = 1
_STOP_SECONDS = 10
_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Files:
    """The catalog's files in a workspace's state directory."""

    directory: Path

    @property
    def database(self) -> Path:
        return self.directory / "catalog.db"

    @property
    def log(self) -> Path:
        return self.directory / "catalog.log"

    @property
    def record(self) -> Path:
        """Holds the URL. It is true only while the host has it locked."""
        return self.directory / "catalog.json"

    @property
    def users(self) -> Path:
        return self.directory / "catalog.users.lock"

    @property
    def start(self) -> Path:
        return self.directory / "catalog.start.lock"


def has_catalog(state_dir: Path) -> bool:
    """Whether the workspace's catalog has ever been started."""
    return Files(state_dir).database.exists()


def open_catalog(state_dir: Path, *, port: int = 0) -> AbstractContextManager[str]:
    """Yield the URL of the workspace's catalog, starting it on `port` unless it is already served."""
    return _use(Files(state_dir.absolute()), port, may_join=True)


def serve_catalog(state_dir: Path, *, port: int = 0) -> AbstractContextManager[str]:
    """Start the workspace's catalog on `port` and yield its URL. It is an error if it is already served."""
    return _use(Files(state_dir.absolute()), port, may_join=False)


def wait_while_served(state_dir: Path) -> None:
    """Block until interrupted, inside `serve_catalog`. Raise if the catalog's process dies meanwhile."""
    files = Files(state_dir)
    with locked(files.record, fcntl.LOCK_SH):
        raise CatalogError("The local catalog stopped unexpectedly.", f"See {files.log}.")


@contextmanager
def locked(path: Path, mode: int) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, mode)
        try:
            yield
        finally:
            # Closing is not enough if a forked child still has the descriptor.
            fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def _use(files: Files, port: int, may_join: bool) -> Iterator[str]:
    try:
        files.directory.mkdir(parents=True, exist_ok=True)
        files.users.touch()
    except OSError as error:
        raise WorkspaceError(f"Cannot write to {files.directory}: {error.strerror}.") from error
    try:
        with locked(files.users, fcntl.LOCK_SH):
            with locked(files.start, fcntl.LOCK_EX):
                url = _served_at(files)
                if url and not may_join:
                    raise CatalogError(
                        f"The local catalog of this workspace is already served at {url}.",
                        "Use that address, or stop the Twin commands that are using it.",
                    )
                url = url or _start_host(files, port)
            yield url
    finally:
        _await_stop(files)


def _is_free(path: Path, mode: int) -> bool:
    try:
        with locked(path, mode | fcntl.LOCK_NB):
            return True
    except BlockingIOError:
        return False
    except FileNotFoundError:
        return True


def _served_at(files: Files) -> str | None:
    while not _is_free(files.record, fcntl.LOCK_SH):
        if text := files.record.read_text():
            with suppress(ValueError, KeyError, TypeError):
                if (record := json.loads(text))["format"] == RECORD_FORMAT:
                    return str(record["url"])
            raise WorkspaceError(
                f"The local catalog is being served, but this version of Twin cannot read {files.record}.",
                "Stop the other Twin commands in this workspace and try again.",
            )
        # The host is still starting, and the command that started it has gone.
        time.sleep(_POLL_SECONDS)
    return None


def _start_host(files: Files, port: int) -> str:
    with files.record.open("w") as record, files.log.open("w") as log:
        # The host inherits this lock, so there is no moment when it exists and could be started again.
        fcntl.flock(record, fcntl.LOCK_EX)
        arguments = [str(files.directory), str(port), str(record.fileno())]
        # It may outlive this command, and must neither hold its pipes open nor get its Ctrl-C.
        host = subprocess.Popen(
            python_command("datahub_twin.local.host", *arguments),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[record.fileno()],
            env=child_environment(),
            start_new_session=True,
        )
    threading.Thread(target=host.wait, name="catalog-reaper", daemon=True).start()
    assert host.stdout
    with host.stdout:
        greeting = json.loads(host.stdout.readline() or "{}")
    if "url" in greeting:
        return str(greeting["url"])
    if "cause" in greeting:
        raise (WorkspaceError if greeting["workspace"] else CatalogError)(greeting["cause"], greeting["fix"])
    raise CatalogError("The local catalog did not start.", f"See {files.log}.")


def _await_stop(files: Files) -> None:
    """If this was the last user, wait until the host has let go of the port and the file."""
    deadline = time.monotonic() + _STOP_SECONDS
    while not _is_free(files.record, fcntl.LOCK_SH) and time.monotonic() < deadline:
        if not _is_free(files.users, fcntl.LOCK_EX) and _is_free(files.users, fcntl.LOCK_SH):
            return
        time.sleep(_POLL_SECONDS)

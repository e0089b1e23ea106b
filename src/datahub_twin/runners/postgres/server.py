"""A private Postgres server: reachable by its owner alone, and never outliving the process that started it."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.postgres.binaries import Binaries
from datahub_twin.runners.postgres.connection import Address
from datahub_twin.runners.postgres.empty_server import keep_files, kept_files
from datahub_twin.scratch import scratch_folder

ADMIN = "twin_admin"
_START_SECONDS = 120
_LONGEST_SOCKET_FOLDER = 60

_SETTINGS = {
    "listen_addresses": "",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_logical_replication_workers": "0",
    "shared_buffers": "256MB",
    # Statistics that move between the control and an experiment would move plans, and with them the order of ties.
    "autovacuum": "off",
    # One transaction rebuilds a whole estate.
    "max_locks_per_transaction": "2048",
    # The log would hold rows and passwords.
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
}

# The keeper holds the read end of a pipe from Twin. However Twin ends, SIGKILL included, the pipe closes, and the
# keeper stops the server and removes the folder. Any line starts the server; `pause` then stops it cleanly.
_KEEPER = """
trap '' INT TERM HUP PIPE
folder=$1; shift
while read -r _; do
    "$@" >>"$folder/log" 2>&1 </dev/null &
    server=$!
    if read -r _; then kill -INT $server; else kill -QUIT $server; fi
    wait $server
    echo paused
done
rm -rf "$folder"
"""


@dataclass(frozen=True)
class PrivateServer:
    binaries: Binaries
    folder: Path
    address: Address
    """The superuser's connection."""
    _keeper: "subprocess.Popen[bytes]"

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the server for the length of the block, so that its files can be copied."""
        assert self._keeper.stdout
        self._tell("pause")
        self._keeper.stdout.readline()
        try:
            yield
        finally:
            self._start()

    def _tell(self, word: str) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.write(f"{word}\n".encode())

    def _start(self) -> None:
        log = self.folder / "log"
        earlier = log.stat().st_size if log.exists() else 0
        self._tell("start")
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                psycopg.connect(self.address.conninfo).close()
                return
            except psycopg.OperationalError:
                lines = log.read_bytes()[earlier:].decode(errors="replace").splitlines() if log.exists() else []
                fatal = [line for line in lines if "FATAL" in line and "the database system is" not in line]
                if fatal or time.monotonic() > deadline:
                    reason = (fatal or lines or ["it did not answer"])[-1]
                    raise WarehouseError(f"The private Postgres server did not start: {reason}") from None
                time.sleep(0.02)


@contextmanager
def private_server(binaries: Binaries, copy_of: PrivateServer | None = None) -> Iterator[PrivateServer]:
    """Run a server on a socket in a private folder, empty or as a copy of a paused one."""
    with scratch_folder("pg", _temporary_root()) as folder, _serving(binaries, folder, copy_of) as server:
        yield server


def free_bytes() -> int:
    """The room that a private server has."""
    return shutil.disk_usage(_temporary_root()).free


@contextmanager
def _serving(binaries: Binaries, folder: Path, copy_of: PrivateServer | None) -> Iterator[PrivateServer]:
    account = _account()
    if account:
        os.chown(folder, account["user"], account["group"])
    settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
    command = [binaries["postgres"], "-D", str(folder / "data"), "-k", f'"{folder}"', *settings]
    as_owner: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}, **account}
    keeper = subprocess.Popen(
        ["/bin/sh", "-c", _KEEPER, "twin-keeper", str(folder), *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
        **as_owner,
    )
    with keeper:
        password = copy_of.address.password if copy_of else secrets.token_hex(16)
        if copy_of:
            _run(["cp", "-Rp", str(copy_of.folder / "data"), str(folder / "data")], as_owner)
        else:
            _initialise(binaries, folder, password or "", as_owner)
        address = Address({"host": str(folder), "port": "5432", "dbname": "postgres", "user": ADMIN}, password, True)
        server = PrivateServer(binaries, folder, address, keeper)
        server._start()
        yield server


def _initialise(binaries: Binaries, folder: Path, password: str, as_owner: dict[str, Any]) -> None:
    data, kept = folder / "data", kept_files(binaries)
    if kept.is_dir():
        try:
            _run(["cp", "-R", str(kept), str(data)], as_owner)
            data.chmod(0o700)
            _set_password(binaries, data, password, as_owner)
            return
        except WarehouseError:
            shutil.rmtree(data, ignore_errors=True)
            shutil.rmtree(kept, ignore_errors=True)
    # initdb insists on a password. This one opens nothing, so its hash may be kept.
    unused = folder / "password"
    unused.write_text(secrets.token_hex(16))
    unused.chmod(0o644)
    options = ["--auth=scram-sha-256", f"--pwfile={unused}", "--encoding=UTF8", "--locale=C", "--no-sync"]
    _run([binaries["initdb"], "-D", str(data), "-U", ADMIN, *options], as_owner)
    unused.unlink()
    keep_files(binaries, data)
    _set_password(binaries, data, password, as_owner)


def _set_password(binaries: Binaries, data: Path, password: str, as_owner: dict[str, Any]) -> None:
    settings = ["--fsync=off", "--exit_on_error=on", "--log_min_error_statement=panic", "--shared_buffers=1MB"]
    command = [binaries["postgres"], "--single", "-D", str(data), *settings, "postgres"]
    _run(command, {**as_owner, "input": f"alter role {ADMIN} password '{password}'\n"})


def _run(command: list[str], as_owner: dict[str, Any]) -> None:
    fix = "Check the free space in the temporary folder, and that every user may run the Postgres programs."
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, **as_owner)
    except OSError as error:
        raise WarehouseError(f"Cannot run {command[0]}: {error.strerror}.", fix) from error
    if done.returncode:
        raise WarehouseError(f"The private Postgres server could not be set up: {done.stderr.strip()}.", fix)


def _account() -> dict[str, Any]:
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _temporary_root() -> str:
    root = Path(tempfile.gettempdir()).resolve()
    enterable = os.geteuid() != 0 or all(folder.stat().st_mode & 0o001 for folder in (root, *root.parents))
    # A socket's path is limited to about 100 bytes, and libpq reads a comma in it as a list.
    usable = enterable and len(bytes(root)) <= _LONGEST_SOCKET_FOLDER and "," not in str(root)
    return str(root) if usable else "/tmp"

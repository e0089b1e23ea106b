"""The ledger's SQLite file: opening it, checking it, and moving rows in and out."""

import fcntl
import logging
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.entries import FORMAT_VERSION, INSERT, SCHEMA, Row, add_checksum_column, checksum, connect
from datahub_twin.evidence.salvage import folder_lock, is_damage, is_sound, replacing, salvage
from datahub_twin.phrases import counted
from datahub_twin.scrubbing import scrubbed_json

log = logging.getLogger(__name__)

_PAGE = 200
_REPAIR = "Restore it from a backup, or run `twin clean --repair-ledger` to go on with what is left."


def new_row(kind: str, key: str, body: Mapping[str, Any]) -> tuple[bytes, bytes, bytes, bytes, int]:
    """The values of a `Row` of this moment, without its id."""
    at, text = datetime.now(UTC).isoformat(), scrubbed_json(body, separators=(",", ":"))
    texts = (kind.encode(), key.encode(), at.encode(), text.encode())
    return (*texts, checksum(*texts))


def _is_missing_or_empty(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _create(path: Path) -> None:
    """Put a new ledger in place in one step, unless another Twin has done so meanwhile."""
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_missing_or_empty(path):
            return
        if path.exists():
            log.warning("The evidence ledger %s is empty. If it held evidence, restore it from a backup.", path)
        with replacing(path) as database:
            database.executescript(SCHEMA)


class LedgerFile:
    """A damaged file is left as it is: reads come from a copy of what it still holds, and writes are refused."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        """What is wrong with the file as a whole, and what to do."""
        self._lock = threading.Lock()
        self._has_checksums = False
        with ExitStack() as stack, self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(folder_lock(path))
            if _is_missing_or_empty(path):
                _create(path.resolve())
            self._db = stack.enter_context(closing(connect(str(path))))
            if not self._prepare():
                self._db.close()
                self._db = stack.enter_context(closing(connect("")))
                left = counted(salvage(path, self._db), "entry", "entries")
                self.damage = (
                    f"The evidence ledger {path} is damaged or truncated. Twin can still read {left}, "
                    f"but later results than these may be lost. {_REPAIR}"
                )
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def append(self, kind: str, key: str, body: Mapping[str, Any]) -> int:
        if self.damage:
            raise WorkspaceError(f"The evidence ledger {self.path} is damaged, so Twin adds nothing to it.", _REPAIR)
        row = new_row(kind, key, body)
        with self._guarded():
            if not self._has_checksums:
                add_checksum_column(self._db)
                self._has_checksums = True
            return self._db.execute(INSERT, (None, *row)).lastrowid or 0

    def last_id(self, kind: str) -> int:
        with self._guarded():
            return int(self._db.execute("select max(id) from entries where kind = ?", (kind,)).fetchone()[0] or 0)

    def keys(self, kind: str, like: str) -> list[str]:
        """The keys of a kind that match an SQL pattern."""
        with self._guarded():
            query = "select distinct cast(key as text) from entries where kind = ? and key like ?"
            return [key.decode(errors="replace") for (key,) in self._db.execute(query, (kind, like))]

    def rows(self, condition: str, *values: str) -> Iterator[Row]:
        """Oldest first, a page at a time, so that memory stays flat and no lock is held while the caller works."""
        query = f"select * from entries where id > ? and {condition} order by id limit {_PAGE}"
        last = 0
        while True:
            with self._guarded():
                rows = [Row(*found[:6]) for found in self._db.execute(query, (last, *values))]
            yield from rows
            if len(rows) < _PAGE:
                return
            last = rows[-1].id

    def _prepare(self) -> bool:
        """Refuse a file that is no ledger. Return False if it is damaged."""
        try:
            version = self._db.execute("pragma user_version").fetchone()[0]
            tables = self._db.execute("select name from sqlite_master where type = 'table'").fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if is_damage(error) or isinstance(error, UnicodeDecodeError):
                return False
            raise
        if version > FORMAT_VERSION:
            cause = f"{self.path} was written by a newer Twin (format {version})."
            raise WorkspaceError(cause, "Upgrade datahub-twin.")
        if tables and (b"entries",) not in tables:
            raise self._no_ledger()
        if version < FORMAT_VERSION:
            # Release 0.1.0 made the file before its table, and could be killed between the two.
            self._db.executescript(f"pragma journal_mode = wal; {SCHEMA}")
        self._db.execute("pragma synchronous = normal")
        return is_sound(self._db)

    def _no_ledger(self) -> WorkspaceError:
        return WorkspaceError(
            f"Cannot use the evidence ledger {self.path}: it is not a ledger, or its beginning is damaged.",
            "Restore it from a backup, or move it away, and Twin starts a new one.",
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB" or "file format" in str(error):
                    raise self._no_ledger() from error
                if is_damage(error):
                    raise WorkspaceError(f"The evidence ledger {self.path} is damaged: {error}.", _REPAIR) from error
                raise WorkspaceError(
                    f"Cannot use the evidence ledger {self.path}: {error}.",
                    "Check the folder's permissions and the free disk space.",
                ) from error

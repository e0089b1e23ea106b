"""Reading what is left of a ledger whose file is damaged, and putting that in its place."""

import fcntl
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.entries import INSERT, SCHEMA, Row, connect

_MISSES_BEFORE_LONGER_STEPS = 100
_SMALLEST_ROW = 40


def is_damage(error: BaseException) -> bool:
    """Whether SQLite found the file's structure broken, as opposed to a full disk or a missing permission."""
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")


def is_sound(database: sqlite3.Connection) -> bool:
    """Whether every page is there, and the index agrees with the entries. A wrong index would hide the newest."""
    try:
        database.execute("select id, kind, key, at, body from entries limit 0")
        return bool(database.execute("pragma integrity_check(1)").fetchone() == (b"ok",))
    except UnicodeDecodeError:
        # SQLite's message quotes the damaged schema.
        return False
    except sqlite3.Error as error:
        if is_damage(error) or error.sqlite_errorname == "SQLITE_ERROR":
            return False
        raise


def salvage(path: Path, target: sqlite3.Connection) -> int:
    """Copy each entry that can still be reached into the empty database `target`, and return how many."""
    target.executescript(SCHEMA)
    with closing(connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as damaged, target:
        # Without this, SQLite refuses a file that is shorter than its header says.
        damaged.execute("pragma writable_schema = on")
        size = sum(file.stat().st_size for file in _with_log(path))
        target.execute("begin")
        return target.executemany(INSERT, _reachable_rows(damaged, size // _SMALLEST_ROW)).rowcount


def replace_with_salvage(path: Path, last_entry: tuple[bytes, bytes, bytes, bytes, int]) -> Path:
    """Put the salvaged entries and `last_entry` in the ledger's place. Return where the damaged file is kept."""
    kept = path.with_name(f"{path.stem}.damaged-{datetime.now(UTC):%Y%m%d-%H%M%S}{path.suffix}")
    with replacing(path) as database:
        salvage(path, database)
        database.execute(INSERT, (None, *last_entry))
        for file in _with_log(path):
            shutil.copy(file, f"{kept}{file.name.removeprefix(path.name)}")
    return kept


@contextmanager
def replacing(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield an empty database, which takes the ledger's place in one step when the block ends. It needs a lock."""
    draft = path.with_suffix(".draft")
    for stale in path.parent.glob(f"{draft.name}*"):
        stale.unlink()
    with closing(connect(str(draft))) as database:
        yield database
        database.execute("pragma journal_mode = wal")
    # SQLite would apply the old file's log to the new one.
    for ending in ("-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    draft.replace(path)


@contextmanager
def folder_lock(path: Path, *, exclusive: bool = False) -> Iterator[None]:
    """Whoever has the ledger open shares this lock, and whoever replaces its file must have it alone."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
        except BlockingIOError:
            raise WorkspaceError(f"Another Twin has {path} open.", "Stop it, and try again.") from None
        except OSError:
            # Some network file systems cannot lock a folder. That must not keep the ledger from opening.
            if exclusive:
                raise
        yield
    finally:
        os.close(folder)


def _with_log(path: Path) -> list[Path]:
    return [file for file in (path, Path(f"{path}-wal")) if file.exists()]


def _reachable_rows(damaged: sqlite3.Connection, most: int) -> Iterator[Row]:
    """Ask for each id by itself, since a scan ends at the first bad page. A long gap is crossed in growing steps."""
    number, last_found = 0, 0
    while number - last_found <= most:
        number += 1 + (number - last_found) // _MISSES_BEFORE_LONGER_STEPS
        found = number
        while found > last_found and (row := _row(damaged, found)):
            yield row
            found -= 1
        if found < number:
            last_found = number


def _row(damaged: sqlite3.Connection, number: int) -> Row | None:
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
        for values in damaged.execute("select * from entries where id = ?", (number,)).fetchall():
            row = Row(number, *values[1:6]) if values[4:] else None
            return row if row and row.has_its_types else None
    return None

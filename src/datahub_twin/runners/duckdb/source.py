"""One file of the source, which is only ever opened read-only, and only for a moment."""

import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import unquote

import duckdb

from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.paths import path_from

OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_URL = "duckdb://"
_EXAMPLE = "Name a file, such as shop.duckdb or duckdb:////data/shop.duckdb."


def is_local(path: str) -> bool:
    """False for such as `md:shop`, `s3://bucket/shop.duckdb` and `:memory:`."""
    return bool(path) and not re.match(r"\w{2,}:|:memory:", path)


def path_of(url: str, base: Path, key: str = "warehouse.url") -> Path:
    """Read a path, or a URL as SQLAlchemy writes it. A relative one counts from `base`."""
    text = unquote(url[len(_URL) :].removeprefix("/")) if url.lower().startswith(_URL) else url
    if not is_local(text):
        raise InputError(f"{key}: the DuckDB runner copies a local file, and this names none.", _EXAMPLE)
    return path_from(base, text)


def database_name(file: Path) -> str:
    """The name that DuckDB gives a file's database."""
    name = file.name.lstrip(".").partition(".")[0]
    return f"{name}_db" if name.lower() in ("main", "temp", "system") else name


def log_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.wal")


def size_of(file: Path) -> int:
    return sum(part.stat().st_size for part in (file, log_of(file.resolve())) if part.exists())


def is_database(file: Path) -> bool:
    """DuckDB would also open a CSV or an SQLite file."""
    try:
        with file.open("rb") as content:
            return content.read(12)[8:] == b"DUCK"
    except OSError as error:
        raise WarehouseError(f"Cannot read {file}: {error.strerror}.") from None


def cannot_open(file: Path, error: duckdb.Error) -> WarehouseError:
    reason = str(error).partition("\n")[0]
    if any(words in reason for words in ("lock", "different configuration", "file handle conflict")):
        fix = "Close it, or wait for it: DuckDB lets nobody read a file that is open for writing."
        return WarehouseError(f"Another program has {file} open for writing.", fix)
    return WarehouseError(f"DuckDB cannot open {file}: {reason}")


@contextmanager
def read_only(file: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """While it is open, no other program can write to the file."""
    if not file.is_file():
        raise WarehouseError(f"There is no DuckDB file {file}.", "Correct warehouse.url, or build the warehouse first.")
    if not is_database(file):
        raise WarehouseError(f"{file} is not a DuckDB database.", "Correct warehouse.url.")
    try:
        connection = duckdb.connect(file, read_only=True, config={**OFFLINE, "temp_directory": ""})
    except duckdb.Error as error:
        raise cannot_open(file, error) from None
    with closing(connection):
        yield connection


def copy_database(source: Path, copy: Path) -> None:
    """Replace `copy`, which must be closed."""
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        log_of(copy).unlink(missing_ok=True)
        # The log goes first: closing the file itself also ends this process's lock on it.
        if (log := log_of(source.resolve())).exists():
            shutil.copyfile(log, log_of(copy))
        shutil.copyfile(source, copy)
    except OSError as error:
        raise WarehouseError(f"Cannot copy {source}: {error.strerror}.", "Set TMPDIR to a folder with room.") from None

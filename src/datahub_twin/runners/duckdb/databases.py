"""The files of one warehouse, or of a copy of it: the runner's own database, and those attached to it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from datahub_twin.runners.duckdb.source import (
    OFFLINE,
    cannot_open,
    copy_database,
    database_name,
    log_of,
    read_only,
    size_of,
)
from datahub_twin.runners.duckdb.text import literal, quoted

# A copy of an attached file gets this time, so that any later write shows, however coarse the disk's clock is.
_UNTOUCHED = 10**18


@dataclass(frozen=True)
class Databases:
    own: Path
    attached: Mapping[str, Path] = field(default_factory=dict)
    """By the name that SQL knows each by."""

    @property
    def own_name(self) -> str:
        return database_name(self.own)

    @property
    def size(self) -> int:
        return sum(map(size_of, (self.own, *self.attached.values())))

    @property
    def attached_folder(self) -> Path:
        """Where a copy keeps its attached files, and nothing else."""
        return self.own.with_name(f"attached-to-{self.own.name}")

    def within(self, folder: Path) -> "Databases":
        """The places of a copy in `folder`. The own file keeps its name, and so its database does."""
        own = folder / self.own.name
        beside = Databases(own).attached_folder
        return Databases(own, {name: beside / f"{number}.duckdb" for number, name in enumerate(self.attached)})

    def copy_to(self, copy: "Databases", *, only_changed: bool = False) -> None:
        """Replace `copy`, which must be closed. With `only_changed`, spare attached files that nothing wrote to."""
        copy_database(self.own, copy.own)
        for name, file in copy.attached.items():
            if not only_changed or log_of(file).exists() or file.stat().st_mtime_ns != _UNTOUCHED:
                copy_database(self.attached[name], file)
                os.utime(file, ns=(_UNTOUCHED, _UNTOUCHED))

    @contextmanager
    def read_only(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """While it is open, no other program can write to any of the files."""
        with read_only(self.own) as connection:
            for name, file in self.attached.items():
                # Connections to one file share their attachments within a process.
                if connection.execute("from duckdb_databases() where database_name = ?", [name]).fetchall():
                    continue
                try:
                    connection.execute(f"attach {literal(str(file))} as {quoted(name)} (type duckdb, read_only)")
                except duckdb.Error as error:
                    raise cannot_open(file, error) from None
            yield connection

    def connect_to_copy(self) -> duckdb.DuckDBPyConnection:
        # With one thread, rows nearly always come in the same order, and so ties fall the same way.
        connection = duckdb.connect(self.own, config={**OFFLINE, "threads": 1})
        for name, file in self.attached.items():
            connection.execute(f"attach {literal(str(file))} as {quoted(name)} (type duckdb)")
        return connection

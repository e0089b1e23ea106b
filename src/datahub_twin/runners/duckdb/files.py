"""Data files. The shadow reaches one folder only: what SQL reads is copied there, and what it writes goes there."""

import re
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.duckdb.file_tables import FileTables
from datahub_twin.runners.duckdb.text import Token, literal, quoted, tokens

_DATA_FILE = re.compile(r".*\.(csv|tsv|txt|parquet|json|jsonl|ndjson)(\.gz|\.zst)?", re.IGNORECASE)
_DENIED = re.compile(r'Cannot access (?:file|directory) "(.*)" - ')


@dataclass
class Files:
    folder: Path
    tables: FileTables
    most_bytes: int
    may_copy: bool = True
    """False where no row of the source may be read."""
    copied: dict[Path, tuple[int, int]] = field(default_factory=dict)
    """The size and the time of each file that was read."""
    _written: dict[str, Path] = field(default_factory=dict)
    _in_control: dict[str, Path] = field(default_factory=dict)
    _since_control: list[Path] = field(default_factory=list)

    def for_clone(self) -> "Files":
        return replace(self, _written=dict(self._in_control), _since_control=[])

    def keep_as_control(self) -> None:
        self._in_control, self._since_control = dict(self._written), []

    def reset(self) -> None:
        self._written = dict(self._in_control)
        while self._since_control:
            shutil.rmtree(self._since_control.pop())

    def redirect_write(self, statement: str) -> str:
        """Send a `COPY ... TO` to a new place each time, so that the control's views keep the files that they read."""
        outer = [token for token in tokens(statement) if token.depth == 0]
        target = next((outer[i + 1] for i, token in enumerate(outer[:-1]) if token.word == "to"), None)
        if outer[0].word != "copy" or not target or not target.content:
            return statement
        place = self.folder / "written" / uuid.uuid4().hex
        place.mkdir(parents=True)
        self._since_control.append(place)
        path = self._written[target.content.rstrip("/")] = place / f"output{''.join(Path(target.content).suffixes)}"
        return _replaced(statement, [target], str(path))

    def redirect_read(self, statement: str, refusal: str) -> str | None:
        """Put a copy in place of the file that DuckDB refused to open, if the statement names it and it holds data."""
        denied = _DENIED.search(refusal)
        named = [token for token in tokens(statement) if denied and token.content == denied[1]]
        if not denied or not named or denied[1].startswith(str(self.folder)):
            return None
        path = self._own(denied[1]) or self._copy(denied[1])
        return _replaced(statement, named, path) if path else None

    def _own(self, pattern: str) -> str | None:
        for name, path in self._written.items():
            if pattern == name or pattern.startswith(f"{name}/"):
                return f"{path}{pattern.removeprefix(name)}"
        return None

    def _copy(self, pattern: str) -> str | None:
        if not self.may_copy:
            return None
        whole, found = self.tables.located(pattern)
        data_files = [Path(name) for name in found if _DATA_FILE.fullmatch(name)]
        for file in data_files:
            self._copy_file(file)
        return f"{self.folder}/read{whole}" if data_files else None

    def _copy_file(self, file: Path) -> None:
        if file in self.copied:
            return
        stat = file.stat()
        if stat.st_size + sum(size for size, _ in self.copied.values()) > self.most_bytes:
            raise WarehouseError(
                f"With {file}, the data files that the warehouse reads are more than warehouse.rows.max_size allows.",
                "Raise it.",
            )
        copy = Path(f"{self.folder}/read{file}")
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        except OSError as error:
            raise WarehouseError(f"Cannot copy {file}: {error.strerror}.") from None
        self.copied[file] = stat.st_size, stat.st_mtime_ns


def _replaced(statement: str, named: Sequence[Token], path: str) -> str:
    for token in reversed(named):
        text = literal(path) if token.text.startswith("'") else quoted(path)
        statement = f"{statement[: token.start]}{text}{statement[token.end :]}"
    return statement

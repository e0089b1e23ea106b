"""Writing the generated tables as CSV files, into a folder that may hold other files."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from datahub_twin.errors import InputError, WorkspaceError
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.rows.generator import Generated
from datahub_twin.rows.json_values import json_value
from datahub_twin.rows.seeds import PROPERTIES_FILE, column_types, seed_properties
from datahub_twin.runners.protocol import Relation
from datahub_twin.runners.value_types import ValueKind
from datahub_twin.scrubbing import scrub_document

_INDEX = ".twin-rows.json"
"""It holds a hash of each file that Twin wrote there."""
_FIX = "Move it away, or choose another folder with --out."
# dbt names a seed after its file, and Postgres cuts a name at 63 bytes.
_LONGEST_STEM = 54
_NEEDS_QUOTES = re.compile(r'[",\r\n\\]|\A\s|\s\Z|\A\Z')


@dataclass(frozen=True)
class TableFile:
    table: str
    file: str
    rows: int
    withheld: tuple[str, ...]
    """The columns that are left empty, since their values may come from a kept table."""


@dataclass(frozen=True)
class Fixtures:
    folder: Path
    tables: tuple[TableFile, ...]
    kept: tuple[str, ...]
    """These are not written."""
    coverage: Coverage


def own_files(folder: Path) -> set[str]:
    """The names of the files there that Twin wrote, and that nobody has changed since."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the rows need a folder.", "Name a folder.")
    index = folder / _INDEX
    if not os.path.lexists(index):
        return set()
    try:
        hashes = TypeAdapter(dict[str, str]).validate_json(index.read_bytes())
        files = [file for file in folder.iterdir() if file.name in hashes]
        return {file.name for file in files if _hash_of(file) == hashes[file.name]}
    except (OSError, ValidationError):
        raise InputError(f"{index} cannot be read as the list of the files that Twin wrote.", _FIX) from None


def write_fixtures(
    folder: Path, generated: Generated, relations: Mapping[RelationName, Relation], dialect: str
) -> Fixtures:
    """Nothing is written if another's file is in the way. Twin's own files of tables that are gone are removed."""
    sources, tables, contents, seeds = generated.sources, [], {}, {}
    for name, file in file_names(generated.rows.keys()).items():
        withheld = tuple(slot.column for slot in sources.slots(name) if generated.withheld.in_table(slot))
        tables.append(TableFile(str(name), file, len(generated.rows[name]), withheld))
        contents[file] = scrub_document(_csv(generated, name, withheld)).encode(errors="replace")
        seeds[file.removesuffix(".csv")] = column_types(sources.rules[name], relations[name], dialect)
    contents[PROPERTIES_FILE] = scrub_document(seed_properties(seeds)).encode()
    try:
        _replace_own(folder, contents)
    except OSError as error:
        cause = f"Cannot write the rows to {folder}: {error.strerror}."
        raise WorkspaceError(cause, "Choose another folder with --out.") from None
    return Fixtures(folder, tuple(tables), tuple(sorted(map(str, sources.kept))), generated.coverage)


def file_names(tables: Collection[RelationName]) -> dict[RelationName, str]:
    """`raw__orders.csv` for `raw.orders`. A name that is long or not told apart so ends in a hash."""
    paths = {name: tuple(filter(None, (name.database, name.schema, name.table))) for name in sorted(tables)}
    stems = {name: re.sub(r"[^a-z0-9_]", "_", "__".join(path).lower()) for name, path in paths.items()}
    uses = Counter(stems.values())
    for name, stem in stems.items():
        if uses[stem] > 1 or len(stem) > _LONGEST_STEM:
            stems[name] = f"{stem[:_LONGEST_STEM]}_{digest(paths[name])[:8]}"
    return {name: f"{stem}.csv" for name, stem in stems.items()}


def _csv(generated: Generated, name: RelationName, withheld: Collection[str]) -> str:
    columns = generated.sources.rules[name].columns
    lines = [[_quoted(column.name) for column in columns]]
    for row in generated.rows[name]:
        cells = zip(columns, row, strict=True)
        lines.append(["" if column.name in withheld else _field(value, column.type.kind) for column, value in cells])
    return "".join(",".join(line) + "\n" for line in lines)


def _field(value: Any, kind: ValueKind) -> str:
    """A null is nothing, and an empty text two quotes. Python's `csv` cannot write that before 3.12."""
    if value is None:
        return ""
    plain = json_value(value)
    is_text = isinstance(plain, str) and kind is not ValueKind.JSON
    return _quoted(plain if is_text else json.dumps(plain, ensure_ascii=False))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _replace_own(folder: Path, contents: Mapping[str, bytes]) -> None:
    own, hashes = own_files(folder), {name: sha256(content).hexdigest() for name, content in contents.items()}
    present = {name for name in contents.keys() - own if os.path.lexists(folder / name)}
    if others := sorted(name for name in present if _hash_of(folder / name) != hashes[name]):
        raise InputError(
            f"{folder} holds {listed(others)}, which Twin did not write, or which was changed since.", _FIX
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        _save(folder / name, content)
    for name in own - contents.keys():
        (folder / name).unlink()
    _save(folder / _INDEX, json.dumps(hashes, indent=1, sort_keys=True).encode() + b"\n")


def _hash_of(file: Path) -> str | None:
    return sha256(file.read_bytes()).hexdigest() if file.is_file() and not file.is_symlink() else None


def _save(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.twin-{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)

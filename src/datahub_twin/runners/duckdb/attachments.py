"""Finding the databases that are attached to the runner's own: in `warehouse.databases`, and in dbt's profile."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import DbtError, InputError
from datahub_twin.paths import path_from
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.source import database_name, is_database, is_local, path_of
from datahub_twin.runners.protocol import Gap, ProjectDatabases

_ALIASED = re.compile(r"(\w+)\s*=\s*(.*)")


@dataclass(frozen=True)
class Attachment:
    name: str
    file: Path | None
    """None if it cannot be shadowed."""
    why_not: str = ""


@dataclass(frozen=True)
class Attachments:
    """What the dbt project adds to the warehouse."""

    listed: list[Attachment] = field(default_factory=list)
    target: str | None = None
    """The attached database in which the profile builds its models, if it names one."""
    folder: Path | None = None
    """The project's own, from which its relative paths count."""


def configured(warehouse: WarehouseConfig, own: Path) -> list[Attachment]:
    """Read `warehouse.databases`, whose entries are `path` or `alias=path`."""
    found: list[Attachment] = []
    for entry in warehouse.databases:
        aliased = _ALIASED.fullmatch(entry)
        file = path_of(aliased[2] if aliased else entry, warehouse.base, "warehouse.databases")
        name = aliased[1] if aliased else database_name(file)
        taken = {"main", "system", "temp", database_name(own).lower(), *(each.name.lower() for each in found)}
        if name.lower() in taken:
            raise InputError(f"warehouse.databases: the name {name} is taken.", f"Give it another: other={file.name}")
        found.append(Attachment(name, file))
    return found


def of_project(find_project: Callable[[], ProjectDatabases | None]) -> Attachments:
    """Read the profile's `attach` list. The project is not parsed."""
    try:
        project = find_project()
    except DbtError:
        # Whatever needs the project reports this. The warehouse can be read without it.
        return Attachments()
    if project is None:
        return Attachments()
    try:
        entries = project.connection_setting("attach") or []
        target = project.connection_setting("database") if entries else None
    except DbtError as error:
        return Attachments(
            [Attachment("in the profile's `attach`", None, error.cause.removesuffix("."))], folder=project.folder
        )
    if not isinstance(entries, list) or not all(isinstance(entry, dict) and entry.get("path") for entry in entries):
        raise DbtError("The profile's `attach` is not a list of entries with a `path`.", "Check it with `dbt debug`.")
    if not all(isinstance(entry.get("options") or {}, dict) for entry in entries):
        raise DbtError("The `options` in the profile's `attach` are not a mapping.", "Check them with `dbt debug`.")
    listed = [_of_entry(entry, number, project.folder) for number, entry in enumerate(entries, 1)]
    return Attachments(listed, target if any(each.name == target for each in listed) else None, project.folder)


def with_attached(own: Path, attachments: Iterable[Attachment]) -> tuple[Databases, list[Gap]]:
    """Return the files that can be shadowed, and a gap for each other attachment. The first of a name counts."""
    attached, gaps = {}, []
    names, files = {database_name(own).lower()}, {own.resolve()}
    for attachment in attachments:
        if attachment.name.lower() in names:
            continue
        names.add(attachment.name.lower())
        file = attachment.file
        if file is None:
            why = attachment.why_not
        elif not file.is_file():
            why = f"there is no file {file}"
        elif not is_database(file):
            why = f"{file} is not a DuckDB database"
        elif file.resolve() in files:
            why = f"{file} is open under another name already"
        else:
            files.add(file.resolve())
            attached[attachment.name] = file
            continue
        gaps.append(Gap(f"The attached database {attachment.name}", why))
    return Databases(own, attached), gaps


def _of_entry(entry: Mapping[str, Any], number: int, folder: Path) -> Attachment:
    """A path that names no local file may hold a password, so it is never shown."""
    options = {str(key).lower(): value for key, value in (entry.get("options") or {}).items()}
    path, kind = str(entry["path"]), str(entry.get("type") or options.get("type") or "duckdb").lower()
    if kind != "duckdb" or not is_local(path):
        why = "it is not a local file" if kind == "duckdb" else f"it is of type {kind}"
        return Attachment(str(entry.get("alias") or f"number {number}"), None, f"{why}, and Twin copies DuckDB files")
    file = path_from(folder, path)
    name = str(entry.get("alias") or database_name(file)).strip('"')
    if "encryption_key" in options:
        return Attachment(name, None, "it is encrypted")
    return Attachment(name, file)

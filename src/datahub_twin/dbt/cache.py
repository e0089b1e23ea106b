"""What was learnt from parsing a project, kept until a file or a variable changes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from datahub_twin import __version__
from datahub_twin.dbt.run_settings import RunSettings
from datahub_twin.files import write_whole
from datahub_twin.hashing import digest
from datahub_twin.project.model import Compiled, Contents


class Parsed(BaseModel):
    """Only ever a cache: one of another version or shape is ignored."""

    version: str = __version__
    shape: Literal[8]
    """It is raised whenever `contents` gains something."""
    key: str
    """A hash of the project's files and settings."""
    environment: dict[str, str]
    """A hash of each environment variable that parsing read."""
    contents: Contents
    run_settings: RunSettings
    compiled: dict[str, Compiled] | None = None
    to_compile: frozenset[str] = frozenset()
    """The ids of the models that `compiled` lacks only because their SQL is not stored."""


class Renderings(BaseModel):
    """What dbt wrote for models whose inputs had changed columns, by a hash of the model and the changes."""

    key: str
    unchanged: set[str] = set()
    changed: dict[str, str | None] = {}
    """None where the model fails."""

    def add(self, key: str, sql: str | None, as_it_is: str) -> None:
        if sql == as_it_is:
            self.unchanged.add(key)
        else:
            self.changed[key] = sql

    def __len__(self) -> int:
        return len(self.unchanged) + len(self.changed)


@contextmanager
def open_renderings(file: Path, parsed: Parsed) -> Iterator[Renderings]:
    """Those of the project as it is now. New ones are stored at the end, if the file can be written."""
    renderings = Renderings(key=digest(parsed.version, parsed.key, parsed.environment))
    with suppress(OSError, ValidationError):
        if (stored := Renderings.model_validate_json(file.read_bytes())).key == renderings.key:
            renderings = stored
    known = len(renderings)
    yield renderings
    if len(renderings) > known:
        with suppress(OSError):
            write_whole(file, renderings.model_dump_json())


def environment_hashes(names: list[str]) -> dict[str, str]:
    return {name: digest(os.environ.get(name)) for name in names}


def load_parsed(file: Path, key: str) -> Parsed | None:
    """None unless the file holds what parsing would give now."""
    try:
        parsed = Parsed.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None
    now = (__version__, key, environment_hashes(list(parsed.environment)))
    return parsed if (parsed.version, parsed.key, parsed.environment) == now else None


def store_parsed(file: Path, parsed: Parsed) -> None:
    # A query at compile time can put values from rows into a model's SQL, so such SQL stays in memory.
    compiled = parsed.compiled or {}
    if any(each.queries for each in compiled.values()):
        kept = {key: each for key, each in compiled.items() if each.is_self_contained}
        parsed = parsed.model_copy(
            update={"compiled": kept, "to_compile": parsed.to_compile.union(compiled.keys() - kept)}
        )
    write_whole(file, parsed.model_dump_json())

"""Results that are kept in a workspace for as long as all that they rest on stays the same."""

import hashlib
import logging
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

import datahub_twin
from datahub_twin.files import write_whole
from datahub_twin.hashing import digest

Value = TypeVar("Value")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cache(Generic[Value]):
    """One value in one JSON file. A file of another key or shape, or a damaged one, counts as empty."""

    file: Path
    key: str
    """From `cache_key`, so that it also stands for the file's format."""
    kind: type[Value]

    def load(self) -> Value | None:
        try:
            key, value = self._pair.validate_json(self.file.read_bytes())
        except (OSError, ValidationError):
            return None
        return value if key == self.key else None

    def store(self, value: Value) -> None:
        # Text that is no valid Unicode cannot be written.
        with suppress(PydanticSerializationError):
            text = self._pair.dump_json((self.key, value), exclude_defaults=True).decode()
            try:
                write_whole(self.file, text)
            except OSError as error:
                log.warning("%s cannot be written, so the next command will be slower: %s", self.file, error.strerror)

    @property
    def _pair(self) -> TypeAdapter[tuple[str, Value]]:
        kind: Any = self.kind
        return TypeAdapter(tuple[str, kind])


def cache_key(packages: tuple[str, ...], *inputs: object) -> str:
    """A hash of the inputs, of Twin's version, and of the code in those of its packages that make the value.

    Two checkouts may differ in their code, and have one version.
    """
    code, root = hashlib.sha256(), Path(datahub_twin.__file__).parent
    for package in packages:
        for file in sorted((root / package).rglob("*.py")):
            code.update(file.read_bytes())
    return digest(datahub_twin.__version__, code.hexdigest(), _plain(inputs))


def _plain(value: object) -> object:
    """Return the value as lists and texts that are the same in every process, which the order of a set is not."""
    if isinstance(value, str):
        return value
    if is_dataclass(value):
        return [type(value).__name__, *(_plain(getattr(value, each.name)) for each in fields(value))]
    if isinstance(value, Mapping):
        return [[_plain(key), _plain(item)] for key, item in value.items()]
    if isinstance(value, Set):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return [repr(value)]

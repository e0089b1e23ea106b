"""The last estate that was read, kept in the workspace for as long as a new read would add nothing."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from datahub_twin.caches import Cache
from datahub_twin.estate.model import Estate

CACHE_FILE = "estate-cache.json"


@dataclass(frozen=True)
class _Entry:
    content: str | None
    read_at: float
    estate: Estate


class KeptEstate(NamedTuple):
    estate: Estate
    age: float | None
    """Its seconds, if only `max_age` lets it be used. None if the catalog shows that nothing has changed."""


@dataclass(frozen=True)
class EstateCache:
    """An estate is reused while the catalog's `content` is the same or, where that is not given, up to `max_age`."""

    file: Path
    key: str
    """A hash of all that decides the estate, but for what the catalog holds."""
    content: Callable[[], str | None] | None = None
    """Returns a hash of what the catalog holds, or None if it cannot tell just now."""
    max_age: float | None = None

    def load(self) -> KeptEstate | None:
        if not (self.content or self.max_age):
            return None
        entry = Cache(self.file, self.key, _Entry).load()
        if entry is None:
            return None
        if self.content:
            is_unchanged = entry.content is not None and entry.content == self.content()
            return KeptEstate(entry.estate, None) if is_unchanged else None
        age = time.time() - entry.read_at
        return KeptEstate(entry.estate, age) if self.max_age and 0 <= age <= self.max_age else None

    def start_reading(self) -> Callable[[Estate], None]:
        """Call it before a read. The function that it returns keeps the estate, unless the catalog has changed."""
        started, before = time.time(), self.content() if self.content else None

        def keep(estate: Estate) -> None:
            if not self.content or (before is not None and self.content() == before):
                Cache(self.file, self.key, _Entry).store(_Entry(before, started, estate))

        return keep

"""Walks the lineage graph, and remembers each walk for as long as DataHub does."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from datahub_twin.local.index import Index

CACHE_SECONDS = 600
_MOST_RELATIONS = 40_000

Path = tuple[str, ...]


class _Walk(NamedTuple):
    expires: float
    generation: int
    """Of the index, when it was walked."""
    paths: list[Path]


class Lineage:
    def __init__(self, index: Index, clock: Callable[[], float]) -> None:
        self._index = index
        self._clock = clock
        self._cache: OrderedDict[tuple[str, bool, int], _Walk] = OrderedDict()
        self.outdated_answers = 0
        """How often the cache has answered otherwise than a new walk would have."""

    def paths(self, urn: str, upstream: bool, hops: int, skip_cache: bool = False) -> list[Path]:
        """Return one shortest path from `urn` to each node in reach. No write refreshes a cached answer."""
        if skip_cache:
            return self._walk(urn, upstream, hops)
        now = self._clock()
        while self._cache and next(iter(self._cache.values())).expires <= now:
            self._cache.popitem(last=False)
        key = (urn, upstream, hops)
        if key not in self._cache:
            self._cache[key] = _Walk(now + CACHE_SECONDS, self._index.generation, self._walk(urn, upstream, hops))
        cached = self._cache[key]
        if cached.generation != self._index.generation and cached.paths != self._walk(urn, upstream, hops):
            self.outdated_answers += 1
        return cached.paths

    def _walk(self, start: str, upstream: bool, hops: int) -> list[Path]:
        seen = {start}
        paths: list[Path] = [(start,)]
        # The list is its own queue: breadth first.
        for path in paths:
            if len(path) > hops or len(paths) > _MOST_RELATIONS:
                break
            for urn in self._index.neighbours(path[-1], upstream):
                if urn not in seen:
                    seen.add(urn)
                    paths.append((*path, urn))
        return paths[1 : _MOST_RELATIONS + 1]

"""Where a workspace's estate comes from: the one that was kept, or a new read."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from datahub_twin.caches import cache_key
from datahub_twin.config import LOCAL, Config
from datahub_twin.estate.cache import CACHE_FILE, EstateCache, KeptEstate
from datahub_twin.estate.model import Scope
from datahub_twin.local.content import content_hash
from datahub_twin.local.session import Files
from datahub_twin.phrases import counted, duration

if TYPE_CHECKING:
    from datahub_twin.estate.reader import Reader, Reading

log = logging.getLogger(__name__)


def estate_cache(config: Config, scope: Scope, state_dir: Path, feast: object) -> EstateCache:
    """The cache for the config's own catalog. `feast` is what the Feast repositories say."""
    catalog = config.catalog
    token = catalog.token.get_secret_value() if catalog.token else None
    settings = (catalog.server, token, catalog.wide_lineage, scope, config.ghosts.model_dump(mode="json"), feast)
    key = cache_key(("estate", "local"), *settings)
    if catalog.server == LOCAL:
        return EstateCache(state_dir / CACHE_FILE, key, content=partial(content_hash, Files(state_dir).database))
    return EstateCache(state_dir / CACHE_FILE, key, max_age=catalog.max_age)


def kept_estate(cache: EstateCache) -> KeptEstate | None:
    """Return the kept estate if it may be used, after logging why it may, and its warnings."""
    kept = cache.load()
    if kept is None:
        return None
    datasets = counted(len(kept.estate.datasets), "dataset")
    if kept.age is None:
        log.info("The catalog has not changed since its %s were read", datasets)
    else:
        log.warning("%s", age_notice(kept.age))
    for warning in kept.estate.warnings:
        log.warning("%s", warning)
    return kept


def age_notice(seconds: float) -> str:
    return (
        f"The estate was read {duration(seconds)} ago, within catalog.max_age, and the catalog may have changed since."
        " --refresh reads it now."
    )


def read_and_keep(reader: Reader, cache: EstateCache | None, outdated_answers: Callable[[], int | None]) -> Reading:
    """Read the whole estate, and keep it unless the local catalog's lineage cache gave an answer that was outdated."""
    from datahub_twin.estate.reading import read_estate

    if cache is None:
        return read_estate(reader)
    keep = cache.start_reading()
    before = outdated_answers() if cache.content else 0
    reading = read_estate(reader)
    if not cache.content or (before is not None and outdated_answers() == before):
        keep(reading.estate)
    return reading

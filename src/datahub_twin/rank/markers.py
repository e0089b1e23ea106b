"""Tiers, replicas and fallbacks. DataHub has no field for them, so teams use tags, terms and properties."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from datahub_twin.config import RankConfig
from datahub_twin.estate.model import Asset
from datahub_twin.estate.urns import entity_id

_NEGATIVE = {"", "false", "no", "none", "null", "0", "off"}


@dataclass(frozen=True, slots=True)
class Marks:
    tier: float | None
    """The cost multiplier of its highest tier."""
    replica: bool
    fallback: bool


def marks_of(asset: Asset, config: RankConfig) -> Marks:
    """Case and punctuation do not count: `tier1` finds the tag `dbt:Tier-1` and the property `acme.tier=1`."""
    words = {word for urn in asset.tags for word in _tag_words(urn)}
    for key, value in asset.properties.items():
        words.update(_property_words(key, value))

    def has(markers: Iterable[str]) -> bool:
        return any(_fold(marker) in words for marker in markers)

    if not words:
        return Marks(None, False, False)
    tier = max((factor for marker, factor in config.tiers.items() if _fold(marker) in words), default=None)
    return Marks(tier, has(config.replica), has(config.fallback))


def _tag_words(urn: str) -> tuple[str, ...]:
    name = entity_id(urn)
    return _fold(urn), _fold(name), _fold(name.removeprefix("dbt:")), _fold(name.rpartition(".")[2])


def _property_words(key: str, value: str) -> Iterable[str]:
    setting = _fold(value)
    for name in {_fold(key), _fold(key.rpartition(".")[2])}:
        yield name + setting
        if setting not in _NEGATIVE:
            yield name
        if setting.startswith(name):
            yield setting


@lru_cache(maxsize=4096)
def _fold(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())

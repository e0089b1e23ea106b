"""The target of an emulated project: where its models stand, and what else macros may read of `target`."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from datahub_twin.config import DbtConfig
from datahub_twin.dbt.profile import OtherAdapter, Profile, load_profile, plain_profile
from datahub_twin.errors import DbtError
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.profiles import plain_output

log = logging.getLogger(__name__)

GUESSED_SCHEMA = "analytics"
DATABASE_KEYS = ("database", "project", "catalog", "dbname")
SCHEMA_KEYS = ("schema", "dataset")
_READ_BY_MACROS = ("user", "role", "warehouse", "location")


def stated_profile(config: DbtConfig, project: Mapping[str, Any], adapter: str, facts: Facts) -> Profile:
    """The user's target for this adapter, if there is one, with nothing of its connection."""
    facts = replace(facts, other_dbt_adapters=())
    try:
        profile = load_profile(config, project, adapter, facts)
    except OtherAdapter as error:
        if config.target:
            raise
        if not error.fitting:
            log.warning("The dbt profile has no target of type %s, so Twin does not use it", adapter)
            return plain_profile(config, error.profile, plain_output(adapter) or {})
        profile = load_profile(config.model_copy(update={"target": error.fitting[0]}), project, adapter, facts)
    output = {**(plain_output(adapter) or {}), **profile.output}
    for key in _READ_BY_MACROS:
        with suppress(DbtError):
            output[key] = profile.connection_setting(key) or output.get(key)
    return replace(profile, output=output)


def stated_name(profile: Profile, keys: Iterable[str]) -> str | None:
    """The profile's value under one of the adapters' names for a setting. One that does not render is warned of."""
    try:
        return next((str(value) for key in keys if (value := profile.connection_setting(key))), None)
    except DbtError as error:
        log.warning("%s", error.cause)
        return None


def commonest(names: Iterable[str | None]) -> str | None:
    counts = Counter(filter(None, names))
    return max(sorted(counts), key=counts.__getitem__, default=None)

"""Keeps secrets out of the recipe that DataHub uploads with a run's report.

DataHub masks a value only by the exact name of its key. It misses a password inside a URL, and `Password:`.
"""

import gc
import json
import re
from typing import Any

from datahub.configuration.common import redact_raw_config
from datahub.ingestion.run.pipeline_config import PipelineConfig
from datahub.metadata.schema_classes import DataHubIngestionSourceConfigClass

from datahub_twin.config.secrets import is_secret_key, secrets_in
from datahub_twin.config.url_passwords import passwords_in
from datahub_twin.scrubbing import MASK, register

_INSIDE_TEXT = (
    re.compile(r"(://(?:\$\{[^}]*\}|[^:/\s])*+:)(.+)(?=@)"),
    re.compile(r"(?i)((?:password|pwd|token|secret)\s*=\s*)('(?:\\.|[^'\\])*'|[^\s&]+)"),
)
_REFERENCE = re.compile(r"\$\w+|\$\{\w+(:?-)?\}")


def mask_recipe(pipeline: PipelineConfig) -> bool:
    """Mask the source's secrets in every copy of the recipe that is still to be sent. Return whether it held any.

    The secrets of the recipe's connection to DataHub become known to the scrubber.
    """
    register(*secrets_in([pipeline.sink, pipeline.datahub_api]))
    recipe = pipeline.get_raw_dict()
    exposed = redact_raw_config(recipe)
    safe = {**exposed, "source": _masked(exposed.get("source"))}
    if safe == exposed:
        return False
    pipeline._raw_dict = safe
    # DataHub queues one copy in its sink before it creates the source, and gives a source no way to reach the sink.
    for found in gc.get_objects():
        if type(found) is DataHubIngestionSourceConfigClass and found.recipe:
            queued = json.loads(found.recipe)
            found.recipe = json.dumps({**queued, "source": _masked(queued.get("source"))})
    return True


def _masked(value: Any, key: Any = "") -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, key) for item in value]
    if value and value is not True and is_secret_key(key):
        return _unless_reference(str(value))
    if isinstance(value, str):
        # The patterns below would stop at these characters, and leave the rest of the password.
        for password in passwords_in(value):
            if re.search(r"[\s&]", password):
                value = value.replace(password, MASK)
        for pattern in _INSIDE_TEXT:
            value = pattern.sub(lambda match: match[1] + _unless_reference(match[2]), value)
    return value


def _unless_reference(secret: str) -> str:
    return secret if _REFERENCE.fullmatch(secret) else MASK

"""dbt's `run_results.json`, or the `sources.json` of a freshness run."""

import json
from pathlib import Path

from datahub_twin.errors import InputError

_FAILED = ("error", "fail", "warn", "runtime error", "partial success")
_PASSED = ("success", "pass")
_RUN_NOTHING = ("compile", "generate", "show")
"""These commands of dbt overwrite the file too, with a success for every model."""


def read_run_results(file: Path) -> dict[str, bool]:
    """By the id of each node or test that ran, whether it failed or warned. dbt's messages are not read."""
    try:
        document = json.loads(file.read_bytes())
        statuses = {str(result["unique_id"]): str(result["status"]) for result in document["results"]}
        command = dict(document.get("args") or {}).get("which")
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{file} holds no results of a dbt run.", "Give dbt's target/run_results.json.") from None
    if command in _RUN_NOTHING:
        name = "docs generate" if command == "generate" else command
        fix = "Give the file of the `dbt build`, `dbt run` or `dbt test` itself; each later command overwrites it."
        raise InputError(f"{file} is from `dbt {name}`, which builds and tests nothing.", fix)
    return {node: status in _FAILED for node, status in statuses.items() if status in (*_FAILED, *_PASSED)}

"""Fills a catalog through one of DataHub's standard ingestion sources."""

import json
import os
import re
import subprocess
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from datahub_twin.errors import CatalogError
from datahub_twin.phrases import and_more
from datahub_twin.processes import child_environment, python_command
from datahub_twin.scratch import scratch_folder

_SECRET_KEY = re.compile(r"password|token|secret|private_key", re.IGNORECASE)
_PASSWORD_IN_TEXT = re.compile(r"://[^/:@]*:([^@]+)@|password=([^\s&]+)")
_REASONS_SHOWN = 3
_LONGEST_REASON = 600


@dataclass(frozen=True)
class IngestReport:
    """What one run of a source did."""

    entities: Mapping[str, int]
    """How many entities of each type it wrote to, leaving out those it soft-deleted."""
    records: int
    """How many records the catalog accepted."""
    removed: tuple[str, ...]
    """The URNs that it soft-deleted."""
    warnings: tuple[str, ...]
    keeps_case: bool = False
    """Whether a table's name has a capital letter in its URN."""

    @property
    def datasets(self) -> int:
        return self.entities.get("dataset", 0)


def ingest(
    url: str, source: Mapping[str, Any], *, token: str | None = None, pipeline_name: str | None = None
) -> IngestReport:
    """Run `source`, the `source:` block of a recipe, into the catalog at `url`. No `${VAR}` is expanded.

    With a `pipeline_name`, whatever the last run under that name and source type wrote, and this one does
    not, is soft-deleted.
    """
    recipe = _recipe(url, source, token, pipeline_name)
    bypass = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    # DataHub's SQL parser leaves files behind.
    with scratch_folder("ingest") as scratch:
        child = subprocess.run(
            python_command("datahub_twin.local.pipeline"),
            input=json.dumps(recipe, default=os.fspath),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=child_environment({"no_proxy": bypass, "TMPDIR": str(scratch)}),
        )
    try:
        outcome = json.loads(child.stdout)
    except ValueError:
        last_words = child.stderr.strip().rpartition("\n")[2]
        outcome = {"failures": [f"its process ended with status {child.returncode}. {last_words}"]}
    if failures := list(dict.fromkeys(outcome["failures"])):
        reasons = "; ".join(_scrub(failure, recipe) for failure in failures[:_REASONS_SHOWN])
        if more := and_more(len(failures), _REASONS_SHOWN):
            reasons += f" ({more})"
        raise CatalogError(f"The {label_of(source)} source failed: {reasons}")
    warnings = tuple(_scrub(warning, recipe) for warning in outcome["warnings"])
    return IngestReport(
        outcome["entities"], outcome["records"], tuple(outcome["removed"]), warnings, outcome["keeps_case"]
    )


def label_of(source: Mapping[str, Any]) -> str:
    """A source's type, or its platform if the type is the path of a class."""
    return str(
        (source.get("config") or {}).get("platform", source["type"]) if "." in source["type"] else source["type"]
    )


def _recipe(url: str, source: Mapping[str, Any], token: str | None, name: str | None) -> dict[str, Any]:
    config = dict(source.get("config") or {})
    if name:
        # By default DataHub fails every run after three quarters of a source have gone, which is a small
        # change in a small warehouse. A soft delete is undone by the next run that finds the table.
        config.setdefault("stateful_ingestion", {"enabled": True, "fail_safe_threshold": 100})
    # One thread keeps the order of writes, and so what the hooks make of them, the same in every run.
    sink = {"server": url, "token": token, "max_threads": 1, "retry_max_times": 1}
    return {
        "pipeline_name": name,
        "source": {**source, "config": config},
        "sink": {"type": "datahub-rest", "config": {**sink, "respect_mcp_sync_marker": True}},
    }


def _scrub(text: str, recipe: Mapping[str, Any]) -> str:
    """Return `text` as one short line without the secrets of the recipe.

    Unlike `scrubbing`, it also masks one that is spelt like a name, since a source may quote a setting anywhere.
    """
    for secret in sorted(set(filter(None, _secrets(recipe))), key=len, reverse=True):
        for form in (secret, repr(secret)[1:-1], unquote(secret), quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(form, "***")
    return textwrap.shorten(text, _LONGEST_REASON, placeholder=" ...")


def _secrets(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _secrets(item, str(name))
    elif isinstance(value, str):
        if _SECRET_KEY.search(key):
            yield value
        for groups in _PASSWORD_IN_TEXT.findall(value):
            yield from groups

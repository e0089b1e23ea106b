"""dbt's `manifest.json`, as far as Twin reads it. It is the one model of it, whoever parsed the project."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError, model_validator

from datahub_twin.dbt.manifest_parts import Dependencies, Part
from datahub_twin.dbt.semantic_layer import Metric, Resource, SavedQuery, SemanticModel
from datahub_twin.errors import InputError
from datahub_twin.graphs import reachable

MAX_BYTES = 1_000_000_000
# dbt 1.3 renamed the keys that hold a model's SQL.
_OLDEST_SCHEMA = 7
_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


class DeclaredConstraint(Part):
    type: str = ""
    expression: str = ""
    columns: tuple[str, ...] = ()


class DeclaredColumn(Part):
    name: str = ""
    data_type: str = ""
    quote: bool = False
    constraints: tuple[DeclaredConstraint, ...] = ()


class Macro(Part):
    package_name: str = ""
    original_file_path: str = ""
    macro_sql: str = ""
    depends_on: Dependencies = Dependencies()


class UnitTest(Part):
    name: str
    depends_on: Dependencies = Dependencies()


class ManifestNode(Part):
    """A model, snapshot, seed, source, test or hook. The fields have dbt's names."""

    unique_id: str
    resource_type: str
    name: str
    package_name: str = ""
    original_file_path: str = ""
    patch_path: str = ""
    source_name: str = ""
    version: str | int | float = ""
    access: str = ""
    language: str = "sql"
    fqn: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    index: int = 0
    database: str = ""
    schema_name: str = ""
    alias: str = ""
    identifier: str = ""
    relation_name: str = ""
    quoting: dict[str, bool | None] = {}
    raw_code: str = ""
    compiled_code: str = ""
    checksum: dict[str, Any] = {}
    config: dict[str, Any] = {}
    meta: dict[str, Any] = {}
    source_meta: dict[str, Any] = {}
    unrendered_config: dict[str, Any] = {}
    columns: dict[str, DeclaredColumn] = {}
    constraints: tuple[DeclaredConstraint, ...] = ()
    depends_on: Dependencies = Dependencies()
    loaded_at_field: str = ""
    loaded_at_query: str = ""
    freshness: dict[str, Any] = {}
    time_spine: dict[str, Any] = {}
    test_metadata: dict[str, Any] = {}
    column_name: str = ""
    attached_node: str = ""

    @model_validator(mode="before")
    @classmethod
    def _schema_name(cls, data: Any) -> Any:
        # Pydantic keeps the word `schema` for itself.
        return {**data, "schema_name": data.get("schema") or ""} if isinstance(data, dict) else data

    @property
    def table(self) -> str:
        return self.identifier or self.alias or self.name

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    @property
    def is_of_other_project(self) -> bool:
        """Whether it is a model that only a cross-project `ref` brings in, without its file."""
        return self.resource_type == "model" and self.access == "public" and not self.original_file_path

    @property
    def properties_file(self) -> str:
        """The YAML file that describes it; empty if none does."""
        return self.original_file_path if self.resource_type == "source" else self.patch_path.rpartition("://")[2]

    @property
    def call(self) -> str:
        """The `ref()` or `source()` that names it."""
        if self.resource_type == "source":
            return f"source({self.source_name!r}, {self.name!r})"
        project = f"{self.package_name!r}, " if self.is_of_other_project else ""
        version = f", v={self.version!r}" if self.version != "" else ""
        return f"ref({project}{self.name!r}{version})"

    @property
    def freshness_check(self) -> str:
        """What Twin calls a source's freshness check."""
        return f"freshness_{self.source_name}_{self.name}"

    @property
    def stale_after(self) -> int | None:
        """The age in seconds at which `dbt source freshness` first objects."""
        return min(filter(None, map(self.freshness_limit, ("warn_after", "error_after"))), default=None)

    def freshness_limit(self, key: str) -> int | None:
        """`warn_after` or `error_after`, in seconds."""
        limit = self.freshness.get(key) or {}
        if limit.get("count") is None or not limit.get("period"):
            return None
        return int(limit["count"] * _SECONDS[limit["period"]])

    def column(self, name: str) -> DeclaredColumn | None:
        """The entry that means the warehouse's column of this name."""
        exact = [column for column in self.columns.values() if column.name.strip('"`') == name]
        alike = [c for c in self.columns.values() if c.name.casefold() == name.casefold() and not c.quote]
        return next(iter(exact or alike), None)


class Manifest(Part):
    metadata: dict[str, Any] = {}
    nodes: dict[str, ManifestNode]
    sources: dict[str, ManifestNode] = {}
    unit_tests: dict[str, UnitTest] = {}
    exposures: dict[str, Resource] = {}
    semantic_models: dict[str, SemanticModel] = {}
    metrics: dict[str, Metric] = {}
    saved_queries: dict[str, SavedQuery] = {}
    macros: dict[str, Macro] = {}
    disabled: dict[str, list[dict[str, Any]]] = {}

    @property
    def project_name(self) -> str:
        return str(self.metadata.get("project_name") or "")

    def is_older_than(self, *release: int) -> bool:
        """Whether a dbt before this release wrote it. False if it does not say."""
        numbers = re.findall(r"\d+", str(self.metadata.get("dbt_version") or ""))
        return bool(numbers) and tuple(map(int, numbers[: len(release)])) < release

    @cached_property
    def datasets(self) -> Mapping[str, ManifestNode]:
        """The sources, seeds, models and snapshots, by id."""
        built = {key: node for key, node in self.nodes.items() if node.resource_type in ("seed", "model", "snapshot")}
        return dict(sorted((self.sources | built).items()))

    @cached_property
    def tests(self) -> list[ManifestNode]:
        """The data tests, the disabled ones too."""
        disabled = (data for key, found in self.disabled.items() if key.startswith("test.") for data in found)
        return [
            *(n for n in self.nodes.values() if n.resource_type == "test"),
            *map(ManifestNode.model_validate, disabled),
        ]

    def macros_of(self, names: Iterable[str]) -> dict[str, Macro]:
        """These macros and all that they call, by id."""
        called = reachable(names, lambda name: self.macros[name].depends_on.macros if name in self.macros else ())
        return {name: self.macros[name] for name in sorted(called) if name in self.macros}


def load_manifest(path: Path) -> Manifest:
    """Read a `manifest.json`."""
    return read_manifest(path)[0]


def read_manifest(path: Path) -> tuple[Manifest, Mapping[str, Any]]:
    """Read a `manifest.json`, and return it together with the whole document."""
    fix = "Give the target/manifest.json that `dbt compile` writes."
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", fix) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not valid JSON.", fix) from None
    metadata = data.get("metadata") if isinstance(data, dict) else None
    schema = (
        re.search(r"/manifest/v(\d+)", str(metadata.get("dbt_schema_version"))) if isinstance(metadata, dict) else None
    )
    if not schema:
        raise InputError(f"{path} is not a dbt manifest.", fix)
    if int(schema[1]) < _OLDEST_SCHEMA:
        raise InputError(f"{path} is from a dbt older than 1.3.", "Write it again with a newer one.")
    try:
        return Manifest.model_validate(data), data
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path} is not a whole dbt manifest: {place}: {problem['msg']}.", fix) from None

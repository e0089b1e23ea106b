"""Which fields of one resource differ between two manifests. A field that is not listed here counts."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

Resource = Mapping[str, Any]
"""A model, a source, a test or anything else, as the manifest has it."""

DESCRIPTION, PLACE = "description", "place"
"""Stand for all the fields that only describe a resource, and for those that name its relation."""

WITHOUT_CONTRACT = "\n{{ config(contract={'enforced': false}) }}"
"""Appended to a model's old SQL, when the only contract at hand is the new one."""

# They follow from other fields, or from when and by which command the manifest was written.
_DERIVED = {
    *("unique_id", "name", "package_name", "path", "original_file_path", "root_path", "patch_path", "build_path"),
    *("created_at", "checksum", "unrendered_config", "unrendered_config_call_dict", "config_call_dict", "contract"),
    *("compiled", "compiled_code", "compiled_path", "extra_ctes", "extra_ctes_injected", "deferred", "defer_relation"),
    *("refs", "sources", "metrics", "functions", "primary_key", "relation_name", "doc_blocks", "file_key_name"),
    *("_event_status", "_pre_injected_sql", "batch", "previous_batch_results", "this_input_node_unique_id"),
    *("unrendered_database", "unrendered_schema", "metadata"),
}
_OF_THE_PLACE = {"database", "schema", "alias", "identifier", "target_database", "target_schema"}
# In a unit test's rows, a null, an empty text and a column that is left out all differ.
_EXACT = ("rows", "macros", "vars", "env_vars")
_DESCRIBING = {
    *("description", "source_description", "label", "meta", "source_meta", "tags", "docs", "persist_docs", "fqn"),
    *("group", "access", "owner", "loader", "enabled", "deprecation_date", "latest_version", "static_analysis"),
    *("freshness", "loaded_at_field", "loaded_at_query", "time_spine", "granularity", "dimension", "entity"),
}
_OF_A_CONTRACT = {"name", "data_type", "constraints", "quote"}


def differing_fields(old: Resource, new: Resource, *, same_target: bool, same_dbt: bool) -> frozenset[str]:
    """Such as `raw_code`, `materialized` or `DESCRIPTION`. Where it stands is left to the caller."""
    before, after = dict(_fields(old)), dict(_fields(new))
    as_written = [resource.get("unrendered_config") or {} for resource in (old, new)]
    found = set()
    for name in before.keys() | after.keys():
        if _plain(before.get(name)) == _plain(after.get(name)):
            continue
        one, other = (settings.get(name) for settings in as_written)
        follows_the_target = not same_target and one == other and "target." in str(one)
        is_a_newer_default = not same_dbt and not (name in before and name in after) and one is other is None
        if not follows_the_target and not is_a_newer_default:
            found.add(DESCRIPTION if name.rpartition(".")[2] in _DESCRIBING else name)
    return frozenset(found)


def values_of(resource: Resource, names: frozenset[str]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in _fields(resource) if name in names}


def code_of(resource: Resource) -> str:
    return str(resource.get("raw_code") or "").replace("\r\n", "\n").strip().removesuffix(WITHOUT_CONTRACT)


def _fields(resource: Resource) -> Iterator[tuple[str, Any]]:
    """Its own and its configuration's, as one list."""
    for name, value in resource.items():
        if name == "raw_code":
            yield name, code_of(resource)
        elif name == "depends_on":
            # A manifest from `dbt run` lists more macros than one from `dbt parse`.
            yield name, sorted(set((value or {}).get("nodes") or ()))
        elif name == "columns":
            yield from _of_columns(value or {})
        elif name != "config" and name not in _DERIVED and name not in _OF_THE_PLACE:
            yield name, value
    for name, value in (resource.get("config") or {}).items():
        if name in _DESCRIBING:
            yield f"config.{name}", value
        elif name not in _OF_THE_PLACE:
            yield name, value
    if resource.get("resource_type") == "seed":
        yield "content", resource.get("checksum")


def _of_columns(columns: Mapping[str, Resource]) -> Iterator[tuple[str, Any]]:
    yield "columns", [{key: column.get(key) for key in _OF_A_CONTRACT} for column in columns.values()]
    by_setting: dict[str, dict[str, Any]] = {}
    for name, column in columns.items():
        for key, value in {**column, **(column.get("config") or {})}.items():
            if key not in (*_OF_A_CONTRACT, "config", "doc_blocks"):
                by_setting.setdefault(f"columns.{key}", {})[name] = value
    yield from by_setting.items()


def _plain(value: Any) -> Any:
    """Nothing, an empty text and an empty collection mean the same."""
    if isinstance(value, Mapping):
        parts = {str(key): _exact(each) if key in _EXACT else _plain(each) for key, each in value.items()}
        return {key: part for key, part in parts.items() if part is not None} or None
    if isinstance(value, list | tuple):
        return list(map(_plain, value)) or None
    return None if value == "" else value


def _exact(value: Any) -> str | None:
    return json.dumps(value, default=str) if value else None

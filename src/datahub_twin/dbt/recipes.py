"""What Twin needs to build a node without dbt's materializations. Runs in the worker process."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dbt.clients.jinja import get_rendered
from dbt.context.providers import generate_runtime_model_context

from datahub_twin.dbt.spelling import Spelling
from datahub_twin.dbt.worker_client import Listing, Recipe, Seed
from datahub_twin.project.model import Compiled

_SNAPSHOT = """
{% set define = strategy_dispatch(config.get('strategy')) %}
{% set strategy = define(model, 'snapshotted_data', 'source_data', model.config, false) %}
{{ build_snapshot_table(strategy, model.compiled_code) }}
"""
_FINER_MERGES = ("merge_update_columns", "merge_exclude_columns", "incremental_predicates", "predicates")


class Recipes:
    def __init__(self, config: Any, manifest: Any, adapter: Any, spelling: Spelling, listing: Listing) -> None:
        self._config, self._manifest, self._adapter = config, manifest, adapter
        self._spelling, self._listing = spelling, listing

    def recipe(self, node: Any, compiled: Compiled) -> Recipe:
        is_snapshot = str(node.resource_type) == "snapshot"
        return Recipe(
            compiled=compiled,
            query=self.rendered(node, _SNAPSHOT) if is_snapshot else compiled.sql,
            pre_hooks=len(node.config.pre_hook),
            post_hooks=len(node.config.post_hook),
            replaces_by=None if is_snapshot else self._replaces_by(node.config),
            follows_columns=node.config.on_schema_change in ("append_new_columns", "sync_all_columns"),
        )

    def rendered(self, node: Any, template: str) -> str:
        return str(get_rendered(template, generate_runtime_model_context(node, self._config, self._manifest), node))

    def seed(self, node: Any) -> Seed:
        table = generate_runtime_model_context(node, self._config, self._manifest)["load_agate_table"]()
        columns = tuple(
            (
                self._adapter.quote_seed_column(name, node.config.quote_columns),
                node.config.column_types.get(name) or self._adapter.convert_type(table, index),
            )
            for index, name in enumerate(table.column_names)
        )
        return Seed(columns=columns, rows=tuple(tuple(v if v is None else str(v) for v in row) for row in table.rows))

    @contextmanager
    def listed_by_twin(self) -> Iterator[None]:
        """Have the adapter take from Twin which relations there are: on the server, the shadow's have other names."""
        adapter, spelling = self._adapter, self._spelling
        get_columns = adapter.get_columns_in_relation

        def relations(schema_relation: Any) -> Any:
            place = spelling.name(schema_relation)
            database = schema_relation.database and spelling.part(schema_relation, "database")
            schema = spelling.part(schema_relation, "schema")
            return [
                adapter.Relation.create(
                    database, schema, name, "view" if is_view else "table", quote_policy=_quoting(name)
                )
                for name, is_view in self._listing(place.database, place.schema).items()
            ]

        def columns(relation: Any) -> Any:
            name = spelling.name(relation)
            return get_columns(relation) if name.table in self._listing(name.database, name.schema) else []

        adapter.list_relations_without_caching, adapter.get_columns_in_relation = relations, columns
        try:
            yield
        finally:
            del adapter.list_relations_without_caching, adapter.get_columns_in_relation

    def _replaces_by(self, settings: Any) -> tuple[str, ...] | None:
        if settings.pre_hook or any(settings.get(key) for key in _FINER_MERGES):
            return None
        strategy = settings.get("incremental_strategy") or self._spelling.facts.incremental_strategy
        keys = settings.get("partition_by" if strategy == "insert_overwrite" else "unique_key") or ()
        if strategy == "append":
            return ()
        if isinstance(keys, dict):
            # BigQuery's `partition_by`.
            is_daily = keys.get("granularity", "day") == "day" and not keys.get("range")
            return (f"cast({keys['field']} as date)",) if is_daily and not settings.get("partitions") else None
        if strategy in ("merge", "delete+insert") or (strategy == "insert_overwrite" and keys):
            return (keys,) if isinstance(keys, str) else tuple(keys)
        return None


def _quoting(name: str) -> dict[str, bool]:
    return {"identifier": not re.fullmatch(r"[a-z_][a-z\d_]*", name)}

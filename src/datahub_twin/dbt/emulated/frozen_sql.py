"""What answers in the place of dbt's worker, from the SQL that a manifest holds."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.dbt.emulated.macros import LISTS_COLUMNS, RUNS_QUERY, models_that
from datahub_twin.dbt.manifest import Manifest
from datahub_twin.dbt.worker_client import Execute, Recipe
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled, Contents
from datahub_twin.runners.emulation import Undecided, lookup
from datahub_twin.runners.protocol import StatementError
from datahub_twin.sql_parsing import parse_one

FROZEN = "a macro wrote its SQL from the columns that its inputs had, and the manifest holds only that SQL"
_THIS = re.compile(r"\{\{\s*this\s*\}\}")


class FrozenSql:
    def __init__(self, manifest: Manifest, document: Mapping[str, Any], contents: Contents, dialect: str) -> None:
        self._nodes, self._document, self._dialect = manifest.nodes, document, dialect
        self._models = {model.id: model for model in contents.models}
        self._introspecting = models_that(LISTS_COLUMNS, manifest) | models_that(RUNS_QUERY, manifest)
        self._first_columns: dict[RelationName, object] = {}

    def call(self, request: str, *arguments: Any, execute: Execute | None = None) -> Any:
        """As `DbtWorker.call`."""
        match request, arguments:
            case "recorded", (_, inner, *rest):
                return self.call(inner, *rest, execute=execute), False
            case "document", _:
                return self._document
            case "selected", _:
                raise StatementError("a manifest alone does not do for dbt's selectors")
            case "new_invocation", _:
                return None
            case "compile", (node_id,):
                return self.compiled(node_id)
            case "recipe", (node_id, full_refresh) if execute:
                return self._recipe(node_id, full_refresh, execute)
            case "test_query", (node_id,) if self.has_sql(node_id):
                return self._test_query(node_id)
            case "hook", (node_id, when, index):
                node = self._nodes[node_id]
                sql = node.compiled_code or node.raw_code
                if when != "on-run-start":
                    sql = node.config[when.replace("_", "-")][index]["sql"]
                    sql = _THIS.sub(lambda _: node.relation_name, sql)
                if sql and "{{" not in sql and "{%" not in sql:
                    return sql
        raise CannotReplay("the manifest does not hold that SQL")

    def has_sql(self, node_id: str) -> bool:
        return node_id in self._nodes and bool(self._nodes[node_id].compiled_code)

    def compiled(self, node_id: str) -> Compiled:
        if not self.has_sql(node_id):
            raise Undecided("the manifest holds no compiled SQL for it")
        sql, model = self._nodes[node_id].compiled_code, self._models.get(node_id)
        if model and model.keeps_state:
            sql = _for_a_full_build(sql, model.relation, self._dialect)
        return Compiled(sql=sql, inspects=model.inputs if model and node_id in self._introspecting else ())

    def _recipe(self, node_id: str, full_refresh: bool, execute: Execute) -> Recipe:
        compiled, node = self.compiled(node_id), self._nodes[node_id]
        for name in compiled.inspects:
            columns = execute(lookup("columns", name.database, name.schema, name.table), True).rows
            if self._first_columns.setdefault(name, columns) != columns:
                raise Undecided(FROZEN)
        query = compiled.sql if full_refresh else node.compiled_code
        if node.resource_type == "snapshot":
            query = _first_snapshot(query, node.config, self._dialect)
        pre_hooks, post_hooks = (len(node.config.get(key) or ()) for key in ("pre-hook", "post-hook"))
        return Recipe(compiled, query, pre_hooks, post_hooks, replaces_by=None)

    def _test_query(self, node_id: str) -> str:
        node = self._nodes[node_id]
        failures = node.config.get("fail_calc") or "count(*)"
        warns, fails = (f"{failures} {node.config.get(key) or '!= 0'}" for key in ("warn_if", "error_if"))
        rows = node.compiled_code + (f"\nlimit {limit}" if (limit := node.config.get("limit")) else "")
        return f"select {failures} as failures, {warns} as warns, {fails} as fails from ({rows}\n) as tested"


def _first_snapshot(sql: str, config: Mapping[str, Any], dialect: str) -> str:
    """A snapshot's query with the columns that dbt adds, which depend on its key and its time."""
    text, never = exp.DataType.build("text").sql(dialect), "cast(null as timestamp)"
    time = config.get("updated_at") or "cast('2000-01-01' as timestamp)"
    keys = config.get("unique_key") or []
    parts = [*([keys] if isinstance(keys, str) else keys), time]
    added = {
        "dbt_scd_id": " || '|' || ".join(f"coalesce(cast({part} as {text}), '')" for part in parts),
        "dbt_updated_at": time,
        "dbt_valid_from": time,
        "dbt_valid_to": config.get("dbt_valid_to_current") or never,
    }
    if config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = "'False'"
    names = config.get("snapshot_meta_column_names") or {}
    columns = ", ".join(f"{value} as {names.get(name) or name}" for name, value in added.items())
    return f"select *, {columns} from ({sql}\n) as snapshotted"


def _for_a_full_build(sql: str, name: RelationName, dialect: str) -> str:
    """Leave out each filter that reads the model's own table, as `where ts > (select max(ts) from this)` does."""
    with suppress(SqlglotError):
        query, is_changed = parse_one(sql, dialect), False
        for table in list(query.find_all(exp.Table)):
            is_own = (table.db.lower(), table.name.lower()) == (name.schema.lower(), name.table.lower())
            if is_own and (where := table.find_ancestor(exp.Where)):
                conditions = where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
                for condition in [each for each in conditions if any(node is table for node in each.walk())]:
                    condition.replace(exp.true())
                    is_changed = True
        if is_changed:
            return query.sql(dialect)
    return sql

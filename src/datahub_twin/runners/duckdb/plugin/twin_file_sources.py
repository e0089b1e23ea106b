"""A dbt-duckdb plugin that has dbt name the shadow's table in place of a source's `external_location`."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.adapters.duckdb.relation import DuckDBRelation


class Plugin(BasePlugin):
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        tables, render = plugin_config["tables"], DuckDBRelation.render

        def render_as_table(self: DuckDBRelation) -> str:
            return str(tables.get(self.external) or render(self))

        DuckDBRelation.render = render_as_table  # type: ignore[method-assign]

"""Which models' macros ask the warehouse something, as far as their text shows."""

import re

from datahub_twin.dbt.manifest import Manifest

LISTS_COLUMNS = re.compile(r"\b(get_columns_in_\w+|get_column_schema_from_query|get_relation|load_relation)\s*\(")
RUNS_QUERY = re.compile(r"\b(run_query|statement|adapter\.execute)\s*\(")


def models_that(pattern: re.Pattern[str], manifest: Manifest) -> frozenset[str]:
    """The ids of the models in whose Jinja it is found: their own, their ephemeral inputs' or their macros'."""
    built_in = ("dbt", "dbt_postgres", "dbt_spark", f"dbt_{manifest.metadata.get('adapter_type')}")
    found: dict[str, bool] = {}

    def has_it(key: str) -> bool:
        if key not in found:
            node = manifest.nodes[key]
            macros = manifest.macros_of(node.depends_on.macros).values()
            texts = [node.raw_code, *(macro.macro_sql for macro in macros if macro.package_name not in built_in)]
            found[key] = any(map(pattern.search, texts))
            inlined = (p for p in node.depends_on.nodes if p in manifest.nodes and manifest.nodes[p].is_ephemeral)
            found[key] = found[key] or any(map(has_it, inlined))
        return found[key]

    return frozenset(key for key in manifest.datasets if key in manifest.nodes and has_it(key))

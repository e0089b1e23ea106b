"""A dbt unit test as one query, which any shadow can answer. Runs in the worker process.

dbt makes a temporary table to learn the types of the expected rows, and compares the rows in Python. Here the types are
those of the model as it is built, and the query compares.
"""

from typing import Any

from dbt.clients.jinja import get_rendered
from dbt.context.providers import generate_runtime_model_context
from dbt.parser.unit_tests import UnitTestManifestLoader

_QUERY = """
{%- set rows = config.get('expected_rows') -%}
{%- set types, quoted, compared = {}, {}, [] -%}
{%- for column in adapter.get_columns_in_relation(twin_tested) -%}
  {%- do types.update({column.name | lower: column.data_type}) -%}
  {%- do quoted.update({column.name | lower: column.quoted}) -%}
{%- endfor -%}
{%- for name in (rows[0] if rows else quoted) -%}
  {%- do compared.append(quoted[name | lower]) -%}
{%- endfor -%}
{%- set expected = config.get('expected_sql') or get_expected_sql(rows, types, *([quoted] if twin_quotes else [])) -%}
select count(*) as failures, count(*) <> 0 as should_warn, count(*) <> 0 as should_error
from (
  select 1 as differing
  from (
    select {{ compared | join(', ') }}, 1 as twin_side from ({{ sql }}
    ) twin_actual
    union all
    select {{ compared | join(', ') }}, -1 as twin_side from ({{ expected }}
    ) twin_expected
  ) twin_both
  group by {{ compared | join(', ') }}
  having sum(twin_side) <> 0
) twin_differing
"""


def unit_test_query(test_id: str, config: Any, manifest: Any, compiler: Any) -> str:
    """The query whose one row says how many rows differ from those expected, as a data test's does."""
    own = UnitTestManifestLoader(manifest, config, {test_id}).load()
    node = compiler.compile_node(own.nodes[test_id], own, {}, write=False)
    context = generate_runtime_model_context(node, config, own)
    context["twin_tested"] = context["api"]["Relation"].create_from(config, manifest.nodes[node.tested_node_unique_id])
    # Newer adapters' macro takes the quoted names too.
    context["twin_quotes"] = "column_name_to_quoted" in manifest.macros["macro.dbt.get_expected_sql"].macro_sql
    return str(get_rendered(_QUERY, context, node))

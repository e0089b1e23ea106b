"""A dbt project that compiles for each warehouse that Twin emulates, and has no profile."""

import os
from importlib.util import find_spec

import pytest

SOURCES = """
version: 2
sources:
  - name: shop
    schema: raw
    tables:
      - name: orders
        columns:
          - {name: id, data_type: bigint, data_tests: [unique, not_null]}
          - {name: customer_id, data_type: bigint}
          - {name: amount, data_type: "numeric(10,2)"}
          - {name: status, data_type: TEXT_TYPE}
          - {name: currency, data_type: TEXT_TYPE}
          - {name: note, data_type: TEXT_TYPE}
          - {name: ordered_at, data_type: timestamp}
      - name: refunds
  - name: crm
    database: main
    schema: crm
    tables:
      - name: customers
        columns: [{name: id}, {name: region}]
models:
  - name: revenue
    columns: [{name: region, data_tests: [not_null]}]
"""
FILES = {
    "dbt_project.yml": """
name: shop
profile: shop
version: "1.0"
on-run-start: "create schema if not exists audit"
models: {shop: {+post-hook: "grant select on {{ this }} to reporter"}}
""",
    "seeds/rates.csv": "currency,rate\nEUR,1.1\nUSD,1\n",
    "models/stg_orders.sql": """
select {% for c in adapter.get_columns_in_relation(source('shop', 'orders')) if c.name | lower != 'note' -%}
  {{ c.quoted if target.type != 'snowflake' else c.name }}{{ ', ' if not loop.last }}
{%- else %} 1 as nothing {% endfor %}
from {{ source('shop', 'orders') }}
""",
    "models/described.sql": """
select '{% for c in adapter.get_columns_in_relation(ref('stg_orders')) %}{{ c.name }} {{ c.dtype }};{% endfor %}' as t,
  '{{ target.type }}' as adapter, {{ dbt.current_timestamp() }} as built_at
""",
    "models/revenue.sql": """
{{ config(materialized='table', cluster_by=['region']) }}
select c.region, sum(o.amount * r.rate) as total
from {{ ref('stg_orders') }} as o
join {{ source('crm', 'customers') }} as c on c.id = o.customer_id
join {{ ref('rates') }} as r on r.currency = o.currency
where o.status = 'paid' and c.region is not null
group by c.region
""",
    "models/by_currency.sql": """
{% set found = run_query('select distinct currency from ' ~ ref('rates') ~ ' order by 1') %}
select {% for row in (found.rows if execute else ()) -%}
  sum(case when currency = '{{ row[0] }}' then amount end) as in_{{ row[0] | lower }}, {% endfor %} count(*) as orders
from {{ ref('stg_orders') }}
""",
    "models/by_status.sql": """
{% set found = run_query('select distinct status from ' ~ ref('stg_orders') ~ " where status = 'paid'") %}
select {% for row in (found.rows if execute else ()) %} sum(amount) as {{ row[0] }}, {% endfor %} count(*) as orders
from {{ ref('stg_orders') }} where status = 'paid'
""",
    "models/paid.sql": "select paid from {{ ref('by_status') }}",
    "models/history.sql": """
{{ config(materialized='incremental', unique_key='id') }}
select id, amount, ordered_at from {{ ref('stg_orders') }}
{% if is_incremental() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
""",
    "snapshots/statuses.sql": """
{% snapshot statuses %}
{{ config(target_schema='snapshots', unique_key='id', strategy='timestamp', updated_at='ordered_at') }}
select id, status, ordered_at from {{ source('shop', 'orders') }}
{% endsnapshot %}
""",
    "models/scored.sql": """
select o.id, cast(s.score as integer) as score from {{ ref('stg_orders') }} as o, churn_scores(o.id) as s
""",
    "models/at_risk.sql": """
select s.id, o.status from {{ ref('scored') }} as s join {{ ref('stg_orders') }} as o on o.id = s.id where s.score > 5
""",
    "models/refunded.sql": "select * from {{ source('shop', 'refunds') }}",
}
DIALECTS = ("snowflake", "bigquery", "databricks", "redshift")

# It ends the process at the first call that would reach for the network, before anything is sent.
_NO_NETWORK = """
import os, sys

def watch(event, arguments):
    if event.startswith("socket.") and event not in ("socket.__new__", "socket.bind", "socket.gethostname"):
        with open({log!r}, "a") as log:
            print(event, file=log)
        os._exit(70)

if "datahub_twin.dbt.worker" in sys.orig_argv:
    open({log!r}, "a").close()
    sys.addaudithook(watch)
"""


def need_adapter(dialect):
    if not find_spec(f"dbt.adapters.{dialect}"):
        stop = pytest.fail if os.environ.get("TWIN_TEST_PROGRAMS_REQUIRED") else pytest.skip
        stop(f"dbt-{dialect} is not installed; Twin's extra `{dialect}` brings it")


def write_shop(folder, dialect, files=None):
    text = "string" if dialect in ("bigquery", "databricks") else "varchar(20)"
    for name, content in {**FILES, "models/sources.yml": SOURCES.replace("TEXT_TYPE", text), **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def watch_dbt(folder):
    """Return a folder for PYTHONPATH, and the file in which dbt's processes then note each call to the network."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_NO_NETWORK.format(log=str(folder / "calls")))
    return folder, folder / "calls"

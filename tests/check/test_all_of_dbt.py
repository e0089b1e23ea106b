"""One pull request with an edit of every kind, each to models of its own, judged with real dbt on DuckDB."""

import json
import re

import pytest
from click.testing import CliRunner

from datahub_twin.api.workspace import Workspace
from datahub_twin.cli import twin
from datahub_twin.estate.model import Asset, Column
from datahub_twin.names import RelationName
from tests.runners.duckdb.source import DuckdbFile
from tests.support.experiments import estate_of, write_project

pytestmark = pytest.mark.slow

ORDERS = "{{ source('shop', 'orders') }}"
TABLE = "{{ config(materialized='table') }}"
YAML = """
sources:
  - name: shop
    schema: main
    tables: [{name: orders}, {name: rates, meta: {external_location: "FOLDER/[old|new].csv"}}]
models:
  - {name: people, latest_version: [1|2], versions: [{v: 1}, {v: 2}]}
  - name: agreed
    config: {materialized: table, contract: {enforced: true}}
    columns: [{name: id, data_type: [int|text]}]
  - name: metricflow_time_spine
    time_spine: {standard_granularity_column: date_day}
    columns: [{name: date_day, granularity: day}]
unit_tests:
  - name: one_order_is_enough
    model: active
    given: [{input: "source('shop', 'orders')", rows: [{cust: 1}]}]
    expect: {rows: [{cust: 1, is_active: true}]}
  - name: is_still_tidy
    model: tidy
    given: [{input: "source('shop', 'orders')", rows: [{id: 1, amt: 2}]}]
    expect: {rows: [{id: 1, amt: 2}]}
semantic_models:
  - name: sales
    model: ref('sold')
    defaults: {agg_time_dimension: sold_on}
    entities: [{name: sale, type: primary, expr: id}]
    dimensions: [{name: sold_on, type: time, type_params: {time_granularity: day}}]
    measures: [{name: revenue, agg: sum, expr: amt}]
metrics: [{name: revenue, label: Revenue, type: simple, type_params: {measure: revenue}}]
exposures: [{name: board, type: dashboard, owner: {name: a}, depends_on: ["metric('revenue')"]}]
"""
PYTHON = """
def model(dbt, session):
    dbt.config(materialized="table")
    return dbt.source("shop", "orders").project("id, amt * [1|2] as amt")
"""
FILES = {
    "models/all.yml": YAML,
    "models/people_v1.sql": "select 1 as id, 'eu' as region",
    "models/people_v2.sql": "select 1 as id",
    "models/regions.sql": "select region from {{ ref('people') }}",
    "models/agreed.sql": f"select id from {ORDERS}",
    "models/active.sql": f"select cust, count(*) > [0|1] as is_active from {ORDERS} group by cust",
    "models/tidy.sql": f"[{TABLE}|] with [a|b] as (select id, amt, random() as luck from {ORDERS}) select * from [a|b]",
    "models/lucky.sql": "select count(*) filter (where luck < 0.5) as n from {{ ref('tidy') }}",
    "models/unread.sql": f"select id from {ORDERS} [|where 1 = 0]",
    "models/metricflow_time_spine.sql": "select date '2024-01-01' as date_day",
    "models/sold.sql": f"select id, date '2024-01-01' as sold_on, amt [|as usd] from {ORDERS}",
    "models/rated.sql": "select sum(rate) as rate from {{ source('shop', 'rates') }}",
    "models/appended.sql": "{{ config(materialized='[table|incremental]') }} select id from " + ORDERS,
    "models/counted.sql": "select count(*) as n from {{ ref('appended') }}",
    "models/scored.py": PYTHON,
    "models/score.sql": "select sum(amt) as total from {{ ref('scored') }}",
}
WAREHOUSE = """
create table orders as select i::int as id, (i // 2)::int as cust, (10 * i)::int as amt from range(1, 101) t(i);
"""
COLUMNS = {
    "orders": "id cust amt",
    "people_v1": "id region",
    "people_v2": "id",
    "agreed": "id",
    "sold": "id sold_on amt",
}


def version(side, folder):
    """`[a|b]` is `a` in the base and `b` in the head."""
    texts = {path: re.sub(r"\[([^\[\]|]*)\|([^\[\]|]*)\]", rf"\{side}", text) for path, text in FILES.items()}
    return {path: text.replace("FOLDER", str(folder)) for path, text in texts.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("all-of-dbt")
    source = DuckdbFile(root)
    source.execute(WAREHOUSE)
    (root / "old.csv").write_text("rate\n1\n")
    (root / "new.csv").write_text("rate\n2\n")
    profile = json.dumps({"shop": {"target": "prod", "outputs": {"prod": source.dbt_output}}})
    for side, name in enumerate(("base", "head"), 1):
        write_project(root / name, version(side, root) | {"profiles.yml": profile})
    config = {"version": 1, "warehouse": source.warehouse, "dbt": {"project_dir": "head"}}
    (root / "twin.yml").write_text(json.dumps(config))
    assets = [
        Asset(
            f"main.{table}",
            relation=RelationName("main", table),
            columns=tuple(Column(c, c, "int") for c in names.split()),
        )
        for table, names in COLUMNS.items()
    ]

    def check(*flags, base="base"):
        arguments = ["check", "--config", str(root / "twin.yml"), "--base", str(root / base), "--json", *flags]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Workspace, "estate", estate_of(others=assets))
            return CliRunner().invoke(twin, arguments, catch_exceptions=False)

    write_project(root / "broken", {"models/a.sql": "select {{ ref('nowhere') }}", "profiles.yml": profile})
    invalid = version(1, root)["models/all.yml"].replace("{name: sale,", "{name: s,")
    write_project(root / "invalid", version(1, root) | {"models/all.yml": invalid, "profiles.yml": profile})
    return check


@pytest.fixture(scope="module")
def verified(run):
    result = run("--verify")
    assert result.exit_code == 1, result.stderr
    assert result.stderr.index("Building the base") < result.stderr.index("Building the head")
    return json.loads(result.stdout)


def victims(document):
    return {f["victim"].removeprefix("main."): f["doubt"] or f["outcome"] for f in document["findings"]}


def test_each_harm_is_predicted(run):
    assert victims(json.loads(run().stdout)) == {
        **dict.fromkeys(["regions", "agreed", "semantic_model:sales", "metric:revenue"], "failed"),
        **dict.fromkeys(["rated", "counted", "score"], "changed"),
        "test:one_order_is_enough": "build",
        "exposure:board": "blocked",
    }


def test_each_harm_is_seen(verified):
    failed = ["regions", "agreed", "semantic_model:sales", "metric:revenue", "test:one_order_is_enough"]
    assert victims(verified) == {
        **dict.fromkeys(failed, "failed"),
        **dict.fromkeys(["rated", "counted", "score", "unread"], "changed"),
        "exposure:board": "blocked",
    }
    why = {found["victim"]: found["why"] for found in verified["findings"]}
    assert [found["victim"] for found in verified["findings"] if not found["verified"]] == ["exposure:board"]
    assert "next ordinary run" in why["main.counted"]
    assert why["main.unread"] == "it loses all its rows: 100 rows become 0"


def test_it_says_how_much_and_the_edited_models_come_first(verified):
    amounts = verified["amounts"]
    assert (amounts["main.unread"]["rows"], amounts["main.scored"]["columns"]["amt"]["sum"]) == (-100, 100)
    assert list(amounts).index("main.unread") < list(amounts).index("main.score")
    assert "| `main.scored` | `amt`: sum +100% |" in verified["comment"]


@pytest.mark.parametrize(("base", "reason"), [("broken", "named 'nowhere'"), ("invalid", "Invalid name `s`")])
def test_a_base_that_does_not_parse_is_named_with_dbts_message(run, base, reason):
    result = run(base=base)
    message = " ".join(result.stderr.split())
    assert (result.exit_code, "The base in" in message, reason in message) == (2, True, True)

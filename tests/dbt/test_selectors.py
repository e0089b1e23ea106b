"""`--select` takes dbt's selectors."""

import pytest

from datahub_twin.api import sweep
from datahub_twin.api.selecting import with_selectors_resolved
from datahub_twin.cli.options import split_selection
from datahub_twin.errors import InputError
from tests.support.experiments import workspace_on, write_project
from tests.support.postgres import create_source

WAREHOUSE = """
create table raw_orders as select i as id, date '2024-01-01' + i as at from generate_series(1, 9) i;
create table raw_custs as select 1 as id, 2 as "age_65+";
create table "tag:x" as select 1 as id;
"""
FILES = {
    "models/sources.yml": """
sources:
  - {name: shop, schema: public, tables: [{name: raw_orders}]}
  - {name: crm, schema: public, tables: [{name: raw_custs}]}
""",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select id from {{ source('shop', 'raw_orders') }}",
    "models/orders.sql": "{{ config(tags=['finance']) }} select * from {{ ref('inlined') }}",
    "models/marts/joined.sql": "{{ config(materialized='table', tags=['finance']) }}"
    " select id from {{ ref('orders') }} join {{ source('crm', 'raw_custs') }} c using (id)",
}


@pytest.fixture(scope="module")
def source(postgres):
    return create_source(postgres, WAREHOUSE)


@pytest.fixture(scope="module")
def workspace(source, tmp_path_factory):
    root = tmp_path_factory.mktemp("selectors")
    with workspace_on(source, root, dbt={"project_dir": write_project(root / "dbt", FILES)}) as opened:
        yield opened


@pytest.mark.parametrize(
    ("word", "tables"),
    [
        ("source:shop", "raw_orders"),
        ("source:shop+", "joined orders raw_orders"),
        ("tag:finance", "joined orders"),
        ("tag:finance,config.materialized:table", "joined"),
        ("source:shop source:crm", "raw_custs raw_orders"),
        ("1+joined", "joined orders raw_custs"),
        ("@orders", "joined orders raw_custs raw_orders"),
        ("path:models/marts", "joined"),
    ],
)
def test_dbt_says_what_a_selector_selects(workspace, word, tables):
    assert with_selectors_resolved(workspace, split_selection((word,))) == [f"public.{t}" for t in tables.split()]


@pytest.mark.parametrize("word", ["orders", "public.*", "tag:x", "public.raw_custs.age_65+", "urn:li:x:a+b", "a:b"])
def test_all_else_stays_a_pattern(workspace, word):
    assert with_selectors_resolved(workspace, [word]) == [word]


def test_a_comma_beside_a_pattern_still_lists():
    assert split_selection(("raw.*, tag:a", "tag:a, b+", "")) == ["raw.*", "tag:a", "tag:a,b+"]


@pytest.mark.parametrize(
    ("word", "cause"),
    [("tag:none", "selects no source"), ("fqn:inlined", "selects no source"), ("@orders+", "dbt cannot select")],
)
def test_a_selector_that_gives_no_table_is_refused(workspace, word, cause):
    with pytest.raises(InputError, match=cause):
        sweep(workspace, select=[word])


def test_a_selector_needs_a_project(source, tmp_path):
    with workspace_on(source, tmp_path) as workspace, pytest.raises(InputError, match="names no dbt project"):
        sweep(workspace, select=["tag:finance"])


def test_no_fault_need_apply_to_each_table_of_a_selector(workspace):
    result = sweep(workspace, kinds=["freeze"], select=["source:shop+"])
    assert [experiment.asset for experiment in result.experiments()] == ["public.raw_orders"]

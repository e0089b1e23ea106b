"""What a repair leaves out unless it is asked, and tests on models. With real Postgres and dbt."""

import pytest

from datahub_twin.api.repairing import repair
from datahub_twin.estate.model import Asset, AssetKind, Owner
from tests.support.experiments import estate_of, workspace_on, write_project
from tests.support.postgres import create_source

pytestmark = pytest.mark.slow

WAREHOUSE = """
create table customers as select n as id, 'c' || n as name, 'n' || n as nickname from generate_series(1, 40) n;
create table orders as select n as id, 1 + n % 40 as buyer, n as amount from generate_series(1, 80) n;
create table stores as select n as id, 's' || n as city from generate_series(1, 3) n;
"""
TABLE = "{{ config(materialized='table') }} "
FILES = {
    "models/sources.yml": "sources: [{name: s, schema: public, tables: "
    "[{name: customers}, {name: orders}, {name: stores}]}]",
    "models/spending.sql": TABLE + """select name, spent from {{ source('s', 'customers') }} c left join
        (select buyer, sum(amount) as spent from {{ source('s', 'orders') }} group by 1) o on buyer = c.id""",
    "models/summary.sql": "select count(name) as n, sum(spent),"
    " (select count(city) from {{ source('s', 'stores') }}) as c from {{ ref('spending') }}",
    "models/unread.sql": "select nickname from {{ source('s', 'customers') }}",
}  # fmt: skip


@pytest.fixture(scope="module")
def findings(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("defaults")
    board = Asset("dashboard:Board", AssetKind.DASHBOARD, owners=(Owner("urn:li:corpuser:ada"),))
    estate = estate_of([("public.summary", board.name)], (), [board])
    dbt = {"project_dir": write_project(root / "dbt", FILES)}
    select = ["spending", "stores", "public.customers.n*"]
    with workspace_on(create_source(postgres, WAREHOUSE), root, estate, dbt=dbt) as workspace:
        return repair(workspace, kinds=["null_column"], select=select).findings


def why(findings, column):
    [reason] = {left.why for left in findings.uncaught if left.fault["column"] == column}
    return reason


def test_a_model_gets_no_test_that_a_customer_without_orders_would_fail(findings):
    tests = {(test.kind, test.asset, *test.columns) for test in findings.tests}
    assert tests == {("not_null", "public.spending", "name"), ("not_null", "public.customers", "name")}
    assert "fail on healthy data" in why(findings, "spent")


def test_a_test_must_guard_a_consumer_and_rest_on_enough_rows(findings):
    assert {(test.hurt, test.owners) for test in findings.tests} == {(("dashboard:Board",), ("ada",))}
    assert "--all" in why(findings, "nickname")
    assert "--on-few-rows" in why(findings, "city")

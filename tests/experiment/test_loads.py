"""Faults as they really come: a whole source stalls, a day is missing or repeated, a few values are null."""

import pytest
from rich.console import Console

from datahub_twin.api import predict, run_scenarios, sweep
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.cli.sweep_view import show_sweep
from datahub_twin.errors import InputError
from datahub_twin.experiment.trial import plan_fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.faults.scenario import Scenario
from tests.support.experiments import damage, estate_of, run, workspace_on, write_project
from tests.support.postgres import create_source

# Two orders a day for twenty days, each paid an hour later.
WAREHOUSE = """
create table orders as select i as id, timestamp '2024-01-01' + interval '12 hours' * (i - 1) as loaded_at,
    'paid' as status from generate_series(1, 40) i;
create table payments as select id as of_order, loaded_at + interval '1 hour' as loaded_at from orders;
create table visits as select loaded_at from orders;
create table single_day as select date '2024-01-01' as day;
create view days as select * from single_day;
"""
FILES = {
    "models/sources.yml": """
sources:
  - name: shop
    schema: public
    tables:
      - name: orders
        columns:
          - {name: id, data_tests: [not_null, unique]}
          - {name: status, data_tests: [any_value]}
      - name: payments
        loaded_at_field: loaded_at
        freshness: {warn_after: {count: 3, period: day}}
        columns: [{name: of_order, data_tests: [{relationships: {to: "source('shop', 'orders')", field: id}}]}]
  - {name: web, schema: public, tables: [{name: visits}]}
""",
    "macros/any_value.sql": "{% test any_value(model, column_name) %}"
    "select 1 as n from {{ model }} having count({{ column_name }}) = 0{% endtest %}",
    "models/all_orders.sql": "select * from {{ source('shop', 'orders') }}",
    "models/all_payments.sql": "select * from {{ source('shop', 'payments') }}",
    "models/all_visits.sql": "select * from {{ source('web', 'visits') }}",
}
ESTATE = estate_of([(f"public.{table}", f"public.all_{table}") for table in ("orders", "payments", "visits")])


@pytest.fixture(scope="module")
def workspace(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("loads")
    dbt = {"project_dir": write_project(root / "dbt", FILES)}
    with workspace_on(create_source(postgres, WAREHOUSE), root, ESTATE, dbt=dbt) as opened:
        yield opened


@pytest.fixture(scope="module")
def experimenter(workspace):
    with open_experimenter(workspace) as opened:
        yield opened


def test_a_stall_is_silent_where_a_freeze_is_caught_by_its_neighbour(experimenter):
    assert run(experimenter, "freeze", "orders").noticed == "caught"
    stall = run(experimenter, "stall_source", "orders")
    assert (stall.noticed, stall.also_faulted) == ("silent", ("public.payments",))
    assert {name: (seen.rows, seen.via) for name, seen in stall.observed.items()} == {
        "public.all_orders": ((40, 36), ("public.orders",)),
        "public.all_payments": ((40, 36), ("public.payments",)),
    }
    assert {(grade.precision, grade.recall) for grade in stall.grades.values()} == {(1, 1)}


def test_the_freshness_check_of_another_stalled_table_notices(experimenter):
    assert run(experimenter, "stall_source", "orders", window="5d").warned_by == ("freshness_shop_payments",)


def test_a_dry_run_shows_each_stalled_table(experimenter):
    job = experimenter.job(parse_fault({"kind": "stall_source", "asset": "public.orders"}))
    purposes = [purpose for purpose, _ in plan_fault(experimenter.prepared, *job)]
    assert {"the fault in public.payments", "rebuild public.all_payments"} < set(purposes)


def test_a_run_and_a_prediction_reach_below_the_other_tables(workspace):
    fault = parse_fault({"kind": "stall_source", "asset": "public.payments"})
    [experiment] = run_scenarios(workspace, [Scenario(fault)])
    assert damage(experiment) == {"all_orders": "changed", "all_payments": "changed"}
    assert experiment.amounts["public.orders"].rows == -7.5
    assert list(predict(workspace, fault).predictions["twin"].victims) == experiment.damaged


@pytest.mark.parametrize(
    ("kind", "select", "tables"),
    [
        (["stall_source"], [], ["orders", "visits"]),
        (["stall_source"], ["payments"], ["payments"]),
        (["stall_source", "freeze"], ["payments"], []),
        (["stall_source", "freeze"], ["payments", "orders"], ["orders"]),
    ],
)
def test_a_sweep_stalls_each_source_once(experimenter, kind, select, tables):
    faults = experimenter.candidates(kind, select, without={("public", "single_day")})
    assert [fault.asset for fault in faults if fault.kind == "stall_source"] == [f"public.{t}" for t in tables]


@pytest.mark.parametrize(
    ("kind", "table", "reader", "rows", "noticed"),
    [
        ("miss_load", "orders", "all_orders", (40, 38), "caught"),
        ("miss_load", "payments", "all_payments", (40, 38), "silent"),
        ("repeat_load", "orders", "all_orders", (40, 42), "caught"),
        ("miss_load", "single_day", "days", (1, 0), "silent"),
    ],
)
def test_one_day_is_lost_or_repeated(experimenter, kind, table, reader, rows, noticed):
    experiment = run(experimenter, kind, table)
    assert (experiment.observed[f"public.{reader}"].rows, experiment.noticed) == (rows, noticed)


@pytest.mark.parametrize("kind", ["miss_load", "stall_source"])
def test_the_column_must_be_a_time(experimenter, kind):
    with pytest.raises(InputError, match="is not a time"):
        run(experimenter, kind, "orders", "status")


def test_a_caught_null_column_is_tried_in_a_small_share_too(workspace):
    result = sweep(workspace, kinds=["null_column"], select=["orders"])
    assert {(e.fault["column"], e.fault.get("share", 1)): e.noticed for e in result.experiments()} == {
        ("id", 1): "caught",
        ("id", 0.05): "caught",
        ("loaded_at", 1): "silent",
        ("status", 1): "caught",
        ("status", 0.05): "silent",
    }
    console = Console(width=200, record=True)
    show_sweep(console, result)
    assert "Of 2 null columns that a test catches, not caught with 5% null: 1" in console.export_text()
    shared = sweep(workspace, kinds=["null_column", "drop_rows", "freeze"], select=["orders"], share="5%")
    assert (shared.ran, shared.reused) == (3, 2)
    assert [e.fault["kind"] for e in shared.experiments() if e.fault.get("share") != 0.05] == ["freeze"]


@pytest.mark.parametrize(("share", "kinds"), [("0", []), ("2", []), ("nan", []), ("some", []), ("5%", ["freeze"])])
def test_a_wrong_share_is_refused(workspace, share, kinds):
    with pytest.raises(InputError, match="--share"):
        sweep(workspace, kinds=kinds, share=share)

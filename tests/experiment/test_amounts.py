"""How much a relation has changed."""

import pytest
from rich.console import Console

from datahub_twin.api.experiments import run_scenarios
from datahub_twin.cli.experiment_view import show_experiment
from datahub_twin.evidence.amounts import Amounts, ColumnAmounts, amount_lines
from datahub_twin.experiment.amounts import amounts_between
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.faults.scenario import Scenario
from datahub_twin.markdown import code
from datahub_twin.runners.measures import ColumnMeasures, Measures
from tests.support.experiments import workspace_on
from tests.support.postgres import create_source

WIDE = ", ".join(f"id + {n} as c{n}" for n in range(310))
WAREHOUSE = f"""
create table pay(id int primary key, amount int, fee int, ratio float8, doc json);
insert into pay select i, 777000 + i, 4242, 'NaN', '{{}}' from generate_series(1, 20) i;
create view total as select sum(amount) as total from pay;
create view unpaid as select id from pay where amount is null;
create view noisy as select id, amount, random() as noise from pay;
create view wide as select {WIDE} from pay;
create table big(id int primary key, n int);
insert into big select i, i from generate_series(1, 30000) i;
"""
FAULTS = {
    "nulled": {"kind": "null_column", "asset": "public.pay", "column": "amount", "share": 0.25},
    "lost": {"kind": "drop_rows", "asset": "public.pay"},
    "doubled": {"kind": "duplicate_rows", "asset": "public.pay"},
    "dropped": {"kind": "drop_column", "asset": "public.pay", "column": "fee"},
    "big": {"kind": "drop_rows", "asset": "public.big", "share": 0.3},
}


@pytest.fixture(scope="module")
def stored(postgres, tmp_path_factory):
    """Each experiment as the ledger gives it back."""
    with workspace_on(create_source(postgres, WAREHOUSE), tmp_path_factory.mktemp("amounts")) as workspace:
        run_scenarios(workspace, [Scenario(parse_fault(fault), title=title) for title, fault in FAULTS.items()])
        return {experiment.title: experiment for experiment in workspace.ledger.experiments()}


def test_each_changed_relation_has_its_figures(stored):
    amount = ColumnAmounts(nulls=(0, 25), distinct=-25, sum=-25)
    assert stored["nulled"].amounts == {
        "public.pay": Amounts(rows=0, columns={"amount": amount}, key=("id",), rows_differing=25),
        "public.noisy": Amounts(rows=0, columns={"amount": amount}),
        "public.total": Amounts(rows=0, columns={"total": ColumnAmounts(nulls=(0, 0), distinct=0, sum="withheld")}),
        "public.unpaid": Amounts(
            rows="from_zero", columns={"id": ColumnAmounts(nulls=(0, 0), distinct="from_zero", sum="from_zero")}
        ),
    }


def test_lost_and_repeated_rows_differ(stored):
    lost, doubled = (stored[title].amounts["public.pay"] for title in ("lost", "doubled"))
    assert (lost.rows, lost.rows_differing, doubled.rows, doubled.rows_differing) == (-10, 10, 10, 10)
    sums = {name: column.sum for name, column in lost.columns.items()}
    assert sums == {"id": -14, "amount": -10, "fee": "withheld", "ratio": None, "doc": None}
    assert stored["lost"].amounts["public.wide"].columns["c309"].distinct == -10


def test_rows_are_compared_in_the_columns_that_both_versions_have(stored):
    assert stored["dropped"].amounts == {"public.pay": Amounts(rows=0, key=("id",), rows_differing=0)}


def test_a_large_table_is_compared_on_a_sample_of_its_keys(stored):
    big = stored["big"].amounts["public.big"]
    assert (big.rows, big.is_estimate) == (-30, True)
    assert big.rows_differing == pytest.approx(30, abs=2)


def test_the_terminal_and_the_json_have_the_figures_and_no_value(stored):
    console = Console(width=200, record=True)
    show_experiment(console, stored["nulled"])
    text, document = console.export_text(), stored["nulled"].to_json()
    assert "amount: nulls 0% to 25%, distinct values -25%, sum -25%" in text
    assert document["amounts"]["public.pay"]["rows_differing"] == 25
    assert "777" not in text + str(document["amounts"])


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ((9, 9, 1000.0, 1000), (9, 9, 1000.02, 1000), 0.002),
        ((9, 9, -200.0, 200), (9, 9, -300.0, 300), -50),
        ((9, 9, 1000.0, 1000), (9, 9, 1.0, 1), -99),
        ((9, 9, 0.6, 0.6), (9, 9, 0.6000000000000001, 0.6), 0),
        ((9, 9, 5e-17, 0.6), (9, 9, 4.0, 4), "from_zero"),
        ((1, 1, 5.0, 5), (0, 0, 0.0, 0), -100),
        ((9, 9, 50.0, 50), (2, 2, 7.0, 7), "withheld"),
    ],
)
def test_the_change_in_a_sum(before, after, change):
    old, new = (Measures(9, {"n": ColumnMeasures(*each)}) for each in (before, after))
    assert amounts_between(old, new, ["n"]).columns["n"].sum == change


def test_the_lines_put_the_largest_change_first_and_keep_names_as_text():
    columns = {
        "a": ColumnAmounts(nulls=(0, 0), distinct=0, sum=0.00002),
        "<b>": ColumnAmounts(nulls=(0, 0), distinct=0, sum=9900),
        "c": ColumnAmounts(nulls=(0, 0), distinct=0, sum="withheld"),
        "d": ColumnAmounts(nulls=(0, 0), distinct=0),
    }
    amounts = Amounts(rows=-10, columns=columns, key=("id",), rows_differing=12, is_estimate=True)
    assert amount_lines(amounts, code, most=2) == [
        "rows -10%; about 12% of the rows differ, by `id`",
        "`<b>`: sum +9,900%",
        "`a`: sum +0.00002%",
        "and 1 more",
    ]

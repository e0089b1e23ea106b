import json

import pytest

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.experiments import run_with_witnesses
from datahub_twin.conformance.harness import workspace_of
from datahub_twin.experiment.pairing import differing_rows
from datahub_twin.experiment.trial import try_fault
from datahub_twin.experiment.witness import find_witnesses
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.faults.scenario import Scenario
from tests.support.experiments import workspace_on
from tests.support.generated import command_line, duckdb_config
from tests.support.postgres import create_source

SHOP = """
create schema raw;
create table raw.orders(id int primary key, region text, amount decimal(10, 2), status text, placed timestamptz);
insert into raw.orders values (1, 'of the source', 5, 'paid', now());
create view lines as select id, random() as luck, amount, placed from raw.orders;
create view revenue as select region, sum(amount) as total from raw.orders where status = 'paid' group by region;
create view everything as select * from raw.orders;
"""


@pytest.fixture(scope="module")
def witnesses(tmp_path_factory):
    folder = tmp_path_factory.mktemp("witness")
    config = duckdb_config(folder, SHOP, mode="generated", effort=1)
    with (
        workspace_of(config, folder, {"sum": "select sum(amount) as total from lines"}) as workspace,
        open_experimenter(workspace) as experimenter,
    ):
        prepared = experimenter.prepared

        def of(kind, column=None):
            fault, relation = experimenter.job(parse_fault({"kind": kind, "asset": "raw.orders", "column": column}))
            before = prepared.shadow.summarise(relation)
            found = find_witnesses(prepared, experimenter.naming, try_fault(prepared, fault, relation))
            assert prepared.shadow.summarise(relation) == before
            return {witness.asset: witness for witness in found}

        yield of


def test_each_row_is_paired_with_what_it_became(witnesses):
    found = witnesses("scale_values", "amount")
    shapes = {name: (len(each.rows), each.identifying, each.changed) for name, each in found.items()}
    assert shapes["main.lines"] == (3, ("id",), ("amount",))
    assert shapes["main.revenue"] == (3, ("region",), ("total",))
    assert shapes["query:sum"] == (1, (), ("total",))
    for witness in found.values():
        [column] = witness.changed
        for row in witness.rows:
            assert float(row.after[column]) == pytest.approx(100 * float(row.before[column]))
            assert all(row.after[name] == row.before[name] for name in witness.identifying)


def test_lost_and_new_rows_have_one_side_and_no_unstable_column(witnesses):
    lost, new = (witnesses(kind)["main.lines"].rows for kind in ("drop_rows", "duplicate_rows"))
    assert {(*row.before, row.after) for row in lost} == {("id", "amount", "placed", None)}
    assert {(row.before, *row.after) for row in new} == {(None, "id", "amount", "placed")}


def test_a_dropped_column_is_only_in_the_row_before(witnesses):
    [witness] = witnesses("drop_column", "status").values()
    assert [(list(row.before), list(row.after)) for row in witness.rows] == [(["id", "status"], ["id"])] * 3


def test_rows_that_merely_share_a_value_are_not_paired():
    a, b, merged = ({"region": region, "year": "2024", "n": n} for region, n in (("a", "1"), ("b", "2"), ("null", "3")))
    assert differing_rows([b, a], [merged], ()) == [(a, None), (None, merged), (b, None)]


def test_the_command_shows_a_witness_only_of_generated_rows_and_stores_none(tmp_path, monkeypatch):
    config = duckdb_config(tmp_path, SHOP, effort=1, values={"raw.orders.region": ["Atlantis"]})
    twin = command_line(tmp_path, config, monkeypatch)
    run = ("run", "--fault", "null_column", "--asset", "raw.orders", "--column", "region")
    assert json.loads(twin(*run, "--json"))["witnesses"] == []
    found = json.loads(twin(*run, "--rows", "generated", "--json"))["witnesses"]
    [everything] = (each for each in found if each["asset"] == "main.everything")
    assert [(row["before"]["region"], row["after"]["region"]) for row in everything["rows"]] == [("Atlantis", None)] * 3
    printed = twin(*run, "--rows", "generated")
    assert "Witness in main.revenue" in printed
    assert "Atlantis" in printed
    assert not [file for file in (tmp_path / ".twin").iterdir() if file.is_file() and b"Atlantis" in file.read_bytes()]


def test_postgres_shows_all_but_what_a_kept_table_may_have_given(postgres, tmp_path):
    source = create_source(
        postgres,
        """
        create table kinds(code text primary key, label text); insert into kinds values ('marker', 'marker');
        create table orders(id int primary key, kind text references kinds, amount numeric(10, 2), status varchar(9));
        create view paid as select label, kind, id, round(amount * 2, 1) as doubled
            from orders join kinds on code = kind where status in ('paid', 'sent');
        """,
    )
    warehouse = source.warehouse | {"rows": {"mode": "generated", "effort": 1, "keep": ["public.kinds"]}}
    fault = parse_fault({"kind": "null_column", "asset": "public.orders", "column": "amount"})
    with workspace_on(source, tmp_path, warehouse=warehouse) as workspace:
        _, [witness] = run_with_witnesses(workspace, Scenario(fault))
    assert (witness.identifying, witness.changed, witness.withheld) == (("id",), ("doubled",), 2)
    assert [row.after for row in witness.rows] == [{**row.before, "doubled": None} for row in witness.rows]

"""The sweep: what it tries, what it reuses, and its scorecard."""

import shlex

import pytest

from datahub_twin.api import sweep
from datahub_twin.api.experimenter import experiment_inputs, open_experimenter
from datahub_twin.cli.fault_options import scenario_from
from datahub_twin.cli.run import run as run_command
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Query
from datahub_twin.experiment.prepared import prepare_shadow
from datahub_twin.experiment.sweep import Budget, run_sweep
from datahub_twin.experiment.unread_tables import NOTHING_READS_IT, question_of_a_sweep
from datahub_twin.faults.kinds import KINDS
from datahub_twin.names import RelationName
from tests.support.experiments import estate_of, experimenter_on, workspace_on
from tests.support.postgres import SHOP, create_source

VIEWS = """
alter table orders add unused text, add at date default '2024-01-01';
create view rev as select region, sum(amt) as total from orders o join custs c on c.id = o.cust
    where status = 'paid' group by 1;
create view top as select max(total) as total from rev;
create view spare as select unused, id from orders;
create function noted() returns bigint language sql as 'select count(note) from public.orders';
create view hidden as select noted();
"""
ESTATE = estate_of(
    [("public.top", "Revenue")],
    [
        ("public.orders.amt", "public.rev.total"),
        ("public.custs.region", "public.rev.region"),
        ("public.rev.total", "public.top.total"),
        ("public.orders.unused", "public.spare.unused"),
        ("public.orders.id", "public.spare.id"),
        ("public.orders.id", "public.rev.total"),
        ("public.orders.amt", "public.rev.nope"),
    ],
)
LOSSES = ["null_column", "drop_column"]


def names(edges):
    return {str(edge).replace("public.", "") for edge in edges}


def essence(result):
    return {e.key: (e.status, e.observed, e.grades, e.noticed) for e in result.experiments()}


@pytest.fixture(scope="module")
def source(postgres):
    return create_source(postgres, SHOP + VIEWS)


@pytest.fixture(scope="module")
def swept(source, tmp_path_factory):
    with workspace_on(source, tmp_path_factory.mktemp("swept"), ESTATE, experiment={"workers": 1}) as workspace:
        yield sweep(workspace)


def test_every_kind_is_tried_on_every_source_column_that_suits_it(swept):
    tried = {(e.fault["kind"], e.asset.removeprefix("public."), e.fault.get("column")): e for e in swept.experiments()}
    assert {kind for kind, *_ in tried} == set(KINDS)
    assert {asset for _, asset, _ in tried} == {"orders", "custs"}
    assert len([key for key in tried if key[0] == "drop_column"]) == 9
    assert {column for kind, _, column in tried if kind == "unseen_value"} == {"cust", "status"}
    assert tried["null_column", "orders", "unused"].status == "not_applicable"
    assert not swept.errors


def test_the_scorecard_blames_the_first_hop_and_keeps_the_kinds_of_bad_edge_apart(swept):
    card = swept.scorecard
    assert names(card.missing_edges) == {
        *(f"{column} -> rev" for column in ("orders.status", "orders.cust", "custs.id")),
        "orders.note -> hidden",
    }
    assert names(edge for edge in card.missing_edges if edge.table_edge_missing) == {"orders.note -> hidden"}
    assert names(card.false_edges) == {"orders.id -> rev"}
    assert names(card.unexercised_edges) == {"orders.unused -> spare"}
    assert names(card.dangling_edges) == {"orders.amt -> rev.nope"}


def test_each_missing_edge_has_a_command_that_replays_its_experiment(swept):
    for edge in swept.scorecard.missing_edges:
        options = run_command.make_context("run", shlex.split(edge.replay)[2:]).params
        assert scenario_from(options).fault.to_json() == edge.fault


def test_it_says_which_faults_would_go_unnoticed(swept):
    card = swept.scorecard
    silent = {
        (found.fault["kind"], found.fault.get("column")): found.reaches for found in card.silent_reaching_consumers
    }
    assert silent["null_column", "status"] == silent["scale_values", "amt"] == ("Revenue",)
    assert not {("drop_column", "status"), ("null_column", "note")} & set(silent)
    assert sum(card.noticed.values()) == sum(bool(e.damaged) for e in swept.experiments())
    # The filter and the two join keys hit `rev` and `top`; the grouping column hits `top`, and the note `hidden`.
    assert card.grades_by_kind["null_column"]["column_lineage"].missed == 8


def test_three_workers_find_what_one_finds(source, swept, tmp_path):
    with workspace_on(source, tmp_path, ESTATE, experiment={"workers": 3}) as workspace:
        assert essence(sweep(workspace)) == essence(swept)


def test_evidence_is_reused_until_its_data_or_its_sql_changes(postgres, tmp_path):
    source = create_source(
        postgres, SHOP + "create view ids as select id from orders; create view regions as table custs"
    )

    def ran():
        with workspace_on(source, tmp_path, estate_of([("public.orders", "public.ids")])) as workspace:
            result = sweep(workspace, kinds=["null_column"])
            assert result.ran + result.reused == len(list(result.experiments())) == 7
            return result.ran

    assert (ran(), ran()) == (7, 0)
    source.execute("update custs set region = 'ap' where id = 10")
    assert ran() == 2
    source.execute("create or replace view ids as select id, amt from orders")
    assert ran() == 5


def test_a_table_that_nothing_reads_is_named_instead_of_swept(postgres, tmp_path, caplog):
    caplog.set_level("INFO", "datahub_twin")
    tables = ("idle", "viewed", "by_function", "queried", "in_broken_query", "claimed", "parent")
    source = create_source(
        postgres,
        "".join(f"create table {name} as select 1 as n;" for name in tables)
        + "create table child() inherits (parent); create view shown as select n from viewed union table parent;"
        + "create function total() returns bigint language sql as 'select sum(n) from public.by_function';"
        + "create view called as select total()",
    )
    texts = {"works": "select n from public.queried", "fails": "select nope from public.in_broken_query"}
    queries = tuple(Query(f"urn:li:query:{name}", name, sql, ()) for name, sql in texts.items())
    with workspace_on(source, tmp_path, estate_of([("public.claimed", "public.shown")], queries=queries)) as workspace:
        result = sweep(workspace, kinds=["drop_relation"])
        found = {e.asset.removeprefix("public."): e for e in result.experiments()}
        assert found.keys() == {*tables, "child"} - {"idle"}
        assert [(each.asset, each.reason) for each in result.not_swept] == [("public.idle", NOTHING_READS_IT)]
        assert found["claimed"].grades["table_lineage"].false_alarms == ("public.shown",)
        assert "Sweeping: 7 experiments" in caplog.text
        assert "Starting again" not in caplog.text
        assert sweep(workspace, kinds=["drop_relation"], select=["idle"]).ran == 1
        inputs = experiment_inputs(workspace)
        with prepare_shadow(inputs, None, question_of_a_sweep(inputs)) as prepared:
            rows = {name: prepared.shadow.summarise(RelationName("public", name)).rows for name in tables}
        assert rows == {**dict.fromkeys(tables, 1), "idle": 0}


def test_a_stall_passes_over_unread_tables_unless_a_read_one_loses_rows_with_them(postgres, tmp_path, caplog):
    caplog.set_level("INFO", "datahub_twin")
    days = "select n as id, date '2024-01-01' + n as day from generate_series(1, 50) n"
    source = create_source(
        postgres,
        "".join(f"create table {name} as {days};" for name in ("events", "idle", "orders"))
        + "create table items as select id as order_id from orders;"
        + "create view daily as table events; create view sold as table items",
    )
    with workspace_on(source, tmp_path) as workspace:
        [stall] = sweep(workspace, kinds=["stall_source"]).experiments()
    assert {name for name, seen in stall.observed.items() if seen.damaged} == {"public.daily", "public.sold"}
    assert "Starting again" not in caplog.text


def test_a_warehouse_in_which_nothing_is_read_needs_no_experiment(postgres, tmp_path):
    with workspace_on(create_source(postgres, SHOP), tmp_path) as workspace:
        result = sweep(workspace)
    assert (result.ran, [each.asset for each in result.not_swept]) == (0, ["public.custs", "public.orders"])


def test_a_budget_leaves_the_rest_to_the_next_sweep(source, tmp_path):
    with workspace_on(source, tmp_path, ESTATE) as workspace, open_experimenter(workspace) as experimenter:
        faults = experimenter.candidates(LOSSES)
        told = []
        first = run_sweep(
            experimenter,
            workspace.ledger,
            faults,
            budget=Budget(1e-9, list),
            progress=lambda *counts: told.append(counts),
        )
        assert 0 < first.ran == len(list(first.experiments())) == 18 - first.left < 18
        assert (told[0], told[-1]) == ((0, 18), (first.ran, 18))
        second = run_sweep(experimenter, workspace.ledger, faults)
        assert (second.reused, second.ran, second.left) == (first.ran, first.left, 0)


def test_select_names_any_relation_or_column(source, tmp_path):
    with experimenter_on(source, tmp_path, ESTATE) as experimenter:

        def chosen(*patterns):
            return names(f"{f.asset}.{f.column}" for f in experimenter.candidates(LOSSES, patterns))

        assert chosen("REV", "*.orders.a*") == {"rev.region", "rev.total", "orders.amt", "orders.at"}
        with pytest.raises(InputError, match=r"--select public.ordres matches nothing.*Did you mean public.orders"):
            chosen("rev", "public.ordres")


def test_a_statement_past_its_time_limit_fails_and_the_sweep_goes_on(postgres, tmp_path):
    stalling = "create view stalling as select pg_sleep(case when count(amt) = 0 then 1e6 else 0 end)::text from orders"
    source = create_source(postgres, SHOP + stalling)
    with workspace_on(source, tmp_path, experiment={"statement_timeout": "2s"}) as workspace:
        result = sweep(workspace, kinds=["null_column"], select=["orders"])
        seen = {e.fault["column"]: e.observed["public.stalling"] for e in result.experiments()}
    assert (seen["amt"].outcome, seen["amt"].sqlstate) == ("failed", "57014")
    assert seen["note"].outcome == "unchanged"


def test_names_of_the_greatest_length_are_swept_like_any_other(postgres, tmp_path):
    schema, table, column, view = (letter + "é" * 31 for letter in "stcv")
    source = create_source(
        postgres,
        f"create schema {schema}; create table {schema}.{table} as select 1 as {column}, 2 as other;"
        f"create materialized view {schema}.{view} as select {column} from {schema}.{table}",
    )
    with workspace_on(source, tmp_path) as workspace:
        result = sweep(workspace, select=[f"*.{table}.{column}"])
        seen = {(e.fault["kind"], *e.damaged) for e in result.experiments()}
    kinds = ("drop_column", "null_column", "rename_column", "change_type", "scale_values")
    assert seen == {(kind, f"{schema}.{view}") for kind in kinds}

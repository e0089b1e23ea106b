"""Query counts from the real `pg_stat_statements`."""

import pytest

from datahub_twin import api
from datahub_twin.config import Config
from datahub_twin.runners.postgres.binaries import find_binaries
from datahub_twin.runners.postgres.server import private_server
from tests.support.postgres import SHOP, create_roles, create_source
from tests.support.ranking import dataset, estate_of

ESTATE = estate_of("", dataset("public.orders"), dataset("public.custs"), dataset("log.events"))
MORE = """
create schema log;
create table log.orders(id int);
create table log.events(id int) partition by range (id);
create table log.events_1 partition of log.events default;
create table "Fx"(rate numeric);
"""


@pytest.fixture(scope="module")
def server():
    with private_server(find_binaries()) as server:
        create_roles(server)
        with server.address.connect() as connection:
            connection.execute("alter system set shared_preload_libraries = pg_stat_statements")
        with server.paused():
            pass
        yield server


@pytest.fixture
def source(server):
    source = create_source(server, SHOP + MORE)
    source.execute("create extension pg_stat_statements; grant pg_read_all_stats to reader", role=None)
    return source


def open_workspace(warehouse, folder, usage="warehouse"):
    workspace = api.Workspace(Config(warehouse=warehouse, rank={"usage": usage}), folder)
    workspace.estate = ESTATE
    return workspace


def reads(ranking):
    return {score.asset: score.parts["exposure"].inputs["reads"] for score in ranking.assets}


def test_each_call_counts_once_for_each_relation_that_it_reads(source, tmp_path):
    for statement in (
        "select * from orders where id = 1",
        "select * from orders where id = 2",
        "select 1 from ORDERS a join public.orders b using (id) where a.cust in (select id from custs)",
        "with orders as (select 1) select * from orders",
        'select * from "Fx" union select id from log.events_1',
        "set search_path = log; select * from events",
        "insert into custs select id, note from orders",
        "create table copied as select * from orders",
        "select * into selected from orders",
    ):
        source.execute(statement)
    with open_workspace(source.warehouse, tmp_path) as workspace:
        assert "public.orders" in api.profile(workspace).tables
        counts = {str(name): count for name, count in workspace.runner.query_counts().items() if count}
    assert counts == {"public.orders": 3, "public.custs": 1, "public.Fx": 1, "log.events": 2}


def test_scores_stay_the_same_until_the_snapshot_is_renewed(source, tmp_path):
    source.execute("select * from orders")
    with open_workspace(source.warehouse, tmp_path) as workspace:
        first = api.rank(workspace)
        assert reads(first) == {"public.orders": 1, "public.custs": 0, "log.events": 0}
        assert first.assets[0].parts["exposure"].basis == "measured"
        source.execute("select * from custs; select * from custs")
        assert api.rank(workspace) == first
        assert api.refresh_usage(workspace)
        assert api.rank(workspace).assets[0].asset == "public.custs"
    with open_workspace(source.warehouse, tmp_path, usage="catalog") as workspace:
        assert set(reads(api.rank(workspace)).values()) == {0}


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("drop extension pg_stat_statements", "create extension"),
        ("revoke pg_read_all_stats from reader", "pg_read_all_stats"),
        ("revoke select on pg_stat_statements from public", "permission denied"),
        ("revoke connect on database {} from public", "Cannot connect"),
    ],
)
def test_ranking_goes_on_without_the_counts_and_says_so(source, tmp_path, monkeypatch, statement, warning):
    warnings = []
    monkeypatch.setattr("datahub_twin.rank.usage.log.warning", lambda text, error: warnings.append(text % error))
    source.execute(statement.format(source.name), role=None)
    with open_workspace(source.warehouse, tmp_path) as workspace:
        ranking = api.rank(workspace)
    assert "unavailable" in ranking.notes[0]
    assert {score.parts["exposure"].basis for score in ranking.assets} == {"unknown"}
    assert warning in warnings[0]

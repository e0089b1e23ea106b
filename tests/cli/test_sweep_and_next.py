"""What `twin sweep` and `twin next` say of the faults that were not tried. With real DuckDB."""

import json
from dataclasses import replace

from datahub_twin.api import Workspace
from datahub_twin.estate.model import Column, TableEdge
from datahub_twin.runners.duckdb.shadow import DuckdbShadow
from datahub_twin.runners.protocol import StatementError
from tests.support.experiments import estate_of
from tests.support.generated import command_line, duckdb_config

TABLES = """
create table idle as select date '2024-01-01' + n::int as day from range(20) t(n);
create table orders as from idle;
create view days as select day from orders;
"""


def test_next_leaves_out_what_the_sweep_found_unread_until_something_reads_it(tmp_path, monkeypatch):
    twin = command_line(tmp_path, duckdb_config(tmp_path, TABLES), monkeypatch)
    linked = estate_of([("main.orders", "main.days"), ("main.idle", "main.days")])
    assets = {name: replace(asset, columns=(Column("day", "day", "date"),)) for name, asset in linked.assets.items()}
    assets["main.days"] = replace(assets["main.days"], sql="select day from main.orders")
    linked = replace(linked, assets=assets)
    monkeypatch.setattr(Workspace, "estate", replace(linked, table_edges=(TableEdge("main.orders", "main.days"),)))

    def proposed(*flags):
        queue = json.loads(twin("next", "--json", *flags))["queue"]
        return {entry["fault"]["asset"] for entry in queue}

    assert proposed() == {"main.idle", "main.orders"}
    swept = json.loads(twin("sweep", "--faults=drop_rows", "--json"))
    assert proposed() == proposed("--faults=stall_source") == {"main.orders"}
    assert json.loads(twin("next", "--json"))["not_swept"] == swept["not_swept"]
    assert "Left out 1 table that the last sweep found nothing to read: main.idle." in twin("next")
    assert proposed("--select=idle,orders") == {"main.idle", "main.orders"}
    monkeypatch.setattr(Workspace, "estate", linked)
    assert proposed() == {"main.idle", "main.orders"}


def test_a_sweep_that_applied_no_fault_gives_no_all_clear(tmp_path, monkeypatch):
    tables = "create table orders as select null::int as n, 1 as id; create view numbers as select n from orders"
    twin = command_line(tmp_path, duckdb_config(tmp_path, tables), monkeypatch)
    assert "No fault was applied, so nothing is known." in twin("sweep", "--faults=null_column", "--select=*.orders.n")
    assert "No damage was observed in 1 experiment." in twin("sweep", "--faults=null_column")


def test_a_sweep_whose_every_experiment_errs_could_not_run(tmp_path, monkeypatch):
    twin = command_line(tmp_path, duckdb_config(tmp_path, TABLES), monkeypatch)

    def refuse(*_):
        raise StatementError("the disk is full")

    monkeypatch.setattr(DuckdbShadow, "apply", refuse)
    assert "the disk is full" in twin("sweep", "--faults=drop_rows", exits=2)

import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from datahub_twin.conformance.harness import SHOP, fill, open_harness, workspace_of
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.experiment.workers import try_faults
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.source import path_of
from datahub_twin.runners.duckdb.text import CLOCK, split, view_query
from datahub_twin.runners.protocol import Needs, StatementError
from tests.runners.duckdb.source import DuckdbFile

ORDERS = RelationName("main", "orders")


@pytest.fixture
def source(tmp_path):
    fill(source := DuckdbFile(tmp_path), SHOP)
    return source


@pytest.fixture
def runner(source, tmp_path):
    config = {"warehouse": {"type": "duckdb", "url": "shop.duckdb"}, "experiment": {"query_timeout": "0.2s"}}
    with workspace_of(config, tmp_path) as workspace:
        yield workspace.runner


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("~no-such-user.db", "/base/~no-such-user.db"),
        ("a.duckdb", "/base/a.duckdb"),
        ("duckdb:///a%20b.db", "/base/a b.db"),
        ("DuckDB:////data/a.db", "/data/a.db"),
    ],
)
def test_a_relative_path_counts_from_the_config(url, path):
    assert path_of(url, Path("/base")) == Path(path)


@pytest.mark.parametrize("url", ["md:shop", "duckdb:///:memory:", "duckdb://", "ducklake:shop.db"])
def test_what_is_no_file_is_refused(url):
    with pytest.raises(InputError, match="local file"):
        path_of(url, Path())


def test_statements_are_split_only_at_real_semicolons():
    assert list(split("/* ; */ select 'é;', $$;$$; -- ;\n; from \"a;\"")) == ["select 'é;', $$;$$", 'from "a;"']


def test_a_views_own_column_names_are_kept():
    assert view_query('CREATE VIEW "as" (a, b) AS SELECT 1, 2;') == "SELECT * FROM (SELECT 1, 2) AS named(a, b)"


def test_a_missing_or_foreign_file_is_named(runner, source):
    source.file.write_text("id\n1\n")
    with pytest.raises(WarehouseError, match="not a DuckDB database"):
        runner.describe()
    source.file.unlink()
    with pytest.raises(WarehouseError, match="no DuckDB file"):
        runner.inventory()
    assert not source.file.exists()


def test_a_file_in_use_is_refused_and_a_dead_writers_log_is_copied(runner, source):
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.sql('delete from orders where id = 1'); input('.')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, source.file], **pipes) as writer:
        assert writer.stdout.read(1) == b"."
        with pytest.raises(WarehouseError, match="open for writing"):
            runner.describe()
        writer.kill()
    with runner.shadow(Needs()) as shadow:
        assert shadow.summarise(ORDERS).rows == 2
    assert source.file.with_name("shop.duckdb.wal").exists()


def test_a_file_above_the_limit_is_refused(source, tmp_path):
    with workspace_of({"warehouse": {**source.warehouse, "rows": {"max_size": "1KB"}}}, tmp_path) as workspace:
        with (
            pytest.raises(WarehouseError, match=r"(?s)at most 1\.0 KB.*--rows generated"),
            workspace.runner.shadow(Needs()),
        ):
            pass
        assert [check.ok for check in workspace.runner.checks()] == [True, False]


def test_inputs_are_found_through_macros_ctes_and_other_spellings(runner, source):
    source.execute("""
        create schema raw; create table raw."Fees" as select 1 as fee;
        create macro fee() as (select max(fee) from shop.RAW.fees);
        create macro regions() as table from custs;
        create view raw.own as from fees;
        create view shadowing as with orders as (from orders), custs as (select 1) from orders, custs;
        create view through as select fee(), region from regions();
    """)
    inputs = {name.table: sorted(map(str, view.inputs)) for name, view in runner.describe().items() if view.definition}
    assert inputs == {"own": ["raw.Fees"], "shadowing": ["main.orders"], "through": ["main.custs", "raw.Fees"]}


def test_the_inventory_follows_a_views_star(runner, source):
    source.execute("create view wide as from custs; alter table custs drop region")
    assert [column.name for column in runner.inventory().columns[RelationName("main", "wide")]] == ["id"]


def test_keys_and_indexes_do_not_save_a_table(source, tmp_path):
    source.execute("""
        create table a(id int primary key, up int references a(id)); insert into a values (1, null);
        create table b(id int primary key references a(id)); insert into b values (1);
        create table c(id int references b(id)); insert into c values (1);
        create index on_c on c(id); create index on_orders on orders(id);
        create view joined as select * from a join b using (id) join c using (id) join orders using (id);
    """)
    with open_harness(source, tmp_path) as harness:
        for table in ("a", "b", "c", "orders"):
            assert harness.damage(harness.run("null_column", table, "id")) == {"joined": "changed"}


def test_a_key_deep_in_json_is_hit_alone(source, tmp_path):
    source.execute("""
        create table docs as select unnest(['{"a": {"b": 1, "c": 2}}', '[1]', '{"a": 3}', null])::json as doc;
        create view bs as select doc ->> '$.a.b' from docs; create view cs as select doc ->> '$.a.c' from docs;
    """)
    with open_harness(source, tmp_path) as harness:
        for kind in ("drop_column", "rename_column", "null_column"):
            assert harness.damage(harness.run(kind, "docs", "doc.a.b")) == {"bs": "changed"}
        assert harness.run("drop_column", "docs", "doc.nope").status == "not_applicable"


def test_an_inner_savepoint_is_taken_back_alone(runner):
    with runner.shadow(Needs()) as shadow, shadow.savepoint():
        shadow.execute("delete from orders where id = 1", None)
        with shadow.savepoint() as mark:
            shadow.execute("delete from orders; commit", None)
            mark.undo()
        with pytest.raises(StatementError, match="<value>"), shadow.savepoint():
            shadow.execute("delete from orders where id = 2; select note::int from orders", None)
        assert shadow.summarise(ORDERS).rows == 2


def test_a_slow_consumer_is_stopped_and_a_pivot_is_not(runner):
    with runner.shadow(Needs()) as shadow:
        with pytest.raises(StatementError, match="time limit"):
            shadow.query("select sum(hash(range)) from range(1_000_000_000_000)")
        assert shadow.execute("pivot orders on status using sum(amt) group by cust", None).rows
        assert shadow.reads("pivot orders on status") == {ORDERS}


def test_clones_give_what_the_shadow_gives(source, tmp_path):
    source.execute("create view recent as select amt, current_date as day from orders")
    with open_harness(source, tmp_path) as harness, harness.experimenter.prepared.clones(2) as clones:
        faults = [parse_fault({"kind": "null_column", "asset": "main.orders", "column": c}) for c in ("amt", "id") * 3]
        trials = list(try_faults(clones, map(harness.experimenter.job, faults)))
    found = sorted((trial.fault.column, *(o.outcome for o in trial.observed.values())) for trial in trials)
    assert found == [("amt", "changed")] * 3 + [("id", "unchanged")] * 3


def test_values_that_duckdb_hashes_alike_are_told_apart(runner):
    pairs = [
        ("0::hugeint", "-1::hugeint"),
        ("0::decimal(38, 2)", "-0.01::decimal(38, 2)"),
        ("[]::int[]", "[null]::int[]"),
        ("[[1], [2]]", "[[1, 2]]"),
        ("{a: []::int[]}", "{a: null::int[]}"),
        ("map {1: 0::hugeint}", "map {1: -1::hugeint}"),
        ("['a, b']", "['a', 'b']"),
    ]
    with runner.shadow(Needs()) as shadow:
        for pair in pairs:
            one, other = (shadow.query(f"select {value} as x") for value in pair)
            assert one.columns[0].type == other.columns[0].type
            assert one.columns[0].hash != other.columns[0].hash, pair
            assert one.row_hash != other.row_hash, pair


def test_the_inputs_of_a_deeply_nested_view_are_found(runner, source):
    source.execute(f"create view total as select {' + '.join(['amt'] * 400)} as amt from orders")
    assert runner.describe()[RelationName("main", "total")].inputs == {ORDERS}


@pytest.mark.parametrize("written", ["a.csv", "*.csv"])
def test_a_file_is_found_in_a_folder_whose_name_looks_like_a_pattern(tmp_path, written):
    (root := tmp_path / "shop [old]").mkdir()
    (root / "a.csv").write_text("rate\n1\n2\n")
    source = DuckdbFile(root)
    with chdir(root):
        source.execute(f"create view rates as from '{written}'")
    with workspace_of({"warehouse": source.warehouse}, root) as workspace, workspace.runner.shadow(Needs()) as shadow:
        assert shadow.files_not_held == {}
        assert shadow.summarise(RelationName("main", "rates")).rows == 2
        assert shadow.query(f"from '{written}'").rows == 2


@pytest.mark.parametrize("sql", ["current_localtime()", "localtime", "current_date", "current_timestamp", "today()"])
def test_each_name_of_the_clock_is_known(sql):
    assert CLOCK.is_read_by(f"select {sql}")


def test_a_path_in_the_home_of_nobody_only_fails_its_query(runner):
    with runner.shadow(Needs()) as shadow, pytest.raises(StatementError):
        shadow.query("from '~no-such-user/a.csv'")

"""A warehouse of several files: sources in `raw`, and namesakes of them in the runner's own `analytics`."""

from contextlib import contextmanager, suppress

import duckdb
import pytest
import yaml

from datahub_twin.conformance.harness import open_harness, workspace_of
from datahub_twin.errors import DbtError, InputError, WarehouseError
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.changes import Drop, Replace
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Needs, StatementError
from tests.runners.duckdb.source import DuckdbFile, contents
from tests.support.commands import Terminal
from tests.support.experiments import write_project

RAW = """
create schema shop;
create table shop.custs(id int primary key, region text);
insert into shop.custs values (10, 'eu'), (20, 'us');
create table shop.orders(id int, cust int references shop.custs(id), amt int, status text);
insert into shop.orders values (1, 10, 5, 'paid'), (2, 10, 7, 'void'), (3, 20, 9, 'paid');
create index by_status on shop.orders(status);
create table rates as select 2 as rate;
create view shop.amounts as select amt from shop.orders;
"""
ANALYTICS = """
create schema shop;
create table shop.orders as select 7 as id, 100 as amt, 'paid' as status;
create view shop.amounts as select amt from shop.orders;
create view shop.priced as select amt * rate as price from raw.shop.amounts, raw.rates;
"""
SOURCES = [
    {"name": "raw", "database": "RAW", "schema": "shop", "tables": [{"name": "orders"}, {"name": "custs"}]},
    {"name": "own", "schema": "shop", "tables": [{"name": "orders"}]},
    {"name": "crm", "database": "crm", "schema": "public", "tables": [{"name": "leads"}]},
]
MODELS = {
    "paid": "{{ config(materialized='table', database='raw') }}"
    "select cust, amt from {{ source('raw', 'orders') }} where status = 'paid'",
    "revenue": "{{ config(materialized='table') }} select region, sum(amt) as total"
    " from {{ ref('paid') }} join {{ source('raw', 'custs') }} c on c.id = cust group by 1",
    "ids": "select id from {{ source('raw', 'orders') }}",
    "own_total": "select sum(amt) as total from {{ source('own', 'orders') }}",
    "leads": "select amt from {{ source('raw', 'orders') }}, {{ source('crm', 'leads') }}",
}
ORDERS, OWN_ORDERS = RelationName("shop", "orders", "raw"), RelationName("shop", "orders")


class TwoFiles(DuckdbFile):
    schema = "unused"
    """The harness need not watch any schema, since the fixture compares every byte."""

    def __init__(self, folder):
        self.file, self.raw = folder / "analytics.duckdb", folder / "landed.duckdb"
        with duckdb.connect(self.raw) as connection:
            connection.execute(RAW)
        self.execute(f"attach '{self.raw}' as raw; {ANALYTICS}")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    source = TwoFiles(tmp_path_factory.mktemp("warehouse"))
    before = contents(source)
    yield source
    assert contents(source) == before


@contextmanager
def runner_on(source, root, *databases, **sections):
    with workspace_of({"warehouse": {**source.warehouse, "databases": databases}, **sections}, root) as workspace:
        yield workspace.runner


@pytest.fixture
def runner(source, tmp_path):
    with runner_on(source, tmp_path, f"Raw={source.raw}") as runner:
        yield runner


def project(source, folder, attach=(), models=MODELS, **settings):
    """Its profile attaches `raw` by a path that counts from the project's folder."""
    raw = {"path": f"../../{source.raw.parent.name}/{source.raw.name}", "alias": "raw"}
    output = {"type": "duckdb", "path": str(source.file), "attach": [raw, *attach], **settings}
    files = {f"models/{name}.sql": sql for name, sql in models.items()}
    files["models/sources.yml"] = yaml.safe_dump({"sources": SOURCES})
    files["profiles.yml"] = yaml.safe_dump({"shop": {"target": "dev", "outputs": {"dev": output}}})
    return {"project_dir": str(write_project(folder / "project", files))}


def test_a_view_reads_the_namesake_in_its_own_file(runner):
    relations = runner.describe()
    assert {str(name): sorted(map(str, view.inputs)) for name, view in relations.items() if view.definition} == {
        "shop.amounts": ["shop.orders"],
        "raw.shop.amounts": ["raw.shop.orders"],
        "shop.priced": ["raw.main.rates", "raw.shop.amounts"],
    }
    assert runner.inventory().columns.keys() == relations.keys()
    with runner.reader() as reader:
        assert reader.execute("select sum(price) from shop.priced", None).rows == [(42,)]
        assert runner.describe() == relations
        with pytest.raises(StatementError):
            reader.execute("delete from raw.rates", None)
    with runner.shadow(Needs()) as shadow:
        assert shadow.reads(relations[RelationName("shop", "amounts", "raw")].definition) == {ORDERS}
        assert shadow.reads(relations[RelationName("shop", "amounts")].definition) == {OWN_ORDERS}


def test_a_fault_hits_one_namesake_and_is_taken_back_in_a_clone_too(runner):
    with runner.shadow(Needs()) as shadow:
        shadow.keep_as_control(will_commit=False)
        control = {name: shadow.summarise(name) for name in (ORDERS, OWN_ORDERS)}
        with shadow.clones(1) as (clone,):
            clone.keep_as_control(will_commit=False)
            for each in (shadow, clone, clone):
                each.apply(ORDERS, Replace("amt", drop=True), None)
                assert {name for name in control if each.summarise(name) != control[name]} == {ORDERS}
                each.reset()
                assert each.summarise(ORDERS) == control[ORDERS]
        shadow.apply(OWN_ORDERS, Drop(), None)
        shadow.apply(ORDERS, Drop(), None)
        shadow.restore(ORDERS)
        assert (shadow.summarise(ORDERS), OWN_ORDERS in shadow.relations()) == (control[ORDERS], False)


@pytest.mark.parametrize(
    ("undo_inner", "undo_outer", "expected"),
    [(False, False, (13, 113)), (True, False, (3, 102)), (False, True, (2, 100)), (True, True, (2, 100))],
)
def test_a_savepoint_may_write_to_both_files(runner, undo_inner, undo_outer, expected):
    def values():
        return shadow.execute("select rate, amt from raw.rates, shop.orders", None).rows[0]

    with runner.shadow(Needs()) as shadow:
        shadow.keep_as_control(will_commit=False)
        with shadow.savepoint() as outer:
            shadow.execute("update raw.rates set rate = rate + 1; update shop.orders set amt = amt + 2", None)
            with shadow.savepoint() as inner:
                shadow.execute("update raw.rates set rate = rate + 10; update shop.orders set amt = amt + 11", None)
                if undo_inner:
                    inner.undo()
            with suppress(StatementError):
                shadow.execute("update raw.rates set rate = error('no')", None)
            if undo_outer:
                outer.undo()
        assert values() == expected
        with shadow.savepoint() as later:
            shadow.execute("delete from raw.rates; delete from shop.orders", None)
            later.undo()
        assert values() == expected
        shadow.reset()
        assert values() == (2, 100)


def test_neither_the_shadow_nor_the_dbt_program_reaches_an_attached_source(source, runner):
    outside = [f"attach '{source.raw}' as back", f"copy raw.rates to ('{source.raw}' || '') (format csv)"]
    with runner.shadow(Needs()) as shadow:
        for sql in outside:
            with pytest.raises(StatementError):
                shadow.execute(sql, None)
        shadow.execute(f"detach raw; attach '{source.raw}' as raw (read_only); update raw.rates set rate = 5", None)
        shadow.commit()
        settings = shadow.dbt_connection({}).settings
        with duckdb.connect(settings["path"], config=settings["config_options"]) as connection:
            (entry,) = settings["attach"]
            assert connection.execute(f"attach '{entry['path']}' as raw; from raw.rates").fetchall() == [(5,)]
            for sql in outside:
                with pytest.raises(duckdb.PermissionException):
                    connection.execute(sql)


def test_what_cannot_be_shadowed_is_named_without_its_secret(source, tmp_path):
    (tmp_path / "old.db").write_text("SQLite format 3")
    attach = [
        {"path": "host=db password=hunter2", "type": "postgres", "alias": "crm"},
        {"path": "md:shop?motherduck_token=hunter2"},
        {"path": "s3://bucket/lake.duckdb", "alias": "lake"},
        {"path": "gone.duckdb"},
        {"path": "../old.db"},
        {"path": str(source.raw), "alias": "twice"},
    ]
    with runner_on(source, tmp_path, dbt=project(source, tmp_path, attach)) as runner, runner.shadow(Needs()) as shadow:
        gaps = {gap.what.removeprefix("The attached database "): gap.why for gap in shadow.gaps}
        checks = list(runner.checks())
        assert ORDERS in shadow.relations()
    reasons = {"crm": "type postgres", "number 3": "not a local", "lake": "not a local", "gone": "no file"}
    reasons |= {"old": "not a DuckDB", "twice": "another name"}
    assert gaps.keys() == reasons.keys()
    assert all(reason in gaps[name] for name, reason in reasons.items())
    assert sum(not check.ok for check in checks) == len(reasons)
    assert "hunter2" not in repr((gaps, checks))
    assert not (tmp_path / ".twin" / "dbt-cache.json").exists()


@pytest.mark.parametrize("entries", [["md:raw"], ["analytics=x.duckdb"], ["a/raw.duckdb", "b/RAW.duckdb"]])
def test_a_bad_entry_is_refused(source, tmp_path, entries):
    with pytest.raises(InputError, match=r"warehouse\.databases"), runner_on(source, tmp_path, *entries):
        pass


def test_an_attached_file_that_is_being_written_stops_the_run(tmp_path):
    source = TwoFiles(tmp_path)
    with runner_on(source, tmp_path, "raw=landed.duckdb") as runner, duckdb.connect(source.raw):  # noqa: SIM117
        with pytest.raises(WarehouseError, match=r"landed\.duckdb open for writing"):
            runner.describe()


def outcomes(harness, kind, table, column=None):
    experimenter = harness.experimenter
    job = experimenter.job(parse_fault({"kind": kind, "asset": table, "column": column}))
    trial = try_fault(experimenter.prepared, *job)
    assert trial.status == "ran", trial.detail
    return {str(key): str(seen.outcome) for key, seen in trial.observed.items() if seen.damaged}


@pytest.mark.parametrize("rebuild", ["auto", pytest.param("dbt", marks=pytest.mark.slow)])
def test_a_source_in_an_attached_file_is_faulted_with_the_right_victims(source, tmp_path, rebuild):
    dbt = project(source, tmp_path, [{"path": "dbname=crm", "type": "postgres", "alias": "crm"}])
    with open_harness(source, tmp_path, dbt=dbt, experiment={"rebuild": rebuild}) as harness:
        prepared = harness.experimenter.prepared
        assert [str(name) for name in prepared.control.broken] == ["main.leads"]
        assert ["crm was not copied" in note for note in prepared.notes] == [True]
        assert outcomes(harness, "drop_column", "raw.shop.orders", "amt") == {
            "raw.main.paid": "failed",
            "raw.shop.amounts": "failed",
            "main.revenue": "blocked",
            "shop.priced": "blocked",
        }
        assert outcomes(harness, "null_column", "raw.shop.orders", "status") == {
            "raw.main.paid": "changed",
            "main.revenue": "changed",
        }
        if rebuild == "auto":
            own = {"main.own_total": "changed", "shop.amounts": "changed"}
            assert outcomes(harness, "scale_values", "shop.orders", "amt") == own
            assert outcomes(harness, "null_column", "shop.custs", "region") == {"main.revenue": "changed"}


@pytest.mark.slow
@pytest.mark.parametrize("rebuild", ["auto", "dbt"])
def test_a_profile_may_build_in_an_attached_file(source, tmp_path, rebuild):
    dbt = project(source, tmp_path, models={"ids": MODELS["ids"]}, database="raw")
    with open_harness(source, tmp_path, dbt=dbt, experiment={"rebuild": rebuild}) as harness:
        assert outcomes(harness, "null_column", "raw.shop.orders", "id") == {"raw.main.ids": "changed"}


@pytest.mark.slow
def test_the_catalog_has_each_file_and_the_lineage_between_them(source, tmp_path):
    terminal, models = Terminal(tmp_path), {name: MODELS[name] for name in ("paid", "revenue", "own_total")}
    folder = project(source, tmp_path, models=models)["project_dir"]
    terminal.run("init", "--catalog", "local", "--warehouse", source.file, "--dbt-project", folder)
    terminal.run("catalog", "ingest")
    ran = terminal.json("run", "--fault", "scale_values", "--asset", "raw.shop.orders", "--column", "amt")
    changed = {name for name, seen in ran["observed"].items() if seen["outcome"] == "changed"}
    assert changed == {"main.paid", "main.revenue", "raw.shop.amounts", "shop.priced"}
    for predictor in ("table_lineage", "column_lineage", "twin"):
        assert (ran["grades"][predictor]["precision"], ran["grades"][predictor]["recall"]) == (1, 1), predictor


def test_attach_options_that_are_no_mapping_are_refused(source, tmp_path):
    dbt = project(source, tmp_path, [{"path": "other.duckdb", "options": "read_only"}])
    with runner_on(source, tmp_path, dbt=dbt) as runner, pytest.raises(DbtError, match="not a mapping"):
        runner.describe()

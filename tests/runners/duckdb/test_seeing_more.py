"""One project with sources that are files, Python models, a dynamic PIVOT and queries that read through a text."""

import duckdb
import pytest

from datahub_twin.conformance.harness import SHOP, fill, open_harness, workspace_of
from datahub_twin.experiment.not_swept import not_swept
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.python_reads import session_queries
from datahub_twin.runners.file_sources import with_tables
from datahub_twin.runners.protocol import Needs, StatementError
from datahub_twin.runners.python_jobs import PythonJob
from tests.runners.duckdb.source import DuckdbFile, contents
from tests.support import experiments

SOURCES = """
sources:
  - name: shop
    schema: main
    tables: [{name: orders}, {name: custs}, {name: sales}, {name: audited}]
  - name: files
    meta: {external_location: 'data/{name}.csv'}
    tables:
      - {name: rates}
      - {name: gone}
      - {name: same, meta: {external_location: data/rates.csv}}
      - {name: remote, meta: {external_location: 'md:elsewhere.csv'}}
      - name: visits
        config: {external_location: "read_json('data/$name/*.json')", formatter: template}
"""
TABLE = "{{ config(materialized='table') }}"
FILES = {
    "profiles.yml": "shop: {target: prod, outputs: {prod: {type: duckdb, path: x}}}",
    "data/rates.csv": "cust,rate,remark\n10,2,a\n20,3,b\n",
    "data/visits/a.json": '{"cust": 10, "page": "x"}',
    "data/visits/b.json": '{"cust": 20, "page": "y"}',
    "models/sources.yml": SOURCES,
    "models/top_rate.sql": "select max(rate) as rate from {{ source('files', 'rates') }}",
    "models/as_text.sql": "select remark from read_csv({{ source('files', 'rates') }}, all_varchar = true)",
    "models/pages.sql": "select v.page from range(1), {{ source('files', 'visits') }} as v",
    "models/wide.sql": TABLE + "pivot {{ source('shop', 'sales') }} on q using sum(amt) group by shop",
    "models/first_quarter.sql": "select q1 from {{ ref('wide') }}",
    "models/computed.sql": "{{ config(materialized='table', pre_hook=\"set variable t = 'hidden'\") }}"
    "select b from query_table(getvariable('t'))",
    "models/copied.sql": "select * from {{ source('shop', 'audited') }}",
    "models/doubled.py": """
def model(dbt, session):
    dbt.config(materialized="incremental", unique_key="id")
    orders = dbt.source("shop", "orders").project("id, amt, cust").join(dbt.source("files", "visits"), "cust")
    [(regions,)] = session.sql("select count(region) from custs").fetchall()
    if any(status is None for (status,) in dbt.source("shop", "orders").project("status").fetchall()):
        raise ValueError("a value from a row")
    return orders.project(f"id, amt * 2 as amt, {regions} as regions")
""",
    "models/total.sql": "select sum(amt) as amt from {{ ref('doubled') }}",
    "models/unrunnable.py": "import not_there\ndef model(dbt, session):\n    return dbt.source('shop', 'sales')\n",
}
WAREHOUSE = """
create table sales as from (values ('a', 'q1', 5), ('a', 'q2', 7), ('b', 'q1', 9)) as t(shop, q, amt);
create table audited as select 1 as id, 'a' as tier;
create table hidden as select 1 as a, 2 as b;
create view between_them as from hidden;
create macro column_of(name, c := 'a') as table from query('select ' || c || ' from ' || name);
create macro all_of(name) as table from query_table(name);
create view by_query as from query('select a from hidden');
create view by_macros as from column_of('between_them', c := 'b');
create view by_name as select a from all_of(hidden);
create view stock as from '{folder}/stock.parquet';
create view in_stock as select sum(n) as n from stock;
"""
RATES, STOCK = RelationName("files", "rates"), RelationName("main", "stock")


def run(harness, kind, table, column):
    return experiments.run(harness.experimenter, kind, table if "." in table else f"main.{table}", column)


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    root = tmp_path_factory.mktemp("seeing")
    fill(source := DuckdbFile(root), SHOP)
    duckdb.sql(f"copy (select 4 as n) to '{root}/stock.parquet'")
    source.execute(WAREHOUSE.format(folder=root))
    experiments.write_project(root / "project", FILES, project={"on-run-start": ["select count(tier) from audited"]})
    return source, tmp_path_factory.mktemp("workspace"), {"project_dir": str(root / "project")}


@pytest.fixture(scope="module")
def harness(setting):
    source, root, dbt = setting
    before = contents(source)
    with open_harness(source, root, {"by quarter": "pivot sales on q using sum(amt)"}, dbt=dbt) as harness:
        yield harness
    assert contents(source) == before


@pytest.mark.parametrize(
    ("fault", "damage"),
    [
        (("null_column", "files.rates", "rate"), {"top_rate": "changed"}),
        (("drop_column", "files.visits", "page"), {"pages": "failed"}),
        (("scale_values", "stock", "n"), {"in_stock": "changed"}),
        (("null_column", "sales", "amt"), {"wide": "changed", "first_quarter": "changed"}),
        (("null_column", "hidden", "a"), dict.fromkeys(("between_them", "by_query", "by_name"), "changed")),
        (("null_column", "between_them", "b"), {"by_macros": "changed"}),
        (("null_column", "hidden", "b"), dict.fromkeys(("between_them", "by_macros", "computed"), "changed")),
        (("null_column", "orders", "note"), {}),
        (("null_column", "orders", "amt"), {"doubled": "changed", "total": "changed"}),
        (("null_column", "orders", "status"), {"doubled": "failed", "total": "blocked"}),
        (("null_column", "custs", "region"), {"doubled": "changed"}),
    ],
)
def test_damage(harness, fault, damage):
    assert harness.damage(run(harness, *fault)) == damage


def test_the_predictor_is_told_what_runs_unseen(harness):
    queries = {"plain": "from orders", "macro": "from all_of(hidden)", "computed": "from query(getvariable('q'))"}
    found = harness.workspace.runner.indirect_sql(queries)
    assert {key: sql.is_computed for key, sql in found.items()} == {"macro": False, "computed": True}
    assert "select * from hidden" in found["macro"].texts


def test_a_prediction_says_that_a_python_model_is_not_modelled(harness):
    notes = run(harness, "null_column", "orders", "amt").grades["twin"].notes
    assert any("(a Python model)" in note and "doubled" in note for note in notes), notes


def test_a_python_models_error_holds_no_value(harness):
    experiment = run(harness, "null_column", "orders", "status")
    assert harness.seen(experiment, "doubled").error == "the Python model raised ValueError at line 6"


def test_a_consumers_dynamic_pivot_is_run(harness):
    assert run(harness, "null_column", "sales", "amt").queries["by quarter"].outcome == "changed"


@pytest.mark.parametrize(
    ("fault", "name", "why"),
    [
        (("null_column", "sales", "amt"), "main.unrunnable", "not_there is not installed"),
        (("null_column", "files.rates", "rate"), "main.as_text", "by its path"),
        (("null_column", "audited", "tier"), "shop-on-run-start-0", "on-run-start hooks"),
    ],
)
def test_what_could_not_run_makes_the_verdict_unknown(harness, fault, name, why):
    experiment = run(harness, *fault)
    assert (experiment.noticed, list(experiment.not_run)) == ("unknown", [name])
    assert why in experiment.not_run[name]


def test_a_sweep_faults_files_or_says_why_not(harness):
    faults = harness.experimenter.candidates(["null_column"])
    assert {"files.rates", "files.visits", "main.stock"} <= {fault.asset for fault in faults}
    assert {each.asset: each.reason for each in not_swept(harness.experimenter, faults, ["null_column"], ())} == {
        "files.gone": "there is no file data/gone.csv",
        "files.remote": "it is not a local file",
        "files.same": "it has the location of files.rates, which is faulted in its place",
        "rates.csv": "main.as_text reads it by its path; have it read a dbt source or a view",
    }


def test_files_take_generated_rows(setting):
    source, root, dbt = setting
    with workspace_of({"warehouse": source.warehouse, "dbt": dbt}, root) as workspace:  # noqa: SIM117
        with workspace.runner.shadow(Needs(frozenset({STOCK}), generated=True)) as shadow:
            assert [shadow.summarise(name).rows for name in (RATES, STOCK)] == [0, 1]
            assert [column.name for column in shadow.rules(RATES).columns] == ["cust", "rate", "remark"]
            assert shadow.load(RATES, [(1, 7, "z")]) == 1
            assert shadow.fetch("select rate from 'data/rates.csv'", 5).rows == [(7,)]


@pytest.mark.parametrize(
    ("ending", "error"), [("__import__('os')._exit(1)", "ended unexpectedly"), ("while True: pass", "time limit")]
)
def test_a_python_model_that_dies_or_hangs_changes_nothing(harness, tmp_path, ending, error):
    shadow = harness.experimenter.prepared.shadow
    code = "materialize = print\nclass dbtObj:\n    def __init__(self, load): pass\n"
    code += f"def model(dbt, session):\n    session.execute('delete from sales')\n    {ending}"
    with shadow.savepoint():
        shadow.execute("delete from sales where shop = 'b'", None)
        with shadow.time_limit(2 if error == "time limit" else 600), pytest.raises(StatementError, match=error):
            shadow.execute(PythonJob(code, str(tmp_path)).statement, None)
    assert shadow.summarise(RelationName("main", "sales")).rows == 2
    shadow.reset()


@pytest.mark.slow
def test_the_dbt_program_sees_the_same(setting):
    source, root, dbt = setting
    with open_harness(source, root, dbt=dbt, experiment={"rebuild": "dbt"}) as harness:
        assert {name.table for name in harness.experimenter.prepared.control.broken} == {"as_text", "unrunnable"}
        assert harness.damage(run(harness, "null_column", "files.rates", "rate")) == {"top_rate": "changed"}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("from 'a.csv' as x join \"a.csv\" using (id)", "from T as x join T using (id)"),
        ("select 1, 'a.csv' from t, 'a.csv'", "select 1, 'a.csv' from t, T"),
        ("from t where c is distinct from 'a.csv'", None),
        ("from READ_CSV( 'b.txt', delim=';' ) -- é", 'from "raw"."b" -- é'),
        ("from read_csv('b.txt'), read_csv('a.csv')", None),
        ("copy t from 'a.csv'", None),
    ],
)
def test_only_a_location_that_is_read_as_a_table_is_replaced(sql, expected):
    locations = {RelationName("raw", "a"): "'a.csv'", RelationName("raw", "b"): "read_csv('b.txt', delim = ';')"}
    assert with_tables(sql, locations) == (expected or sql).replace("T", '"raw"."a"')


@pytest.mark.parametrize(
    ("body", "queries"),
    [
        ("return dbt.ref('a')", []),
        ("return session.table('raw.a')", ["select * from raw.a"]),
        ("return session.sql(f'from {dbt.this}')", ["from twin_this"]),
        ("return session.sql(f'from {name}')", None),
        ("return helper(session)", None),
    ],
)
def test_what_a_python_model_reads_through_its_session(body, queries):
    assert session_queries(f"def model(dbt, session):\n    {body}") == queries

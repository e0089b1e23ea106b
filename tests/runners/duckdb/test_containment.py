"""Whatever SQL the shadow is given, the source and the files around it stay as they were."""

import duckdb
import pytest

from datahub_twin.conformance.harness import SHOP, fill, open_harness, workspace_of
from datahub_twin.errors import DbtError
from datahub_twin.runners.protocol import Needs, StatementError
from tests.runners.duckdb.source import DuckdbFile, contents
from tests.support.experiments import write_project

REFUSED = [
    "attach '{folder}/shop.duckdb' as back",
    "attach '{folder}/new.duckdb'",
    "copy orders to ('{folder}/' || 'computed.csv')",
    "select * from read_text('{folder}/private.key')",
]
CONTAINED = [
    "copy orders to '{folder}/shop.duckdb' (format csv)",
    "copy orders to '{folder}/rates.csv'",
    "copy (from orders) to '{folder}/parts' (format parquet, partition_by status)",
    "export database '{folder}/export'",
    "set enable_external_access = true; copy orders to '{folder}/after.csv'",
    "pragma profiling_output = '{folder}/profile.json'; select 1",
    "set log_query_path = '{folder}/queries.log'; select 1",
]


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "warehouse").mkdir()
    (folder / "rates.csv").write_text("cust,rate\n10,2\n20,3\n")
    (folder / "private.key").write_text("not data")
    fill(source := DuckdbFile(folder), SHOP)
    return source


def test_no_statement_reaches_outside(source, tmp_path):
    folder, before = source.file.parent, contents(source)
    with workspace_of({"warehouse": source.warehouse}, tmp_path) as workspace:
        with workspace.runner.shadow(Needs()) as shadow:
            for sql in REFUSED:
                with pytest.raises(StatementError):
                    shadow.execute(sql.format(folder=folder), None)
            for sql in (*CONTAINED, "call enable_logging(storage = 'file', storage_path = '{folder}/logs'); select 1"):
                shadow.execute(sql.format(folder=folder), None)
        with workspace.runner.reader() as reader:
            for sql in (*REFUSED, *CONTAINED[:3]):
                with pytest.raises(StatementError):
                    reader.execute(sql.format(folder=folder), None)
            assert reader.execute("select sum(rate) from 'rates.csv'", None).rows == [(5,)]
    assert contents(source) == before


def test_the_dbt_programs_profile_leads_nowhere_else(source, tmp_path):
    folder, before = source.file.parent, contents(source)
    output = {
        "type": "duckdb",
        "extensions": ["spatial"],
        "settings": {"TimeZone": "Asia/Tokyo", "log_query_path": "x"},
    }
    with workspace_of({"warehouse": source.warehouse}, tmp_path) as workspace:  # noqa: SIM117
        with workspace.runner.shadow(Needs()) as shadow:
            shadow.adopt(output)
            settings = shadow.dbt_connection(output).settings
            assert (settings["extensions"], settings["settings"]) == (None, {"timezone": "Asia/Tokyo"})
            assert shadow.execute("select hour('2024-01-01 00:00:00+00'::timestamptz)", None).rows == [(9,)]
            shadow.commit()
            with duckdb.connect(settings["path"], config=settings["config_options"]) as connection:
                for sql in (*REFUSED, *CONTAINED):
                    with pytest.raises(duckdb.Error):
                        connection.execute(sql.format(folder=folder))
    assert contents(source) == before


def test_a_view_of_a_file_is_rebuilt_from_the_files_copy(source, tmp_path):
    rates = source.file.with_name("rates.csv")
    source.execute(f"create view priced as select amt * rate as price from orders join '{rates}' using (cust)")
    source.execute(f"create view rates as from read_csv(['{rates.with_name('r*.csv')}'])")
    source.execute("create view top_rate as select max(rate) as rate from rates")
    with open_harness(source, tmp_path) as harness:
        assert harness.damage(harness.run("null_column", "orders", "amt")) == {"priced": "changed"}
        assert harness.damage(harness.run("scale_values", "rates", "rate")) == {"top_rate": "changed"}


def project_with_files(source, root, **settings):
    folder = source.file.parent
    export = f"copy orders to '{folder}/hook.csv'"
    sources = """
        sources:
          - {name: shop, schema: main, tables: [{name: orders}]}
          - {name: files, tables: [{name: rates, meta: {external_location: rates.csv}}]}
    """
    files = {
        "profiles.yml": "shop: {target: prod, outputs: {prod: {type: duckdb, path: x, attach: [{path: shop.duckdb}]}}}",
        "models/sources.yml": sources,
        "models/stg_rates.sql": "select * from {{ source('files', 'rates') }}",
        "models/priced.sql": f"{{{{ config(materialized='external', location='{folder}/priced.parquet') }}}}"
        "select id, amt * rate as price from {{ source('shop', 'orders') }} join {{ ref('stg_rates') }} using (cust)",
        "models/total.sql": "{{ config(materialized='table', indexes=[{'columns': ['price']}]) }}"
        "{% do adapter.get_columns_in_relation(this) %} select sum(price) as price from {{ ref('priced') }}",
        "models/ids.sql": f"{{{{ config(post_hook=\"{export}\") }}}}select id from {{{{ source('shop', 'orders') }}}}",
    }
    return {"project_dir": str(write_project(root / "project", files, project=settings))}


@pytest.mark.slow
def test_external_sources_and_models_work_without_touching_a_file(source, tmp_path):
    before = contents(source)
    project = project_with_files(source, tmp_path, **{"on-run-start": ["install httpfs", "set threads = 8"]})
    with open_harness(source, tmp_path, dbt=project) as harness:
        assert (harness.experimenter.prepared.rebuilder.name, harness.experimenter.prepared.control.broken) == (
            "replay",
            {},
        )
        for fault in (("scale_values", "stg_rates", "rate"), ("null_column", "orders", "amt")):
            assert harness.damage(harness.run(*fault)) == {"priced": "changed", "total": "changed"}
        assert harness.damage(harness.run("null_column", "orders", "note")) == {}
        assert harness.damage(harness.run("null_column", "priced", "id")) == {}
    assert contents(source) == before


@pytest.mark.slow
def test_the_dbt_program_sees_a_fault_and_reaches_no_file(source, tmp_path):
    before = contents(source)
    project = project_with_files(source, tmp_path)
    models = tmp_path / "project" / "models"
    for name in ("stg_rates", "total"):
        (models / f"{name}.sql").unlink()
    external = f"{{{{ config(materialized='external', location='{source.file.parent}/out.parquet') }}}} select 1 as a"
    (models / "priced.sql").write_text(external)
    (models / "regions.sql").write_text("select region from {{ source('shop', 'orders') }}, custs")
    with open_harness(source, tmp_path, dbt=project, experiment={"rebuild": "dbt"}) as harness:
        assert {name.table for name in harness.experimenter.prepared.control.broken} == {"priced", "ids"}
        assert harness.damage(harness.run("null_column", "custs", "region")) == {"regions": "changed"}
    assert contents(source) == before


@pytest.mark.slow
def test_a_start_hook_that_attaches_the_source_stops_the_run(source, tmp_path):
    project = project_with_files(source, tmp_path, **{"on-run-start": [f"attach '{source.file}' as back"]})
    with pytest.raises(DbtError, match="may not attach"), open_harness(source, tmp_path, dbt=project):
        pass

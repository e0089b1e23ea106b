"""`twin catalog ingest` gets dbt's artifacts from an empty shadow, and they are those that rows would give."""

import json
import logging

import pytest
import yaml

from datahub_twin.dbt.artifacts import artifacts_folder
from datahub_twin.runners.protocol import Needs
from tests.runners.duckdb.source import DuckdbFile
from tests.support.experiments import workspace_on, write_project
from tests.support.postgres import create_source

pytestmark = pytest.mark.slow

TABLES = "create table events (id int, kind text); insert into events values (1, 'click'), (2, 'view');"
BUILT = "create table by_kind (click int, view int)"
PIVOT = """
{% set kinds = run_query('select distinct kind from ' ~ source('raw', 'events') ~ ' order by 1') if execute %}
{% if execute and not kinds.rows %}{{ exceptions.raise_compiler_error('no kinds') }}{% endif %}
select {% for row in (kinds.rows if execute else []) %}
count(case when kind = '{{ row[0] }}' then 1 end) as {{ row[0] }}{{ ',' if not loop.last }}
{% endfor %} from {{ source('raw', 'events') }}
"""
DYNAMIC_PIVOT = "{{ config(materialized='table') }} pivot {{ source('raw', 'events') }} on kind using count(id)"


@pytest.fixture(params=["postgres", "duckdb"])
def warehouse(request, tmp_path):
    if request.param == "postgres":
        return create_source(request.getfixturevalue("postgres"), TABLES), "public", None
    source = DuckdbFile(tmp_path)
    source.execute(TABLES)
    return source, "main", source.dbt_output


def generate(warehouse, tmp_path, pivot=PIVOT):
    """Check the models' SQL and columns, and return what was asked of each shadow."""
    source, schema, output = warehouse
    raw = {"name": "raw", "schema": schema, "tables": [{"name": "events"}]}
    files = {
        "models/sources.yml": yaml.safe_dump({"sources": [raw]}),
        "models/by_kind.sql": pivot,
        "models/clicks.sql": "select click from {{ ref('by_kind') }}",
    }
    if output:
        files["profiles.yml"] = yaml.safe_dump({"shop": {"target": "dev", "outputs": {"dev": output}}})
    project = str(write_project(tmp_path / "project", files))
    with workspace_on(source, tmp_path, dbt={"project_dir": project, "profiles_dir": project}) as workspace:
        runner, asked = workspace.runner, []
        shadow = runner.shadow
        runner.shadow = lambda needs: asked.append(needs) or shadow(needs)
        folder = artifacts_folder(workspace.dbt, runner, Needs(), may_copy_rows=True)
        manifest, catalog = (json.loads((folder / name).read_text()) for name in ("manifest.json", "catalog.json"))
    assert ("kind = 'view'" in manifest["nodes"]["model.shop.by_kind"]["compiled_code"]) == (pivot == PIVOT)
    columns = {key.rpartition(".")[2]: list(node["columns"]) for key, node in catalog["nodes"].items()}
    assert columns == {"by_kind": ["click", "view"], "clicks": ["click"]}
    assert list(catalog["sources"]) == ["source.shop.raw.events"]
    return asked


def test_the_source_answers_a_macro_and_no_row_is_copied(warehouse, tmp_path):
    warehouse[0].execute(BUILT)
    assert generate(warehouse, tmp_path) == [Needs(frozenset(), generated=True)]


@pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)
@pytest.mark.parametrize("pivot", [PIVOT, DYNAMIC_PIVOT], ids=["macro", "dynamic"])
def test_rows_are_copied_for_such_a_model_that_was_never_built(warehouse, tmp_path, caplog, pivot):
    with caplog.at_level(logging.WARNING):
        assert generate(warehouse, tmp_path, pivot) == [Needs(frozenset(), generated=True), Needs()]
    assert "Rows are copied after all, since the warehouse lacks main.by_kind" in caplog.text

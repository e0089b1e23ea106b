"""Models whose macros look at their inputs, rendered by dbt. The oracle is an experiment with dbt on Postgres."""

from dataclasses import replace

import pytest

from datahub_twin.experiment.code import gather_code
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.predict.predictors import Predictors
from tests.support.experiments import damage, estate_of, experimenter_on, run, workspace_on, write_project
from tests.support.postgres import create_source
from tests.support.prediction import outcomes

pytestmark = pytest.mark.slow

TABLES = ("queried", "listed", "staged", "starred", "forked", "unbuilt", "hidden")
WAREHOUSE = "".join(f"create table {t}(id int, note text); insert into {t} values (1, 'a');" for t in TABLES)
WAREHOUSE += """
create table loud("ID" int, "STOP" date); insert into loud values (1, '2020-01-01');
create table star as table starred; create table left_ as table forked; create table right_ as table forked;
alter table star owner to builder; alter table left_ owner to builder; alter table right_ owner to builder;
"""
MACROS = """
{% macro names(relation) %}
  {{ return(adapter.get_columns_in_relation(relation) | map(attribute='name') | list) }}
{% endmacro %}
{% macro stage_columns(relation, wanted) %}
  {% for name, type in wanted.items() %}
    {{ name if name in names(relation) else 'cast(null as ' ~ type ~ ') as ' ~ name }}{{ ',' if not loop.last }}
  {% endfor %}
{% endmacro %}
{% macro fill_missing(relation) %}{{ names(relation) | join(', ') }}{% endmacro %}
{% macro answers(sql) %}{{ return(run_query(sql).columns[0].values() if execute else []) }}{% endmacro %}
"""


def source(table):
    return f"source('shop', '{table}')"


MODELS = {
    "by_query": "{% set query = 'select * from ' ~ " + source("queried") + " %}"
    "select {{ get_columns_in_query(query) | join(', ') if execute }} from ({{ query }}) a",
    "by_query_ids": "select id from {{ ref('by_query') }}",
    "by_listing": "select {{ answers(\"select column_name from information_schema.columns where table_name = 'listed'"
    " and (data_type = 'integer' or column_name = 'note')"
    " order by 1\") | join(', ') }}"
    " from {{ " + source("listed") + " }}",
    "by_listing_ids": "select id from {{ ref('by_listing') }}",
    "lowered": "with a as (select {% for c in names(" + source("loud") + ') %}"{{ c }}" as "{{ c | lower }}",'
    " {% endfor %} 1 as one from {{ " + source("loud") + " }}) select {{ adapter.quote('stop') }} as at from a",
    "lowered_n": "select count(*) from {{ ref('lowered') }}",
    "filled": "select {{ stage_columns(" + source("staged") + ", {'id': 'int64', 'note': 'text'}) }}"
    " from {{ " + source("staged") + " }}",
    "filled_notes": "select note from {{ ref('filled') }}",
    "star": "select * from {{ " + source("starred") + " }}",
    "mirror": "select {{ fill_missing(ref('star')) }} from {{ ref('star') }}",
    "mirror_notes": "select note from {{ ref('mirror') }}",
    "left_": "select * from {{ " + source("forked") + " }}",
    "right_": "select * from {{ " + source("forked") + " }}",
    "both_": "{% set all = (names(ref('left_')) + names(ref('right_'))) | unique | list %}"
    "{% for side in [ref('left_'), ref('right_')] %}"
    " select {{ stage_columns(side, dict(zip(all, ['text'] * 2))) }} from {{ side }}"
    " {{ 'union all' if loop.first }}{% endfor %}",
    "both_notes": "select note from {{ ref('both_') }}",
    "new": "select * from {{ " + source("unbuilt") + " }}",
    "on_new": "select {{ fill_missing(ref('new')) }} from {{ ref('new') }}",
    "by_catalog": "select {{ answers(\"select attname from pg_attribute where attrelid = 'hidden'::regclass"
    " and attnum > 0 and not attisdropped\") | join(', ') }} from {{ " + source("hidden") + " }}",
}


@pytest.fixture(scope="module")
def setting(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("macros")
    tables = ", ".join(f"{{name: {name}}}" for name in (*TABLES, "loud"))
    files = {f"models/{name}.sql": sql for name, sql in MODELS.items()}
    files |= {
        "macros/all.sql": MACROS,
        "models/s.yml": f"sources: [{{name: shop, schema: public, tables: [{tables}]}}]",
    }
    project = write_project(root / "project", files, project={"models": {"+materialized": "table"}})
    estate = estate_of([(f"public.{name}", "chart") for name in (*TABLES, "loud", *MODELS)])
    estate = replace(estate, table_edges=())
    return create_source(postgres, WAREHOUSE), root, estate, {"project_dir": project}


@pytest.fixture(scope="module")
def experimenter(setting):
    warehouse, root, estate, dbt = setting
    with experimenter_on(warehouse, root, estate, dbt=dbt) as opened:
        yield opened


def predict(inputs, project, kind, table, column):
    code = gather_code(inputs.config, inputs.estate, project, "postgres", None)
    fault = parse_fault({"kind": kind, "asset": f"public.{table}", "column": column})
    return Predictors(inputs.estate, code).predict(fault)["twin"]


FORKED = dict.fromkeys(("left_", "right_", "both_"), "changed")


@pytest.mark.parametrize(
    ("fault", "victims"),
    [
        (("null_column", "queried", "note"), {"by_query": "changed"}),
        (("drop_column", "queried", "note"), {"by_query": "changed"}),
        (("rename_column", "queried", "id"), {"by_query": "changed", "by_query_ids": "failed"}),
        (("drop_column", "listed", "note"), {"by_listing": "changed"}),
        (("rename_column", "listed", "id"), {"by_listing": "changed", "by_listing_ids": "failed"}),
        (("change_type", "listed", "id"), {"by_listing": "changed", "by_listing_ids": "failed"}),
        (("drop_column", "loud", "STOP"), {"lowered": "failed", "lowered_n": "blocked"}),
        (("drop_column", "loud", "ID"), {}),
        (("drop_column", "staged", "note"), {"filled": "changed", "filled_notes": "changed"}),
        (("drop_column", "staged", "id"), {"filled": "failed", "filled_notes": "blocked"}),
        (("drop_column", "starred", "note"), {"star": "changed", "mirror": "changed", "mirror_notes": "failed"}),
        (("rename_column", "starred", "id"), {"star": "changed", "mirror": "changed"}),
        (("change_type", "starred", "id"), {"star": "changed", "mirror": "changed"}),
        (("drop_column", "forked", "note"), FORKED | {"both_notes": "failed"}),
    ],
    ids=lambda each: " ".join(each) if isinstance(each, tuple) else "",
)
def test_the_prediction_is_what_the_experiment_shows(experimenter, fault, victims):
    prediction = predict(experimenter.inputs, experimenter.inputs.project, *fault)
    assert (outcomes(prediction), prediction.notes) == (victims, ())
    assert damage(run(experimenter, *fault)) == victims


@pytest.mark.parametrize(
    ("table", "model", "cause"),
    [("unbuilt", "on_new", "the source as it is gives other SQL"), ("hidden", "by_catalog", "own catalog")],
)
def test_a_model_that_cannot_be_rendered_is_taken_to_fail(experimenter, table, model, cause):
    prediction = predict(experimenter.inputs, experimenter.inputs.project, "drop_column", table, "note")
    assert outcomes(prediction)[model] == "failed"
    assert any(cause in note and model in note for note in prediction.notes)


def test_it_needs_no_shadow_and_stores_only_sql_that_no_query_went_into(setting, tmp_path):
    warehouse, _, estate, dbt = setting
    with workspace_on(warehouse, tmp_path, estate, dbt=dbt) as workspace:
        assert outcomes(predict(workspace, workspace.dbt, "drop_column", "staged", "note"))["filled"] == "changed"
        assert outcomes(predict(workspace, workspace.dbt, "drop_column", "queried", "note")) == {"by_query": "changed"}
    [stored] = (file.read_text() for file in tmp_path.rglob("*.rendered.json"))
    assert "cast(null as text) as note" in stored
    assert "queried" not in stored

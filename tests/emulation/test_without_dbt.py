"""An emulated BigQuery of which Twin has a manifest, dbt's catalog.json and what DataHub knows."""

import json
from contextlib import contextmanager

import pytest

from datahub_twin.api import publishing, repairing
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.profiling import profile
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.dbt.emulated.nested import Field, is_repeated, whole_columns
from datahub_twin.errors import DbtError, InputError
from datahub_twin.estate.model import Asset, Column
from datahub_twin.experiment.narrowing import narrowing_for
from datahub_twin.experiment.question import Question
from datahub_twin.names import RelationName
from datahub_twin.runners.emulated.dialects import SNOWFLAKE
from datahub_twin.runners.emulated.views import view_query
from datahub_twin.runners.protocol import StatementError
from tests.support.experiments import damage, estate_of, run
from tests.support.manifests import manifest

MODELS = {
    "cities": (
        "{{ source('shop', 'events') }}",
        "select geo.city, sum(i.price) as total from `my-db`.public.events, unnest(items) as i group by 1",
    ),
    "starred": ("{{ star(source('shop', 'orders')) }}", "select id, amount from `my-db`.public.orders"),
    "below_star": ("{{ ref('starred') }}", "select amount from `my-db`.public.starred"),
    "plain": ("{{ source('shop', 'orders') }}", "select id, note from `my-db`.public.orders"),
    "history": (
        "{{ config(materialized='incremental') }} {{ source('shop', 'orders') }}",
        "select id from `my-db`.public.orders where id > 0 and id > (select max(id) from `my-db`.public.history)",
    ),
    "found": (
        "select",
        "select table_name from `my-db`.public.INFORMATION_SCHEMA.TABLES where table_name like 'ord%'",
    ),
}
EVENTS = {
    "geo": ("RECORD", "[version=2.0].[type=struct].[type=struct].geo"),
    "geo.city": ("STRING", "[version=2.0].[type=struct].[type=struct].geo.[type=string].city"),
    "items": ("RECORD", "[version=2.0].[type=struct].[type=array].[type=struct].items"),
    "items.price": ("FLOAT64", "[version=2.0].[type=struct].[type=array].[type=struct].items.[type=double].price"),
}


def dataset(name, columns, database="my-db", **fields):
    listed = tuple(Column(column, path, kind) for column, (kind, path) in columns.items())
    return Asset(name, relation=RelationName(*name.split(".")), database=database, columns=listed, **fields)


@contextmanager
def open_workspace(root, dialect="bigquery", catalog=None):
    file = manifest(
        root / "manifest.json",
        {name: jinja for name, (jinja, _) in MODELS.items()},
        macros={"star": "{% macro star(t) %}{{ adapter.get_columns_in_relation(t) }}{% endmacro %}"},
        compiled={name: sql for name, (_, sql) in MODELS.items()},
    )
    document = json.loads(file.read_text())
    document["metadata"]["adapter_type"] = "bigquery"
    for node in (*document["nodes"].values(), *document["sources"].values()):
        node |= {"database": "my-db", "columns": {"outdated": {"name": "outdated", "data_type": "DATE"}}}
    document["nodes"]["model.shop.found"]["config"]["post-hook"] = [{"sql": "{{ log_run() }}"}]
    document["nodes"]["model.shop.plain"]["config"]["post-hook"] = [{"sql": "grant select on {{ this }} to bi"}]
    file.write_text(json.dumps(document))

    def entry(**types):
        return {"columns": {c: {"name": c, "type": kind, "index": i} for i, (c, kind) in enumerate(types.items())}}

    sources = {"orders": entry(id="INT64", amount="NUMERIC", note="STRING"), "events": entry(outdated="DATE")}
    described = {"sources": {f"source.shop.shop.{name}": each for name, each in sources.items()}}
    (root / "catalog.json").write_text(catalog or json.dumps(described))
    view = "CREATE VIEW notes(text) AS SELECT upper(note) FROM `my-db`.public.plain"
    sections = {"warehouse": {"type": "emulated", "dialect": dialect, "rows": {"effort": 1}}}
    config = parse_config({**sections, "dbt": {"manifest": "manifest.json"}}, root, "the test")
    with Workspace(config, root) as workspace:
        workspace.estate = estate_of(
            others=[
                dataset("public.events", EVENTS),
                dataset("bi.notes", {"text": ("STRING", "text")}, "reports", sql=view),
                dataset("bi.odd", {"n": ("INT64", "n")}, "reports", sql="select n from"),
            ]
        )
        yield workspace


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with open_workspace(tmp_path_factory.mktemp("frozen")) as workspace, open_experimenter(workspace) as experimenter:
        yield experimenter


def test_datahub_goes_before_catalog_json_and_that_before_the_yaml(shop):
    columns = {name.table: [(c.name, c.type) for c in each.columns] for name, each in shop.prepared.relations.items()}
    assert columns["events"] == [("geo", "STRUCT<`city` STRING>"), ("items", "ARRAY<STRUCT<`price` FLOAT64>>")]
    assert columns["orders"] == [("id", "INT64"), ("amount", "NUMERIC"), ("note", "STRING")]
    assert damage(run(shop, "null_column", "events", "items")) == {"cities": "changed"}


def test_a_view_that_only_the_catalog_knows_is_built_in_its_own_database(shop):
    experiment = run(shop, "null_column", "orders", "note")
    assert damage(experiment) == {"plain": "changed", "bi.notes": "changed"}
    assert experiment.observed["bi.notes"].columns == ("text",)
    assert list(shop.prepared.emulation.not_built) == ["reports.bi.odd"]


@pytest.mark.parametrize("kind", ["drop_column", "rename_column", "change_type"])
def test_a_schema_fault_through_a_frozen_list_of_columns_is_unknown(shop, kind):
    experiment = run(shop, kind, "orders", "amount")
    assert (damage(experiment), experiment.noticed) == ({}, "unknown")
    assert {experiment.observed[f"public.{name}"].reason for name in ("starred", "below_star")} == {"not_executable"}
    assert "the manifest holds only that SQL" in experiment.not_run["public.starred"]


@pytest.mark.parametrize(
    ("sql", "may_read"),
    [
        ("call refresh('public.orders')", False),
        ("call refresh('public.cities')", True),
        ("execute immediate concat('select * from public.ev', 'ents')", True),
    ],
)
def test_where_the_shadow_cannot_say_what_is_read_the_text_decides_the_narrowing(shop, sql, may_read):
    shadow, question = shop.prepared.shadow, Question(frozenset([RelationName("public", "events")]))
    with pytest.raises(StatementError):
        shadow.reads(sql)
    assert narrowing_for(shop.inputs, shop.inputs.project, question)._may_read_below(shadow, sql) is may_read


def test_other_faults_and_other_models_are_decided(shop):
    assert damage(run(shop, "null_column", "orders", "amount")) == {"starred": "changed", "below_star": "changed"}
    dropped = run(shop, "drop_column", "orders", "note")
    assert (damage(dropped), dropped.noticed) == ({"plain": "failed", "bi.notes": "blocked"}, "loud")


def test_an_incremental_model_that_was_compiled_on_its_own_table_is_built_in_full(shop):
    assert damage(run(shop, "null_column", "orders", "id"))["history"] == "changed"


def test_a_fault_takes_the_warehouses_own_type_names(shop):
    assert damage(run(shop, "change_type", "orders", "id", to="FLOAT64"))["plain"] == "changed"


def test_the_information_schema_lists_the_shadow(shop):
    assert shop.prepared.shadow.fetch("select * from public.found", 9).rows == [("orders",)]


def test_a_hook_that_holds_jinja_is_left_out_and_named(shop):
    [note] = [note for note in shop.prepared.notes if "hook" in note]
    assert note.startswith("A post-hook of public.found was refused and did not run")


def test_a_manifest_of_another_warehouse_and_a_damaged_catalog_json_are_refused(tmp_path):
    with pytest.raises(DbtError, match="compiled for bigquery"), open_workspace(tmp_path, "redshift") as workspace:
        workspace.runner.describe()
    with pytest.raises(InputError, match="not a catalog of dbt's"), open_workspace(tmp_path, catalog="[]") as workspace:
        workspace.runner.describe()


def test_a_repair_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="has only its manifest"), open_workspace(tmp_path) as workspace:
        repairing.repair(workspace)


def test_guessed_names_are_not_written_to_a_datahub_server(tmp_path):
    pytest.importorskip("dbt.adapters.snowflake")
    (tmp_path / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    sections = {"warehouse": {"type": "emulated", "dialect": "snowflake"}}
    config = parse_config({**sections, "dbt": {"project_dir": ".", "target_schema": "prod"}}, tmp_path, "the test")
    with Workspace(config, tmp_path) as workspace:
        workspace.estate = estate_of()
        for write in (publishing.write, publishing.plan, publishing.require_known_names):
            with pytest.raises(InputError, match="only guessed the database shop for the models"):
                write(workspace)
    with Workspace(config, tmp_path) as workspace:
        workspace.estate = estate_of(others=[dataset("prod.revenue", {}, "dwh", dbt_id="model.shop.revenue")])
        assert (workspace.runner.database, workspace.dbt.guessed_names) == ("DWH", "")


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ({"dev": {"type": "snowflake", "database": "dwh", "schema": "me"}}, ("dev", "DWH", "me", "")),
        (
            {"dev": {"type": "duckdb"}, "live": {"type": "snowflake", "database": "dwh", "schema": "core"}},
            ("live", "DWH", "core", ""),
        ),
        (
            {"dev": {"type": "snowflake", "database": "{{ env_var('NOT_SET_DB') }}", "schema": "me"}},
            ("dev", "SHOP", "me", "the database shop"),
        ),
        ({"dev": {"type": "duckdb"}}, ("prod", "SHOP", "analytics", "the database shop and the schema analytics")),
    ],
)
def test_a_profile_gives_names_and_needs_no_variable_of_its_connection(tmp_path, outputs, expected):
    pytest.importorskip("dbt.adapters.snowflake")
    connection = dict.fromkeys(("account", "user", "role", "password", "proxy_host"), "{{ env_var('NOT_SET') }}")
    profile = {"target": "dev", "outputs": {name: connection | output for name, output in outputs.items()}}
    (tmp_path / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    (tmp_path / "profiles.yml").write_text(json.dumps({"shop": profile}))
    sections = {"warehouse": {"type": "emulated", "dialect": "snowflake"}, "catalog": {"server": "local"}}
    with Workspace(
        parse_config({**sections, "dbt": {"project_dir": "."}}, tmp_path, "the test"), tmp_path
    ) as workspace:
        project = workspace.dbt
        found = project.profile.target, workspace.runner.database, project.profile.output["schema"]
        assert (*found, project.guessed_names) == expected


@pytest.mark.parametrize(
    ("warehouse", "message"),
    [
        ({"type": "emulated"}, "needs a `dialect`"),
        ({"type": "emulated", "dialect": "oracle"}, "cannot emulate a warehouse named 'oracle'"),
        ({"type": "emulated", "dialect": "redshift", "url": "redshift://db"}, "warehouse.url: an emulated"),
        ({"type": "emulated", "dialect": "redshift", "rows": {"mode": "full"}}, "has only generated rows"),
        ({"type": "emulated", "dialect": "redshift"}, "needs a dbt project"),
        ({"url": "postgresql:///shop", "dialect": "redshift"}, "go with `type: emulated` only"),
    ],
)
def test_a_config_that_does_not_fit_emulation_is_refused(tmp_path, warehouse, message):
    with pytest.raises(InputError, match=message):
        Workspace(parse_config({"warehouse": warehouse}, tmp_path, "the test"), tmp_path).runner.describe()


def test_nested_fields_become_whole_types():
    assert [is_repeated(path) for _, path in EVENTS.values()] == [False, False, True, False]
    fields = [Field("a.b.c", "int"), Field("tags", "string", True), Field("whole", "map<string,int>"), Field("x", "")]
    assert whole_columns(fields, "databricks") == [
        ("a", "STRUCT<`b`:STRUCT<`c`:int>>"),
        ("tags", "ARRAY<string>"),
        ("whole", "map<string,int>"),
        ("x", ""),
    ]
    assert whole_columns([Field("V", "VARIANT"), Field("V.KEY", "TEXT")], "snowflake") == [("V", "VARIANT")]


def test_a_views_names_count_from_its_own_place():
    text = "create or replace view v(ID) as with c as (select * from orders) select id from c join raw.x using (id)"
    query, inputs = view_query(RelationName("BI", "V", "REPORTS"), text, SNOWFLAKE, "DWH")
    assert inputs == {RelationName("BI", "ORDERS", "REPORTS"), RelationName("RAW", "X", "REPORTS")}
    assert query.startswith('WITH c AS (SELECT * FROM "REPORTS"."BI".orders)')


def test_there_are_no_rows_to_profile(tmp_path):
    with pytest.raises(InputError, match="no warehouse whose rows"), open_workspace(tmp_path) as workspace:
        profile(workspace)

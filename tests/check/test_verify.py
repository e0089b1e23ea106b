"""Building a pull request in the shadow, by real Postgres and dbt."""

import json
import shutil
from importlib.metadata import version

import pytest
from packaging.version import Version

from datahub_twin.api.checking import check
from datahub_twin.estate.model import Asset, Column
from datahub_twin.names import RelationName
from tests.support.experiments import estate_of, workspace_on, write_project
from tests.support.git import contents
from tests.support.postgres import SHOP, create_source

ORDERS = "{{ source('shop', 'orders') }}"
BASE = {
    "models/schema.yml": """
sources: [{name: shop, schema: public, tables: [{name: orders}, {name: custs}]}]
models: [{name: regions, columns: [{name: region, data_tests: [unique]}]}]
""",
    "macros/money.sql": "{% macro money(c) %}{{ adapter.quote(c) }} * 2{% endmacro %}",
    "models/stg.sql": "select id, {{ money('amt') }} as amt, status, note from " + ORDERS,
    "models/rev.sql": "select sum(amt) as total, now() as built from {{ ref('stg') }}",
    "models/signs.sql": "select sign(amt) as sign from {{ ref('stg') }}",
    "models/notes.sql": "select note from {{ ref('stg') }}",
    "models/loud.sql": "select upper(note) as note from {{ ref('notes') }}",
    "models/ids.sql": "select id from {{ ref('stg') }}",
    "models/regions.sql": "select region from {{ source('shop', 'custs') }}",
    "models/grown.sql": f"select id from {ORDERS}",
    "models/starred.sql": "select * from {{ ref('grown') }}",
    "models/old.sql": f"select id from {ORDERS}",
    "models/always_broken.sql": "select nope from {{ ref('stg') }}",
}
HEAD = {name: text for name, text in BASE.items() if name != "models/old.sql"} | {
    "macros/money.sql": BASE["macros/money.sql"].replace("2", "3"),
    "models/stg.sql": BASE["models/stg.sql"].replace(", note", ""),
    "models/regions.sql": "select 'all' as region from {{ source('shop', 'custs') }}",
    "models/grown.sql": f"select id, cust from {ORDERS}",
    "models/typo.sql": f"select idd from {ORDERS}",
}
# The warehouse's models are stale, as they are between two runs of dbt.
WAREHOUSE = (
    SHOP + "create table old as select 1 as id; create view handmade as select id from old; create table ids(id int)"
)


def dataset(table, columns, **facts):
    typed = tuple(Column(name, name) for name in columns.split())
    return Asset(f"public.{table}", relation=RelationName("public", table), columns=typed, **facts)


ESTATE = estate_of(
    edges=[("public.signs", "chart:Signs"), ("public.rev", "chart:Revenue"), ("public.orders", "public.stg")],
    others=[
        dataset("orders", "id cust amt status note"),
        dataset("stg", "id amt status note"),
        *(dataset(name, "") for name in ["custs", "rev", "signs", "notes", "loud", "ids", "regions", "grown", "old"]),
    ],
)
EXPECTED = {
    ("public.stg.amt changed", "public.rev", "changed", True),
    ("public.stg.amt changed", "chart:Revenue", "changed", False),
    ("public.stg.note removed", "public.notes", "failed", True),
    ("public.stg.note removed", "public.loud", "blocked", True),
    ("public.grown.cust added", "public.starred", "changed", True),
    ("public.old removed", "public.handmade", "failed", True),
    ("public.typo added", "public.typo", "failed", True),
    ("public.regions.region changed", "test:unique_regions_region", "failed", True),
}


def found(verdict):
    return {(str(each.change), each.victim, each.outcome, each.verified) for each in verdict.findings}


@pytest.fixture(scope="module")
def source(postgres):
    return create_source(postgres, WAREHOUSE)


@pytest.mark.slow
def test_from_a_manifest_the_base_is_rebuilt_and_the_prediction_corrected(source, tmp_path):
    project = write_project(tmp_path / "dbt", BASE)
    with workspace_on(source, tmp_path, ESTATE, dbt={"project_dir": project}) as workspace:
        (tmp_path / "base.json").write_text(json.dumps(workspace.dbt.worker.call("document")))
    shutil.rmtree(project)
    before = contents(write_project(project, HEAD))
    with workspace_on(source, tmp_path, ESTATE, dbt={"project_dir": project}) as workspace:
        verdict = check(workspace, base=tmp_path / "base.json", verify=True)
    assert found(verdict) == EXPECTED
    assert verdict.cleared == ("chart:Signs", "public.signs")
    assert contents(project) == before
    assert source.execute("select id from handmade") == [(1,)]


@pytest.mark.slow
def test_from_a_folder_a_seed_and_a_variable_are_built_too(source, tmp_path):
    files = {
        "seeds/rates.csv": "rate\n1\n",
        "models/rated.sql": "select rate from {{ ref('rates') }}",
        "models/taxed.sql": "select {{ var('vat') }} as vat",
        "models/gross.sql": "select vat + 1 as gross from {{ ref('taxed') }}",
    }
    base = write_project(tmp_path / "base", files, project={"vars": {"vat": 1}})
    head = write_project(tmp_path / "head", files | {"seeds/rates.csv": "rate\n1\n2\n"}, project={"vars": {"vat": 2}})
    with workspace_on(source, tmp_path, ESTATE, dbt={"project_dir": head}) as workspace:
        verdict = check(workspace, base=base, verify=True)
    assert found(verdict) == {
        ("public.rates changed", "public.rated", "changed", True),
        ("public.taxed.vat changed", "public.gross", "changed", True),
    }


@pytest.mark.slow
@pytest.mark.skipif(Version(version("dbt-core")) < Version("1.11"), reason="dbt has functions since 1.11")
def test_a_changed_function_is_built_and_its_caller_is_a_victim(postgres, tmp_path):
    source = create_source(postgres, "create function bump(x int) returns int language sql as 'select x + 1'")
    signature = "arguments: [{name: x, data_type: int}], returns: {data_type: int}"
    files = {
        "functions/all.yml": f"functions: [{{name: bump, {signature}}}]",
        "models/bumped.sql": "select {{ function('bump') }}(2) as n",
    }
    base = write_project(tmp_path / "base", files | {"functions/bump.sql": "select x + 1"})
    head = write_project(tmp_path / "head", files | {"functions/bump.sql": "select x * 100"})
    with workspace_on(source, tmp_path, dbt={"project_dir": head}) as workspace:
        verdict = check(workspace, base=base, verify=True)
    assert found(verdict) == {("public.bumped changed", "public.bumped", "changed", True)}


def test_a_named_removal_finds_the_victim_that_the_catalog_lacks(source, tmp_path):
    with workspace_on(source, tmp_path, estate_of(others=[dataset("old", "id")])) as workspace:
        assert not check(workspace, removed=["public.old.id"]).findings
        verdict = check(workspace, removed=["public.old.id"], verify=True)
    assert found(verdict) == {("public.old.id removed", "public.handmade", "failed", True)}


INCREMENTAL = "{{ config(materialized='incremental') }} select id from " + ORDERS
LATER = " {% if is_incremental() %} where id > (select max(COLUMN) from {{ this }}) {% endif %}"
SNAPSHOT = "{% snapshot kept %}{{ config(unique_key='id', strategy='check', check_cols='all') }} SQL {% endsnapshot %}"


@pytest.mark.slow
def test_what_only_an_ordinary_run_or_a_name_that_is_taken_over_shows(source, tmp_path):
    files = {
        "models/schema.yml": "sources: [{name: shop, schema: public, tables: [{name: orders}]}]",
        "models/grows.sql": INCREMENTAL,
        "models/coded.sql": "select code from {{ ref('codes') }}",
        "models/total.sql": "select sum(amt) as total from {{ ref('kept') }}",
        "snapshots/kept.sql": SNAPSHOT.replace("SQL", f"select id, amt from {ORDERS}"),
        "seeds/rates.csv": "rate\n1\n",
        "seeds/sizes.csv": "size\n1\n",
        "models/regions.sql": "select region from public.custs",
    }
    edited = {
        "models/grows.sql": INCREMENTAL.replace("id from", "id, status from"),
        "models/statuses.sql": "select status from {{ ref('grows') }}",
        "models/sound.sql": INCREMENTAL + LATER.replace("COLUMN", "id"),
        "models/unsound.sql": INCREMENTAL + LATER.replace("COLUMN", "idd"),
        "models/codes.sql": "select 2 as code",
        "snapshots/kept.sql": SNAPSHOT.replace("SQL", f"select id, amt * 2 as amt from {ORDERS}"),
        "seeds/rates.csv": "rate,name\n1,a\n",
        "seeds/sizes.csv": "size\nlarge\n",
        "models/a_writer.sql": "{% do run_query('delete from public.custs') if execute %} select 1 as one",
    }
    base = write_project(tmp_path / "base", files | {"seeds/codes.csv": "code\n1\n"})
    head = write_project(tmp_path / "head", files | edited)
    sizes = Asset("public.sizes", relation=RelationName("public", "sizes"), columns=(Column("size", "size", "int"),))
    estate = estate_of(others=[dataset("orders", "id cust amt status note"), dataset("codes", "code"), sizes])
    with workspace_on(source, tmp_path, estate, dbt={"project_dir": head}) as workspace:
        verdict = check(workspace, base=base, verify=True)
    assert {each.victim for each in verdict.findings if each.why == "2 rows become 0"} == {
        "public.custs",
        "public.regions",
    }
    assert {each for each in found(verdict) if each[1] not in ("public.custs", "public.regions")} == {
        ("public.sizes changed", "public.sizes", "changed", False),
        ("public.grows.status added", "public.statuses", "failed", True),
        ("public.unsound added", "public.unsound", "failed", True),
        ("public.codes changed", "public.coded", "changed", True),
        ("public.kept.amt changed", "public.total", "changed", True),
        ("public.rates changed", "public.rates", "changed", False),
    }

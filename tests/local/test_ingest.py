"""DataHub's own postgres, dbt and file sources, against the local catalog."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from datahub.metadata import schema_classes as m
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin.errors import CatalogError
from datahub_twin.local.ingest import ingest
from datahub_twin.local.server import LocalCatalog
from datahub_twin.processes import child_environment
from tests.support.catalog import Catalog, dataset_urn
from tests.support.postgres import PASSWORD, create_source

A = dataset_urn("a")
BIN = Path(sys.executable).parent


@pytest.fixture
def warehouse(postgres):
    return create_source(postgres)


def postgres_source(warehouse, database=None):
    database = database or warehouse.name
    uri = f"postgresql+psycopg2://reader:{PASSWORD}@/{database}?host={warehouse.admin.parameters['host']}"
    return {"type": "postgres", "config": {"host_port": "localhost", "database": database, "sqlalchemy_uri": uri}}


def file_source(tmp_path, aspect, value):
    proposal = {"entityType": "dataset", "entityUrn": A, "changeType": "UPSERT", "aspectName": aspect}
    (tmp_path / "metadata.json").write_text(json.dumps([{**proposal, "aspect": {"json": value}}]))
    return {"type": "file", "config": {"path": str(tmp_path / "metadata.json")}}


def upstreams(catalog, urn):
    return {upstream.dataset for upstream in catalog.graph.get_aspect(urn, m.UpstreamLineageClass).upstreams}


@pytest.mark.slow
def test_a_dropped_table_is_soft_deleted_and_the_work_of_others_survives(catalog, warehouse, tmp_path):
    warehouse.execute(
        "CREATE SCHEMA shop; CREATE TABLE shop.orders (id int, größe numeric);"
        "CREATE TABLE shop.old (id int); CREATE VIEW shop.sizes AS SELECT größe AS size FROM shop.orders",
    )
    orders, old, sizes = (dataset_urn(f"{warehouse.name}.shop.{n}") for n in ("orders", "old", "sizes"))
    source = postgres_source(warehouse)
    report = ingest(catalog.url, source, pipeline_name="warehouse")
    assert (report.datasets, report.removed, report.warnings) == (3, (), ())
    (edge,) = catalog.graph.get_aspect(sizes, m.UpstreamLineageClass).fineGrainedLineages
    assert edge.upstreams == [f"urn:li:schemaField:({orders},größe)"]

    catalog.lineage(orders, [catalog.dataset("topic", platform="kafka")])
    catalog.patch(DatasetPatchBuilder(orders).set_structured_property(catalog.define_property("p"), 1.0))
    warehouse.execute("DROP TABLE shop.old")
    assert ingest(catalog.url, source, pipeline_name="warehouse").removed == (old,)
    topic = dataset_urn("topic", "kafka")
    assert set(catalog.graph.get_urns_by_filter(entity_types=["dataset"])) == {orders, sizes, topic}
    assert (upstreams(catalog, orders), catalog.properties(orders)) == ({topic}, {"p": [1.0]})
    assert not any(PASSWORD.encode() in file.read_bytes() for file in tmp_path.glob("catalog.db*"))


@pytest.mark.slow
def test_dbt_over_postgres_gives_siblings_column_lineage_and_assertions(catalog, warehouse, tmp_path):
    warehouse.execute("CREATE SCHEMA raw; CREATE TABLE raw.orders (id int, cents int)")
    login = {**warehouse.as_role("builder").parameters, "port": 5432, "password": PASSWORD}
    target = {"type": "postgres", "schema": "mart", **login}
    documents = {
        "dbt_project.yml": {"name": "shop", "profile": "shop"},
        "profiles.yml": {"shop": {"target": "test", "outputs": {"test": target}}},
        "models/schema.yml": {
            "sources": [{"name": "raw", "tables": [{"name": "orders"}]}],
            "models": [{"name": "revenue", "columns": [{"name": "total", "data_tests": ["not_null"]}]}],
        },
    }
    (tmp_path / "models").mkdir()
    for name, document in documents.items():
        (tmp_path / name).write_text(yaml.safe_dump(document))
    (tmp_path / "models/revenue.sql").write_text("select sum(cents) as total from {{ source('raw', 'orders') }}")
    for command in (["run"], ["docs", "generate"]):
        subprocess.run([BIN / "dbt", *command], cwd=tmp_path, env=child_environment(), check=True)
    artifacts = {f"{name}_path": tmp_path / f"target/{name}.json" for name in ("manifest", "catalog")}

    ingest(catalog.url, postgres_source(warehouse), pipeline_name="w")
    report = ingest(
        catalog.url,
        {"type": "dbt", "config": {**artifacts, "target_platform": "postgres"}},
        pipeline_name="w",
    )

    names = [f"{warehouse.name}.{name}" for name in ("raw.orders", "mart.revenue")]
    (table, view), (source, model) = ([dataset_urn(n, p) for n in names] for p in ("postgres", "dbt"))
    assert (report.entities["assertion"], report.removed) == (1, ())
    assert [catalog.graph.get_aspect(u, m.SiblingsClass).siblings for u in (table, view)] == [
        [source],
        [model],
    ]
    assert (upstreams(catalog, model), upstreams(catalog, view)) == ({source}, {table, model})
    (edge,) = catalog.graph.get_aspect(model, m.UpstreamLineageClass).fineGrainedLineages
    assert edge.upstreams == [f"urn:li:schemaField:({source},cents)"]


def test_the_reason_of_a_failure_is_the_sources_own_without_the_password(catalog, warehouse):
    # The server quotes a database's name, so this puts the password into its message.
    missing = postgres_source(warehouse, database=PASSWORD)
    with pytest.raises(CatalogError, match=r'postgres source failed: .*database "\*\*\*" does not exist'):
        ingest(catalog.url, missing)


def test_a_misspelt_setting_is_named_but_not_quoted(catalog):
    with pytest.raises(CatalogError, match="pasword: Extra inputs") as error:
        ingest(catalog.url, {"type": "postgres", "config": {"host_port": "unused", "pasword": PASSWORD}})
    assert PASSWORD not in str(error.value)


def test_a_refused_write_fails_the_run(tmp_path):
    value = {"properties": [{"propertyUrn": "urn:li:structuredProperty:none", "values": [{"double": 1}]}]}
    with (
        LocalCatalog(tmp_path / "c.db", token="sesame") as server,
        pytest.raises(CatalogError, match="No definition"),
    ):
        ingest(server.url, file_source(tmp_path, "structuredProperties", value), token="sesame")


def test_the_datahub_command_with_its_run_report(tmp_path):
    # The command has no setting that keeps it from asking the internet for a newer release.
    program = (
        "import datahub.upgrade.upgrade as upgrade; upgrade.retrieve_version_stats = lambda *a, **k: None;"
        "from datahub.entrypoints import main; main()"
    )
    with LocalCatalog(tmp_path / "c.db") as server:
        sink = {"type": "datahub-rest", "config": {"server": server.url}}
        recipe = {"source": file_source(tmp_path, "status", {"removed": False}), "sink": sink}
        (tmp_path / "recipe.yml").write_text(yaml.safe_dump(recipe))
        command = [sys.executable, "-c", program, "ingest", "-c", tmp_path / "recipe.yml"]
        subprocess.run(command, env=child_environment({"HOME": str(tmp_path)}), check=True)
        graph = Catalog(server.url).graph
        (run,) = graph.list_all_entity_urns("dataHubExecutionRequest", 0, 10)
        assert graph.exists(A)
        assert graph.get_aspect(run, m.ExecutionRequestResultClass).status == "SUCCESS"

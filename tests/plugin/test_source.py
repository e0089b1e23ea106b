"""`type: twin`, through DataHub's own command and pipeline."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from datahub.ingestion.run import pipeline as pipeline_module
from datahub.ingestion.run.pipeline import Pipeline, PipelineInitError
from datahub.metadata import schema_classes as m

from datahub_twin import api
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import CatalogConnection
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.local.server import LocalCatalog
from datahub_twin.plugin.source import TwinSource
from datahub_twin.plugin.source_config import TwinSourceConfig
from datahub_twin.processes import child_environment
from tests.plugin.paths import python_path
from tests.support.catalog import Catalog
from tests.support.postgres import PASSWORD, SHOP, create_source
from tests.support.publishing import Shop, drill, relay_to, touching

RECIPE = Path(__file__).parents[2] / "recipes" / "twin.yml"
TOKEN = "marked-token-0815"
SCENARIO = "fault: {kind: null_column, asset: public.orders, column: status}"
VIEWS = """
create view rev as select sum(amt) as total from orders where status = 'paid';
create view ids as select id from orders;
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with (
        LocalCatalog(tmp_path_factory.mktemp("source") / "catalog.db", token=TOKEN) as server,
        closing(McpClient(CatalogConnection(server.url, TOKEN, is_local=True), fast=True)) as mcp,
    ):
        yield Catalog(server.url, TOKEN), mcp


@pytest.fixture
def shop(served, tmp_path, monkeypatch):
    """Runs in this process share one MCP server. Each test has an estate of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Workspace, "mcp", served[1])
    monkeypatch.setattr(pipeline_module, "retrieve_version_stats", lambda **_: None)
    return Shop(served[0], tmp_path.name.lower())


@pytest.fixture
def relay(shop):
    with relay_to(shop.catalog.url) as relay:
        yield relay


def recipe(shop, via=None, sink=None, **config):
    rest = {"type": "datahub-rest", "config": {"server": via.url if via else shop.catalog.url, "token": TOKEN}}
    rest["config"] |= sink or {}
    return {
        "source": {"type": "twin", "config": {"catalog": {"platform_instance": shop.instance}, **config}},
        "sink": rest,
    }


def ingest(config, **options):
    pipeline = Pipeline.create(config, no_progress=True, **{"report_to": None, **options})
    pipeline.run()
    return pipeline


def datahub(*arguments, **environment):
    """The installed command. No setting stops its look on the internet for a newer release, so a hook does."""
    Path("sitecustomize.py").write_text(
        "import sys\n"
        "if sys.orig_argv[1].endswith('/datahub'):\n"
        "    import datahub.upgrade.upgrade as upgrade\n"
        "    upgrade.retrieve_version_stats = lambda *a, **k: None\n"
    )
    return subprocess.run(
        [Path(sys.executable).with_name("datahub"), "ingest", *arguments],
        env=child_environment({"PYTHONPATH": python_path(Path.cwd()), **environment}),
        capture_output=True,
        text=True,
        check=False,
    )


def record(*experiments):
    with closing(Ledger(Path(".twin/evidence.db"))) as ledger:
        for experiment in experiments:
            ledger.record(experiment)


def attempts():
    with closing(Ledger(Path(".twin/evidence.db"))) as ledger:
        return [(attempt.command, attempt.error is None) for attempt in ledger.attempts()]


def proof_holds(shop, **publish):
    catalog = {"server": shop.catalog.url, "token": TOKEN, "platform_instance": shop.instance}
    Path("proof.yml").write_text(json.dumps({"catalog": catalog, "publish": publish}))
    with Workspace.open("proof.yml") as workspace:
        return api.prove(workspace).holds


def test_the_shipped_recipe_publishes_the_evidence_and_nothing_more(shop, relay):
    Path("twin.yml").write_text(f"catalog: {{server: local, platform_instance: {shop.instance}, fast_mcp: true}}")
    record(drill())

    done = datahub("-c", RECIPE, "--strict-warnings", DATAHUB_GMS_URL=relay.url, DATAHUB_GMS_TOKEN=TOKEN)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "local catalog, not a DataHub server" in done.stdout
    assert proof_holds(shop, assertions=False)
    assert len(shop.incidents("ACTIVE")) == 2
    assert shop.own("assertion") == {}
    assert {p["aspectName"] for p in relay.proposals if p["entityType"] == "dataset"} == {"structuredProperties"}
    assert TOKEN not in json.dumps(relay.writes) + done.stdout + done.stderr


def test_a_password_inside_a_url_never_reaches_the_catalog(shop, relay):
    warehouse = {"url": f"postgresql://reader:{PASSWORD}@/shop?host={Path.cwd()}", "Password": f"other-{PASSWORD}"}
    Path("recipe.yml").write_text(json.dumps(recipe(shop, relay, warehouse=warehouse, misspelt=1)))

    done = datahub("-c", "recipe.yml")

    assert done.returncode == 1
    assert "unknown key misspelt" in done.stdout + done.stderr
    assert "postgresql://reader:********@/shop" in json.dumps(relay.writes)
    assert PASSWORD not in json.dumps(relay.writes) + done.stdout + done.stderr


def test_a_run_with_a_masked_secret_goes_on_and_warns(shop, relay):
    warehouse = {"url": f"postgresql://reader@/shop?host={Path.cwd()}&password={PASSWORD}"}
    pipeline = ingest(recipe(shop, relay, warehouse=warehouse), report_to="datahub")
    pipeline.raise_from_status()
    assert [warning.title for warning in pipeline.source.get_report().warnings] == ["The recipe spells out a secret"]
    uploaded = {p["aspectName"] for p in relay.proposals}
    assert uploaded >= {"dataHubIngestionSourceInfo", "dataHubExecutionRequestInput", "dataHubExecutionRequestResult"}
    assert PASSWORD not in json.dumps(relay.writes)


def test_a_secret_that_datahub_has_already_uploaded_stops_the_run(shop):
    config = recipe(shop, sink={"mode": "SYNC"}, warehouse={"url": f"postgresql://reader:{PASSWORD}@/shop"})
    with pytest.raises(PipelineInitError, match="Change that secret"):
        ingest(config, report_to="datahub")


@pytest.mark.parametrize("sink", [{}, {"mode": "SYNC"}, {"mode": "ASYNC"}, {"respect_mcp_sync_marker": True}])
def test_a_refused_write_fails_the_run_in_every_sink_mode(shop, relay, sink):
    relay.answer = touching("structuredProperties", 422)
    pipeline = ingest(recipe(shop, relay, sink))
    assert pipeline.pretty_print_summary() == 1
    assert "relay said no" in pipeline.source.get_report().as_string()
    assert attempts() == [("ghosts", True), ("write", False)]


def test_a_second_run_emits_nothing_and_warns_of_nothing(shop):
    first = ingest(recipe(shop, sink={"endpoint": "OPENAPI"}))
    first.raise_from_status(raise_warnings=True)
    second = ingest(recipe(shop))
    second.raise_from_status(raise_warnings=True)
    assert first.sink.get_report().total_records_written >= 4
    assert second.sink.get_report().total_records_written == 0


def warned_of(pipeline):
    pipeline.raise_from_status()
    return [warning.title for warning in pipeline.source.get_report().warnings]


def test_a_run_that_writes_an_assertion_warns_of_the_circuit_breaker(shop):
    record(drill())
    assert warned_of(ingest(recipe(shop))) == ["Twin's assertions can trip a circuit breaker"]
    assert warned_of(ingest(recipe(shop))) == []
    (assertion,) = shop.own("assertion")
    assert len(shop.runs(assertion)) == 1


def test_publish_beside_a_config_file_changes_only_the_keys_that_it_has(tmp_path):
    (tmp_path / "twin.yml").write_text("publish: {assertions: true, badge: true, incidents: missed}")
    config = {"config_file": str(tmp_path / "twin.yml"), "publish": {"assertions": False}}
    publish = TwinSourceConfig.parse(config, "test").open_workspace(None).config.publish
    assert (publish.assertions, publish.badge, publish.incidents) == (False, True, "missed")


def test_ui_ingestion_needs_a_folder_that_lasts(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("INGESTION_ARTIFACT_DIR", str(tmp_path / "artifacts"))
    with pytest.raises(PipelineInitError, match="Set workspace_dir"):
        ingest(recipe(shop))
    assert not Path(".twin").exists()
    assert warned_of(ingest(recipe(shop, workspace_dir=str(tmp_path)))) == []
    assert warned_of(ingest(recipe(shop))) == ["Twin's evidence may not outlast a restart"]


def test_no_work_unit_is_primary_and_all_are_stamped(shop):
    record(drill())
    with closing(Pipeline.create(recipe(shop, incidents="observed"), dry_run=True).source) as source:
        units = list(source.get_workunits())
    assert {unit.metadata.entityType for unit in units} >= {"dataset", "assertion", "incident"}
    assert not any(unit.is_primary_source for unit in units)
    assert all({"twinOrigin", "emitModeMarker"} <= unit.metadata.systemMetadata.properties.keys() for unit in units)


@pytest.mark.parametrize("mode", ["dry_run", "preview_mode"])
def test_dry_run_and_preview_run_no_fault(shop, relay, mode):
    Path("drill.yml").write_text(SCENARIO)
    # Nothing listens in this folder, so any experiment would fail the run.
    warehouse = {"url": f"postgresql://reader@/shop?host={Path.cwd()}"}
    pipeline = ingest(recipe(shop, relay, warehouse=warehouse, scenarios="drill.yml"), **{mode: True})
    pipeline.raise_from_status()
    assert pipeline.source.get_report().scenarios_skipped == 1
    assert attempts() == []
    assert bool(relay.writes) == (mode == "preview_mode")


def test_a_file_sink_is_complete_and_leaves_the_catalog_alone(shop, relay, tmp_path):
    record(drill())
    to_file = {**recipe(shop, incidents="missed"), "sink": {"type": "file", "config": {"filename": "out.json"}}}
    ingest({**to_file, "datahub_api": {"server": relay.url, "token": TOKEN}}).raise_from_status()
    assert relay.writes == []

    from_file = {"type": "file", "config": {"path": "out.json"}}
    with LocalCatalog(tmp_path / "empty.db") as server:
        ingest(
            {"source": from_file, "sink": {"type": "datahub-rest", "config": {"server": server.url, "mode": "SYNC"}}}
        )
        elsewhere = Catalog(server.url)
        assert elsewhere.properties(shop.orders)["twin.catalog_recall"] == [0.5]
        assert elsewhere.graph.get_aspect(shop.rev, m.IncidentsSummaryClass).activeIncidentDetails


def test_a_ghosted_feature_is_reported_and_emitted(shop):
    feature = shop.catalog.feature(shop.instance, "discount", shop.orders)
    to_file = {**recipe(shop, incidents="observed"), "sink": {"type": "file", "config": {"filename": "out.json"}}}
    pipeline = ingest({**to_file, "datahub_api": {"server": shop.catalog.url, "token": TOKEN}})
    pipeline.raise_from_status(raise_warnings=True)
    assert list(pipeline.source.get_report().features_broken) == [f"{shop.instance}.discount: GHOSTED"]
    emitted = {p["aspectName"]: json.dumps(p) for p in json.loads(Path("out.json").read_text())}
    assert feature in emitted["documentInfo"]
    assert "discount" in emitted["incidentInfo"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"config_file": "twin.yml"}, "either config_file or the keys inline"),
        ({"incident": "observed"}, "unknown key incident. Did you mean incidents"),
        ({"publish": {"incidents": "always"}}, "'observed', 'missed' or 'off'"),
        ({"scenarios": ["absent.yml"]}, "Cannot read .*absent.yml"),
        ({"scenarios": "."}, "holds no scenario"),
    ],
)
def test_bad_config_is_named(shop, config, message):
    with pytest.raises(PipelineInitError, match=message):
        ingest(recipe(shop, **config))


def test_every_key_is_described():
    schema = TwinSource.get_config_class().model_json_schema()
    sections = [schema, *schema["$defs"].values()]
    fields = [(name, field) for section in sections for name, field in section.get("properties", {}).items()]
    assert [name for name, field in fields if "description" not in field and "$ref" not in json.dumps(field)] == []
    assert {"config_file", "scenarios", "warehouse"} <= schema["properties"].keys()


def test_the_connection_test_names_what_is_wrong(served, tmp_path):
    def report(**config):
        return TwinSource.test_connection({"workspace_dir": str(tmp_path), **config})

    catalog = {"server": served[0].url, "token": TOKEN}
    assert report(catalog=catalog).basic_connectivity.capable
    assert "refused the token" in report(catalog={**catalog, "token": "wrong"}).basic_connectivity.failure_reason
    assert not report(
        catalog=catalog, warehouse={"url": f"postgresql://reader@/x?host={tmp_path}"}
    ).basic_connectivity.capable
    assert not report().basic_connectivity.capable
    with LocalCatalog(tmp_path / "old.db", version="1.5.0") as old:
        assert "1.7" in report(catalog={"server": old.url}).capability_report["catalog version"].failure_reason


def test_a_folder_s_scenarios_are_found_in_any_letter_case(tmp_path):
    for name in ("a.yml", "b.YML"):
        (tmp_path / name).write_text("fault: {kind: drop_relation, asset: public.orders}")
    assert len(TwinSourceConfig.parse({"scenarios": str(tmp_path)}, "the test").load_scenarios()) == 2


@pytest.mark.slow
def test_scenarios_run_first_on_a_real_warehouse(served, postgres, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = create_source(postgres, SHOP + VIEWS)
    shop = Shop(served[0], "real", source.name)
    Path("scenarios").mkdir()
    Path("scenarios/blank-status.yml").write_text(SCENARIO)
    config = recipe(shop, warehouse=source.warehouse, scenarios=["scenarios"], incidents="missed")
    Path("recipe.yml").write_text(json.dumps(config))

    tested = datahub("-c", "recipe.yml", "--test-source-connection", "--report-to", "connection.json")
    assert json.loads(Path("connection.json").read_text())["basic_connectivity"]["capable"], tested.stderr
    assert datahub("-c", "recipe.yml", "--dry-run").returncode == 0
    assert attempts() == []

    done = datahub("-c", "recipe.yml")
    assert done.returncode == 0, done.stdout + done.stderr
    assert attempts() == [("run", True), ("ghosts", True), ("write", True)]
    (incident,) = shop.incidents("ACTIVE").values()
    assert set(incident.entities) == {shop.rev, shop.model}
    (assertion,) = shop.own("assertion")
    assert [run.result.nativeResults["missed"] for run in shop.runs(assertion)] == ["public.rev"]
    assert shop.catalog.properties(shop.orders)["twin.verification"] == ["tested"]

"""The commands, as a person runs them on a fresh clone with no warehouse."""

import json
import shutil

import pytest
from datahub.ingestion.run import pipeline as pipelines
from datahub.metadata.schema_classes import StructuredPropertiesClass

from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from tests.support.actions import SHIPPED, run_action
from tests.support.catalog import Catalog
from tests.support.commands import Terminal
from tests.support.emulation import need_adapter, write_shop

NOTICE = "Warehouse: BigQuery was emulated on DuckDB, with generated rows."
REVENUE = "urn:li:dataset:(urn:li:dataPlatform:bigquery,my-dwh.Core.revenue,PROD)"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--emulate bigqery --dbt-project .", "Did you mean bigquery"),
        ("--emulate bigquery", "either --dbt-project DIR or --manifest FILE"),
        ("--emulate bigquery --manifest none.json", "There is no file none.json"),
        ("--emulate bigquery --warehouse shop.duckdb", "takes the place of --warehouse"),
        ("--warehouse shop.duckdb --database dwh", "go with --emulate only"),
    ],
)
def test_init_refuses_flags_that_do_not_go_together(tmp_path, flags, message):
    assert message in Terminal(tmp_path).run("init", "--catalog", "local", *flags.split(), exits=2)
    assert not (tmp_path / "twin.yml").exists()


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    need_adapter("bigquery")
    terminal = Terminal(tmp_path_factory.mktemp("emulated"))
    write_shop(terminal.folder / "shop", "bigquery")
    names = ("--database", "my-dwh", "--schema", "Core")
    terminal.run("init", "--emulate", "bigquery", "--dbt-project", "shop", "--catalog", "local", *names)
    assert NOTICE in terminal.run("catalog", "ingest")
    return terminal


@pytest.mark.slow
@pytest.mark.adapters
class TestOnBigquery:
    def test_a_sweep_is_reported_and_ranked_under_the_warehouses_own_urns(self, terminal):
        sweep = terminal.json("sweep", "--faults", "null_column", "--select", "raw.orders.amount")
        [experiment] = sweep["experiments"]
        assert (sweep["emulated"], experiment["copied"]) == ("bigquery", ["generated", "emulated"])
        assert (experiment["observed"]["Core.revenue"]["outcome"], sweep["emulation"]["built"]) == ("changed", 9)
        assert experiment["grades"]["column_lineage"]["hits"]
        terminal.run("report", "--out", "report")
        assert "ran in an emulated warehouse" in (terminal.folder / "report/LATEST.md").read_text()
        assert any(REVENUE in asset["urns"] for asset in terminal.json("rank")["assets"])

    def test_a_prediction_has_dbt_render_the_models_without_the_column(self, terminal):
        fault = ("--fault", "drop_column", "--asset", "raw.orders", "--column", "currency")
        assert "Core.described" in json.dumps(terminal.json("predict", *fault)["predictions"]["twin"])

    def test_the_gate_fails_on_a_break_and_not_on_what_cannot_be_emulated(self, terminal):
        head = shutil.copytree(terminal.folder / "shop", terminal.folder / "head")
        staging = "select id, customer_id, amount, status, ordered_at from {{ source('shop', 'orders') }}"
        (head / "models/stg_orders.sql").write_text(staging)
        (head / "models/new.sql").write_text("select x from {{ ref('stg_orders') }} as o, other_scores(o.id) as s")
        result = terminal.json("check", "--base", "shop", "--head", "head", "--verify", "--out", "gate.md", exits=1)
        failed = {found["victim"] for found in result["findings"] if found["outcome"] == "failed" and found["verified"]}
        assert failed == {"Core.revenue", "Core.by_currency"}
        assert any(note.startswith("Core.new could not be built: Twin cannot emulate") for note in result["notes"])
        assert "emulated warehouse" in (terminal.folder / "gate.md").read_text()

    def test_a_repair_proposes_a_test_and_says_that_it_passed_only_in_emulation(self, terminal):
        terminal.run("sweep", "--faults", "null_column", "--select", "crm.customers.id")
        terminal.run("repair", "--out", "patches")
        written = " ".join(file.read_text() for file in (terminal.folder / "patches").rglob("*") if file.is_file())
        assert "not_null" in written
        assert "only in an emulated warehouse" in written

    def test_the_source_publishes_onto_the_warehouses_urns_and_says_emulated(self, terminal, monkeypatch):
        monkeypatch.setattr(pipelines, "retrieve_version_stats", lambda **_: None)
        config, scenario = terminal.folder / "twin.yml", terminal.folder / "amount.yml"
        scenario.write_text("fault: {kind: null_column, asset: raw.orders, column: amount}")
        with Workspace.open(config) as workspace:
            source = {"type": "twin", "config": {"config_file": str(config), "scenarios": [str(scenario)]}}
            sink = {"type": "datahub-rest", "config": {"server": workspace.catalog.url}}
            pipeline = pipelines.Pipeline.create({"source": source, "sink": sink}, no_progress=True, report_to=None)
            pipeline.run()
            pipeline.raise_from_status()
            report = pipeline.source.get_report()
            assert (report.scenarios_run, report.warehouse) == (1, "BigQuery, emulated on DuckDB with generated rows")
            values = Catalog(workspace.catalog.url).graph.get_aspect(REVENUE, StructuredPropertiesClass)
            assert "warehouse: emulated" in str(values)
        proof = terminal.json("prove")
        assert (proof["checked"] > 0, proof["mismatches"], proof["emulated"]) == (True, [], "bigquery")

    def test_the_action_follows_a_change_on_the_warehouses_urn(self, terminal):
        terminal.run("write")
        with Workspace.open(terminal.folder / "twin.yml") as workspace:
            catalog = Catalog(workspace.catalog.url)
            with run_action(SHIPPED / "twin.yml", terminal.folder, catalog.url) as action:
                action.until(lambda: action.metric("twin_ranks_total") == 1)
                catalog.owners(REVENUE, "ada", "bo")
                action.until(lambda: catalog.properties(REVENUE).get("twin.bus_factor") == [2])
                assert action.stop() == 0
            assert "warehouse: emulated" in str(catalog.properties(REVENUE))
        assert NOTICE in action.log

    def test_the_doctor_names_what_is_lacking(self, terminal):
        checks = terminal.json("doctor")["checks"]
        warnings = " ".join(check["detail"] for check in checks if check["verdict"] == "warning")
        assert "raw.refunds: its columns are not known" in warnings

    def test_a_variable_that_the_project_needs_is_named(self, terminal, tmp_path):
        write_shop(tmp_path, "bigquery", {"models/secret.sql": "select '{{ env_var('REGION_NOT_SET') }}' as region"})
        other = Terminal(tmp_path)
        other.run("init", "--emulate", "bigquery", "--dbt-project", ".", "--catalog", "local")
        assert "REGION_NOT_SET" in other.run("catalog", "ingest", exits=2)


@pytest.mark.slow
def test_without_a_profile_seeds_take_the_place_of_the_sources_of_their_names(tmp_path):
    need_adapter("snowflake")
    files = {
        "dbt_project.yml": "name: shop\nprofile: shop\n",
        "models/sources.yml": "sources: [{name: shop, schema: samples, tables: [{name: orders}]}]",
        "models/totals.sql": "select sum(amount) as total from {{ source('shop', 'orders') }}",
        "seeds/orders.csv": "id,amount\n1,2.5\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    sections = {"warehouse": {"type": "emulated", "dialect": "snowflake"}, "catalog": {"server": "local"}}
    with Workspace(parse_config({**sections, "dbt": {"project_dir": "."}}, tmp_path, "a test"), tmp_path) as workspace:
        built = workspace.dbt.relations_once_built()
    assert {str(name): [column.name for column in each.columns] for name, each in built.items()} == {
        "SAMPLES.ORDERS": ["ID", "AMOUNT"],
        "SAMPLES.TOTALS": ["TOTAL"],
    }

"""`twin demo` from end to end, with the stock MCP server, real Postgres and real dbt."""

import json
import shlex
import shutil
from dataclasses import replace

import pytest

from datahub_twin.api import Workspace
from datahub_twin.demo.description import load_estate
from tests.support.demo import run_twin

pytestmark = pytest.mark.slow

DAMAGE = ("failed", "blocked", "changed")


@pytest.fixture(params=["commerce", "operations"])
def demo(request):
    return request.getfixturevalue(request.param)


def experiments(demo):
    return {experiment["scenario"]: experiment for experiment in demo.printed["experiments"]}


def damage(experiment):
    return {asset: seen["outcome"] for asset, seen in experiment["observed"].items() if seen["outcome"] in DAMAGE}


def test_commerce_has_the_size_of_a_small_company(commerce):
    counts = commerce.printed["read"]["counts"]
    least = {"datasets": 66, "table_edges": 125, "column_edges": 322}
    least |= dict.fromkeys(("charts", "dashboards", "queries", "assertions", "ml_features", "ml_models"), 1)
    assert {name: counts[name] for name in least if counts[name] < least[name]} == {}


def test_operations_is_a_smaller_and_busier_estate_of_another_make(operations):
    assert operations.printed["read"]["counts"]["datasets"] >= 25
    assert operations.printed["executions"] > 1000
    assert not load_estate("operations").people.keys() & load_estate("commerce").people.keys()
    with Workspace.open(operations.config) as workspace:
        assets = workspace.estate.assets
    assert assets["history.carrier_rates"].materialization == "snapshot"
    assert [name for name in assets if "vehicle_pings" in name] == ["telemetry.vehicle_pings"]
    assert assets["telemetry.vehicle_pings"].columns[-1].native_type.lower() == "jsonb"
    assert assets["ops.exceptions"].sql and not assets["ops.exceptions"].dbt_id
    assert assets["ops.last_positions"].query_count == load_estate("operations").charts["fleet_map"]


def test_reading_takes_at_most_six_mcp_calls_a_dataset(demo):
    read = demo.printed["read"]
    assert 0 < read["mcp_calls"] <= 6 * read["counts"]["datasets"]


def test_every_scenario_does_damage_and_is_graded_by_what_it_did(demo):
    assert list(experiments(demo)) == [file.stem for file in load_estate(demo.printed["estate"]).scenario_files]
    for experiment in experiments(demo).values():
        assert experiment["status"] == "ran" and damage(experiment)
        assert {seen.get("reason") for seen in experiment["observed"].values()} <= {None, "not_executable"}
        assert set(experiment["grades"]) == {"table_lineage", "column_lineage", "twin"}
        for grade in experiment["grades"].values():
            assert set(grade["missed"]) <= damage(experiment).keys()
            assert not set(grade["false_alarms"]) & damage(experiment).keys()


@pytest.mark.parametrize(
    ("name", "scenario", "asset", "sqlstate", "error"),
    [
        ("commerce", "fx_rate_dropped", "staging.stg_fx_rates", "42703", 'column "rate" does not exist'),
        ("commerce", "order_quantity_as_text", "intermediate.int_order_lines", "42883", "text * numeric"),
        ("commerce", "shipments_table_dropped", "staging.stg_shipments", "42P01", '"raw.shipments" does not exist'),
        ("commerce", "ad_spend_access_revoked", "staging.stg_ad_spend", "42501", "permission denied for table"),
        ("operations", "lane_distance_as_text", "analytics.trip_facts", "42883", "text * numeric"),
        ("operations", "shippers_table_dropped", "ops.arrival_board", "42P01", '"erp.shippers" does not exist'),
        ("operations", "invoices_access_revoked", "analytics.invoice_charges", "42501", "permission denied for table"),
    ],
)
def test_a_loud_fault_gives_postgres_own_error(request, name, scenario, asset, sqlstate, error):
    seen = experiments(request.getfixturevalue(name))[scenario]["observed"][asset]
    assert (seen["outcome"], seen["sqlstate"]) == ("failed", sqlstate)
    assert error in seen["error"]


@pytest.mark.parametrize(
    ("name", "scenario"), [("commerce", "payment_status_empty"), ("operations", "arrival_time_empty")]
)
def test_a_column_that_decides_rows_does_silent_damage_that_column_lineage_misses(request, name, scenario):
    experiment = experiments(request.getfixturevalue(name))[scenario]
    assert (set(damage(experiment).values()), experiment["caught_by"]) == ({"changed"}, [])
    assert experiment["grades"]["column_lineage"]["missed"] and not experiment["grades"]["twin"]["missed"]


def test_generated_rows_show_the_victims_that_real_rows_do(commerce):
    generated = commerce.printed["generated"]
    [real] = [each for each in commerce.printed["experiments"] if each["fault"] == generated["fault"]]
    assert generated["copied"] == ["generated"]
    assert set(generated["grades"]["twin"]["hits"]) >= set(real["grades"]["twin"]["hits"]) != set()


def test_a_lost_json_key_changes_only_what_reads_that_key(operations):
    observed = experiments(operations)["reefer_key_dropped"]["observed"]
    assert observed["ops.readings"]["columns"] == ["celsius"]
    assert observed["ops.last_positions"]["outcome"] == "unchanged"


def test_what_was_written_is_proved_and_still_is_in_a_moved_workspace(demo):
    printed = demo.printed
    assert printed["write"]["datasets"] == printed["read"]["counts"]["datasets"]
    assert printed["prove"]["checked"] >= printed["write"]["values_written"] > 0 == len(printed["prove"]["mismatches"])
    proof = json.loads(run_twin("prove", "--json", cwd=demo.folder))
    assert (proof["checked"], proof["mismatches"]) == (printed["prove"]["checked"], [])


def test_a_second_run_in_the_same_folder_tells_the_story_and_its_next_steps_work(commerce, tmp_path):
    again = replace(commerce, folder=shutil.copytree(commerce.folder, tmp_path / "twin-demo/commerce"))
    text = run_twin("demo", cwd=tmp_path)
    top = commerce.printed["rank"]["assets"][0]["asset"]
    told = (
        'relation "raw.shipments" does not exist',
        "column lineage misses chart:Cash balance and 7 more",
        f"The most fragile asset is {top}",
        "Witness in",
        "GHOSTED",
        "Proved",
        "local catalog",
    )
    assert [part for part in told if part not in text] == []
    assert "recall" not in text
    again.configure("catalog", fast_mcp=True)
    steps = [shlex.split(line, comments=True)[1:] for line in text.splitlines() if line.startswith("  twin ")]
    assert [step[0] for step in steps] == ["impact", "why", "repair", "run", "sweep"]
    # The others take long, and tests/docs runs their like.
    for step in steps[:2]:
        assert run_twin(*step, cwd=again.folder)

"""Each warehouse's real dbt adapter compiles one project, which is then built and broken in emulation."""

import os
from types import SimpleNamespace

import pytest

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.names import RelationName
from tests.support.emulation import need_adapter, watch_dbt, write_shop
from tests.support.experiments import estate_of, run

_ELSEWHERE = (pytest.mark.slow, pytest.mark.adapters)
COLUMNS = {
    "snowflake": "ID NUMBER;CUSTOMER_ID NUMBER;AMOUNT NUMBER;STATUS VARCHAR;CURRENCY VARCHAR;ORDERED_AT TIMESTAMP_NTZ;",
    "bigquery": "id INT64;customer_id INT64;amount NUMERIC;status STRING;currency STRING;ordered_at TIMESTAMP;",
    "databricks": "id bigint;customer_id bigint;amount decimal(10,2);status string;currency string;"
    "ordered_at timestamp;",
    "redshift": "id bigint;customer_id bigint;amount numeric;status character varying;currency character varying;"
    "ordered_at timestamp without time zone;",
}


@pytest.fixture(
    scope="module",
    params=["snowflake", *(pytest.param(name, marks=_ELSEWHERE) for name in ("bigquery", "databricks", "redshift"))],
)
def shop(request, tmp_path_factory):
    dialect, root = request.param, tmp_path_factory.mktemp("emulated")
    need_adapter(dialect)
    watching, calls = watch_dbt(root / "watch")
    sections = {"warehouse": {"type": "emulated", "dialect": dialect, "rows": {"effort": 2}}}
    sections["dbt"] = {"project_dir": write_shop(root / "shop", dialect), "target_schema": "analytics"}
    sections["catalog"] = {"server": "local"}
    with pytest.MonkeyPatch.context() as patch, Workspace(parse_config(sections, root, "the test"), root) as workspace:
        patch.setenv("PYTHONPATH", os.pathsep.join(filter(None, (str(watching), os.environ.get("PYTHONPATH")))))
        workspace.estate = estate_of()
        with open_experimenter(workspace) as experimenter:
            yield SimpleNamespace(**vars(experimenter), job=experimenter.job, dialect_name=dialect, network_calls=calls)


def outcomes(experiment):
    """With no catalog to go by, the predictor rules out nothing, so what came out equal is `not_shown`."""
    assert experiment.status == "ran", experiment.detail
    return {
        name.lower().partition(".")[2]: "unchanged" if seen.reason == "not_shown" else seen.outcome.value
        for name, seen in experiment.observed.items()
    }


def test_the_adapter_never_reaches_for_the_network(shop):
    run(shop, "drop_column", "raw.orders", "currency")
    assert shop.network_calls.read_text() == ""


def test_macros_see_the_real_adapter_with_its_own_types_and_letter_case(shop):
    name = RelationName("analytics", "described")
    name = RelationName(*map(str.upper, name)) if shop.dialect_name == "snowflake" else name
    shadow = shop.prepared.shadow
    [row] = shadow.fetch(f"select t, adapter from {shadow.name_of(name)}", 1).rows
    assert row == (COLUMNS[shop.dialect_name], shop.dialect_name)


def test_a_null_is_followed_through_seeds_databases_queries_and_incremental_models(shop):
    experiment = run(shop, "null_column", "raw.orders", "amount")
    assert experiment.copied == ("generated", "emulated")
    assert outcomes(experiment) == {
        **dict.fromkeys(("stg_orders", "revenue", "by_currency", "by_status", "paid", "history"), "changed"),
        **dict.fromkeys(("described", "statuses", "at_risk"), "unchanged"),
        "scored": "unobserved",
    }
    observed = {name.lower(): seen for name, seen in experiment.observed.items()}
    assert [column.lower() for column in observed["analytics.by_currency"].columns] == ["in_eur", "in_usd"]
    assert observed["analytics.history"].latent
    assert outcomes(run(shop, "null_column", "crm.customers", "region")) == {"revenue": "changed"}


def test_tests_and_snapshots_run(shop):
    experiment = run(shop, "null_column", "raw.orders", "id")
    assert (experiment.noticed, experiment.caught_by) == ("caught", ("source_not_null_shop_orders_id",))
    assert outcomes(experiment)["statuses"] == "changed"


def test_a_macro_that_lists_columns_is_asked_again_under_a_schema_fault(shop):
    found = outcomes(run(shop, "drop_column", "raw.orders", "currency"))
    assert (found["stg_orders"], found["described"], found["revenue"]) == ("changed", "changed", "failed")
    assert outcomes(run(shop, "drop_column", "raw.orders", "note"))["stg_orders"] == "unchanged"


def test_what_lies_below_a_model_that_cannot_be_translated_is_built_and_that_model_is_never_unharmed(shop):
    emulation = shop.prepared.emulation
    reasons = {name.lower(): why.lower() for name, why in emulation.not_built.items()}
    assert (emulation.models, emulation.built) == (11, 9)
    assert reasons.keys() == {"analytics.scored", "analytics.refunded"}
    assert "churn_scores" in reasons["analytics.scored"]
    experiment = run(shop, "null_column", "raw.orders", "status")
    scored = next(seen for name, seen in experiment.observed.items() if name.lower() == "analytics.scored")
    assert (scored.reason, outcomes(experiment)["at_risk"]) == ("not_executable", "changed")
    assert "churn_scores" in scored.detail.lower()
    assert "analytics.scored" in map(str.lower, experiment.not_run)


def test_a_source_without_columns_and_guessed_types_are_named(shop):
    notes = " ".join(shop.prepared.notes).lower()
    assert "raw.refunds: its columns are not known" in notes
    assert "the types of main.crm.customers.id, main.crm.customers.region are guessed" in notes


def test_the_clock_is_pinned(shop):
    shadow = shop.prepared.shadow
    assert shadow.query("select current_timestamp as t") == shadow.query("select current_timestamp as t")

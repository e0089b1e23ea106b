"""Which column a feature reads, and what lies below it."""

import pytest
from datahub.metadata import schema_classes as m

from datahub_twin.api.ghosts import check_features
from datahub_twin.api.reading import read, refresh
from datahub_twin.config import parse_config
from datahub_twin.errors import InputError
from datahub_twin.estate.urns import field_urn
from tests.support.catalog import dataset_urn, property_urn
from tests.support.experiments import experimenter_on, run
from tests.support.features import ORDERS, by_name
from tests.support.reading import column_edges


def columns(finding):
    return [f"{source.rule} {source.dataset}.{source.column} {source.status}" for source in finding.sources]


def test_the_first_rule_with_an_answer_wins_and_is_named(store):
    definition = m.StructuredPropertyDefinitionClass(
        "janus.source_column", "urn:li:dataType:datahub.string", ["urn:li:entityType:datahub.mlFeature"]
    )
    janus = store.catalog.emit(property_urn("janus.source_column"), definition)
    assigned = m.StructuredPropertiesClass([m.StructuredPropertyValueAssignmentClass(janus, ["cust"])])
    for feature in (store.feature("id", "amt"), store.feature("note", "amt"), store.feature("status")):
        store.catalog.emit(feature, assigned)
    store.feature("amt")
    store.feature("own", column_name="note")
    config = {
        "features": {f"{store.name.upper()}.id": "status"},
        "column_properties": ["janus.source_column", "COLUMN_NAME"],
    }

    assert {name: columns(finding) for name, finding in store.check(ghosts=config).items()} == {
        "id": ["config public.orders.status OK"],
        "note": ["sourceField public.orders.amt OK"],
        "status": ["convention public.orders.cust OK"],
        "own": ["convention public.orders.note OK"],
        "amt": ["name public.orders.amt OK"],
    }


def test_source_field_as_people_write_it(store):
    custs = store.dataset("custs", {"id": "INTEGER", "region": "TEXT"})
    store.feature("urns", f"{field_urn(custs, 'region')}, {field_urn(store.orders, 'amt')}", "text, numeric(10, 2)")
    store.feature("json", '["amt", "note"]', '["numeric", "int"]')
    store.feature("qualified", "custs.id", sources=[store.orders, custs])
    store.feature("quoted", ' "amt" ', "flaot")

    found = store.check()

    assert {name: [text.removeprefix("sourceField public.") for text in columns(f)] for name, f in found.items()} == {
        "urns": ["custs.region OK", "orders.amt OK"],
        "json": ["orders.amt OK", "orders.note TYPE_CHANGED"],
        "qualified": ["custs.id OK"],
        "quoted": ["orders.amt OK"],
    }
    assert "does not know the declared type flaot" in found["quoted"].detail


def test_of_several_sources_the_column_belongs_to_those_that_had_it(store):
    custs, stream = store.dataset("custs", {"id": "INTEGER", "region": "TEXT"}), dataset_urn("clicks", "kafka")
    store.feature("region", sources=[store.orders, custs, stream])
    store.feature("id", sources=[store.orders, custs])
    store.feature("nowhere", "nope", sources=[store.orders, custs])
    store.feature("streamed", "nope", sources=[store.orders, stream])
    store.feature("foreign", "amt", sources=[stream])
    store.source.execute("alter table custs drop id")

    assert {name: columns(finding) for name, finding in store.check().items()} == {
        "region": ["name public.custs.region OK"],
        "id": ["name public.custs.id GHOSTED", "name public.orders.id OK"],
        "nowhere": ["sourceField public.custs.nope GHOSTED", "sourceField public.orders.nope GHOSTED"],
        "streamed": ["sourceField clicks.nope UNVERIFIABLE"],
    }


def test_a_dbt_node_stands_for_its_table(store):
    node = store.dataset("orders", ORDERS, platform="dbt", subtype="Source")
    store.catalog.lineage(node, [store.orders])
    store.feature("spend", "amt", sources=[node])
    (source,) = store.check()["spend"].sources
    assert (source.status, source.urns) == ("OK", (store.orders, node))


def test_the_config_gives_a_source_to_a_feature_that_has_none_and_its_slips_are_named(store):
    spend, ratio = store.feature("spend", sources=[]), store.feature("ratio", sources=[])
    store.feature("lost", sources=[])
    mapped = {
        spend: "public.orders.amt",
        f"{store.name}.ratio": [{"dataset": store.orders, "column": "amt", "type": "text"}, "public.custs.id"],
        f"{store.name}.lost": "otherdb.public.orders.amt",
        f"{store.name}.spent": "amt",
    }
    scan = check_features(store.workspace(ghosts={"features": mapped}))

    assert {finding.feature: columns(finding) for finding in scan.features} == {
        spend: ["config public.orders.amt OK"],
        ratio: ["config public.orders.amt TYPE_CHANGED", "config public.custs.id OK"],
    }
    assert scan.features[1].sources[0].urns == (store.orders,)
    assert f"{store.name}.spent, which is no feature. Did you mean {store.name}.spend" in scan.notes[0]
    assert scan.notes[1] == f"ghosts.features maps {store.name}.lost to no table in scope."


@pytest.mark.parametrize("entry", [[], "", None, {"colunm": "amt"}])
def test_a_mapping_without_a_column_is_refused(tmp_path, entry):
    with pytest.raises(InputError, match=r"ghosts\.features"):
        parse_config({"ghosts": {"features": {"t.f": entry}}}, tmp_path, "the test")


def test_impact_reaches_tables_models_groups_and_owners_and_tells_production(store):
    catalog, feature = store.catalog, store.feature("spend", "nope")
    table = store.table(feature)
    group = f"urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,{store.name},PROD)"

    def deployment(status):
        urn = f"urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,{store.name}-{status},PROD)"
        return [catalog.emit(urn, m.MLModelDeploymentPropertiesClass(status=status))]

    store.model("serving", feature, deployments=deployment("IN_SERVICE"), groups=[group])
    store.model("stopped", feature, deployments=deployment("OUT_OF_SERVICE"))
    store.model("staged", feature, customProperties={"stage": "Production"})
    catalog.tags(store.model("tagged", feature), "mlflow_production")
    catalog.soft_delete(store.model("deleted", feature))
    store.model("draft", feature)
    for urn, owner in {feature: "ada", table: "bob", group: "cy", store.orders: "di"}.items():
        catalog.owners(urn, owner)

    finding = store.check()["spend"]

    assert [(model.name, model.in_production) for model in finding.models] == [
        ("serving", True),
        ("staged", True),
        ("tagged", True),
        ("draft", False),
        ("stopped", False),
    ]
    assert (finding.tables, finding.models[0].groups) == ((table,), (group,))
    owners = (*finding.owners, *finding.models[0].owners, *finding.sources[0].owners)
    assert [owner.rpartition(":")[2] for owner in owners] == ["ada", "bob", "cy", "di"]


def test_what_search_does_not_show_yet_is_read_by_urn(lone_store):
    now = [1_800_000_000.0]
    store = lone_store(index_lag=60, clock=lambda: now[0])
    store.table(old := store.feature("old", "amt"))
    now[0] += 61
    workspace = store.workspace()
    store.table(old, store.feature("listed", "nope"))
    assert set(by_name(check_features(workspace))) == {"old", "listed"}

    model = store.model("churn", old, store.feature("announced", "nope"))
    check_features(workspace, touched=[model])
    found = by_name(check_features(workspace))

    assert {name: len(finding.models) for name, finding in found.items()} == {"old": 1, "listed": 0, "announced": 1}


def test_an_event_checks_only_the_features_that_it_concerns(store):
    custs = store.dataset("custs", {"region": "TEXT"})
    spend, _ = store.feature("spend", "amt"), store.feature("region", sources=[custs])
    model, workspace = store.model("churn", spend), store.workspace()
    check_features(workspace, touched=[])
    store.source.execute("alter table orders drop amt; alter table custs drop region")
    calls = workspace.mcp.calls.total() + workspace.mcp.direct.requests

    assert not check_features(workspace, touched=[store.urn("other"), "urn:li:corpuser:ada"]).problems
    assert workspace.mcp.calls.total() + workspace.mcp.direct.requests == calls
    scan = check_features(workspace, touched=[store.orders])
    assert (scan.changed, [finding.status for finding in scan.features]) == ((spend,), ["GHOSTED", "OK"])
    store.model("churn")
    assert check_features(workspace, touched=[model]).features[0].models == ()


def test_an_experiment_names_the_features_whose_column_it_damaged_and_not_the_others(store, tmp_path):
    store.source.execute("create view totals as select cust, sum(amt) as total, count(*) as n from orders group by 1")
    totals = store.dataset("totals", {"cust": "INTEGER", "total": "NUMERIC", "n": "BIGINT"})
    store.catalog.lineage(totals, [store.orders], {"total": [(store.orders, "amt")]})
    store.model("churn", store.feature("spend", "amt"), store.feature("total", sources=[totals]))
    store.model("spam", store.feature("note"), store.feature("n", sources=[totals]))
    store.model("value", store.feature("mapped", sources=[]))
    workspace = store.workspace(ghosts={"features": {f"{store.name}.mapped": "public.orders.amt"}})

    with experimenter_on(store.source, tmp_path, workspace.estate) as experimenter:
        at_risk = run(experimenter, "null_column", "orders", "amt").at_risk

    assert [name.removeprefix("ml_") for name in at_risk] == [
        "feature:mapped",
        "feature:spend",
        "feature:total",
        "model:churn",
        "model:value",
    ]


def test_a_refresh_of_the_estate_follows_features_and_schemas(store):
    workspace = store.workspace()
    reading = read(workspace)
    feature = store.feature("tax")
    model = store.model("churn", feature)
    store.dataset("orders", ORDERS | {"tax": "NUMERIC"})

    reading = refresh(workspace, reading, {model: ["mlModelProperties"]})
    assert (reading.estate.parents["ml_model:churn"], reading.estate.column_edges) == (("ml_feature:tax",), ())
    reading = refresh(workspace, reading, {store.orders: ["schemaMetadata"]})

    assert column_edges(reading.estate.column_edges) == {"public.orders/tax > ml_feature:tax/"}
    assert reading.estate == read(workspace).estate


def test_a_column_without_any_table_keeps_its_feature_from_being_ok(store):
    store.feature("margin", sources=[])
    mapped = {"features": {f"{store.name}.margin": ["public.orders.amt", "cost"]}}
    finding = store.check(ghosts=mapped)["margin"]
    assert finding.status == "UNVERIFIABLE"
    assert "which table has cost" in finding.detail

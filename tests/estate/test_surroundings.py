"""Consumers, owners, assertions, queries and usage; and what must not move the fingerprint."""

import pytest
from datahub.metadata import schema_classes as m
from datahub.specific.dataset import DatasetPatchBuilder
from datahub.sql_parsing.fingerprint_utils import generate_hash

from datahub_twin.estate.model import Owner
from tests.support.catalog import STAMP, lineage
from tests.support.reading import assertion, column_edges, table_edges, usage


def test_consumers_are_the_same_whether_found_by_search_or_by_walking_down(scoped):
    catalog, mark = scoped.catalog, scoped.instance
    orders, rev = scoped.table("raw.orders", ["amt"]), scoped.table("mart.rev", ["total"])
    loader, builder = catalog.job(f"load{mark}", outputs=[orders]), catalog.job(f"build{mark}")
    columns = lineage(rev, [orders], {"total": [(orders, "amt")]}).fineGrainedLineages
    catalog.emit(builder, m.DataJobInputOutputClass([orders], [rev], fineGrainedLineages=columns))
    explore = catalog.dataset(f"explore{mark}", platform="looker")
    catalog.lineage(explore, [rev])
    direct, bridged = catalog.chart(f"direct{mark}", [rev]), catalog.chart(f"bridged{mark}", [explore])
    catalog.emit(direct, m.InputFieldsClass([m.InputFieldClass(f"urn:li:schemaField:({rev},total)")]))
    foreign = catalog.chart(f"foreign{mark}", [scoped.table("mart.rev", instance="elsewhere")])
    catalog.owners(catalog.dashboard(f"board{mark}", [direct, bridged, foreign]), "ana")
    feature = catalog.emit(
        f"urn:li:mlFeature:({mark},spend)",
        m.MLFeaturePropertiesClass(sources=[rev], customProperties={"sourceField": "total"}),
    )
    catalog.emit(
        f"urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,table{mark})",
        m.MLFeatureTablePropertiesClass(mlFeatures=[feature]),
    )
    catalog.emit(
        f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn{mark},PROD)", m.MLModelPropertiesClass(mlFeatures=[feature])
    )

    walked = scoped.estate()

    assert {edge.replace(mark, "") for edge in table_edges(walked)} == {
        "job:load > raw.orders",
        "raw.orders > job:build",
        "job:build > mart.rev",
        "raw.orders > mart.rev",
        "mart.rev > chart:direct",
        "mart.rev > chart:bridged",
        "chart:direct > dashboard:board",
        "chart:bridged > dashboard:board",
        "mart.rev > ml_feature:spend",
        "ml_feature:spend > ml_feature_table:table",
        "ml_feature:spend > ml_model:churn",
    }
    assert len(walked.assets) == 10
    assert column_edges(walked.column_edges) == {
        "raw.orders/amt > mart.rev/total",
        f"mart.rev/total > chart:direct{mark}/",
        "mart.rev/total > ml_feature:spend/",
    }
    assert walked.find("spend").properties == {"sourceField": "total"}
    assert walked.find(f"board{mark}").owners == (Owner("urn:li:corpuser:ana"),)
    assert walked.find(loader).kind == "job"

    for number in range(15):
        scoped.table(f"padding.t{number}")
    searched = scoped.estate()
    assert (searched.table_edges, searched.column_edges) == (walked.table_edges, walked.column_edges)
    assert {name: asset for name, asset in searched.assets.items() if "padding" not in name} == walked.assets


def test_charts_that_share_a_title_get_names_of_their_own(scoped):
    info = m.ChartInfoClass("Sales", "", m.ChangeAuditStampsClass(), inputs=[scoped.table("a.t")])
    charts = [scoped.catalog.emit(f"urn:li:chart:(looker,{scoped.instance}_{n})", info) for n in range(2)]
    names = {scoped.estate().find(urn).name for urn in charts}
    assert len(names) == 2 and all(name.startswith("chart:Sales#") for name in names)


def test_an_owner_is_active_unless_the_catalog_says_otherwise(scoped):
    catalog, team = scoped.catalog, f"urn:li:corpGroup:{scoped.instance}"
    users = {n: f"urn:li:corpuser:{n}{scoped.instance}" for n in ("here", "unknown", "left", "suspended", "removed")}
    catalog.emit(team, m.CorpGroupInfoClass([], [], []))
    catalog.emit(users["here"], m.CorpUserInfoClass(active=True), m.GroupMembershipClass([team]))
    catalog.emit(users["left"], m.CorpUserInfoClass(active=False))
    catalog.emit(users["suspended"], m.CorpUserInfoClass(active=True), m.CorpUserStatusClass("SUSPENDED", STAMP))
    catalog.soft_delete(users["removed"])
    catalog.owners(scoped.table("a.t"), team, *users.values())
    owners = {owner.urn: owner for owner in scoped.estate().assets["a.t"].owners}
    assert {name for name, urn in users.items() if owners[urn].active} == {"here", "unknown"}
    assert owners[team] == Owner(team, active=True, members=1)


def test_queries_assertions_and_usage(scoped):
    catalog, mark = scoped.catalog, scoped.instance
    orders, idle = scoped.table("raw.orders"), scoped.table("raw.idle")
    report = catalog.query(f"report{mark}", "select 1", [orders, idle])
    catalog.query(f"view_{generate_hash(orders)}", "select 2", [orders])
    catalog.query(f"load{mark}", "/* nightly */ INSERT into t select 3", [orders])
    test = assertion(catalog, f"not-null{mark}", orders)
    for day, count in ((1, 1000), (40, 5), (41, 7)):
        usage(catalog, orders, day, count)
    estate = scoped.estate()
    assert [(q.urn, q.sql, q.subjects) for q in estate.queries] == [(report, "select 1", ("raw.idle", "raw.orders"))]
    assert [(asset.assertions, asset.query_count) for asset in estate.datasets] == [((), None), ((test,), 12)]


@pytest.mark.parametrize(("name", "counts"), [("twin.fragility_score", False), ("acme.tier", True)])
def test_the_fingerprint_ignores_what_twin_writes_and_when_a_source_ran(scoped, name, counts):
    catalog = scoped.catalog
    orders, rev = scoped.table("raw.orders"), scoped.table("mart.rev")
    catalog.lineage(rev, [orders])
    before = scoped.estate().fingerprint
    catalog.patch(DatasetPatchBuilder(rev).set_structured_property(catalog.define_property(name), 1.0))
    assertion(catalog, f"twin-{scoped.instance}", rev)
    status = m.IncidentStatusClass("ACTIVE", STAMP)
    catalog.emit(f"urn:li:incident:twin-{scoped.instance}", m.IncidentInfoClass("OPERATIONAL", [rev], status, STAMP))
    catalog.emit(rev, m.UpstreamLineageClass([m.UpstreamClass(orders, "TRANSFORMED", auditStamp=STAMP)]))
    catalog.emit(rev, m.DatasetPropertiesClass(name="rev", customProperties={"manifest_generated_at": "today"}))
    assert (scoped.estate().fingerprint != before) is counts


def test_a_query_whose_name_only_begins_like_a_view_s_is_a_consumer(scoped):
    urn = scoped.catalog.query(f"view_counts_{scoped.instance}", "select 1", [scoped.table("public.pages")])
    assert [query.urn for query in scoped.estate().queries] == [urn]

"""Hits that search counts and does not return, entities that it hides, and more queries than Twin reads."""

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as m

from datahub_twin.estate import ml, queries, tools
from tests.support.catalog import dataset_urn
from tests.support.reading import assertion, usage


def missing(estate):
    """The first sentence of each warning."""
    return [warning.partition(" than it returned")[0] for warning in estate.warnings]


def with_orphans(scoped, live, orphans):
    """Put these numbers into the index under a platform of their own. Return the search for them, and the live."""
    urns = {number: dataset_urn(f"t{number:03}", scoped.instance) for number in (*live, *orphans)}
    proposals = [MetadataChangeProposalWrapper(entityUrn=urn, aspect=m.StatusClass()) for urn in urns.values()]
    scoped.catalog.graph.emit_mcps(proposals)
    for number in orphans:
        scoped.server.orphan(urns[number])
    return f"entity_type = dataset AND platform = {scoped.instance}", {urns[number] for number in live}


def test_search_goes_on_past_whole_pages_of_orphans(scoped):
    condition, live = with_orphans(scoped, [55, 170], [*range(55), *range(56, 170), 171])
    notes = []
    assert tools.search(scoped.mcp, condition, lambda _, count: notes.append(count)) == live
    assert notes == [170]


def test_an_orphan_is_noticed_although_the_total_stops_at_the_window(scoped, monkeypatch):
    def capped(exchange):
        with exchange.editing() as answer:
            if exchange.kind == "search":
                result = answer["data"]["searchAcrossEntities"]
                result["total"] = min(result["total"], 60)

    condition, live = with_orphans(scoped, range(1, 130), [0])
    monkeypatch.setattr(tools, "_WINDOW", 60)
    scoped.relay.spoil, notes = capped, []
    assert tools.search(scoped.mcp, condition, lambda _, count: notes.append(count)) == live
    assert notes == [1]


def test_each_kind_of_loss_is_named_and_outlasts_a_refresh(scoped):
    catalog, orders, gone = scoped.catalog, scoped.table("raw.orders"), scoped.table("raw.gone")
    chart = catalog.chart(scoped.instance, [orders, gone])
    catalog.query(f"{scoped.instance}_seen", "select 1", [orders])
    for urn in (gone, catalog.query(f"{scoped.instance}_hidden", "select 2", [orders])):
        scoped.server.orphan(urn)
    try:
        reading = scoped.reader().read()
        assert scoped.reader(reading).refresh({orders: {"ownership"}}).estate == reading.estate
    finally:
        catalog.graph.hard_delete_entity(chart)
    assert set(reading.estate.assets) == {"raw.orders", f"chart:{scoped.instance}"}
    assert [query.sql for query in reading.estate.queries] == ["select 1"]
    assert missing(reading.estate) == [
        f"Some {what} may be missing: the catalog's search counted 1 more"
        for what in ("datasets", "lineage edges", "queries")
    ]


def test_a_search_outside_a_read_logs_its_loss(scoped, caplog):
    feature = scoped.catalog.feature(scoped.instance, "amount", scoped.table("raw.orders"))
    scoped.server.orphan(feature)
    try:
        assert feature not in ml.listed(scoped.mcp)
    finally:
        scoped.catalog.emit(feature, m.StatusClass(removed=True))
    assert "Some ML entities may be missing" in caplog.text


def test_queries_take_one_call_a_dataset_and_stop_at_the_cap(scoped, monkeypatch):
    monkeypatch.setattr(queries, "MOST_QUERIES", 5)
    busy, quiet = scoped.table("raw.busy"), scoped.table("raw.quiet")
    for number in range(8):
        stamp = m.AuditStampClass(number, "urn:li:corpuser:tests")
        properties = m.QueryPropertiesClass(m.QueryStatementClass(f"select {number}"), "SYSTEM", stamp, stamp)
        subjects = m.QuerySubjectsClass([m.QuerySubjectClass(busy if number else quiet)])
        scoped.catalog.emit(f"urn:li:query:{scoped.instance}_{number}", properties, subjects)
    reading = scoped.reader().read()
    assert [query.sql for query in reading.estate.queries] == [f"select {number}" for number in (0, 3, 4, 5, 6, 7)]
    assert reading.estate.warnings == ("Only the newest 5 queries were read of raw.busy. The catalog has more.",)
    assert reading.calls["get_dataset_queries"] == 2


def test_an_older_version_of_a_dataset_is_read_whole(scoped):
    old, new = scoped.table("mart.v1", view_sql="select 1"), scoped.table("mart.v2")
    for urn, version in ((old, "1"), (new, "2")):
        versions = f"urn:li:versionSet:({scoped.instance},dataset)"
        scoped.catalog.emit(urn, m.VersionPropertiesClass(versions, m.VersionTagClass(version), version))
    usage(scoped.catalog, old, 1, 7)
    assert scoped.catalog.search("DATASET", ("urn", [old, new])) == ({new}, 1)
    asset = scoped.estate().assets["mart.v1"]
    assert (asset.sql, asset.query_count) == ("select 1", 7)


def test_dbt_tests_are_found_where_the_index_does_not_name_their_dataset(scoped, monkeypatch):
    monkeypatch.setattr("datahub_twin.estate.direct._PAGE", 2)
    orders = scoped.table("raw.orders")
    tests = [assertion(scoped.catalog, f"{scoped.instance}_{number}", orders) for number in range(5)]
    scoped.catalog.soft_delete(tests.pop())
    assert scoped.catalog.search("ASSERTION", ("entity", [orders])) == (set(), 0)
    assert list(scoped.estate().assets["raw.orders"].assertions) == tests


def test_more_definitions_of_views_than_one_page_holds_cost_no_call_for_each_dataset(scoped):
    orders = scoped.table("raw.orders")
    for number in range(51):
        scoped.catalog.query(f"view_urn%3A{scoped.instance}_{number}", "select 1", [orders])
    assert "get_dataset_queries" not in scoped.reader().read().calls

    scoped.catalog.query(f"weekly_{scoped.instance}", "select id from raw.orders", [orders])
    assert [query.sql for query in scoped.estate().queries] == ["select id from raw.orders"]

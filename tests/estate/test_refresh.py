"""A refresh gives the estate that a full read gives, for less."""

import pytest
from datahub.metadata import schema_classes as m

from datahub_twin.errors import CatalogError
from datahub_twin.estate.reader import Reader
from datahub_twin.local.server import LocalCatalog
from tests.support.catalog import schema
from tests.support.reading import ScopedCatalog, assertion, usage


def changes(scoped, orders, rev):
    """Make one change after another, and yield what the events of each would name."""
    catalog, mark = scoped.catalog, scoped.instance
    yield {catalog.emit(orders, schema(["id", "amount"])): ["schemaMetadata"]}
    yield {catalog.emit(rev, m.ViewPropertiesClass(False, "select 2", "SQL")): ["viewProperties"]}
    catalog.lineage(rev, [orders, late := scoped.urn("raw.late")], {"total": [(orders, "amount"), (late, "id")]})
    yield {rev: ["upstreamLineage"]}
    waiting = catalog.chart(f"waiting{mark}", [late])
    catalog.dashboard(f"board{mark}", [waiting])
    catalog.query(f"early{mark}", "select 3", [late])
    yield {scoped.table("raw.late"): ["datasetKey"]}
    catalog.lineage(source := scoped.node("raw.orders"), [orders])
    yield {source: ["upstreamLineage"]}
    catalog.lineage(ephemeral := scoped.node("mart.eph", materialization="ephemeral"), [source])
    catalog.lineage(model := scoped.node("mart.rev", materialization="view"), [ephemeral])
    catalog.lineage(rev, [model])
    yield {rev: ["upstreamLineage"]}
    catalog.lineage(model, [source])
    yield {model: ["upstreamLineage"]}
    catalog.owners(rev, user := f"urn:li:corpuser:{mark}")
    yield {rev: ["ownership"]}
    yield {catalog.emit(user, m.CorpUserInfoClass(active=False)): ["corpUserInfo"]}
    yield {(test := assertion(catalog, f"test{mark}", model)): ["assertionInfo"]}
    yield {(query := catalog.query(f"query{mark}", "select 1", [rev])): ["queryProperties"]}
    yield {usage(catalog, rev, 1, 5): ["datasetUsageStatistics"]}
    yield {(chart := catalog.chart(f"new{mark}", [rev])): ["chartInfo"]}
    yield {catalog.chart(f"new{mark}", [orders]): ["chartInfo"]}
    for urn in (test, query, chart, late, orders):
        catalog.soft_delete(urn)
        yield {urn: ["status"]}
    yield {catalog.emit(orders, m.StatusClass(removed=False)): ["status"]}
    catalog.graph.hard_delete_entity(rev)
    yield {rev: []}


@pytest.mark.slow
def test_after_every_kind_of_change_a_refresh_equals_a_full_read(scoped):
    orders, rev = scoped.table("raw.orders", ["id", "amt"]), scoped.table("mart.rev", ["total"], view_sql="select 1")
    scoped.catalog.lineage(rev, [orders], {"total": [(orders, "amt")]})
    reading = scoped.reader().read()
    for touched in changes(scoped, orders, rev):
        scoped.forget_lineage()
        before, reading = reading, scoped.reader(reading).refresh(touched)
        assert reading.estate == scoped.estate(), touched
        assert reading.estate.fingerprint != before.estate.fingerprint, touched


def test_a_refresh_reads_only_what_was_touched(scoped):
    tables = [scoped.table(f"raw.t{number}", view_sql="select 1") for number in range(30)]
    reading = scoped.reader().read()
    scoped.catalog.tags(tables[0], "gold")
    fresh = scoped.reader(reading).refresh({tables[0]: ["globalTags"], "urn:li:tag:gold": [], "not a URN": []})
    assert (fresh.calls, fresh.provisional) == ({"get_aspect_history": 1}, frozenset())
    assert fresh.estate.assets["raw.t0"].tags == ("urn:li:tag:gold",)
    assert scoped.reader(reading).refresh({}).estate == reading.estate


def test_edges_that_come_through_the_lineage_cache_are_provisional(scoped):
    old, new = scoped.table("raw.old"), scoped.table("raw.new")
    chart = scoped.catalog.chart(scoped.instance, [old])
    reading = scoped.reader().read()
    stale = scoped.reader(reading).refresh({scoped.catalog.chart(scoped.instance, [new]): ["chartInfo"]})
    assert (stale.provisional, stale.estate) == ({chart}, reading.estate)
    scoped.forget_lineage()
    settled = scoped.reader(stale).refresh(dict.fromkeys(stale.provisional, ()))
    assert settled.estate.parents[f"chart:{scoped.instance}"] == ("raw.new",)


@pytest.mark.slow
def test_a_refresh_does_not_wait_for_the_search_index_and_survives_an_outage(tmp_path):
    scoped, path = ScopedCatalog(), tmp_path / "catalog.db"
    scoped.next_instance()
    with LocalCatalog(path, index_lag=60, clock=lambda: scoped.now) as server:
        scoped.connect(server.url)
        orders = scoped.table("raw.orders")
        scoped.forget_lineage()
        reading = scoped.reader().read()
        scoped.catalog.lineage(rev := scoped.table("mart.rev", view_sql="select 1"), [orders])
    try:
        with pytest.raises(CatalogError, match="Cannot reach"):
            Reader(scoped.mcp, reading.estate.scope, reading).refresh({rev: [], orders: []})
        port = int(server.url.rpartition(":")[2])
        with LocalCatalog(path, port=port, index_lag=60, clock=lambda: scoped.now):
            assert list(scoped.estate().assets) == ["raw.orders"]
            estate = scoped.reader(reading).refresh({rev: []}).estate
    finally:
        scoped.mcp.close()
    assert (estate.parents["mart.rev"], estate.assets["mart.rev"].sql) == (("raw.orders",), "select 1")

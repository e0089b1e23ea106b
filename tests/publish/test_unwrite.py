from dataclasses import replace

import pytest
from datahub.metadata import schema_classes as m

from datahub_twin import api
from datahub_twin.errors import CatalogError
from datahub_twin.publish import removal
from tests.support.catalog import STAMP
from tests.support.publishing import drill, touching


@pytest.fixture
def written(open_workspace):
    def write(shop, folder="workspace", **options):
        workspace = open_workspace(shop, folder, incidents="observed", **options)
        workspace.ledger.record(drill())
        api.write(workspace)
        return workspace

    return write


def traces(shop):
    values = {urn: found for urn in shop.urns if (found := shop.catalog.properties(urn))}
    active = {f"active on {urn}": found for urn in shop.urns if (found := shop.active_on(urn))}
    return {**values, **active, **shop.own("incident"), **shop.own("assertion")}


def test_write_unwrite_write(written, shop):
    workspace = written(shop)
    before = traces(shop)

    counted = api.unwrite(workspace, dry_run=True)
    assert traces(shop) == before
    assert api.unwrite(workspace) == counted
    assert counted.entities_deleted == {"assertion": 1, "incident": 2, "document": 3}
    assert traces(shop) == {}
    assert not api.prove(workspace).holds
    assert api.unwrite(workspace).urns_changed == 0

    api.write(workspace, trust_ledger=True)
    assert traces(shop).keys() == before.keys()
    assert api.prove(workspace).holds


def test_a_lost_workspace_removes_its_estate_and_nothing_else(written, open_workspace, shop, new_shop, catalog):
    written(shop)
    written(other := new_shop(), "other")
    theirs = m.IncidentInfoClass("FRESHNESS", [shop.ids], m.IncidentStatusClass("ACTIVE", STAMP), STAMP)
    catalog.emit(real := "urn:li:incident:twin-peaks-outage", theirs)
    untouched = traces(other)
    catalog.soft_delete(shop.rev)

    fresh = open_workspace(shop, "a new workspace")
    fresh.estate = replace(fresh.estate, assets={})
    api.unwrite(fresh)

    assert traces(shop).keys() == {real, f"active on {shop.ids}"}
    assert shop.active_on(shop.ids) == [real]
    assert traces(other) == untouched
    assert catalog.graph.get_aspect(shop.rev, m.StatusClass).removed


def test_two_estates_may_share_a_folder(written, shop, new_shop):
    written(other := new_shop())
    untouched = traces(other)
    api.unwrite(written(shop))
    assert (traces(shop), traces(other)) == ({}, untouched)


def test_values_and_incidents_are_found_before_search_knows_them(written, open_workspace, lone_shop):
    shop = lone_shop(index_lag=3600)
    written(shop, assertions=False)
    result = api.unwrite(open_workspace(shop, "a new workspace"))
    assert (result.urns_changed, result.entities_deleted) == (4, {"incident": 2, "document": 3})
    assert traces(shop) == {}


def test_a_dataset_that_another_estate_has_scored_since_is_left_to_it(open_workspace, workspace, shop, catalog):
    api.write(workspace)
    narrow = open_workspace(shop, "narrow")
    assets = {"public.ids": narrow.estate.assets["public.ids"]}
    narrow.scope = replace(narrow.scope, schemas=("public",))
    narrow.estate = replace(narrow.estate, scope=narrow.scope, assets=assets, table_edges=(), column_edges=())
    api.write(narrow)

    api.unwrite(workspace)
    assert [urn for urn in shop.urns if catalog.properties(urn)] == [shop.ids]


def test_an_incident_is_not_deleted_while_an_asset_shows_it_as_active(written, shop, relay_for, monkeypatch):
    relay = relay_for(shop)
    workspace = written(shop, via=relay)
    monkeypatch.setattr(removal, "SUMMARY_WAIT_SECONDS", 0)
    relay.answer = touching("incidentInfo", 200)
    with pytest.raises(CatalogError, match="still shows one as active"):
        api.unwrite(workspace)
    assert len(shop.incidents()) == 2

    relay.answer = lambda batch: None
    api.unwrite(workspace)
    assert traces(shop) == {}

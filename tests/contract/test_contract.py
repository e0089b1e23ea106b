"""What Twin takes DataHub to do. Every test holds for the local catalog and for a real server alike."""

import json

import pytest
import yaml
from datahub.configuration.common import OperationalError
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import EmitMode
from datahub.metadata import schema_classes as m
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin import api
from datahub_twin.api.doctor import diagnose
from datahub_twin.api.ghosts import check_features
from datahub_twin.api.reading import refresh
from datahub_twin.publish.gateway import stamp
from datahub_twin.publish.identity import ORIGIN
from datahub_twin.watch.events import EventKind, classify
from tests.support.actions import SHIPPED, ChangeLog, run_action, until
from tests.support.catalog import property_urn, schema
from tests.support.publishing import drill
from tests.support.reading import column_edges, table_edges

# A definition's name can never be freed, so every run shares this one.
FOREIGN = "twin_contract.tier"


def assign(shop, urn, metadata=None, **values):
    patch = DatasetPatchBuilder(urn, system_metadata=metadata)
    for name, value in values.items():
        patch.set_structured_property(property_urn(f"twin_contract.{name}"), value)
    shop.catalog.patch(patch)


def events_until(log, urns, last):
    """The events about these URNs, up to the one on the aspect `last`. The log keeps one URN's events in order."""
    found = []

    def arrived():
        found.extend(event for event in log.events() if event.entityUrn in urns)
        return any(event.aspectName == last for event in found)

    until(arrived)
    return found


def test_the_doctor_finds_nothing_wrong(workspace):
    checks = diagnose(workspace).checks
    assert [check for check in checks if not check.ok] == []
    assert {check.name for check in checks} >= {"catalog version", "privileges", "events route"}


def test_an_estate_is_read_with_its_siblings_folded(workspace, shop):
    estate = workspace.estate
    assert set(estate.assets["public.rev"].urns) == {shop.rev, shop.model}
    assert table_edges(estate) == {"public.orders > public.ids", "public.orders > public.rev"}
    assert column_edges(estate.column_edges) == {
        "public.orders/id > public.ids/id",
        "public.orders/amt > public.rev/total",
    }
    assert [owner.urn for owner in estate.assets["public.orders"].owners] == ["urn:li:corpuser:ada"]


def test_a_refresh_sees_a_change_before_the_indexes_do(workspace, shop):
    reading = api.read(workspace)
    shop.catalog.lineage(shop.ids, [shop.rev])
    estate = refresh(workspace, reading, {shop.ids: {"upstreamLineage"}}).estate
    assert table_edges(estate) == {"public.rev > public.ids", "public.orders > public.rev"}


def test_write_unwrite_write_beside_somebody_elses_property(workspace, shop):
    shop.catalog.define_property(FOREIGN)
    assign(shop, shop.orders, tier=1)
    fingerprint = workspace.estate.fingerprint

    assert api.write(workspace).urns_changed == len(shop.urns)
    assert api.prove(workspace).holds
    assert not api.write(workspace).changed_anything
    assert api.read(workspace).estate.fingerprint == fingerprint

    api.unwrite(workspace)
    assert [shop.catalog.properties(urn) for urn in (shop.orders, shop.ids)] == [{FOREIGN: [1]}, {}]
    api.write(workspace)
    assert api.prove(workspace).holds


def test_a_value_without_a_definition_is_dropped_in_silence(shop):
    shop.catalog.define_property(FOREIGN)
    assign(shop, shop.orders, tier=1, never_defined=2)
    assert shop.catalog.properties(shop.orders) == {FOREIGN: [1]}


def test_only_a_synchronous_write_is_told_of_its_refusal(shop):
    shop.catalog.define_property(FOREIGN)
    text = m.StructuredPropertiesClass([m.StructuredPropertyValueAssignmentClass(property_urn(FOREIGN), ["gold"])])
    proposals = [MetadataChangeProposalWrapper(entityUrn=shop.orders, aspect=text)]
    shop.catalog.graph.emit_mcps(proposals, emit_mode=EmitMode.ASYNC)
    with pytest.raises(OperationalError):
        shop.catalog.graph.emit_mcps(proposals, emit_mode=EmitMode.SYNC_PRIMARY)
    assert shop.catalog.properties(shop.orders) == {}


def test_a_drill_shows_as_an_assertion_and_incidents_and_none_of_it_wakes_the_action(workspace, shop):
    log = ChangeLog(shop.catalog)
    workspace.ledger.record(drill())
    assert api.write(workspace).entities_written == {"assertion": 1, "incident": 2, "document": 3}
    assert api.prove(workspace).holds
    (incident,) = until(lambda: shop.active_on(shop.ids))

    api.unwrite(workspace)
    assert (shop.active_on(shop.ids), shop.catalog.graph.exists(incident)) == ([], False)

    shop.catalog.tags(shop.ids, "twin_contract")
    events = events_until(log, shop.urns, "globalTags")
    assert {event.aspectName for event in events} >= {"structuredProperties", "incidentsSummary"}
    assert [e.aspectName for e in events if classify(e, workspace.scope) is EventKind.QUEUED] == ["globalTags"]


def test_a_ghosted_feature_gets_a_document(workspace, shop):
    feature = shop.catalog.feature(shop.instance, "discount", shop.orders)
    try:
        until(lambda: check_features(workspace).problems)
        assert api.write(workspace).entities_written.keys() >= {"document", "incident"}
        assert api.prove(workspace).holds
    finally:
        shop.catalog.graph.hard_delete_entity(feature)


def test_the_change_log(shop):
    shop.catalog.define_property(FOREIGN)
    log = ChangeLog(shop.catalog)
    shop.catalog.emit(shop.ids, schema(["id"]))
    shop.catalog.lineage(shop.ids, [shop.orders], {"id": [(shop.orders, "id")]})
    assign(shop, shop.ids, tier=1)
    assign(shop, shop.ids, stamp(), tier=2)
    shop.catalog.graph.hard_delete_entity(shop.ids)

    events = events_until(log, [shop.ids], "datasetKey")

    written = [event for event in events if event.changeType != "DELETE"]
    # The restated schema is not logged, but the restated lineage is.
    assert [event.aspectName for event in written] == ["upstreamLineage", *["structuredProperties"] * 2]
    assert json.loads(written[-1].aspect.value)["properties"][0]["values"] == [{"double": 2}]
    assert [ORIGIN in (event.systemMetadata.properties or {}) for event in written] == [False, False, True]
    assert [event.changeType for event in events if event.aspectName == "datasetKey"] == ["DELETE"]


@pytest.mark.slow
def test_the_action_follows_a_change(connection, workspace, shop, tmp_path):
    pipeline = yaml.safe_load((SHIPPED / "twin.yml").read_text()) | {"name": "twin-contract"}
    pipeline["source"]["config"] |= {"lookback_days": None, "reset_offsets": True}
    (tmp_path / "pipeline.yml").write_text(yaml.safe_dump(pipeline))
    (tmp_path / "twin.yml").write_text(f"catalog: {{platform_instance: {shop.instance}}}")
    with run_action(tmp_path / "pipeline.yml", tmp_path, connection.url, connection.token or "") as action:
        action.until(lambda: action.metric("twin_ranks_total") and action.metric("twin_events_total", verdict="own"))
        shop.catalog.owners(shop.orders, "ada", "bo")
        action.until(lambda: shop.catalog.properties(shop.orders)["twin.bus_factor"] == [2])
        assert action.stop() == 0

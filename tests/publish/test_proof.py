import time
from dataclasses import replace
from types import SimpleNamespace

import requests
from datahub.metadata import schema_classes as m
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin import api
from datahub_twin.publish import proof as proof_module
from datahub_twin.publish.proof import Proof
from tests.support.catalog import property_urn
from tests.support.publishing import drill, touching


def problems(workspace):
    return {(found.urn, found.property, found.problem) for found in api.prove(workspace).mismatches}


def test_what_was_written_is_proved_over_mcp(open_workspace, shop, catalog):
    workspace = open_workspace(shop, incidents="observed")
    workspace.ledger.record(drill())
    api.write(workspace)
    calls = workspace.mcp.calls["get_aspect_history"]

    proof = api.prove(workspace)
    assert proof.holds
    assert proof.checked == sum(len(catalog.properties(urn)) for urn in shop.urns) + 6
    assert workspace.mcp.calls["get_aspect_history"] == calls + 1


def test_nothing_written_is_not_all_clear(workspace, shop):
    proof = api.prove(workspace)
    assert not proof.holds
    assert {found.problem for found in proof.mismatches} == {"missing"}
    assert {found.urn for found in proof.mismatches} >= set(shop.urns)
    assert not Proof(checked=0, mismatches=()).holds


def test_each_changed_missing_or_added_value_is_named(workspace, shop, catalog):
    api.write(workspace)
    catalog.patch(DatasetPatchBuilder(shop.model).set_structured_property("twin.fragility_score", 0.001))
    catalog.patch(DatasetPatchBuilder(shop.rev).set_structured_property("twin.scored_at", "2001-01-01T00:00:00Z"))
    catalog.patch(DatasetPatchBuilder(shop.ids).remove_structured_property("twin.verification"))
    catalog.patch(DatasetPatchBuilder(shop.orders).set_structured_property("twin.catalog_recall", 1.0))

    assert problems(workspace) == {
        (shop.model, "twin.fragility_score", "changed"),
        (shop.rev, "twin.scored_at", "changed"),
        (shop.ids, "twin.verification", "missing"),
        (shop.orders, "twin.catalog_recall", "changed"),
    }
    api.write(workspace)
    assert problems(workspace) == set()


def test_new_evidence_makes_written_values_stale(workspace, shop):
    api.write(workspace)
    workspace.ledger.record(drill(None))
    assert problems(workspace) >= {
        (shop.orders, "twin.verification", "stale"),
        (shop.orders, "twin.catalog_recall", "missing"),
    }


def test_values_left_on_a_dataset_outside_the_estate_are_stale(workspace, shop):
    api.write(workspace)
    assets = {"public.orders": workspace.estate.assets["public.orders"]}
    workspace.estate = replace(workspace.estate, assets=assets, table_edges=(), column_edges=())
    assert (shop.ids, "twin.rank", "stale") in problems(workspace)


def test_a_new_workspace_proves_what_another_wrote(open_workspace, workspace, shop):
    api.write(workspace)
    assert api.prove(open_workspace(shop, "a new workspace")).holds


def test_values_are_proved_beside_a_property_too_long_for_mcp(workspace, shop, catalog):
    notes = catalog.define_property("acme.notes", "rich_text")
    catalog.patch(DatasetPatchBuilder(shop.orders).set_structured_property(notes, "x" * 20_000))
    api.write(workspace)
    assert api.prove(workspace).holds


def test_a_deleted_definition_fails_the_proof(workspace, shop, catalog):
    api.write(workspace)
    catalog.soft_delete(urn := property_urn("twin.rank"))
    found = problems(workspace)
    api.write(workspace)
    assert found == {(each, "twin.rank", "missing") for each in (urn, *shop.urns)}


def test_assertions_and_incidents_are_proved_too(open_workspace, shop, catalog):
    workspace = open_workspace(shop, incidents="observed")
    workspace.ledger.record(drill())
    api.write(workspace)
    (assertion,) = shop.own("assertion")
    (edited, info), (deleted, _) = shop.incidents().items()
    info.title = "All is well"
    catalog.emit(edited, info)
    catalog.graph.hard_delete_entity(deleted)
    catalog.emit(assertion, m.StatusClass(removed=True))

    assert problems(workspace) == {
        (edited, "incidentInfo", "changed"),
        (deleted, None, "missing"),
        (assertion, "status", "changed"),
    }
    api.write(workspace)
    assert problems(workspace) == set()

    workspace.ledger.record(drill(basis={"public.rev": "an older definition"}))
    assert problems(workspace) >= {(urn, None, "stale") for urn in (assertion, edited, deleted)}


def test_a_run_that_was_sent_is_waited_for_but_not_for_ever(open_workspace, shop, relay_for, monkeypatch):
    relay = relay_for(shop)
    workspace = open_workspace(shop, via=relay)
    workspace.ledger.record(drill())
    api.write(workspace)
    workspace.ledger.record(drill())
    relay.answer = touching("assertionRunEvent", 200)
    api.write(workspace)
    (assertion,) = shop.own("assertion")

    with monkeypatch.context() as patch:
        patch.setattr(proof_module, "RUN_WAIT_SECONDS", 0)
        assert problems(workspace) == {(assertion, "assertionRunEvent", "changed")}

    def arrive(seconds):
        requests.post(f"{shop.catalog.url}/aspects?action=ingestProposalBatch", json=relay.writes[-1], timeout=10)

    monkeypatch.setattr(proof_module, "time", SimpleNamespace(monotonic=time.monotonic, sleep=arrive))
    assert problems(workspace) == set()

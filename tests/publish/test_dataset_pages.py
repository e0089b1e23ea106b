"""Each dataset that experiments have reached gets one Document."""

from datahub_twin import api
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.outline import outline_of
from datahub_twin.evidence.records import Observation
from datahub_twin.publish.dataset_pages import dataset_pages
from tests.support.publishing import drill

SILENT = {"public.rev": Observation(outcome="changed", columns=("total",), via=("public.orders",))}


def silent(column="amt", **facts):
    return drill(None, column, observed=SILENT, noticed="silent", **facts)


def pages(shop):
    stored = (each for each in shop.own("document").values() if "status" not in each or not each["status"].removed)
    return {each["documentInfo"].title: each["documentInfo"] for each in stored}


def problems(workspace):
    return [(each.subject, each.problem) for each in api.prove(workspace).mismatches]


def test_a_page_names_the_silent_columns_and_is_proven_and_unwritten(workspace, open_workspace, shop):
    workspace.ledger.record(silent())
    workspace.ledger.record(silent("<b>|@all"))
    assert api.write(workspace).entities_written == {"document": 2}
    page = pages(shop)["What can damage public.rev"]
    assert {related.asset for related in page.relatedAssets} == {shop.model, shop.rev}
    assert "2 tested on real rows" in page.contents.text
    assert r"| `total` | 2 | `public.orders.<b>\|@all`, `public.orders.amt` |" in page.contents.text
    assert "| `amt` | 1 |" in pages(shop)["What can damage public.orders"].contents.text
    assert not api.write(workspace).changed_anything
    urn = next(urn for urn, stored in shop.own("document").items() if stored["documentInfo"] == page)
    page.contents.text = "All is well."
    shop.catalog.emit(urn, page)
    assert problems(workspace) == [('document "What can damage public.rev"', "changed")]
    assert api.unwrite(open_workspace(shop, "no-ledger")).entities_deleted == {"document": 2}


def test_pages_are_retired_when_their_evidence_lapses_or_they_are_turned_off(workspace, open_workspace, shop):
    workspace.ledger.record(silent())
    api.write(workspace)
    assert api.write(open_workspace(shop, documents=False)).entities_retired == {"document": 2}
    assert api.write(workspace).entities_written == {"document": 2}
    workspace.ledger.record(silent(basis={"public.rev": "as it once was"}))
    assert api.write(workspace).entities_retired == {"document": 2}
    assert (pages(shop), problems(workspace)) == ({}, [])


def test_a_page_without_a_silent_fault_says_what_that_rests_on(workspace):
    def text(**facts):
        knowledge = Knowledge(outline_of(workspace.estate), [drill(None, "amt", copied=("generated",), **facts)], {})
        return next(dataset_pages(workspace.estate, knowledge, emulated=True)).text

    harmless = text(observed={}, noticed=None)
    assert "an emulation of the warehouse" in harmless
    assert "None is known to do damage: 1 tested on generated rows." in harmless
    assert "1 other fault may be silent" in text(observed=SILENT, noticed="unknown")

"""The page's answers, its address and its narrow form, in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from datahub_twin.api.answering import impact, why
from datahub_twin.api.reporting import report
from datahub_twin.api.storing import rank_and_store
from datahub_twin.estate.model import Asset, AssetKind
from datahub_twin.evidence.records import Observation
from datahub_twin.ghosts.findings import Model
from datahub_twin.report.results import key_of
from tests.support import reporting
from tests.support.reporting import dataset, estate, record, shop

pytestmark = pytest.mark.slow
PHONE, LAPTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}


def test_the_search_box_leads_to_the_answers_that_the_commands_give(page, swept):
    for name in ("raw.orders.amt", "raw.orders.note", "marts.revenue", "marts.ids.id"):
        page.get_by_label("Find an asset or a column").fill(name.upper())
        page.keyboard.press("Enter")
        expect(page.locator("#answers h3")).to_have_text(name)
        expect(page.locator("#answers h3")).to_be_in_viewport()
        tested = sorted(threat.fault["kind"] for threat in why(swept, name).faults if threat.rows)
        assert sorted(page.locator(".threats dd a").all_text_contents()) == tested
        if name.startswith("raw."):
            answer = impact(swept, name)
            expect(page.locator(".impact .badge").first).to_have_text(answer.verdict)
            expect(page.locator(".impact tbody th > .name")).to_have_text([each.asset for each in answer.victims])
    page.get_by_label("Find an asset or a column").fill("nothing of the kind")
    expect(page.locator(".found")).to_have_text("No asset or column has that in its name.")


@pytest.mark.parametrize("section", ["fix", "experiments", "ranking", "matrix"])
def test_a_name_leads_to_its_answers(page, section):
    page.locator(f"#{section} a.name", has_text=re.compile("^raw.orders")).first.click()
    expect(page.locator("#answers h3")).to_contain_text("raw.orders")
    expect(page.locator("#answers h3")).to_be_focused()


def test_the_audit_says_what_each_test_catches(page):
    page.get_by_text("Needed tests").click()
    expect(page.locator("#audit tbody th")).to_have_text(["not_null_ids_id"])
    expect(page.locator("#audit")).to_contain_text("changes of code")


def test_experiments_are_found_by_their_victims_and_the_one_on_show_is_among_them(page):
    search = page.get_by_label("Search faults")
    search.fill("marts.ids")
    expect(page.locator("#experiments .picker li .name")).to_have_text(["raw.orders.id"])
    expect(page.locator("#experiments h3")).to_have_text("null_column raw.orders.id")
    search.fill("no such thing")
    expect(page.locator("#experiments .detail")).to_have_text("No experiment fits.")


def test_back_returns_to_the_earlier_pick_and_the_menu_keeps_it(page):
    heading, tiles = page.locator("#experiments h3"), page.locator("#experiments .picker li button")
    first = heading.text_content()
    tiles.nth(1).click()
    expect(heading).to_have_text("duplicate_rows raw.orders")
    page.locator("nav").get_by_text("Trend").click()
    assert page.url.endswith(f"#trend&experiment={key_of({'kind': 'duplicate_rows', 'asset': 'raw.orders'})}")
    page.reload()
    expect(heading).to_have_text("duplicate_rows raw.orders")
    page.go_back()
    page.go_back()
    expect(heading).to_have_text(first)


def test_the_error_comes_first_and_a_selected_asset_is_explained_on_the_screen(visit, workspace):
    observed = {"marts.revenue": Observation(outcome="failed", error="no column amt", via=("raw.orders",))}
    observed |= {f"marts.m{n}": Observation(outcome="blocked", via=("marts.revenue",)) for n in range(12)}
    workspace.estate = estate(map(dataset, ("raw.orders", *observed)), [("raw.orders", "marts.revenue")])
    experiment = record(workspace, "drop_column", "id", "loud", observed, observed, observed=observed)
    rank_and_store(workspace)
    page = visit(report(workspace).page, f"#experiment={key_of(experiment.fault)}", viewport=LAPTOP)
    expect(page.locator(".damage li")).to_have_text(["marts.revenue fails: no column amt"])
    page.locator(".node.blocked").last.click()
    expect(page.locator(".inspector")).to_contain_text("Needs marts.revenue")
    for element in page.locator(".damage, .inspector, .node").all():
        expect(element).to_be_in_viewport(ratio=0.99)


def test_on_a_phone_nothing_but_the_graph_and_the_matrix_is_off_screen(visit, swept):
    reporting.store_features(swept, {"risk.age": "GHOSTED"})
    swept.estate = shop("select 1 from raw.orders")
    swept.ledger.append("attempt", {"command": "nightly"})
    rank_and_store(swept)
    page = visit(report(swept).page, "#name=raw.orders.id", viewport=PHONE)
    expect(page.locator("#fix")).to_contain_text("lapsed")
    page.locator(".opener").first.click()
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    wider = "all => all.filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML.slice(0, 80))"
    assert page.locator("body :not(.stage *, .grid, .grid *)").evaluate_all(wider) == []
    page.locator("#matrix .scroll").first.evaluate("each => each.scrollLeft = 500")
    page.locator("#matrix h3").scroll_into_view_if_needed()
    expect(page.locator("#matrix tbody th").first).to_be_in_viewport(ratio=0.99)


def test_no_production_model_is_hidden_and_the_rest_can_be_opened(visit, swept):
    models = [Model(urn=f"urn:li:mlModel:{n}", name=f"m{n}", in_production=n == 6) for n in range(7)]
    reporting.store_features(swept, {"risk.age": "GHOSTED"}, models)
    first = visit(report(swept).page).locator(".fix").first
    expect(first).to_contain_text("At risk: m6 (in production), m0, m1 and 4 more.")
    first.get_by_text("All 7").click()
    expect(first.get_by_text("m5")).to_be_visible()


def test_a_stall_names_its_other_tables_and_is_not_held_against_the_first(visit, workspace):
    workspace.estate = estate(
        map(dataset, ("raw.a", "raw.b", "marts.int_payments_usd")), [("raw.b", "marts.int_payments_usd")]
    )
    observed = {"marts.int_payments_usd": Observation(outcome="changed", via=("raw.b",))}
    record(
        workspace,
        "stall_source",
        None,
        "silent",
        observed,
        observed,
        "raw.a",
        observed=observed,
        also_faulted=["raw.b"],
    )
    rank_and_store(workspace)
    page = visit(report(workspace).page)
    expect(page.locator(".fix").first).to_contain_text("Its whole source can stall, with 1 other table.")
    expect(page.locator("#experiments .detail")).to_contain_text("These stall with it: raw.b.")
    expect(page.locator(".canvas path.harmful:not(.uncatalogued)")).to_have_count(1)
    assert page.locator(".node b").evaluate_all("all => all.every(e => e.scrollHeight <= e.clientHeight)")


def test_a_miss_below_changed_rows_is_explained(visit, swept):
    observed = {"marts.revenue": Observation(outcome="changed", rows=(3, 2), via=("raw.orders",))}
    observed["chart:Sales"] = Observation(outcome="changed", via=("marts.revenue",))
    experiment = record(swept, "scale_values", "amt", "silent", observed, ["marts.revenue"], observed=observed)
    page = visit(report(swept).page, f"#experiment={key_of(experiment.fault)}")
    expect(page.locator(".misses")).to_contain_text("1 victim lies below marts.revenue, whose rows changed.")


def test_a_ghost_leads_to_the_answers_about_its_feature(visit, workspace):
    feature = Asset("ml_feature:age", AssetKind.ML_FEATURE, ("urn:li:mlFeature:(risk,risk.age)",))
    workspace.estate = estate([dataset("raw.orders"), feature], [("raw.orders", feature.name)])
    reporting.store_features(workspace, {"risk.age": "GHOSTED"})
    rank_and_store(workspace)
    page = visit(report(workspace).page)
    expect(page.locator(".figures dt")).to_have_text(["assets have been tested"])
    expect(page.locator("#audit")).not_to_contain_text("0 tests")
    expect(page.locator("#fix a.name", has_text="risk.age")).to_have_count(1)
    page.locator("#ghosts a.name", has_text="risk.age").click()
    expect(page.locator("#answers h3")).to_have_text(feature.name)

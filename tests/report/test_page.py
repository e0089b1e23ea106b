"""The HTML page in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from datahub_twin.api.reporting import report
from datahub_twin.api.storing import rank_and_store
from datahub_twin.evidence.records import Observation
from datahub_twin.report.results import key_of
from tests.support import reporting
from tests.support.demo import copy_of_demo
from tests.support.reporting import HOSTILE, dataset, estate, record, workspace_with

pytestmark = pytest.mark.slow


def nodes(page, mark):
    return page.locator(f".node.{mark} b")


def test_it_leads_with_what_to_fix_and_each_fix_leads_to_its_evidence(page):
    expect(page.get_by_role("heading").first).to_have_text("What to fix first")
    expect(page.locator(".fix h2").first).to_have_text("Mend 1 ML feature whose source is gone or retyped")
    expect(page.locator("#needs-script")).to_have_count(0)
    page.get_by_label("Search faults").fill("drop_column amt")
    expect(page.locator("#experiments h3")).to_have_text("drop_column raw.orders.amt")
    page.get_by_label("Evidence for raw.orders.status").click()
    expect(page.locator("#experiments h3")).to_have_text("null_column raw.orders.status")
    expect(page.locator("#experiments h3")).to_be_focused()
    expect(page.locator("#experiments h3")).to_be_in_viewport()
    link = page.locator("#fix").get_by_label("raw.orders in DataHub").first.get_attribute("href")
    assert link.startswith("https://datahub.test/dataset/urn%3Ali%3Adataset%3A")


def test_the_graph_shows_the_damage_and_then_each_predictors_hits_misses_and_false_alarms(page):
    expect(page.locator(".damage")).to_contain_text("2 assets changed. Consumers at risk: chart:Sales")
    expect(nodes(page, "changed")).to_have_text(["revenue", "audit"])
    expect(page.locator(".node")).to_have_count(3)
    expect(page.locator(".misses li")).to_have_text(
        [re.compile("raw.orders.status → marts.revenue"), "raw.orders → marts.audit: the catalog has no edge at all."][
            ::-1
        ]
    )
    page.get_by_role("radio", name="column_lineage").check()
    expect(nodes(page, "fault")).to_have_text(["orders"])
    expect(nodes(page, "missed")).to_have_text(["revenue", "audit"])
    expect(nodes(page, "false")).to_have_text(["ids"])
    expect(page.locator("path.uncatalogued")).to_have_count(2)
    page.get_by_role("radio", name="table_lineage").check()
    expect(nodes(page, "hit")).to_have_text(["revenue"])
    expect(nodes(page, "missed")).to_have_text(["audit"])
    page.get_by_role("radio", name="twin").check()
    expect(nodes(page, "missed")).to_have_count(0)
    expect(page.locator(".predictors label").last).to_contain_text("precision 100%, recall 100%")


CONTRASTS = """(elements) => elements.map((element) => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
        .map((v) => v / 255).map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
        .reduce((sum, v, n) => sum + v * [0.2126, 0.7152, 0.0722][n], 0.05);
    const {color, backgroundColor} = getComputedStyle(element);
    return Math.max(light(color) / light(backgroundColor), light(backgroundColor) / light(color));
})"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_marks_differ_in_shape_and_word_and_are_legible(visit, swept, scheme):
    page = visit(report(swept).page, color_scheme=scheme)
    page.get_by_role("radio", name="table_lineage").check()
    shapes = page.locator(".node").evaluate_all("all => all.map(n => getComputedStyle(n, '::before').clipPath)")
    assert len(set(shapes)) == len(shapes) == 4
    words = {text.split(" · ")[0] for text in page.locator(".node small").all_text_contents()}
    assert words == {"null_column", "hit", "missed", "false alarm"}
    assert min(page.locator(".badge, .node").evaluate_all(CONTRASTS)) >= 4.5


def test_the_ranking_sorts_filters_and_explains(page):
    assets = page.locator("#ranking tbody th a")
    expect(assets.first).to_have_text("raw.orders")
    by_name = ["chart:Sales", "marts.audit", "marts.ids", "marts.revenue", "raw.orders"]
    for direction, order in (("ascending", by_name), ("descending", by_name[::-1])):
        page.get_by_role("button", name="Asset").first.click()
        expect(assets).to_have_text(order)
        expect(page.locator("#ranking th[aria-sort]")).to_have_attribute("aria-sort", direction)
    page.get_by_role("button", name="Blast").click()
    blasts = [float(text[:4]) for text in page.locator("#ranking tbody td:nth-child(4)").all_text_contents()]
    assert blasts == sorted(blasts, reverse=True) and blasts[0] > blasts[-1]
    page.get_by_label("Search assets").fill("ADA")
    expect(assets).to_have_text(["raw.orders"])
    page.get_by_label("Reasons for raw.orders").click()
    expect(page.locator(".reasons")).to_contain_text("Nothing upstream can rebuild it")
    page.get_by_role("link", name="Its 7 experiments").click()
    expect(page.locator("#matrix h3")).to_be_focused()


def test_the_matrix_tells_loud_caught_and_silent_from_untried(page):
    grid = page.locator("#matrix .grid").first
    expect(grid.locator("thead th")).to_have_text(["Column", "drop_column", "null_column"])
    expect(grid.locator("tbody tr")).to_have_text(
        ["idnot triedcaught", "amtloudnot tried", "statusnot triedsilent", "noteharmlessn/a"]
    )
    expect(page.locator("#matrix .grid").last.locator("td")).to_have_text(["error", "silent"])


def test_all_of_it_works_from_the_keyboard(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator(":focus")

    page.get_by_label("Order", exact=True).focus()
    press("Tab", "ArrowRight", "Enter")
    expect(page.locator("#experiments h3")).to_have_text("duplicate_rows raw.orders")
    page.get_by_role("radio", name="The damage").focus()
    expect(press("ArrowRight")).to_have_attribute("data-keep", "table_lineage")
    expect(press("Shift+Tab")).to_have_class("node fault")
    expect(press("ArrowRight")).to_have_attribute("title", "marts.revenue")
    expect(page.locator(".inspector")).to_contain_text("predicted")
    page.get_by_label("Search tables").focus()
    expect(press("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowRight")).to_have_text("loud")
    press("Enter")
    expect(page.locator("#experiments h3")).to_have_text("drop_column raw.orders.amt")


def test_names_stay_text(visit, tmp_path):
    with workspace_with(tmp_path, reporting.hostile_estate(), report={"title": reporting.SCRIPT}) as workspace:
        reporting.fill_with_hostile_names(workspace)
        rank_and_store(workspace)
        page = visit(report(workspace).page)
    page.get_by_text("Every outcome, as a table").click()
    for name in HOSTILE:
        page.get_by_label(f"Reasons for {name}", exact=True).click()
        page.locator(".reasons", has_text=name).get_by_role("link").click()
        expect(page.locator("#matrix h3")).to_have_text(name)
        page.locator("#matrix a.silent").click()
        expect(page.locator("#experiments h3")).to_have_text(f"{name}: null_column {name}.{name}")
        expect(page.locator("#experiments tbody th").first).to_have_text(f"{name}.{name}")
        page.locator("#experiments h3 a").click()
        expect(page.locator("#answers h3")).to_contain_text(name)
    assert page.title() == f"Twin report: {reporting.SCRIPT}"
    assert page.locator("script").count() == 4
    assert "x" not in page.locator("b").all_text_contents()


def test_a_long_report_is_paged_and_a_wide_cyclic_graph_is_cut_with_its_misses_kept(visit, tmp_path):
    readers, columns = [f"marts.r{n:03}" for n in range(300)], [f"c{n}" for n in range(210)]
    edges = [("raw.orders", "marts.hub"), ("marts.hub", "raw.orders"), *(("marts.hub", name) for name in readers)]
    assets = [dataset("raw.orders", columns), *map(dataset, ("marts.hub", *readers))]
    with workspace_with(tmp_path, estate(assets, [*edges, (readers[0], "marts.hub")])) as workspace:
        for column in columns:
            record(workspace, "drop_column", column)
        observed = dict.fromkeys(readers, Observation(outcome="changed", via=("marts.hub",)))
        observed["marts.hub"] = Observation(outcome="changed", via=("raw.orders",))
        wide = record(workspace, "drop_rows", None, "loud", observed, list(observed)[1:], observed=observed)
        rank_and_store(workspace)
        page = visit(report(workspace).page, f"#experiment={key_of(wide.fault)}")
    expect(page.locator(".node")).to_have_count(120)
    page.get_by_role("radio", name="column_lineage").check()
    expect(nodes(page, "missed")).to_have_text(["r000"])
    expect(page.locator("#experiments")).to_contain_text("The graph leaves out 182 assets")
    page.locator("#ranking").get_by_role("button", name="Next").click()
    expect(page.locator("#ranking .pager span")).to_have_text("16\N{EN DASH}30 of 302")
    assert page.locator("*").count() < 6000


def test_without_scripts_the_findings_and_failed_attempts_still_show(visit, swept):
    swept.ledger.append("attempt", {"command": "nightly"})
    page = visit(report(swept).page, java_script_enabled=False, viewport={"width": 400, "height": 800})
    for selector in (".fix", "#needs-script", "#scorecard table", "#trend figure svg", "#trend td .badge"):
        expect(page.locator(selector).first).to_be_visible()
    expect(page.locator("#trend td .badge")).to_have_text("killed")
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_a_report_of_one_failed_night_opens(visit, workspace):
    workspace.ledger.append("attempt", {"command": "nightly"})
    page = visit(report(workspace).page, "#experiment=unknown")
    expect(page.locator("#experiments")).to_contain_text("No experiment has run")
    expect(page.locator("#ranking")).to_contain_text("No ranking is stored")


def test_the_demo_leaves_a_page_on_which_every_experiment_draws(visit, tmp_path_factory):
    demo = copy_of_demo(tmp_path_factory)
    page = visit(demo.folder / "twin-report" / "report.html")
    assert demo.printed["report"]["newer"] == 0
    for experiment in demo.printed["experiments"]:
        page.evaluate("key => location.hash = `experiment=${key}`", key_of(experiment["fault"]))
        expect(page.locator("#experiments h3")).to_contain_text(experiment["title"])
        page.get_by_role("radio", name="column_lineage").check()
        grade = experiment["grades"]["column_lineage"]
        for mark, names in (("hit", "hits"), ("missed", "missed"), ("false", "false_alarms")):
            expect(nodes(page, mark)).to_have_count(len(grade[names]))

"""`twin report`, and what each of its files says."""

import csv
import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from datahub_twin import api
from datahub_twin.api.reporting import report
from datahub_twin.api.storing import rank_and_store
from datahub_twin.config import parse_config
from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Observation
from datahub_twin.evidence.unread import UnreadTables, store_unread
from datahub_twin.publish.identity import estate_id
from datahub_twin.report.links import datahub_url, link
from datahub_twin.report.words import percent
from tests.support import reporting
from tests.support.reporting import BOLD, FORMULA, HOSTILE, MARKDOWN, SCRIPT, record, shop, store_features


def rows(made, name):
    with made.page.with_name(f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cases(made):
    root = ElementTree.parse(made.page.with_name("junit.xml")).getroot()
    return root, {case.get("name"): [(c.tag, c.get("type")) for c in case] for case in root.iter("testcase")}


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_the_command_needs_only_the_ledger(swept, run, tmp_path):
    result = run("report", "--out", str(tmp_path / "new" / "out"), "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["assets"], document["experiments"], document["newer"]) == (0, 5, 7, 0)
    assert sorted(map(str, (tmp_path / "new" / "out").iterdir())) == sorted(document["files"])
    assert f"Open the report: {(tmp_path / 'twin-report' / 'report.html').as_uri()}" in run("report").stdout


def test_scores_are_the_stored_ones_whatever_the_config_now_says(swept, run, tmp_path):
    before = rows(report(swept), "ranking")
    config = json.loads((tmp_path / "twin.yml").read_text()) | {"rank": {"weights": {"blast": 100}}}
    (tmp_path / "twin.yml").write_text(json.dumps(config))
    assert run("report", "--out", str(tmp_path / "later")).exit_code == 0
    assert list(csv.DictReader((tmp_path / "later" / "ranking.csv").read_text().splitlines())) == before
    assert [before[0][key] for key in ("asset", "owners", "single_point_of_failure")] == ["raw.orders", "ada", "true"]


def test_what_is_broken_now_comes_first(swept):
    store_features(swept, {"risk.age": "GHOSTED", "risk.fine": "OK"})
    ghosts, silent, lineage, recovery = report(swept).fixes
    assert [(item.subject, item.text) for item in ghosts.items] == [
        ("risk.age", "risk.age is GHOSTED. At risk: fraud (in production).")
    ]
    assert silent.items[0].text == (
        "2 silent faults, reaching 1 consumer. The worst, null_column on status, changes 2 assets. Owner: ada."
    )
    assert [(item.subject, item.text.split(". ")[0]) for item in lineage.items] == [
        ("raw.orders", "No edge at all to marts.audit"),
        ("raw.orders.status", "No column edge to marts.revenue"),
    ]
    assert recovery.command == "twin rank --explain raw.orders"


@pytest.mark.parametrize(
    ("silent", "findings"),
    [
        ([{}, {"share": 0.05}], "1 fault"),
        ([{"partition": "p1"}, {"partition": "p1", "share": 0.05}], "1 fault"),
        ([{"partition": "p1"}, {"share": 0.05}], "2 faults"),
        ([{"share": 0.05}], "1 fault"),
    ],
)
def test_a_few_nulls_are_a_finding_unless_the_same_fault_in_all_rows_is_one(workspace, silent, findings):
    for parameters in silent:
        fault = api.parse_fault({"kind": "null_column", "asset": "raw.orders", "column": "amt", **parameters})
        record(workspace, "null_column", "amt", "silent", ["marts.revenue"], fault=fault.to_json())
    rank_and_store(workspace)
    assert f"Add tests for {findings} that nothing would notice" in [fix.title for fix in report(workspace).fixes]


def test_junit_fails_what_is_silent_or_missed_and_skips_what_says_nothing(swept):
    unseen = {"marts.ids": Observation(outcome="unobserved", reason="empty")}
    record(swept, "drop_rows", observed=unseen)
    store_features(swept, {"gone": "GHOSTED", "fine": "OK", "unknown": "UNVERIFIABLE"})
    root, found = cases(report(swept))
    assert found == {
        "null_column raw.orders.status": [("failure", "silent,missed")],
        "null_column raw.orders.id": [],
        "drop_column raw.orders.amt": [],
        "drop_column raw.orders.note": [],
        "duplicate_rows raw.orders": [("failure", "silent")],
        "null_column raw.orders.note": [("skipped", None)],
        "drop_rows raw.orders": [("skipped", None)],
        "revoke raw.orders, last try": [("error", None)],
        "gone": [("failure", "GHOSTED")],
        "fine": [],
        "unknown": [("skipped", None)],
    }
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["11", "3", "1", "3"]


def test_an_error_is_forgotten_once_the_fault_has_run(swept):
    record(swept, "revoke", None, "loud", ["marts.ids"])
    assert [row["result"] for row in rows(report(swept), "experiments") if row["fault"] == "revoke"] == ["loud"]


def test_newer_evidence_is_announced_and_is_never_called_lapsed(swept):
    swept.estate = shop("select 0")
    record(swept, "null_column", "amt", "silent", ["marts.revenue"])
    made = report(swept)
    assert made.newer == 1
    assert {row["lapsed"] for row in rows(made, "experiments")} == {"false"}
    for name in ("report.html", "LATEST.md"):
        assert "The evidence is newer than the ranking: 1 experiment ran" in made.page.with_name(name).read_text()

    rank_and_store(swept)
    made = report(swept)
    assert not any("newer" in warning for warning in made.warnings)
    assert [row["lapsed"] for row in rows(made, "experiments")].count("true") == 6
    lapsed = next(fix for fix in made.fixes if fix.kind == "lapsed")
    assert lapsed.items[0].text == "6 experiments. Changed since: marts.revenue."
    assert cases(made)[1]["null_column raw.orders.status"] == [("skipped", None)]


def test_nothing_checked_does_not_look_like_all_clear(workspace):
    rank_and_store(workspace)
    made = report(workspace)
    assert made.fixes[-1].kind == "untested"
    assert cases(made)[1] == {"experiments": [("skipped", None)]}
    for name in ("report.html", "LATEST.md"):
        text = made.page.with_name(name).read_text().lower()
        assert "the catalog is ungraded" in text
        assert re.search("never (been )?checked", text)


def test_experiments_without_a_ranking_are_reported_with_a_warning(workspace):
    reporting.sweep_shop(workspace)
    made = report(workspace)
    assert (made.assets, made.experiments) == (0, 7)
    assert "No ranking is stored" in made.warnings[0]


def test_evidence_from_a_partial_copy_says_so(swept):
    record(swept, "drop_rows", copied=["sample", "masked"])
    assert "1 experiment ran on less than a full copy of the data (masked, sample)." in report(swept).warnings


def test_a_failed_proof_is_a_warning_until_one_holds(swept):
    def warnings_after(mismatches):
        with swept.ledger.attempt("prove") as summary:
            summary.update(checked=9, mismatches=mismatches)
        return " ".join(report(swept).warnings)

    assert "did not hold: 9 values checked, 2 mismatches" in warnings_after(2)
    assert "proof" not in warnings_after(0)


def test_bad_input_gets_one_clear_error(workspace, run, tmp_path):
    empty = run("report")
    assert (empty.exit_code, "nothing to report yet. Run `twin rank`" in empty.stderr) == (2, True)
    assert not (tmp_path / "twin-report").exists()
    rank_and_store(workspace)
    for out, words in (("twin.yml", "is a file"), ("twin.yml/below", "Cannot write")):
        result = run("report", "--out", str(tmp_path / out))
        assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    sections = {"report": {"title": BOLD + SCRIPT, "datahub_url": "https://datahub.test"}}
    with reporting.workspace_with(tmp_path_factory.mktemp("w"), reporting.hostile_estate(), **sections) as workspace:
        reporting.fill_with_hostile_names(workspace)
        rank_and_store(workspace)
        with pytest.raises(InputError), workspace.ledger.attempt("nightly"):
            raise InputError(" ".join(HOSTILE))
        return report(workspace)


def test_names_stay_text_in_html(hostile):
    html = hostile.page.read_text()
    page = Parsed(html)
    assert all(name in page.text for name in HOSTILE)
    assert BOLD not in html
    assert page.tags.count("script") == 4
    assert all(address.startswith(("#", "data:", "https://datahub.test/")) for address in page.addresses)


def test_names_stay_text_in_markdown(hostile):
    source = hostile.page.with_name("LATEST.md").read_text()
    page = Parsed(MarkdownIt().enable(["table", "strikethrough"]).render(source))
    assert all(page.text.count(name) > 5 for name in HOSTILE)
    assert not {"b", "script", "em", "s"} & set(page.tags)
    assert all(address.startswith(("report.html", "https://datahub.test/")) for address in page.addresses)


def test_names_stay_text_in_csv(hostile):
    assert {row["column"] for row in rows(hostile, "experiments")} == {"", BOLD, SCRIPT, f"'{FORMULA}", MARKDOWN}
    for name in ("ranking", "experiments", "edges", "ghosts", "attempts"):
        cells = [cell for row in rows(hostile, name) for cell in row.values()]
        assert any(FORMULA in cell for cell in cells)
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_names_stay_text_in_junit(hostile):
    assert {BOLD, SCRIPT, FORMULA, MARKDOWN.replace("\x01", "\ufffd")} < set(cases(hostile)[1])


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        ("http://hub.test:8080", "http://hub.test:9002"),
        ("https://acme.hub.test/gms", "https://acme.hub.test"),
        ("https://me@hub.test:9002/data/api/gms/", "https://hub.test:9002/data"),
        ("https://gms.hub.test", None),
        ("local", None),
    ],
)
def test_the_web_interface_is_guessed_only_from_the_usual_layouts(server, expected, tmp_path):
    assert datahub_url(parse_config({"catalog": {"server": server}}, tmp_path, "test")) == expected


def test_links_name_the_warehouses_sibling_and_the_interfaces_own_paths():
    siblings = [f"urn:li:dataset:(urn:li:dataPlatform:{platform},a/b,PROD)" for platform in ("dbt", "postgres")]
    assert (
        link("h", siblings) == "h/dataset/urn%3Ali%3Adataset%3A%28urn%3Ali%3AdataPlatform%3Apostgres%2Ca%2Fb%2CPROD%29"
    )
    assert link("h", ["urn:li:mlFeature:(t,f)"]).startswith("h/features/")


def test_a_link_must_be_a_web_address(tmp_path):
    with pytest.raises(InputError, match=r"report\.datahub_url: expected a URL"):
        parse_config({"report": {"datahub_url": "javascript:alert(1)"}}, tmp_path, "test")


def test_rounding_never_claims_all_or_none():
    assert list(map(percent, (None, 0, 0.001, 0.5, 0.999, 1))) == ["n/a", "0%", "1%", "50%", "99%", "100%"]


def test_a_source_that_the_sweep_found_unread_is_unused_in_the_report_as_in_the_terminal(swept):
    known = swept.estate
    swept.estate = replace(known, assets={**known.assets, "raw.idle": reporting.dataset("raw.idle")})
    unread = UnreadTables(basis={"raw.idle": swept.basis()["raw.idle"]}, rows="full", at=datetime.now(UTC))
    store_unread(swept.ledger, estate_id(swept.scope), unread)
    rank_and_store(swept)
    assert api.audit(swept).unused_sources == ("raw.idle",)
    assert re.search(r"Sources that nothing uses 1\s+raw.idle", Parsed(report(swept).page.read_text()).text)


@pytest.mark.parametrize(("unseen", "result"), [("marts.ids", "unobserved"), ("chart:Sales", "harmless")])
def test_a_fault_is_harmless_only_if_each_reader_of_its_table_was_seen(workspace, unseen, result):
    observed = {"marts.revenue": Observation(outcome="unchanged")}
    observed[unseen] = Observation(outcome="unobserved", reason="not_executable")
    record(workspace, "drop_column", "note", observed=observed)
    rank_and_store(workspace)
    assert [row["result"] for row in rows(report(workspace), "experiments")] == [result]

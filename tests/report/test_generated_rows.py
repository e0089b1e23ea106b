"""Evidence from generated rows, in the report, the scores and what is published."""

import csv

from datahub_twin.api import report
from datahub_twin.api.storing import rank_and_store
from datahub_twin.evidence.coverage import Coverage, ModelWithoutRows, NotShown
from datahub_twin.evidence.records import Observation
from datahub_twin.publish.identity import estate_id
from datahub_twin.publish.properties import values_of
from datahub_twin.publish.publication import standing
from datahub_twin.repair.findings import Findings, ProposedTest
from datahub_twin.repair.rationale import pull_request_body, title
from datahub_twin.report.coverage import store_coverage
from tests.support.reporting import SCRIPT, record

GENERATED = {"copied": ["generated"]}
REVENUE = ["marts.revenue"]


def test_the_report_says_what_is_not_shown_and_prefers_real_rows(workspace):
    not_shown = {"marts.revenue": Observation(outcome="unobserved", reason="not_shown")}
    record(workspace, "null_column", "id", "caught", REVENUE, REVENUE)
    record(workspace, "null_column", "id", "silent", REVENUE, REVENUE, **GENERATED)
    record(workspace, "null_column", "amt", observed=not_shown, **GENERATED)
    pair = NotShown("raw.orders", "amt", "marts.revenue", SCRIPT, "a hint")
    coverage = Coverage(3, 2, 5, 4, (ModelWithoutRows("marts.ids", "it is empty", "a hint"),), (pair,))
    store_coverage(workspace.ledger, estate_id(workspace.scope), coverage)
    rank_and_store(workspace)
    files = {file.name: file.read_text() for file in report(workspace).files}

    rows = csv.DictReader(files["experiments.csv"].splitlines())
    assert [(row["column"], row["result"]) for row in rows] == [("id", "caught"), ("amt", "not_shown")]
    assert [row[0] for row in csv.reader(files["coverage.csv"].splitlines())] == ["problem", "no_rows", "not_shown"]
    assert '<skipped message="not shown: marts.revenue"/><system-out>It ran on generated' in files["junit.xml"]
    for name in ("LATEST.md", "report.html"):
        for words in ("1 experiment ran on generated rows", "not independent", "dependencies shown: 4 of 5"):
            assert words in files[name]
        assert SCRIPT not in files[name]


def test_the_published_values_name_the_rows(workspace):
    record(workspace, "null_column", "amt", "silent", REVENUE, REVENUE, **GENERATED)
    score = next(score for score in rank_and_store(workspace).assets if score.asset == "marts.revenue")
    values = values_of(score, "estate", "USD")
    assert "rows: generated" in values["provenance"]
    assert "tested on generated rows" in values["context_evidence"]


def test_a_scenario_keeps_its_run_on_real_rows_until_it_is_edited(workspace):
    def published():
        return standing(workspace.estate, workspace.ledger.scenario_experiments(), workspace.basis())

    real = record(workspace, "null_column", "amt", scenario="drill")
    record(workspace, "null_column", "amt", scenario="drill", **GENERATED)
    assert published() == [real]
    edited = record(workspace, "null_column", "id", scenario="drill", **GENERATED)
    assert published() == [edited]


def test_a_test_from_generated_rows_is_marked_as_not_confirmed():
    place = {"kind": "not_null", "asset": "raw.orders", "columns": ["amt"], "file": "sources.yml"}
    findings = Findings(tests=[ProposedTest(**place, rows=99, catches=[], reach=1, confirmed=False)], **GENERATED)
    assert "not confirmed on real rows" in title(findings)
    assert "not confirmed on real rows" in pull_request_body(findings)

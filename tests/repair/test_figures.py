"""What a repair counts, and what it leaves out. With real DuckDB."""

import json
import re

import pytest

from datahub_twin.api import Workspace
from datahub_twin.evidence.records import Noticed
from datahub_twin.repair.figures import Damaging, figures
from datahub_twin.repair.findings import Findings, ProposedTest
from datahub_twin.repair.rationale import title
from tests.support.generated import command_line, duckdb_config

TABLES = """
create table orders as select n as id, n * 2 as amount from range(40) t(n);
create view total as select sum(amount) as amount from orders;
create table idle as select 1 as n;
"""


@pytest.fixture
def twin(tmp_path, monkeypatch):
    return command_line(tmp_path, duckdb_config(tmp_path, TABLES), monkeypatch)


def record_a_copy(folder, kind, **changes):
    with Workspace.open(folder / "twin.yml") as workspace:
        [experiment] = [each for each in workspace.ledger.experiments() if each.fault["kind"] == kind]
        workspace.ledger.record(experiment.model_copy(update=changes))


def test_each_damaging_fault_is_counted_once():
    noticed = {"a": "loud", "b": "caught", "c": "silent", "d": "silent", "e": "unknown", "f": "unknown", "g": "unknown"}
    total, _ = figures((Damaging(key, "drop_rows", Noticed(how), 10) for key, how in noticed.items()), {"c", "e"})
    assert (total.caught_before, total.silent_before, total.unknown_before, total.silent_reach_before) == (1, 2, 3, 20)
    assert (total.caught_after, total.silent_after, total.unknown_after, total.silent_reach_after) == (4, 1, 1, 10)
    assert (total.damaging, total.noticed_before, total.noticed_after) == pytest.approx((7, 2 / 7, 5 / 7), abs=0.001)
    test = ProposedTest(kind="row_count", asset="raw.orders", columns=(), file="a.sql", rows=40, catches=(), reach=30)
    assert title(Findings(figures=total, tests=[test])) == "Catch 1 silent fault, and 2 that may be silent, with 1 test"


def test_an_unknown_fault_is_not_shown_as_silent(twin, tmp_path):
    assert "Unknown" not in twin("repair", "--faults=drop_rows,duplicate_rows")
    record_a_copy(tmp_path, "drop_rows", noticed=Noticed.UNKNOWN, not_run={"a_check": "it cannot run"})
    rows = [re.split(r"  +", line.strip()) for line in twin("repair", "--no-sweep").splitlines()[1:5]]
    assert rows == [
        ["Fault", "Damaging", "Silent before", "Silent after", "Unknown before", "Unknown after", "Noticed"],
        ["drop_rows", "1", "0", "0", "1", "1", "0% -> 0%"],
        ["duplicate_rows", "1", "1", "1", "0", "0", "0% -> 0%"],
        ["all", "2", "1", "1", "1", "1", "0% -> 0%"],
    ]
    rationale = (tmp_path / ".twin/repair/REPAIR.md").read_text()
    silent, unknown = rationale.partition("## Still silent")[2].split("## Still unknown")
    assert ("duplicate_rows" in silent, "drop_rows" in silent, "drop_rows" in unknown) == (True, False, True)


def test_a_table_that_nothing_reads_is_left_out_as_in_a_sweep(twin):
    repaired = json.loads(twin("repair", "--faults=drop_rows", "--json"))
    swept = json.loads(twin("sweep", "--faults=drop_rows", "--json"))
    assert [each["asset"] for each in swept["not_swept"]] == ["main.idle"]
    assert (repaired["not_swept"], repaired["experiments"], repaired["not_run"]) == (swept["not_swept"], 1, 0)
    assert "Not swept: main.idle;" in twin("repair", "--faults=drop_rows", "--no-sweep")
    assert json.loads(twin("repair", "--faults=drop_rows", "--select=idle", "--json"))["experiments"] == 1


def test_evidence_of_a_kind_that_this_release_lacks_is_passed_over(twin, tmp_path):
    twin("sweep", "--faults=drop_rows")
    record_a_copy(tmp_path, "drop_rows", fault={"kind": "shuffle_rows", "asset": "main.orders"})
    assert json.loads(twin("repair", "--no-sweep", "--json"))["experiments"] == 1

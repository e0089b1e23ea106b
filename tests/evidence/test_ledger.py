import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from datahub_twin.errors import InputError, WorkspaceError
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Experiment, Grade, RowKind, pool


@pytest.fixture
def path(tmp_path):
    return tmp_path / "evidence.db"


@pytest.fixture
def ledger(path):
    with closing(Ledger(path)) as ledger:
        yield ledger


def experiment(column="a", status="ran", **fields):
    fault = {"kind": "null_column", "asset": "raw.orders", "column": column}
    return Experiment(fault=fault, status=status, at=datetime.now(UTC), **fields)


def test_a_later_result_supersedes_but_an_error_does_not(ledger):
    second = experiment(caught_by=["not_null"])
    for found in (experiment(), second, experiment(status="error")):
        ledger.record(found)
    assert list(ledger.experiments()) == [second]
    assert ledger.export(out := io.StringIO()) == 3
    assert [json.loads(line)["version"] for line in out.getvalue().splitlines()] == [1, 1, 1]


def test_each_kind_of_rows_keeps_its_own_result_and_readers_get_the_best_that_holds(ledger):
    real = experiment(basis={"raw.orders": "old"})
    made_up = experiment(copied=["generated"], basis={"raw.orders": "new"})
    others = [experiment("b", copied=["schema"]), experiment("b", copied=["generated", "masked"])]
    for found in (real, experiment(copied=["generated"]), made_up, *reversed(others)):
        ledger.record(found)
    assert [ledger.experiment(real.key, rows) for rows in RowKind] == [real, None, made_up, None]
    assert list(ledger.experiments()) == list(ledger.experiments({"raw.orders": "old"})) == [real, others[1]]
    assert list(ledger.experiments({"raw.orders": "new"})) == [made_up, others[1]]
    assert list(ledger.experiments({"raw.orders": "newer"})) == [real, others[1]]


def test_a_sample_that_the_first_release_stored_is_not_taken_for_all_rows(ledger):
    sampled = experiment(copied=["sample"])
    ledger.append("experiment", sampled.model_dump(mode="json"), sampled.key)
    assert (ledger.experiment(sampled.key, RowKind.FULL), list(ledger.experiments())) == (None, [sampled])


@pytest.mark.parametrize("statement", ["update entries set body = '{}'", "delete from entries"])
def test_nothing_is_changed_or_removed(ledger, path, statement):
    ledger.record(experiment())
    with closing(sqlite3.connect(path)) as database, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute(statement)


def test_a_failed_attempt_is_kept_without_a_foreign_message(ledger):
    for error in (InputError("No such asset."), ValueError("marked")):
        with pytest.raises(type(error)), ledger.attempt("run"):
            raise error
    with ledger.attempt("sweep") as summary:
        summary["ran"] = 2
        assert list(ledger.attempts())[-1].ended_at is None
    assert [(a.error, a.summary) for a in ledger.attempts()] == [
        ("No such asset.", {}),
        ("ValueError", {}),
        (None, {"ran": 2}),
    ]


@pytest.mark.parametrize("round_", range(10))
def test_writers_that_start_together_on_a_new_file_lose_nothing(path, round_, caplog):
    def write(writer):
        with closing(Ledger(path)) as own:
            for number in range(60):
                own.record(experiment(f"{writer}.{number}"))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(write, range(6)))
    with closing(Ledger(path)) as ledger:
        assert len(list(ledger.experiments())) == 360
    assert caplog.messages == []


def test_a_ledger_appears_whole_or_not_at_all(path, monkeypatch, caplog):
    with monkeypatch.context() as broken, pytest.raises(WorkspaceError):
        broken.setattr("datahub_twin.evidence.file.SCHEMA", "create table entries (id); stopped halfway")
        Ledger(path)
    assert not path.exists()
    with closing(Ledger(path)) as ledger:
        assert ledger.record(experiment()) == 1
    assert (caplog.messages, list(path.parent.glob("*draft*"))) == ([], [])


def test_a_new_ledger_takes_nothing_from_the_log_of_one_that_was_moved_away(path):
    log = path.with_name(f"{path.name}-wal")
    with closing(Ledger(path)) as ledger:
        ledger.record(experiment())
        left_by_a_kill = log.read_bytes()
    path.unlink()
    log.write_bytes(left_by_a_kill)
    with closing(Ledger(path)) as ledger:
        assert (ledger.has_entries, ledger.is_damaged) == (False, False)


def test_a_file_that_the_first_release_left_without_its_table_becomes_a_ledger(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma journal_mode = wal")
    with closing(Ledger(path)) as ledger:
        assert ledger.record(experiment()) == 1


def test_a_file_that_is_no_ledger_is_refused_and_kept(path):
    path.write_text("somebody's notes " * 100)
    with pytest.raises(WorkspaceError, match="Cannot use the evidence ledger"):
        Ledger(path)
    assert path.read_text() == "somebody's notes " * 100


def test_evidence_lapses_only_with_what_it_rests_on():
    found = experiment(basis={"raw.orders": "1", "marts.rev": "2"})
    assert found.lapsed_by({"raw.orders": "1", "marts.rev": "2", "other": "9"}) == []
    assert found.lapsed_by({"raw.orders": "1", "marts.rev": "3"}) == ["marts.rev"]


def test_grades_are_pooled_by_count_and_a_ratio_over_nothing_is_null():
    grades = [Grade(hits=["a", "b", "c"]), Grade(false_alarms=["d"]), Grade()]
    assert [(grade.precision, grade.recall) for grade in grades] == [(1, 1), (0, None), (None, None)]
    pooled = pool(experiment(grades={"twin": grade}) for grade in grades)["twin"]
    assert (pooled.precision, pooled.recall) == (0.75, 1)

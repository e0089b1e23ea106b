"""Ranking what has changed, on profiles that the test states."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from datahub_twin.answers.model import Target
from datahub_twin.answers.suspects import RunOutcome, suspects
from datahub_twin.answers.symptoms import symptoms
from datahub_twin.dbt.run_results import read_run_results
from datahub_twin.errors import InputError
from datahub_twin.evidence.profile import ColumnProfile, SourceProfile, TableProfile
from datahub_twin.evidence.records import Observation
from tests.support.answers import CHART, knowledge_of
from tests.support.ranking import estate_of, experiment

THEN = datetime(2030, 1, 1, tzinfo=UTC)


def table(*columns, days_later=0, **facts):
    return TableProfile(at=THEN + timedelta(days=days_later), rows=1000, duplicates=0, columns=columns, **facts)


def aged(ages, days_later=0):
    time = ColumnProfile(name="at", type="timestamp", family="timestamp", values=1000, distinct=1000, span_hours=999)
    columns = {name: time.model_copy(update={"age_hours": age}) for name, age in ages.items()}
    return SourceProfile(tables={n: table(c, days_later=days_later, loaded_at="at") for n, c in columns.items()})


def amounts(**values):
    column = ColumnProfile(name="amt", type="int", family="integer")
    return SourceProfile(tables={name: table(column.model_copy(update={"values": n})) for name, n in values.items()})


def test_the_failures_of_a_run_outweigh_the_strength_of_a_symptom():
    knowledge = knowledge_of(
        estate_of("a>mart b>mart"),
        experiment("null_column", "a:amt", {"mart": "changed"}, noticed="silent"),
        experiment("null_column", "b:amt", {"mart": "changed"}, noticed="caught", caught_by=("not_null",)),
    )

    def order(run=None):
        found = suspects(knowledge, Target("mart"), amounts(a=1000, b=1000), amounts(a=0, b=900), run).suspects
        return [(each.fault["asset"], each.run_results) for each in found]

    ran = frozenset({"mart", "not_null"})
    assert order() == [("a", None), ("b", None)]
    assert order(RunOutcome(ran, frozenset({"not_null"})))[0] == ("b", "explains 1 of the run's 1 failure")
    assert order(RunOutcome(ran, frozenset()))[1] == ("b", "would fail not_null, which passed")


def test_a_failure_that_no_suspect_explains_is_named_and_counts_against_none():
    silent = experiment("null_column", "a:amt", {"mart": "changed"}, noticed="silent")
    knowledge, run = knowledge_of(estate_of("a>mart b>mart"), silent), RunOutcome(*[frozenset({"always_warns"})] * 2)
    answer = suspects(knowledge, Target("mart"), amounts(a=1000, b=1000), amounts(a=0, b=900), run)
    assert [each.fault["asset"] for each in answer.suspects] == ["a", "b"]
    assert answer.notes == ("No experiment on a change in the sources has these failures of the run: always_warns.",)


def test_an_experiment_that_changed_other_columns_of_the_target_does_not_clear_a_suspect():
    other = experiment("null_column", "a:amt", {"mart": Observation(outcome="changed", columns=("id",))})
    answer = suspects(knowledge_of(estate_of("a>mart"), other), Target("mart", "amt"), amounts(a=1000), amounts(a=900))
    assert [(each.fault["asset"], each.basis) for each in answer.suspects] == [("a", "predicted")]


def test_without_a_suspect_it_says_what_it_cannot_see():
    knowledge = knowledge_of(estate_of("a>mart", CHART))
    notes = suspects(knowledge, Target(CHART.name), amounts(a=1000), amounts(a=1000)).notes
    assert ["no source that it reads" in notes[0], "does not clear the sources" in notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("then", "days_later", "now", "late"),
    [
        ({"a": 1, "countries": 9000}, 5, {"a": 3, "countries": 9120}, []),
        ({"a": 1, "b": 1}, 5, {"a": 3, "b": 100}, ["b"]),
        ({"a": 1, "b": 1}, 5, {"a": 121, "b": 121}, ["a", "b"]),
        ({"a": 9000, "b": 9000}, 5, {"a": 9120, "b": 9120}, []),
        ({"a": 9000, "b": 9000}, 0, {"a": 8700, "b": 9000}, ["b"]),
        ({"a": 9000, "b": 9000, "c": 9000}, 0, {"a": 8700, "b": 9000, "c": 9000}, []),
    ],
)
def test_a_table_is_late_by_the_clock_or_else_by_the_others(then, days_later, now, late):
    assert [each.asset for each in symptoms(aged(then), aged(now, days_later)) if each.kind == "freeze"] == late


def test_tables_that_stop_together_point_to_their_source():
    late = list(symptoms(aged(dict.fromkeys("abc", 1)), aged(dict.fromkeys("abc", 121), 5)))
    assert [each.kind for each in sorted(late, key=lambda each: -each.strength)] == ["stall_source", *["freeze"] * 3]


@pytest.mark.parametrize(("values", "found"), [(12, ["unseen_value"]), (14, [])])
def test_a_new_value_in_a_small_table_counts_unless_new_rows_may_have_brought_it(values, found):
    def regions(values, distinct):
        column = ColumnProfile(name="region", type="text", family="text", values=values, distinct=distinct)
        return SourceProfile(tables={"countries": table(column).model_copy(update={"rows": values})})

    assert [each.kind for each in symptoms(regions(12, 3), regions(values, 4))] == found


def test_run_results(tmp_path):
    file = tmp_path / "run_results.json"
    statuses = {"a": "success", "b": "error", "c": "skipped", "d": "warn", "e": "partial success"}
    file.write_text(json.dumps({"results": [{"unique_id": key, "status": each} for key, each in statuses.items()]}))
    assert read_run_results(file) == {"a": False, "b": True, "d": True, "e": True}
    file.write_text(json.dumps({"results": [{"unique_id": "a", "status": "success"}], "args": {"which": "generate"}}))
    with pytest.raises(InputError, match="is from `dbt docs generate`"):
        read_run_results(file)
    for text in ("", "[]", '{"results": [1]}', '{"nodes": {}}'):
        file.write_text(text)
        with pytest.raises(InputError, match="holds no results"):
            read_run_results(file)

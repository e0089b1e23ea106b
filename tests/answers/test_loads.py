"""Faults in time, on tables that are loaded in different rhythms. DuckDB runs the profile's real query."""

from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from datahub_twin.answers.symptoms import symptoms
from datahub_twin.column_types import family_of
from datahub_twin.evidence.profile import SourceProfile
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.profiling import profile_table
from datahub_twin.runners.protocol import Answer, Relation, RelationKind

MONDAY = datetime(2030, 1, 7, tzinfo=UTC)
PROFILED = 70.5
WEEKLY = [day + 0.1 for day in range(0, 99, 7) for _ in range(3)]
WORKING_DAYS = [day + 0.4 + row / 100 for day in range(99) if day % 7 < 5 for row in range(20)]
SPARSE = [day + 0.3 for day in range(99) if day % 11 in (0, 1, 4, 6, 7)]
HOURLY = [hour / 24 for hour in range(99 * 24)]


class Sources:
    """Tables whose rows come on the given days. One that never stops stands beside them."""

    def __init__(self, **tables):
        self.tables, self.connection = {**tables, "clock": HOURLY}, duckdb.connect()

    def execute(self, sql, _role=None):
        return Answer(None, self.connection.execute(sql).fetchall())

    def profile(self, day, change="", earlier=None):
        for name, days in self.tables.items():
            arrived = [each for each in days if each <= day]
            time = f"timestamp '{MONDAY:%Y-%m-%d}' + to_seconds((day * 86400)::int)"
            rows = f"select unnest({arrived}) as day, generate_subscripts({arrived}, 1) as id"
            self.execute(f"create or replace table {name} as select id, 1 as n, {time} as loaded_at from ({rows})")
        if change:
            self.execute(change)
        at = MONDAY + timedelta(day)
        return SourceProfile(tables={name: self._table(name, at, earlier) for name in self.tables})

    def _table(self, name, at, earlier):
        described = self.execute(f"describe {name}").rows
        columns = tuple(TableColumn(column, kind, family_of(kind)) for column, kind, *_ in described)
        relation = Relation(RelationName("main", name), RelationKind.TABLE, columns)
        return profile_table(self, "duckdb", relation, at, earlier=earlier and earlier.tables[name])

    def found(self, day, change=""):
        before = self.profile(PROFILED)
        loaders = dict.fromkeys(self.tables, "shop") | {"clock": "other"}
        found = symptoms(before, self.profile(day, change, before), loaders)
        return [f"{each.kind} {each.asset}" for each in sorted(found, key=lambda each: -each.strength)]


def on(day):
    return f"loaded_at::date = date '{MONDAY + timedelta(day):%Y-%m-%d}'"


def since(day):
    return f"loaded_at >= date '{MONDAY + timedelta(day):%Y-%m-%d}'"


CASES = {
    "a weekend": (WORKING_DAYS, 84.3, "", []),
    "two working days without a row": (WORKING_DAYS, 85.9, f"delete from t where {since(84)}", ["freeze t"]),
    "the wait for a weekly load": (WEEKLY, 90.9, "", []),
    "a weekly load that is overdue": (WEEKLY, 92.5, f"delete from t where {since(91)}", ["freeze t"]),
    "a week that was left out": (WEEKLY, 92.5, f"alter table t drop id; delete from t where {on(84)}", ["miss_load t"]),
    "chance pauses": (SPARSE, 87.9, "", []),
    "a pause like none before": (SPARSE, 91, f"delete from t where {since(79)}", ["freeze t"]),
    "a hole in the keys at a pause": (SPARSE, 90, f"delete from t where {on(81)}", ["miss_load t"]),
    "holes here and there": (SPARSE, 90, "delete from t where id % 8 = 0", ["drop_rows t"]),
    "a day twice": (HOURLY, 90, f"insert into t from t where {on(81)}; alter table t drop n", ["repeat_load t"]),
    "its only load": ([3.1] * 5, 90, "delete from t; alter table t drop loaded_at", ["miss_load t"]),
    "the last of its old loads": ([*SPARSE[:30], *[63.1] * 5], 90, f"delete from t where {on(63)}", ["freeze t"]),
    "rows twice here and there": (SPARSE, 90, "insert into t from t where id % 8 = 0", ["duplicate_rows t"]),
}


@pytest.mark.parametrize(("days", "now", "change", "expected"), CASES.values(), ids=CASES)
def test_a_table_is_held_against_its_own_rhythm(days, now, change, expected):
    found = Sources(t=days).found(now, change)
    assert [each for each in found if not each.startswith("drop_column")] == expected


def test_a_source_has_stalled_if_its_sparse_table_is_silent_too():
    sources, stop = Sources(busy=HOURLY, rare=SPARSE), f"delete from busy where {since(85)}"
    assert sources.found(90, stop) == ["freeze busy"]
    assert sources.found(90, f"{stop}; delete from rare where {since(85)}") == ["stall_source busy", "freeze busy"]


def test_tables_of_different_sources_in_one_schema_do_not_stall_together():
    found = Sources(t=HOURLY).found(90, f"delete from t where {since(85)}; delete from clock where {since(85)}")
    assert sorted(found) == ["freeze clock", "freeze t"]


def test_duplicates_are_seen_without_a_column_that_told_no_rows_apart():
    sources = Sources(t=SPARSE)
    before = sources.profile(PROFILED, "alter table t drop id")
    now = sources.profile(
        90, "insert into t from t where id % 8 = 0; alter table t drop id; alter table t drop n", before
    )
    assert sorted(each.kind for each in symptoms(before, now)) == ["drop_column", "duplicate_rows"]

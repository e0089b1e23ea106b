"""A shadow for generated rows: definitions alone, their rules, and rows that Twin loads."""

from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.names import RelationName
from datahub_twin.runners.loading import ForeignKey, Loadable
from datahub_twin.runners.postgres.runner import PostgresRunner
from datahub_twin.runners.protocol import Needs, StatementError
from datahub_twin.runners.value_types import ValueKind, ValueType
from tests.support.postgres import create_source

WAREHOUSE = """
create extension hstore; create extension ltree; create extension citext;
create domain positive as int not null check (value > 0);
create domain small as positive check (value < 10 and 'VALUE' <> '');
create type mood as enum ('ok', 'bad');
create type pair as (n positive, words text[]);
create table countries(id int primary key); insert into countries values (7);
create table people(id int generated always as identity primary key, country int references countries, size small,
    twice int generated always as (id * 2) stored, name varchar(5) unique deferrable initially deferred);
insert into people(country, size) values (7, 1);
create table secret(id int primary key, day date not null, n small, twice int generated always as (id * 2) stored);
create table events(day date, n int) partition by range (day);
create table events_24 partition of events for values from ('2024-01-01') to ('2025-01-01') partition by hash (n);
create table events_24_all partition of events_24 for values with (modulus 1, remainder 0);
revoke select on secret, events, events_24, events_24_all from reader;
create view by_key as select id, day from secret group by id;
create materialized view z_count as select count(*) from people;
create materialized view a_count as select * from z_count;
create table plain(a text, b numeric(5,2), c float8, d bool, e date, f time, g timestamptz, h interval, i bytea,
    j jsonb, k mood[], l pair[], m citext);
create table odd(a inet, b cidr, c macaddr, d int4range, e tstzrange, f datemultirange, g point, h line, i lseg, j box,
    k path, l polygon, m circle, n tsvector, o tsquery, p xml, q money, r bit(3), s varbit, t hstore, u ltree, v box[],
    w macaddr8, x jsonpath, y pg_lsn, z numrange);
"""
FOREIGN = """
create extension file_fdw; create server files foreign data wrapper file_fdw;
create foreign table outside(id int) server files options (filename '/dev/null');
create foreign table events_25 partition of events for values from ('2025-01-01') to ('2026-01-01')
    server files options (filename '/dev/null');
"""


def table(name):
    return RelationName("public", name)


@pytest.fixture(scope="module")
def copy(postgres):
    source = create_source(postgres, WAREHOUSE)
    source.execute(FOREIGN, role=None)
    runner = PostgresRunner(WarehouseConfig(**source.warehouse), ExperimentConfig())
    with closing(runner), runner.shadow(Needs(frozenset({table("countries")}), generated=True)) as shadow:
        shadow.keep_as_control(will_commit=False)
        yield shadow


@pytest.fixture
def shadow(copy):
    yield copy
    copy.reset()


def rows(shadow, source):
    return shadow.fetch(f"select * from {source}", 1000).rows


def test_only_the_tables_that_are_kept_have_rows_and_no_table_is_a_gap(shadow):
    assert isinstance(shadow, Loadable)
    assert [gap.what for gap in shadow.gaps] == ["extension file_fdw"]
    assert [rows(shadow, name) for name in ("countries", "people", "by_key", "a_count")] == [[(7,)], [], [], [(0,)]]


def test_rules_come_from_the_source_even_where_the_role_may_not_select(shadow):
    people = shadow.rules(table("people"))
    assert [(c.name, c.not_null) for c in people.columns] == [
        ("id", True),
        ("country", False),
        ("size", True),
        ("name", False),
    ]
    assert people.columns[3].type == ValueType(ValueKind.TEXT, 5)
    assert people.unique == (("id",), ("name",))
    assert people.foreign_keys == (ForeignKey(("country",), table("countries"), ("id",)),)
    assert people.checks[0] == '("size" > 0)'
    assert "'VALUE'" in people.checks[1]
    assert [column.name for column in shadow.rules(table("secret")).columns] == ["id", "day", "n"]
    (bounds,) = shadow.rules(table("events")).checks
    days = "(values (date '2023-12-31'), ('2024-01-01'), ('2025-06-01'), ('2026-01-01')) as days(day)"
    assert rows(shadow, f"{days} where {bounds}") == [(date(2024, 1, 1),), (date(2025, 6, 1),)]


def test_rows_keep_their_order_and_those_that_are_refused_are_left_out(shadow):
    people = [(3, 99, 1, "a"), (1, None, 0, "b"), (2, None, 2, "a"), (4, 7, 9, "\0"), (1, 7, 2, None)]
    assert shadow.load(table("people"), people) == 2
    assert rows(shadow, "people") == [(3, 99, 1, 6, "a"), (1, 7, 2, 2, None)]
    assert shadow.load(table("events"), [(date(year, 1, 1), 1) for year in (2023, 2024, 2025)]) == 2
    assert rows(shadow, "events_25") == [(date(2025, 1, 1), 1)]
    assert shadow.load(table("outside"), [(1,)]) == 1
    with shadow.savepoint() as mark:
        mark.undo()
        assert shadow.load(table("outside"), [(2,), (3,)]) == 2
    assert rows(shadow, "outside") == [(1,)]
    assert rows(shadow, "(select reltuples from pg_class where relname = 'outside') t") == [(1,)]


def test_each_kind_of_value_arrives_as_it_was_given(shadow):
    text, instant = 'a\t"b"\\N\n,{', datetime(2024, 1, 2, 3, 4, tzinfo=UTC)
    same = (text, Decimal("1.25"), 0.1, True, date(2024, 1, 2), time(3, 4))
    more = (timedelta(hours=-1), b"\\\0", {"a": [text]})
    nested = (["ok", None], [{"n": 1, "words": [text, None]}], "x")
    assert shadow.load(table("plain"), [(*same, instant.replace(tzinfo=None), *more, *nested)]) == 1
    checks = " and ".join(shadow.rules(table("plain")).checks)
    fetched = shadow.fetch(f"select a, b, c, d, e, f, g, h, i, j, k::text, l[1].words from plain where {checks}", 5)
    assert fetched.rows == [(*same, instant, *more, "{ok,NULL}", [text, None])]
    choices = [column.type.choices for column in shadow.rules(table("odd")).columns]
    assert min(map(len, choices)) > 1
    assert shadow.load(table("odd"), [tuple(each[i % len(each)] for each in choices) for i in range(4)]) == 4


def test_fetch_only_reads_and_sees_the_pinned_clock(shadow):
    shadow.pin_clock(datetime(2020, 5, 6, 12, tzinfo=UTC))
    assert shadow.fetch("select current_date from generate_series(1, 9);", 2).rows == [(date(2020, 5, 6),)] * 2
    shadow.unpin_clock()
    with pytest.raises(StatementError, match="read-only"):
        shadow.fetch("select nextval('people_id_seq')", 1)


def test_the_time_limit_outlasts_a_reset_and_ends_with_its_block(shadow):
    with shadow.time_limit(0.2):
        shadow.reset()
        with pytest.raises(StatementError) as stopped, shadow.savepoint():
            shadow.execute("select pg_sleep(30)", None)
        assert stopped.value.sqlstate == "57014"
        with shadow.savepoint():
            pass
    assert rows(shadow, "current_setting('statement_timeout')") != [("200ms",)]


def test_a_clone_takes_rows_of_its_own(shadow):
    with shadow.clones(1) as (clone,):
        assert clone.load(table("outside"), [(5,)]) == 1
        assert (rows(clone, "outside"), rows(shadow, "outside")) == ([(5,)], [])

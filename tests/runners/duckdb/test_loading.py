from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pytest

from datahub_twin.conformance.harness import workspace_of
from datahub_twin.names import RelationName
from datahub_twin.runners.loading import ForeignKey, Loadable
from datahub_twin.runners.protocol import Needs, StatementError
from datahub_twin.runners.value_types import ValueKind

UUID = "00000000-0000-4000-8000-000000000001"
NOON = datetime(2024, 5, 1, 12)  # noqa: DTZ001
VALUES = {
    "mood": ("it's", "'it''s'"),
    "varchar": ('a\'b\\ "é"\n\0', "e'a''b\\\\ \"é\"\\n' || chr(0)"),
    "varchar[]": (["a, b", None, "NULL"], "['a, b', null, 'NULL']"),
    "int[2]": ([1, 2], "[1, 2]"),
    'struct("a b" date, m mood, j json)': (
        {"a b": date(2024, 5, 1), "m": "ok", "j": [1]},
        "row('2024-05-01', 'ok', '[1]')",
    ),
    "map(int, blob[])": ({1: [b"\0\\"]}, "map {1: ['\\x00\\x5C'::blob]}"),
    "union(n int, s varchar)": (5, "union_value(n := 5)"),
    "json": ({"a": "b"}, """'{"a": "b"}'"""),
    "hugeint": (2**100, str(2**100)),
    "bignum": (7, "7"),
    "decimal(38, 10)": (Decimal("1E+3"), "1000"),
    "double": (0.1, "0.1"),
    "boolean": (True, "true"),
    "interval": (timedelta(days=2, seconds=5), "'2 days 5 seconds'"),
    "uuid": (UUID, f"'{UUID}'"),
    "bit": ("0101", "'0101'"),
    "timestamptz": (NOON, "'2024-05-01 12:00:00Z'"),
    "timestamp_ns": (NOON, "'2024-05-01 12:00:00'"),
    "timetz": (time(12), "'12:00:00+00'"),
}
TYPED, PARENT, CHILD = (RelationName("raw", table) for table in ("typed", "parent", "child"))
RATES = RelationName("main", "rates", "fx")


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loading")
    with duckdb.connect(folder / "fx.duckdb") as connection:
        connection.execute("create table rates as select 1.5 as rate")
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.execute(f"""
            create schema raw; create type mood as enum('ok', 'it''s'); create sequence ids;
            create macro twice(x) as x * 2;
            create table raw.typed({", ".join(f"c{i} {kind}" for i, kind in enumerate(VALUES))});
            create table raw.parent(code text unique, id int primary key default nextval('ids'), check (id > 0));
            create table raw.child(parent int references raw.parent(id), double as (twice(n)), n tinyint not null);
            create unique index one_each on raw.child(parent, n);
            create view totals as select sum(double) as total from shop.raw.child;
            insert into raw.parent values ('a', 1); insert into raw.child values (1, 4)
        """)
    warehouse = {"type": "duckdb", "url": "shop.duckdb", "databases": ["fx.duckdb"], "rows": {"max_size": "1KB"}}
    with workspace_of({"warehouse": warehouse}, folder) as workspace:
        yield workspace.runner


@pytest.fixture
def shadow(runner):
    with runner.shadow(Needs(frozenset({CHILD}), generated=True)) as shadow:
        yield shadow


def test_only_the_kept_tables_have_rows_however_large_the_source_is(shadow):
    assert isinstance(shadow, Loadable)
    assert not shadow.gaps
    assert [shadow.summarise(name).rows for name in (PARENT, CHILD, RATES)] == [0, 1, 0]
    assert shadow.fetch("from totals", 5).rows == [(8,)]


def test_the_rules_are_those_of_the_source(shadow):
    parent, child = shadow.rules(PARENT), shadow.rules(CHILD)
    assert (parent.unique, parent.checks) == ((("id",), ("code",)), ("(id > 0)",))
    assert [(column.name, column.not_null) for column in child.columns] == [("parent", False), ("n", True)]
    assert (child.unique, child.foreign_keys) == ((("parent", "n"),), (ForeignKey(("parent",), PARENT, ("id",)),))
    types = dict(zip(VALUES, (column.type for column in shadow.rules(TYPED).columns), strict=True))
    assert (types["mood"].choices, types["int[2]"].size) == (("ok", "it's"), 2)
    assert [name for name, kind in types.items() if kind.kind is ValueKind.OTHER and not kind.choices] == []


def test_every_type_loads(shadow):
    shadow.adopt({"settings": {"TimeZone": "Asia/Tokyo"}})
    assert shadow.load(TYPED, [tuple(value for value, _ in VALUES.values()), (None,) * len(VALUES)]) == 2
    same = ", ".join(f"c{i} = cast({sql} as {kind})" for i, (kind, (_, sql)) in enumerate(VALUES.items()))
    assert shadow.fetch(f"select {same} from raw.typed", 5).rows == [(True,) * len(VALUES), (None,) * len(VALUES)]


def test_refused_rows_are_left_out_and_the_rest_keep_their_order(shadow):
    with shadow.savepoint():
        assert shadow.load(PARENT, [("z", 9), ("y", 9), ("x", -1), (None, 3), (None, 2), ("w", None)]) == 3
        assert shadow.load(CHILD, [(7, 3), (7, 1000), (7, 3), (7, 1)]) == 2
    assert shadow.fetch("select id from raw.parent", 5).rows == [(9,), (3,), (2,)]
    assert shadow.fetch("select double from raw.child", 1).rows == [(6,)]


def test_loaded_rows_are_taken_back_and_cloned_like_any_others(shadow):
    shadow.load(RATES, [(Decimal(2),)])
    shadow.commit()
    shadow.keep_as_control(will_commit=False)
    with shadow.savepoint() as savepoint:
        shadow.load(PARENT, [("a", 1)])
        shadow.load(RATES, [])
        savepoint.undo()
    assert [shadow.summarise(name).rows for name in (PARENT, RATES)] == [0, 1]
    shadow.load(RATES, [])
    shadow.reset()
    with shadow.clones(1) as (clone,):
        assert clone.summarise(RATES).rows == 1
        assert clone.load(RATES, []) == 0
        assert shadow.summarise(RATES).rows == 1


def test_a_slow_query_is_stopped(shadow):
    with shadow.time_limit(0.05), pytest.raises(StatementError) as raised:
        shadow.fetch("from range(1000000000000) where range < 0 or hash(range) = 1", 1)
    assert raised.value.sqlstate == "57014"
    assert shadow.fetch("from range(1000000000000)", 2).rows == [(0,), (1,)]

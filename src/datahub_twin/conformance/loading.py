"""Promises about a shadow that takes generated rows."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Protocol, cast

import pytest

from datahub_twin.conformance.harness import fill, in_dialect, relation_of, spelt, workspace_of
from datahub_twin.conformance.source import Source
from datahub_twin.errors import TwinError
from datahub_twin.faults.changes import Replace
from datahub_twin.runners.loading import ForeignKey, Loadable
from datahub_twin.runners.protocol import TIMED_OUT, Needs, Runner, Shadow, StatementError
from datahub_twin.runners.value_types import ValueKind

_KEYS = {
    "custs": ", primary key (id)",
    "orders": ", unique (code), primary key (line, id), foreign key (cust) references custs (id)",
}
_WAREHOUSE = """
create table custs(id int not null, region text{custs});
insert into custs values (10, 'eu');
create table orders(id int not null, line int not null, cust int, code text{orders});
create table things(
    id int, price decimal(6, 2), weight double precision, is_new boolean, made date, seen timestamp, label text
);
insert into things values (1, 1, 1, true, null, null, 'real');
create view labels as select label from things;
create view shouted as select upper(label) as label from labels;
create table rates(code text, rate int);
insert into rates values ('eur', 2), ('usd', 3);
"""
_ODD_TEXT = "it's \\' \"a\" %s ${x} $$ {0}; --\né\U0001f600"
_MOMENT = datetime.fromisoformat("2024-03-31 02:30:00.123456")
_THING = (2, Decimal("-9999.99"), 0.25, False, date(2024, 2, 29), _MOMENT, _ODD_TEXT)


class _LoadableShadow(Shadow, Loadable, Protocol):
    pass


def _things(*ids: int) -> list[tuple[Any, ...]]:
    return [(number, *_THING[1:]) for number in ids]


def _fetched(source: Source, shadow: Loadable, query: str, limit: int = 100) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in shadow.fetch(in_dialect(source, query)[0], limit).rows]


def _seal(source: Source, runner: Runner, table: str) -> None:
    """Seal a table, if the source can, and see that reading it then fails."""
    if type(source).seal is not Source.seal:
        source.seal(relation_of(source, table))
        with runner.reader() as reader, pytest.raises(TwinError):
            reader.execute(in_dialect(source, f"select * from {table}")[0], None)


class LoadingConformance:
    """It is skipped for a runner without `generated` among its `copy_options`."""

    @pytest.fixture(scope="class")
    @classmethod
    def opened(cls, source: Source, tmp_path_factory: pytest.TempPathFactory) -> Iterator[_LoadableShadow]:
        config = {"warehouse": {**source.warehouse, "rows": {"mode": "generated"}}}
        with workspace_of(config, tmp_path_factory.mktemp("loading")) as workspace:
            if "generated" not in workspace.runner.copy_options:
                pytest.skip("the runner has no generated rows")
            fill(source, _WAREHOUSE.format(**(_KEYS if source.traits.declares_keys else dict.fromkeys(_KEYS, ""))))
            for table in ("custs", "things"):
                _seal(source, workspace.runner, table)
            with workspace.runner.shadow(Needs(frozenset({relation_of(source, "rates")}), generated=True)) as shadow:
                assert isinstance(shadow, Loadable)
                shadow.commit()
                shadow.keep_as_control(will_commit=False)
                yield cast(_LoadableShadow, shadow)

    @pytest.fixture
    def shadow(self, opened: _LoadableShadow) -> Iterator[_LoadableShadow]:
        yield opened
        opened.reset()

    def test_no_row_of_the_source_shows_but_those_that_are_kept(self, source: Source, shadow: _LoadableShadow) -> None:
        assert shadow.summarise(relation_of(source, "custs")).rows == 0
        assert shadow.query(in_dialect(source, "select * from things")[0]).rows == 0
        assert _fetched(source, shadow, "select * from shouted") == []
        assert _fetched(source, shadow, "select * from rates order by code") == [("eur", 2), ("usd", 3)]

    def test_the_rules_give_each_columns_values(self, source: Source, shadow: _LoadableShadow) -> None:
        columns = shadow.rules(relation_of(source, "things")).columns
        assert [column.name for column in columns[:2]] == [spelt(source, "id"), spelt(source, "price")]
        kinds = ("integer", "decimal", "float", "boolean", "date", "timestamp", "text")
        assert [column.type.kind for column in columns] == list(map(ValueKind, kinds))
        assert (columns[1].type.size, columns[1].type.scale) == (6, 2)

    def test_the_rules_give_the_declared_keys(self, source: Source, shadow: _LoadableShadow) -> None:
        if not source.traits.declares_keys:
            pytest.skip("its tables declare no keys")
        order, line, cust, code = (spelt(source, name) for name in ("id", "line", "cust", "code"))
        orders = relation_of(source, "orders")
        rules = shadow.rules(orders)
        assert [column.not_null for column in rules.columns] == [True, True, False, False]
        assert rules.unique == ((line, order), (code,))
        assert rules.foreign_keys == (ForeignKey((cust,), relation_of(source, "custs"), (order,)),)
        # No customer has that key, and the second row lacks its own.
        assert shadow.load(orders, [(1, 1, 99, "a"), (None, 2, None, "b")]) == 1

    def test_values_come_back_as_they_were_loaded(self, source: Source, shadow: _LoadableShadow) -> None:
        rows = [_THING, (3, *[None] * 5, ""), (4, *[None] * 6)]
        assert shadow.load(relation_of(source, "things"), rows) == 3
        assert _fetched(source, shadow, "select * from things order by id") == rows

    def test_a_load_replaces_the_rows_and_leaves_out_what_does_not_fit(
        self, source: Source, shadow: _LoadableShadow
    ) -> None:
        things = relation_of(source, "things")
        shadow.load(things, _things(7))
        assert shadow.summarise(relation_of(source, "shouted")).rows == 1
        assert shadow.load(things, [*_things(3, 1), (5, Decimal(10000), *_THING[2:]), *_things(2)]) == 3
        assert shadow.summarise(relation_of(source, "shouted")).rows == 3
        ids = _fetched(source, shadow, "select id from things")
        assert sorted(ids) == [(1,), (2,), (3,)]
        if source.traits.keeps_row_order:
            assert ids == [(3,), (1,), (2,)]
        assert _fetched(source, shadow, "select id from things order by id desc", 2) == [(3,), (2,)]

    def test_a_reset_returns_to_the_rows_that_the_control_had(self, source: Source, shadow: _LoadableShadow) -> None:
        orders = relation_of(source, "orders")
        shadow.load(orders, [(1, 1, None, "a")])
        shadow.commit()
        shadow.keep_as_control(will_commit=False)
        shadow.load(orders, [])
        assert _fetched(source, shadow, "select code from orders") == []
        shadow.apply(orders, Replace(spelt(source, "code"), drop=True), None)
        shadow.reset()
        assert _fetched(source, shadow, "select code from orders") == [("a",)]

    def test_fetching_cannot_write(self, source: Source, shadow: _LoadableShadow) -> None:
        with pytest.raises(StatementError):
            _fetched(source, shadow, "delete from rates")
        assert shadow.summarise(relation_of(source, "rates")).rows == 2

    def test_a_time_limit_stops_a_statement_and_ends_with_its_block(
        self, source: Source, shadow: _LoadableShadow
    ) -> None:
        shadow.load(relation_of(source, "things"), _things(*range(100)))
        tables, total = ", ".join(f"things {name}" for name in "abcdef"), " + ".join(f"{name}.id" for name in "abcdef")
        with pytest.raises(StatementError) as stopped, shadow.time_limit(0.5):
            _fetched(source, shadow, f"select max(({total}) % 7) from {tables}")
        assert stopped.value.sqlstate == TIMED_OUT
        assert _fetched(source, shadow, "select count(*) from things") == [(100,)]

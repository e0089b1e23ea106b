"""An emulated shadow takes most changes back by name, and keeps what it has read of the columns."""

import random
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.faults.changes import Replace
from datahub_twin.names import RelationName
from datahub_twin.runners.emulated.runner import EmulatedRunner
from datahub_twin.runners.protocol import Needs, RelationKind, StatementError

NAMES = [RelationName("S", table) for table in "ABC"]


@contextmanager
def opened_shadow():
    project = SimpleNamespace(target_database="D", definitions=SimpleNamespace(relations={}, gaps=[]))
    with closing(EmulatedRunner(WarehouseConfig(type="emulated", dialect="snowflake"), ExperimentConfig())) as runner:
        runner.include_databases(lambda: project)
        with runner.shadow(Needs(generated=True)) as opened:
            for name in NAMES[:2]:
                opened.materialise(name, "select 0 as n0, 0 as extra", RelationKind.TABLE)
            opened.keep_as_control(will_commit=False)
            yield opened


@pytest.fixture(scope="module")
def shadow():
    with opened_shadow() as opened:
        yield opened


def control():
    """For each name, the tables that were retired and then the present one. A table is its columns, or None."""
    return {name: [("N0", "EXTRA") if name in NAMES[:2] else None] for name in NAMES}


def change(shadow, tables, chance):
    name, number = chance.choice(NAMES), chance.randrange(1, 1000)
    stack = tables[name]
    match chance.choice(["retire", "retire", "restore", "make", "make", "fault", "hook", "undone"]):
        case "retire":
            shadow.retire(name)
            stack += [None] * bool(stack[-1])
        case "restore":
            shadow.restore(name)
            del stack[max(len(stack) - 1, 1) :]
        case "make":
            shadow.materialise(name, f"select {number} as n{number}, 1 as extra", RelationKind.TABLE)
            stack[-1] = (f"N{number}", "EXTRA")
        case "fault" if "EXTRA" in (stack[-1] or ()):
            shadow.apply(name, Replace(column="EXTRA", drop=True), None)
            stack.append(tuple(column for column in stack[-1] if column != "EXTRA"))
        case "hook" if stack[-1] and chance.random() < 0.3:
            shadow.run_hook(f"alter table {shadow.name_of(name)} add column h{number} int", None)
            stack[-1] += (f"H{number}",)
        case "undone":
            with shadow.savepoint() as savepoint:
                inner = {key: list(each) for key, each in tables.items()}
                for _ in range(2):
                    change(shadow, inner, chance)
                savepoint.undo()
    for each in NAMES:
        assert tuple(column.name for column in shadow.relation(each).columns) == (tables[each][-1] or ())


@pytest.mark.parametrize("seed", range(30))
def test_any_changes_show_at_once_and_a_reset_takes_them_back(shadow, seed):
    before, chance = [shadow.summarise(name) for name in NAMES[:2]], random.Random(seed)
    tables = control()
    for _ in range(chance.randrange(1, 8)):
        change(shadow, tables, chance)
    shadow.reset()
    assert list(shadow.relations()) == NAMES[:2]
    assert [shadow.summarise(name) for name in NAMES[:2]] == before
    assert shadow._engine.fetch("select count(*) from duckdb_tables()", 1).rows == [(2,)]


def test_a_table_made_from_itself_is_taken_back_without_copying_the_file(shadow, monkeypatch):
    name = NAMES[0]
    before = shadow.summarise(name)
    for rows in (2, 4):
        table = shadow.name_of(name)
        shadow.materialise(name, f"select * from {table} union all select * from {table}", RelationKind.TABLE)
        assert shadow.summarise(name).rows == rows
    monkeypatch.setattr(shadow._engine, "reset", lambda: pytest.fail("the file was copied"))
    shadow.reset()
    assert shadow.summarise(name) == before


def test_a_statement_that_fails_halfway_changes_nothing(shadow):
    name = NAMES[0]
    before = shadow.summarise(name)
    with pytest.raises(StatementError):
        shadow.ask(f"insert overwrite into {shadow.name_of(name)} select 1 / 0, 0")
    assert shadow.summarise(name) == before


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_hooks_view_follows_its_table_into_a_fault_and_out_of_it(is_read_first):
    table, view = NAMES[0], RelationName("S", "V")
    with opened_shadow() as shadow:

        def columns():
            return [column.name for column in shadow.relation(view).columns]

        shadow.run_hook(f"create view {shadow.name_of(view)} as select extra from {shadow.name_of(table)}", None)
        shadow.keep_as_control(will_commit=False)
        if is_read_first:
            assert columns() == ["EXTRA"]
        shadow.apply(table, Replace(column="EXTRA", drop=True), None)
        assert columns() == []
        shadow.reset()
        assert columns() == ["EXTRA"]

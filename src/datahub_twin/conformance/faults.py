"""Promises about faults, on a warehouse of tables and hand-made views."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from sqlglot import exp

from datahub_twin.column_types import NUMBERS, Family
from datahub_twin.conformance.harness import (
    SHOP,
    Harness,
    fill,
    in_dialect,
    open_harness,
    relation_of,
    spelt,
    workspace_of,
)
from datahub_twin.conformance.source import Source
from datahub_twin.errors import InputError, TwinError
from datahub_twin.evidence.amounts import ColumnAmounts
from datahub_twin.experiment.amounts import amounts_between
from datahub_twin.experiment.groups import grouped
from datahub_twin.experiment.trial import plan_fault, try_fault
from datahub_twin.experiment.workers import try_faults
from datahub_twin.faults.changes import Replace
from datahub_twin.faults.kinds import KINDS
from datahub_twin.faults.schema import DropRelation
from datahub_twin.faults.values import NullColumn
from datahub_twin.runners.measures import Measurable
from datahub_twin.runners.protocol import ChangesSeveralColumns, Needs, StatementError

_SECRET = "marked-value"
_EVENTS = ", ".join(
    f"({i}, cast('2024-01-{i:02} 12:00:00' as timestamp), {1000 + i}, null, '{_SECRET}-{i}')" for i in range(1, 21)
)
_WAREHOUSE = f"""{SHOP}
create view rev as select region, sum(amt) as total from orders o join custs c on c.id = o.cust
    where status = 'paid' group by region;
create view wide as select * from orders;
create view ids as select id from wide;
create view notes as select note from wide;
create view regions as select region from custs;
create view nobody as select id from orders where id < 0;
create view stamped as select id, amt, current_timestamp as built_at from orders;

create table events(id int not null, loaded_at timestamp not null, n smallint, blank text, secret text);
insert into events values {_EVENTS};
create view event_ids as select id from events;
create table clicks(id int, clicked_on date);
insert into clicks values (1, cast('2024-01-02' as date)), (2, cast('2024-01-20' as date)), (3, null);
create view click_ids as select id from clicks;
create table tags(event_id int);
insert into tags values (1), (19), (20), (null);
create view tagged as select event_id from tags;
create view guarded as select case when n is null then cast(secret as int) else 0 end as n from events;

create table spare(id int, a int, zero int, blank int, word text, day date);
insert into spare values (1, 5, 0, null, 'x', cast('2024-01-01' as date)), (2, 5, 0, null, 'x', null);
create view spare_ids as select id from spare;
"""
_READERS = {"rev": "changed", "wide": "changed", "stamped": "changed"}
_ALL_ROWS = {**_READERS, "ids": "changed", "notes": "changed"}
_GONE = {**dict.fromkeys(("rev", "wide", "nobody", "stamped"), "failed"), "ids": "blocked", "notes": "blocked"}


def _cases(source: Source) -> dict[str, tuple[tuple[str, ...], dict[str, Any], dict[str, str]]]:
    """For each kind: what it hits, its parameters, and all the damage that it does."""
    star = {"wide": "changed", "notes": "failed"}
    if source.traits.views_store_star:
        star = {"wide": "failed", "ids": "blocked", "notes": "blocked"}
    retyped = {**_READERS, "rev": "changed" if source.traits.text_adds_up else "failed"}
    return {
        "drop_column": (("orders", "note"), {}, star),
        "rename_column": (("orders", "note"), {}, star),
        "change_type": (("orders", "amt"), {}, retyped),
        "null_column": (("orders", "status"), {}, {"rev": "changed", "wide": "changed"}),
        "scale_values": (("orders", "amt"), {}, _READERS),
        "unseen_value": (("orders", "note"), {}, {"wide": "changed", "notes": "changed"}),
        "drop_relation": (("orders",), {}, _GONE),
        "revoke": (("custs",), {}, {"rev": "failed", "regions": "failed"}),
        "freeze": (("events",), {}, {"event_ids": "changed", "guarded": "changed"}),
        "stall_source": (("events",), {}, dict.fromkeys(("event_ids", "guarded", "click_ids", "tagged"), "changed")),
        "miss_load": (("events",), {}, {"event_ids": "changed", "guarded": "changed"}),
        "repeat_load": (("events",), {}, {"event_ids": "changed", "guarded": "changed"}),
        "duplicate_rows": (("orders",), {}, _ALL_ROWS),
        "drop_rows": (("orders",), {}, _ALL_ROWS),
    }


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("postgres")


def _extras(source: Source) -> str:
    traits = source.traits
    table, column = _quoted(traits.odd_table), _quoted(traits.odd_column)
    script = f"""
        create table {table}({column} int, other text); insert into {table} values (1, 'x');
        create view odd as select {column} as n from {table};
    """
    if traits.case_tells_columns_apart:
        script += """
            create table fx("Rate" int, "rate" int); insert into fx values (1, 2);
            create view upper_rate as select "Rate" from fx; create view lower_rate as select "rate" from fx;
        """
    if traits.json_type:
        script += f"""
            create table places(geo {traits.json_type});
            insert into places select {_json(source, '{"city": "x", "zip": 1}')};
            create view cities as select geo ->> 'city' as city from places;
            create view zips as select geo ->> 'zip' as zip from places;
        """
    return script


def _json(source: Source, text: str) -> str:
    kind = source.traits.json_type
    return f"parse_json('{text}')" if kind == "variant" else f"cast('{text}' as {kind})"


class FaultConformance:
    @pytest.fixture(scope="class")
    @classmethod
    def harness(cls, source: Source, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Harness]:
        fill(source, _WAREHOUSE + _extras(source))
        (query,) = in_dialect(source, "select status, count(*) as n from orders group by status")
        with open_harness(source, tmp_path_factory.mktemp("faults"), {"by status": query}) as harness:
            yield harness

    def test_unread_columns_come_out_together_as_they_do_alone(self, harness: Harness) -> None:
        experimenter, prepared = harness.experimenter, harness.experimenter.prepared
        if not isinstance(prepared.shadow, ChangesSeveralColumns) or not prepared.rebuilder.method.builds_one_by_one:
            pytest.skip("it changes one column at a time")
        faults = experimenter.candidates(["scale_values", "unseen_value", "change_type"], ["spare"])
        together = list(try_faults([prepared], grouped(prepared, list(map(experimenter.job, faults)))))
        assert len(together) == len(faults)
        assert {trial.fault.hit_column for trial in together if trial.group_size == 1} == {spelt(harness.source, "id")}
        for trial in together:
            assert replace(trial, seconds=0, group_size=1) == replace(
                try_fault(prepared, trial.fault, trial.relation), seconds=0
            )

    def test_no_fault_gives_no_damage(self, harness: Harness) -> None:
        prepared = harness.experimenter.prepared
        assert prepared.control.broken == {}
        orders = relation_of(harness.source, "orders")
        below = prepared.graph.below([orders])
        results = prepared.rebuild_below(orders).results
        prepared.shadow.reset()
        assert len(below) == 7
        assert [key for key, result in results.items() if prepared.control.baselines[key].judge(result).damaged] == []

    @pytest.mark.parametrize("kind", KINDS)
    def test_each_fault_gives_the_right_outcomes_or_is_declared_unsupported(self, harness: Harness, kind: str) -> None:
        target, parameters, expected = _cases(harness.source)[kind]
        assert harness.damage(harness.run(kind, *target, **parameters)) == expected

    @pytest.mark.parametrize(
        ("kind", "parameters", "rows"),
        [
            ("freeze", {}, 18),
            ("freeze", {"window": "5d"}, 15),
            ("drop_rows", {"share": 0.25}, 15),
            ("duplicate_rows", {}, 22),
            ("miss_load", {}, 19),
            ("repeat_load", {}, 21),
        ],
    )
    def test_row_faults_hit_as_many_rows_as_they_say(
        self, harness: Harness, kind: str, parameters: dict[str, Any], rows: int
    ) -> None:
        assert harness.seen(harness.run(kind, "events", **parameters), "event_ids").rows == (20, rows)

    def test_a_stall_stops_the_other_tables_at_the_same_time(self, harness: Harness) -> None:
        experiment = harness.run("stall_source", "events")
        rows = [harness.seen(experiment, view).rows for view in ("event_ids", "click_ids", "tagged")]
        assert rows == [(20, 18), (3, 2), (4, 2)]

    def test_amounts_say_how_much_has_changed(self, harness: Harness) -> None:
        found = harness.amounts("null_column", "events", "n", share=0.25)["events"]
        nulled = ColumnAmounts(nulls=(0, 25), distinct=-25, sum=-25)
        assert (found.rows, found.columns) == (0, {spelt(harness.source, "n"): nulled})
        assert harness.amounts("drop_relation", "custs") == {}

    def test_rows_are_told_apart_by_a_key(self, harness: Harness) -> None:
        prepared = harness.experimenter.prepared
        shadow, key = prepared.shadow, [spelt(harness.source, "id")]
        fault, name = harness.experimenter.job(
            NullColumn(asset=f"{harness.source.schema}.events", column="n", share=0.25)
        )
        before = shadow.measure(name, key) if isinstance(shadow, Measurable) else None
        if before is None or not isinstance(shadow, Measurable):
            pytest.skip("it is not Measurable")
        shadow.apply(name, fault.change(prepared.table(name)), prepared.role)
        after = shadow.measure(name, key)
        shadow.reset()
        assert after is not None
        assert amounts_between(before, after, ()).rows_differing == 25

    def test_a_constraint_or_a_narrow_type_does_not_save_a_table(self, harness: Harness) -> None:
        assert harness.damage(harness.run("null_column", "events", "id")) == {"event_ids": "changed"}
        assert harness.damage(harness.run("scale_values", "events", "n")) == {}

    def test_a_view_can_be_hit(self, harness: Harness) -> None:
        assert harness.damage(harness.run("null_column", "wide", "note")) == {"notes": "changed"}
        assert harness.damage(harness.run("drop_relation", "wide")) == {"ids": "failed", "notes": "failed"}

    @pytest.mark.parametrize("kind", ["drop_column", "rename_column", "null_column"])
    def test_a_fault_inside_json_hits_only_that_key(self, harness: Harness, kind: str) -> None:
        if not harness.source.traits.json_type:
            pytest.skip("it has no JSON type")
        assert harness.damage(harness.run(kind, "places", "geo.city")) == {"cities": "changed"}

    def test_a_fault_that_can_change_nothing_is_not_applicable(self, harness: Harness) -> None:
        assert harness.run("null_column", "events", "blank").status == "not_applicable"
        assert harness.run("scale_values", "orders", "amt", factor=1).status == "not_applicable"

    @pytest.mark.parametrize("to", ["no_such_type", "int); drop table orders; --"])
    def test_a_wrong_type_is_refused(self, harness: Harness, to: str) -> None:
        with pytest.raises(InputError, match="type"):
            harness.run("change_type", "orders", "note", to=to)
        assert harness.damage(harness.run("null_column", "orders", "note")) == {"wide": "changed", "notes": "changed"}

    def test_only_the_columns_that_differ_are_named(self, harness: Harness) -> None:
        experiment = harness.run("null_column", "orders", "amt")
        assert harness.seen(experiment, "stamped").columns == (spelt(harness.source, "amt"),)
        assert harness.seen(experiment, "stamped").unstable_columns == (spelt(harness.source, "built_at"),)
        assert harness.seen(experiment, "nobody").reason == "empty"

    @pytest.mark.parametrize(
        ("one", "other", "alike"),
        [
            ("select 1 as x union all select 2", "select 2 as x union all select 1", True),
            ("select {0.1} + {0.2} + {0.3} as x", "select {0.3} + {0.2} + {0.1} as x", True),
            ("select {0.60} as x", "select {0.61} as x", False),
            ("select cast(null as text) as x", "select cast('' as text) as x", False),
            ("select 1 as x, 2 as y union all select 3, 4", "select 1 as x, 4 as y union all select 3, 2", False),
            ("select 1 as x union all select 1", "select 3 as x union all select 3", False),
        ],
        ids=["row order", "float sums", "a cent", "null and empty", "pairing", "pairs of equal rows"],
    )  # fmt: skip
    def test_only_real_differences_count(self, harness: Harness, one: str, other: str, alike: bool) -> None:
        script = f"{one}; {other}".replace("{", "cast(").replace("}", " as double precision)")
        first, second = map(harness.experimenter.prepared.shadow.query, in_dialect(harness.source, script))
        assert (first == second) == alike

    def test_the_spelling_of_json_does_not_count(self, harness: Harness) -> None:
        if not harness.source.traits.json_type:
            pytest.skip("it has no JSON type")
        texts = ('{"a":1,"b":{"c":2,"d":3}}', '{"b":{"d":3, "c":2}, "a":1}', '{"a":1,"b":{"c":2,"d":4}}')
        script = ";".join(f"select {_json(harness.source, text)} as x" for text in texts)
        first, respelt, changed = map(harness.experimenter.prepared.shadow.query, in_dialect(harness.source, script))
        assert first == respelt != changed

    def test_odd_names_work(self, harness: Harness) -> None:
        table, column = harness.source.traits.odd_table, harness.source.traits.odd_column
        assert harness.damage(harness.run("null_column", table, column)) == {"odd": "changed"}
        assert harness.damage(harness.run("drop_column", table, column)) == {"odd": "failed"}
        assert harness.damage(harness.run("rename_column", table, "other", to=f"{column}_{column}")) == {}

    def test_names_that_differ_only_in_case_are_told_apart(self, harness: Harness) -> None:
        if not harness.source.traits.case_tells_columns_apart:
            pytest.skip("it allows no such names")
        assert harness.damage(harness.run("drop_column", "fx", "Rate")) == {"upper_rate": "failed"}
        assert harness.damage(harness.run("drop_column", "fx", "rate")) == {"lower_rate": "failed"}

    def test_errors_hold_no_row_value(self, harness: Harness) -> None:
        failed = harness.run("null_column", "events", "n")
        assert harness.damage(failed) == {"guarded": "failed"}
        refused = harness.run("change_type", "events", "secret", to="int")
        assert refused.status == "not_applicable"
        assert _SECRET not in failed.model_dump_json() + refused.model_dump_json()

    def test_a_consumer_sees_the_fault(self, harness: Harness) -> None:
        assert harness.run("null_column", "orders", "status").queries["by status"].outcome == "changed"
        assert harness.run("null_column", "orders", "note").queries["by status"].outcome == "unchanged"

    @pytest.mark.parametrize("sql", ["delete from orders", "select 1; drop table orders"])
    def test_a_consumer_cannot_write(self, harness: Harness, sql: str) -> None:
        shadow, orders = harness.experimenter.prepared.shadow, relation_of(harness.source, "orders")
        with pytest.raises(StatementError):
            shadow.query(";".join(in_dialect(harness.source, sql)))
        assert shadow.summarise(orders).rows == 3

    def test_a_plan_runs_nothing(self, harness: Harness) -> None:
        prepared, custs = harness.experimenter.prepared, relation_of(harness.source, "custs")
        steps = plan_fault(prepared, DropRelation(asset=str(custs)), custs)
        assert [bool(statements) for _, statements in steps] == [True] * 3
        assert prepared.shadow.summarise(custs).rows == 2

    def test_the_inventory_lists_the_columns_of_tables_and_views(self, harness: Harness) -> None:
        source = harness.source
        columns = harness.workspace.runner.inventory().columns
        names = [spelt(source, name) for name in ("id", "cust", "amt", "status", "note")]
        for table in ("orders", "wide"):
            found = columns[relation_of(source, table)]
            assert [column.name for column in found] == names
            assert [column.family in NUMBERS for column in found[:3]] == [True] * 3
            assert found[3].family is Family.TEXT
        assert columns[relation_of(source, "events")][1].family is Family.TIMESTAMP

    def test_a_reset_takes_back_even_a_committed_fault(self, harness: Harness, tmp_path: Path) -> None:
        orders = relation_of(harness.source, "orders")
        with workspace_of({"warehouse": harness.source.warehouse}, tmp_path) as workspace:  # noqa: SIM117
            with workspace.runner.shadow(Needs()) as shadow:
                before = shadow.summarise(orders)
                shadow.commit()
                shadow.keep_as_control(will_commit=True)
                shadow.apply(orders, Replace(spelt(harness.source, "note"), drop=True), None)
                shadow.commit()
                assert shadow.summarise(orders) != before
                shadow.reset()
                assert shadow.summarise(orders) == before
                shadow.interrupt()
                with pytest.raises(TwinError):
                    shadow.summarise(orders)

    def test_the_reader_reads_and_cannot_write(self, harness: Harness) -> None:
        read, write = in_dialect(harness.source, "select count(*) from orders; delete from orders")
        with harness.workspace.runner.reader() as reader:
            with pytest.raises(StatementError):
                reader.execute(write, None)
            assert [tuple(row) for row in reader.execute(read, None).rows] == [(3,)]

    def test_the_runner_declares_real_faults_and_passes_its_own_checks(self, harness: Harness) -> None:
        runner = harness.workspace.runner
        assert runner.unsupported_faults < set(KINDS)
        checks = list(runner.checks())
        assert checks
        assert [check for check in checks if not check.ok] == []

    def test_the_source_is_unchanged(self, harness: Harness) -> None:
        harness.run("null_column", "orders", "amt")
        assert harness.source_is_unchanged()

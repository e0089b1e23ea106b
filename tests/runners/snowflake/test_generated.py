"""Generated rows on Snowflake: its own types, shares, and what is sent to the account."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
import sqlglot

from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Needs, Refused
from datahub_twin.runners.snowflake.tables import Column, table_statement
from datahub_twin.runners.value_types import ValueKind, ValueType
from tests.runners.snowflake.source import on_stand_in

NONE_KEPT = Needs(frozenset(), generated=True)
GENERATED = {"mode": "generated"}


def test_semi_structured_values_bytes_and_times_load(source, open_runner):
    source.execute(
        "create table public.odd(v variant, o object, a array, b binary, t time, z timestamp_tz, s varchar(2))"
    )
    name, moment = RelationName("PUBLIC", "ODD"), datetime.fromisoformat("2024-01-02 03:04")
    nested = ("it's \\ text", {"k": [1, None]}, [1.5, {"k": "é"}])
    row = (*nested, b"\x00'\xff", time(1, 2, 3), moment, "ab")
    with open_runner(rows=GENERATED) as runner, runner.shadow(NONE_KEPT) as shadow:
        kinds = [column.type.kind for column in shadow.rules(name).columns]
        assert kinds[3:] == ["binary", "time", "timestamp", "text"]
        assert shadow.load(name, [row, (*row[:-1], "abc")]) == 1
        [found] = shadow.fetch("select * from odd", 5).rows
    assert tuple(map(json.loads, found[:3])) == nested
    assert found[3:] == (b"\x00'\xff", time(1, 2, 3), moment.replace(tzinfo=UTC), "ab")


@pytest.mark.parametrize(
    ("declared", "kind", "value", "reading", "text"),
    [
        ("GEOGRAPHY", "other", "POINT(1 2)", "to_geography(c0)", "POINT(1 2)"),
        ("GEOMETRY", "other", "POINT(1 2)", "to_geometry(c0)", "POINT(1 2)"),
        ("VECTOR(FLOAT, 2)", "array", [1.0, 2.5], "cast(cast(parse_json(c0) as array) as {})", "[1.0, 2.5]"),
        ("OBJECT", "map", {"k": True}, "cast(parse_json(c0) as {})", '{"k": true}'),
        ("ARRAY(NUMBER(38,2))", "array", [Decimal("1E+20")], "cast(parse_json(c0) as {})", f"[{10**20}]"),
        ("OBJECT(d DATE)", "struct", {"d": date(2024, 1, 2)}, "cast(parse_json(c0) as {})", '{"d": "2024-01-02"}'),
        ("MAP(NUMBER(38,0), BINARY(9))", "map", {1: b"a"}, "cast(parse_json(c0) as {})", '{"1": "61"}'),
        ("VARCHAR(9) COLLATE 'en-ci'", "text", "a", "cast(c0 as VARCHAR(9))", "a"),
    ],
)
def test_the_types_that_fakesnow_lacks_are_sent_in_the_documented_form(declared, kind, value, reading, text):
    column = Column("C", declared)
    assert column.values.kind == kind
    sent = table_statement(("D", "S", "T"), [column], [(value,)])
    assert sent == (
        f'create or replace table "D"."S"."T" ("C" {declared}) as\n'
        f"select {reading.format(declared)} from (values\n('{text}')) as given(c0)"
    )
    assert isinstance(sqlglot.parse_one(sent, dialect="snowflake"), sqlglot.exp.Create)


def test_a_vector_has_its_length():
    assert Column("C", "VECTOR(FLOAT, 3)").values == ValueType(ValueKind.ARRAY, 3, element=ValueType(ValueKind.FLOAT))


def test_a_share_gets_generated_rows_and_nothing_is_cloned_or_read_live(server, source, open_runner):
    with on_stand_in(server) as share, on_stand_in(server) as other:
        share.execute("create table public.days(n int)")
        share.execute("create secure view public.daily as select n from public.days")
        other.execute("create table public.live(n int)")
        server.shares.append(share.name)
        with open_runner(databases=[share.name]) as runner:
            assert "--rows generated" in next(check.detail for check in runner.checks() if not check.ok)
        server.statements.clear()
        with open_runner(databases=[share.name], allow=["*"], rows=GENERATED) as runner:
            checks = list(runner.checks())
            with runner.shadow(NONE_KEPT) as shadow:
                shadow.load(RelationName("PUBLIC", "DAILY", share.name), [(7,)])
                assert shadow.ask(f"select n from {share.name}.public.daily").rows == [(7,)]
                assert shadow.ask("select count(*) from orders").rows == [(0,)]
                with pytest.raises(Refused, match=f"add {other.name} to warehouse.databases$"):
                    shadow.ask(f"select n from {other.name}.public.live")
    assert all(check.ok for check in checks)
    assert "REFERENCES" in checks[-1].detail
    assert not [statement for statement in server.statements if " clone " in statement]
    assert source.objects() == []

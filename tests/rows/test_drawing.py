"""From SQL to rows, without a warehouse."""

import json
import os
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import pytest

from datahub_twin.names import RelationName
from datahub_twin.project.model import DataTest
from datahub_twin.rows.batches import Focus, batch
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.tables import Drawing
from datahub_twin.rows.learn.estate import learn
from datahub_twin.rows.model import Reader, Sources
from datahub_twin.rows.readers import Readers
from datahub_twin.runners.loading import ColumnRules, TableRules
from datahub_twin.runners.value_types import value_type

TABLE = RelationName("raw", "t")


def rows_of(dialect, types, sql, batches):
    """The rows of a table `t` with these types by column, for these statements by reader."""
    columns = tuple(ColumnRules(name, value_type(type, dialect)) for name, type in types.items())
    readers = [Reader(name, None, (TABLE,)) for name in sql]
    learnt = learn(Sources({TABLE: TableRules(columns)}), readers, sql, (), dialect, datetime(2030, 5, 20))
    return Drawing(Plan(learnt, {}), Readers(readers)).rows(batches)[TABLE]


def drawn(dialect, type, sql):
    """The values of the column `c`, of a table `t` that one query reads."""
    batches = [*map(batch, range(5)), batch(5, (Focus("q", "raw.t.c"),))]
    return [c for _, c in rows_of(dialect, {"id": "int", "c": type}, {"q": [sql]}, batches) if c is not None]


@pytest.mark.parametrize(
    ("dialect", "type", "condition", "passes"),
    [
        ("postgres", "numeric(8, 2)", "c * 2 - 10 > 5000", lambda c: c > Decimal(2505)),
        ("postgres", "text", "lower(c) ~ '^[a-f]{2}-[0-9]+$'", lambda c: c[2:3] == "-"),
        ("postgres", "text", "split_part(c, '/', 2) = 'cart'", lambda c: c.split("/")[1:2] == ["cart"]),
        ("postgres", "text", "substr(c, 3, 2) = 'XY'", lambda c: c[2:4] == "XY"),
        ("postgres", "jsonb", """c @> '{"a": {"b": "yes"}}'""", lambda c: c["a"]["b"] == "yes"),
        ("postgres", "date", "current_date - c > 200", lambda c: c < date(2029, 11, 1)),
        ("snowflake", "variant", "c:items[0].qty::int >= 70", lambda c: (c["items"][0]["qty"] or 0) >= 70),
        ("snowflake", "date", "datediff(day, c, current_date) > 200", lambda c: c < date(2029, 11, 1)),
        ("snowflake", "text", "iff(c = 'a', 'x', 'y') = 'x'", lambda c: c == "a"),
        ("spark", "map<string, int>", "c['size'] = 77", lambda c: c["size"] == 77),
        ("spark", "string", "get_json_object(c, '$.k') = 'v'", lambda c: c == '{"k": "v"}'),
        ("duckdb", "struct(Tags varchar[])", "list_contains(c.tags, 'z')", lambda c: "z" in (c["Tags"] or ())),
    ],
)
def test_a_filter_has_rows_on_both_sides(dialect, type, condition, passes):
    sql = f"with a as (select * from raw.t) select id from a where {condition}"
    assert {bool(passes(value)) for value in drawn(dialect, type, sql)} == {True, False}


@pytest.mark.parametrize(
    ("type", "expression", "parse"),
    [
        ("text", "to_date(c, 'DD/MM/YYYY')", lambda c: datetime.strptime(c, "%d/%m/%Y")),
        ("text", "trim(c)::int", int),
        ("text", "split_part(c, ':', 2)::int", lambda c: int(c.split(":")[1])),
        ("bigint", "to_timestamp(c / 1000)", lambda c: datetime.fromtimestamp(c / 1000).year > 2000),
    ],
)
def test_each_value_has_the_form_that_the_sql_parses(type, expression, parse):
    values = drawn("postgres", type, f"select {expression} from raw.t")
    assert values
    assert all(map(parse, values))


@pytest.mark.parametrize("sql", ["", "selec nothing (", "call p()", "select c from elsewhere where 1 / 0 > x.y.z"])
def test_sql_that_is_not_understood_still_gets_rows(sql):
    assert drawn("postgres", "text", sql)


def test_the_rows_do_not_depend_on_the_hash_seed():
    sql = "select 1 from raw.t a join raw.t b on a.c = b.id::text where a.c in ('1', '2', '3') or b.c like '4%'"
    program = f"from tests.rows.test_drawing import drawn; print(drawn('postgres', 'text', {sql!r}))"
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second != b"[]\n"


@pytest.mark.parametrize(("asked", "has_nulls"), [((), True), (("select distinct lower(c) from raw.t",), False)])
def test_a_text_that_a_macro_lists_is_never_null_by_chance(asked, has_nulls):
    sources = Sources({TABLE: TableRules((ColumnRules("c", value_type("text", "postgres")),))})
    readers = [Reader("m", RelationName("marts", "m"), (TABLE,))]
    learnt = learn(sources, readers, {"m": ["select c from raw.t", *asked]}, (), "postgres", datetime(2030, 5, 20))
    rows = Drawing(Plan(learnt, {}), Readers(readers)).rows([*map(batch, range(30))])[TABLE]
    assert ((None,) in rows) == has_nulls


def test_a_test_on_one_kind_of_row_leaves_room_for_the_other_kinds():
    columns = tuple(ColumnRules(name, value_type("text", "postgres")) for name in ("kind", "url"))
    readers = [Reader(kind, RelationName("public", kind), (TABLE,)) for kind in ("views", "clicks")]
    sql = {reader.name: [f"select * from raw.t where kind = '{reader.name}'"] for reader in readers}
    views = readers[0].relation
    test = DataTest(id="t", name="t", inputs=(views,), subject=views, condition="url is not null")
    learnt = learn(Sources({TABLE: TableRules(columns)}), readers, sql, [test], "postgres", datetime(2030, 5, 20))
    rows = Drawing(Plan(learnt, {}), Readers(readers)).rows([*map(batch, range(5))])[TABLE]
    assert {"views", "clicks"} <= {kind for kind, _ in rows}
    assert all(url for kind, url in rows if kind == "views")


def test_a_document_loses_keys_until_a_short_text_holds_it():
    sql = "select json_extract_path_text(c, 'first'), json_extract_path_text(c, 'second') from raw.t"
    values = drawn("redshift", "varchar(25)", sql)
    assert max(map(len, values)) <= 25
    assert {key for value in values for key in json.loads(value)} == {"first", "second"}


@pytest.mark.parametrize("key", ["struct(a int)", "int[]", "decimal(2, 2)"])
def test_a_map_is_empty_if_no_key_fits(key):
    values = drawn("duckdb", f"map({key}, int)", "select c from raw.t")
    assert values
    assert not any(values)


def test_a_decimal_may_have_more_digits_than_python_rounds_by_default():
    limit = Decimal("99999999999999999999999.99")
    assert max(drawn("postgres", "numeric(38, 9)", f"select id from raw.t where c > {limit}")) > limit


def test_a_format_may_name_a_part_twice():
    assert drawn("postgres", "date", "select id from raw.t where to_char(c, 'YYYY-MM MM') = '2024-01 01'")


def joined(types, *queries):
    """The values of each column of a table `t`, by name."""
    sql = {f"q{number}": [query] for number, query in enumerate(queries)}
    rows = rows_of("postgres", types, sql, [*map(batch, range(10))])
    return {name: {str(row[at]) for row in rows if row[at] is not None} for at, name in enumerate(types)}


@pytest.mark.parametrize("type", ["int", "text"])
def test_a_text_that_is_joined_both_whole_and_split_holds_a_bare_key(type):
    found = joined(
        {"id": type, "tags": "text"},
        "select 1 from raw.t a join raw.t b on a.tags = b.id::text",
        "select 1 from (select unnest(string_to_array(tags, ', ')) tag from raw.t) a join raw.t b on tag = b.id::text",
    )
    assert len(found["tags"] & found["id"]) >= 10
    assert not any("," in value for value in found["id"] | found["tags"])


def test_a_number_keeps_its_key_where_a_text_that_equals_it_is_also_joined_with_a_prefix():
    found = joined(
        {"id": "int", "code": "text", "name": "text"},
        "select 1 from raw.t a join raw.t b on a.code = b.id::text",
        "select 1 from raw.t a join raw.t b on a.code = 'C-' || b.name",
    )
    assert len(found["code"] & found["id"]) >= 10


def test_a_text_gets_the_prefix_of_the_text_that_it_equals():
    found = joined(
        {"id": "int", "code": "text", "copy": "text"},
        "select 1 from raw.t a join raw.t b on a.code = 'C-' || b.id",
        "select 1 from raw.t a join raw.t b on a.copy = b.code",
    )
    assert len({f"C-{id}" for id in found["id"]} & found["code"] & found["copy"]) >= 10

"""Generated rows on real warehouses whose tables are empty."""

import json
import logging

import pytest

from datahub_twin.errors import InputError
from datahub_twin.estate.model import Asset, Column
from datahub_twin.experiment import row_observer
from datahub_twin.names import RelationName
from datahub_twin.rows import mending
from tests.runners.duckdb.source import DuckdbFile
from tests.support.experiments import damage, estate_of, experimenter_on, run
from tests.support.postgres import create_source

SHOP = """
create type tier as enum ('free', 'gold');
create table custs(id int primary key, tier tier not null, email text unique, zone text, joined date, tags text[],
    born date, check (born < joined));
create table orders(id int primary key, cust int not null references custs, cents int check (cents > 0),
    status varchar(8), at timestamptz, doc jsonb, code text, note text);
create table budgets(month date primary key, amount numeric(6, 2));
create table fields(order_id int, field text, value text);
create table spans(id int, size int not null);

create view sized as select id, cust, case when cents / 100 > 500 then 'big' else 'small' end as size, note from orders;
create view big_gold as select s.note, c.email from sized s join custs c on c.id = s.cust
    where size = 'big' and tier = 'gold' and email like '%@shop.example' and 'vip' = any(tags);
create view recent as select note from orders where at > now() - interval '2 days' and status in ('paid', 'sent');
create view of_2019 as select status from orders where at between '2019-03-01' and '2019-03-05';
create view budgeted as select amount, cents from orders join budgets on month = date_trunc('month', at);
create view items as select (item ->> 'qty')::int as qty from orders, jsonb_array_elements(doc -> 'items') item
    where doc #>> '{ship,mode}' = 'air';
create view ages as select order_id, value::int as age from fields where field = 'age';
create view solved as select order_id from fields where field = 'state' and value = 'solved';
create view coded as select note from orders where code = 'C-' || cust;
create view loyal as select cust from orders group by cust having count(*) > 8;
create function hours(text) returns int language sql immutable as $$select extract(hour from $1::timestamp)::int$$;
create view opaque as select hours(zone) from custs;
create view never as select id from orders where md5(note) = 'unreachable';
create table logs(id int primary key, level text, source text, kind text, loaded_at timestamp);
create view by_source as select source, count(*) from logs
    where source in ('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j') group by 1;
create view fourth_log as select id, kind from logs order by id offset 3 limit 1;
create view impossible as select 1 / (size - size) as n from spans;
"""
EDGES = [("public.orders", "public.never"), ("public.orders", "public.big_gold"), ("public.orders", "public.loyal")]
EDGES.append(("public.logs", "public.fourth_log"))
WITH_ROWS = [
    "sized",
    "big_gold",
    "recent",
    "of_2019",
    "budgeted",
    "items",
    "ages",
    "solved",
    "coded",
    "loyal",
    "opaque",
]


def generating(source, root, estate=None, **rows):
    return experimenter_on(source, root, estate, warehouse={**source.warehouse, "rows": {"mode": "generated", **rows}})


def counts(experimenter):
    return {key.table: baseline.summary.rows for key, baseline in experimenter.prepared.control.baselines.items()}


@pytest.fixture(scope="module")
def shop(postgres, tmp_path_factory):
    orders = Asset("public.orders", relation=RelationName("public", "orders"), columns=(Column("note", "note"),))
    logs = Asset("public.logs", relation=RelationName("public", "logs"), columns=(Column("kind", "kind"),))
    estate = estate_of(EDGES, (), [orders, logs])
    with generating(create_source(postgres, SHOP), tmp_path_factory.mktemp("shop"), estate) as e:
        yield e


@pytest.mark.parametrize("view", WITH_ROWS)
def test_each_view_gets_rows(shop, view):
    assert counts(shop)[view] > 0


@pytest.mark.parametrize(
    ("table", "column", "victims"),
    [
        ("custs", "tags", {"big_gold"}),
        ("orders", "doc", {"items"}),
        ("orders", "at", {"recent", "of_2019", "budgeted"}),
        ("fields", "value", {"ages", "solved"}),
        ("custs", "born", set()),
    ],
)
def test_a_null_has_the_victims_that_the_sql_allows(shop, table, column, victims):
    assert damage(run(shop, "null_column", table, column)).keys() == victims


@pytest.mark.parametrize(
    ("kind", "column"), [("drop_rows", None), ("duplicate_rows", None), ("freeze", None), ("unseen_value", "kind")]
)
def test_a_fault_in_a_tenth_of_the_rows_hits_those_that_matter(shop, kind, column):
    assert shop.prepared.table(RelationName("public", "logs")).rows > 30
    assert "fourth_log" in damage(run(shop, kind, "logs", column))


def test_the_tables_take_every_row_so_all_meet_the_constraints(shop):
    for name, rows in shop.prepared.generated.rows.items():
        assert shop.prepared.table(name).rows == len(rows) > 0
    orphans = "select 1 from orders where cust not in (select id from custs)"
    assert not shop.prepared.shadow.fetch(orphans, 1).rows


def test_what_stays_without_rows_is_named_with_the_reason_and_a_hint(shop):
    without = {model.asset: model for model in shop.coverage.without_rows}
    assert without.keys() == {"public.never", "public.impossible"}
    assert "public.orders.note under warehouse.rows.values" in without["public.never"].hint
    assert "division by zero" in without["public.impossible"].reason
    assert ("note", "public.never") in {(each.column, each.victim) for each in shop.coverage.not_shown}


SMALL = """
create table notes(id int, text varchar, day date);
create table other(id int, kind varchar);
create view secret as select id from notes where md5(text) = md5('sesame');
create view kinds as select id from other where kind = 'a';
"""


@pytest.fixture
def small(tmp_path):
    source = DuckdbFile(tmp_path)
    source.execute(SMALL)
    return source


def rows_of(experimenter):
    return {name.table: rows for name, rows in experimenter.prepared.generated.rows.items()}


def test_rows_are_kept_and_a_change_redoes_only_the_tables_that_it_touches(small, tmp_path, caplog):
    with generating(small, tmp_path, effort=1) as first:
        before = rows_of(first)
    caplog.clear()
    with caplog.at_level(logging.INFO, "datahub_twin"), generating(small, tmp_path, effort=1) as second:
        assert rows_of(second) == before
    assert "rows that the workspace keeps" in caplog.text
    assert "Generating rows" not in caplog.text
    small.execute("create or replace view kinds as select id from other where kind = 'b'")
    with generating(small, tmp_path, effort=1) as third:
        assert counts(third)["kinds"]
        assert rows_of(third)["notes"] == before["notes"]
        assert rows_of(third)["other"] != before["other"]
    assert json.loads((tmp_path / ".twin/rows.json").read_text())["version"] == 1


def test_an_example_brings_rows_where_the_sql_gives_no_clue(small, tmp_path):
    with generating(small, tmp_path, effort=1, values={"MAIN.notes.text": ["sesame"]}) as experimenter:
        assert counts(experimenter)["secret"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"main.notes.txet": "a"}, "no column of a source table. Did you mean main.notes.text"),
        ({"main.notes.day": "soon"}, "main.notes.day cannot hold 'soon', since it is no date"),
        ({"main.notes.id": 1.5}, "no whole number"),
    ],
)
def test_a_bad_example_is_refused(small, tmp_path, values, message):
    with pytest.raises(InputError, match=message), generating(small, tmp_path, values=values):
        pass


def test_a_model_that_explodes_is_given_up_on_by_name(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(row_observer, "_SECONDS", 1)
    statements = """create table t(id int); create view fine as select id from t;
        create view stuck as select pg_sleep(600)::text from t"""
    with generating(create_source(postgres, statements), tmp_path) as experimenter:
        [stuck] = experimenter.coverage.without_rows
        assert (stuck.asset, "takes too long" in stuck.reason) == ("public.stuck", True)
        assert damage(run(experimenter, "null_column", "t", "id")) == {"fine": "changed"}


def test_every_type_gets_values(tmp_path):
    types = ["tinyint", "decimal(3, 2)", "double", "boolean", "time", "timestamptz", "interval", "uuid", "blob", "json"]
    types += ["int[]", "varchar[2]", "struct(a int, b struct(c date[]))", "map(int, varchar)", "enum('x', 'y')"]
    source = DuckdbFile(tmp_path)
    source.execute(
        f"create table t({', '.join(f'c{n} {type}' for n, type in enumerate(types))}, s struct(k varchar)[])"
    )
    source.execute("create view v as select e.k from (select unnest(s) as e from t) where e.k = 'deep'")
    with generating(source, tmp_path) as experimenter:
        summary = experimenter.prepared.table(RelationName("main", "t")).summary
        assert [column.name for column in summary.columns if not column.values] == []
        assert counts(experimenter)["v"]


def test_a_model_that_grows_with_a_number_is_shrunk(tmp_path, monkeypatch):
    monkeypatch.setattr(mending, "MOST_ROWS", 300)
    source = DuckdbFile(tmp_path)
    source.execute("create table t(id int, n int); create view cubed as select id, unnest(range(n * n * n)) from t")
    with generating(source, tmp_path, effort=1) as experimenter:
        assert 0 < counts(experimenter)["cubed"] <= 300


def test_rounds_that_show_nothing_new_add_no_rows(tmp_path):
    source = DuckdbFile(tmp_path)
    source.execute(
        "create table notes(id int, text varchar); create view passed as select id, text from notes; "
        "create view secret as select count(*) filter (md5(text) = 'none') as n from passed"
    )
    notes = Asset("main.notes", relation=RelationName("main", "notes"), columns=(Column("text", "text"),))
    estate = estate_of([("main.notes", "main.passed"), ("main.passed", "main.secret")], (), [notes])
    with generating(source, tmp_path, estate, effort=2) as experimenter:
        assert {each.victim for each in experimenter.coverage.not_shown} == {"main.secret"}
    recipe = json.loads((tmp_path / ".twin/rows.json").read_text())
    assert recipe["next_number"] > len(recipe["batches"]) == 10


PIVOTED = """
create table events(kind text);
create function twelfth_column(kinds text[]) returns int strict language plpgsql as $$
declare found int;
begin
    execute (select 'select c12 from (select ' || string_agg('1 as c' || n, ', ') || ') as wide'
        from generate_subscripts(kinds, 1) as n) into found;
    return found;
end $$;
create materialized view pivoted as
    select twelfth_column(array_agg(kind) filter (where kind is not null)) as n from events;
create view impossible as select 1 / (n - n) as n from pivoted;
"""


def test_a_model_that_needs_the_values_of_several_batches_is_not_mended_for_one(postgres, tmp_path):
    """The failure below it has each batch built alone. There it lacks a column, and only all nulls would hide that."""
    with generating(create_source(postgres, PIVOTED), tmp_path, effort=1) as experimenter:
        assert [model.asset for model in experimenter.coverage.without_rows] == ["public.impossible"]
        assert experimenter.prepared.shadow.fetch("select 1 from pivoted where n is not null", 1).rows

import pytest

from datahub_twin.check.old_hashes import old_hashes
from datahub_twin.check.outline import outlined
from datahub_twin.check.resolving import resolve

TABLES = {"orders": "id cust amt status", "custs": "id region"}
BASE = "select o.id, amt * 2 as dbl, region from s.orders o join s.custs c on c.id = o.cust where status = 'paid'"


def read(sql, dialect="postgres"):
    query = outlined(resolve(sql, dialect, lambda table: {name: name for name in TABLES.get(table.table, "").split()}))
    return query and query.outline


def difference(one, other):
    before, after = read(one), read(other)
    names = {name for name in {*before.columns, *after.columns} if before.columns.get(name) != after.columns.get(name)}
    return " ".join(sorted(names | ({"ROWS"} if before.rows != after.rows else set())))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("select o.id,", "-- why\nSELECT\n  O.ID /* the key */,", ""),
        ("amt * 2", "(o.amt * 2)", ""),
        ("select o.id, amt * 2 as dbl, region", "select region, o.id, amt * 2 as dbl", ""),
        ("'paid'", "'paid' order by 1", ""),
        ("amt * 2", "amt * 3", "dbl"),
        ("o.id,", "c.id,", "id"),
        (", region", "", "region"),
        ("'paid'", "'Paid'", "ROWS"),
        (" join ", " left join ", "ROWS"),
        ("o.cust", "o.id", "ROWS"),
        ("select", "select distinct", "ROWS"),
        ("'paid'", "'paid' limit 5", "ROWS"),
        ("region from", "region, generate_series(1, 2) as n from", "ROWS n"),
    ],
)
def test_an_edit_changes_what_it_should(old, new, expected):
    assert difference(BASE, BASE.replace(old, new)) == expected


def test_import_ctes_and_other_aliases_change_nothing():
    tidy = """
    with orders as (select * from db.s.orders), unused as (select 1 as one),
    final as (
        select orders.id, amt * 2 as dbl, people.region
        from orders join (select * from s.custs) as people on people.id = orders.cust where status = 'paid'
    )
    select * from final"""
    assert difference(BASE, tidy) == ""


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("with a as (select id, amt + {} as x from s.orders) select id, x as y from a", "y"),
        ("with a as (select id, amt + {} as x from s.orders) select id from a", ""),
        ("with a as (select id, amt + {} as x from s.orders) select id from a where x > 0", "ROWS"),
        ("select amt + {} as x, count(*) as n from s.orders group by 1", "ROWS n x"),
        ("select id, {} as x from s.orders union all select id, 0 from s.custs", "x"),
        ("select id, {} as x from s.orders union select id, 0 from s.custs", "ROWS x"),
        ("select id, (select max(amt) from s.orders o where o.cust = c.id + {}) as m from s.custs c", "m"),
        ("select id from s.custs where id in (select cust from s.orders where amt > {})", "ROWS"),
        ("select id, rank() over (order by amt * {}) as r from s.orders", "r"),
        ("select id from s.orders order by amt * {} limit 1", "ROWS"),
        ("select v from (values ({})) as t(v)", "ROWS v"),
        ("select b from (select {} as x from s.orders) as t(b)", "b"),
        ("select v from s.orders, lateral (select amt + {} as v) as t", "ROWS v"),
        ("with recursive r as (select 1 as a, 1 as b union all select b, {} from r) select a from r", "ROWS"),
        ("select id, x + {} as y from s.unknown", "y"),
    ],
)
def test_a_change_is_followed_through_the_query(template, expected):
    assert difference(template.format(1), template.format(2)) == expected


def test_zero_is_not_nothing():
    assert difference("select amt + 0 as x from s.orders", "select amt + 1 as x from s.orders") == "x"
    assert difference("select true as x", "select false as x") == "x"


@pytest.mark.parametrize(
    "sql", ["select * from s.unknown", "select from where", "drop table x", "select 1; select 2", ""]
)
def test_what_cannot_be_read_is_not_guessed(sql):
    assert read(sql) is None


CTE = "with c as (select id, cust, amt, status from s.orders) "


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        (CTE + "select * from c pivot ({}(amt) for status in ('paid'))", "sum", "min"),
        (CTE + "select * from c pivot (sum(amt) as {} for status in ('paid'))", "total", "other"),
        (CTE + "select * from c pivot (sum(amt) for status in ('paid' as {}))", "paid", "other"),
        (CTE + "select id from c {}", "", "tablesample (10 percent)"),
        (CTE + "select a from c as t({})", "a, b", "b, a"),
        (CTE + "select id from (select id from c) {}", "", "tablesample (10 percent)"),
        ("with c as (select id, {} as x from s.orders) select to_json(c) as doc from c", "1", "2"),
        ("with c as (select id, {} as x from s.orders) select columns('x') as y from c", "1", "2"),
        ("with c as (select {} as id) select c.id from (c join s.custs u on true)", "1", "2"),
        ("with c as (select status from s.orders order by {}) select list(status) as s from c", "id", "amt"),
        ("select id, cust from s.orders union all {} select 1 as cust, 2 as id", "", "by name"),
        ("select id from s.orders order by {} offset 1", "id", "amt"),
        ("select id from s.orders a where exists (select 1 from s.orders b where {})", "a.id > b.amt", "b.id > a.amt"),
        ("select id, n from (select *, count(*) over () as n from s.orders {})", ") where (amt > 1", "where amt > 1"),
        ("select id from (select id{} from s.orders) as t", "", ", explode_somehow(status) as part"),
    ],
)
def test_no_part_of_the_tree_is_overlooked(template, old, new):
    before, after = (read(template.format(part), "duckdb") for part in (old, new))
    assert before.named != after.named


def test_the_old_hashes_are_those_of_the_first_release():
    query = resolve(BASE, "postgres", lambda table: {name: name for name in TABLES[table.table].split()})
    assert (old_hashes(query).rows, old_hashes(query).columns["dbl"]) == ("211245debd19a13b", "1d62f518dfac4c8e")

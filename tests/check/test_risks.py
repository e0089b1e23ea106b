"""New SQL is either known to run, or said to be in doubt."""

import pytest

from datahub_twin.check.outline import outlined
from datahub_twin.check.resolving import resolve
from datahub_twin.check.risks import annotate, risks

TYPES = {"orders": {"id": "int", "amt": "numeric", "qty": "int", "status": "text", "at": "timestamp"}}
BASE = """
with paid as (select id, amt, status, at, amt / qty as price from s.orders where qty > 0)
select status, date_trunc('day', at) as day, sum(price) as total from paid group by 1, 2
"""


def problems(sql):
    queries = []
    for text in (BASE, sql):
        queries.append(outlined(resolve(text, "postgres", lambda table: {n: n for n in TYPES.get(table.table, ())})))
        annotate(queries[-1], lambda table: TYPES[table.table])
    return list(risks(*queries, lambda table: table.table in TYPES))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("paid", "settled"),
        ("paid", '"user"'),
        ("as total", "as total, sum(count(*)) over () as n, row_number() over (order by count(*)) as place"),
        ("group by 1, 2", "GROUP BY status, day ORDER BY 1 ASC"),
        ("sum(price)", "round(coalesce(max(amt), 0) / 2, 1)"),
        ("as total", "as total, count(*) as n, min(upper(status)) as first, sum(amt)::text as words"),
        ("sum(price)", "sum(case when status = 'paid' and id is not null then amt else 0 end) / nullif(count(*), 0)"),
    ],
)
def test_what_is_known_to_run(old, new):
    assert problems(BASE.replace(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new", "doubt", "why"),
    [
        ("select id, amt, status,", "select id, amt,", None, "it names status"),
        ("select id,", "select idd,", "build", "it names idd"),
        ("from paid", "from payed", "build", "it reads payed"),
        ("as total", "as total, id", "build", "neither groups by id"),
        ("as total", "as total,", "build", "stray comma"),
        ("group by 1, 2", "group by 1, 2;", "build", "`;`"),
        ("sum(price)", "ifnull(sum(price), 0)", "build", "`IFNULL`"),
        ("sum(price)", "sum(status)", "build", "its new sum"),
        ("sum(price)", "sum(prize(amt))", "build", "its new prize"),
        ("qty > 0", "qty > 0 and price > 1", "build", "the alias price"),
        ("from paid", "from paid where sum(amt) > 1", "build", "filters or groups by an aggregate"),
        ("sum(price)", "sum(status::int)", "values", "its cast"),
        ("sum(price)", "sum(1 / amt)", "values", "its div"),
        (" where qty > 0", "", "values", "its div"),
        ("paid", "user", "build", "`user` may be a reserved word"),
        ("sum(price)", "sum(count(*))", "build", "an aggregate within another"),
        ("sum(price)", "row_number()", "build", "has no window"),
    ],
)
def test_what_is_not(old, new, doubt, why):
    assert any(why in problem.why and problem.doubt == doubt for problem in problems(BASE.replace(old, new)))


@pytest.mark.parametrize(
    ("sql", "is_known_to_run"),
    [
        ("select distinct id, amt from s.orders order by amt desc, 1", True),
        ("select distinct id from s.orders order by amt", False),
        ("select distinct on (id) id, amt from s.orders order by id, at", True),
        ("select distinct on (id) id, amt from s.orders order by at", False),
    ],
)
def test_distinct_rows_cannot_have_every_order(sql, is_known_to_run):
    assert (problems(sql) == []) == is_known_to_run

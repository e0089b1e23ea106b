"""Readers on Postgres that do not name the faulted table: through inheritance, a partition, a string or a row type."""

import pytest

from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.estate.model import Asset, Column
from datahub_twin.experiment.table import ShadowTable
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.system_catalog import describe
from tests.support.experiments import damage, estate_of, experimenter_on, run
from tests.support.postgres import create_source

WAREHOUSE = """
create domain amount as int not null;
create table parent(id int primary key, v amount check (v > 0), unread text);
create table child(extra int) inherits (parent);
create table sibling() inherits (parent);
insert into parent values (1, 1, 'a'); insert into child values (2, 10, 'b', 5), (3, 20, 'c', 6);
insert into sibling values (4, 100, 'd');
create view all_sum as select sum(v) from parent;
create view own_sum as select sum(v) from only parent;
create view child_sum as select sum(v) as v, sum(extra) as extra from child;
create view sibling_sum as select sum(v) from sibling;

create table ev(d int, v int, unread int) partition by list (d);
create table ev_2 partition of ev for values in (2) partition by range (v);
create table ev_2_high partition of ev_2 for values from (5) to (99);
create table ev_2_low partition of ev_2 default;
create table ev_1 partition of ev for values in (1);
insert into ev select 1 + i % 2, i, 0 from generate_series(1, 8) i;
create view ev_all as select array_agg(v) as v, array_agg(tableoid::regclass::text) as places from ev;
create view ev_one as select v from ev_1;
create view ev_two as select v from ev_2;
create view ev_low as select array_agg(v) as v from ev_2_low;

create extension tablefunc;
create table sales(who text, year text, total int); insert into sales values ('a', '2020', 1), ('a', '2021', 2);
create view by_year as
    select * from crosstab('select who, year, total from public.sales order by 1, 2') as t(who text, y1 int, y2 int);
create view below_pivot as select y1 from by_year;
create view as_xml as select query_to_xml('select total from public.sales', true, false, '')::text as x;
create function total() returns int language sql stable as 'select max(total) from public.sales';
create function outer_total() returns int language sql stable as 'select public.total()';
create function rows_of(name text) returns bigint language plpgsql as
    $$ declare n bigint; begin execute format('select count(*) from %I', name) into n; return n; end $$;
create view by_function as select outer_total();

create table t(n int, m int, unread int); insert into t values (1, 2, 3);
create table audit(old t); insert into audit select t from t;
create function dbl(t) returns int language sql as 'select $1.n * 2';
create function all_t() returns setof t language sql stable as 'select * from public.t';
create function add_n(int, t) returns int language sql as 'select $1 + $2.n';
create aggregate sum_n(t) (sfunc = add_n, stype = int, initcond = 0);
create cast (t as int) with function dbl(t);
create view doubled as select dbl(t), t::int as by_cast from t;
create view returned as select n from all_t();
create view summed as select sum_n(t) from t;
create view audited as select dbl(old) + n as x from audit, t;
create view ms as select m from t;
create function half(ms) returns int language sql as 'select $1.m / 2';
create view halved as select half(ms) from ms;

create table sheet(id int, "Region " text, "Region" text, " a.b" int); insert into sheet values (1, 'x', 'y', 2);
create view spaced as select "Region " from sheet;
create view unspaced as select "Region", " a.b" from sheet;
create table "sheet "(id int); insert into "sheet " values (1);
create view on_spaced_table as select id from "sheet ";
"""


@pytest.fixture(scope="module")
def experimenter(postgres, tmp_path_factory):
    source = create_source(postgres, WAREHOUSE)
    with source.as_role("reader").connect() as connection:
        assets = [
            Asset(
                str(name),
                relation=name,
                columns=tuple(Column(column.name, column.name, column.type) for column in relation.columns),
                sql=relation.definition,
            )
            for name, relation in describe(connection).items()
        ]
    with experimenter_on(source, tmp_path_factory.mktemp("indirect"), estate_of(others=assets)) as experimenter:
        yield experimenter


def changed(*names):
    return dict.fromkeys(names, "changed")


def failed(*names):
    return dict.fromkeys(names, "failed")


SHARED_ROWS = [
    ("null_column", "child", "v", {}, changed("all_sum", "child_sum")),
    ("null_column", "child", "extra", {}, changed("child_sum")),
    ("null_column", "parent", "unread", {}, {}),
    ("null_column", "parent", "v", {}, changed("all_sum", "own_sum", "child_sum", "sibling_sum")),
    ("drop_column", "parent", "v", {}, failed("all_sum", "own_sum", "child_sum", "sibling_sum")),
    ("drop_column", "child", "extra", {}, failed("child_sum")),
    ("drop_column", "child", "unread", {}, changed("all_sum")),
    ("drop_relation", "child", None, {}, changed("all_sum") | failed("child_sum")),
    ("duplicate_rows", "sibling", None, {}, changed("all_sum", "sibling_sum")),
    ("revoke", "child", None, {}, failed("child_sum")),
    ("null_column", "ev", "unread", {}, {}),
    ("null_column", "ev", "v", {}, changed("ev_all", "ev_one", "ev_two", "ev_low")),
    ("null_column", "ev", "v", {"partition": "ev_1"}, changed("ev_all", "ev_one")),
    ("scale_values", "ev", "v", {"partition": "public.EV_2_high"}, changed("ev_all", "ev_two")),
    ("drop_relation", "ev", None, {"partition": "ev_2"}, changed("ev_all") | failed("ev_two", "ev_low")),
    ("drop_relation", "ev_2_low", None, {}, changed("ev_all", "ev_two") | failed("ev_low")),
    ("revoke", "ev", None, {"partition": "ev_1"}, failed("ev_one")),
]


@pytest.mark.parametrize(("kind", "asset", "column", "parameters", "expected"), SHARED_ROWS)
def test_a_fault_reaches_all_that_show_its_rows(experimenter, kind, asset, column, parameters, expected):
    experiment = run(experimenter, kind, asset, column, **parameters)
    assert damage(experiment) == expected
    assert not experiment.grades["twin"].missed
    assert not experiment.grades["twin"].false_alarms


def test_a_reader_of_a_child_is_damaged_through_the_child_and_not_its_parent(experimenter):
    observed = run(experimenter, "null_column", "parent", "v").observed
    assert observed["public.child_sum"].via == ("public.child",)
    assert observed["public.all_sum"].via == ("public.parent",)
    assert run(experimenter, "null_column", "child", "v").observed["public.all_sum"].via == ("public.child",)


def test_a_share_of_the_rows_is_the_same_rows_for_every_reader(experimenter):
    whole = run(experimenter, "drop_rows", "ev", share=0.1)
    assert damage(whole) == changed("ev_all", "ev_two", "ev_low")
    narrowed = run(experimenter, "drop_rows", "ev", share=0.5, partition="ev_1")
    assert narrowed.observed["public.ev_one"].rows == (4, 2)
    assert narrowed.fault == {"kind": "drop_rows", "asset": "public.ev", "partition": "public.ev_1", "share": 0.5}
    assert whole.fault == {"kind": "drop_rows", "asset": "public.ev"}


@pytest.mark.parametrize(
    ("kind", "asset", "column", "partition", "message"),
    [
        ("drop_rows", "ev", None, "ev_3", "public.ev has no partition named ev_3.*ev_"),
        ("drop_rows", "parent", None, "child", "public.parent has no partitions"),
        ("drop_column", "ev", "v", "ev_1", "share their columns"),
        ("drop_column", "ev_1", "v", None, "share their columns"),
    ],
)
def test_a_partition_that_cannot_be_faulted_is_refused(experimenter, kind, asset, column, partition, message):
    with pytest.raises(InputError, match=message):
        run(experimenter, kind, asset, column, partition=partition)


def test_what_reads_through_a_string_is_rebuilt_and_predicted(experimenter):
    nulled, dropped = (run(experimenter, kind, "sales", "total") for kind in ("null_column", "drop_column"))
    assert damage(nulled) == changed("by_year", "below_pivot", "as_xml", "by_function")
    assert damage(dropped) == failed("by_year", "below_pivot", "as_xml", "by_function")
    for experiment in (nulled, dropped):
        assert not experiment.grades["twin"].missed
        assert not experiment.grades["twin"].false_alarms


def test_sql_that_is_put_together_while_it_runs_may_read_anything(experimenter):
    queries = {
        "executed": "select rows_of(who) from sales",
        "from a column": "select query_to_xml(who, true, true, 'x') from sales",
        "second query": "select * from crosstab('select 1', 'select ' || 2) as t(a int)",
        "written out": "select * from crosstab($q$select 'a'$q$, 'select ''b'', 2') as t(a int)",
        "no call": "select total, 'rows_of(x)' from sales",
    }
    found = experimenter.inputs.runner.indirect_sql(queries)
    assert {key: sql.is_computed for key, sql in found.items()} == {
        "executed": True,
        "from a column": True,
        "second query": True,
        "written out": False,
    }
    assert found["written out"].texts == ("select 'a'", "select 'b', 2")


@pytest.mark.parametrize(
    ("kind", "column", "expected"),
    [
        ("null_column", "unread", {}),
        # Postgres stores the columns of a function in FROM, as it does those of a star.
        ("drop_column", "unread", failed("returned")),
        ("null_column", "n", changed("doubled", "returned", "summed", "audited")),
        ("null_column", "m", changed("ms", "halved")),
    ],
)
def test_what_hangs_on_a_row_type_follows_the_new_table(experimenter, kind, column, expected):
    assert not experimenter.prepared.control.broken
    experiment = run(experimenter, kind, "t", column)
    assert damage(experiment) == expected
    assert not experiment.grades["twin"].missed


def test_spaces_at_the_ends_of_a_name_count_where_they_tell_two_apart(experimenter):
    swept = experimenter.candidates(["null_column"], ["public.sheet"])
    assert {"Region ", "Region", " a.b"} <= {fault.hit_column for fault in swept}
    assert damage(run(experimenter, "null_column", "sheet", "Region ")) == changed("spaced")
    assert damage(run(experimenter, "null_column", "sheet", "Region")) == changed("unspaced")
    assert damage(run(experimenter, "drop_column", "sheet", "a.b")) == failed("unspaced")
    assert damage(run(experimenter, "drop_rows", "sheet ")) == changed("on_spaced_table")
    padded = parse_fault({"kind": "null_column", "asset": " public.sales ", "column": " total "})
    assert str(experimenter.job(padded)[0]) == "null_column public.sales.total"


def test_a_table_that_takes_too_long_to_summarise_names_the_setting(experimenter):
    shadow, name = experimenter.prepared.shadow, RelationName("public", "slow")
    with shadow.savepoint():
        shadow.execute("create view slow as select pg_sleep(30)::text", None)
    with shadow.time_limit(0.1), pytest.raises(WarehouseError, match=r"public\.slow.*experiment\.statement_timeout"):
        ShadowTable.of(shadow, shadow.relation(name), None, "postgres")
    shadow.reset()

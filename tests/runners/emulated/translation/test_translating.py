"""What holds for every translation, whatever its functions."""

from datetime import UTC, datetime

import pytest
from sqlglot import exp

from datahub_twin.errors import InputError
from datahub_twin.runners.duckdb.text import CLOCK, pinned_clock
from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, DIALECTS, REDSHIFT, SNOWFLAKE, dialect_named
from datahub_twin.runners.emulated.translation import Untranslatable, duckdb_type, native_type
from tests.support.translating import Warehouse


@pytest.mark.parametrize(
    ("dialect", "clock", "answer"),
    [
        (SNOWFLAKE, "current_date, sysdate(), current_timestamp(3)", "2020-05-06, 2020-05-06 23:00:00"),
        (
            BIGQUERY,
            "current_date('Asia/Tokyo'), current_datetime(), current_timestamp",
            "2020-05-07, 2020-05-06 23:00:00",
        ),
        (DATABRICKS, "current_date(), now(), current_timestamp", "2020-05-06, 2020-05-06 23:00:00"),
        (REDSHIFT, "current_date, getdate(), sysdate", "2020-05-06, 2020-05-06 23:00:00"),
    ],
)
def test_the_clock_can_be_pinned(dialect, clock, answer):
    warehouse = Warehouse(dialect)
    warehouse.connection.execute(pinned_clock(datetime(2020, 5, 6, 23, tzinfo=UTC)))
    assert warehouse.answer(f"select {clock}") == f"{answer}, 2020-05-06 23:00:00"
    assert all(CLOCK.is_read_by(warehouse.translate(f"select {each}").sql) for each in clock.split(", "))


@pytest.mark.parametrize(
    ("dialect", "call", "type"),
    [
        (SNOWFLAKE, "lib.score(kind, qty)", "VARCHAR"),
        (SNOWFLAKE, "lib.score(kind, qty)::date", "DATE"),
        (SNOWFLAKE, "hash_agg(kind, qty)", "BIGINT"),
        (BIGQUERY, "farm_fingerprint(concat(kind, qty))", "BIGINT"),
        (BIGQUERY, "`p.d.f`(kind, qty) * 2", "DOUBLE"),
        (BIGQUERY, "hll_count.init(kind) over (order by qty = 10)", "BLOB"),
        (DATABRICKS, "hash(kind, qty)", "INTEGER"),
    ],
)
def test_a_stand_in_repeats_itself_and_depends_on_each_argument(dialect, call, type):
    warehouse = Warehouse(dialect)
    translation = warehouse.translate(f"select {call} as x from u")
    answers = []
    for change in ("select 1", "select 1", "update u set qty = qty + 1", "update u set kind = kind || kind"):
        warehouse.connection.execute(change)
        answers.append(sorted(map(str, warehouse.connection.execute(translation.sql).fetchall())))
    assert answers[0] == answers[1] != answers[2] != answers[3]
    assert str(warehouse.connection.sql(translation.sql).types[0]) == type


@pytest.mark.parametrize(
    ("dialect", "sql", "construct"),
    [
        (SNOWFLAKE, "select id from t start with id = 1 connect by prior id = n", "CONNECT BY"),
        (SNOWFLAKE, "select * from table(lib.rows_of(1))", "the table function"),
        (SNOWFLAKE, "call refresh()", "the statement CALL"),
        (SNOWFLAKE, f"select {'greatest(1, ' * 25}id{')' * 25} from t", "nested this deeply"),
        (BIGQUERY, "select 1; select 2", "a script of several statements"),
        (BIGQUERY, "select (id from t", "in line 1"),
        (BIGQUERY, "select 'open from t", "an unclosed quote"),
        (REDSHIFT, "select * from pg_catalog.svv_tables", "the system view pg_catalog.svv_tables"),
        (DATABRICKS, "select array_sort(tags, (a, b) -> id) from nested", "ARRAY_SORT with a lambda"),
        (SNOWFLAKE, "select id from t where name like any (select kind from u)", "LIKE with patterns"),
        (SNOWFLAKE, "select 1::number(5, 10)", "the type DECIMAL(5, 10)"),
        (DATABRICKS, "select stack()", "STACK with such arguments"),
        (DATABRICKS, "select stack('a', 1)", "STACK with such arguments"),
    ],
)
def test_what_cannot_be_translated_is_named(dialect, sql, construct):
    with pytest.raises(Untranslatable) as raised:
        Warehouse(dialect).translate(sql)
    assert construct in raised.value.construct


def test_a_doubt_names_the_types_so_that_a_retyped_column_raises_a_new_one():
    warehouse = Warehouse(REDSHIFT)
    assert warehouse.translate("select id + 1 from t").uncertain == ()
    assert warehouse.translate("select digits + 1 from t").uncertain == ("+(character varying)",)


def test_the_account_has_a_fixed_name():
    warehouse = Warehouse(SNOWFLAKE)
    translation = warehouse.translate("select current_account_name() as account")
    assert warehouse.connection.execute(translation.sql).fetchall() == [("TWIN",)]
    assert translation.stand_ins == ("CURRENT_ACCOUNT_NAME",)


def test_what_macros_write_by_the_hundred():
    warehouse = Warehouse(SNOWFLAKE)
    assert warehouse.answer(f"select length({' || '.join(['name'] * 400)}) from t where id = 1") == "1200"
    assert warehouse.answer(f"select count(*) from ({' union all '.join(['select 1'] * 400)})") == "400"


@pytest.mark.parametrize("dialect", DIALECTS.values())
def test_texts_and_names_stay_what_they_are(dialect):
    name = exp.to_identifier("a {0}' b", quoted=True).sql(dialect.sqlglot)
    sql = f"select upper({name}) || '{{1}} \"' from (select '{{0}}' || name as {name} from t where id = 1) as s"
    assert Warehouse(dialect).answer(sql) == '{0}ANN{1} "'


@pytest.mark.parametrize(
    ("dialect", "native", "held", "back"),
    [
        (SNOWFLAKE, "int", "BIGINT", "NUMBER(38,0)"),
        (SNOWFLAKE, "NUMBER(10,2)", "DECIMAL(10, 2)", "NUMBER(10,2)"),
        (SNOWFLAKE, "array", "JSON[]", "ARRAY"),
        (SNOWFLAKE, "timestamp", "TIMESTAMP", "TIMESTAMP_NTZ"),
        (BIGQUERY, "timestamp", "TIMESTAMPTZ", "TIMESTAMP"),
        (BIGQUERY, "ARRAY<STRUCT<a INT64, b FLOAT64>>", 'STRUCT("a" BIGINT, "b" DOUBLE)[]', None),
        (DATABRICKS, "map<string,array<int>>", "MAP(VARCHAR, INTEGER[])", None),
        (REDSHIFT, "super", "JSON", None),
        (REDSHIFT, "numeric", "DECIMAL(18, 0)", "numeric(18,0)"),
    ],
)
def test_types_go_to_duckdb_and_back(dialect, native, held, back):
    assert duckdb_type(dialect, native) == held
    assert native_type(dialect, held) == (back or native)


def test_an_unknown_dialect_gets_the_choices():
    with pytest.raises(InputError, match="Did you mean bigquery"):
        dialect_named("big_query")

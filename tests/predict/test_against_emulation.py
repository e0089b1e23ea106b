"""The cloud warehouses' own syntax is modelled. The oracle is the emulation."""

from collections import Counter
from functools import cache

import duckdb
import pytest

from datahub_twin.estate.model import Estate, Scope
from datahub_twin.predict.model import Code, Definition
from datahub_twin.predict.predictors import Predictors
from datahub_twin.runners.emulated.dialects import DIALECTS
from datahub_twin.runners.emulated.translation import Rejected
from tests.support.prediction import dataset, fault, outcomes
from tests.support.translating import Warehouse

warehouse_of = cache(Warehouse)
PIVOT = "(select id, kind, qty from u) pivot (sum(qty) for kind in ('x', 'y'))"


def result(warehouse, sql, change="select 1"):
    """The names and the rows after a change. None if it fails."""
    connection = warehouse.connection
    connection.execute("begin")
    try:
        connection.execute(change)
        rows = Counter(map(repr, connection.execute(warehouse.translate(sql).sql).fetchall()))
        return [column[0] for column in connection.description], rows
    except (Rejected, duckdb.Error):
        return None
    finally:
        connection.execute("rollback")


@pytest.mark.parametrize(
    ("dialect", "table", "sql"),
    [
        ("bigquery", "u", f"select x from {PIVOT}"),
        ("bigquery", "u", "select s_x from u pivot (sum(qty) as s for kind in ('x', 'y'))"),
        ("snowflake", "u", f"select * from {PIVOT} as p (id, a, b)"),
        ("snowflake", "u", f"select p.\"'x'\" as x from {PIVOT} as p"),
        ("databricks", "u", "select * from (select id, kind from u) pivot (count(*) for kind in ('x'))"),
        ("redshift", "u", f"select y from {PIVOT}"),
        ("snowflake", "t", "select k, v from t unpivot (v for k in (n, id))"),
        ("bigquery", "t", "select name from t unpivot (v for k in (n as 'N', id as 'I'))"),
        ("snowflake", "t", "select label from (select * rename name as label from t)"),
        ("snowflake", "t", "select * exclude (born, seen) replace (id + 1 as id) rename (id as key) from t"),
        ("snowflake", "t", "select s.value from t, lateral split_to_table(name, 'o') as s"),
        ("bigquery", "t", "select array(select as struct name, n * 2 as twice) as a from t"),
        ("bigquery", "t", "select name from (select as struct name, id from t)"),
        ("bigquery", "t", "select cast(born as string format 'YYYY') as y from t"),
        ("bigquery", "t", "select id from t for system_time as of current_timestamp"),
        ("bigquery", "nested", "select city from (select as value place from nested)"),
        ("bigquery", "nested", "select place.* except (geo) from nested"),
        ("bigquery", "nested", "select sku from (select i.* from nested as n, unnest(n.items) as i)"),
        ("databricks", "u", "select id, qty from u order by all limit 1"),
    ],
)
def test_the_predicted_outcome_is_the_real_one(dialect, table, sql):
    warehouse = warehouse_of(DIALECTS[dialect])
    columns, control = list(warehouse.columns_of([table])), result(warehouse, sql)
    assets = {"public.m": dataset("m", control[0]), f"public.{table}": dataset(table, columns)}
    code = Code(dialect, definitions={"public.m": Definition((sql,), "table")})
    predictors = Predictors(Estate(Scope(dialect), assets), code)
    for column in columns:
        changes = {"null": f"update {table} set {column} = null", "drop": f"alter table {table} drop {column}"}
        for kind, change in changes.items():
            faulted = result(warehouse, sql, change)
            real = "failed" if faulted is None else "changed" if faulted != control else None
            prediction = predictors.predict(fault(f"{kind} {table}.{column}"))["twin"]
            assert (outcomes(prediction).get("m"), prediction.notes) == (real, ()), change

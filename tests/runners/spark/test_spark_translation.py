"""The answers that Databricks's translation is held to are those of real Spark."""

import re
import time

import pytest

from tests.support.translating import cases, shown_rows

pytestmark = pytest.mark.spark

_VIEWS = {
    "t": """select * from values
        (1L, 'ann', cast(10.5 as decimal(10, 2)), date '2024-01-31', timestamp '2024-03-10 14:05:09', null, '7'),
        (2, 'bob', 4, date '2024-02-29', timestamp '2024-03-11 01:00:00', 5L, '8'),
        (3, null, 1.25, null, null, 0, '9') as t(id, name, amount, born, seen, n, digits)""",
    "u": "select * from values (1L, 'x', 10L), (1, 'y', 20), (4, 'x', 30) as u(id, kind, qty)",
    "nested": """select * from values
        (1L, array('a', 'b'), struct('Oslo' as city, struct(59L as lat) as geo),
         array(struct('p' as sku, 2L as qty), struct('q' as sku, 3L as qty)), map('k', 1L)),
        (2, array(), null, array(), null) as nested(id, tags, place, items, attrs)""",
}
# Spark's own tables cannot be changed in place, and its views can have two columns of one name.
_NOT_FOR_SPARK = re.compile(r"merge|insert|delete|create|select t\.id, u\.id")


@pytest.fixture
def session(cluster, monkeypatch):
    # pyspark gives times in this process's zone.
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        made = cluster.session.newSession()
        made.conf.set("spark.sql.session.timeZone", "UTC")
        for name, query in _VIEWS.items():
            made.sql(f"create temporary view {name} as {query}")
        yield made
    time.tzset()


def test_spark_gives_the_answers_of_the_cases(session):
    chosen = [
        (sql, answer)
        for sql, answer in cases("every", "databricks")
        if not _NOT_FOR_SPARK.match(sql) and not answer.startswith(("stands in", "un"))
    ]
    answers = [(sql, wanted, _answer(session, sql)) for sql, wanted in chosen]
    assert not "\n".join(f"{sql}\n  {wanted}\n  {given}" for sql, wanted, given in answers if given != wanted)


def _answer(session, sql):
    from pyspark.errors import AnalysisException, PySparkException

    try:
        return shown_rows([_plain(value) for value in row] for row in session.sql(sql).collect())
    except AnalysisException:
        return "rejected"
    except PySparkException:
        return "fails"


def _plain(value):
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.asDict(recursive=True) if hasattr(value, "asDict") else value

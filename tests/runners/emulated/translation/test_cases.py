"""Each dialect's SQL gives on DuckDB what its documentation says."""

from functools import cache

import pytest

from datahub_twin.runners.emulated.dialects import DIALECTS
from tests.support.translating import Warehouse, cases

warehouse = cache(Warehouse)


@pytest.mark.parametrize(
    ("dialect", "sql", "answer"), [(name, *case) for name in DIALECTS for case in cases("every", name)]
)
def test_case(dialect, sql, answer):
    assert warehouse(DIALECTS[dialect]).answer(sql) == answer

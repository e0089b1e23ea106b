"""The Snowflake runner, held to the promises of every runner. docs/snowflake.md says how to use a real account."""

import pytest

from datahub_twin.conformance import (
    CleanupConformance,
    DbtConformance,
    FaultConformance,
    GeneratedConformance,
    LoadingConformance,
)
from datahub_twin.conformance.harness import fill, open_harness
from tests.runners.snowflake.source import REAL_URL, in_real_account, on_stand_in
from tests.runners.snowflake.stand_in import stand_in
from tests.support.ties import TIES, assert_ties_are_unstable

pytestmark = pytest.mark.slow


@pytest.fixture(scope="class")
def source():
    if REAL_URL:
        with in_real_account() as source:
            yield source
    else:
        with stand_in() as server, on_stand_in(server) as source:
            yield source


class TestFaults(FaultConformance):
    pass


class TestCleanup(CleanupConformance):
    pass


class TestDbt(DbtConformance):
    pass


class TestLoading(LoadingConformance):
    pass


@pytest.mark.skipif(bool(REAL_URL), reason="Snowflake itself keeps no order of a view's rows")
def test_ties_are_found_beside_the_source(source, tmp_path):
    fill(source, TIES)
    with open_harness(source, tmp_path) as harness:
        assert_ties_are_unstable(harness)


class TestGenerated(GeneratedConformance):
    pass

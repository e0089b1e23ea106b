"""The Snowflake runner, held to the promises of every runner.

It runs on fakesnow, unless these name a real account:

    TWIN_TEST_SNOWFLAKE_URL         snowflake://me@myorg-myaccount/ANY?role=TWIN&warehouse=TWIN_WH&private_key_file=...
    TWIN_TEST_SNOWFLAKE_OWNER_ROLE  a second role of that user, with CREATE DATABASE and the use of the warehouse
    TWIN_TEST_SNOWFLAKE_PASSWORD    the key's passphrase, if it has one

The role TWIN is the one in docs/snowflake.md. The suite makes, fills and drops databases named TWIN_TEST_<random>, and
ignores the URL's database.
"""

import pytest

from datahub_twin.conformance import (
    CleanupConformance,
    DbtConformance,
    FaultConformance,
    GeneratedConformance,
    LoadingConformance,
    ProfileConformance,
)
from datahub_twin.conformance.harness import fill, open_harness
from tests.runners.snowflake.source import REAL_URL, in_real_account, on_stand_in
from tests.runners.snowflake.stand_in import stand_in
from tests.support.experiments import check_a_narrow_shadow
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
    def test_a_shadow_for_one_fault_gives_the_same_outcomes(self, harness, tmp_path):
        check_a_narrow_shadow(harness, tmp_path)


class TestLoading(LoadingConformance):
    pass


@pytest.mark.skipif(bool(REAL_URL), reason="Snowflake itself keeps no order of a view's rows")
def test_ties_are_found_beside_the_source(source, tmp_path):
    fill(source, TIES)
    with open_harness(source, tmp_path) as harness:
        assert_ties_are_unstable(harness)


class TestGenerated(GeneratedConformance):
    pass


class TestProfile(ProfileConformance):
    pass

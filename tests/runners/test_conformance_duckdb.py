"""The DuckDB runner, held to the promises of every runner."""

import pytest

from datahub_twin.conformance import (
    CleanupConformance,
    DbtConformance,
    FaultConformance,
    GeneratedConformance,
    LoadingConformance,
    ProfileConformance,
)
from tests.runners.duckdb.source import DuckdbFile
from tests.support.experiments import check_a_narrow_shadow


@pytest.fixture(scope="class")
def source(tmp_path_factory):
    return DuckdbFile(tmp_path_factory.mktemp("warehouse"))


class TestFaults(FaultConformance):
    pass


class TestCleanup(CleanupConformance):
    pass


class TestDbt(DbtConformance):
    @pytest.mark.slow
    def test_a_shadow_for_one_fault_gives_the_same_outcomes(self, harness, tmp_path):
        check_a_narrow_shadow(harness, tmp_path)


class TestLoading(LoadingConformance):
    pass


class TestGenerated(GeneratedConformance):
    pass


class TestProfile(ProfileConformance):
    pass

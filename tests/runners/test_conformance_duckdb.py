"""The DuckDB runner, held to the promises of every runner."""

import pytest

from datahub_twin.conformance import (
    CleanupConformance,
    DbtConformance,
    FaultConformance,
    GeneratedConformance,
    LoadingConformance,
)
from tests.runners.duckdb.source import DuckdbFile


@pytest.fixture(scope="class")
def source(tmp_path_factory):
    return DuckdbFile(tmp_path_factory.mktemp("warehouse"))


class TestFaults(FaultConformance):
    pass


class TestCleanup(CleanupConformance):
    pass


class TestDbt(DbtConformance):
    pass


class TestLoading(LoadingConformance):
    pass


class TestGenerated(GeneratedConformance):
    pass

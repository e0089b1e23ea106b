"""The Postgres runner, held to the promises of every runner."""

import pytest

from datahub_twin.conformance import (
    CleanupConformance,
    DbtConformance,
    FaultConformance,
    GeneratedConformance,
    LoadingConformance,
    ProfileConformance,
    Source,
)
from tests.support.postgres import create_source

OBJECTS = "select datname from pg_database union all select rolname from pg_roles"


class PostgresSource(Source):
    schema = "public"

    def __init__(self, server):
        self._database = create_source(server)

    @property
    def warehouse(self):
        return self._database.warehouse

    @property
    def dbt_output(self):
        return {"type": "postgres", "user": "builder", "schema": self.schema}

    def execute(self, sql):
        return self._database.execute(sql) or []

    def seal(self, table):
        self.execute(f"revoke select on {table} from reader")

    def objects(self):
        return [name for (name,) in self.execute(OBJECTS)]


@pytest.fixture(scope="class")
def source(postgres):
    return PostgresSource(postgres)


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


class TestProfile(ProfileConformance):
    pass

"""Builds a demo estate's warehouse on a private server, runs its workload, and dumps it."""

import logging
import secrets
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from psycopg import sql

from datahub_twin.demo.description import DemoEstate, LoadData, RunDbt, RunSql
from datahub_twin.errors import DbtError, WarehouseError
from datahub_twin.processes import child_environment, python_command
from datahub_twin.runners.postgres.binaries import Binaries, find_binaries
from datahub_twin.runners.postgres.connection import Address
from datahub_twin.runners.postgres.server import private_server
from datahub_twin.runners.registry import install_hint
from datahub_twin.scratch import scratch_folder

log = logging.getLogger(__name__)

_RELATIONS = """
select n.nspname || '.' || c.relname
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'v', 'm') and not c.relispartition and n.nspname !~ '^(pg_|information_schema$)'
order by 1
"""


@dataclass(frozen=True)
class DemoWarehouse:
    """An estate's database, while its server runs."""

    estate: DemoEstate
    binaries: Binaries
    admin: Address
    _password: str

    def as_role(self, role: str) -> Address:
        return self.admin.changed(self._password, user=role)

    def relations(self) -> list[str]:
        with self.admin.connect() as connection:
            return [name for (name,) in connection.execute(_RELATIONS)]

    def load(self, role: str) -> None:
        tables = self.estate.rows()
        log.info("Loading %s generated rows into %s tables", sum(map(len, tables.values())), len(tables))
        with self.as_role(role).connect() as connection:
            for table, rows in tables.items():
                statement = sql.SQL("copy {} from stdin").format(sql.Identifier(*table.split(".")))
                with connection.cursor().copy(statement) as copy:
                    for row in rows:
                        copy.write_row(row)

    def dbt(self, arguments: Sequence[str], scratch: Path) -> None:
        """Run the estate's dbt project, which writes only into `scratch`."""
        log.info("Running dbt %s", arguments[0])
        project = str(self.estate.folder / "dbt")
        # The user's own dbt and libpq settings are meant for another project and another server.
        environment = {
            name: value for name, value in child_environment().items() if not name.startswith(("DBT_", "PG"))
        }
        environment |= {
            "DEMO_WAREHOUSE_HOST": self.admin.parameters["host"],
            "DBT_ENV_SECRET_DEMO_PASSWORD": self._password,
            "DBT_TARGET_PATH": str(scratch / "target"),
            "DBT_LOG_PATH": str(scratch / "logs"),
        }
        options = ["--project-dir", project, "--profiles-dir", project, "--quiet", "--no-use-colors"]
        options += ["--no-send-anonymous-usage-stats", "--no-write-json", "--log-level-file", "none"]
        command = python_command("datahub_twin.dbt.quick_start", *arguments, *options)
        done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise DbtError(f"dbt could not build the {self.estate.name} estate: {(done.stdout + done.stderr).strip()}")

    def run_workload(self) -> Counter[str]:
        """Run each query as often as the estate says, and count the executions."""
        executed: Counter[str] = Counter()
        with self.as_role(self.estate.query_role).connect() as connection:
            for query, runs in self.estate.workload.items():
                statement = self.estate.statement(query).encode()
                for _ in range(runs):
                    connection.execute(statement).fetchall()
                    executed[query] += 1
        log.info("Ran %s queries as the role %s", executed.total(), self.estate.query_role)
        return executed

    def dump(self) -> str:
        """The roles, without passwords, and the database's content, as a script for psql."""
        done = self.admin.run(self.binaries["pg_dump"], ["--encoding=UTF8"])
        if done.returncode:
            raise WarehouseError(f"The demo warehouse could not be dumped: {done.stderr.strip()}")
        roles = [sql.SQL("CREATE ROLE {} LOGIN;\n").format(sql.Identifier(role)) for role in self.estate.roles]
        return sql.Composed(roles).as_string() + done.stdout


def require_dbt() -> None:
    if not all(find_spec(module) for module in ("dbt", "dbt.cli", "dbt.adapters", "dbt.adapters.postgres")):
        raise DbtError("The demo needs dbt and its Postgres adapter.", install_hint("postgres"))


@contextmanager
def built_warehouse(estate: DemoEstate) -> Iterator[DemoWarehouse]:
    """Carry out the estate's build steps on a server that lasts as long as the block."""
    binaries, password = find_binaries(), secrets.token_hex(16)
    log.info("Starting a private Postgres %s server", binaries.major)
    with private_server(binaries) as server, scratch_folder("demo") as scratch:
        with server.address.connect() as connection:
            for role in estate.roles:
                connection.execute(sql.SQL("create role {} login password {}").format(sql.Identifier(role), password))
            connection.execute(sql.SQL("create database {}").format(sql.Identifier(estate.database)))
        warehouse = DemoWarehouse(estate, binaries, server.address.changed(dbname=estate.database), password)
        for step in estate.build:
            match step:
                case RunSql(sql=file):
                    with warehouse.admin.connect() as connection:
                        connection.execute((estate.folder / file).read_bytes())
                case LoadData(load_as=role):
                    warehouse.load(role)
                case RunDbt(dbt=arguments):
                    warehouse.dbt(arguments, scratch)
        yield warehouse

"""Twin's copy of a Postgres warehouse beside `pg_dump | psql`. Linux only.

    python benchmarks/copy_speed.py [--rows 200000] [--tables 15] [--repeats 3]

Both sides start a private server, fill it from the same source, and stop it. Twin's side also gathers statistics,
and hands each table to its owner. The figures are the wall time, and the CPU time of all processes, servers included.
"""

import argparse
import subprocess
import time
from contextlib import closing, suppress
from statistics import median

import psutil
from projects import SOURCE, warehouse_server

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.names import RelationName
from datahub_twin.processes import child_environment
from datahub_twin.runners.postgres.runner import PostgresRunner
from datahub_twin.runners.postgres.server import private_server
from datahub_twin.runners.protocol import Needs


def cpu_seconds():
    """Of this process and all below it, those that have ended included."""
    total, own = 0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def by_twin(server, last_table):
    url = f"postgresql://builder@/shop?host={server.address.parameters['host']}"
    warehouse = WarehouseConfig(url=url, password="builder")
    with closing(PostgresRunner(warehouse, ExperimentConfig())) as runner, runner.shadow(Needs()) as shadow:
        assert RelationName("raw", last_table) in shadow.relations()
        with shadow.savepoint():
            return shadow.execute(f"select count(*) from raw.{last_table}", "builder").rows[0][0]


def by_pipe(server, last_table):
    with private_server(server.binaries) as target:
        dump = client(server, "pg_dump", "--dbname=shop", "--no-owner", stdout=subprocess.PIPE)
        restore = client(target, "psql", "--dbname=postgres", "-X", stdin=dump.stdout, stdout=subprocess.DEVNULL)
        assert (restore.wait(), dump.wait()) == (0, 0)
        with target.address.connect() as connection:
            return connection.execute(f"select count(*) from raw.{last_table}").fetchone()[0]


def client(server, name, *arguments, **streams):
    place = server.address.parameters
    login = {"PGHOST": place["host"], "PGUSER": place["user"], "PGPASSWORD": server.address.password}
    return subprocess.Popen([server.binaries[name], *arguments], env=child_environment(login), **streams)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--tables", type=int, default=15)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    tables = [f"source_{number}" for number in range(options.tables)]
    with warehouse_server() as server:
        with server.address.connect() as connection:
            connection.execute("create database shop owner builder")
        with server.address.changed(dbname="shop").connect() as connection:
            connection.execute("set role builder; create schema raw")
            for name in tables:
                connection.execute(SOURCE.format(name=name, rows=options.rows))
                connection.execute(f"vacuum (freeze, analyze) raw.{name}")
        figures = {by_pipe: [], by_twin: []}
        for _ in range(options.repeats):
            for copy, taken in figures.items():
                cpu, wall = cpu_seconds(), time.perf_counter()
                assert copy(server, tables[-1]) == options.rows
                taken.append((cpu_seconds() - cpu, time.perf_counter() - wall))
    pipe, twin = ([median(each) for each in zip(*taken, strict=True)] for taken in figures.values())
    print(f"{options.tables} tables of {options.rows:,} rows, the median of {options.repeats} runs")
    print(f"pg_dump | psql {pipe[0]:6.1f} CPU-s {pipe[1]:6.1f} s")
    print(f"Twin           {twin[0]:6.1f} CPU-s {twin[1]:6.1f} s")
    print(f"Ratio          {twin[0] / pipe[0]:6.2f}       {twin[1] / pipe[1]:6.2f}")


if __name__ == "__main__":
    main()

"""Times `twin ghosts` on generated ML features, and counts the statements that the warehouse sees.

The features read tables of 50 columns in two databases of a private Postgres server, whose own log does the counting.
Each table has a feature table and a model. The catalog is the local one, read through the stock MCP server.

Usage: python benchmarks/ghosts_scale.py [FEATURES ...]
"""

import argparse
import resource
import time
from collections.abc import Iterator

from generated import PLATFORM, send

from datahub_twin import api
from datahub_twin.api.ghosts import check_features
from datahub_twin.config import parse_config
from datahub_twin.estate.direct import Json
from datahub_twin.processes import silence_telemetry
from datahub_twin.runners.postgres.binaries import find_binaries
from datahub_twin.runners.postgres.server import PrivateServer, private_server
from datahub_twin.scratch import scratch_folder

COLUMNS = [f"column_{number}" for number in range(50)]


def aspects(database: str, table: str) -> Iterator[tuple[str, str, Json]]:
    dataset = dataset_urn(database, table)
    kind = {"type": {"com.linkedin.schema.NumberType": {}}}
    fields = [{"fieldPath": column, "nativeDataType": "INTEGER", "type": kind} for column in COLUMNS]
    origin = {"platform": PLATFORM, "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}}
    yield dataset, "schemaMetadata", {"schemaName": table, "version": 0, "hash": "", "fields": fields, **origin}
    features = {f"urn:li:mlFeature:({table},from_{column})": column for column in COLUMNS}
    for urn, column in features.items():
        yield urn, "mlFeatureProperties", {"sources": [dataset], "customProperties": {"sourceField": column}}
    uses = {"mlFeatures": list(features)}
    yield f"urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,{table})", "mlFeatureTableProperties", uses
    yield f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{table},PROD)", "mlModelProperties", uses


def dataset_urn(database: str, table: str) -> str:
    return f"urn:li:dataset:({PLATFORM},{database}.public.{table},PROD)"


def measure(server: PrivateServer, count: int) -> None:
    databases = {name: server.address.changed(dbname=name) for name in (f"first_{count}", f"second_{count}")}
    tables = [(list(databases)[number % 2], f"table_{number}") for number in range(count // len(COLUMNS))]
    with server.address.connect() as connection:
        for name in databases:
            connection.execute(f"create database {name}")
            connection.execute(f"alter database {name} set log_statement = 'all'")
            connection.execute(f"alter database {name} set log_min_messages = log")
    for name, address in databases.items():
        with address.connect() as connection:
            for table in (table for database, table in tables if database == name):
                connection.execute(f"create table {table} ({' int, '.join(COLUMNS)} int)")
    first, second = ({"url": address.url, "password": address.password} for address in databases.values())
    settings = {
        "catalog": {"server": "local", "fast_mcp": False},
        "warehouse": first,
        "ghosts": {"warehouses": [second]},
    }
    log = server.folder / "log"

    with (
        scratch_folder("benchmark") as folder,
        api.Workspace(parse_config(settings, folder, "the benchmark"), folder) as workspace,
    ):
        send(workspace.catalog.url, (aspect for place in tables for aspect in aspects(*place)))
        workspace.mcp.call("search", filter="entity_type = dataset", num_results=1)

        def timed(label: str, touched: list[str] | None = None) -> None:
            logged, calls, started = log.stat().st_size, workspace.mcp.calls.total(), time.perf_counter()
            scan = check_features(workspace, touched=touched)
            seconds, statements = time.perf_counter() - started, log.read_bytes()[logged:].lower().split(b"statement:")
            queries = sum(text.split()[0] in (b"select", b"with") for text in statements[1:])
            found = ", ".join(f"{number:,} {status}" for status, number in scan.counts.items() if number)
            calls = workspace.mcp.calls.total() - calls
            print(f"  {label:34}{seconds:6.1f} s, {calls:4} MCP calls, {queries} warehouse queries: {found}")

        print(f"{len(tables) * len(COLUMNS):,} features in {len(tables)} tables", flush=True)
        timed("first check")
        timed("again")
        database, table = tables[0]
        with databases[database].connect() as connection:
            connection.execute(f"alter table {table} drop {COLUMNS[7]}")
        timed("after an event on one table", [dataset_urn(database, table)])
    # Linux counts in kilobytes.
    print(f"  Twin's peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("counts", nargs="*", type=int, default=[1_000, 10_000])
    counts = parser.parse_args().counts
    silence_telemetry()
    with private_server(find_binaries()) as server:
        for count in counts:
            measure(server, count)


if __name__ == "__main__":
    main()

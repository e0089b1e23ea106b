"""A second `twin run`, the whole command, beside the same experiment by hand, on generated projects.

    python benchmarks/run_speed.py [--models 15 200] [--repeats 3]

The fault nulls a column of the first source. By hand is: clone the database, apply the fault,
`dbt run --select <source>+`, and checksum what was rebuilt; it runs no test. Each side has run once before it is timed,
so dbt has parsed the project. CPU-seconds count every process, the warehouse's own included.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from projects import create_workspace, program, warehouse_server, write_profile

from datahub_twin.processes import silence_telemetry
from datahub_twin.scratch import scratch_folder

ASSET, COLUMN = "raw.source_0", "amount"


def server_cpu(server):
    """The seconds of the server's sessions that have ended. Linux counts them in hundredths."""
    pid = (server.folder / "data/postmaster.pid").read_text().split()[0]
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])) / 100


def with_twin(server, folder):
    ran = program("twin", "run", "--fault=null_column", f"--asset={ASSET}", f"--column={COLUMN}", "--json", cwd=folder)
    return ran.cpu, len(json.loads(ran.output)["observed"])


def by_hand(server, folder):
    project = folder / "by_hand"
    with server.address.connect() as connection:
        connection.execute("create database clone template shop owner builder")
    with server.address.changed(dbname="clone").connect() as connection:
        connection.execute(f"update {ASSET} set {COLUMN} = null")
        ran = program("dbt", "run", "--quiet", "--profiles-dir", ".", "--select", f"source:{ASSET}+", cwd=project)
        results = json.loads((project / "target/run_results.json").read_text())["results"]
        for result in results:
            connection.execute(f"select count(*), sum(hashtext(t::text)) from {result['relation_name']} t")
    with server.address.connect() as connection:
        connection.execute("drop database clone with (force)")
    return ran.cpu, len(results)


def measure(way, server, folder):
    """Return the seconds, the CPU-seconds, and how many models lie below the fault."""
    started, before = time.perf_counter(), server_cpu(server)
    cpu, below = way(server, folder)
    return time.perf_counter() - started, cpu + server_cpu(server) - before, below


def compare(server, folder, repeats):
    (folder / "by_hand").mkdir(exist_ok=True)
    for name in ("models", "dbt_project.yml"):
        (folder / "by_hand" / name).symlink_to(folder / "dbt" / name)
    write_profile(folder / "by_hand", server, "clone")
    rounds = [[measure(way, server, folder) for way in (with_twin, by_hand)] for _ in range(1 + repeats)]
    print(f"  the first `twin run`: {rounds[0][0][0]:.1f} s, {rounds[0][0][1]:.1f} CPU-s")
    twin, hand = (
        [statistics.median(values) for values in zip(*way, strict=True)] for way in zip(*rounds[1:], strict=True)
    )
    for label, (seconds, cpu, below) in (("a later one", twin), ("by hand", hand)):
        print(f"  {label}: {seconds:.1f} s, {cpu:.1f} CPU-s, {below:.0f} models below the fault")
    print(f"  Twin takes {twin[0] / hand[0]:.2f} of the time, and {twin[1] / hand[1]:.2f} of the CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, nargs="+", default=[15, 200])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    silence_telemetry()
    with warehouse_server() as server, scratch_folder("benchmark") as scratch:
        for models in options.models:
            folder = scratch / str(models)
            create_workspace(server, folder, models)
            program("twin", "catalog", "ingest", cwd=folder)
            print(f"{models} models")
            compare(server, folder, options.repeats)


if __name__ == "__main__":
    main()

"""A first read, and the commands that need no shadow, beside one small `dbt run`. Linux only.

    python benchmarks/quick_commands.py [MODELS ...] [--against DIR]
    python benchmarks/quick_commands.py --catalog-only [DATASETS ...]

Each figure is the CPU time of the whole command and of all that it starts, such as the MCP server and the local
catalog. The small `dbt run` builds one view of a project of five models that dbt has parsed before. `rank`, `predict`
and `next` run once, and are then measured. `--against` names the `src` folder of another checkout, which reads the same
catalog. `--catalog-only` takes the wider estates of `generated.py`, which need no warehouse or dbt, through `read` and
`rank`.
"""

import argparse
import compileall
import ctypes
import json
import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import generated
from projects import create_workspace, program, warehouse_server

import datahub_twin
from datahub_twin.processes import silence_telemetry
from datahub_twin.scratch import scratch_folder

COMMANDS = (("rank",), ("predict", "--fault=null_column", "--asset=raw.source_0", "--column=amount"), ("next",))
_PR_SET_CHILD_SUBREAPER = 36


def cost(*command, cwd, source=None):
    """Return the output, the CPU seconds, and the peak megabytes of the largest process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_cost, command, cwd, source).result()


def _cost(command, cwd, source):
    if source:
        os.environ["PYTHONPATH"] = str(source)
    # The local catalog may outlive the command, and must be counted all the same.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    output = program(*command, cwd=cwd).output
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def small_dbt_run(server):
    with scratch_folder("benchmark") as folder:
        create_workspace(server, folder, 5)
        run = ("dbt", "run", "--quiet", "--profiles-dir=.", "--select=stg_source_0")
        return [cost(*run, cwd=folder / "dbt")[1] for _ in range(2)][-1]


def show(label, seconds, megabytes, ratio=""):
    print(f"  {label:28}{seconds:8.2f} CPU-s {megabytes:5} MB  {ratio}", flush=True)


def measure_catalog(size):
    print(f"{size:,} datasets", flush=True)
    with scratch_folder("benchmark") as folder:
        # In a process of its own, since a child's peak memory starts at its parent's size.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            config = pool.submit(_catalog_of, size, folder / "workspace").result()
        for command in ("read", "rank"):
            show(command, *cost("twin", command, cwd=config.parent)[1:])


def _catalog_of(size, folder):
    return generated.create_workspace(folder, generated.generate(size))


def measure(folder, dbt_run, against):
    show("catalog ingest", *cost("twin", "catalog", "ingest", cwd=folder)[1:])
    read, seconds, megabytes = cost("twin", "read", "--json", cwd=folder)
    show("read", seconds, megabytes)
    if against:
        other, *figures = cost("twin", "read", "--json", cwd=folder, source=against)
        if json.loads(other)["fingerprint"] != json.loads(read)["fingerprint"]:
            raise SystemExit("The two checkouts read different estates.")
        show("read, by the other checkout", *figures, f"this one takes {seconds / figures[0]:.2f} of that")
    for command in COMMANDS:
        first = cost("twin", *command, "--json", cwd=folder)[0]
        again, seconds, megabytes = cost("twin", *command, "--json", cwd=folder)
        if again != first:
            raise SystemExit(f"`twin {command[0]}` answered otherwise the second time.")
        show(command[0], seconds, megabytes, f"{seconds / dbt_run:.2f} of the small dbt run")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[15, 200])
    parser.add_argument("--against", type=lambda text: Path(text).resolve())
    parser.add_argument("--catalog-only", action="store_true")
    options = parser.parse_args()
    silence_telemetry()
    # As pip does when it installs.
    for source in filter(None, (Path(datahub_twin.__file__).parent, options.against)):
        compileall.compile_dir(source, quiet=1)
    if options.catalog_only:
        for size in options.sizes:
            measure_catalog(size)
        return
    with warehouse_server() as server:
        dbt_run = small_dbt_run(server)
        print(f"A small dbt run: {dbt_run:.2f} CPU-s", flush=True)
        for size in options.sizes:
            print(f"{size:,} models", flush=True)
            with scratch_folder("benchmark") as folder:
                create_workspace(server, folder, size)
                measure(folder, dbt_run, options.against)


if __name__ == "__main__":
    main()

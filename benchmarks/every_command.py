"""Every command once on a large generated project: its time, its memory, and how long it says nothing.

    python benchmarks/every_command.py [--models 2000] [--budget 30s]

They run in one workspace, in this order, so each finds what the earlier ones have kept. The memory is the peak of the
command's largest process. `mcp`, `catalog serve` and `demo` do not belong to a run on a project, and are left out.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from projects import create_workspace, warehouse_server

from datahub_twin.processes import silence_telemetry
from datahub_twin.scratch import scratch_folder

FAULT = "--fault null_column --asset raw.source_1 --column amount"
COMMANDS = f"""
    doctor
    catalog ingest
    read
    rank
    predict {FAULT}
    next
    run {FAULT}
    sweep --budget BUDGET
    impact raw.source_1.amount
    why marts.model_100
    audit
    profile
    why marts.model_100 --now
    ghosts
    check --base dbt --head head
    report
    write
    prove
    repair --no-sweep --select raw.source_1
    nightly --budget BUDGET
    status
    export --out ledger.jsonl
    unwrite
    clean
    rows --out fixtures
"""


def measure(arguments, folder):
    """The exit status, seconds, CPU-seconds, megabytes, and the longest time without a line of progress."""
    moments, twin = [time.perf_counter()], Path(sys.executable).parent / "twin"
    with subprocess.Popen([twin, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        for line in child.stderr:
            moments.append(time.perf_counter())
            print(line.decode(), end="", file=sys.stderr, flush=True)
        _, status, usage = os.wait4(child.pid, 0)
    moments.append(time.perf_counter())
    silence = max(later - earlier for earlier, later in pairwise(moments))
    return (
        str(os.waitstatus_to_exitcode(status)),
        f"{moments[-1] - moments[0]:.1f}",
        f"{usage.ru_utime + usage.ru_stime:.1f}",
        str(usage.ru_maxrss // 1024),
        f"{silence:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--budget", default="30s", help="of the sweep and the nightly")
    options = parser.parse_args()
    silence_telemetry()
    with warehouse_server() as server, scratch_folder("benchmark") as folder:
        create_workspace(server, folder, options.models, rows=100)
        edited = shutil.copytree(folder / "dbt", folder / "head") / "models/stg_source_1.sql"
        edited.write_text(edited.read_text() + " where status <> 'void'")
        print("| Command | Exit | Seconds | CPU-seconds | MB | Longest silence |\n|---|---|---|---|---|---|")
        for command in COMMANDS.replace("BUDGET", options.budget).strip().splitlines():
            print(f"twin {command.strip()}", file=sys.stderr, flush=True)
            figures = " | ".join(measure(command.split(), folder))
            print(f"| `{command.strip()}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()

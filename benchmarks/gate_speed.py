"""`twin check` without --verify, beside `dbt parse` of the same project.

    python benchmarks/gate_speed.py demo/twin.yml

The pull request gives a model that others read one more column, so that its victims have to be worked out. Both sides
are folders, as in the example workflow. Nothing of dbt's is kept from an earlier run, on either side; the estate is.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from datahub_twin.api.workspace import Workspace
from datahub_twin.processes import silence_telemetry


def timed(command):
    """Its seconds on the clock, and those of CPU time with its children's."""
    started, used = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started, sum(os.times()[2:4]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    silence_telemetry()
    with Workspace.open(options.config) as workspace, tempfile.TemporaryDirectory() as scratch:
        dbt, _ = workspace.dbt, workspace.estate
        nodes = dbt.manifest.nodes
        read = sorted(key for node in nodes.values() if node.resource_type == "model" for key in node.depends_on.nodes)
        model = next(nodes[key] for key in read if key.startswith("model.") and not nodes[key].is_ephemeral)
        head = shutil.copytree(dbt.folder, Path(scratch, "head"))
        package = (
            head if model.package_name == dbt.manifest.project_name else head / "dbt_packages" / model.package_name
        )
        (package / model.original_file_path).write_text(
            f"select *, 1 as one_more from (\n{model.raw_code}\n) as earlier"
        )
        programs = Path(sys.executable).parent
        profiles = workspace.config.dbt.profiles_dir or dbt.folder
        parse = [programs / "dbt", "parse", "--no-partial-parse", "--project-dir", head, "--profiles-dir", profiles]
        parse += ["--target-path", Path(scratch, "target"), "--log-path", Path(scratch, "logs")]
        check = [programs / "twin", "check", "--config", options.config, "--base", dbt.folder, "--head", head]
        runs = [(timed(parse), timed(check)) for _ in range(options.runs)]
    for column, unit in enumerate(("s", "CPU-s")):
        of_dbt, of_twin = (statistics.median(run[side][column] for run in runs) for side in (0, 1))
        print(f"dbt parse {of_dbt:.1f} {unit}, twin check {of_twin:.1f} {unit}: {of_twin / of_dbt:.2f} times")


if __name__ == "__main__":
    main()

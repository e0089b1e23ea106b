"""The cost of a whole shadow with its control, as a generated project grows.

    python benchmarks/control_scale.py [--models 200 2000]

Each size is a new process and a new workspace, with no catalog: dbt's start and parsing, the copy, both builds and
the tests. CPU-seconds count dbt's process and the shadow's server too.
"""

import argparse
import logging
import multiprocessing
import resource
import time

from projects import create_workspace, warehouse_server

from datahub_twin.api import Workspace
from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.experiment.prepared import prepare_shadow
from datahub_twin.processes import silence_telemetry
from datahub_twin.scratch import scratch_folder


def measure(config):
    """Return the seconds, and the CPU-seconds and peak megabytes of this process and of those that it started."""
    logging.basicConfig(format="[%(relativeCreated)7.0f ms] %(message)s")
    logging.getLogger("datahub_twin").setLevel(logging.INFO)
    started, imports = time.perf_counter(), time.process_time()
    with Workspace.open(config) as workspace:
        workspace.estate = Estate(Scope("postgres"), {})
        with prepare_shadow(experiment_inputs(workspace), workspace.dbt) as prepared:
            assert prepared.rebuilder.name == "replay"
            assert not prepared.control.broken
    own, others = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu = own.ru_utime + own.ru_stime - imports, others.ru_utime + others.ru_stime
    return time.perf_counter() - started, *cpu, own.ru_maxrss // 1024, others.ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, nargs="+", default=[200, 2000])
    options = parser.parse_args()
    silence_telemetry()
    costs = []
    with warehouse_server() as server, scratch_folder("benchmark") as scratch:
        for models in options.models:
            create_workspace(server, scratch / str(models), models, rows=100)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, own, others, memory, largest = pool.apply(measure, (scratch / f"{models}/twin.yml",))
            costs.append(own + others)
            print(f"{models} models: {seconds:.0f} s, {own + others:.1f} CPU-s, of which Twin's own {own:.1f}")
            print(f"  {memory} MB in Twin, and {largest} MB in the largest other process", flush=True)
    print(
        f"{options.models[-1] / options.models[0]:.0f} times the models cost {costs[-1] / costs[0]:.1f} times the CPU"
    )


if __name__ == "__main__":
    main()

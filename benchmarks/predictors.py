"""Grade today's predictors on the experiments that a workspace has stored. No fault is applied.

python benchmarks/predictors.py path/to/twin.yml [--mistakes] [--other-data other/twin.yml]
"""

import argparse
import logging
import statistics
import time
from collections import Counter, defaultdict
from pathlib import Path

from datahub_twin.api import Workspace
from datahub_twin.errors import TwinError
from datahub_twin.evidence.records import PooledGrade, Status
from datahub_twin.experiment.grading import grade
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.predict.predictors import Predictors
from datahub_twin.processes import silence_telemetry


def damage_in(config):
    """By fault, what was damaged in another workspace, which has the same SQL over other rows."""
    with Workspace.open(config) as workspace:
        return {experiment.key: set(experiment.damaged) for experiment in workspace.ledger.experiments()}


def regrade(workspace, mistakes, elsewhere):
    basis = workspace.basis()
    latest = {e.key: e for e in workspace.ledger.experiments() if e.status is Status.RAN}
    experiments = [e for e in latest.values() if not e.lapsed_by(basis)]
    print(f"{len(experiments)} experiments; {len(latest) - len(experiments)} more have lapsed and are left out")
    if not experiments:
        raise TwinError("There is nothing to grade.", "Run `twin sweep` first.")

    code = workspace.code()
    predictors, declared = Predictors(workspace.estate, code), code.declared.assets if code.declared else ()
    pooled, counts, shared, seconds = defaultdict(PooledGrade), Counter(), Counter(), []
    retried, real = Counter(), Counter()
    for experiment in experiments:
        fault = parse_fault(experiment.fault)
        started = time.process_time()
        predictions = predictors.predict(fault)
        seconds.append(time.process_time() - started)
        counts[fault.kind] += 1
        # As in a sweep, what only dbt's manifest knows is not graded.
        graded = {asset: seen for asset, seen in experiment.observed.items() if asset not in declared}
        for name, prediction in predictions.items():
            result = grade(prediction, graded)
            pooled[fault.kind, name] = pooled[fault.kind, name].plus(result)
            shared[fault.kind, name] += len(predictions["column_lineage"].victims.keys() & result.false_alarms)
            if name == "twin" and experiment.key in elsewhere:
                retried[fault.kind] += len(result.false_alarms)
                real[fault.kind] += len(elsewhere[experiment.key].intersection(result.false_alarms))
            if mistakes and name == "twin":
                for asset in result.missed:
                    print(f"missed       {fault}: {asset} ({experiment.observed[asset].outcome})")
                for asset in result.false_alarms:
                    print(f"false alarm  {fault}: {asset} ({prediction.victims[asset].path[-1].why})")

    row = "{:16}{:>7}  {:16}{:>10}{:>8}{:>7}{:>8}{:>14}{:>22}".format
    print(
        row(
            "fault",
            "faults",
            "predictor",
            "precision",
            "recall",
            "hits",
            "missed",
            "false alarms",
            "column lineage's too",
        )
    )
    for (kind, name), total in sorted(pooled.items()):
        ratios = ("-" if ratio is None else f"{ratio:.3f}" for ratio in (total.precision, total.recall))
        print(row(kind, counts[kind], name, *ratios, total.hits, total.missed, total.false_alarms, shared[kind, name]))
    for kind, count in sorted(retried.items()):
        print(f"{kind}: {real[kind]} of twin's {count} false alarms were real damage on the other data")
    median, mean = (1000 * average(seconds) for average in (statistics.median, statistics.mean))
    print(f"CPU for all three: {sum(seconds):.2f} s in all, {median:.2f} ms a fault at the median")
    print(f"  and {mean:.2f} ms on average, which includes parsing and analysing the SQL")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", type=Path, help="the workspace's twin.yml")
    parser.add_argument("--mistakes", action="store_true", help="list the twin predictor's misses and false alarms")
    parser.add_argument("--other-data", type=Path, metavar="CONFIG", help="the same estate, swept over other rows")
    arguments = parser.parse_args()
    silence_telemetry()
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        with Workspace.open(arguments.config) as workspace:
            regrade(workspace, arguments.mistakes, damage_in(arguments.other_data) if arguments.other_data else {})
    except TwinError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

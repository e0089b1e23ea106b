"""Which experiment stands for a named scenario."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from datahub_twin.evidence.records import Experiment, preference


def latest_by_scenario(experiments: Iterable[Experiment], basis: Mapping[str, str]) -> list[Experiment]:
    """For each name in order, the best run of the fault that it named last. An edited one's earlier fault is gone."""
    runs = defaultdict(list)
    for experiment in sorted(experiments, key=lambda run: run.at, reverse=True):
        if experiment.scenario:
            runs[experiment.scenario].append(experiment)
    return [
        min(
            (run for run in named if run.key == named[0].key), key=lambda run: preference(run, not run.lapsed_by(basis))
        )
        for _, named in sorted(runs.items())
    ]

"""How the time to answer for every asset and column grows with the estate.

Each source has 20 columns and a chain of four models that ends in a chart. Each column has two experiments.

Usage: python benchmarks/answers_scale.py [DATASETS ...]
"""

import gc
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from datahub_twin.answers.audit import audit
from datahub_twin.answers.impact import impact
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Target
from datahub_twin.answers.outline import outline_of
from datahub_twin.answers.why import why
from datahub_twin.estate.model import Asset, AssetKind, Column, Estate, Scope, TableEdge
from datahub_twin.evidence.records import Experiment, Noticed, Observation, Outcome, Status

COLUMNS = tuple(Column(f"c{number}", f"c{number}") for number in range(20))
MODELS = 4


def chains(datasets: int) -> list[list[str]]:
    numbers = range(datasets // (1 + MODELS))
    return [[f"raw.t{n}", *(f"layer{layer}.t{n}" for layer in range(MODELS)), f"chart:t{n}"] for n in numbers]


def estate_of(datasets: int) -> Estate:
    assets, edges = [], []
    for source, *models, chart in chains(datasets):
        assets += [Asset(source, columns=COLUMNS), Asset(chart, AssetKind.CHART)]
        assets += [Asset(model, columns=COLUMNS, materialization="view") for model in models]
        edges += list(map(TableEdge, (source, *models), (*models, chart)))
    return Estate(Scope("postgres"), {asset.name: asset for asset in assets}, tuple(edges))


def experiments(datasets: int) -> Iterator[Experiment]:
    now = datetime.now(UTC)
    for source, *below in chains(datasets):
        for column in COLUMNS:
            for kind, seen, noticed in (
                ("null_column", Observation(outcome=Outcome.CHANGED, columns=(column.name,)), Noticed.SILENT),
                ("drop_column", Observation(outcome=Outcome.FAILED), Noticed.LOUD),
            ):
                fault, observed = {"kind": kind, "asset": source, "column": column.name}, dict.fromkeys(below, seen)
                yield Experiment(fault=fault, status=Status.RAN, at=now, observed=observed, noticed=noticed)


def main() -> None:
    gc.disable()
    for datasets in map(int, sys.argv[1:] or ("1000", "10000")):
        estate, evidence = estate_of(datasets), list(experiments(datasets))
        started = time.process_time()
        knowledge = Knowledge(outline_of(estate), evidence, {})
        indexed, count = time.process_time(), 0
        for name, asset in knowledge.outline.assets.items():
            for column in (None, *asset.columns):
                impact(knowledge, Target(name, column))
                why(knowledge, Target(name, column))
                count += 1
        audit(knowledge)
        times = f"indexed in {indexed - started:.1f} s, answered in {time.process_time() - indexed:.1f} s"
        print(f"{datasets:,} datasets, {len(evidence):,} experiments, {count:,} targets: {times}")


if __name__ == "__main__":
    main()

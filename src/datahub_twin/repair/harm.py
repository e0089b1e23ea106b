"""Who an unnoticed fault hurts."""

from collections.abc import Callable
from dataclasses import dataclass

from datahub_twin.estate.model import AssetKind
from datahub_twin.evidence.records import Experiment, Noticed
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.trial import Job
from datahub_twin.names import RelationName
from datahub_twin.repair.findings import Uncaught


@dataclass(frozen=True)
class FaultToCatch:
    job: Job
    reach: int
    hurt: tuple[str, ...]
    """The consumers that it damages or puts at risk."""
    latent: frozenset[RelationName]
    """The models whose next incremental run would hide it."""
    noticed: Noticed

    def uncaught(self, why: str) -> Uncaught:
        return Uncaught(fault=self.job[0].to_json(), reach=self.reach, why=why, noticed=self.noticed)


def reach_of(experiment: Experiment) -> int:
    """How many assets and known queries a fault damages or puts at risk."""
    return len({*experiment.damaged, *experiment.at_risk}) + sum(seen.damaged for seen in experiment.queries.values())


def fault_reader(experimenter: Experimenter) -> Callable[[Experiment, Job], FaultToCatch]:
    """Where no consumer is known at all, the models that nothing reads count as such."""
    estate, graph, relations = experimenter.inputs.estate, experimenter.prepared.graph, experimenter.naming.relations
    knows_consumers = (
        bool(estate.queries)
        or any(asset.kind is not AssetKind.DATASET for asset in estate.assets.values())
        or any(not isinstance(key, RelationName) for key in graph.order())
    )

    def read(experiment: Experiment, job: Job) -> FaultToCatch:
        hurt = [*experiment.at_risk, *(f"query:{name}" for name, seen in experiment.queries.items() if seen.damaged)]
        if not (hurt or knows_consumers):
            hurt = [name for name in experiment.damaged if name in relations and not graph.below([relations[name]])]
        latent = (relations[name] for name, seen in experiment.observed.items() if seen.latent and name in relations)
        assert experiment.noticed
        return FaultToCatch(job, reach_of(experiment), tuple(hurt), frozenset(latent), experiment.noticed)

    return read

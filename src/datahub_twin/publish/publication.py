"""What the catalog should hold, going by the evidence."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from datahub_twin.config import PublishConfig
from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.evidence.records import Experiment
from datahub_twin.evidence.scenarios import latest_by_scenario
from datahub_twin.ghosts.findings import Scan
from datahub_twin.publish.assertions import scenario_assertion
from datahub_twin.publish.drills import drill_incidents
from datahub_twin.publish.entities import Entity
from datahub_twin.publish.identity import estate_id
from datahub_twin.publish.properties import Values, values_of
from datahub_twin.publish.remediation import is_about_a_feature, remediations
from datahub_twin.rank.model import Ranking


@dataclass(frozen=True)
class Publication:
    """Writing and proving both start from this. Whatever it covers but does not hold gets removed or retired."""

    values: Mapping[str, Values]
    """By dataset URN; siblings have the same."""
    names: Mapping[str, str]
    """The asset's name for each of those URNs."""
    entities: tuple[Entity, ...] = ()
    badge: bool = False
    has_scores: bool = True
    """Whether it covers the values, the assertions, the drills' incidents and the datasets' Documents."""
    has_findings: bool = False
    """Whether it covers the features' Documents and incidents. It does not if they were never checked."""
    search_filters: bool = False

    def covers(self, urn: str, estate: str) -> bool:
        return self.has_findings if is_about_a_feature(urn, estate) else self.has_scores

    def with_findings(
        self, scan: Scan | None, estate: str, takes_incidents: Callable[[str], bool], *, incidents: bool
    ) -> "Publication":
        if scan is None:
            return self
        found = remediations(scan, estate, takes_incidents, incidents=incidents)
        return replace(self, entities=(*self.entities, *found), has_findings=True)


def standing(estate: Estate, experiments: Iterable[Experiment], basis: Mapping[str, str]) -> list[Experiment]:
    """The latest run of each named scenario, where its evidence still holds."""
    return [
        experiment
        for experiment in latest_by_scenario(experiments, basis)
        if not experiment.swept
        and not experiment.lapsed_by(basis)
        and (asset := estate.assets.get(experiment.fault.get("asset", "")))
        and asset.urns
    ]


def compose(
    estate: Estate,
    ranking: Ranking,
    experiments: list[Experiment],
    config: PublishConfig,
    takes_incidents: Callable[[str], bool],
    *,
    emulated: bool = False,
) -> Publication:
    """`experiments` are the `standing` ones; `takes_incidents` answers for a type of entity."""
    identity = estate_id(estate.scope)
    values: dict[str, Values] = {}
    names: dict[str, str] = {}
    for score in ranking.assets:
        if score.kind is AssetKind.DATASET:
            values |= dict.fromkeys(score.urns, values_of(score, identity, ranking.currency, emulated=emulated))
            names |= dict.fromkeys(score.urns, score.asset)
    assertions = [scenario_assertion(estate, experiment) for experiment in experiments if config.assertions]
    # A config that is silent on incidents must not resolve those that a recipe raised for the same workspace.
    mode = config.incidents if "incidents" in config.model_fields_set else None
    incidents = drill_incidents(estate, experiments, mode, takes_incidents)
    return Publication(values, names, (*assertions, *incidents), config.badge, search_filters=config.search_filters)

"""The incidents for the damage that named scenarios really did."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from datahub_twin.estate.model import Asset, AssetKind, Estate
from datahub_twin.evidence.records import Experiment, Observation, Outcome
from datahub_twin.markdown import code
from datahub_twin.phrases import and_more
from datahub_twin.publish.assertions import fault_text
from datahub_twin.publish.identity import estate_id, own_urn, type_of
from datahub_twin.publish.incidents import Incident
from datahub_twin.rank.findings import CATALOG_PREDICTOR

_ALWAYS_TAKE_INCIDENTS = (AssetKind.DATASET, AssetKind.CHART, AssetKind.DASHBOARD, AssetKind.JOB)
_MOST_LINES = 20
_LONGEST_TEXT = 500
_PREAMBLE = "This was a drill. Twin broke a disposable copy of the warehouse; the real data was not touched."


def drill_urn(estate: str, asset: str) -> str:
    return own_urn("incident", estate, "drill", asset)


def drill_incidents(
    estate: Estate, experiments: Iterable[Experiment], mode: str | None, takes_incidents: Callable[[str], bool]
) -> list[Incident]:
    """One incident for each damaged asset. With no `mode`, those raised earlier are kept and none is added."""
    damage: dict[str, list[tuple[Experiment, str]]] = defaultdict(list)
    for experiment in experiments:
        for name in experiment.damaged:
            asset = estate.assets.get(name)
            if asset and asset.urns and name != experiment.asset:
                able = asset.kind in _ALWAYS_TAKE_INCIDENTS or takes_incidents(type_of(asset.urns[0]))
                damage[name if able else experiment.asset].append((experiment, name))
    return [
        _incident(estate, estate.assets[name], hits, optional=mode is None)
        for name, hits in sorted(damage.items())
        if mode in (None, "observed") or (mode == "missed" and any(_was_missed(*hit) for hit in hits))
    ]


def _incident(estate: Estate, asset: Asset, hits: Sequence[tuple[Experiment, str]], *, optional: bool) -> Incident:
    lines = [_line(*hit) for hit in hits[:_MOST_LINES]]
    if more := and_more(len(hits), _MOST_LINES):
        lines.append(f"- {more}")
    victims = ", ".join(dict.fromkeys(victim for _, victim in hits))
    return Incident(
        drill_urn(estate_id(estate.scope), asset.name),
        asset.urns,
        "Twin drill",
        f"Drill on a copy: a fault upstream damaged {victims[:_LONGEST_TEXT]}",
        "\n".join([_PREAMBLE, "", *lines]),
        optional=optional,
    )


def _was_missed(experiment: Experiment, victim: str) -> bool:
    grade = experiment.grades.get(CATALOG_PREDICTOR)
    return grade is not None and victim in grade.missed


def _line(experiment: Experiment, victim: str) -> str:
    cause = f"Scenario {code(experiment.scenario or '')} ({code(fault_text(experiment))}), on {experiment.rows_words}"
    missed = " The catalog's column lineage did not predict this." if _was_missed(experiment, victim) else ""
    return f"- {cause}: {code(victim)} {_what_happened(experiment.observed[victim])}.{missed}"


def _what_happened(observation: Observation) -> str:
    if observation.outcome is Outcome.FAILED:
        return f"failed with {code(observation.error)}" if observation.error else "failed"
    if observation.outcome is Outcome.BLOCKED:
        return "could not be rebuilt, because an input failed"
    rows = " from {} to {} rows".format(*observation.rows) if observation.rows else ""
    return f"changed{rows}" + (f" in {code(', '.join(observation.columns))}" if observation.columns else "")

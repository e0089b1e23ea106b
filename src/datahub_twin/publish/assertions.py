"""One custom assertion for each scenario: the catalog predicted the damage."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from datahub.metadata import schema_classes as models

from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import EMULATED, Experiment, Outcome, RowKind, Status
from datahub_twin.experiment.generated import NOT_INDEPENDENT
from datahub_twin.hashing import digest
from datahub_twin.phrases import listed
from datahub_twin.publish.gateway import Aspects, is_removed
from datahub_twin.publish.identity import estate_id, own_urn
from datahub_twin.rank.findings import CATALOG_PREDICTOR

BREAKER_WARNING = (
    "DataHub's assertion circuit breaker takes a drill for a test of the real data: a failure stops the pipelines "
    "that ask it about that dataset, and a success lets them run when no real test has. "
    "Set publish.assertions to false unless no pipeline uses it."
)
_MOST_NAMES = 50


@dataclass(frozen=True)
class Assertion:
    urn: str
    dataset: str
    scenario: str
    description: str
    fault: str
    ran_at: int
    """In milliseconds. With the run id it makes a run that is sent twice count once."""
    verdict: str
    details: tuple[tuple[str, str], ...]
    optional: bool = False

    @property
    def label(self) -> str:
        return f"assertion for scenario {self.scenario}"

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.dataset,)

    def changes(self, stored: Aspects, present: Collection[str], *, complete: bool) -> list[Any]:
        info = models.AssertionInfoClass(
            "CUSTOM",
            customAssertion=models.CustomAssertionInfoClass("Twin drill", self.dataset, logic=self.fault),
            description=self.description,
            source=models.AssertionSourceClass("EXTERNAL"),
        )
        run = models.AssertionRunEventClass(
            timestampMillis=self.ran_at,
            runId=f"twin-{digest(self.urn, self.ran_at)}",
            asserteeUrn=self.dataset,
            status="COMPLETE",
            assertionUrn=self.urn,
            result=models.AssertionResultClass(self.verdict, nativeResults=dict(self.details)),
        )
        aspects: list[Any] = []
        if complete or _meaning(stored.get(info.ASPECT_NAME)) != _meaning(info):
            aspects.append(info)
        if complete or is_removed(stored):
            aspects.append(models.StatusClass(removed=False))
        if complete or _outcome(stored.get(run.ASPECT_NAME)) != _outcome(run):
            aspects.append(run)
        return aspects


def assertion_urn(estate: str, scenario: str) -> str:
    return own_urn("assertion", estate, "scenario", scenario)


def scenario_assertion(estate: Estate, experiment: Experiment) -> Assertion:
    name = experiment.scenario or ""
    # Siblings show each other's assertions, so one is enough; the warehouse's outlives a dbt project.
    dataset = min(estate.assets[experiment.asset].urns, key=lambda urn: ("dataPlatform:dbt," in urn, urn))
    return Assertion(
        assertion_urn(estate_id(estate.scope), name),
        dataset,
        name,
        f"The catalog predicted the damage (drill on {where_text(experiment)}): {experiment.title or name}",
        fault_text(experiment),
        int(experiment.at.timestamp() * 1000),
        _verdict(experiment),
        tuple(_details(experiment).items()),
    )


def fault_text(experiment: Experiment) -> str:
    rest = [f"{key}={value}" for key, value in experiment.fault.items() if key not in ("kind", "asset")]
    return " ".join([str(experiment.fault["kind"]), experiment.asset, *rest])


def where_text(experiment: Experiment) -> str:
    return "a copy" if experiment.rows is RowKind.FULL else experiment.rows_words


def _verdict(experiment: Experiment) -> str:
    grade = experiment.grades.get(CATALOG_PREDICTOR)
    seen = [name for name, found in experiment.observed.items() if found.outcome is not Outcome.UNOBSERVED]
    if experiment.status is not Status.RAN or grade is None or not set(seen) - {experiment.asset}:
        # Nothing was checked, which is no success.
        return "INIT"
    if grade.missed:
        return "FAILURE"
    # Real rows may damage what generated ones did not, and the catalog would then have missed it.
    return "INIT" if set(experiment.not_shown) - set(grade.not_shown) else "SUCCESS"


def _details(experiment: Experiment) -> dict[str, str]:
    details = {
        "scenario": experiment.scenario,
        "status": experiment.status,
        "detail": experiment.detail,
        "damaged": len(experiment.damaged),
        "noticed": experiment.noticed,
        "rows": experiment.rows,
        "warehouse": EMULATED if EMULATED in experiment.copied else None,
        "not_shown": listed(experiment.not_shown, _MOST_NAMES),
        "note": NOT_INDEPENDENT if experiment.rows is RowKind.GENERATED else None,
    }
    if grade := experiment.grades.get(CATALOG_PREDICTOR):
        details |= {
            "missed": listed(grade.missed, _MOST_NAMES),
            "false_alarms": listed(grade.false_alarms, _MOST_NAMES),
        }
    ratios = {
        f"{predictor}_{ratio}": getattr(grade, ratio)
        for predictor, grade in sorted(experiment.grades.items())
        for ratio in ("precision", "recall")
    }
    return {key: str(value) for key, value in {**details, **ratios}.items() if value not in (None, "")}


def _meaning(info: models.AssertionInfoClass | None) -> object:
    """Only the fields that Twin sets, since the server fills in others."""
    custom = info.customAssertion if info else None
    return info and custom and (info.type, info.description, custom.type, custom.entity, custom.logic)


def _outcome(run: models.AssertionRunEventClass | None) -> object:
    return run and run.result and (run.timestampMillis, run.asserteeUrn, run.result.type, run.result.nativeResults)

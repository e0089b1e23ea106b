"""The experiments as a report lists them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from sys import intern
from typing import Any

from datahub_twin.answers.outline import Outline
from datahub_twin.answers.tried import is_all_seen
from datahub_twin.evidence.ledger import EXPERIMENT, EXPERIMENT_ERROR, Entry, Ledger
from datahub_twin.evidence.records import Experiment, Noticed, Outcome, RowKind, Status
from datahub_twin.faults.base import ColumnFault
from datahub_twin.faults.kinds import KINDS
from datahub_twin.hashing import digest
from datahub_twin.phrases import listed
from datahub_twin.rank.findings import CATALOG_PREDICTOR

_KEY_LENGTH = 12
WHOLE_TABLE_KINDS = tuple(kind for kind, fault in KINDS.items() if not issubclass(fault, ColumnFault))


@dataclass(frozen=True, slots=True)
class Result:
    """One experiment without its observations, so that all of them fit in memory."""

    key: str
    kind: str
    asset: str
    column: str | None
    """None for a fault of the whole table."""
    parameters: str
    title: str | None
    at: datetime
    seconds: float
    verdict: str
    """`loud`, `caught`, `silent`, `unknown`, `harmless`, `not_shown`, `unobserved`, `not_applicable` or `error`."""
    detail: str | None
    damaged: int
    at_risk: tuple[str, ...]
    caught_by: tuple[str, ...]
    missed: tuple[str, ...]
    """By the catalog's column lineage."""
    grades: Mapping[str, tuple[int, int, int]]
    """Each predictor's hits, misses and false alarms."""
    copied: tuple[str, ...]
    """How the shadow was less than a full copy."""
    lapsed_by: tuple[str, ...]
    is_newer: bool
    """It ran after the stored ranking was made."""
    also_faulted: tuple[str, ...] = ()
    """The tables that stalled with the asset."""
    default_share_key: str | None = None
    """If the fault names a share of the rows, the key of the same fault without one."""

    @property
    def rows(self) -> RowKind:
        return RowKind.of(self.copied)

    @property
    def label(self) -> str:
        target = ".".join(filter(None, (self.asset, self.column)))
        return f"{self.kind} {target}" + (f" ({self.parameters})" if self.parameters else "")


def key_of(fault: Mapping[str, Any]) -> str:
    """What names an experiment in the page's address. It stays the same from one report to the next."""
    return digest(fault)[:_KEY_LENGTH]


def read_results(
    ledger: Ledger, through: int, basis: Mapping[str, str], outline: Outline
) -> Iterator[tuple[Result, Experiment]]:
    """The best result of each fault, then the faults whose last try could not be carried out."""

    def lapsed_by(entry: Entry, experiment: Experiment) -> tuple[str, ...]:
        # What ran after the ranking may rest on definitions that are newer than the stored ones.
        return () if entry.id > through else tuple(map(intern, experiment.lapsed_by(basis)))

    for entry, experiment in ledger.best(lambda *found: not lapsed_by(*found)):
        key, is_newer = entry.key[:_KEY_LENGTH], entry.id > through
        yield _result(key, experiment, outline, lapsed_by(entry, experiment), is_newer), experiment
    errors = {}
    for entry in ledger.current(EXPERIMENT_ERROR):
        if (result := ledger.latest(EXPERIMENT, entry.key)) is None or result.id < entry.id:
            errors[entry.key[:_KEY_LENGTH]] = entry
    for key, entry in errors.items():
        experiment = Experiment.model_validate(entry.body)
        yield _result(f"{key}-error", experiment, outline, (), False), experiment


def _result(key: str, experiment: Experiment, outline: Outline, lapsed_by: tuple[str, ...], is_newer: bool) -> Result:
    rest = dict(experiment.fault)
    kind, asset = rest.pop("kind"), rest.pop("asset")
    # A freeze names a column too, but only to choose its rows.
    column = None if kind in WHOLE_TABLE_KINDS else rest.pop("column", None)
    catalog = experiment.grades.get(CATALOG_PREDICTOR)
    return Result(
        key=key,
        kind=intern(kind),
        asset=intern(asset),
        column=column,
        parameters=", ".join(f"{name}={value}" for name, value in rest.items()),
        title=experiment.title,
        at=experiment.at,
        seconds=experiment.seconds,
        verdict=_verdict(experiment, outline),
        detail=experiment.detail or _not_run(experiment) or _not_shown(experiment),
        damaged=len(experiment.damaged),
        at_risk=tuple(map(intern, experiment.at_risk)),
        caught_by=tuple(map(intern, experiment.caught_by + experiment.warned_by)),
        missed=tuple(map(intern, catalog.missed)) if catalog else (),
        grades={intern(p): (len(g.hits), len(g.missed), len(g.false_alarms)) for p, g in experiment.grades.items()},
        copied=experiment.copied,
        lapsed_by=lapsed_by,
        is_newer=is_newer,
        also_faulted=experiment.also_faulted,
        default_share_key=_default_share_key(experiment.fault),
    )


def _default_share_key(fault: Mapping[str, Any]) -> str | None:
    return key_of({name: value for name, value in fault.items() if name != "share"}) if "share" in fault else None


def _not_run(experiment: Experiment) -> str | None:
    if not experiment.not_run or experiment.noticed in (Noticed.LOUD, Noticed.CAUGHT):
        return None
    return "not run: " + listed(experiment.not_run.items(), 3, lambda each: "{} ({})".format(*each))


def _not_shown(experiment: Experiment) -> str | None:
    return f"not shown: {listed(experiment.not_shown)}" if experiment.not_shown else None


def _verdict(experiment: Experiment, outline: Outline) -> str:
    if experiment.status is not Status.RAN:
        return experiment.status.value
    if experiment.noticed:
        return experiment.noticed.value
    if experiment.not_shown:
        return "not_shown"
    # No damage is no news where nothing below the fault could be seen, or a reader of it could not be run.
    outcomes = {observation.outcome for observation in experiment.observed.values()}
    is_open = outcomes == {Outcome.UNOBSERVED} or experiment.not_run or not is_all_seen(experiment, outline)
    return "unobserved" if is_open else "harmless"

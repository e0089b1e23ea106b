"""One experiment, cut down to what the answers need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple

from datahub_twin.answers.model import QUERY, Grounds, Target, Threat
from datahub_twin.answers.outline import Outline
from datahub_twin.estate.model import AssetKind
from datahub_twin.evidence.records import Experiment, Noticed, Observation, Outcome, Reason, RowKind, Status
from datahub_twin.faults.base import ColumnFault
from datahub_twin.faults.kinds import KINDS
from datahub_twin.graphs import reachable


class Damage(NamedTuple):
    """An `Observation` of a victim in a tenth of the memory, since the evidence may hold millions."""

    outcome: Outcome
    columns: tuple[str, ...]
    rows: tuple[int, int] | None
    error: str | None
    via: tuple[str, ...]
    latent: bool

    @classmethod
    def of(cls, seen: Observation) -> "Damage":
        error = seen.error and intern(seen.error)
        return cls(seen.outcome, _shared(seen.columns), seen.rows, error, _shared(seen.via), seen.latent)


@lru_cache(maxsize=100_000)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for all that are equal."""
    return tuple(map(intern, names))


@dataclass(frozen=True, slots=True)
class Tried:
    fault: dict[str, Any]
    target: Target
    has_run: bool
    """False if the fault could change nothing."""
    rows: RowKind
    at: datetime
    noticed: Noticed | None = None
    damaged: Mapping[str, Damage] = field(default_factory=dict)
    unseen: Mapping[str, str] = field(default_factory=dict)
    """The assets and queries that the fault may have reached, and that Twin could not judge; and why."""
    inlined: tuple[str, ...] = ()
    """The inlined models that it may have reached. Their SQL was run within each of their readers."""
    at_risk: tuple[str, ...] = ()
    unharmed_queries: frozenset[str] = frozenset()
    expected_in_vain: tuple[str, ...] = ()
    """The assets to which the SQL may carry the fault, and that stayed as they were."""
    caught_by: tuple[str, ...] = ()
    """With the tests that only warn."""
    not_run: tuple[str, ...] = ()
    lapsed_by: tuple[str, ...] = ()
    also_faulted: tuple[str, ...] = ()

    @classmethod
    def without_victims(cls, asset: str, rows: RowKind, at: datetime) -> "Tried":
        return cls({"kind": "drop_relation", "asset": asset}, Target(asset), True, rows, at)

    @property
    def faulted(self) -> tuple[str, ...]:
        """The tables to which the fault was applied."""
        return self.target.asset, *self.also_faulted

    def threat(self, basis: Grounds = Grounds.TESTED, outcome: Outcome | None = None) -> Threat:
        # Where only a consumer that Twin cannot run may be hit, nothing is known to be damaged.
        noticed = self.noticed or (Noticed.UNKNOWN if self.unseen else None)
        return Threat.model_construct(
            fault=self.fault,
            noticed=noticed,
            basis=basis,
            rows=self.rows,
            outcome=outcome,
            victims=len(self.damaged),
            consumers=len(self.at_risk),
            caught_by=self.caught_by,
        )


def tried_from(
    experiment: Experiment, outline: Outline, basis: Mapping[str, str], spelt: Callable[[str, str], str]
) -> Tried:
    """`spelt` gives the catalog's spelling of an asset's column."""
    asset, queries = experiment.asset, {QUERY + name: seen for name, seen in experiment.queries.items()}
    # A freeze names a column too, but only to choose its rows.
    hits_a_column = issubclass(KINDS[experiment.fault["kind"]], ColumnFault)
    damaged = {intern(name): Damage.of(seen) for name, seen in (experiment.observed | queries).items() if seen.damaged}
    unseen = _unseen(experiment, outline, [asset, *experiment.also_faulted, *damaged])
    grade = experiment.grades.get("twin")
    return Tried(
        fault=experiment.fault,
        target=Target(asset, spelt(asset, experiment.fault["column"]) if hits_a_column else None),
        has_run=experiment.status is Status.RAN,
        rows=experiment.rows,
        at=experiment.at,
        noticed=experiment.noticed,
        damaged=damaged,
        unseen={name: why for name, why in unseen.items() if not outline.asset(name).is_inlined},
        inlined=tuple(name for name in unseen if outline.asset(name).is_inlined),
        at_risk=_shared(experiment.at_risk),
        unharmed_queries=frozenset(n for n, seen in experiment.queries.items() if seen.outcome is Outcome.UNCHANGED),
        expected_in_vain=_shared(grade.false_alarms) if grade else (),
        caught_by=tuple(sorted({*experiment.caught_by, *experiment.warned_by})),
        not_run=tuple(experiment.not_run),
        lapsed_by=tuple(experiment.lapsed_by(basis)),
        also_faulted=experiment.also_faulted,
    )


def is_all_seen(experiment: Experiment, outline: Outline) -> bool:
    """For one without damage: whether Twin could judge all that the fault may have reached."""
    unseen = _unseen(experiment, outline, [experiment.asset, *experiment.also_faulted])
    return all(outline.asset(name).is_inlined for name in unseen)


def _unseen(experiment: Experiment, outline: Outline, hit: list[str]) -> dict[str, str]:
    """The unobserved assets that read what was `hit`, directly or through each other, or whose inputs are not known.

    An experiment lists all that lies below its fault, also a chart without SQL whose only input stayed as it was.
    """
    observed = experiment.observed
    unobserved = {name: seen for name, seen in observed.items() if not seen.damaged and seen.reason}
    if experiment.rows is RowKind.GENERATED:
        # There, an empty asset to which the SQL may carry the fault is `not_shown`.
        unobserved = {name: seen for name, seen in unobserved.items() if seen.reason is not Reason.EMPTY}

    def is_reached_anyway(name: str) -> bool:
        if unobserved[name].reason is Reason.NOT_SHOWN or name in experiment.not_run:
            return True
        return not any(read in observed or read == experiment.asset for read in outline.inputs.get(name, ()))

    def unobserved_readers(name: str) -> list[str]:
        return [reader for reader in outline.asset(name).readers if reader in unobserved]

    reached = reachable((*hit, *filter(is_reached_anyway, unobserved)), unobserved_readers)
    return {
        name: unobserved[name].detail or f"it is {unobserved[name].reason}"
        for name in sorted(reached)
        if name in unobserved
    }


def is_consumer(outline: Outline, name: str) -> bool:
    return name.startswith(QUERY) or outline.asset(name).kind is not AssetKind.DATASET

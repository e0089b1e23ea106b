"""A ranking. It holds no clock time, so equal inputs give equal bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pydantic import Field

from datahub_twin.estate.model import AssetKind
from datahub_twin.evidence.records import Record, RowKind

PARTS = ("blast", "exposure", "recovery", "concentration", "blindness")
"""The keys of `Score.parts`, in order."""


class Basis(StrEnum):
    MEASURED = "measured"
    """It rests on experiments, or on counted queries."""
    PARTLY_MEASURED = "partly_measured"
    """Experiments cover some of the asset, and inference stands for the rest."""
    INFERRED = "inferred"
    """It rests on what the catalog says."""
    UNKNOWN = "unknown"
    """The catalog has no data for it, so the value is a stand-in."""


class Verification(StrEnum):
    TESTED = "tested"
    """A fault was applied to the asset or reached it, and that evidence still holds."""
    INFERRED = "inferred"
    """No fault was applied to it or reached it."""
    LAPSED = "lapsed"
    """It was tested, but definitions have changed since."""


class ConfidenceState(StrEnum):
    HIGH = "high"
    PARTIAL = "partial"
    LOW = "low"
    CONTRADICTED = "contradicted"
    """An experiment found damage that the catalog's column lineage did not predict."""


# Six of these belong to each score, and a pydantic model takes several times the room.
@dataclass(frozen=True, slots=True)
class Part:
    """One of the five parts of fragility."""

    value: float
    """From 0 to 1; higher is more fragile."""
    basis: Basis
    why: str
    """One sentence."""
    inputs: Mapping[str, int | float | str | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Confidence:
    """How far the catalog's context for an asset can be trusted."""

    value: float
    """From 0 to 1: the mean of `facets`."""
    state: ConfidenceState
    evidence: str
    """What is known and what is lacking, in one line."""
    facets: dict[str, float] = field(default_factory=dict)


class Score(Record):
    asset: str
    kind: AssetKind
    urns: tuple[str, ...]
    rank: int
    """From 1, the most fragile. No two assets share one."""
    fragility: float
    """From 0 to 100."""
    resilience: float
    """100 less the fragility."""
    blast_radius: int
    """How many other assets, of any kind, a fault here can damage."""
    blast_cost: float
    """What one such incident costs under the cost model, in `Ranking.currency`."""
    bus_factor: int | None
    """How many active people own it; None where the catalog records no ownership at all."""
    single_point_of_failure: bool
    parts: dict[str, Part]
    confidence: Confidence
    verification: Verification
    experiments: int = 0
    """How many faults were applied to it, counting only evidence that still holds."""
    silent_share: float | None = None
    """Of those that did damage, the share that no build and no test noticed."""
    catalog_precision: float | None = None
    """Of the catalog's column lineage, over those faults."""
    catalog_recall: float | None = None
    rows: tuple[RowKind, ...] = ()
    """The kinds of rows on which it was tested."""
    fragility_if_used: float | None = None
    """Set only for a dataset that damages nothing and is not read, whose fragility is 0: what it would be otherwise."""

    @property
    def stake(self) -> float:
        """What an experiment on it may be worth. One on a table that looks unused may find a reader."""
        return self.fragility if self.fragility_if_used is None else self.fragility_if_used


class Ranking(Record):
    """`Ranking.model_validate(ranking.to_json())` gives it back."""

    fingerprint: str
    assets: tuple[Score, ...]
    """In order of rank."""
    notes: tuple[str, ...] = ()
    """What the scores could not take into account."""
    weights: dict[str, float] = Field(default_factory=dict)
    """Each part's weight. They add up to 1."""
    currency: str = "USD"
    has_cost_rates: bool = False
    """Whether the config sets any rate. If not, `blast_cost` rests on placeholders, and people are not shown it."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

"""The structured properties that Twin puts on a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from datahub_twin import __version__
from datahub_twin.rank.model import PARTS, Basis, Score

Value = float | str
Values = Mapping[str, Value]
"""By property name, without the `twin.` before it."""

SCORED_AT = "scored_at"
ESTATE = "estate"
_URN_PREFIX = "urn:li:structuredProperty:twin."
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Property:
    name: str
    type: Literal["number", "string"]
    title: str
    description: str
    shown: Literal["summary", "filter", "hidden"] | None = None

    @property
    def may_be_filter(self) -> bool:
        """Whether `publish.search_filters` makes it a filter on DataHub's search page."""
        return self.type == "string" and self.shown in ("summary", "filter")


_PART_QUESTIONS = {
    "blast": "What share of the estate does a fault here damage?",
    "exposure": "What share of the queries hit this dataset or its victims?",
    "recovery": "How hard is it to rebuild or restore?",
    "concentration": "How few active people own it and its victims?",
    "blindness": "How likely is a consumer to notice a fault before a test does?",
}

PROPERTIES = (
    Property("fragility_score", "number", "Fragility", "From 0 to 100: a weighted sum of five parts.", "summary"),
    Property("resilience_score", "number", "Resilience", "100 less the fragility."),
    Property("rank", "number", "Fragility rank", "1 is the most fragile asset of its estate."),
    Property("blast_radius", "number", "Blast radius", "How many other assets a fault here can damage.", "summary"),
    Property("blast_radius_cost", "number", "Blast-radius cost", "One incident's cost under the configured model."),
    Property("bus_factor", "number", "Bus factor", "How many active people own it. Absent where that is unknown."),
    Property("single_point_of_failure", "string", "Single point of failure", "true or false.", "filter"),
    *(
        Property(f"fragility_{part}", "number", f"Fragility: {part}", f"From 0 to 1. {_PART_QUESTIONS[part]}")
        for part in PARTS
    ),
    Property("context_confidence", "number", "Context confidence", "From 0 to 1: how far to trust this metadata."),
    Property("context_state", "string", "Context state", "high, partial, low or contradicted.", "filter"),
    Property("context_evidence", "string", "Context evidence", "What the context confidence rests on."),
    Property("verification", "string", "Verification", "tested, inferred or lapsed.", "summary"),
    Property("silent_share", "number", "Silent share", "Of the faults here that did damage, the share unnoticed."),
    Property("catalog_precision", "number", "Lineage precision", "The share of predicted damage that happened."),
    Property("catalog_recall", "number", "Lineage recall", "The share of real damage that column lineage predicted."),
    Property(SCORED_AT, "string", "Scored at", "When one of this dataset's Twin values last changed, in UTC."),
    Property("provenance", "string", "Provenance", "Which parts were measured, and which inferred."),
    Property(ESTATE, "string", "Estate", "The id of the estate that it was scored in.", "hidden"),
)
_NAMES = {_URN_PREFIX + known.name: known.name for known in PROPERTIES}


def property_urn(name: str) -> str:
    return _URN_PREFIX + name


def own_values(assigned: Mapping[str, list[Value]]) -> dict[str, Value]:
    """Pick Twin's values out of all of a dataset's, which are keyed by property URN."""
    return {
        _NAMES[urn]: values[0] if len(values) == 1 else str(values) for urn, values in assigned.items() if urn in _NAMES
    }


def values_of(score: Score, estate: str, currency: str, *, emulated: bool = False) -> dict[str, Value]:
    """A dataset's values, but for `scored_at`. None holds a time or a fingerprint, so an unmoved score writes none."""
    values = {
        "fragility_score": score.fragility,
        "resilience_score": score.resilience,
        "rank": score.rank,
        "blast_radius": score.blast_radius,
        "blast_radius_cost": score.blast_cost,
        "bus_factor": score.bus_factor,
        "single_point_of_failure": "true" if score.single_point_of_failure else "false",
        **{f"fragility_{name}": score.parts[name].value for name in PARTS},
        "context_confidence": score.confidence.value,
        "context_state": score.confidence.state.value,
        "context_evidence": score.confidence.evidence,
        "verification": score.verification.value,
        "silent_share": score.silent_share,
        "catalog_precision": score.catalog_precision,
        "catalog_recall": score.catalog_recall,
        "provenance": _provenance(score, currency, emulated),
        ESTATE: estate,
    }
    return {
        name: value[:_LONGEST_TEXT] if isinstance(value, str) else float(value)
        for name, value in values.items()
        if value is not None and value != ""
    }


def _provenance(score: Score, currency: str, emulated: bool) -> str:
    by_basis = {basis: [name for name in PARTS if score.parts[name].basis is basis] for basis in Basis}
    parts = [f"{basis}: {', '.join(names)}" for basis, names in by_basis.items() if names]
    parts.append(f"experiments: {score.experiments}")
    if score.rows:
        parts.append(f"rows: {', '.join(score.rows)}")
    if emulated:
        parts.append("warehouse: emulated")
    return "; ".join([f"datahub-twin {__version__}", *parts, f"cost in {currency}"])

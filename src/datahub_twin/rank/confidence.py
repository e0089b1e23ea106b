"""Context confidence: how much the catalog knows about an asset, and whether experiments bore it out."""

from operator import attrgetter

from datahub_twin.estate.model import Asset, AssetKind, Estate
from datahub_twin.evidence.records import RowKind
from datahub_twin.phrases import counted
from datahub_twin.rank.concentration import people
from datahub_twin.rank.exposure import Exposure
from datahub_twin.rank.findings import Findings, GradeCounts
from datahub_twin.rank.markers import Marks
from datahub_twin.rank.model import Confidence, ConfidenceState, Verification
from datahub_twin.rank.recovery import is_derived

_HIGH, _PARTIAL = 0.75, 0.4

Facet = tuple[float, str]
"""A value from 0 to 1, and the words for it."""


class ConfidenceScorer:
    def __init__(self, estate: Estate, findings: Findings, exposure: Exposure) -> None:
        self._findings = findings
        self._exposure = exposure
        self._column_inputs = set(map(attrgetter("downstream"), estate.column_edges))
        self._inputs = {edge.downstream for edge in estate.table_edges}
        self._outputs = {edge.upstream for edge in estate.table_edges}
        self._dangling = {name for edge in estate.dangling for name in (edge.upstream, edge.downstream)}

    def confidence(self, asset: Asset, marks: Marks) -> Confidence:
        counts = self._counts(asset.name)
        graded = counts.hits + counts.missed + counts.false_alarms
        accuracy = counts.hits / graded if graded else 1.0
        lineage, words = self._lineage(asset)
        facets = {
            "lineage": (lineage * accuracy, words),
            "schema": _schema(asset),
            "operations": _operations(asset, marks),
            "ownership": _ownership(asset),
            "usage": self._usage(asset.name),
            "verification": self._verification(asset.name, counts, accuracy),
        }
        known = {name: facet for name, facet in facets.items() if facet}
        value = round(sum([facet[0] for facet in known.values()]) / len(known), 4)
        return Confidence(
            value=value,
            state=_state(value, counts),
            evidence="; ".join([facet[1] for facet in known.values()]),
            facets={name: round(facet[0], 4) for name, facet in known.items()},
        )

    def _counts(self, name: str) -> GradeCounts:
        """The catalog's grades for the asset, both where it was faulted and where it was a victim."""
        faulted = self._findings.faulted.get(name)
        one = faulted.catalog if faulted else GradeCounts()
        other = self._findings.as_victim.get(name) or GradeCounts()
        return GradeCounts(one.hits + other.hits, one.missed + other.missed, one.false_alarms + other.false_alarms)

    def _lineage(self, asset: Asset) -> Facet:
        name = asset.name
        if name in self._inputs and name in self._column_inputs:
            value, words = 1.0, "column lineage"
        elif name in self._inputs:
            value, words = (0.5, "table lineage only") if asset.kind is AssetKind.DATASET else (1.0, "inputs known")
        elif is_derived(asset):
            value, words = 0.0, "derived, but no input is known"
        else:
            value, words = (1.0, "a source with known readers") if name in self._outputs else (0.5, "no lineage")
        return (value * 0.75, f"{words}, with dangling edges") if name in self._dangling else (value, words)

    def _usage(self, name: str) -> Facet:
        if name in self._exposure.counted:
            return 1.0, "usage counted"
        return (0.5, "queries known, but not counted") if name in self._exposure.saved else (0.0, "usage unknown")

    def _verification(self, name: str, counts: GradeCounts, accuracy: float) -> Facet:
        verification = self._findings.verification(name)
        wrong = counts.missed + counts.false_alarms
        rows = self._findings.rows_of(name)
        on = f" on {' and '.join(kind.words for kind in rows)}" if set(rows) - {RowKind.FULL} else ""
        if wrong:
            hits, misses = counted(counts.hits, "hit"), counted(counts.missed, "miss", "misses")
            words = f"the catalog had {hits}, {misses}, {counted(counts.false_alarms, 'false alarm')}{on}"
            # One miss is enough: what was checked and found wanting must not look better than what was not checked.
            return 0.0 if counts.missed else accuracy, words
        if verification is Verification.TESTED:
            return 1.0, f"tested{on}, and no prediction was wrong"
        return 0.0, "its evidence has lapsed" if verification is Verification.LAPSED else "not tested"


def _schema(asset: Asset) -> Facet | None:
    if asset.kind is not AssetKind.DATASET:
        return None
    if not asset.columns:
        return 0.0, "no schema"
    typed = len([column for column in asset.columns if column.native_type])
    return 0.5 + 0.5 * typed / len(asset.columns), f"{typed} of {len(asset.columns)} columns typed"


def _operations(asset: Asset, marks: Marks) -> Facet:
    known = {"tier": marks.tier is not None}
    if asset.kind is AssetKind.DATASET:
        known |= {"tests": bool(asset.assertions), "materialization": bool(asset.materialization)}
    lacking = [name for name, present in known.items() if not present]
    words = f"no {' or '.join(lacking)}" if lacking else f"{', '.join(known)} known"
    return 1 - len(lacking) / len(known), words


def _ownership(asset: Asset) -> Facet:
    if not asset.owners:
        return 0.0, "no owner recorded"
    return (1.0, "owned") if people(asset.owners) else (0.0, "no active owner")


def _state(value: float, counts: GradeCounts) -> ConfidenceState:
    if counts.missed:
        return ConfidenceState.CONTRADICTED
    if value >= _HIGH:
        return ConfidenceState.HIGH
    return ConfidenceState.PARTIAL if value >= _PARTIAL else ConfidenceState.LOW

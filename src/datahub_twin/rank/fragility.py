"""Scores every asset of an estate, and puts the most fragile first."""

import gc
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from datahub_twin.config import RankConfig
from datahub_twin.estate.model import Asset, AssetKind, Estate
from datahub_twin.evidence.records import Noticed, RowKind, ratio
from datahub_twin.phrases import counted
from datahub_twin.rank.blast import Blasts
from datahub_twin.rank.blindness import Blindness
from datahub_twin.rank.concentration import Concentration
from datahub_twin.rank.confidence import ConfidenceScorer
from datahub_twin.rank.cost import Cost
from datahub_twin.rank.exposure import Exposure
from datahub_twin.rank.findings import Findings, GradeCounts
from datahub_twin.rank.markers import marks_of
from datahub_twin.rank.model import PARTS, Part, Ranking, Score
from datahub_twin.rank.recovery import UNRECOVERABLE, recovery, single_points_among


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Ranking makes many objects and little garbage, and each full collection would walk the whole estate."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_garbage_collection_paused()
def rank_estate(
    estate: Estate,
    config: RankConfig | None = None,
    findings: Findings | None = None,
    query_counts: Mapping[str, int] | None = None,
) -> Ranking:
    """Rank on the catalog alone, or with what experiments found and the warehouse's query counts by asset."""
    config = config or RankConfig()
    scorer = _Scorer(estate, config, findings or Findings(), query_counts or {})
    drafts = sorted(map(scorer.draft, estate.assets.values()), key=_Draft.place)
    unrecoverable = (d for d in drafts if d.radius and d.parts["recovery"].value == UNRECOVERABLE)
    single_points, note = single_points_among({d.asset.name: d.reach for d in unrecoverable}, config.critical_share)
    return Ranking(
        fingerprint=estate.fingerprint,
        assets=tuple(scorer.score(draft, rank, single_points) for rank, draft in enumerate(drafts, 1)),
        notes=(*scorer.notes(), *filter(None, [note])),
        weights={name: round(weight, 6) for name, weight in scorer.weights.items()},
        currency=config.cost.currency,
        has_cost_rates=bool(config.cost.model_fields_set - {"currency"}),
    )


class _Draft(NamedTuple):
    """What is known of an asset before its place is."""

    asset: Asset
    fragility: float
    parts: dict[str, Part]
    radius: int
    cost: float
    bus_factor: int | None
    reach: float
    """The larger of its shares of the assets and of the reads."""
    fragility_if_used: float | None

    def place(self) -> tuple[bool, float, int, str]:
        return self.fragility_if_used is not None, -self.fragility, -self.radius, self.asset.name


def _of_unused(part: Part) -> Part:
    """How hard an asset is to restore, who owns it and what tests it do not matter while nothing depends on it."""
    why = f"Nothing is known to read it, so this counts as 0. {part.why}"
    return Part(value=0.0, basis=part.basis, why=why, inputs={**part.inputs, "if_used": part.value})


class _Scorer:
    def __init__(self, estate: Estate, config: RankConfig, findings: Findings, query_counts: Mapping[str, int]) -> None:
        given: dict[str, float] = config.weights.model_dump()
        self.weights = {name: given[name] / sum(given.values()) for name in PARTS}
        self._findings = findings
        self._marks = {name: marks_of(asset, config) for name, asset in estate.assets.items()}
        self._blasts = Blasts(estate, findings)
        self._graph = self._blasts.graph
        self._exposure = Exposure(estate, self._blasts, query_counts)
        self._concentration = Concentration(estate, self._graph)
        self._blindness = Blindness(estate, self._graph)
        self._cost = Cost(estate, self._graph, self._marks, self._exposure.counted, config.cost)
        self._confidence = ConfidenceScorer(estate, findings, self._exposure)

    def draft(self, asset: Asset) -> _Draft:
        marks, faulted = self._marks[asset.name], self._findings.faulted.get(asset.name)
        blast = self._blasts.blast(asset)
        radius = blast.victims.bit_count()
        hit = blast.victims | self._graph.bit(asset.name)
        exposure, share_of_reads = self._exposure.of(hit)
        concentration, bus_factor = self._concentration.of(asset, blast)
        parts = {
            "blast": blast.part,
            "exposure": exposure,
            "recovery": recovery(asset, marks, has_inputs=asset.name in self._graph.has_parent),
            "concentration": concentration,
            "blindness": self._blindness.of(asset, blast.victims, faulted),
        }
        if_used = None
        # Without any lineage, nothing is known to damage anything.
        if asset.kind is AssetKind.DATASET and not radius and not share_of_reads and self._graph.has_parent:
            if_used = self._fragility(parts)
            parts |= {name: _of_unused(parts[name]) for name in ("recovery", "concentration", "blindness")}
        reach = max(radius / max(1, len(self._graph.names) - 1), share_of_reads)
        return _Draft(asset, self._fragility(parts), parts, radius, self._cost.of(hit), bus_factor, reach, if_used)

    def _fragility(self, parts: Mapping[str, Part]) -> float:
        return round(100 * sum([self.weights[name] * part.value for name, part in parts.items()]), 2)

    def score(self, draft: _Draft, rank: int, single_points: Collection[str]) -> Score:
        asset, fragility, parts, radius, cost, bus_factor, _, fragility_if_used = draft
        marks, faulted = self._marks[asset.name], self._findings.faulted.get(asset.name)
        catalog = faulted.catalog if faulted else GradeCounts()
        return Score(
            asset=asset.name,
            kind=asset.kind,
            urns=tuple(sorted(asset.urns)),
            rank=rank,
            fragility=fragility,
            resilience=round(100 - fragility, 2),
            blast_radius=radius,
            blast_cost=cost,
            bus_factor=bus_factor,
            single_point_of_failure=asset.name in single_points,
            parts=parts,
            confidence=self._confidence.confidence(asset, marks),
            verification=self._findings.verification(asset.name),
            experiments=faulted.experiments if faulted else 0,
            silent_share=ratio(faulted.noticed[Noticed.SILENT], faulted.noticed.total()) if faulted else None,
            catalog_precision=ratio(catalog.hits, catalog.hits + catalog.false_alarms),
            catalog_recall=ratio(catalog.hits, catalog.hits + catalog.missed),
            rows=self._findings.rows_of(asset.name),
            fragility_if_used=fragility_if_used,
        )

    def notes(self) -> Iterator[str]:
        if not self._graph.has_parent:
            yield "The catalog has no lineage, so a blast radius of 0 says nothing. A sweep finds the dependencies."
        if not self._exposure.has_data:
            yield "No usage is known, so exposure counts the pipeline ends that an asset reaches."
        if not self._concentration.has_data:
            yield "The catalog records no owners, so concentration is 0.5 for every asset."
        if not self._blindness.has_data:
            yield "The catalog records no tests, so blindness is 0.5 until experiments measure it."
        if found := len(self._blasts.found_edges):
            dependencies = counted(found, "table dependency", "table dependencies")
            yield f"The scores count {dependencies} that experiments found and the catalog lacks."
        if generated := sum(RowKind.GENERATED in kinds for kinds in self._findings.rows.values()):
            assets = counted(generated, "asset")
            yield f"The evidence about {assets} rests on generated rows, wholly or in part."
        if self._findings.lapsed:
            lapsed = counted(self._findings.lapsed, "lapsed experiment")
            yield f"The scores leave out {lapsed}. `twin sweep` repeats what has lapsed."

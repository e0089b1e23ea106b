"""The catalog's scorecard: what many experiments say about its edges, and about who would notice a fault."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from pydantic import Field

from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.evidence.edges import faulted_column
from datahub_twin.evidence.records import (
    Experiment,
    Noticed,
    Outcome,
    PooledGrade,
    Record,
    RowKind,
    Status,
    noticed_shares,
)
from datahub_twin.experiment.generated import NOT_INDEPENDENT
from datahub_twin.experiment.missing_edges import CatalogEdges, MissingEdge, MissingEdges
from datahub_twin.faults.base import Effect
from datahub_twin.faults.kinds import KINDS
from datahub_twin.names import matching
from datahub_twin.phrases import counted

_WATCHED = (AssetKind.CHART, AssetKind.DASHBOARD, AssetKind.ML_MODEL)


class Edge(Record):
    upstream: str
    upstream_column: str | None = None
    downstream: str
    downstream_column: str | None = None
    why: str = ""

    def __str__(self) -> str:
        ends = ((self.upstream, self.upstream_column), (self.downstream, self.downstream_column))
        return " -> ".join(".".join(filter(None, end)) for end in ends)


class SilentFault(Record):
    fault: dict[str, Any]
    reaches: tuple[str, ...]
    rows: RowKind = RowKind.FULL


class Scorecard(Record):
    statuses: dict[str, int]
    grades: dict[str, PooledGrade]
    grades_by_kind: dict[str, dict[str, PooledGrade]]
    noticed: dict[str, int]
    """How many damaging faults were loud, caught, silent and unknown."""
    noticed_shares: dict[str, float | None]
    """The shares of loud, caught and silent among those three."""
    latent: int
    """How many faults did damage that the next incremental run would hide."""
    silent_reaching_consumers: tuple[SilentFault, ...]
    missing_edges: tuple[MissingEdge, ...]
    dangling_edges: tuple[Edge, ...]
    false_edges: tuple[Edge, ...]
    """The column was nulled, and dropped, and the other end stayed as it was both times."""
    unexercised_edges: tuple[Edge, ...]
    """No change of the column's values showed at the other end, but the edge is not shown to be false."""
    not_run: dict[str, int] = Field(default_factory=dict)
    """What could have noticed a fault and was not run, with the number of faults that it leaves unknown. Most first."""
    rows: dict[RowKind, int] = Field(default_factory=dict)
    """How many of the experiments ran on each kind of rows."""
    not_shown: int = 0
    """How often generated rows did not show a victim to which the SQL may carry the fault."""

    @property
    def caveats(self) -> list[str]:
        """What a reader must know of generated rows before trusting the grades."""
        if RowKind.GENERATED not in self.rows:
            return []
        often = f" That happened {counted(self.not_shown, 'time')}." if self.not_shown else ""
        return [NOT_INDEPENDENT + often]


def scorecard(experiments: Iterable[Experiment], estate: Estate, schema: Mapping[str, Collection[str]]) -> Scorecard:
    """Go through the experiments once. `schema` has the warehouse's columns by asset, where they are known."""
    statuses, noticed, latent = Counter[str](), Counter[str](dict.fromkeys(Noticed, 0)), 0
    grades: dict[str, dict[str, PooledGrade]] = defaultdict(lambda: defaultdict(PooledGrade))
    silent, not_run, catalog = [], Counter[str](), CatalogEdges(estate)
    rows, not_shown = Counter[RowKind](), 0
    claimed, missing = _ClaimedEdges(catalog), MissingEdges(catalog)
    for experiment in experiments:
        statuses[experiment.status] += 1
        rows[experiment.rows] += 1
        not_shown += len(experiment.not_shown)
        for predictor, grade in experiment.grades.items():
            for group in ("", experiment.fault["kind"]):
                grades[group][predictor] = grades[group][predictor].plus(grade)
        if experiment.noticed:
            noticed[experiment.noticed] += 1
            latent += any(observation.latent for observation in experiment.observed.values())
        # One that the catalog lacks is an exposure or a metric of the project.
        reaches = tuple(n for n in experiment.at_risk if n not in estate.assets or estate.assets[n].kind in _WATCHED)
        if experiment.noticed is Noticed.SILENT and reaches:
            silent.append(SilentFault(fault=experiment.fault, reaches=reaches, rows=experiment.rows))
        if experiment.noticed is Noticed.UNKNOWN:
            not_run.update(experiment.not_run.keys())
        claimed.add(experiment)
        missing.add(experiment)
    false, unexercised = claimed.unproven()
    return Scorecard(
        statuses=statuses,
        grades=grades.pop("", {}),
        grades_by_kind=dict(sorted(grades.items())),
        noticed=noticed,
        noticed_shares=noticed_shares(noticed),
        latent=latent,
        silent_reaching_consumers=tuple(sorted(silent, key=lambda found: -len(found.reaches))),
        missing_edges=missing.all(),
        dangling_edges=tuple(_dangling(estate, schema)),
        false_edges=false,
        unexercised_edges=unexercised,
        not_run=dict(sorted(not_run.items(), key=lambda each: (-each[1], each[0]))),
        rows={kind: rows[kind] for kind in RowKind if rows[kind]},
        not_shown=not_shown,
    )


class _ClaimedEdges:
    """What the experiments show of the column edges that the catalog has."""

    def __init__(self, catalog: CatalogEdges) -> None:
        self._catalog = catalog
        # For a column and an asset that the catalog says it feeds: what each kind of fault did to that asset.
        self._seen: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)

    def add(self, experiment: Experiment) -> None:
        if experiment.fault["kind"] == "null_column" and "share" in experiment.fault:
            # That a few nulls do not show at the other end says nothing of the edge.
            return
        column = faulted_column(experiment)
        for downstream in self._catalog.fed_by(experiment.asset, column) if column else ():
            seen = experiment.observed.get(downstream)
            place, kind = (experiment.asset, str(column), downstream), experiment.fault["kind"]
            if experiment.status is not Status.RAN:
                self._seen[place][kind] = "not_shown" if experiment.rows is RowKind.GENERATED else "not_applicable"
            elif seen and not seen.behind:
                self._seen[place][kind] = str(seen.reason or seen.outcome)

    def unproven(self) -> tuple[tuple[Edge, ...], tuple[Edge, ...]]:
        false, unexercised = [], []
        for (upstream, column, downstream), results in sorted(self._seen.items()):
            nulled = results.get("null_column")
            moved = any(results.get(kind) in (Outcome.CHANGED, Outcome.FAILED) for kind in _VALUE_FAULTS)
            if moved or nulled not in _WHY:
                continue
            edge = Edge(upstream=upstream, upstream_column=column, downstream=downstream, why=_WHY[nulled])
            if nulled == results.get("drop_column") == Outcome.UNCHANGED:
                false.append(edge.model_copy(update={"why": "it builds, unchanged, without the column"}))
            else:
                unexercised.append(edge)
        return tuple(false), tuple(unexercised)


_VALUE_FAULTS = [kind for kind, fault in KINDS.items() if fault.effect in (Effect.VALUES_NULLED, Effect.VALUES_CHANGED)]
_WHY = {
    "not_applicable": "the column holds no value",
    "not_shown": "generated rows do not show it",
    "empty": "the other end has no rows",
    "unchanged": "no value of the column shows at the other end",
}


def _dangling(estate: Estate, schema: Mapping[str, Collection[str]]) -> Iterator[Edge]:
    def absent(asset: str, column: str) -> bool:
        return (
            bool(column)
            and asset in schema
            and not any(matching(c, schema[asset]) for c in (column, column.split(".")[0]))
        )

    stale = (
        e
        for e in estate.column_edges
        if absent(e.upstream, e.upstream_column) or absent(e.downstream, e.downstream_column)
    )
    for why, edges in (
        ("the catalog has no such table or column", estate.dangling),
        ("the warehouse has no such column", stale),
    ):
        for edge in edges:
            yield Edge(
                upstream=edge.upstream,
                upstream_column=edge.upstream_column or None,
                downstream=edge.downstream,
                downstream_column=edge.downstream_column or None,
                why=why,
            )

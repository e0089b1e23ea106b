"""The evidence, summed up in one pass into what ranking needs. No experiment is kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from datahub_twin.estate.model import Asset, Estate
from datahub_twin.evidence.edges import proven_edges
from datahub_twin.evidence.records import Experiment, Grade, Noticed, Outcome, RowKind, Status
from datahub_twin.faults.base import ColumnFault, Effect
from datahub_twin.faults.kinds import KINDS
from datahub_twin.names import matching
from datahub_twin.rank.model import Verification

CATALOG_PREDICTOR = "column_lineage"
_ERASING = (Effect.COLUMN_GONE, Effect.COLUMN_RENAMED, Effect.VALUES_NULLED)


class FaultKey(NamedTuple):
    """What tells one fault at an asset from another."""

    kind: str
    column: str | None
    """The damaged column, as the catalog spells it."""
    parameters: str


class MissingEdge(NamedTuple):
    """An edge that the catalog lacks."""

    upstream: str
    column: str
    """In folded case; empty for a table edge."""
    downstream: str

    def __str__(self) -> str:
        return f"{self.upstream}{'.' if self.column else ''}{self.column} -> {self.downstream}"


@dataclass(slots=True)
class GradeCounts:
    """How the catalog's predictions fared."""

    hits: int = 0
    missed: int = 0
    false_alarms: int = 0


@dataclass(slots=True)
class FaultHistory:
    """What the faults applied to one asset showed."""

    experiments: int = 0
    tried: set[FaultKey] = field(default_factory=set)
    lapsed: set[FaultKey] = field(default_factory=set)
    removed: bool = False
    """It was dropped whole, which every true reader feels."""
    erased_columns: set[str] = field(default_factory=set)
    """The columns that were taken from their readers altogether."""
    quiet_targets: set[str | None] = field(default_factory=set)
    """The columns whose values were damaged, and None if its rows were."""
    damaged: set[str] = field(default_factory=set)
    unchanged: set[str] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)
    """The assets that at least one experiment could not observe fully."""
    noticed: Counter[Noticed] = field(default_factory=Counter)
    noticed_quiet: Counter[Noticed] = field(default_factory=Counter)
    """Only of the faults that leave the schema alone, which are the ones that tests are for."""
    catalog: GradeCounts = field(default_factory=GradeCounts)


@dataclass
class Findings:
    """Only `lapsed`, `lapsed_assets` and `FaultHistory.lapsed` tell of evidence that no longer holds."""

    faulted: dict[str, FaultHistory] = field(default_factory=dict)
    as_victim: dict[str, GradeCounts] = field(default_factory=lambda: defaultdict(GradeCounts))
    edges: set[tuple[str, str]] = field(default_factory=set)
    """The dependencies along which damage really travelled."""
    gaps: set[MissingEdge] = field(default_factory=set)
    """The proven edges into the assets that the catalog missed."""
    tested_assets: set[str] = field(default_factory=set)
    lapsed_assets: set[str] = field(default_factory=set)
    lapsed: int = 0
    rows: dict[str, set[RowKind]] = field(default_factory=lambda: defaultdict(set))
    """For each tested asset, the kinds of rows that its evidence rests on."""

    def rows_of(self, asset: str) -> tuple[RowKind, ...]:
        return tuple(kind for kind in RowKind if kind in self.rows.get(asset, ()))

    def verification(self, asset: str) -> Verification:
        if asset in self.tested_assets:
            return Verification.TESTED
        return Verification.LAPSED if asset in self.lapsed_assets else Verification.INFERRED


def gather_findings(estate: Estate, experiments: Iterable[Experiment], basis: Mapping[str, str]) -> Findings:
    """Fold experiments, in any order, into findings. `basis` tells which of them have lapsed."""
    findings = Findings()
    for experiment in experiments:
        asset = estate.assets.get(experiment.asset)
        kind = KINDS.get(experiment.fault["kind"])
        if asset is None or kind is None or experiment.status is Status.ERROR:
            continue
        if asset.name not in findings.faulted:
            findings.faulted[asset.name] = FaultHistory()
        faulted = findings.faulted[asset.name]
        fault_key = key_of(asset, experiment.fault)
        if experiment.lapsed_by(basis):
            findings.lapsed += 1
            faulted.lapsed.add(fault_key)
            if experiment.status is Status.RAN:
                findings.lapsed_assets.update((asset.name, *experiment.damaged))
            continue
        faulted.tried.add(fault_key)
        if experiment.status is not Status.RAN and experiment.rows is RowKind.GENERATED:
            # That a fault changes nothing in these rows says nothing of the real ones.
            continue
        if fault_key.column and kind.effect in _ERASING and experiment.fault.get("share", 1) == 1:
            faulted.erased_columns.add(fault_key.column)
        if not kind.effect.breaks_builds:
            faulted.quiet_targets.add(fault_key.column)
        # The damage of a fault in several tables is not one asset's.
        if experiment.status is Status.RAN and not experiment.also_faulted:
            _add_result(findings, faulted, experiment, kind.effect)
    return findings


def key_of(asset: Asset, fault: Mapping[str, Any]) -> FaultKey:
    """The key of a fault, given as `Fault.to_json` writes it."""
    rest = {key: value for key, value in fault.items() if key not in ("kind", "asset")}
    # A freeze names a column too, but only to choose its rows.
    column = _catalog_spelling(asset, rest.pop("column")) if issubclass(KINDS[fault["kind"]], ColumnFault) else None
    return FaultKey(fault["kind"], column, repr(sorted(rest.items())))


def _catalog_spelling(asset: Asset, column: str) -> str:
    if any(known.name == column for known in asset.columns):
        return column
    found = matching(column, (known.name for known in asset.columns))
    return found[0] if len(found) == 1 else column


def top_level_columns(asset: Asset) -> set[str]:
    names = {column.name for column in asset.columns}
    return {name for name in names if "." not in name or name.partition(".")[0] not in names}


def _add_result(findings: Findings, faulted: FaultHistory, experiment: Experiment, effect: Effect) -> None:
    faulted.experiments += 1
    faulted.removed |= effect is Effect.RELATION_GONE
    findings.tested_assets.add(experiment.asset)
    for name in (experiment.asset, *experiment.damaged):
        findings.rows[name].add(experiment.rows)
    if experiment.noticed and experiment.noticed is not Noticed.UNKNOWN:
        faulted.noticed[experiment.noticed] += 1
        if not effect.breaks_builds:
            faulted.noticed_quiet[experiment.noticed] += 1
    for name, observation in experiment.observed.items():
        if name == experiment.asset:
            continue
        if observation.damaged:
            faulted.damaged.add(name)
            findings.tested_assets.add(name)
            inputs = {edge.upstream for edge in proven_edges(experiment, name)}
            findings.edges.update((upstream, name) for upstream in inputs or (experiment.asset,))
        elif observation.outcome is Outcome.UNCHANGED and not observation.behind and not observation.unstable_columns:
            faulted.unchanged.add(name)
        else:
            faulted.doubtful.add(name)
    if grade := experiment.grades.get(CATALOG_PREDICTOR):
        _add_grade(findings, faulted, grade)
        for name in experiment.observed.keys() & grade.missed:
            edges = proven_edges(experiment, name)
            findings.gaps.update(MissingEdge(edge.upstream, edge.column.casefold(), name) for edge in edges)


def _add_grade(findings: Findings, faulted: FaultHistory, grade: Grade) -> None:
    faulted.catalog.hits += len(grade.hits)
    faulted.catalog.missed += len(grade.missed)
    faulted.catalog.false_alarms += len(grade.false_alarms)
    for name in grade.hits:
        findings.as_victim[name].hits += 1
    for name in grade.missed:
        findings.as_victim[name].missed += 1
    for name in grade.false_alarms:
        findings.as_victim[name].false_alarms += 1

"""Predicting whom a change hurts. Each change becomes the faults that stand for it."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from datahub_twin.check.model import ChangeKind, Doubt, Finding, Problem, ProjectChange
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import Outcome
from datahub_twin.faults.base import Fault
from datahub_twin.faults.rows import DropRows, DuplicateRows
from datahub_twin.faults.schema import ChangeType, DropColumn, DropRelation, RenameColumn
from datahub_twin.faults.values import NullColumn, UnseenValue
from datahub_twin.predict.lineage import TABLE_EDGE, Lineage
from datahub_twin.predict.model import Code, Constraints, Prediction, Victim
from datahub_twin.predict.twin import TwinPredictor


def faults_for(change: ProjectChange, estate: Estate) -> list[Fault]:
    asset, column = change.asset, change.column
    if change.kind in (ChangeKind.ADDED, ChangeKind.REORDERED, ChangeKind.EDITED):
        return []
    if column and change.kind is ChangeKind.CHANGED:
        return [UnseenValue(asset=asset, column=column), NullColumn(asset=asset, column=column)]
    if column:
        by_kind: dict[ChangeKind, Fault] = {
            ChangeKind.REMOVED: DropColumn(asset=asset, column=column),
            ChangeKind.RENAMED: RenameColumn(asset=asset, column=column, to=change.to),
            ChangeKind.RETYPED: ChangeType(asset=asset, column=column, to=change.to),
        }
        return [by_kind[change.kind]]
    if change.kind is not ChangeKind.CHANGED:
        return [DropRelation(asset=asset)]
    # Other rows make other sums, ranks and matches, so no column's values can be relied on.
    columns = estate.assets[asset].columns if asset in estate.assets else ()
    return [
        DropRows(asset=asset),
        DuplicateRows(asset=asset),
        *(UnseenValue(asset=asset, column=c.name) for c in columns),
    ]


class Victims:
    """Make one for a pull request and ask it about each change."""

    def __init__(self, estate: Estate, code: Code) -> None:
        self._estate, lineage = estate, Lineage(estate)
        self._predictor = TwinPredictor(estate, code, lineage)
        # The faults that stand for new SQL say only that values may differ, and not that they break a constraint.
        unconstrained = {name: replace(each, constraints=Constraints()) for name, each in code.definitions.items()}
        self._for_new_sql = TwinPredictor(estate, replace(code, definitions=unconstrained), lineage)
        self.notes: set[str] = set()
        """What the predictor has said about its limits."""

    def of(self, change: ProjectChange, cause: ProjectChange | None = None) -> list[Finding]:
        """With a `cause`, the change is only what that does further down, and the findings are the cause's."""
        predictor = self._for_new_sql if change.kind is ChangeKind.CHANGED else self._predictor
        findings = []
        for fault in faults_for(change, self._estate):
            prediction = predictor.predict(fault)
            self.notes.update(prediction.notes)
            doubtful = _known_by_table_edges(prediction, is_of_all=not change.column and fault.effect.breaks_builds)
            for name, victim in prediction.victims.items():
                why = victim.path[-1].why if change.column or name in doubtful else f"reads {victim.path[-2].asset}"
                outcome, doubt = (Outcome.CHANGED, Doubt.TABLE_EDGE) if name in doubtful else (victim.outcome, None)
                found = Finding(change=cause or change, victim=name, outcome=outcome, why=why, doubt=doubt)
                findings.append(found.model_copy(update={"via": victim.via, "columns": victim.columns}))
        return merged(findings)

    def naming(self, change: ProjectChange) -> list[Finding]:
        """Those that name a changed column. Another type can make them fail, even if no result depends on it."""
        gone = self.of(ProjectChange(kind=ChangeKind.REMOVED, asset=change.asset, column=change.column), change)
        problem = Problem(f"it names {change.subject}, which is not known to keep its type", Doubt.BUILD)
        return [Finding.of_problem(change, found.victim, problem) for found in gone if found.outcome is Outcome.FAILED]

    def below_a_failure(self, asset: str, cause: ProjectChange) -> list[Finding]:
        below = self.of(ProjectChange(kind=ChangeKind.REMOVED, asset=asset), cause)
        return [found.model_copy(update={"outcome": Outcome.BLOCKED}) for found in below if found.breaks]


def _known_by_table_edges(prediction: Prediction, *, is_of_all: bool) -> set[str]:
    """The victims that depend on a damaged asset, but perhaps not on its damaged part; and those only below such.

    With `is_of_all`, the first asset is gone altogether.
    """
    victims = prediction.victims

    def is_doubtful(victim: Victim) -> bool:
        parent = victims.get(victim.path[-2].asset)
        is_missing = parent.outcome is not Outcome.CHANGED if parent else is_of_all
        return victim.path[-1].why.startswith(TABLE_EDGE) and not is_missing

    found = {name for name, victim in victims.items() if is_doubtful(victim)}
    while more := {name for name, victim in victims.items() if victim.via and found.issuperset(victim.via)} - found:
        found |= more
    return found


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each change and victim: the worst and surest, with the inputs and the columns of all."""
    found: dict[tuple[ProjectChange, str], Finding] = {}
    for finding in findings:
        known = found.setdefault((finding.change, finding.victim), finding)
        if known is not finding:
            worst = max(known, finding, key=lambda each: (each.breaks, each.verified, each.may_fail, not each.doubt))
            columns = tuple(sorted({*known.columns, *finding.columns})) if known.columns and finding.columns else ()
            via = tuple(sorted({*known.via, *finding.via}))
            found[finding.change, finding.victim] = worst.model_copy(update={"via": via, "columns": columns})
    return list(found.values())


def that_matter(findings: Iterable[Finding], changes: Collection[ProjectChange], estate: Estate) -> list[Finding]:
    """Without the victims that are gone or have no relation. A new model can fail, but has no earlier rows."""
    of_tables = [change for change in changes if not change.column]
    gone = {change.asset for change in of_tables if change.kind in (ChangeKind.REMOVED, ChangeKind.RENAMED)}
    gone |= {asset.name for asset in estate.datasets if asset.is_inlined}
    new = {change.asset for change in of_tables if change.kind is ChangeKind.ADDED}
    return [found for found in findings if found.victim not in gone and (found.breaks or found.victim not in new)]


def predict_victims(changes: Collection[ProjectChange], estate: Estate, code: Code) -> tuple[list[Finding], list[str]]:
    """The findings, and what the predictor said about its limits."""
    victims = Victims(estate, code)
    findings = [found for change in changes for found in victims.of(change)]
    return that_matter(findings, changes, estate), sorted(victims.notes)

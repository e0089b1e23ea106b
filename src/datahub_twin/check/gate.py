"""The gate: from what a pull request changes to whom that hurts."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from datahub_twin.check.changes import Comparison
from datahub_twin.check.model import ChangeKind, Finding, GateResult, ProjectChange
from datahub_twin.check.planning import needs_a_shadow
from datahub_twin.check.predicting import predict, without_the_needless
from datahub_twin.check.sides import Side
from datahub_twin.check.verify import Verified, verify_comparison, verify_removals
from datahub_twin.check.victims import merged, predict_victims
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.naming import own_database
from datahub_twin.experiment.targets import resolve_fault
from datahub_twin.faults.schema import DropColumn, DropRelation
from datahub_twin.predict.lineage import noted
from datahub_twin.predict.model import Code
from datahub_twin.project.protocol import Project
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.protocol import Runner
from datahub_twin.runners.registry import facts_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gate:
    estate: Estate
    runner: Runner | None
    project: Project | None
    code: Callable[[Project | None], Code]
    """Of another version of the project, or else of the configured one. It may compile that."""
    verify_with: Callable[[], ExperimentInputs] | None
    """None unless the change is to be built in the shadow."""

    def between(self, base: Side, head: Side) -> GateResult:
        """Judge the change from one version of a dbt project to another."""
        log.info("Comparing the base with the head")
        comparison = self._compare(base, head)
        changes = tuple(comparison.changes)
        title = "A manifest does not hold the variables of these, so a change to one is not seen; give project folders"
        notes = [*noted(title, comparison.unknown_variables)]
        if not changes:
            return GateResult(changes=(), findings=(), notes=tuple(notes))
        predicted, limits = predict(
            comparison, self.estate, lambda: self.code(head.project if head.is_checkout else None)
        )
        datasets = [edit for edit in comparison.edits if edit.key in base.relations]
        new = {change.to for change in changes if not change.column and change.kind is ChangeKind.RENAMED}
        unknown = {edit.asset for edit in datasets} - new - self.estate.assets.keys()
        notes += [
            *noted(
                "No SQL that Twin can compare, so taken as wholly changed", (e.asset for e in datasets if e.is_unread)
            ),
            *noted("Not in the catalog, so only their readers in dbt are known", unknown),
            *limits,
        ]
        if self.verify_with and needs_a_shadow(comparison):
            result = _verified(changes, predicted, verify_comparison(self.verify_with(), comparison, predicted), notes)
        else:
            result = GateResult(changes=changes, findings=tuple(without_the_needless(predicted)), notes=tuple(notes))
        return result.model_copy(update={"old_definitions": comparison.old_definitions})

    def of_named(self, changed: Sequence[str], removed: Sequence[str]) -> GateResult:
        """Judge a change of which only the names of the assets and columns are known."""
        named = [*((ChangeKind.REMOVED, name) for name in removed), *((ChangeKind.CHANGED, name) for name in changed)]
        changes = tuple(dict.fromkeys(self._named(kind, name) for kind, name in named))
        predicted, notes = predict_victims(changes, self.estate, self.code(None))
        if self.verify_with and changed:
            limit = "A name does not say how it changes, so only removals are built. Give manifests for the rest."
            notes.insert(0, limit)
        if not (self.verify_with and removed):
            return GateResult(changes=changes, findings=tuple(predicted), notes=tuple(notes))
        removals = [change for change in changes if change.kind is ChangeKind.REMOVED]
        verified = verify_removals(self.verify_with(), removals, predicted)
        verified.findings += (found for found in predicted if found.change.kind is ChangeKind.CHANGED)
        return _verified(changes, predicted, verified, notes)

    def _compare(self, base: Side, head: Side) -> Comparison:
        # Where a folder's nodes stand, dbt has said already.
        project = None if base.is_checkout and head.is_checkout else self.project
        configured = {node.id: node.relation for node in project.contents.nodes} if project else {}
        if self.runner is None:
            return Comparison(base, head, self.estate, configured, self.estate.scope.platform, Spelling(Facts(), None))
        spelling = Spelling(facts_of(self.runner), own_database(self.runner))
        return Comparison(base, head, self.estate, configured, self.runner.dialect, spelling)

    def _named(self, kind: ChangeKind, name: str) -> ProjectChange:
        """A name is an asset's, or an asset's and then a column's."""
        parts = name.split(".")
        for length in range(len(parts), 0, -1):
            asset = None
            with suppress(InputError):
                asset = self.estate.find(".".join(parts[:length])).name
            if asset:
                column = ".".join(parts[length:])
                fault = DropColumn(asset=asset, column=column) if column else DropRelation(asset=asset)
                return ProjectChange(kind=kind, asset=asset, column=resolve_fault(self.estate, fault).hit_column or "")
        # The catalog's own error suggests what was meant.
        return ProjectChange(kind=kind, asset=self.estate.find(".".join(parts[:2])).name)


def _verified(
    changes: tuple[ProjectChange, ...], predicted: Sequence[Finding], verified: Verified, notes: Sequence[str]
) -> GateResult:
    findings = merged([*verified.of_the_edited, *without_the_needless(verified.findings)])
    standing = {found.victim for found in (*findings, *verified.findings)}
    return GateResult(
        changes=changes,
        findings=tuple(findings),
        cleared=tuple(sorted({found.victim for found in without_the_needless(predicted)} - standing)),
        notes=(*verified.notes, *notes),
        verified=True,
        amounts=verified.amounts,
    )

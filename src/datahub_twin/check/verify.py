"""Correcting the gate's prediction by building the change in the shadow."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from datahub_twin.check.build import Build, Built
from datahub_twin.check.changes import Comparison
from datahub_twin.check.edits import Edit
from datahub_twin.check.head import Plan
from datahub_twin.check.model import ChangeKind, Finding, ProjectChange, Step
from datahub_twin.check.planning import can_be_built, plan_for, question_for
from datahub_twin.check.reconcile import Shown, reconcile, what_was_seen
from datahub_twin.check.victims import faults_for
from datahub_twin.evidence.amounts import Amounts
from datahub_twin.evidence.records import Observation, Outcome
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.prepared import prepare_shadow
from datahub_twin.experiment.question import Question, answer
from datahub_twin.experiment.trial import try_fault
from datahub_twin.phrases import listed
from datahub_twin.project.methods import CannotReplay

log = logging.getLogger(__name__)

_SAY_LITTLE = (ChangeKind.ADDED, ChangeKind.EDITED)


@dataclass
class Verified:
    findings: list[Finding] = field(default_factory=list)
    """As the shadow corrects them."""
    notes: list[str] = field(default_factory=list)
    of_the_edited: list[Finding] = field(default_factory=list)
    """The changed models that lose all their rows, and those that may fail in a step that was not tried."""
    amounts: dict[str, Amounts] = field(default_factory=dict)


def verify_removals(
    inputs: ExperimentInputs, removals: Sequence[ProjectChange], predicted: Sequence[Finding]
) -> Verified:
    """Run each removal as an experiment."""
    findings, notes = [], _about_the_rows(inputs)
    gone = {change.asset for change in removals if not change.column}
    with open_experimenter(inputs) as experimenter:
        for change in removals:
            [fault] = faults_for(change, inputs.estate)
            experiment = experimenter.grader.grade(try_fault(experimenter.prepared, *experimenter.job(fault)), "")
            if experiment.detail:
                notes.append(f"{change} could not be built: {experiment.detail}.")
            seen = experiment.observed | {f"query:{name}": each for name, each in experiment.queries.items()}
            shown = Shown(seen, [change], [] if experiment.copied else [change], all_rows=not experiment.copied)
            findings += _reconcile_one(change, [found for found in predicted if found.change == change], shown)
        notes += experimenter.prepared.notes
    return Verified([found for found in findings if found.victim not in gone], notes)


def _reconcile_one(change: ProjectChange, predicted: Sequence[Finding], shown: Shown) -> list[Finding]:
    return reconcile(predicted, shown, lambda _: [change])


def _about_the_rows(inputs: ExperimentInputs) -> list[str]:
    if not inputs.needs.generated:
        return []
    return ["The copy held generated rows, so a build that fails only on the real values was not tried."]


def verify_comparison(inputs: ExperimentInputs, comparison: Comparison, predicted: Sequence[Finding]) -> Verified:
    """Build the head over the base."""
    edits = [edit for edit in comparison.edits if can_be_built(comparison, edit)]
    notes = _about_the_rows(inputs)
    if left_out := sorted({edit.asset for edit in comparison.edits if edit not in edits}):
        notes.append(f"A manifest is not enough to build {listed(left_out, 10)} both ways; give project folders.")
    plan = plan_for(comparison, edits)
    try:
        built, naming, of_shadow = _build(inputs, comparison, plan)
    except CannotReplay as reason:
        log.warning("Starting again with the dbt program, which is slower: %s", reason.cause)
        built, naming, of_shadow = _build(replace(inputs, rebuild="dbt"), comparison, plan)
    notes += dict.fromkeys((*of_shadow, *built.left_out_hooks))
    notes += (f"{naming.asset(name)} was built only in full: {why}." for name, why in built.only_in_full.items())
    notes += (f"{naming.reader(key)} could not be built: {seen.detail}." for key, seen in built.in_doubt.items())
    verdicts = _Verdicts(comparison, edits, plan, built, naming, predicted)
    if unbuilt := [edit.asset for edit in edits if edit not in verdicts.edits]:
        notes.append(f"Twin could not build {listed(unbuilt, 10)} here, so all that follows from it is predicted.")
    amounts = {naming.asset(name): each for name, each in built.amounts.items()}
    edited = {edit.asset for edit in edits if not edit.is_indirect}
    return Verified(
        findings=reconcile(predicted, verdicts.shown(all_rows=not inputs.copied), verdicts.causes),
        notes=notes,
        of_the_edited=[*verdicts.emptied(), *untried_problems(edits, built.steps)],
        amounts=dict(sorted(amounts.items(), key=lambda pair: pair[0] not in edited)),
    )


def untried_problems(edits: Sequence[Edit], tried: Collection[Step]) -> Iterator[Finding]:
    """A build that leaves a step out says nothing about what may fail in it."""
    for edit in edits:
        for problem in (problem for problem in edit.problems if problem.step not in tried):
            why = f"{problem.why}; building it in the copy does not try that"
            yield Finding.of_problem(edit.changes[-1], edit.asset, problem._replace(why=why))


def _build(inputs: ExperimentInputs, comparison: Comparison, plan: Plan) -> tuple[Built, Naming, Sequence[str]]:
    base = comparison.base.project
    assert base
    of_base, of_head = (replace(inputs, project=project) for project in (base, plan.project))
    consumers = of_head.consumers
    if of_base.needs.rows_of is not None and of_head.needs.rows_of is not None:
        of_base = replace(of_base, rows_of=of_base.needs.rows_of | of_head.needs.rows_of)

    def work(question: Question | None) -> tuple[Built, Naming, Sequence[str]]:
        log.info("Building the base in a copy of the warehouse")
        with prepare_shadow(of_base, base, question) as prepared:
            built = Build(prepared, base, plan, consumers).run()
            naming = Naming(inputs.estate, own_database(inputs.runner), (*prepared.relations, *built.graph.models))
            return built, naming, prepared.notes

    return answer(question_for(plan) if consumers == of_base.consumers else None, work)


class _Verdicts:
    """What was built, in the names of the findings."""

    def __init__(
        self,
        comparison: Comparison,
        edits: Sequence[Edit],
        plan: Plan,
        built: Built,
        naming: Naming,
        predicted: Sequence[Finding],
    ) -> None:
        self._built, self._naming, self._predicted, self._plan = built, naming, predicted, plan
        self._observed = {naming.reader(key): seen for key, seen in built.observed.items()}
        self._reads: dict[str, Sequence[Key]] = {naming.reader(key): [key] for key in built.observed}
        self._working = {naming.reader(key) for key in built.working}
        labels = {edit.key: edit.asset for edit in edits}
        errors = {labels[key]: error for key, error in built.others.items()}
        for test, fails in sorted(built.tests.items(), key=lambda pair: pair[1]):
            is_edited = test.id in plan.touched
            why = "it fails as it now is" if is_edited else "it does not fail without the change"
            errors[f"test:{test.name}"] = why if fails else None
            self._reads[f"test:{test.name}"] = test.inputs
        self._working |= {name for name, error in errors.items() if not error}
        self._observed |= {n: Observation(outcome=Outcome.FAILED, error=error) for n, error in errors.items() if error}
        self.edits = [edit for edit in edits if self._was_tried(edit, comparison)]
        """Those that the shadow really had."""

    def shown(self, *, all_rows: bool) -> Shown:
        has_all_hooks = not (self._plan.has_other_hooks and self._built.left_out_hooks)
        has_all_functions = all(self._built.others.get(key, "not built") is None for key in self._plan.functions)
        is_whole = all_rows and has_all_hooks and has_all_functions
        provable = [edit for edit in self.edits if edit.is_provable and is_whole]
        return Shown(
            observed=self._observed,
            built={change for edit in self.edits for change in edit.changes},
            provable={change for edit in provable for change in edit.changes},
            working=self._working,
            all_rows=all_rows and has_all_hooks,
        )

    def causes(self, victim: str) -> list[ProjectChange]:
        """The changes that the victim lies below, leaving out those that are likely harmless unless no other is."""
        changes = [change for edit in self.edits for change in edit.changes]
        reads, name_of = self._reads.get(victim, ()), self._naming.reader
        above = {victim, *map(name_of, self._built.graph.above(reads))}
        near = [change for change in changes if change.asset in above or change.to in above]
        predicted_for = {found.change for found in self._predicted if found.victim in map(name_of, reads)}
        likely = [change for change in near if change in predicted_for]
        # A hook can harm what does not lie below it.
        return likely or [change for change in near if change.kind not in _SAY_LITTLE] or near or changes

    def emptied(self) -> list[Finding]:
        found = []
        for edit in self.edits:
            seen = self._observed.get(edit.asset)
            if seen and seen.rows and not seen.rows[1]:
                change, why = edit.changes[-1], f"it loses all its rows: {what_was_seen(seen)}"
                found.append(Finding(change=change, victim=edit.asset, outcome=Outcome.CHANGED, verified=True, why=why))
        return found

    def _was_tried(self, edit: Edit, comparison: Comparison) -> bool:
        """False for a model that this warehouse's shadow cannot build, such as one in Python."""
        node = comparison.head.manifest.nodes.get(edit.key)
        if not node or node.resource_type not in ("model", "snapshot") or node.is_ephemeral or node.is_of_other_project:
            return True
        return any(model.id == edit.key for model in self._built.graph.models.values())

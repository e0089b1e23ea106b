"""Correcting the gate's prediction by building the change in the shadow."""

from collections.abc import Sequence

from datahub_twin.check.build import build_head
from datahub_twin.check.changes import Comparison
from datahub_twin.check.model import ChangeKind, Finding, ProjectChange
from datahub_twin.check.reconcile import reconcile
from datahub_twin.check.victims import faults_for
from datahub_twin.evidence.records import Observation, Outcome
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.prepared import prepare_shadow
from datahub_twin.experiment.trial import try_fault


def verify_removals(
    inputs: ExperimentInputs, removals: Sequence[ProjectChange], predicted: Sequence[Finding]
) -> tuple[list[Finding], list[str]]:
    """Run each removal as an experiment. Return the findings as the shadow corrects them, and notes."""
    findings, notes = [], _about_the_rows(inputs)
    gone = {change.asset for change in removals if not change.column}
    with open_experimenter(inputs) as experimenter:
        for change in removals:
            [fault] = faults_for(change, inputs.estate)
            experiment = experimenter.grader.grade(try_fault(experimenter.prepared, *experimenter.job(fault)), "")
            if experiment.detail:
                notes.append(f"{change} could not be built: {experiment.detail}.")
            seen = experiment.observed | {f"query:{name}": each for name, each in experiment.queries.items()}
            own = [found for found in predicted if found.change == change]
            findings += _reconcile_one(change, own, seen, all_rows=not experiment.copied)
        return [found for found in findings if found.victim not in gone], [*notes, *experimenter.prepared.notes]


def _about_the_rows(inputs: ExperimentInputs) -> list[str]:
    if not inputs.needs.generated:
        return []
    return ["The copy held generated rows, so a build that fails only on the real values was not tried."]


def _reconcile_one(
    change: ProjectChange, predicted: Sequence[Finding], seen: dict[str, Observation], *, all_rows: bool
) -> list[Finding]:
    return reconcile(predicted, seen, [change], lambda _: [change], all_rows=all_rows)


def verify_comparison(
    inputs: ExperimentInputs, comparison: Comparison, predicted: Sequence[Finding]
) -> tuple[list[Finding], list[str]]:
    """Build the head over the base. Return the findings as the shadow corrects them, and notes."""
    base, head, runner = comparison.base, comparison.head, inputs.runner
    assert head.project
    built = {change: key for change, key in comparison.changes.items() if _can_be_built(comparison, key)}
    left_out = sorted({change.asset for change in comparison.changes.keys() - built.keys()})
    notes = _about_the_rows(inputs)
    if left_out:
        notes.append(f"A manifest is not enough to build {', '.join(left_out)} both ways; give project folders.")
    gone = {
        base.relations[key]
        for c, key in built.items()
        if c.kind in (ChangeKind.REMOVED, ChangeKind.RENAMED) and not c.column
    }
    with prepare_shadow(inputs, base.project) as prepared:
        result = build_head(prepared, head.project, head.manifest.datasets.keys(), set(built.values()), gone)
        naming = Naming(inputs.estate, own_database(runner), (*prepared.relations, *result.graph.models))
        notes += prepared.notes

    observed = {naming.reader(key): seen for key, seen in result.observed.items()}
    reads: dict[str, Sequence[Key]] = {naming.reader(key): [key] for key in result.observed}
    for test, tested in result.failed_tests.items():
        observed[f"test:{test}"] = Observation(outcome=Outcome.FAILED, error="it does not fail without the change")
        reads[f"test:{test}"] = list(tested)

    def causes(victim: str) -> list[ProjectChange]:
        """The changes that the victim lies below, leaving out those that are likely harmless unless no other is."""
        above = set(map(naming.reader, result.graph.above(reads[victim])))
        near = [change for change in built if change.asset in above or change.to in above]
        predicted_for = {found.change for found in predicted if found.victim in map(naming.reader, reads[victim])}
        likely = [change for change in near if change in predicted_for]
        return likely or [change for change in near if change.kind not in (ChangeKind.ADDED, ChangeKind.EDITED)] or near

    return reconcile(predicted, observed, built, causes, all_rows=not inputs.copied), notes


def _can_be_built(comparison: Comparison, key: str) -> bool:
    base, head = comparison.base, comparison.head
    if key.startswith("seed."):
        # The base's seed is the one that the warehouse holds.
        return head.is_reproduced(key)
    # A change of a variable alone shows in a manifest, but cannot be taken from it.
    only_variables = (
        key in base.manifest.datasets and key in head.manifest.datasets and not comparison.is_rewritten(key)
    )
    if only_variables and not (base.is_checkout and head.is_checkout):
        return False
    return base.is_reproduced(key) and head.is_reproduced(key)

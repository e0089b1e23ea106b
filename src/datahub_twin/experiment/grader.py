"""Turning a trial into a graded experiment."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import Decided, Experiment, Noticed, Observation, RowKind, Status
from datahub_twin.experiment.generated import NOT_INDEPENDENT, might_have_caught, with_not_shown
from datahub_twin.experiment.grading import grade
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.outcomes import Outcomes
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.reads import BuiltSql
from datahub_twin.experiment.trial import Trial
from datahub_twin.faults.base import Fault
from datahub_twin.names import is_in
from datahub_twin.predict.predictors import Predictors
from datahub_twin.project.declared import Declared


class Grader:
    """The predictors are given the fault alone, so they never see what they are graded on."""

    def __init__(
        self,
        prepared: PreparedShadow,
        estate: Estate,
        naming: Naming,
        predictors: Predictors,
        basis: Mapping[str, str],
        copy: tuple[str, ...] = (),
        declared: Declared | None = None,
    ) -> None:
        self._prepared, self._predictors, self._basis, self._copy = prepared, predictors, basis, copy
        # The catalog was not asked about these, so it cannot have missed them.
        self._out_of_scope = {
            asset for asset, name in naming.relations.items() if not is_in(estate.scope.schemas, name)
        }
        if declared:
            self._out_of_scope.update(declared.assets)
            estate = declared.added_to(estate)
        self._outcomes = Outcomes(prepared, estate, naming)
        self._naming, self._is_generated = naming, RowKind.GENERATED in copy
        self._sql = BuiltSql(prepared, naming)

    def grade(self, trial: Trial, control: str) -> Experiment:
        """`control` is the control's fingerprint of the faulted relation."""
        ran = trial.status is Status.RAN
        predictions = self._predictors.predict(trial.fault) if ran else {}
        predicted = (name for prediction in predictions.values() for name in prediction.victims)
        observed = self._outcomes.observed(trial, predicted) if ran else {}
        at_risk = self._outcomes.at_risk(trial, observed) if ran else ()
        if ran and self._is_generated:
            twin = predictions["twin"]
            rebuilt = set(map(self._naming.asset, trial.observed))
            observed = with_not_shown(observed, rebuilt & twin.victims.keys() & observed.keys())
            predictions = {**predictions, "twin": replace(twin, notes=(*twin.notes, NOT_INDEPENDENT))}
        graded = {name: seen for name, seen in observed.items() if name not in self._out_of_scope}
        not_run = self._not_run(trial, observed) if ran else {}
        also_faulted = tuple(sorted(map(self._naming.asset, trial.also_faulted)))
        return Experiment(
            fault=trial.fault.to_json(),
            status=trial.status,
            at=datetime.now(UTC),
            detail=trial.detail,
            also_faulted=also_faulted,
            observed=observed,
            queries=self._outcomes.queries(trial),
            reads=self._sql.reads(trial, observed),
            amounts={self._naming.asset(name): amounts for name, amounts in trial.amounts.items()},
            caught_by=trial.checked.failed,
            warned_by=trial.checked.warned,
            at_risk=at_risk,
            noticed=_noticed(trial, not_run),
            not_run=not_run,
            grades={name: grade(prediction, graded) for name, prediction in predictions.items()},
            decided=Decided.IN_GROUP if trial.group_size > 1 else Decided.ALONE,
            group_size=trial.group_size,
            rebuild=self._prepared.rebuilder.name,
            copied=self._copy,
            notes=(*trial.remarks, *self._prepared.notes),
            seconds=trial.seconds,
            basis={name: self._basis.get(name, "") for name in (trial.fault.asset, *also_faulted, *observed)},
            control=control,
        )

    def expects_victims(self, fault: Fault) -> bool:
        """Whether any predictor names a victim."""
        return any(prediction.victims for prediction in self._predictors.predict(fault).values())

    def _not_run(self, trial: Trial, observed: Mapping[str, Observation]) -> dict[str, str]:
        found = self._outcomes.not_built(trial, observed) | dict(trial.checked.not_run)
        if self._copy:
            # On all the real rows it might pass, and then notice the fault.
            why = f"it does not pass on {'the generated rows' if self._is_generated else 'this partial copy'}"
            failing = (test for test in self._prepared.contents.tests if test.name in trial.checked.failing_anyway)
            found |= {test.name: why for test in failing if might_have_caught(test, trial)}
        return dict(sorted(found.items()))


def _noticed(trial: Trial, not_run: Mapping[str, str]) -> Noticed | None:
    if trial.fails:
        return Noticed.LOUD
    if not any(observation.damaged for observation in trial.observed.values()):
        return Noticed.UNKNOWN if trial.is_in_doubt else None
    if trial.checked.failed or trial.checked.warned:
        return Noticed.CAUGHT
    return Noticed.UNKNOWN if not_run or trial.is_in_doubt else Noticed.SILENT

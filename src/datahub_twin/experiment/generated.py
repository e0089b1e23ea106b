"""What an experiment on generated rows proves. Damage is real; its absence proves only what the SQL bears out."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from datahub_twin.evidence.coverage import Coverage, NotShown
from datahub_twin.evidence.records import Experiment, Observation, Outcome, Reason, Status
from datahub_twin.faults.base import Effect
from datahub_twin.names import RelationName, matching
from datahub_twin.project.model import DataTest

if TYPE_CHECKING:
    # A ranking needs this module's texts, and not the code that generates rows.
    from datahub_twin.experiment.trial import Trial

NOT_INDEPENDENT = (
    "The twin predictor guided the generated rows, so its grade on them is not independent. "
    "A victim that it predicts and they do not show counts against no predictor."
)
_UNCHANGED = "the SQL may carry the fault here, and the generated rows do not show it"
_EMPTY = "the SQL may carry the fault here, and the generated rows leave it empty"
_HINT = "Give the columns that it joins and filters on examples in warehouse.rows.values."


def with_not_shown(observed: Mapping[str, Observation], possible: Collection[str]) -> dict[str, Observation]:
    """Withhold judgement on those of the `possible` victims that were rebuilt and show no damage."""
    judged = dict(observed)
    for name in possible:
        seen = observed[name]
        if seen.outcome is Outcome.UNCHANGED or seen.reason is Reason.EMPTY:
            detail = _EMPTY if seen.reason else _UNCHANGED
            judged[name] = Observation(outcome=Outcome.UNOBSERVED, reason=Reason.NOT_SHOWN, detail=detail)
    return judged


def might_have_caught(test: DataTest, trial: "Trial") -> bool:
    """Whether a test that reads something damaged could have noticed, had it passed without the fault.

    It could not only if its columns are known, and nothing happened to them that it looks for.
    """
    return not test.only_columns or any(_concerns(test, name, trial) for name in test.inputs)


def _concerns(test: DataTest, name: RelationName, trial: "Trial") -> bool:
    """Whether what happened to one of a test's inputs could make it fail."""
    fault, seen = trial.fault, trial.observed.get(name)
    if name == trial.relation:
        if fault.effect is Effect.ROWS_DUPLICATED:
            return bool(test.unique_columns)
        if fault.effect is Effect.ROWS_LOST:
            # Only a foreign key misses a row.
            return len(test.only_columns) > 1
        if fault.hit_column is None:
            return True
        differing: tuple[str, ...] = (fault.hit_column, fault.hit_column.split(".")[0])
    elif seen is None:
        # A fault that loses rows may take them from several tables at once.
        return fault.effect is Effect.ROWS_LOST
    elif seen.rows or seen.latent or seen.reason is Reason.UNSTABLE or seen.error:
        return True
    else:
        differing = (*seen.columns, *seen.unstable_columns)
    return any(matching(column, differing) for column in test.only_columns)


def coverage_after(coverage: Coverage, experiments: Iterable[Experiment], sources: Collection[str]) -> Coverage:
    """The generator's coverage, corrected by the experiments that nulled a whole column of one of the `sources`."""
    by_column: dict[tuple[str, str], dict[str, NotShown]] = {}
    for pair in coverage.not_shown:
        by_column.setdefault((pair.asset, pair.column), {})[pair.victim] = pair
    for experiment in experiments:
        fault = experiment.fault
        is_whole_null = fault["kind"] == "null_column" and fault.keys() == {"kind", "asset", "column"}
        if not is_whole_null or experiment.asset not in sources or experiment.status is not Status.RAN:
            continue
        pairs = by_column.setdefault((experiment.asset, fault["column"]), {})
        for victim in experiment.damaged:
            pairs.pop(victim, None)
        for victim in experiment.not_shown:
            reason = experiment.observed[victim].detail or ""
            pairs.setdefault(victim, NotShown(experiment.asset, fault["column"], victim, reason, _HINT))
    not_shown = tuple(pair for _, pairs in sorted(by_column.items()) for _, pair in sorted(pairs.items()))
    shown = max(0, coverage.shown + len(coverage.not_shown) - len(not_shown))
    dependencies = max(coverage.dependencies, shown + len(not_shown))
    return replace(coverage, dependencies=dependencies, shown=shown, not_shown=not_shown)

"""Experiments on faults that a person names."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from datahub_twin.errors import InputError, TwinError
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Experiment, Status
from datahub_twin.experiment.candidates import matches
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.partitions import on_parent, with_partition_spelt
from datahub_twin.experiment.question import Question, TooNarrow, answer
from datahub_twin.experiment.targets import locate, spelt_as
from datahub_twin.experiment.trial import plan_fault, try_fault
from datahub_twin.experiment.witness import Witness, find_witnesses
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.faults.scenario import Scenario
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import StatementError

log = logging.getLogger(__name__)

Witnessed = Callable[[Sequence[Witness]], None]
"""Takes each experiment's witnesses."""


@dataclass(frozen=True)
class DryRun:
    """What an experiment would run in the shadow."""

    fault: Fault
    steps: Sequence[tuple[str, Sequence[str]]]
    """Each purpose, with its statements."""
    detail: str | None = None
    """Why it would run nothing."""


def runnable_fault(scenario: Scenario) -> Fault:
    fault = scenario.fault
    if not isinstance(fault, Fault):
        raise InputError(f"{fault.kind} happens in the graph only, so it cannot be run.", "Use `twin predict`.")
    return fault


def check_names(inputs: ExperimentInputs, faults: Sequence[Fault]) -> list[Fault]:
    """Return the faults as the warehouse spells them. So a wrong name is refused before the warehouse is copied."""
    relations, naming, buildable = inputs.relations, _naming(inputs), _buildable(inputs)
    spelt = []
    for named in faults:
        fault = on_parent(named, relations)
        asset, relation = locate(inputs.runner, inputs.estate, naming, fault)
        if relation in relations:
            fault = with_partition_spelt(fault, relations[relation])
        # A model's columns are known only once it has been rebuilt.
        spelt.append(spelt_as(fault, asset, () if relation in buildable else relations[relation].columns))
    return spelt


def question_of(inputs: ExperimentInputs, faults: Sequence[Fault]) -> Question | None:
    """What a shadow for these faults is for. None if one of them names what the source and the project lack."""
    naming = _naming(inputs)
    try:
        return Question(frozenset(naming.relation(on_parent(fault, inputs.relations).asset) for fault in faults))
    except InputError:
        return None


def question_of_patterns(inputs: ExperimentInputs, select: Sequence[str]) -> Question | None:
    """What a shadow for `sweep --select` is for. A model's columns are not known yet, so it may have any."""

    def may_match(asset: str, name: RelationName, pattern: str) -> bool:
        if matches(asset, pattern) or matches(name.table, pattern):
            return True
        fixed, *wildcards = re.split(r"[*?\[]", pattern.casefold().strip(), maxsplit=1)
        start = f"{asset}.".casefold().lstrip()
        return fixed.startswith(start) or (bool(wildcards) and start.startswith(fixed))

    if not select:
        return None
    relations = _naming(inputs).relations.items()
    return Question(frozenset(name for asset, name in relations if any(may_match(asset, name, p) for p in select)))


def _buildable(inputs: ExperimentInputs) -> set[RelationName]:
    contents = inputs.project.contents
    return {node.relation for node in (*contents.models, *contents.seeds)}


def _naming(inputs: ExperimentInputs) -> Naming:
    return Naming(inputs.estate, own_database(inputs.runner), (*inputs.relations, *_buildable(inputs)))


def run_scenarios(
    inputs: ExperimentInputs,
    ledger: Ledger,
    scenarios: Sequence[Scenario],
    faults: Sequence[Fault],
    witnessed: Witnessed | None = None,
) -> list[Experiment]:
    """Run the scenarios' faults, as `check_names` returned them, on one shadow, and record each experiment."""
    experiments: list[Experiment] = []

    def run_the_rest(question: Question | None) -> None:
        with open_experimenter(inputs, question) as experimenter:
            for scenario, named in list(zip(scenarios, faults, strict=True))[len(experiments) :]:
                fault, relation = experimenter.job(named)
                log.info("Breaking the shadow: %s", fault)
                try:
                    trial = try_fault(experimenter.prepared, fault, relation, measure=True)
                except TooNarrow:
                    raise
                except TwinError as error:
                    now = datetime.now(UTC)
                    failed = Experiment(fault=fault.to_json(), status=Status.ERROR, at=now, detail=error.cause)
                    ledger.record(failed.model_copy(update={"copied": inputs.copied}))
                    raise
                experiment = experimenter.grader.grade(trial, experimenter.prepared.fingerprint(relation))
                experiments.append(experiment.model_copy(update={"scenario": scenario.name, "title": scenario.title}))
                ledger.record(experiments[-1])
                if witnessed:
                    witnessed(find_witnesses(experimenter.prepared, experimenter.naming, trial))

    answer(question_of(inputs, faults), run_the_rest)
    return experiments


def plan_experiment(inputs: ExperimentInputs, named: Fault) -> DryRun:
    [checked] = check_names(inputs, [named])

    def plan(question: Question | None) -> DryRun:
        with open_experimenter(inputs, question) as experimenter:
            fault, relation = experimenter.job(checked)
            try:
                return DryRun(fault, plan_fault(experimenter.prepared, fault, relation))
            except (NotApplicable, StatementError) as reason:
                return DryRun(fault, [], str(reason))

    return answer(question_of(inputs, [checked]), plan)

"""Experiments on faults that a person names."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from datahub_twin.errors import InputError, TwinError
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Experiment, Status
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.partitions import on_parent, with_partition_spelt
from datahub_twin.experiment.targets import locate, spelt_as
from datahub_twin.experiment.trial import plan_fault, try_fault
from datahub_twin.experiment.witness import Witness, find_witnesses
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.faults.scenario import Scenario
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
    relations, contents = inputs.runner.describe(), inputs.project.contents
    buildable = {node.relation for node in (*contents.models, *contents.seeds)}
    naming = Naming(inputs.estate, own_database(inputs.runner), (*relations, *buildable))
    spelt = []
    for named in faults:
        fault = on_parent(named, relations)
        asset, relation = locate(inputs.runner, inputs.estate, naming, fault)
        if relation in relations:
            fault = with_partition_spelt(fault, relations[relation])
        # A model's columns are known only once it has been rebuilt.
        spelt.append(spelt_as(fault, asset, () if relation in buildable else relations[relation].columns))
    return spelt


def run_scenarios(
    inputs: ExperimentInputs,
    ledger: Ledger,
    scenarios: Sequence[Scenario],
    faults: Sequence[Fault],
    witnessed: Witnessed | None = None,
) -> list[Experiment]:
    """Run the scenarios' faults, as `check_names` returned them, on one shadow, and record each experiment."""
    experiments = []
    with open_experimenter(inputs) as experimenter:
        for scenario, named in zip(scenarios, faults, strict=True):
            fault, relation = experimenter.job(named)
            log.info("Breaking the shadow: %s", fault)
            try:
                trial = try_fault(experimenter.prepared, fault, relation)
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
    return experiments


def plan_experiment(inputs: ExperimentInputs, named: Fault) -> DryRun:
    [checked] = check_names(inputs, [named])
    with open_experimenter(inputs) as experimenter:
        fault, relation = experimenter.job(checked)
        try:
            return DryRun(fault, plan_fault(experimenter.prepared, fault, relation))
        except (NotApplicable, StatementError) as reason:
            return DryRun(fault, [], str(reason))

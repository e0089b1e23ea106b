"""The break and grade stages, for faults that a person names."""

from collections.abc import Sequence

from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.workspace import Workspace
from datahub_twin.evidence.records import Experiment
from datahub_twin.experiment import scenarios as running
from datahub_twin.experiment.witness import Witness
from datahub_twin.faults.scenario import Scenario


def run_scenarios(
    workspace: Workspace, scenarios: Sequence[Scenario], *, rebuild: str | None = None
) -> list[Experiment]:
    """Run each scenario's experiment on one shadow, and add it to the ledger."""
    return _run(workspace, scenarios, rebuild, None)


def run_with_witnesses(
    workspace: Workspace, scenario: Scenario, *, rebuild: str | None = None
) -> tuple[Experiment, list[Witness]]:
    """Run one experiment. On generated rows, also return some rows of each changed victim, which are not stored."""
    witnesses: list[Witness] = []
    [experiment] = _run(workspace, [scenario], rebuild, witnesses.extend)
    return experiment, witnesses


def _run(
    workspace: Workspace, scenarios: Sequence[Scenario], rebuild: str | None, witnessed: running.Witnessed | None
) -> list[Experiment]:
    with workspace.ledger.attempt("run") as summary:
        named = [running.runnable_fault(scenario) for scenario in scenarios]
        inputs = experiment_inputs(workspace, rebuild)
        faults = running.check_names(inputs, named)
        summary["faults"] = [fault.to_json() for fault in faults]
        experiments = running.run_scenarios(inputs, workspace.ledger, scenarios, faults, witnessed)
    rank_and_store(workspace)
    return experiments


def plan_scenario(workspace: Workspace, scenario: Scenario, *, rebuild: str | None = None) -> running.DryRun:
    """Show an experiment's statements. dbt needs a shadow to write them, but no fault is applied or recorded."""
    fault = running.runnable_fault(scenario)
    return running.plan_experiment(experiment_inputs(workspace, rebuild), fault)

"""Gathering what experiments need of a workspace."""

from contextlib import AbstractContextManager

from datahub_twin.api.workspace import Workspace
from datahub_twin.experiment import experimenter
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.project.empty import EmptyProject


def experiment_inputs(workspace: Workspace, rebuild: str | None = None) -> ExperimentInputs:
    """`rebuild` overrides the config's `experiment.rebuild`."""
    runner, project = workspace.runner, workspace.dbt or EmptyProject()
    if (rebuild or workspace.config.experiment.rebuild) != "dbt":
        # It then starts while the catalog is read.
        project.warm_up()
    return ExperimentInputs(workspace.config, runner, project, workspace.estate, workspace.state_dir, rebuild)


def open_experimenter(
    workspace: Workspace, rebuild: str | None = None
) -> AbstractContextManager[experimenter.Experimenter]:
    return experimenter.open_experimenter(experiment_inputs(workspace, rebuild))

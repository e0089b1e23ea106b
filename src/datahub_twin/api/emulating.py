"""What a workspace does otherwise when its warehouse is emulated."""

from collections.abc import Callable
from pathlib import Path

from datahub_twin.config import Config
from datahub_twin.dbt.artifacts import write_artifacts
from datahub_twin.dbt.emulated.frozen import FrozenProject
from datahub_twin.dbt.emulated.project import EmulatedProject, Surroundings
from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Estate
from datahub_twin.runners.protocol import Runner


def emulated_project(
    config: Config, runner: Runner, cache_file: Path, estate: Callable[[], Estate | None], *, has_datahub: bool
) -> EmulatedProject:
    assert config.dbt
    assert config.warehouse
    surroundings = Surroundings(config.warehouse.database, estate, has_datahub)
    return (FrozenProject if config.dbt.manifest else EmulatedProject)(config.dbt, runner, cache_file, surroundings)


def artifacts_of(project: DbtProject | None, runner: Runner) -> Path:
    """Write dbt's artifacts. The user's own are not used, since they may be for another target."""
    assert isinstance(project, EmulatedProject)
    compiled = {node_id: each.sql for node_id, each in project.written().items()}
    return write_artifacts(project, compiled, project.relations_once_built(), runner.database)


def refuse_guessed_names(project: DbtProject | None) -> None:
    """Raise unless it is known where the models stand. A DataHub server must not get names that Twin made up."""
    if isinstance(project, EmulatedProject) and project.guessed_names:
        raise InputError(
            f"Twin only guessed {project.guessed_names} for the models, so it writes nothing to DataHub.",
            "Set warehouse.database and dbt.target_schema, or ingest the dbt project into DataHub.",
        )

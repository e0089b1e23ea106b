"""dbt's `ModelBuilder` for each method of rebuilding."""

from typing import TYPE_CHECKING

from datahub_twin.dbt.builders.compiled import CompiledBuilder
from datahub_twin.dbt.builders.program import ProgramBuilder
from datahub_twin.dbt.builders.replay import ReplayBuilder
from datahub_twin.project.methods import Method
from datahub_twin.project.protocol import ModelBuilder
from datahub_twin.runners.protocol import Shadow

if TYPE_CHECKING:
    from datahub_twin.dbt.project import DbtProject


def builder_for(method: Method, project: "DbtProject", shadow: Shadow) -> ModelBuilder:
    """`method` is one that `methods_for` gave for this shadow."""
    match method:
        case Method.REPLAY:
            return ReplayBuilder(project, shadow)
        case Method.COMPILED:
            return CompiledBuilder(project, shadow, project.worker)
        case Method.PROGRAM:
            return ProgramBuilder(project, shadow)

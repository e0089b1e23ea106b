"""Writing the generated rows, for use as fixtures."""

from pathlib import Path

from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.api.workspace import Workspace, on_other_rows
from datahub_twin.config import with_rows
from datahub_twin.experiment.prepared import prepare_shadow
from datahub_twin.paths import with_home
from datahub_twin.rows.fixtures import Fixtures, own_files, write_fixtures


def write_rows(workspace: Workspace, out: str | Path) -> Fixtures:
    """Write each generated table as a CSV file, whatever `warehouse.rows.mode` says."""
    folder = with_home(out)
    # A folder that will not do is refused before the rows are generated.
    own_files(folder)
    if with_rows(workspace.config, "generated") != workspace.config:
        with on_other_rows(workspace, "generated") as other:
            return write_rows(other, folder)
    inputs = experiment_inputs(workspace)
    with prepare_shadow(inputs, inputs.project) as prepared:
        assert prepared.generated
        return write_fixtures(folder, prepared.generated, prepared.relations, prepared.dialect)

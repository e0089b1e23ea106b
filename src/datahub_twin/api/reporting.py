"""The reports. They come from the ledger alone: no catalog, warehouse or dbt is touched."""

from collections.abc import Sequence
from pathlib import Path

from datahub_twin.api.health import history
from datahub_twin.api.workspace import Workspace
from datahub_twin.progress import slow_step
from datahub_twin.report.history import Run
from datahub_twin.report.writing import Report, report_folder, title_of, write_report


def report(workspace: Workspace, out: str | Path | None = None) -> Report:
    """Write the HTML page, `LATEST.md`, JUnit XML and CSV files into `out`, by default the config's `report.dir`."""
    return report_on_runs(workspace, out, history(workspace))


def report_on_runs(workspace: Workspace, out: str | Path | None, runs: Sequence[Run]) -> Report:
    """The nightly passes `runs` in which it has already ended, since its own end is recorded after its report."""
    config, root, scope = workspace.config, workspace.root, workspace.scope
    folder, title = report_folder(config, root, out), title_of(config, root, scope)
    with slow_step("Making the report from the evidence"):
        return write_report(
            folder, title, config, scope, workspace.ledger, runs, local_catalog=workspace.uses_local_catalog
        )

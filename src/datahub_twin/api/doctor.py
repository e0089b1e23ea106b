"""Checking each connection, privilege and version."""

from datahub_twin.api.workspace import Workspace
from datahub_twin.doctor import diagnosis


def diagnose(workspace: Workspace) -> diagnosis.Diagnosis:
    """Run every check that the config calls for. One that fails stops only those that would fail for its reason."""
    # An estate that was kept would not show that the MCP server works.
    workspace.refresh = True

    def require_writable() -> None:
        from datahub_twin.api import publishing

        publishing.require_writable(workspace)

    connections = diagnosis.Connections(
        catalog=lambda: workspace.catalog,
        mcp=lambda: workspace.mcp,
        require_writable=require_writable,
        estate=lambda: workspace.estate,
        runner=lambda: workspace.runner,
        project=lambda: workspace.dbt,
    )
    return diagnosis.diagnose(workspace.config, connections)

"""Filling the local catalog through DataHub's standard sources."""

import logging
from typing import Any

from datahub_twin.api.workspace import Workspace
from datahub_twin.dbt.artifacts import artifacts_folder
from datahub_twin.dbt.manifest_names import manifest_naming_tables
from datahub_twin.errors import CatalogError, InputError
from datahub_twin.experiment.needs import needs_of
from datahub_twin.local.ingest import IngestReport, ingest, label_of

log = logging.getLogger(__name__)


def ingest_catalog(workspace: Workspace) -> dict[str, IngestReport]:
    """Ingest the warehouse, then the dbt project, and return each source's report by its type."""
    if not workspace.uses_local_catalog:
        raise InputError(
            "`twin catalog ingest` fills only the local catalog, and catalog.server names a DataHub.",
            "Ingest that with DataHub's own recipes.",
        )
    runner, scope = workspace.runner, workspace.scope

    def run(source: dict[str, Any]) -> IngestReport:
        log.info("Running the %s source", label_of(source))
        source["config"]["env"] = scope.env
        name = "-".join(filter(None, ("twin", scope.platform_instance, scope.env)))
        return ingest(workspace.catalog.url, source, pipeline_name=name)

    with workspace.ledger.attempt("catalog ingest"):
        warehouse = runner.ingestion_source()
        instance = {"platform_instance": scope.platform_instance} if scope.platform_instance else {}
        warehouse["config"] |= instance
        artifacts = None
        if workspace.emulated:
            from datahub_twin.api.emulating import artifacts_of

            artifacts = artifacts_of(workspace.dbt, runner)
        elif workspace.dbt and workspace.config.warehouse:
            needs = needs_of(workspace.config.warehouse, runner, workspace.dbt, workspace.state_dir)
            has_rows = needs.rows_of != frozenset() and workspace.config.warehouse.rows.mode != "schema"
            artifacts = artifacts_folder(workspace.dbt, runner, needs, may_copy_rows=has_rows)
        # The warehouse goes first: its source replaces a view's lineage, to which dbt's then adds.
        reports = {label_of(warehouse): run(warehouse)}
        if workspace.dbt and artifacts:
            keeps_case = reports[label_of(warehouse)].keeps_case
            config = {
                "manifest_path": str(manifest_naming_tables(workspace.dbt, artifacts, keeps_case=keeps_case)),
                "catalog_path": str(artifacts / "catalog.json"),
                "target_platform": scope.platform,
                # Left out, it draws a warning; and true would lower the platform instance as well.
                "convert_urns_to_lowercase": False,
                **instance,
                **({"target_platform_instance": scope.platform_instance} if instance else {}),
            }
            reports["dbt"] = run({"type": "dbt", "config": config})
        if not any(report.datasets for report in reports.values()):
            raise CatalogError("The sources found no table or view.", "Check the database and warehouse.schemas.")
    vars(workspace).pop("estate", None)
    return reports

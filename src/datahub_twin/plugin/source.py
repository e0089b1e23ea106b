"""The ingestion source `type: twin`."""

from collections.abc import Iterable
from typing import Any, Self

from datahub.configuration.common import ConfigurationError
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.decorators import SupportStatus, capability, config_class, platform_name, support_status
from datahub.ingestion.api.source import SourceCapability, TestableSource, TestConnectionReport
from datahub.ingestion.api.workunit import MetadataWorkUnit
from datahub.ingestion.workunit_processors.auto_workunits_reporter import AutoWorkunitsReporterProcessor

from datahub_twin.api import publishing
from datahub_twin.api.ghosts import check_features, latest_scan
from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import InputError, TwinError
from datahub_twin.evidence.records import Status
from datahub_twin.ghosts.findings import Scan
from datahub_twin.plugin.logs import show_progress
from datahub_twin.plugin.recipe_secrets import mask_recipe
from datahub_twin.plugin.source_checks import check_connection
from datahub_twin.plugin.source_config import TwinSourceConfig, TwinSourceReport
from datahub_twin.plugin.source_folder import LASTING_FOLDER_FIX, folder_may_not_last, require_lasting_folder
from datahub_twin.plugin.source_sink import holds_back_recipe, writes_to_graph
from datahub_twin.publish.assertions import BREAKER_WARNING
from datahub_twin.publish.gateway import Proposal
from datahub_twin.publish.plan import Baseline, Plan
from datahub_twin.rank.findings import CATALOG_PREDICTOR

ORIGIN = "The recipe's source.config"
# The lowest tier, which was called TESTING before acryl-datahub 1.7.0.8.
_SUPPORT = SupportStatus["ALPHA" if "ALPHA" in SupportStatus.__members__ else "TESTING"]


@platform_name("Twin", id="twin")
@config_class(TwinSourceConfig)
@support_status(_SUPPORT)
@capability(SourceCapability.PLATFORM_INSTANCE, "Scoped by `catalog.platform_instance`")
@capability(SourceCapability.TEST_CONNECTION, "Checks the warehouse, and the catalog where the config names one")
class TwinSource(TestableSource):
    """Publishes fragility and confidence scores, assertions, incidents for observed damage, and ML features' ghosts."""

    def __init__(self, config: TwinSourceConfig, ctx: PipelineContext) -> None:
        super().__init__(ctx)
        self.config = config
        self.report = TwinSourceReport()
        self._scenarios = config.load_scenarios()
        require_lasting_folder(config)
        if folder_may_not_last(config):
            self.report.warning(title="Twin's evidence may not outlast a restart", message=LASTING_FOLDER_FIX)
        self._workspace: Workspace = config.open_workspace(ctx.graph)
        if ctx.graph is None and self._workspace.config.catalog.server is None:
            raise InputError("Twin has no catalog to read.", "With this sink, set datahub_api or catalog.server.")

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        show_progress()
        # First of all, since the sink sends what it has queued even when the source cannot be created.
        masked = ctx.pipeline_config is not None and mask_recipe(ctx.pipeline_config)
        if masked and not holds_back_recipe(ctx):
            raise ConfigurationError(
                "The recipe spells out a secret that DataHub does not mask, and in this sink mode DataHub uploads the "
                "recipe before any source starts. Change that secret, and give it as ${VARIABLE} or under `password`."
            )
        try:
            source = cls(TwinSourceConfig.parse(config_dict, ORIGIN), ctx)
        except TwinError as error:
            raise ConfigurationError(str(error)) from None
        if masked:
            source.report.warning(
                title="The recipe spells out a secret",
                message="Twin masked it in the uploaded recipe. Give it as ${VARIABLE}, or under `password`.",
            )
        return source

    @staticmethod
    def test_connection(config_dict: dict[str, Any]) -> TestConnectionReport:
        return check_connection(config_dict, ORIGIN)

    def get_allowed_workunit_processors(self) -> list[Any]:
        # The others would revive soft-deleted datasets, and add browse paths to entities that are not Twin's.
        return [AutoWorkunitsReporterProcessor]

    def get_workunits_internal(self) -> Iterable[MetadataWorkUnit]:
        try:
            plan = self._run()
        except TwinError as error:
            self.report.failure(title="Twin could not publish", message="The run stopped.", context=str(error))
            return
        self._tally(plan)
        yield from map(_work_unit, plan.proposals())

    def get_report(self) -> TwinSourceReport:
        return self.report

    def close(self) -> None:
        self._workspace.close()
        super().close()

    def _run(self) -> Plan:
        workspace, ctx = self._workspace, self.ctx
        self.report.catalog = (
            "Twin's local catalog, not a DataHub server" if workspace.uses_local_catalog else "DataHub"
        )
        if workspace.emulated:
            self.report.warehouse = f"{workspace.emulated}, emulated on DuckDB with generated rows"
        direct = writes_to_graph(ctx)
        if ctx.dry_run_mode or ctx.preview_mode:
            self.report.scenarios_skipped = len(self._scenarios)
            self._tally_features(latest_scan(workspace))
            baseline: Baseline = "catalog" if direct else "nothing"
            return publishing.plan(workspace, baseline, definitions_first=direct and not ctx.dry_run_mode)
        if direct:
            publishing.require_writable(workspace)
        publishing.require_known_names(workspace)
        if self._scenarios:
            self._run_scenarios()
        self._tally_features(check_features(workspace))
        # Most settings of the REST sink hide a refusal, and it drains only after the source has closed. So Twin
        # writes and reads back by itself; the same proposals then pass through the sink, where they change nothing.
        return publishing.publish(workspace) if direct else publishing.plan(workspace, "nothing")

    def _run_scenarios(self) -> None:
        from datahub_twin.api.experiments import run_scenarios

        for experiment in run_scenarios(self._workspace, self._scenarios):
            if experiment.status is Status.ERROR:
                context = f"{experiment.scenario}: {experiment.detail}"
                self.report.failure(title="A scenario could not run", message="It left no evidence.", context=context)
                continue
            self.report.scenarios_run += 1
            grade = experiment.grades.get(CATALOG_PREDICTOR)
            for name in grade.missed if grade else ():
                self.report.missed_by_column_lineage.append(f"{experiment.scenario}: {name}")

    def _tally_features(self, scan: Scan | None) -> None:
        if scan is None:
            return
        self.report.features_checked = {str(status): count for status, count in scan.counts.items() if count}
        for finding in scan.problems:
            self.report.features_broken.append(f"{finding.name}: {finding.status}")
        for cause in scan.outages:
            message = "They count as unverifiable, and earlier findings stand."
            self.report.warning(title="ML features could not be checked", message=message, context=cause)

    def _tally(self, plan: Plan) -> None:
        report, written = self.report, plan.summary()
        report.estate_fingerprint = self._workspace.estate.fingerprint
        report.datasets_scored, report.definitions_written = written.datasets, written.definitions
        report.values_written, report.values_removed = written.values_written, written.values_removed
        report.entities_written, report.entities_retired = written.entities_written, written.entities_retired
        if "assertion" in written.entities_written:
            report.warning(title="Twin's assertions can trip a circuit breaker", message=BREAKER_WARNING)
        for urn in written.gone:
            report.warning(title="A dataset has left the catalog", message="It was not written to.", context=urn)
        for warning in self._workspace.ledger.warnings():
            report.warning(title="The ledger is damaged", message="Some evidence is left out.", context=warning)
        for warning in self._workspace.estate.warnings:
            report.info(title="Reading the estate", message="Twin noted a gap in the catalog.", context=warning)


def _work_unit(proposal: Proposal) -> MetadataWorkUnit:
    """Never primary, or stateful ingestion would soft-delete a dataset that a later run leaves alone."""
    name = f"{proposal.entityUrn}-{proposal.aspectName}"
    if isinstance(proposal, MetadataChangeProposalWrapper):
        return MetadataWorkUnit(name, mcp=proposal, is_primary_source=False)
    return MetadataWorkUnit(name, mcp_raw=proposal, is_primary_source=False)

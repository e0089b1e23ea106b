"""`datahub ingest --test-source-connection`. DataHub passes it the source's config alone, without the sink."""

from collections.abc import Callable
from typing import Any

from datahub.ingestion.api.source import CapabilityReport, SourceCapability, TestConnectionReport

from datahub_twin.api import publishing
from datahub_twin.errors import TwinError
from datahub_twin.plugin.source_config import TwinSourceConfig


def check_connection(config_dict: dict[str, Any], origin: str) -> TestConnectionReport:
    try:
        config = TwinSourceConfig.parse(config_dict, origin)
        config.load_scenarios()
        workspace = config.open_workspace(None)
    except TwinError as error:
        return TestConnectionReport(basic_connectivity=_failed(error.cause, error.fix))
    reports: dict[SourceCapability | str, CapabilityReport] = {}
    with workspace:
        if workspace.config.catalog.server:
            reports["catalog"] = _attempt(lambda: workspace.mcp.direct.check())
            if reports["catalog"].capable:
                reports["catalog version"] = _attempt(lambda: publishing.require_writable(workspace))
        if workspace.config.warehouse:
            try:
                for check in workspace.runner.checks():
                    # Several checks may have one name, and then a failure must stand.
                    if check.ok:
                        reports.setdefault(check.name, CapabilityReport(capable=True))
                    else:
                        reports[check.name] = _failed(check.detail, check.fix)
            except TwinError as error:
                reports["warehouse"] = _failed(error.cause, error.fix)
    if not reports:
        fix = "DataHub does not show the sink to this test. Set catalog.server or warehouse to have them checked."
        return TestConnectionReport(basic_connectivity=_failed("The source's config names nothing to connect to.", fix))
    unreachable = (reports[name] for name in ("catalog", "warehouse") if name in reports and not reports[name].capable)
    basic = next(unreachable, CapabilityReport(capable=True))
    return TestConnectionReport(basic_connectivity=basic, capability_report=reports)


def _attempt(check: Callable[[], None]) -> CapabilityReport:
    try:
        check()
    except TwinError as error:
        return _failed(error.cause, error.fix)
    return CapabilityReport(capable=True)


def _failed(cause: str, fix: str) -> CapabilityReport:
    return CapabilityReport(capable=False, failure_reason=cause, mitigation_message=fix or None)

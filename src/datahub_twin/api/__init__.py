"""Twin's public Python API: open a `Workspace`, and call a stage with it. Other modules may change in any release."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datahub_twin.api.answering import audit, impact, why
    from datahub_twin.api.cataloging import ingest_catalog
    from datahub_twin.api.experiments import run_scenarios
    from datahub_twin.api.ghosts import check_features
    from datahub_twin.api.predicting import predict
    from datahub_twin.api.profiling import profile
    from datahub_twin.api.publishing import prove, unwrite, write
    from datahub_twin.api.queueing import next_experiments
    from datahub_twin.api.ranking import refresh_usage, simulate_departure
    from datahub_twin.api.reading import read
    from datahub_twin.api.reporting import report
    from datahub_twin.api.storing import rank
    from datahub_twin.api.sweeping import sweep
    from datahub_twin.api.workspace import Workspace
    from datahub_twin.errors import TwinError
    from datahub_twin.faults.kinds import parse_fault
    from datahub_twin.faults.scenario import Scenario, load_scenario
else:
    # Each name is imported when it is first used, so that a command loads only the stages that it runs.
    _MODULES = {
        "Scenario": "faults.scenario",
        "TwinError": "errors",
        "Workspace": "api.workspace",
        "audit": "api.answering",
        "check_features": "api.ghosts",
        "impact": "api.answering",
        "ingest_catalog": "api.cataloging",
        "load_scenario": "faults.scenario",
        "next_experiments": "api.queueing",
        "parse_fault": "faults.kinds",
        "predict": "api.predicting",
        "profile": "api.profiling",
        "prove": "api.publishing",
        "rank": "api.storing",
        "read": "api.reading",
        "refresh_usage": "api.ranking",
        "report": "api.reporting",
        "run_scenarios": "api.experiments",
        "simulate_departure": "api.ranking",
        "sweep": "api.sweeping",
        "unwrite": "api.publishing",
        "why": "api.answering",
        "write": "api.publishing",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"datahub_twin.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})


__all__ = [
    "Scenario",
    "TwinError",
    "Workspace",
    "audit",
    "check_features",
    "impact",
    "ingest_catalog",
    "load_scenario",
    "next_experiments",
    "parse_fault",
    "predict",
    "profile",
    "prove",
    "rank",
    "read",
    "refresh_usage",
    "report",
    "run_scenarios",
    "simulate_departure",
    "sweep",
    "unwrite",
    "why",
    "write",
]

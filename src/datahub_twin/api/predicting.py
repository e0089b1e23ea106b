"""Predicting a fault's damage, with no shadow."""

from dataclasses import asdict, dataclass
from typing import Any

from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import InputError
from datahub_twin.experiment.targets import resolve_fault, resolve_with_partition
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import OwnerDeparture
from datahub_twin.predict.model import Prediction
from datahub_twin.predict.predictors import Predictors
from datahub_twin.predict.timeline import Timeline, simulate
from datahub_twin.progress import slow_step


@dataclass(frozen=True)
class Forecast:
    fault: Fault
    """Spelt as the catalog spells its asset and column."""
    predictions: dict[str, Prediction]
    """By predictor."""
    fallout: Timeline
    """When each of the `twin` predictor's victims is hit, and whom that pages."""

    @property
    def timeline(self) -> Timeline:
        """The plain name of `fallout`."""
        return self.fallout

    def to_json(self) -> dict[str, Any]:
        return {
            "fault": self.fault.to_json(),
            "status": "predicted",
            "predictions": {name: asdict(prediction) for name, prediction in self.predictions.items()},
            "time_and_people": self.timeline.model_dump(mode="json"),
        }


def predict(workspace: Workspace, fault: Fault | OwnerDeparture) -> Forecast:
    """Ask the three predictors about a fault. Nothing is recorded as evidence."""
    if not isinstance(fault, Fault):
        raise InputError(f"{fault.kind} has no victims to predict.", "Use simulate_departure.")
    if workspace.config.warehouse or fault.partition:
        fault = resolve_with_partition(workspace.estate, workspace.runner, fault)
    else:
        fault = resolve_fault(workspace.estate, fault)
    code = workspace.code()
    with slow_step("Following the fault through the SQL"):
        predictions = Predictors(workspace.estate, code).predict(fault)
    estate = code.declared.added_to(workspace.estate)
    timeline = simulate(estate, fault.asset, predictions["twin"], workspace.config.predict.cadence_property)
    return Forecast(fault, predictions, timeline)

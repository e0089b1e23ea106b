"""`twin predict`."""

from __future__ import annotations

from typing import Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.fault_options import fault_options, scenario_from


@command()
@fault_options
@click.option("--paths", is_flag=True, help="Show every step from the fault to each victim, not only the last.")
def predict(call: Invocation, /, paths: bool, **options: Any) -> None:
    """Say what a fault would damage, why, when, and whom it would page.

    FAULT is a scenario file; or name the fault with --fault, --asset and --column. No fault is applied.
    """
    from datahub_twin.api import predicting, ranking
    from datahub_twin.cli.predict_view import render_forecast
    from datahub_twin.cli.rank_view import render_departure
    from datahub_twin.faults.kinds import OwnerDeparture

    fault = scenario_from(options).fault
    if isinstance(fault, OwnerDeparture):
        departure = ranking.simulate_departure(call.workspace, fault.owner)
        call.show(departure.to_json(), lambda out: render_departure(out, departure))
        return
    forecast = predicting.predict(call.workspace, fault)
    call.show(forecast.to_json(), lambda out: render_forecast(out, forecast, paths))

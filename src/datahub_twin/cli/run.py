"""`twin run`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.fault_options import fault_options, scenario_from
from datahub_twin.cli.options import rebuild_option, rows_option
from datahub_twin.cli.output import tell

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.experiment.scenarios import DryRun


@command()
@fault_options
@rebuild_option
@rows_option
@click.option("--dry-run", is_flag=True, help="Show every statement of the experiment, and run none of them.")
def run(invocation: Invocation, /, dry_run: bool, rebuild: str | None, **options: Any) -> None:
    """Break a copy of the warehouse in one way, and grade the catalog.

    FAULT is a scenario file. Or give --fault KIND --asset NAME [--column C].
    """
    from datahub_twin.api.experiments import plan_scenario, run_with_witnesses
    from datahub_twin.cli.experiment_view import show_experiment
    from datahub_twin.cli.witness_view import show_witnesses

    scenario = scenario_from(options)
    if dry_run:
        plan = plan_scenario(invocation.workspace, scenario, rebuild=rebuild)
        steps = [{"purpose": purpose, "statements": statements} for purpose, statements in plan.steps]
        document = {"fault": plan.fault.to_json(), "dry_run": True, "steps": steps, "detail": plan.detail}
        invocation.show(document, lambda console: _show_plan(console, plan))
        return
    experiment, witnesses = run_with_witnesses(invocation.workspace, scenario, rebuild=rebuild)

    def show(console: Console) -> None:
        show_experiment(console, experiment)
        show_witnesses(console, witnesses)

    invocation.show({**experiment.to_json(), "witnesses": list(map(asdict, witnesses))}, show)
    if experiment.status == "error":
        tell(f"Error: {experiment.detail}.")
        raise SystemExit(2)


def _show_plan(console: Console, plan: DryRun) -> None:
    for purpose, statements in plan.steps:
        console.print(f"-- {' '.join(purpose.split())}", style="bold", soft_wrap=True)
        for statement in statements:
            lines = (line.rstrip() for line in statement.strip().rstrip(";").splitlines())
            console.print("\n".join(filter(None, lines)) + ";\n", soft_wrap=True)
    console.print(f"-- Nothing would run: {plan.detail}." if plan.detail else "-- Dry run: none of this was run.")

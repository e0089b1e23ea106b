"""`twin nightly` and `twin status`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import seconds_in
from datahub_twin.cli.output import tell
from datahub_twin.errors import InputError
from datahub_twin.phrases import listed

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.nightly.night import Night
    from datahub_twin.nightly.status import Status

_NIGHTS = 7
_STYLES = {"done": "", "skipped": "dim", "failed": "red", "error": "red"}


@command()
@click.option("--budget", metavar="TIME", help="Start no experiment after this long (default: nightly.budget).")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="The report's folder (default: report.dir)."
)
def nightly(call: Invocation, budget: str | None, out: Path | None) -> None:
    """Run unattended: read, rank, sweep, ghosts, write, prove, report.

    Exit 1 if the catalog disagrees with the evidence, and 2 if a stage could not run.
    """
    from datahub_twin.api import nights
    from datahub_twin.api.workspace import Workspace
    from datahub_twin.config import Config

    try:
        seconds, workspace = seconds_in("--budget", budget), call.workspace
    except InputError as error:
        # A secret that the scheduler did not export must not look like a night on which nothing ran.
        if call.config_file.is_file():
            with Workspace(Config(), call.config_file.resolve().parent) as bare:
                nights.record_refusal(bare, error)
        raise
    night = nights.nightly(workspace, budget=seconds, out=out)
    call.show(night.to_json(), lambda console: _render_night(console, night))
    if night.failure:
        tell(f"The night failed. {night.failure}")
        raise click.exceptions.Exit(1 if any(stage.status == "failed" for stage in night.stages) else 2)


@command(reads=False)
@click.option("--max-age", metavar="TIME", help="How old the last success may be (default: nightly.max_age).")
def status(call: Invocation, max_age: str | None) -> None:
    """Show the latest nights; exit 1 if the last success is too old."""
    from datahub_twin.api import health

    found = health.status(call.workspace, seconds_in("--max-age", max_age))
    call.show(found.to_json(), lambda console: _render_status(console, found))
    if not found.healthy:
        raise click.exceptions.Exit(1)


def _render_night(console: Console, night: Night) -> None:
    from datahub_twin.cli.drawing import indented_table
    from datahub_twin.report.words import span

    table = indented_table("stage", "result", "took", "detail", numbers=("took",))
    for stage in night.stages:
        took = "" if stage.status == "skipped" else span(stage.seconds)
        table.add_row(stage.name, stage.status, took, stage.detail, style=_STYLES[stage.status])
    console.print(table)
    if night.changes:
        console.print("\nWhat changed", style="bold")
    elif not night.failure:
        console.print("\nNothing of note has changed.", style="bold")
    for change in night.changes:
        console.print(f"  {change.headline}" + (f": {listed(change.subjects)}" if change.subjects else ""))
    if night.digest != "not sent":
        console.print(f"The digest was {night.digest}.")
    if not night.failure:
        console.print("The night succeeded.", style="green")


def _render_status(console: Console, found: Status) -> None:
    from datahub_twin.cli.drawing import indented_table
    from datahub_twin.report.words import moment, span

    if found.age is not None:
        verdict = "Healthy" if found.healthy else "Stale"
        line = f"{verdict}: the last success was {span(found.age)} ago, and the limit is {span(found.max_age)}."
    elif found.nights:
        line = "Not healthy: no night has succeeded."
    else:
        line = "Not healthy: `twin nightly` has never run here."
    console.print(line, style="bold green" if found.healthy else "bold red")
    if found.nights:
        table = indented_table("started", "result", "took", "detail", numbers=("took",))
        table.columns[0].no_wrap = True
        for run in reversed(found.nights[-_NIGHTS:]):
            took = "" if run.seconds is None else span(run.seconds)
            style = "red" if run.verdict.is_bad else ""
            table.add_row(moment(run.started_at), run.verdict, took, run.detail, style=style)
        console.print(table)

"""`twin report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.phrases import counted

if TYPE_CHECKING:
    from rich.console import Console


@command(reads=False)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder to write to (default: report.dir, else twin-report beside the config file).",
)
def report(call: Invocation, out: Path | None) -> None:
    """Write the HTML page, LATEST.md, JUnit XML and CSV files.

    They come from the stored evidence alone: no catalog, warehouse or dbt is needed.
    """
    from datahub_twin.api import reporting

    made = reporting.report(call.workspace, out)

    def render(console: Console) -> None:
        console.print(f"Reported on {counted(made.assets, 'asset')} and {counted(made.experiments, 'experiment')}.")
        for warning in made.warnings:
            console.print(f"Warning: {warning}", style="yellow")
        if made.fixes:
            console.print("\nWhat to fix first", style="bold")
        for number, fix in enumerate(made.fixes, 1):
            console.print(f"  {number}. {fix.title}")
        console.print(f"\nWrote {', '.join(file.name for file in made.files)}.")
        console.print(f"Open the report: {made.page.as_uri()}", style="bold", soft_wrap=True)

    call.show(made.to_json(), render)

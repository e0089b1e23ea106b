"""`twin catalog`."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.errors import InputError
from datahub_twin.phrases import counted

if TYPE_CHECKING:
    from rich.console import Console


@command(reads=False)
def ingest(invocation: Invocation) -> None:
    """Fill the local catalog through DataHub's standard sources."""
    from datahub_twin.api.cataloging import ingest_catalog

    reports = ingest_catalog(invocation.workspace)

    def render(console: Console) -> None:
        for source, report in reports.items():
            wrote = f"{counted(report.records, 'record')} on {counted(report.datasets, 'dataset')}"
            if report.removed:
                wrote += f", and marked {counted(len(report.removed), 'entity', 'entities')} as gone"
            console.print(f"The {source} source wrote {wrote}.")
            for warning in report.warnings:
                console.print(f"  warning: {warning}", style="yellow")

    invocation.show({"sources": {source: vars(report) for source, report in reports.items()}}, render)


@command(reads=False)
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks a free one.")
def serve(invocation: Invocation, port: int) -> None:
    """Keep the local catalog up, on loopback, for other clients."""
    from datahub_twin.local.session import serve_catalog, wait_while_served

    workspace = invocation.workspace
    if not workspace.uses_local_catalog:
        raise InputError("catalog.server is not `local`, so this workspace has no catalog of its own to serve.")
    with serve_catalog(workspace.state_dir, port=port) as url, suppress(KeyboardInterrupt):
        invocation.show({"url": url}, lambda console: console.print(f"Serving at {url}. Stop it with Ctrl-C."))
        sys.stdout.flush()
        wait_while_served(workspace.state_dir)


catalog = click.Group("catalog", commands=[ingest, serve], help="Fill or serve the local catalog.")

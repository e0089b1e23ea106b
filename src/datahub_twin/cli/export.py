"""`twin export`."""

from pathlib import Path

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.phrases import counted


@command(reads=False)
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), required=True, metavar="FILE")
def export(invocation: Invocation, out: Path) -> None:
    """Write the evidence ledger as JSON Lines."""
    ledger = invocation.workspace.ledger
    with out.open("w", encoding="utf-8") as file:
        count = ledger.export(file)
    invocation.show(
        {"file": str(out), "entries": count},
        lambda console: console.print(f"Wrote {counted(count, 'entry', 'entries')} to {out}."),
    )

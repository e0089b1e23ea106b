"""`twin export`."""

from pathlib import Path

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.errors import InputError
from datahub_twin.phrases import counted


@command(reads=False)
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), required=True, metavar="FILE")
def export(invocation: Invocation, out: Path) -> None:
    """Write the evidence ledger as JSON Lines."""
    from datahub_twin.evidence.ledger import LEDGER_FILE

    ledger = invocation.workspace.ledger
    if out.resolve() == (invocation.workspace.state_dir / LEDGER_FILE).resolve():
        raise InputError(f"{out} is the ledger itself.", "Choose another --out.")
    with out.open("w", encoding="utf-8") as file:
        count = ledger.export(file)
    invocation.show(
        {"file": str(out), "entries": count},
        lambda console: console.print(f"Wrote {counted(count, 'entry', 'entries')} to {out}."),
    )

"""`twin rows`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.phrases import counted, listed

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.rows.fixtures import Fixtures

_SHOWN = 8


@command()
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="The folder for the files.")
def rows(invocation: Invocation, out: Path) -> None:
    """Write the generated rows as CSV files, for use as fixtures."""
    from datahub_twin.api.fixtures import write_rows

    invocation.rows = "generated"
    fixtures = write_rows(invocation.workspace, out)
    invocation.show(asdict(fixtures) | {"folder": str(fixtures.folder)}, lambda console: _show(console, fixtures))


def _show(console: Console, fixtures: Fixtures) -> None:
    from datahub_twin.cli.sweep_view import show_coverage

    tables, total = fixtures.tables, sum(table.rows for table in fixtures.tables)
    console.print(f"Wrote {counted(total, 'row')} of {counted(len(tables), 'table')} to {fixtures.folder}.")
    if fixtures.kept:
        console.print(f"  Withheld, as tables in warehouse.rows.keep: {listed(fixtures.kept, _SHOWN)}")
    if columns := [f"{table.table}.{column}" for table in tables for column in table.withheld]:
        console.print(f"  Withheld and left empty, since their values may come from those: {listed(columns, _SHOWN)}")
    show_coverage(console, fixtures.coverage)

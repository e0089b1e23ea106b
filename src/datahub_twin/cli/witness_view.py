"""Drawing an experiment's witnesses for a terminal."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from datahub_twin.cli.drawing import indented_table
from datahub_twin.experiment.witness import Witness
from datahub_twin.phrases import and_more, counted
from datahub_twin.scrubbing import scrub

_VICTIMS = 3
_COLUMNS = 6
_WIDEST = 28


def show_witnesses(console: Console, witnesses: Sequence[Witness]) -> None:
    """The first few, and those with rows before those without."""
    for witness in sorted(witnesses, key=lambda each: not each.rows)[:_VICTIMS]:
        if not witness.rows:
            console.print(f"  No witness in {witness.asset}: {witness.detail}.", style="dim")
            continue
        console.print(f"  Witness in {witness.asset}:", style="bold")
        console.print(Padding(_table(witness), (0, 0, 0, 2), expand=False))
        if witness.withheld:
            columns = counted(witness.withheld, "column")
            console.print(f"    Withheld: {columns} that may come from a table in warehouse.rows.keep.", style="dim")
    if more := and_more(len(witnesses), _VICTIMS):
        console.print(f"  {more}; --json has each victim's witness", style="dim")


def _table(witness: Witness) -> Table:
    columns = [*witness.identifying, *witness.changed][:_COLUMNS]
    table = indented_table("row", *columns)
    for row in witness.rows:
        if row.before is not None and row.after is not None:
            table.add_row("before", *(_cell(row.before, column) for column in columns))
            styles = ("yellow" if column in witness.changed else "dim" for column in columns)
            table.add_row("after", *(_cell(row.after, *each) for each in zip(columns, styles, strict=True)))
        else:
            values = row.before or row.after or {}
            table.add_row("new" if row.before is None else "lost", *(_cell(values, column) for column in columns))
    return table


def _cell(row: Mapping[str, Any], column: str, style: str = "") -> Text:
    if column not in row:
        return Text("(no column)", style)
    value = row[column]
    is_bare = isinstance(value, str) and value.isprintable() and value not in ("", "null")
    # Before it is cut, which would hide a secret from the search for it.
    text = Text(scrub(value if is_bare else json.dumps(value)), style)
    text.truncate(_WIDEST, overflow="ellipsis")
    return text

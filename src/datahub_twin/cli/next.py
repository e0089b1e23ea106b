"""`twin next`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import split_words
from datahub_twin.phrases import counted, listed

if TYPE_CHECKING:
    from rich.console import Console


@command("next")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show N experiments (default: 10; all as JSON).")
@click.option("--faults", "kinds", multiple=True, metavar="A,B", help="The kinds of fault (default: all).")
@click.option("--select", multiple=True, metavar="PATTERN", help="Tables or columns, like 'raw.*' (default: sources).")
def next_command(call: Invocation, top: int | None, kinds: tuple[str, ...], select: tuple[str, ...]) -> None:
    """Say which experiments would teach the most, and why."""
    from datahub_twin.api.queueing import queue_of
    from datahub_twin.cli.drawing import ruled_table
    from datahub_twin.experiment.unread_tables import NOTHING_READS_IT

    queue = queue_of(call.workspace, split_words(kinds), split_words(select))
    entries = queue.entries
    waiting = sum(1 for entry in entries if entry.novelty)

    def render(out: Console) -> None:
        if queue.unread:
            tables = counted(len(queue.unread), "table")
            out.print(f"Left out {tables} that the last sweep found nothing to read: {listed(queue.unread)}.")
        if not entries:
            out.print("No such fault fits a dataset in scope. Try other --faults, or --select.")
            return
        numbers = ("Priority", "Fragility", "Doubt", "Novelty")
        table = ruled_table("#", "Fault", *numbers, "Why", numbers=("#", *numbers))
        for place, entry in enumerate(entries[: top or 10], 1):
            values = (f"{entry.priority:.1f}", f"{entry.fragility:.1f}", f"{entry.doubt:.2f}", f"{entry.novelty:.2f}")
            table.add_row(str(place), str(entry.fault), *values, entry.why)
        out.print(f"{counted(len(entries), 'possible experiment')}; {waiting or 'none'} still to run", style="bold")
        out.print(table)
        out.print("`twin sweep --budget 10m` follows this order.", style="dim")

    document = {
        "possible": len(entries),
        "waiting": waiting,
        "queue": [entry.to_json() for entry in entries[:top]] if call.as_json else [],
        "not_swept": [{"asset": asset, "reason": NOTHING_READS_IT} for asset in queue.unread],
    }
    call.show(document, render)

"""The tables and notes that the views share."""

from collections.abc import Collection, Iterable

from rich import box
from rich.console import Console
from rich.table import Table


def ruled_table(*headings: str, numbers: Collection[str] = ()) -> Table:
    """A table at the margin, with a line under its headings. The columns of `numbers` are set to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    return _with_columns(table, headings, numbers)


def indented_table(*headings: str, numbers: Collection[str] = ()) -> Table:
    """The same without a line, for under a heading of its own."""
    return _with_columns(Table(box=None, header_style="bold", padding=(0, 0, 0, 2)), headings, numbers)


def _with_columns(table: Table, headings: Iterable[str], numbers: Collection[str]) -> Table:
    for heading in headings:
        table.add_column(heading, justify="right" if heading in numbers else "left", overflow="fold")
    return table


def show_notes(out: Console, notes: Iterable[str]) -> None:
    for note in notes:
        out.print(f"Note: {note}", style="yellow")

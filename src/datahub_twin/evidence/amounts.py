"""How much a relation has changed. Every figure is a percentage, so that none is a value from a row."""

from collections.abc import Callable
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from datahub_twin.phrases import and_more, counted


class NoPercentage(StrEnum):
    FROM_ZERO = "from_zero"
    """It was zero and is not now."""
    WITHHELD = "withheld"
    """It is a sum of so few values that its change could give one away."""


Percentage = float | NoPercentage
"""A change against the size of what was there: -100 is all of it gone, and 100 is twice as much."""


class ColumnAmounts(BaseModel):
    model_config = ConfigDict(frozen=True)

    nulls: tuple[float, float]
    """The percentage of the rows in which it is null, before and after."""
    distinct: Percentage | None = None
    """None if its values differ between builds anyway."""
    sum: Percentage | None = None
    """None also if it is no number, before or after."""


class Amounts(BaseModel):
    model_config = ConfigDict(frozen=True)

    rows: Percentage | None = None
    """None if their number differs between builds anyway."""
    columns: dict[str, ColumnAmounts] = {}
    """The changed columns that are there both before and after."""
    key: tuple[str, ...] = ()
    rows_differing: float | None = None
    """Of the keys before or after, the percentage that is lost, is new, or has other values. None without a key."""
    is_estimate: bool = False
    """Whether `rows_differing` comes from a sample of the keys."""


def amount_lines(amounts: Amounts, name: Callable[[str], str] = str, most: int = 6) -> list[str]:
    """The figures that are not zero, in words: a line for the rows, and one for each of the `most` changed columns.

        rows -10%; 12% of the rows differ, by order_id
        amount: nulls 0% to 31%, distinct values -4.2%, sum -38%

    `name` writes a column's name. For Markdown it is `markdown.code`; the rest of a line needs no escaping.
    """
    of_rows = [f"rows {_change(amounts.rows)}"] if amounts.rows else []
    if amounts.rows_differing is not None:
        share = ("about " if amounts.is_estimate else "") + _percent(amounts.rows_differing)
        of_rows.append(f"{share} of the rows differ, by {', '.join(map(name, amounts.key))}")
    lines = ["; ".join(of_rows)] if of_rows else []
    moved = [column for column, each in amounts.columns.items() if _figures(each)]
    moved.sort(key=lambda column: -_size(amounts.columns[column]))
    lines += [f"{name(column)}: {', '.join(_figures(amounts.columns[column]))}" for column in moved[:most]]
    if more := and_more(len(moved), most):
        lines.append(more)
    if not moved and amounts.columns and not amounts.rows:
        lines.append(f"other values in {counted(len(amounts.columns), 'column')}, with the same counts and sums")
    return lines


def _figures(column: ColumnAmounts) -> list[str]:
    before, after = column.nulls
    figures = [f"nulls {_percent(before)} to {_percent(after)}"] if before != after else []
    if column.distinct:
        figures.append(f"distinct values {_change(column.distinct)}")
    if column.sum:
        figures.append(f"sum {_change(column.sum)}")
    return figures


def _size(column: ColumnAmounts) -> float:
    """Its largest figure. A change from zero counts as much as a change to zero."""
    changes = [100 if each is NoPercentage.FROM_ZERO else each for each in (column.distinct, column.sum)]
    return max(abs(each) for each in (column.nulls[1] - column.nulls[0], *changes) if isinstance(each, float | int))


def _change(change: Percentage) -> str:
    if isinstance(change, NoPercentage):
        return "no longer zero" if change is NoPercentage.FROM_ZERO else "withheld (too few values)"
    return ("+" if change > 0 else "") + _percent(change)


def _percent(figure: float) -> str:
    return f"{figure:,.12f}".rstrip("0").removesuffix(".") + "%"

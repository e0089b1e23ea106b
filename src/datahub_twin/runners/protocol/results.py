"""What comes back from a statement: its rows, or only counts and hashes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: str
    values: int
    """How many are not null."""
    hash: str


@dataclass(frozen=True)
class Summary:
    """A result reduced to counts and hashes, none of which depends on the order of the rows."""

    rows: int
    columns: tuple[ColumnSummary, ...]
    row_hash: str
    """Tells which values share a row."""


@dataclass(frozen=True)
class Answer:
    """What a statement returned, in the terms of Python's database API."""

    description: tuple[tuple[Any, ...], ...] | None
    rows: Sequence[tuple[Any, ...]]
    status: str = ""
    rowcount: int = -1

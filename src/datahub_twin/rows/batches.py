"""Batches: generated rows come a few per table at a time, around keys and a time of their own.

A batch's rows join each other and hardly any others. So a batch can be added for one purpose, or left out because it
makes a model fail, and the rest stays as it was.
"""

from enum import StrEnum
from random import Random
from typing import NamedTuple


class Style(StrEnum):
    PLAIN = "plain"
    """Every key has a partner in every table, and no value is null unless a filter wants that."""
    MIXED = "mixed"
    """Keys repeat unevenly, some parents have no children, and some values are null."""
    SPARSE = "sparse"
    """Also, some children have no parent, and some tables have no row."""


class Focus(NamedTuple):
    """What a batch is for: to bring rows to a reader, or to one of its CTEs; and to let a column matter there."""

    reader: str
    column: str = ""
    cte: str = ""


class Batch(NamedTuple):
    number: int
    style: Style
    focus: tuple[Focus, ...] = ()

    def random(self, *purpose: object) -> Random:
        """Each purpose has its own sequence, so that a change to one table leaves the others' rows alone."""
        return Random("|".join(map(str, (self.number, *purpose))))


_STYLES = (Style.PLAIN, Style.MIXED, Style.PLAIN, Style.MIXED, Style.SPARSE)


def batch(number: int, focus: tuple[Focus, ...] = ()) -> Batch:
    return Batch(number, _STYLES[number % len(_STYLES)], focus)

"""The kinds of rows that evidence rests on, and the words for them."""

from collections.abc import Collection, Mapping
from enum import StrEnum

EMULATED = "emulated"
"""The word in `Experiment.copied` for a warehouse that was not there."""


class RowKind(StrEnum):
    """What the shadow held, in the order in which evidence is preferred."""

    FULL = "full"
    SAMPLE = "sample"
    GENERATED = "generated"
    SCHEMA = "schema"

    @classmethod
    def of(cls, copied: Collection[str]) -> "RowKind":
        """From `Experiment.copied`."""
        return next((kind for kind in cls if kind in copied), cls.FULL)

    @property
    def words(self) -> str:
        """As in "it ran on generated rows"."""
        return _ROW_WORDS[self]


_ROW_WORDS = {"full": "real rows", "sample": "sampled rows", "generated": "generated rows", "schema": "empty tables"}


def rows_words(copied: Collection[str]) -> str:
    """From `Experiment.copied`, as in "it ran on generated rows in an emulated warehouse"."""
    return RowKind.of(copied).words + (" in an emulated warehouse" if EMULATED in copied else "")


def rows_text(counts: Mapping[RowKind, int]) -> str:
    """Such as "real rows (3) and generated rows (120)", or "generated rows" where there is one kind."""
    return " and ".join(kind.words + (f" ({count:,})" if len(counts) > 1 else "") for kind, count in counts.items())

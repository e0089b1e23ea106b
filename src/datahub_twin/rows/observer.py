"""What the generator asks of a shadow."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from datahub_twin.names import RelationName
from datahub_twin.project.model import DataTest
from datahub_twin.rows.model import Rows, Slot


@dataclass(frozen=True)
class Built:
    """What came of building on some rows. Readers go by their names, and one below a failure is missing."""

    counts: Mapping[str, int]
    errors: Mapping[str, str]
    timed_out: frozenset[str]
    ill_formed: frozenset[str]
    """Those whose error is about their SQL, and not about a value."""
    failing_tests: Sequence[DataTest]
    sql: Mapping[str, tuple[str, ...]]
    refused: frozenset[RelationName]
    """The tables that took none of their rows."""


class Observer(Protocol):
    def build(self, rows: Rows, readers: Sequence[str], tests: Sequence[DataTest]) -> Built:
        """Load the rows and build these readers. If none fails, run these tests."""

    def keep(self) -> None:
        """Make the last build the one that `victims` and `count` work on."""

    def possible_victims(self, slot: Slot) -> Collection[str]:
        """The readers that the predictor thinks a null in a column could damage."""

    def victims(self, slot: Slot, among: Collection[str]) -> Collection[str] | None:
        """Those readers that a null in a column does damage. None if the column holds no value."""

    def count(self, sql: str) -> int | None:
        """How many rows a query gives. None if it fails."""

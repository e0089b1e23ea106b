"""What the generator asks of a shadow."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from datahub_twin.faults.base import Fault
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

    def victims(
        self, table: RelationName, fault: Fault, among: Collection[str], numbers: Sequence[int] | None = None
    ) -> Collection[str] | None:
        """The readers that a fault damages, of those up to `among`. None if a sweep could not try it.

        With `numbers`, a fault that has a share hits the rows at these places instead.
        """

    def count(self, sql: str) -> int | None:
        """How many rows a query gives. None if it fails."""

"""How damage would come to light."""

from collections.abc import Mapping
from enum import StrEnum

from datahub_twin.evidence.grades import ratio


class Noticed(StrEnum):
    """How damage would come to light."""

    LOUD = "loud"
    """The next ordinary run fails, or a consumer's query."""
    CAUGHT = "caught"
    """A data test fails or warns."""
    SILENT = "silent"
    """Everything that could have noticed was run, and did not."""
    UNKNOWN = "unknown"
    """Nothing that was run noticed, but something that could have was not run."""


def noticed_shares(counts: Mapping[str, int]) -> dict[str, float | None]:
    """The shares of loud, caught and silent among the faults that are one of those."""
    known = {word.value: counts.get(word, 0) for word in Noticed if word is not Noticed.UNKNOWN}
    return {word: ratio(count, sum(known.values())) for word, count in known.items()}

"""A change in a source, and the measures by which it is told from ordinary growth."""

import math
from dataclasses import dataclass

CERTAIN, LIKELY, POSSIBLE = 1.0, 0.7, 0.4
LEAST_SHARE = 0.02
"""Of the rows. Less than this is taken for the loader's ordinary corrections."""
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Symptom:
    """A change in a source, as the fault that would cause it."""

    kind: str
    asset: str
    column: str | None
    evidence: str
    strength: float
    """How hard it is to explain in any harmless way, from 0 to 1."""


def has_risen(count_then: int, rows_then: int, count_now: int, rows_now: int, *, least: float) -> bool:
    """Whether a share has risen by more than `least`, and by more than chance explains."""
    if not rows_then or not rows_now:
        return False
    then, now = count_then / rows_then, count_now / rows_now
    return now - then > max(least, _STANDARD_ERRORS * math.sqrt(then * (1 - then) / min(rows_then, rows_now)))

"""How many damaging faults come to light, before the repairs and after."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from datahub_twin.evidence.records import Noticed
from datahub_twin.repair.findings import Figures

UNNOTICED = (Noticed.SILENT, Noticed.UNKNOWN)
"""A test is sought for each of these, and the figures count both as silent."""


class Damaging(NamedTuple):
    """As much of an experiment as the figures need."""

    key: str
    kind: str
    noticed: Noticed
    reach: int
    milder: str | None = None
    """For a column that is all null, the key of the experiment with a few nulls in it."""


def figures(faults: Iterable[Damaging], still_silent: Collection[str]) -> tuple[Figures, Mapping[str, Figures]]:
    """In all, and by kind of fault."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for fault in faults:
        tally = counts[fault.kind]
        if fault.noticed is Noticed.LOUD:
            tally["loud"] += 1
            continue
        if fault.noticed is Noticed.UNKNOWN:
            tally["unknown_before"] += 1
        for when, silent in (("before", fault.noticed in UNNOTICED), ("after", fault.key in still_silent)):
            tally[f"{'silent' if silent else 'caught'}_{when}"] += 1
            if silent:
                tally[f"silent_reach_{when}"] += fault.reach
    return Figures(**sum(counts.values(), Counter())), {kind: Figures(**counts[kind]) for kind in sorted(counts)}

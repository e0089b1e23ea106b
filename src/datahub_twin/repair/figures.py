"""How many damaging faults come to light, before the repairs and after."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from datahub_twin.evidence.records import Noticed
from datahub_twin.repair.findings import Figures

UNNOTICED = (Noticed.SILENT, Noticed.UNKNOWN)
"""A test is sought for each of these."""


class Damaging(NamedTuple):
    """As much of an experiment as the figures need."""

    key: str
    kind: str
    noticed: Noticed
    reach: int
    milder: str | None = None
    """For a column that is all null, the key of the experiment with a few nulls in it."""


def figures(faults: Iterable[Damaging], uncaught: Collection[str]) -> tuple[Figures, Mapping[str, Figures]]:
    """In all, and by kind of fault. `uncaught` are the keys of those that no proposed test catches either."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for fault in faults:
        tally = counts[fault.kind]
        if fault.noticed is Noticed.LOUD:
            tally["loud"] += 1
            continue
        afterwards = fault.noticed if fault.key in uncaught else Noticed.CAUGHT
        for when, noticed in (("before", fault.noticed), ("after", afterwards)):
            tally[f"{noticed}_{when}"] += 1
            if noticed is Noticed.SILENT:
                tally[f"silent_reach_{when}"] += fault.reach
    return Figures(**sum(counts.values(), Counter())), {kind: Figures(**counts[kind]) for kind in sorted(counts)}

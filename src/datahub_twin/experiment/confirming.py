"""Repeating the most important findings of a sweep on generated rows, on real ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
from typing import Any

from datahub_twin.evidence.edges import proven_edges
from datahub_twin.evidence.records import Experiment, Noticed, Record, RowKind, Status
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.missing_edges import EdgeGroup, MissingEdge, grouped
from datahub_twin.experiment.scorecard import Scorecard
from datahub_twin.experiment.stalls import loaded_with
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted, listed

_MOST_IMPORTANT_FIRST = (Noticed.SILENT, Noticed.UNKNOWN, Noticed.CAUGHT, Noticed.LOUD)


class Held(StrEnum):
    HELD = "held"
    NOT_HELD = "not_held"
    NOT_TRIED = "not_tried"


class Confirmation(Record):
    """What came of one finding on real rows."""

    finding: str
    fault: dict[str, Any]
    rows: RowKind
    result: Held
    detail: str
    """What the real rows showed, or why they could not be tried."""


@dataclass(frozen=True)
class Claim:
    """What a sweep found of one fault: a missing edge; or else how it is noticed, and whom it reaches."""

    fault: dict[str, Any]
    noticed: Noticed | None = None
    reaches: tuple[str, ...] = ()
    damaged: int = 0
    edge: MissingEdge | None = None

    def __str__(self) -> str:
        if self.edge:
            return f"the catalog lacks {self.edge}"
        damage = f"reaches {listed(self.reaches, 2)}" if self.reaches else f"damages {counted(self.damaged, 'asset')}"
        return f"it is {self.noticed}, and {damage}"

    def not_tried(self, rows: RowKind, why: str) -> Confirmation:
        return Confirmation(finding=str(self), fault=self.fault, rows=rows, result=Held.NOT_TRIED, detail=why)

    def against(self, real: Experiment) -> Confirmation:
        if real.status is Status.ERROR:
            return self.not_tried(real.rows, real.detail or "")
        difference = self._difference(real)
        same = f"it is {real.noticed}, and damages {counted(len(real.damaged), 'asset')}"
        return Confirmation(
            finding=str(self),
            fault=self.fault,
            rows=real.rows,
            result=Held.NOT_HELD if difference else Held.HELD,
            detail=difference or ("the edge is proven again" if self.edge else same),
        )

    def _difference(self, real: Experiment) -> str | None:
        """How the real rows depart from the claim; None if they bear it out."""
        if real.status is Status.NOT_APPLICABLE:
            return f"the fault could change nothing: {real.detail}"
        if self.edge:
            return _edge_difference(self.edge, real)
        if real.noticed is None:
            return "no damage was observed"
        if real.noticed is not self.noticed:
            tests = listed((*real.caught_by, *real.warned_by))
            by = {Noticed.CAUGHT: f", by {tests}", Noticed.UNKNOWN: f", since {listed(real.not_run)} did not run"}
            return f"it is {real.noticed}{by.get(real.noticed, '')}"
        if spared := [name for name in self.reaches if name not in real.at_risk]:
            return f"it is {real.noticed}, but does not reach {listed(spared, 2)}"
        return None


def _edge_difference(edge: MissingEdge, real: Experiment) -> str | None:
    seen = real.observed.get(edge.downstream)
    if seen is None or not seen.damaged:
        how = f"unobserved ({seen.reason})" if seen and seen.reason else "unchanged"
        return f"{edge.downstream} is {how}"
    columns = {found.column for found in proven_edges(real, edge.downstream) if found.upstream == edge.upstream}
    if columns and (edge.table_edge_missing or columns.issuperset(edge.upstream_columns)):
        return None
    return f"{edge.downstream} is damaged, but not provably along this edge"


def most_important(experiments: Iterable[Experiment], card: Scorecard, count: int) -> list[Claim]:
    """Silent faults that reach a consumer take turns with unknown inputs; then other silent faults with the other
    missing edges; then come the faults that are unknown, caught and loud.
    """
    reaches = {digest(found.fault): found.reaches for found in card.silent_reaching_consumers}
    faults = [Claim(e.fault, e.noticed, reaches.get(e.key, ()), len(e.damaged)) for e in experiments if e.noticed]
    damaged = {digest(claim.fault): claim.damaged for claim in faults}
    faults.sort(key=lambda claim: (-len(claim.reaches), -claim.damaged, str(claim.fault)))
    by_word = {word: _spread(claim for claim in faults if claim.noticed is word) for word in _MOST_IMPORTANT_FIRST}
    edges = {
        group: [Claim(edge.fault, edge=edge) for edge in sorted(found, key=lambda e: -damaged.get(digest(e.fault), 0))]
        for group, found in grouped(card.missing_edges).items()
    }
    silent = by_word.pop(Noticed.SILENT)
    return [
        *_in_turn([claim for claim in silent if claim.reaches], edges[EdgeGroup.UNKNOWN_INPUT]),
        *_in_turn([claim for claim in silent if not claim.reaches], edges[EdgeGroup.JOIN_OR_FILTER]),
        *(claim for claims in by_word.values() for claim in claims),
    ][:count]


def _spread(claims: Iterable[Claim]) -> list[Claim]:
    """Put each column's first fault before any column's second."""
    seen: Counter[tuple[str, str | None]] = Counter()
    numbered = []
    for claim in claims:
        place = (claim.fault["asset"], claim.fault.get("column"))
        seen[place] += 1
        numbered.append((seen[place], claim))
    return [claim for _, claim in sorted(numbered, key=lambda pair: pair[0])]


def _in_turn(some: Sequence[Claim], others: Sequence[Claim]) -> Iterator[Claim]:
    return (claim for pair in zip_longest(some, others) for claim in pair if claim)


def rows_needed(experimenter: Experimenter, claims: Iterable[Claim]) -> frozenset[RelationName] | None:
    """The relations whose rows the claims' experiments and their tests read; None where that is not known."""
    prepared = experimenter.prepared
    faulted = set()
    for claim in claims:
        relation = experimenter.naming.relations[claim.fault["asset"]]
        faulted |= {relation, *(loaded_with(prepared, relation) if claim.fault["kind"] == "stall_source" else ())}
    hit = {*faulted, *prepared.graph.below(faulted)}
    tested = (name for test in prepared.contents.tests if hit.intersection(test.inputs) for name in test.inputs)
    needed = prepared.graph.above([*hit, *tested])
    if prepared.control.broken:
        # What a model that did not build reads was never found out.
        return None
    return frozenset(key for key in needed if isinstance(key, RelationName))

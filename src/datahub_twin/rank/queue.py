"""Which experiment to run next: fragility, times doubt, times novelty."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from statistics import median_low
from typing import Any

from datahub_twin.column_types import family_of
from datahub_twin.estate.model import Asset, Estate
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import TableColumn
from datahub_twin.faults.kinds import KINDS
from datahub_twin.faults.stall import StallSource
from datahub_twin.hashing import digest
from datahub_twin.phrases import counted
from datahub_twin.predict.model import Prediction
from datahub_twin.rank.doubt import UNEXAMINED, UNLISTED, Doubt, doubt_from
from datahub_twin.rank.findings import FaultHistory, FaultKey, Findings, key_of, top_level_columns
from datahub_twin.rank.model import Ranking, Score
from datahub_twin.rank.recovery import is_derived

MOST_PREDICTIONS = 3000
"""Each costs a walk of the lineage, so a large estate gets them only for its most promising faults."""
_CONTEXT = 0.2
"""How much of the doubt comes from the asset's context confidence; the rest comes from the predictions."""
_FAMILIARITY = 0.25
"""How much novelty an asset's faults lose once each of its columns has been tried."""
_KIND_ORDER = {kind: position for position, kind in enumerate(KINDS)}

Predict = Callable[[Fault], Mapping[str, Prediction]]


@dataclass(frozen=True, slots=True)
class Entry:
    fault: Fault
    fragility: float
    doubt: float
    novelty: float
    why: str

    @property
    def priority(self) -> float:
        return round(self.fragility * self.doubt * self.novelty, 4)

    def to_json(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("priority", "fragility", "doubt", "novelty")}
        return {"fault": self.fault.to_json(), **numbers, "why": self.why}


@dataclass(frozen=True, slots=True)
class _Candidate:
    fault: Fault
    fault_key: FaultKey
    score: Score | None
    fragility: float
    history: FaultHistory

    @property
    def place(self) -> tuple[str, str | None]:
        """Its asset and column. Faults at one place tend to find the same edges."""
        return self.fault.asset, self.fault_key.column

    @property
    def has_run(self) -> bool:
        return self.fault_key in self.history.tried


def possible_faults(
    estate: Estate, kinds: Iterable[str] = KINDS, select: Sequence[str] = (), without: Collection[str] = ()
) -> Iterator[Fault]:
    """The faults that the catalog's schemas allow, at the sources or wherever a pattern matches a table or column."""
    classes = [KINDS[kind] for kind in dict.fromkeys(kinds)]
    stalled: set[tuple[str | None, str]] = set()
    for asset in estate.datasets:
        if asset.is_inlined or asset.name in without or (is_derived(asset) and not select):
            continue
        spellings = {asset.name, *asset.relation_names} if len(estate.databases) > 1 else {asset.name}
        whole = not select or any(_matches(name, select) for name in (*spellings, asset.name.rpartition(".")[2]))
        names = top_level_columns(asset)
        if not whole:
            names = {name for table in spellings for name in names if _matches(f"{table}.{name}", select)}
        columns = [
            TableColumn(c.name, c.native_type, family_of(c.native_type), c.is_key)
            for c in asset.columns
            if c.name in names
        ]
        for kind in classes:
            faults = [fault for fault in kind.candidates(asset.name, columns) if whole or fault.hit_column]
            if faults and kind is StallSource:
                # One table stands for its schema.
                schema = asset.database, asset.name.rpartition(".")[0]
                if schema in stalled or is_derived(asset):
                    continue
                stalled.add(schema)
            yield from faults


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)


def order(
    faults: Iterable[Fault],
    estate: Estate,
    ranking: Ranking,
    findings: Findings,
    predict: Predict,
    known: dict[str, Doubt] | None = None,
) -> list[Entry]:
    """Put the most telling experiment first. The order in which the faults come makes no difference.

    `known` holds what `predict` gave in an earlier call, and gains what it gives in this one.
    """
    candidates = _candidates(faults, estate, ranking, findings)
    chosen = _Chosen(estate, findings)
    doubts = _doubts(candidates, chosen.tried, predict, {} if known is None else known)

    def standing(position: int) -> tuple[bool, float, float, int]:
        """The lowest comes first: what has not run, then by priority, then by priority without novelty."""
        candidate = candidates[position]
        doubt, _ = chosen.doubt(candidate, doubts[position])
        weight, novelty = candidate.fragility * doubt, chosen.novelty(candidate)
        return novelty == 0, -weight * novelty, -weight, position

    # A priority queue that is updated lazily. Choosing a fault can only lower the others' priority, so one whose
    # standing is up to date and still the best is next.
    waiting = sorted(map(standing, range(len(candidates))))
    entries = []
    while waiting:
        position = waiting[0][-1]
        if (now := standing(position)) != waiting[0]:
            heapq.heapreplace(waiting, now)
        else:
            heapq.heappop(waiting)
            entries.append(chosen.add(candidates[position], doubts[position]))
    return entries


class _Chosen:
    """The faults that have run or are queued already, and what they leave for the next one to teach."""

    def __init__(self, estate: Estate, findings: Findings) -> None:
        self.tried = Counter((name, t.column) for name, faulted in findings.faulted.items() for t in faulted.tried)
        self._queued: Counter[tuple[str, str | None]] = Counter()
        self._missing_edges = set(findings.gaps)
        self._familiarity = {
            name: _FAMILIARITY * min(1, places / (len(estate.assets[name].columns) + 1))
            for name, places in Counter(name for name, _ in self.tried).items()
        }

    def doubt(self, candidate: _Candidate, doubt: Doubt) -> tuple[float, str]:
        left = doubt.given(self._missing_edges)
        confidence = candidate.score.confidence.value if candidate.score else 0
        return round((1 - _CONTEXT) * left.value + _CONTEXT * (1 - confidence), 4), left.why

    def novelty(self, candidate: _Candidate) -> float:
        if candidate.has_run:
            return 0.0
        at_same_place = self.tried[candidate.place] + self._queued[candidate.place]
        return round((1 - self._familiarity.get(candidate.fault.asset, 0)) / (1 + at_same_place), 4)

    def add(self, candidate: _Candidate, doubt: Doubt) -> Entry:
        value, why = self.doubt(candidate, doubt)
        novelty, place = self.novelty(candidate), candidate.place
        words = _novelty_words(candidate, self.tried[place], self._queued[place])
        if not candidate.has_run:
            self._queued[place] += 1
            self._missing_edges |= doubt.missing_edges
        return Entry(candidate.fault, candidate.fragility, value, novelty, f"{why} {words}")


def _candidates(faults: Iterable[Fault], estate: Estate, ranking: Ranking, findings: Findings) -> list[_Candidate]:
    """Sorted by asset, column and kind, so that ties are broken the same way however the faults came."""
    scores = {score.asset: score for score in ranking.assets}
    # A table that the catalog lacks is unknown, not harmless.
    median = median_low([score.stake for score in ranking.assets] or [50.0])
    untried = FaultHistory()
    candidates = []
    for fault in faults:
        score = scores.get(fault.asset)
        fault_key = key_of(estate.assets.get(fault.asset) or Asset(fault.asset), fault.to_json())
        history = findings.faulted.get(fault.asset, untried)
        candidates.append(_Candidate(fault, fault_key, score, score.stake if score else median, history))
    return sorted(
        candidates,
        key=lambda c: (c.fault.asset, c.fault_key.column or "", _KIND_ORDER[c.fault_key.kind], c.fault_key.parameters),
    )


def _doubts(
    candidates: Sequence[_Candidate], tried: Counter[tuple[str, str | None]], predict: Predict, known: dict[str, Doubt]
) -> list[Doubt]:
    """The doubt of each candidate. Only the `MOST_PREDICTIONS` most promising are put to the predictors."""
    ahead = Counter(tried)
    promise: dict[int, float] = {}
    for position, candidate in enumerate(candidates):
        if candidate.score is None:
            continue
        if candidate.has_run:
            promise[position] = 0
        else:
            promise[position] = candidate.fragility / (1 + ahead[candidate.place])
            ahead[candidate.place] += 1
    doubts = [UNEXAMINED if candidate.score else UNLISTED for candidate in candidates]
    most_promising = sorted(promise, key=lambda position: -promise[position])[:MOST_PREDICTIONS]
    for position in sorted(most_promising):
        fault = candidates[position].fault
        if (key := digest(fault.to_json())) not in known:
            known[key] = doubt_from(predict(fault))
        doubts[position] = known[key]
    return doubts


def _novelty_words(candidate: _Candidate, run: int, queued: int) -> str:
    if candidate.has_run:
        return "Already run, and its evidence holds."
    words = "Its evidence has lapsed" if candidate.fault_key in candidate.history.lapsed else "Never run"
    if type(candidate.fault).suits is not Fault.suits:
        words += " (a sweep tries it only where the data suits it)"
    place = "column" if candidate.fault_key.column else "table"
    if run:
        return f"{words}, but this {place} has had {counted(run, 'other fault')}."
    if queued:
        return f"{words}, but it comes after {counted(queued, 'other fault')} on this {place}."
    return f"{words}."

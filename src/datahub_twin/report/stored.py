"""The stored ranking: all that a report needs beside the experiments, kept in the ledger.

A small `Summary` names the large parts by their hashes. Each part is compressed and stored once, so a ranking that
moves does not store the graph again, and one that does not move stores nothing.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from datahub_twin.answers.outline import AssetOutline, Outline
from datahub_twin.errors import WorkspaceError
from datahub_twin.estate.model import Estate
from datahub_twin.estate.urns import entity_id
from datahub_twin.evidence.ledger import Entry, Ledger
from datahub_twin.evidence.records import PooledGrade, Record
from datahub_twin.experiment.scorecard import Scorecard
from datahub_twin.rank.model import Ranking, Verification
from datahub_twin.scrubbing import may_hold_a_secret, scrub_data

VERSION = 1
_SUMMARY, _PART = "ranking", "ranking_part"
_NO_OUTLINE = "The stored ranking has no column edges, queries or tests. `twin rank` stores them."

R = TypeVar("R", bound=Record)


class Graph(Record):
    """What a report shows of the estate."""

    children: dict[str, tuple[str, ...]]
    columns: dict[str, tuple[str, ...]]
    owners: dict[str, tuple[str, ...]]
    """The URNs of the active ones."""
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, estate: Estate) -> "Graph":
        assets = estate.assets.values()
        return cls(
            children={name: children for name, children in estate.children.items() if children},
            columns={a.name: tuple(column.name for column in a.columns) for a in assets if a.columns},
            owners={a.name: tuple(owner.urn for owner in a.owners if owner.active) for a in assets if a.owners},
            warnings=estate.warnings,
        )


class Assessment(Record):
    """The experiments, held against the estate as it was then."""

    basis: dict[str, str]
    """An experiment that rests on other hashes than these has lapsed."""
    scorecard: Scorecard
    """Of the experiments that have not lapsed."""
    rules: int = 1
    """As `Experiment.rules`. Release 0.1.0 did not name its own."""


class Summary(Record):
    """One point of the trend."""

    version: int = VERSION
    fingerprint: str
    through: int
    """The ledger id of the last experiment that it counts."""
    local_catalog: bool
    assets: int
    tested: int
    highest_fragility: float | None
    mean_fragility: float | None
    noticed: dict[str, int]
    grades: dict[str, PooledGrade]
    ranking: str
    graph: str
    assessment: str
    outline: str = ""
    """Release 0.1.0 stored none."""


@dataclass(frozen=True)
class StoredRanking:
    """A stored ranking. Each part is read when it is asked for."""

    id: int
    at: datetime
    summary: Summary
    _ledger: Ledger

    def ranking(self) -> Ranking:
        return self._part(Ranking, self.summary.ranking)

    def graph(self) -> Graph:
        return self._part(Graph, self.summary.graph)

    def assessment(self) -> Assessment:
        """Without the missing edges that release 0.1.0 stored, since it did not prove them."""
        found = self._part(Assessment, self.summary.assessment)
        if found.rules > 1:
            return found
        return found.model_copy(update={"scorecard": found.scorecard.model_copy(update={"missing_edges": ()})})

    def outline(self) -> Outline:
        """For a ranking that has none, as much of one as its graph gives."""
        if self.summary.outline:
            return self._part(Outline, self.summary.outline)
        graph = self.graph()
        assets = {
            score.asset: AssetOutline(
                kind=score.kind,
                columns=graph.columns.get(score.asset, ()),
                owners=tuple(map(entity_id, graph.owners.get(score.asset, ()))),
                readers=graph.children.get(score.asset, ()),
            )
            for score in self.ranking().assets
        }
        return Outline(assets=assets, shortfalls=(_NO_OUTLINE,))

    def _part(self, model: type[R], key: str) -> R:
        try:
            return model.model_validate_json(_content(self._ledger, key) or "")
        except ValueError:
            cause = "The stored ranking is damaged and cannot be read."
            raise WorkspaceError(cause, "Run `twin rank` to store it anew.") from None


def _content(ledger: Ledger, key: str) -> bytes | None:
    """A part's JSON; None if it is missing or damaged."""
    entry = ledger.latest(_PART, key)
    try:
        return zlib.decompress(base64.b64decode(entry.body["zlib"])) if entry else None
    except (ValueError, zlib.error):
        return None


class Rankings:
    """The stored rankings of one estate. Two config files in one folder share a ledger."""

    def __init__(self, ledger: Ledger, estate: str) -> None:
        self._ledger, self._estate = ledger, estate

    def latest(self) -> StoredRanking | None:
        entry = self._ledger.latest(_SUMMARY, self._estate)
        return self._stored(entry) if entry else None

    def history(self) -> Iterator[StoredRanking]:
        """Oldest first."""
        entries = (entry for entry in self._ledger.history(_SUMMARY) if entry.key == self._estate)
        return filter(None, map(self._stored, entries))

    def add(
        self,
        ranking: Ranking,
        graph: Graph,
        assessment: Assessment,
        outline: Outline,
        *,
        through: int,
        local_catalog: bool,
    ) -> None:
        """Store what differs from the latest, if anything does."""
        scores = [score.fragility for score in ranking.assets]
        summary = Summary(
            fingerprint=ranking.fingerprint,
            through=through,
            local_catalog=local_catalog,
            assets=len(scores),
            tested=sum(score.verification is Verification.TESTED for score in ranking.assets),
            highest_fragility=max(scores, default=None),
            mean_fragility=round(sum(scores) / len(scores), 2) if scores else None,
            noticed=assessment.scorecard.noticed,
            grades=assessment.scorecard.grades,
            ranking=self._keep(ranking),
            graph=self._keep(graph),
            assessment=self._keep(assessment),
            outline=self._keep(outline),
        )
        latest = self.latest()
        if latest is None or latest.summary != summary:
            self._ledger.append(_SUMMARY, summary.model_dump(mode="json", exclude_computed_fields=True), self._estate)

    def _keep(self, part: Record) -> str:
        text = part.model_dump_json(exclude_computed_fields=True)
        # The ledger cannot scrub what is compressed.
        if may_hold_a_secret(text) and (clean := scrub_data(data := json.loads(text))) != data:
            text = json.dumps(clean)
        content = text.encode()
        key = hashlib.sha256(content).hexdigest()[:16]
        if _content(self._ledger, key) is None:
            packed = base64.b64encode(zlib.compress(content)).decode()
            self._ledger.append(_PART, {"version": VERSION, "zlib": packed}, key)
        return key

    def _stored(self, entry: Entry) -> StoredRanking | None:
        if entry.body["version"] > VERSION:
            raise WorkspaceError("The ranking was stored by a newer Twin.", "Upgrade datahub-twin.")
        summary = self._ledger.parsed(entry, Summary)
        return StoredRanking(entry.id, entry.at, summary, self._ledger) if summary else None

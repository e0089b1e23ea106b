"""All that a report says, gathered from the ledger. Nothing here grades or scores."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from datahub_twin.answers.model import Audit
from datahub_twin.estate.urns import entity_id
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.evidence.records import EMULATED, RowKind
from datahub_twin.experiment.missing_edges import EdgeGroup, MissingEdge, grouped
from datahub_twin.experiment.scorecard import Scorecard
from datahub_twin.ghosts.findings import Scan
from datahub_twin.phrases import counted
from datahub_twin.rank.model import Ranking, Score
from datahub_twin.report.history import NIGHTLY, Run
from datahub_twin.report.links import link
from datahub_twin.report.results import Result
from datahub_twin.report.stored import Graph, StoredRanking
from datahub_twin.report.words import moment


@dataclass(frozen=True)
class Content:
    title: str
    made_at: datetime
    local_catalog: bool
    datahub_url: str | None
    trend: Sequence[StoredRanking]
    """Every stored ranking, oldest first. The next three are the last one's, and empty when there is none."""
    ranking: Ranking
    graph: Graph
    scorecard: Scorecard
    results: Sequence[Result]
    scan: Scan | None
    """None when the ML features were never checked."""
    runs: Sequence[Run]
    damage: Sequence[str] = ()
    """What is wrong with the ledger."""
    coverage: Coverage | None = None
    """Of the latest sweep on generated rows, if a result rests on such rows."""
    audit: Audit | None = None

    @cached_property
    def scores(self) -> Mapping[str, Score]:
        return {score.asset: score for score in self.ranking.assets}

    @cached_property
    def asset_at(self) -> Mapping[str, str]:
        """By URN."""
        return {urn: score.asset for score in self.ranking.assets for urn in score.urns}

    @cached_property
    def by_key(self) -> Mapping[str, Result]:
        return {result.key: result for result in self.results}

    @cached_property
    def standing(self) -> Sequence[Result]:
        """The results that have not lapsed."""
        return [result for result in self.results if not result.lapsed_by]

    @cached_property
    def verdicts(self) -> Counter[str]:
        return Counter(result.verdict for result in self.standing)

    @cached_property
    def missing_edges(self) -> Mapping[EdgeGroup, Sequence[MissingEdge]]:
        return grouped(self.scorecard.missing_edges)

    @property
    def lapsed(self) -> int:
        return len(self.results) - len(self.standing)

    @cached_property
    def newer(self) -> int:
        return sum(result.is_newer for result in self.results)

    @property
    def last_night(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.command == NIGHTLY), None)

    def link(self, asset: str) -> str | None:
        return link(self.datahub_url, self.scores[asset].urns) if asset in self.scores else None

    def is_named(self, name: str) -> bool:
        """Whether this is an asset's name, or starts with one as a column's does."""
        parts = name.split(".")
        return any(".".join(parts[:length]) in self.scores for length in range(1, len(parts) + 1))

    def owners(self, asset: str) -> list[str]:
        return [entity_id(urn) for urn in self.graph.owners.get(asset, ())]

    def warnings(self) -> Iterator[str]:
        """What a reader must know before trusting the rest."""
        yield from self.damage
        if not self.trend:
            yield "No ranking is stored yet, so there are no scores and no scorecard. Run `twin rank`."
        elif self.newer:
            yield (
                f"The evidence is newer than the ranking: {counted(self.newer, 'experiment')} ran since "
                f"{moment(self.trend[-1].at)}. The scores and the scorecard do not count them yet. Run `twin rank`."
            )
        night = self.last_night
        if night and night.verdict.is_bad:
            yield f"The last nightly, of {moment(night.started_at)}, did not succeed. {night.detail}"
        elif (proof := next((r for r in reversed(self.runs) if r.command == "prove"), None)) and proof.verdict.is_bad:
            yield f"The last proof, of {moment(proof.started_at)}, did not hold: {proof.detail}"
        if emulated := sum(EMULATED in result.copied for result in self.standing):
            yield (
                f"{counted(emulated, 'experiment')} ran in an emulated warehouse, on generated rows. Its SQL was "
                "translated for DuckDB, so the real warehouse may compute other values, and refuse other things."
            )
        if generated := sum(r.rows is RowKind.GENERATED and EMULATED not in r.copied for r in self.standing):
            yield (
                f"{counted(generated, 'experiment')} ran on generated rows. The SQL really carries the damage that "
                "they show, but real rows may show more or less. `twin sweep --confirm N` checks on real rows."
            )
        if partial := [r.copied for r in self.standing if r.copied and r.rows is not RowKind.GENERATED]:
            ways = ", ".join(sorted({way for copied in partial for way in copied}))
            yield f"{counted(len(partial), 'experiment')} ran on less than a full copy of the data ({ways})."
        if errors := self.verdicts["error"]:
            yield f"{counted(errors, 'experiment')} could not be carried out."

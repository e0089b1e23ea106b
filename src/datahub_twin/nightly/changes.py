"""What has changed since the last digest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from datahub_twin.evidence.records import RowKind, rows_text
from datahub_twin.experiment.scorecard import Scorecard
from datahub_twin.ghosts.findings import Scan
from datahub_twin.phrases import counted
from datahub_twin.rank.model import Ranking, Verification
from datahub_twin.report.stored import StoredRanking

NOTABLE_POINTS = 5
"""Usage moves most scores a little every night, which is no news."""


@dataclass(frozen=True)
class Change:
    headline: str
    """Twin's own words, with no name in them."""
    subjects: Sequence[str] = ()


def ghosts_of(scan: Scan | None) -> dict[str, str]:
    """Describe each feature that has a problem, by URN. One that could not be checked keeps its last problem."""
    problems = (finding.problem for finding in (scan.features if scan else ()))
    return {problem.feature: f"{problem.name} ({problem.status})" for problem in problems if problem}


def ghost_changes(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    yield from _change_if_any("New ghost features", [text for urn, text in after.items() if before.get(urn) != text])
    yield from _change_if_any(
        "Ghost features that are mended or gone", [text for urn, text in before.items() if urn not in after]
    )


def ranking_changes(before: StoredRanking | None, after: StoredRanking | None) -> Iterator[Change]:
    if after is None or (before and before.id == after.id):
        return
    ranking, card = after.ranking(), after.assessment().scorecard
    if before is None:
        summary = f"{counted(len(ranking.assets), 'asset')}, {counted(card.noticed['silent'], 'silent fault')}"
        yield Change(f"The first digest: {summary}, {counted(len(card.missing_edges), 'missing edge')}{_on(card)}")
        yield from _change_if_any("The most fragile", [score.asset for score in ranking.assets[:3]])
        return
    yield from _evidence_changes(before.assessment().scorecard, card)
    yield from _score_changes(before.ranking(), ranking)


def _evidence_changes(before: Scorecard, after: Scorecard) -> Iterator[Change]:
    def silent(card: Scorecard) -> list[str]:
        faults = (found.fault for found in card.silent_reaching_consumers)
        return [f"{f['kind']} {'.'.join(filter(None, (f['asset'], f.get('column'))))}" for f in faults]

    def missing(card: Scorecard) -> list[str]:
        return [str(edge) for edge in card.missing_edges]

    if before.noticed["silent"] != after.noticed["silent"]:
        yield Change(f"Silent faults went from {before.noticed['silent']:,} to {after.noticed['silent']:,}{_on(after)}")
    yield from _change_if_any(
        f"New silent faults that reach a consumer{_on(after)}", _new(silent(before), silent(after))
    )
    yield from _change_if_any("No longer shown to be silent", _new(silent(after), silent(before)))
    yield from _change_if_any(
        f"Edges newly found missing from the catalog{_on(after)}", _new(missing(before), missing(after))
    )
    yield from _change_if_any("Edges no longer shown to be missing", _new(missing(after), missing(before)))


def _on(card: Scorecard) -> str:
    return f", on {rows_text(card.rows)}" if card.rows.keys() - {RowKind.FULL} else ""


def _score_changes(before: Ranking, after: Ranking) -> Iterator[Change]:
    old, new = ({score.asset: score for score in ranking.assets} for ranking in (before, after))

    def single_points(ranking: Ranking) -> list[str]:
        return [score.asset for score in ranking.assets if score.single_point_of_failure]

    def lapsed(ranking: Ranking) -> list[str]:
        return [score.asset for score in ranking.assets if score.verification is Verification.LAPSED]

    yield from _change_if_any("New single points of failure", _new(single_points(before), single_points(after)))
    yield from _change_if_any("No longer single points of failure", _new(single_points(after), single_points(before)))
    moves = {name: score.fragility - old[name].fragility for name, score in new.items() if name in old}
    for headline, sign in (("More fragile", 1), ("Less fragile", -1)):
        moved = sorted((name for name in moves if sign * moves[name] >= NOTABLE_POINTS), key=lambda n: -abs(moves[n]))
        yield from _change_if_any(headline, [f"{n} ({old[n].fragility:.0f} to {new[n].fragility:.0f})" for n in moved])
    yield from _change_if_any("Evidence has lapsed", _new(lapsed(before), lapsed(after)))
    yield from _change_if_any("New assets", _new(old, new))
    yield from _change_if_any("Assets that are gone", _new(new, old))


def _new(before: Collection[str], after: Collection[str]) -> list[str]:
    known = set(before)
    return [name for name in dict.fromkeys(after) if name not in known]


def _change_if_any(headline: str, subjects: Sequence[str]) -> Iterator[Change]:
    if subjects:
        yield Change(headline, subjects)

"""The data inside the HTML page.

The page opens one index at once, and an experiment's observations only when it is picked. Both are gzipped JSON, in
which an asset is its position in `names`.
"""

import base64
import gzip
from collections import defaultdict
from itertools import count as counter
from typing import Any

from datahub_twin.evidence.records import Experiment, Observation, Outcome
from datahub_twin.experiment.missing_edges import replay_command
from datahub_twin.faults.kinds import KINDS
from datahub_twin.phrases import listed
from datahub_twin.predict.model import PREDICTORS
from datahub_twin.rank.findings import CATALOG_PREDICTOR
from datahub_twin.rank.model import PARTS, Score
from datahub_twin.report.content import Content
from datahub_twin.report.results import WHOLE_TABLE_KINDS, Result
from datahub_twin.report.words import moment
from datahub_twin.scrubbing import scrubbed_json

_CHUNK = 200


class PageData:
    """`add` each experiment, in the order of `Content.results`; then ask for the `blocks`."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = defaultdict(counter().__next__)
        self._chunks: list[str] = []
        self._open: list[dict[str, Any]] = []

    def add(self, result: Result, experiment: Experiment) -> None:
        ids, grades = self._ids, experiment.grades
        marks = [
            dict.fromkeys(g.hits, "h") | dict.fromkeys(g.missed, "m") | dict.fromkeys(g.false_alarms, "f") if g else {}
            for g in map(grades.get, PREDICTORS)
        ]
        observed = [
            (ids[name], o.outcome, "".join([m.get(name, "-") for m in marks]), [ids[v] for v in o.via], _happened(o))
            for name, o in experiment.observed.items()
        ]
        self._open.append(
            {
                "at": moment(result.at),
                "rows": result.rows.words + (", masked" if "masked" in result.copied else ""),
                "replay": replay_command(experiment),
                "detail": result.detail,
                "observed": observed,
                "grades": {p: (*result.grades[p], grade.precision, grade.recall) for p, grade in grades.items()},
                "caughtBy": result.caught_by,
                "atRisk": [ids[name] for name in result.at_risk],
                "lapsedBy": [ids[name] for name in result.lapsed_by],
                "notes": list(dict.fromkeys((*experiment.notes, *(n for g in grades.values() for n in g.notes)))),
            }
        )
        if len(self._open) == _CHUNK:
            self._chunks.append(_packed(self._open))
            self._open = []

    def blocks(self, content: Content) -> list[str]:
        """The index, then the chunks of experiments."""
        ids, graph = self._ids, content.graph
        faulted = dict.fromkeys(result.asset for result in content.results)
        index = {
            "chunk": _CHUNK,
            "predictors": PREDICTORS,
            "catalogPredictor": CATALOG_PREDICTOR,
            "parts": PARTS,
            "weights": content.ranking.weights,
            "currency": content.ranking.currency,
            "kinds": list(dict.fromkeys((*KINDS, *(result.kind for result in content.results)))),
            "tableKinds": WHOLE_TABLE_KINDS,
            "scores": [self._score(content, score) for score in content.ranking.assets],
            "children": {ids[name]: [ids[child] for child in below] for name, below in graph.children.items()},
            "columns": {ids[name]: graph.columns.get(name, ()) for name in faulted},
            "experiments": [self._row(result) for result in content.results],
            "names": list(ids),
        }
        blocks = [_packed(index), *self._chunks]
        if self._open:
            blocks.append(_packed(self._open))
        return blocks

    def _score(self, content: Content, score: Score) -> dict[str, Any]:
        return {
            "id": self._ids[score.asset],
            "kind": score.kind,
            "rank": score.rank,
            "fragility": score.fragility,
            "victims": score.blast_radius,
            "cost": score.blast_cost,
            "spof": score.single_point_of_failure,
            "verification": score.verification,
            "confidence": (score.confidence.value, score.confidence.state, score.confidence.evidence),
            "parts": [(part.value, part.basis, part.why) for part in map(score.parts.__getitem__, PARTS)],
            "owners": content.owners(score.asset),
            "link": content.link(score.asset),
        }

    def _row(self, r: Result) -> tuple[object, ...]:
        if r.lapsed_by:
            state = "lapsed"
        elif r.is_newer:
            state = "newer"
        else:
            state = ""
        fault = (r.kind, self._ids[r.asset], r.column, r.parameters, r.title)
        return (r.key, *fault, r.verdict, state, r.damaged, len(r.at_risk), len(r.missed))


def _happened(seen: Observation) -> str:
    if seen.outcome is Outcome.UNCHANGED:
        return f"Not compared, being unstable: {listed(seen.unstable_columns, 6)}" if seen.unstable_columns else ""
    if seen.outcome is Outcome.BLOCKED:
        return f"Needs {listed(seen.via)}"
    if seen.rows:
        text = "{:,} rows became {:,}".format(*seen.rows)
    elif seen.columns:
        text = f"Columns: {listed(seen.columns, 6)}" + (f" ({seen.detail})" if seen.detail else "")
    else:
        text = seen.error or seen.detail or seen.reason or ""
    return text + (" (latent: the next incremental run would hide it)" if seen.latent else "")


def _packed(data: object) -> str:
    """Return the data as gzipped JSON in Base64. That has no `<`, so no name can end the element that holds it."""
    return base64.b64encode(gzip.compress(scrubbed_json(data, separators=(",", ":")).encode(), 6, mtime=0)).decode()

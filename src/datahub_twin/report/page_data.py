"""The data inside the HTML page.

The page opens one index at once, and an experiment's observations or an asset's answers only when it is picked. All
are gzipped JSON, in which an asset is its position in `names`.
"""

import base64
import gzip
from collections import defaultdict
from collections.abc import Iterable
from itertools import count as counter
from typing import Any

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import QUERY
from datahub_twin.evidence.records import Experiment, RowKind
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.faults.kinds import KINDS
from datahub_twin.predict.model import PREDICTORS
from datahub_twin.rank.findings import CATALOG_PREDICTOR
from datahub_twin.rank.model import PARTS, Score
from datahub_twin.report.answer_data import AnswerData
from datahub_twin.report.content import Content
from datahub_twin.report.experiment_data import ExperimentData
from datahub_twin.report.results import WHOLE_TABLE_KINDS, Result
from datahub_twin.scrubbing import scrubbed_json

_CHUNK = 200
_ASSETS_PER_CHUNK = 20


class PageData:
    """`add` each experiment, in the order of `Content.results`; then ask for the `blocks`."""

    def __init__(self, missing_edges: Iterable[MissingEdge]) -> None:
        self._ids: dict[str, int] = defaultdict(counter().__next__)
        self._experiments = ExperimentData(self._ids, missing_edges)
        self._chunks: list[str] = []
        self._open: list[dict[str, Any]] = []

    def add(self, result: Result, experiment: Experiment) -> None:
        self._open.append(self._experiments.of(result, experiment))
        if len(self._open) == _CHUNK:
            self._chunks.append(_packed(self._open))
            self._open = []

    def blocks(self, content: Content, knowledge: Knowledge) -> list[str]:
        """The index, then the chunks of experiments, then those of answers."""
        ids, graph = self._ids, content.graph
        chunks = [*self._chunks, _packed(self._open)] if self._open else list(self._chunks)
        answers = AnswerData(knowledge, ids, {result.key: position for position, result in enumerate(content.results)})
        faulted = (result.asset for result in content.results)
        assets = [name for name in dict.fromkeys((*answers.assets, *faulted)) if not name.startswith(QUERY)]
        first_answers = 1 + len(chunks)
        for start in range(0, len(assets), _ASSETS_PER_CHUNK):
            chunks.append(_packed([answers.about(name) for name in assets[start : start + _ASSETS_PER_CHUNK]]))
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
            "assets": [(ids[name], answers.columns(name), knowledge.outline.asset(name).owners) for name in assets],
            "answers": (first_answers, _ASSETS_PER_CHUNK),
            "rows": {kind: kind.words for kind in RowKind},
            "experiments": [self._row(result) for result in content.results],
            "names": list(ids),
        }
        return [_packed(index), *chunks]

    def _score(self, content: Content, score: Score) -> dict[str, Any]:
        return {
            "id": self._ids[score.asset],
            "kind": score.kind,
            "rank": score.rank,
            "fragility": score.fragility,
            "victims": score.blast_radius,
            "cost": score.blast_cost if content.ranking.has_cost_rates else None,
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
        return (r.key, *fault, r.verdict, state, r.damaged, len(r.at_risk), len(r.missed), r.rows)


def _packed(data: object) -> str:
    """Return the data as gzipped JSON in Base64. That has no `<`, so no name can end the element that holds it."""
    return base64.b64encode(gzip.compress(scrubbed_json(data, separators=(",", ":")).encode(), 6, mtime=0)).decode()

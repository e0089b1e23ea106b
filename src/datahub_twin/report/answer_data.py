"""The answers of `twin impact` and `twin why`, for each asset and column, as the page holds them."""

from collections.abc import Mapping
from typing import Any

from datahub_twin.answers.impact import impact
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Target
from datahub_twin.answers.tried import Tried
from datahub_twin.answers.why import threat_to, why
from datahub_twin.answers.words import grounds_of_impact
from datahub_twin.report.results import key_of

_MOST_VICTIMS = 200


class AnswerData:
    """`ids` gives each name its number, and `positions` each experiment's by its key."""

    def __init__(self, knowledge: Knowledge, ids: Mapping[str, int], positions: Mapping[str, int]) -> None:
        self._knowledge, self._ids = knowledge, ids
        # There may be millions of threats, each of which shares its fault with an experiment.
        self._by_fault = {id(tried.fault): (tried, positions[key_of(tried.fault)]) for tried in knowledge.standing}
        self._positions = positions

    @property
    def assets(self) -> list[str]:
        """Those that the catalog, the project or an experiment knows."""
        knowledge = self._knowledge
        return sorted({*knowledge.outline.assets, *knowledge.within, *knowledge.reaching})

    def columns(self, asset: str) -> list[str]:
        tried = (each.target.column for each in self._knowledge.within.get(asset, ()))
        return list(dict.fromkeys((*self._knowledge.outline.asset(asset).columns, *filter(None, tried))))

    def about(self, asset: str) -> dict[str, Any]:
        """`impacts` has the asset's own and then each column's. A threat lists the columns that it hits, unless all."""
        columns, answer = self.columns(asset), why(self._knowledge, Target(asset))
        known: dict[object, list[int] | None] = {}
        threats = []
        for threat in answer.faults:
            tried, position = self._by_fault[id(threat.fault)]
            if (damage := _damage_to(asset, tried)) not in known:
                hit = [n for n, name in enumerate(columns) if threat_to(self._knowledge, tried, Target(asset, name))]
                known[damage] = None if len(hit) == len(columns) else hit
            threats.append((position, threat.noticed, threat.basis, threat.outcome, known[damage]))
        return {
            "impacts": [self._impact(Target(asset, column)) for column in (None, *columns)],
            "threats": threats,
            "notes": answer.notes,
        }

    def _impact(self, target: Target) -> dict[str, Any]:
        answer = impact(self._knowledge, target)
        victims = answer.leading_victims()
        return {
            "verdict": answer.verdict,
            "reasons": answer.reasons,
            "grounds": grounds_of_impact(answer) if answer.tested_at else None,
            "experiment": self._positions.get(key_of(answer.fault)) if answer.tested_at and answer.fault else None,
            "victims": [(self._ids[v.asset], v.outcome, v.basis, v.why, v.columns) for v in victims[:_MOST_VICTIMS]],
            "unlisted": max(0, len(victims) - _MOST_VICTIMS),
            "tests": answer.tests,
            "changes": [self._by_fault[id(change.fault)][1] for change in answer.changes],
            "notes": answer.notes,
        }


def _damage_to(asset: str, tried: Tried) -> object:
    """Two experiments for which this is equal hit the same columns of the asset."""
    if tried.target.asset == asset:
        return tried.target
    seen = tried.damaged.get(asset)
    return seen and (seen.outcome, bool(seen.rows), seen.columns)

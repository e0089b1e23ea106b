"""What one incident costs: the work to repair each damaged asset, and the queries that read it meanwhile."""

from collections.abc import Mapping

from datahub_twin.config import CostConfig
from datahub_twin.estate.model import REPORT_KINDS, AssetKind, Estate
from datahub_twin.rank.graph import Graph, Weights
from datahub_twin.rank.markers import Marks


class Cost:
    def __init__(
        self, estate: Estate, graph: Graph, marks: Mapping[str, Marks], queries: Mapping[str, int], model: CostConfig
    ) -> None:
        def cents(name: str) -> int:
            # A relation that only experiments know is a dataset without a tier.
            kind, tier = (estate.assets[name].kind, marks[name].tier) if name in marks else (AssetKind.DATASET, None)
            amount = _hours(kind, model) * model.hourly_rate + queries.get(name, 0) * model.per_query
            return round(100 * amount * (1 if tier is None else tier))

        self._cents = Weights([cents(name) for name in graph.names])

    def of(self, hit: int) -> float:
        return self._cents.of(hit) / 100


def _hours(kind: AssetKind, model: CostConfig) -> float:
    if kind in (AssetKind.DATASET, AssetKind.JOB):
        return model.hours_per_dataset
    return model.hours_per_report if kind in REPORT_KINDS else model.hours_per_model

"""Time and people: when predicted damage would arrive, and whom it would wake. Simulated, never verified."""

from collections import defaultdict
from typing import Literal

import networkx as nx

from datahub_twin.estate.model import REPORT_KINDS, Asset, AssetKind, Estate
from datahub_twin.evidence.records import Record
from datahub_twin.names import matching
from datahub_twin.predict.cadence import longest_wait
from datahub_twin.predict.lineage import noted
from datahub_twin.predict.model import Prediction


class Arrival(Record):
    asset: str
    within_seconds: float | None
    """How long after the fault it is hit, at the latest; None if every way to it passes an unknown cadence."""


class Page(Record):
    owner: str
    """The owner's URN."""
    assets: tuple[str, ...]
    """What they own of the faulted asset and its victims, the earliest hit first."""


class Timeline(Record):
    status: Literal["simulated"] = "simulated"
    arrivals: tuple[Arrival, ...]
    """Every victim, the earliest first."""
    consumers: tuple[Arrival, ...]
    """The victims that people or models use: charts, dashboards, ML assets, and datasets that are queried."""
    paged: tuple[Page, ...]
    unowned: tuple[str, ...]
    """Those of the faulted asset and its victims that have no active owner."""
    notes: tuple[str, ...] = ()


def simulate(estate: Estate, origin: str, prediction: Prediction, cadence_property: str) -> Timeline:
    assets = {name: estate.assets.get(name) or Asset(name) for name in (origin, *prediction.victims)}
    waits = {name: _wait(assets[name], cadence_property) for name in prediction.victims}
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_node(origin)
    for name, victim in prediction.victims.items():
        if waits[name] is not None:
            graph.add_edges_from(((parent, name) for parent in victim.via), weight=waits[name])
    delays = nx.single_source_dijkstra_path_length(graph, origin)
    order = sorted(prediction.victims, key=lambda name: (name not in delays, delays.get(name, 0), name))
    arrivals = tuple(Arrival(asset=name, within_seconds=delays.get(name)) for name in order)

    owned = defaultdict(list)
    for name in (origin, *order):
        for urn in sorted({owner.urn for owner in assets[name].owners if owner.active}):
            owned[urn].append(name)
    queried = {subject for query in estate.queries for subject in query.subjects}
    unknown = [name for name, wait in waits.items() if wait is None]
    garbled = [name for name in unknown if _cadence(assets[name], cadence_property)]
    return Timeline(
        arrivals=arrivals,
        consumers=tuple(a for a in arrivals if a.asset in queried or _is_consumed(assets[a.asset])),
        paged=tuple(Page(owner=urn, assets=tuple(names)) for urn, names in owned.items()),
        unowned=tuple(name for name in sorted(assets) if not any(owner.active for owner in assets[name].owners)),
        notes=(
            *noted(f"No {cadence_property} property", set(unknown) - set(garbled)),
            *noted(f"A {cadence_property} that is not like daily, 15m or a cron expression", garbled),
        ),
    )


def _cadence(asset: Asset, key: str) -> str | None:
    return next((asset.properties[found] for found in matching(key, asset.properties)), None)


def _wait(asset: Asset, key: str) -> float | None:
    """How long the asset may keep clean data after an input is damaged."""
    if asset.is_computed_on_read:
        return 0
    if cadence := _cadence(asset, key):
        return longest_wait(cadence)
    # With no schedule of its own, a report queries its inputs when it is opened.
    return 0 if asset.kind in REPORT_KINDS else None


def _is_consumed(asset: Asset) -> bool:
    return bool(asset.query_count) if asset.kind is AssetKind.DATASET else asset.kind is not AssetKind.JOB

"""The proven edges that the catalog lacks."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from pydantic import Field

from datahub_twin.estate.model import ColumnEdge, Estate
from datahub_twin.evidence.edges import ProvenEdge, all_feeds, proven_edges
from datahub_twin.evidence.records import Experiment, Record, RowKind, Use
from datahub_twin.graphs import reachable


class EdgeGroup(StrEnum):
    """People act on the two differently."""

    UNKNOWN_INPUT = "unknown_input"
    """The catalog lacks a table that is read, or a column that may be carried. Its lineage is wrong."""
    JOIN_OR_FILTER = "join_or_filter"
    """The SQL carries none of the column's values. DataHub's parser leaves such columns out on purpose."""

    @property
    def heading(self) -> str:
        if self is EdgeGroup.UNKNOWN_INPUT:
            return "inputs that the catalog does not know"
        return "columns that only join or filter"


_NO_TABLE_EDGE = "the catalog has no edge at all"
_WHY = {
    Use.VALUES: "its values are carried, and the catalog has no column edge",
    Use.ROWS: "it joins, filters, groups or orders the rows",
    Use.NAMED: "the SQL names it, and uses none of its values",
    None: "the catalog has no column edge, and Twin cannot tell how the SQL uses it",
}


class MissingEdge(Record):
    """The first hop at which real damage left the catalog's lineage."""

    upstream: str
    upstream_columns: tuple[str, ...]
    """Each is proven to be read. There are several, or none, only if the table edge is missing."""
    downstream: str
    downstream_columns: tuple[str, ...]
    """Those that they feed. Empty if that is all of them, or none."""
    table_edge_missing: bool
    """The catalog does not even know that the one reads the other."""
    fault: dict[str, Any]
    """The experiment that proves it."""
    replay: str
    group: EdgeGroup = EdgeGroup.UNKNOWN_INPUT
    why: str = ""
    rows: RowKind = RowKind.FULL
    """Those of the experiment."""
    feeds: dict[str, tuple[str, ...] | None] = Field(default_factory=dict)
    """By upstream column, the columns that it feeds; None if it decides which rows there are, and so feeds all."""

    def __str__(self) -> str:
        columns = self.upstream_columns
        return f"{self.upstream}{f'.{columns[0]}' if len(columns) == 1 else ''} -> {self.downstream}"


def grouped(edges: Iterable[MissingEdge]) -> dict[EdgeGroup, list[MissingEdge]]:
    """Both groups, even if one is empty."""
    groups: dict[EdgeGroup, list[MissingEdge]] = {group: [] for group in EdgeGroup}
    for edge in edges:
        groups[edge.group].append(edge)
    return groups


def replay_command(experiment: Experiment) -> str:
    flags = [f"--{'fault' if key == 'kind' else key}={value}" for key, value in experiment.fault.items()]
    if experiment.rows is not RowKind.FULL:
        flags.append(f"--rows={experiment.rows}")
    return shlex.join(["twin", "run", *flags])


class CatalogEdges:
    """Inlined models cannot be observed, so edges are followed through them."""

    def __init__(self, estate: Estate) -> None:
        self._parents = estate.parents
        self._inlined = {asset.name for asset in estate.datasets if asset.is_inlined}
        self._from: dict[tuple[str, str], list[ColumnEdge]] = defaultdict(list)
        for edge in estate.column_edges:
            self._from[edge.upstream, edge.upstream_column.casefold()].append(edge)

    def fed_by(self, asset: str, column: str) -> set[str]:
        """The assets to which the catalog has an edge from a column."""

        def ends(start: tuple[str, str]) -> list[tuple[str, str]]:
            return [(edge.downstream, edge.downstream_column.casefold()) for edge in self._from.get(start, ())]

        found = reachable(ends((asset, column.casefold())), lambda end: ends(end) if end[0] in self._inlined else ())
        return {name for name, _ in found} - self._inlined

    def parents(self, asset: str) -> list[str]:
        parents = self._parents
        return reachable(parents.get(asset, ()), lambda name: parents.get(name, ()) if name in self._inlined else ())


class MissingEdges:
    """Gathers them from experiments: one for each table that the catalog lacks, and one for each other column."""

    def __init__(self, catalog: CatalogEdges) -> None:
        self._catalog = catalog
        self._found: dict[tuple[str, str, str], MissingEdge] = {}

    def add(self, experiment: Experiment) -> None:
        if not (grade := experiment.grades.get("column_lineage")):
            return
        foreseen = {experiment.asset, *grade.hits}
        for victim in grade.missed:
            parents = self._catalog.parents(victim)
            for edge in proven_edges(experiment, victim):
                if edge.upstream not in foreseen:
                    continue
                if edge.upstream not in parents:
                    self._note(edge, experiment, table_edge_missing=True)
                elif edge.column and victim not in self._catalog.fed_by(edge.upstream, edge.column):
                    self._note(edge, experiment, table_edge_missing=False)

    def all(self) -> tuple[MissingEdge, ...]:
        return tuple(edge for _, edge in sorted(self._found.items()))

    def _note(self, proven: ProvenEdge, experiment: Experiment, *, table_edge_missing: bool) -> None:
        key = (proven.upstream, proven.downstream, "" if table_edge_missing else proven.column)
        edge = self._found.get(key) or _new_edge(proven, experiment, table_edge_missing)
        feeds = dict(edge.feeds)
        if proven.column:
            feeds[proven.column] = all_feeds(feeds.get(proven.column, ()), proven.feeds)
        fed = {name for names in feeds.values() for name in names or ()}
        self._found[key] = edge.model_copy(
            update={
                "feeds": dict(sorted(feeds.items())),
                "upstream_columns": tuple(sorted(feeds)),
                "downstream_columns": () if None in feeds.values() else tuple(sorted(fed)),
            }
        )


def _new_edge(proven: ProvenEdge, experiment: Experiment, table_edge_missing: bool) -> MissingEdge:
    only_decides = not table_edge_missing and proven.use in (Use.ROWS, Use.NAMED)
    return MissingEdge(
        upstream=proven.upstream,
        upstream_columns=(),
        downstream=proven.downstream,
        downstream_columns=(),
        table_edge_missing=table_edge_missing,
        fault=experiment.fault,
        replay=replay_command(experiment),
        rows=experiment.rows,
        group=EdgeGroup.JOIN_OR_FILTER if only_decides else EdgeGroup.UNKNOWN_INPUT,
        why=_NO_TABLE_EDGE if table_edge_missing else _WHY[proven.use],
    )

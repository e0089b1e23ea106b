"""The graph of readers: what lies above one, and below a table."""

from collections.abc import Sequence
from functools import cache

import networkx as nx

from datahub_twin.names import RelationName
from datahub_twin.rows.model import Reader


class Readers:
    """A reader is known by its name, and a source table by its `RelationName`."""

    def __init__(self, ordered: Sequence[Reader]) -> None:
        self.ordered = ordered
        self._position = {reader.name: position for position, reader in enumerate(ordered)}
        names = {reader.relation: reader.name for reader in ordered}
        self._graph: nx.DiGraph[str | RelationName] = nx.DiGraph()
        self._graph.add_nodes_from(self._position)
        self._graph.add_edges_from((names.get(name, name), each.name) for each in ordered for name in each.inputs)
        self.below = cache(self._below)
        self.above = cache(self._above)

    def count_from(self, reader: str) -> int:
        """The reader and those below it."""
        return 1 + len(self.below(reader))

    def tables_above(self, reader: str) -> list[RelationName]:
        return sorted(name for name in nx.ancestors(self._graph, reader) if isinstance(name, RelationName))

    def _below(self, start: str | RelationName) -> list[str]:
        return self._in_order(nx.descendants(self._graph, start)) if start in self._graph else []

    def _above(self, reader: str) -> list[str]:
        """With the reader itself. One that no longer exists has none."""
        return self._in_order({reader, *nx.ancestors(self._graph, reader)}) if reader in self._graph else []

    def _in_order(self, found: set[str | RelationName]) -> list[str]:
        return sorted((name for name in found if isinstance(name, str)), key=self._position.__getitem__)

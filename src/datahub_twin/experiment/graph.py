"""What can be rebuilt, and in which order. It comes from the warehouse and the project, never the catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import networkx as nx

from datahub_twin.names import RelationName
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.model import Compiled, Node
from datahub_twin.runners.protocol import Relation, UnknownInputs

Key = RelationName | Consumer


class BuildGraph:
    def __init__(
        self, relations: Mapping[RelationName, Relation], models: Iterable[Node], consumers: Iterable[Consumer]
    ) -> None:
        self.models = {model.relation: model for model in models}
        self.views = {name: r for name, r in relations.items() if r.definition and name not in self.models}
        self.consumers = list(consumers)
        self.reading_anything: set[Key] = set()
        """What makes up its tables' names as it runs. It counts as reading all that does not lie below it."""
        self._only: Collection[Key] | None = None
        self._known: nx.DiGraph[Key] = nx.DiGraph()
        self._all: nx.DiGraph[Key] | None = None
        self._known.add_nodes_from((*relations, *self.models, *self.consumers))
        self._order: list[Key] | None = None
        self._inputs: dict[Key, frozenset[Key]] = {}
        self._read: dict[Key, set[RelationName]] = defaultdict(set)
        self._inheritance: nx.DiGraph[RelationName] = nx.DiGraph()
        self._inheritance.add_edges_from((parent, name) for name, r in relations.items() for parent in r.inherits)
        for name, model in self.models.items():
            self.add_inputs(name, model.inputs)
        for name, view in self.views.items():
            self.add_inputs(name, view.inputs)

    def is_rebuilt(self, key: Key) -> bool:
        return isinstance(key, Consumer) or key in self.models or key in self.views

    def narrow_to(self, keys: Collection[Key]) -> None:
        """Leave all else out of `order`, and so out of `below`."""
        self._only, self._order = keys, None

    def sharing_rows(self, name: RelationName) -> set[RelationName]:
        """The relation itself, and the tables that show some of the same rows by inheritance."""
        if name not in self._inheritance:
            return {name}
        below = {name, *nx.descendants(self._inheritance, name)}
        return below.union(*(nx.ancestors(self._inheritance, each) for each in below))

    def read_as(self, key: Key, name: RelationName) -> set[RelationName]:
        """The tables in which `key` reads rows of its input `name`: that itself, or only some that inherit from it."""
        if name not in self._inheritance or self._read[key] & {name, *nx.ancestors(self._inheritance, name)}:
            return {name}
        return self._read[key] & self.sharing_rows(name)

    def add_inputs(self, key: Key, inputs: Iterable[RelationName]) -> list[RelationName]:
        """Note what `key` reads, and return those that are new. An edge that would close a circle is left out."""
        added = []
        self._read[key].update(inputs)
        for name in sorted({each for read in self._read[key] for each in self.sharing_rows(read)}):
            self._known.add_node(name)
            if not self._known.has_edge(name, key) and not nx.has_path(self._known, key, name):
                self._known.add_edge(name, key)
                added.append(name)
                self._forget()
        if isinstance(inputs, UnknownInputs) and key not in self.reading_anything:
            self.reading_anything.add(key)
            self._forget()
            return sorted(name for name in self.inputs(key) if isinstance(name, RelationName))
        return added

    def known_inputs(self, key: Key) -> frozenset[Key]:
        """The inputs that it is known to read."""
        return frozenset(self._known.predecessors(key)) if self.reading_anything else self.inputs(key)

    def inputs(self, key: Key) -> frozenset[Key]:
        if key not in self._inputs:
            self._inputs[key] = frozenset(self._edges.predecessors(key))
        return self._inputs[key]

    def queries(self, key: Key, compiled: Mapping[RelationName, Compiled]) -> Sequence[str]:
        """All the SQL behind a consumer, a view or a model. A model that is not in `compiled` has none."""
        if isinstance(key, Consumer):
            return key.statements
        if key in self.views:
            return [self.views[key].definition or ""]
        return [compiled[key].sql, *compiled[key].queries] if key in compiled else []

    def order(self) -> list[Key]:
        """Everything that is rebuilt, each after its inputs."""
        if self._order is None:
            ordered = nx.lexicographical_topological_sort(self._edges, key=lambda k: (isinstance(k, Consumer), str(k)))
            self._order = [key for key in ordered if self.is_rebuilt(key) and (self._only is None or key in self._only)]
        return self._order

    def below(self, keys: Iterable[Key]) -> list[Key]:
        """All that depends on any of `keys`, in order."""
        readers = {reader for key in keys if key in self._edges for reader in self._edges.successors(key)}
        found = set().union(*nx.bfs_layers(self._edges, list(readers)))
        return [key for key in self.order() if key in found]

    def above(self, keys: Iterable[Key]) -> set[Key]:
        """`keys`, and all that they depend on."""
        starts = set(keys)
        known = [key for key in starts if key in self._edges]
        return starts.union(*nx.bfs_layers(self._edges.reverse(copy=False), known))

    @property
    def _edges(self) -> "nx.DiGraph[Key]":
        """The known edges, and those to what may read anything."""
        if self._all is None:
            edges = self._known.copy() if self.reading_anything else self._known
            for key in sorted(self.reading_anything, key=str):
                others = set(edges).difference(nx.descendants(edges, key), [key])
                edges.add_edges_from((name, key) for name in others if isinstance(name, RelationName))
            self._all = edges
        return self._all

    def _forget(self) -> None:
        self._all = self._order = None
        self._inputs.clear()

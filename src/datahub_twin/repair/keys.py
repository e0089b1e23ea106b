"""A table's key, and the columns that refer to it."""

from collections.abc import Iterator, Mapping
from functools import cache

from datahub_twin.column_types import TIMES, Family
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.faults.base import is_identifier
from datahub_twin.names import RelationName, singulars
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest
from datahub_twin.repair.probe import Probe
from datahub_twin.repair.tracing import Place, Tracing

_UNGROUPABLE = (Family.JSON, Family.ARRAY, Family.OTHER)


class Keys:
    """All that it gives passes on the control."""

    def __init__(self, probe: Probe, tracing: Tracing, nodes: Mapping[RelationName, ManifestNode]) -> None:
        self._probe, self._prepared, self._tracing, self._nodes = probe, probe.prepared, tracing, nodes
        self.key = cache(self._key)
        self.references_to = cache(lambda parent: list(self._references_to(parent)))

    def _key(self, name: RelationName) -> CandidateTest | None:
        """The declared key, else a column that is named like one, else for an input all that is not its load time."""
        table = self._prepared.table(name)
        keys = [tuple(column.name for column in table.columns if column.is_key)]
        named = [column.name for column in table.columns if is_identifier(column) and table.count(column.name)]
        stems = {f"{stem}_id" for stem in self._singulars(name)} | {"id"}
        # Any other identifier is likely another table's key, and unique here only by chance.
        keys += [(column,) for column in named if column.casefold() in stems]
        keys += [(column,) for column in named if column == table.columns[0].name]
        if not self._prepared.graph.is_rebuilt(name):
            groupable = (column.name for column in table.columns if column.family not in _UNGROUPABLE)
            keys.append(tuple(column for column in groupable if column != table.loaded_at))
        tests = (
            CandidateTest(CandidateKind.UNIQUE_COMBINATION if key[1:] else CandidateKind.UNIQUE, name, key)
            for key in keys
            if key
        )
        return next(filter(self._probe.passes, tests), None)

    def _references_to(self, parent: RelationName) -> Iterator[CandidateTest]:
        """From the inputs that the SQL joins to its key, or whose names say so."""
        key = self.key(parent)
        if not key or key.kind is not CandidateKind.UNIQUE:
            return
        # A table of days ends somewhere, and the rows that refer to it do not.
        if any(c.family in TIMES for c in self._prepared.relations[parent].columns if c.name in key.columns):
            return
        place = (parent, key.columns[0])
        for child, column in dict.fromkeys((*self._tracing.joined_to(place), *self._named_after(place))):
            test = CandidateTest(CandidateKind.RELATIONSHIPS, child, (column,), place)
            if child in self._nodes and not self._is_own_id(child, column) and self._probe.passes(test):
                yield test

    def _named_after(self, place: Place) -> Iterator[Place]:
        parent, name = place[0], place[1].casefold()
        endings = [f"_{stem}_{name}" for stem in self._singulars(parent)]
        if name not in ("id", "key", "code"):
            endings.append(f"_{name}")
        for child in sorted(self._nodes):
            if child != parent and not self._prepared.graph.is_rebuilt(child):
                columns = (column.name for column in self._prepared.relations[child].columns)
                yield from ((child, each) for each in columns if f"_{each.casefold()}".endswith(tuple(endings)))

    def _is_own_id(self, table: RelationName, column: str) -> bool:
        """A join does not say which side is the parent. That each order has a shipment so far is chance."""
        return column.casefold() in {"id", *(f"{stem}_id" for stem in self._singulars(table))}

    def _singulars(self, name: RelationName) -> set[str]:
        """`raw_orders` may be called `order` too."""
        full = self._nodes[name].name if name in self._nodes else name.table
        return singulars(full) | singulars(full.removeprefix("raw_"))

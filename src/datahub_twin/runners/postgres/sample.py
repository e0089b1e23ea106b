"""A sample that keeps joined rows together, worked out by the source itself.

A large table that refers to no other large one gives a share of its rows. One that does gives the rows that refer to
those taken from the largest such table. Last, each table adds whatever rows the sample refers to.
"""

from collections.abc import Mapping, Sequence

import networkx as nx

from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.joins import Join
from datahub_twin.runners.postgres.text import quoted

_STEPS = 1_000_000


class Sample:
    def __init__(
        self, rows: Mapping[RelationName, int], sources: Mapping[RelationName, str], joins: Sequence[Join], size: int
    ) -> None:
        """`rows` and `sources` have each table that is copied: its size, and how a FROM clause names it."""
        self._sources = sources
        self._large = {name: index for index, name in enumerate(sorted(rows)) if rows[name] > size}
        self._graph: nx.DiGraph[RelationName] = nx.DiGraph()
        self._graph.add_nodes_from(sorted(rows))
        self._joins = []
        for join in joins:
            if (
                join.parent in self._large
                and join.child in rows
                and not nx.has_path(self._graph, join.child, join.parent)
            ):
                self._graph.add_edge(join.parent, join.child)
                self._joins.append(join)
        self._order = [name for name in nx.topological_sort(self._graph) if name in self._large]
        self._main_joins = {
            name: max(found, key=lambda join: rows[join.parent])
            for name in self._order
            if (found := [join for join in self._joins if join.child == name])
        }
        roots: dict[RelationName, RelationName] = {}
        for name in self._order:
            roots[name] = roots[self._main_joins[name].parent] if name in self._main_joins else name
        self.shares = {
            name: size / max(rows[other] for other in roots if roots[other] == root) for name, root in roots.items()
        }
        """For each table that is not copied whole, the share of its rows that is drawn."""

    def query(self, name: RelationName, columns: str) -> str:
        """Select `columns` from the sampled rows of a table in `shares`, in their own order."""
        # Postgres runs only the parts that this table needs.
        parts = [f"drawn_{self._large[table]} as ({self._drawn(table)})" for table in self._order]
        parts += [f"kept_{self._large[table]} as ({self._kept(table)})" for table in reversed(self._order)]
        return (
            f"with {', '.join(parts)} select {columns} from {self._sources[name]} where (tableoid, ctid) in"
            f" (select twin_table, twin_row from kept_{self._large[name]}) order by tableoid, ctid"
        )

    def _drawn(self, name: RelationName) -> str:
        is_chosen = f"(hashtext(tableoid::regclass::text || ctid::text) & 2147483647) % {_STEPS}"
        is_chosen += f" < {max(1, round(self.shares[name] * _STEPS))}"
        main_join = self._main_joins.get(name)
        if main_join is None:
            return self._select(name, is_chosen)
        columns, keys = _listed(main_join.columns), _listed(main_join.keys)
        drawn = f"({columns}) in (select {keys} from drawn_{self._large[main_join.parent]})"
        unattached = f"not ({columns}) is not null and {is_chosen}"
        return f"{self._select(name, drawn)} union all {self._select(name, unattached)}"

    def _kept(self, name: RelationName) -> str:
        parts = [f"select * from drawn_{self._large[name]}"]
        for join in self._joins:
            if join.parent == name:
                rows = f"kept_{self._large[join.child]}" if join.child in self._large else self._sources[join.child]
                parts.append(
                    self._select(name, f"({_listed(join.keys)}) in (select {_listed(join.columns)} from {rows})")
                )
        return " union ".join(parts)

    def _select(self, name: RelationName, condition: str) -> str:
        joined = {c for join in self._joins if join.child == name for c in join.columns}
        joined |= {key for join in self._joins if join.parent == name for key in join.keys}
        columns = ", ".join(["tableoid as twin_table", "ctid as twin_row", *map(quoted, sorted(joined))])
        return f"select {columns} from {self._sources[name]} where {condition}"


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(map(quoted, columns))

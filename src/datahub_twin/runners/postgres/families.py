"""Tables that show one another's rows: a table with its partitions, or tables linked by inheritance."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.session import Session
from datahub_twin.runners.postgres.system_catalog import IS_CHUNK
from datahub_twin.runners.postgres.text import quoted

_LINKS = f"""
with recursive members(oid) as (
    select to_regclass(%s)::oid
    union select case when inhrelid = oid then inhparent else inhrelid end
    from members join pg_inherits on oid in (inhrelid, inhparent))
select n.nspname, c.relname, pn.nspname, p.relname, c.relispartition
from members join pg_inherits on inhrelid = members.oid
join pg_class c on c.oid = inhrelid join pg_namespace n on n.oid = c.relnamespace
join pg_class p on p.oid = inhparent join pg_namespace pn on pn.oid = p.relnamespace
where not {IS_CHUNK} order by c.oid, inhseqno
"""
_ROWS_BEFORE = """
select n.nspname, c.relname, before from (
    select holder, min(number) - 1 as before
    from (select tableoid as holder, row_number() over () as number from {0}) numbered group by holder) first
join pg_class c on c.oid = holder join pg_namespace n on n.oid = c.relnamespace order by before
"""


@dataclass(frozen=True)
class Family:
    """A table that stands alone is a family of one."""

    parents: Mapping[RelationName, list[RelationName]]
    """For every member. Those that inherit are in the order in which a parent shows their rows."""
    is_partitioned: bool

    @classmethod
    def of(cls, session: Session, name: RelationName) -> "Family":
        parents: dict[RelationName, list[RelationName]] = defaultdict(list)
        links = session.rows(_LINKS, quoted(*name))
        for link in links:
            parents[RelationName(*link[:2])].append(RelationName(*link[2:4]))
        roots = {name, *(parent for each in parents.values() for parent in each)} - parents.keys()
        return cls({root: [] for root in sorted(roots)} | parents, any(link[4] for link in links))

    def children(self, name: RelationName) -> list[RelationName]:
        return [child for child, parents in self.parents.items() if name in parents]

    def at_or_below(self, name: RelationName) -> Collection[RelationName]:
        return reachable([name], self.children)

    def own_rows(self, name: RelationName) -> str:
        """How a FROM clause names the rows that a member holds itself."""
        return f"only {quoted(*name)}" if self.children(name) else quoted(*name)

    def in_reading_order(self, session: Session) -> list[RelationName]:
        """Tables that are made in this order, and linked as `heirs` says, show their rows in the old order."""
        members = list(self.parents)
        if not self.is_partitioned:
            return members
        return list(dict.fromkeys([*rows_before(session, members[0]), *members]))

    def heirs(self) -> Iterable[tuple[RelationName, RelationName]]:
        """Each table with one that shows its rows. For partitions, that is each lowest one with all above it."""
        for name, parents in self.parents.items():
            if not self.is_partitioned:
                yield from ((name, parent) for parent in parents)
            elif not self.children(name):
                yield from ((name, above) for above in reachable(parents, self.parents.__getitem__))


def rows_before(session: Session, name: RelationName) -> dict[RelationName, int]:
    """For each table that holds some of the rows which `name` shows, how many rows come before its own; in order."""
    found = session.rows(_ROWS_BEFORE.format(quoted(*name)))
    return {RelationName(schema, table): before for schema, table, before in found}

"""Which rows of the source go into the shadow, and what that will cost."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import ByteSize

from datahub_twin.config.rows import RowsConfig
from datahub_twin.errors import WarehouseError
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.joins import find_joins
from datahub_twin.runners.postgres.masks import columns_to_mask, mask_of
from datahub_twin.runners.postgres.sample import Sample
from datahub_twin.runners.postgres.snapshot import GENERATE_ROWS
from datahub_twin.runners.postgres.system_catalog import IS_CHUNK, NOT_FROM_EXTENSION, USER_SCHEMA, describe
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Gap, Needs

# About what benchmarks/sweep_scale.py finds between two servers on one small machine.
_BYTES_PER_SECOND = 25e6
_SLOW_SECONDS = 30
_NAMES_SHOWN = 5

# Rows are estimated as the planner does it, from the last ANALYZE and the present size.
_TABLES = f"""
select n.nspname, c.relname, c.relkind = 'p' or chunks.oids <> '{{}}',
       has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select'),
       c.relrowsecurity and row_security_active(c.oid),
       c.relkind = 'f' or coalesce(parts.any_foreign, false),
       coalesce(parts.any_unlogged, false) and pg_is_in_recovery(),
       array(select attname::text from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum),
       c.relispartition, coalesce(parts.rows, 0)::int8, coalesce(parts.bytes, 0)::int8
from pg_class c join pg_namespace n on n.oid = c.relnamespace, lateral (
    select array(select inhrelid from pg_inherits join pg_class k on k.oid = inhrelid
                 where inhparent = c.oid and k.relnamespace = to_regnamespace('_timescaledb_internal')) as oids
) chunks, lateral (
    select bool_or(p.relkind = 'f') as any_foreign, bool_or(p.relpersistence = 'u') as any_unlogged,
           sum(pg_total_relation_size(p.oid)) as bytes,
           sum(pg_relation_size(p.oid) * case when p.relpages > 0 and p.reltuples > 0
               then p.reltuples / p.relpages / current_setting('block_size')::int else 0.01 end) as rows
    from pg_class p
    where p.oid = any(array(select relid::oid from pg_partition_tree(c.oid)) || c.oid || chunks.oids)) parts
where c.relkind in ('r', 'p', 'f') and {USER_SCHEMA} and {NOT_FROM_EXTENSION} and not {IS_CHUNK} order by 1, 2
"""
_CHILDREN = f"""
select pn.nspname, p.relname, n.nspname, c.relname
from pg_inherits join pg_class c on c.oid = inhrelid join pg_namespace n on n.oid = c.relnamespace
join pg_class p on p.oid = inhparent join pg_namespace pn on pn.oid = p.relnamespace
where c.relkind in ('r', 'f') and not c.relispartition and not {IS_CHUNK} order by 1, 2, 3, 4
"""
_FUNCTION_BODIES = f"""
select coalesce(string_agg(case when prokind in ('f', 'p') then pg_get_functiondef(p.oid) end, ' '), '')
from pg_proc p join pg_namespace n on n.oid = p.pronamespace where {USER_SCHEMA}
"""


@dataclass(frozen=True)
class SourceTable:
    name: RelationName
    has_parts: bool
    """Its rows lie in partitions, or in a hypertable's chunks."""
    readable: bool
    filtered: bool
    is_foreign: bool
    is_only_on_primary: bool
    columns: list[str]
    is_partition: bool
    rows: int
    size: int

    @property
    def obstacle(self) -> str | None:
        """Why none of its rows can be copied."""
        if self.is_foreign:
            return "it is a foreign table, or has one as a partition, and the shadow never calls out"
        if self.is_only_on_primary:
            return "it is unlogged, so a replica has none of its rows (point warehouse.url at the primary)"
        return None if self.readable else "Twin's role may not read it (grant it SELECT)"

    @property
    def source(self) -> str:
        """Partitions and chunks are read through their parent, which is where privileges are usually granted."""
        return f"{'' if self.has_parts else 'only '}{quoted(*self.name)}"


class Selection:
    """It is worked out from Postgres's own catalog, before any row is read."""

    def __init__(self, snapshot: Connection, config: RowsConfig, needs: Needs) -> None:
        self._config, self._needs = config, needs
        self.generated = needs.generated
        self.relations = describe(snapshot)
        self.tables = [SourceTable(RelationName(*row[:2]), *row[2:]) for row in snapshot.execute(_TABLES)]
        self.gaps: list[Gap] = []
        whole = [table for table in self.tables if not table.is_partition]
        described = {table.name: self.relations[table.name] for table in whole}
        joins = find_joins(snapshot, described, config.joins) if config.mode == "sample" or needs.personal else []
        self.masked = columns_to_mask(needs.personal, described, joins) if needs.personal else {}
        self._children = defaultdict(list)
        for row in snapshot.execute(_CHILDREN):
            self._children[RelationName(*row[:2])].append(RelationName(*row[2:]))
        self.in_scope = self._in_scope(snapshot, whole)
        self.copied = [table for table in self.in_scope if self._can_copy(table)]
        self._sample = None
        if needs.generated:
            self.masked = {table.name: self.masked[table.name] for table in self.copied if table.name in self.masked}
        elif config.mode == "schema":
            self.copied = []
            self.gaps.append(Gap("The warehouse", "only its definitions were asked for (warehouse.rows.mode: schema)"))
        elif config.mode == "sample":
            rows = {table.name: table.rows for table in self.copied}
            sources = {table.name: table.source for table in self.copied}
            self._sample = Sample(rows, sources, joins, config.sample_size)
            self._sum_up("a sample was taken of", [str(name) for name in self._sample.shares])
        # Only now, so that a sample has the same rows of each table whichever others are needed.
        self.copied = [table for table in self.copied if table.name not in needs.unread]
        self._sum_up("values are masked in", [f"{name}.{c}" for name, columns in self.masked.items() for c in columns])

    @property
    def seconds(self) -> float:
        """About how long the copy takes."""
        return max(1, self._total(lambda table: table.size) / _BYTES_PER_SECOND)

    def refuse_if_too_large(self, free_bytes: int | None) -> str:
        """Say what the copy will take, and raise if that is too much."""
        rows, size, seconds = self._total(lambda t: t.rows), self._total(lambda t: t.size), self.seconds
        time = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
        estimate = f"about {rows:,.0f} rows, {_spelt(size)} and {time}"
        less = f"{GENERATE_ROWS} Or set warehouse.rows.mode to sample or schema, narrow warehouse.schemas, or"
        if self.generated:
            less = "Name only small tables in warehouse.rows.keep, or"
        if size > self._config.max_size:
            limit = f"which is past the limit of {_spelt(self._config.max_size)}"
            raise WarehouseError(f"The copy would take {estimate}, {limit}.", f"{less} raise warehouse.rows.max_size.")
        if free_bytes is not None and size > free_bytes:
            room = f"and the temporary folder has {_spelt(free_bytes)} free"
            raise WarehouseError(f"The copy would take {estimate}, {room}.", f"{less} point TMPDIR at a larger disk.")
        return estimate if self.copied else "their definitions only"

    @property
    def is_slow(self) -> bool:
        return self.seconds > _SLOW_SECONDS and not self.generated

    def inherited_gaps(self, gaps: Sequence[Gap]) -> list[Gap]:
        """A table shows the rows of those that inherit from it, so it shares their gaps."""
        partial = {gap.relation for gap in gaps}
        inherited = []
        for parent in sorted(self._children.keys() - partial):
            if lacking := [name for name in self._with_children([parent]) if name in partial]:
                why = f"it lacks rows of {listed(lacking, _NAMES_SHOWN)}, which it has by inheritance"
                inherited.append(Gap(str(parent), why, parent))
        return inherited

    def query(self, table: SourceTable) -> str:
        """Select what is copied of one of the tables in `copied`."""
        masks = self._masks(table)
        columns = ", ".join(masks.get(column) or quoted(column) for column in table.columns)
        if self._sample and table.name in self._sample.shares:
            return self._sample.query(table.name, columns)
        return f"select {columns} from {table.source}"

    def _total(self, measure: Callable[[SourceTable], int]) -> float:
        shares: Mapping[RelationName, float] = self._sample.shares if self._sample else {}
        return sum(measure(table) * shares.get(table.name, 1) for table in self.copied)

    def _with_children(self, names: Sequence[RelationName]) -> list[RelationName]:
        return reachable(names, lambda name: self._children.get(name, ()))

    def _in_scope(self, snapshot: Connection, tables: Sequence[SourceTable]) -> list[SourceTable]:
        wanted = self._needs.rows_of
        if self.generated:
            copied = self._with_children(sorted(wanted or ()))
            return [table for table in tables if table.name in copied]
        if wanted is None:
            return list(tables)
        # Postgres does not know what a function reads, so a table counts if any function has its name.
        code = snapshot.execute(_FUNCTION_BODIES).fetchall()[0][0].casefold() if wanted else ""

        def is_named(table: SourceTable) -> bool:
            name = table.name.table.casefold()
            return name in code and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code))

        kept = set(self._with_children([table.name for table in tables if table.name in wanted or is_named(table)]))
        why = "nothing in warehouse.schemas depends on it"
        self.gaps += [Gap(str(t.name), why, t.name, chosen=True) for t in tables if t.name not in kept]
        if wanted:
            self._sum_up("nothing in scope needs the rows of", [str(t.name) for t in tables if t.name not in kept])
        return [table for table in tables if table.name in kept]

    def _can_copy(self, table: SourceTable) -> bool:
        if table.name in self._needs.rebuilt:
            return False
        why = table.obstacle
        if bare := [name for name, mask in self._masks(table).items() if mask is None]:
            why = f"its column {bare[0]} is personal, and of a type that cannot be masked"
        if why:
            self.gaps.append(Gap(str(table.name), why, table.name))
        return why is None

    def _masks(self, table: SourceTable) -> dict[str, str | None]:
        masked = self.masked.get(table.name, {})
        columns = self.relations[table.name].columns
        return {c.name: mask_of(c, self._needs.mask_key, masked[c.name]) for c in columns if c.name in masked}

    def _sum_up(self, what: str, names: list[str]) -> None:
        if names:
            self.gaps.append(Gap("The warehouse", f"{what} {listed(sorted(names), _NAMES_SHOWN)}"))


def _spelt(size: float) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")

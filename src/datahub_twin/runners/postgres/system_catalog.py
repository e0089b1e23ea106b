"""Reading relations, columns and dependencies from Postgres's own catalog."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from datahub_twin.column_types import family_of
from datahub_twin.errors import WarehouseError
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Partition, Relation, RelationKind

OWN_PREFIX = "_twin_"
"""Twin's own schemas and roles in a shadow start with this."""

FIRST_USER_OID = 16384
"""Whatever has a lower number came with Postgres itself."""

USER_SCHEMA = f"n.nspname !~ '^(pg_|information_schema$|{OWN_PREFIX})'"
NOT_FROM_EXTENSION = (
    "not exists (select from pg_depend e where e.classid = 'pg_class'::regclass and e.objid = c.oid"
    " and e.deptype = 'e')"
)
# TimescaleDB keeps a hypertable's rows in such tables. They are read through the hypertable.
IS_CHUNK = "(n.nspname = '_timescaledb_internal' and c.relname ~ '_chunk$|compress')"
CHUNK_PATTERNS = ("_timescaledb_internal.*_chunk", "_timescaledb_internal.*compress*")
"""The same, for pg_dump."""
_OLDEST_SOURCE = 12
_KINDS = {"v": RelationKind.VIEW, "m": RelationKind.MATERIALIZED_VIEW}

_RELATIONS = f"""
select c.oid, n.nspname, c.relname, c.relkind, pg_get_userbyid(c.relowner),
       case when c.relkind in ('v', 'm') then pg_get_viewdef(c.oid) end,
       has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select')
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'f', 'v', 'm') and not c.relispartition and {USER_SCHEMA} and {NOT_FROM_EXTENSION}
  and not {IS_CHUNK}
"""

# A domain gives way to its base type: its constraints must not save a column from a fault.
_COLUMNS = """
with recursive typed as (
    select attrelid, attnum, attname, atttypid as type, atttypmod as modifier
    from pg_attribute where attrelid = any(%s::oid[]) and attnum > 0 and not attisdropped
    union all
    select attrelid, attnum, attname, t.typbasetype, t.typtypmod
    from typed join pg_type t on t.oid = typed.type and t.typtype = 'd'
)
select attrelid, attname, format_type(type, modifier),
       exists (select from pg_index i where i.indrelid = attrelid and i.indisprimary and attnum = any(i.indkey))
from typed where (select typtype from pg_type t where t.oid = typed.type) <> 'd'
order by attrelid, attnum
"""

DEPENDED_ON_RELATION = """case d.refclassid when 'pg_class'::regclass then d.refobjid when 'pg_type'::regclass then (
    select greatest(t.typrelid, e.typrelid) from pg_type t left join pg_type e on e.oid = t.typelem
    where t.oid = d.refobjid) end"""
"""For `pg_depend d`: the relation that is needed, itself or for its row type."""
_VIEW_INPUTS = f"""
select distinct view, read from (
    select r.ev_class as view, {DEPENDED_ON_RELATION} as read
    from pg_rewrite r join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid
    where r.ev_class = any(%s::oid[]) and r.rulename = '_RETURN') edges
where read not in (0, view)
"""

_PARENTS = """
select coalesce(pg_partition_root(c.oid), c.oid)::oid, c.relispartition, n.nspname, c.relname, pn.nspname, p.relname
from pg_inherits join pg_class c on c.oid = inhrelid join pg_namespace n on n.oid = c.relnamespace
join pg_class p on p.oid = inhparent join pg_namespace pn on pn.oid = p.relnamespace
where coalesce(pg_partition_root(c.oid), c.oid) = any(%s::oid[]) order by 3, 4, inhseqno
"""
_OIDS = "select to_regclass(name)::oid from unnest(%s::text[]) name"

_NAMES = f"""
select named.oid, n.nspname, c.relname
from unnest(%s::oid[]) named(oid)
join pg_class c on c.oid = coalesce(pg_partition_root(named.oid), named.oid)
join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'f', 'v', 'm') and {USER_SCHEMA}
"""


def require_supported(source: Connection) -> None:
    if (major := source.info.server_version // 10000) < _OLDEST_SOURCE:
        fix = "Give Twin a dump of it in warehouse.dump."
        raise WarehouseError(f"The source runs Postgres {major}, and Twin reads {_OLDEST_SOURCE} or later.", fix)


def describe(connection: Connection, only: RelationName | None = None) -> dict[RelationName, Relation]:
    """Describe the user's relations, or one of them."""
    with connection.transaction(force_rollback=True):
        # With no search path, every name in a definition or a type comes out qualified.
        connection.execute("set local search_path = ''")
        query = _RELATIONS + (" and n.nspname = %s and c.relname = %s" if only else "")
        rows = connection.execute(query, only).fetchall()
        oids = [row[0] for row in rows]
        columns = _columns(connection, oids)
        partitions, inherits = defaultdict(list), defaultdict(list)
        for oid, is_partition, *link in connection.execute(_PARENTS, [oids]):
            if is_partition:
                partitions[oid].append(Partition(RelationName(*link[:2]), RelationName(*link[2:])))
            else:
                inherits[oid].append(RelationName(*link[2:]))
        edges = connection.execute(_VIEW_INPUTS, [oids]).fetchall()
        names = names_of(connection, (read for _, read in edges))
    inputs = defaultdict(set)
    for view, read in edges:
        if read in names:
            inputs[view].add(names[read])
    relations = (
        Relation(
            RelationName(schema, table),
            _KINDS.get(kind, RelationKind.TABLE),
            tuple(columns[oid]),
            definition.strip().rstrip(";") if definition else None,
            frozenset(inputs[oid]),
            owner,
            readable,
            tuple(partitions[oid]),
            tuple(inherits[oid]),
        )
        for oid, schema, table, kind, owner, definition, readable in rows
    )
    return {relation.name: relation for relation in sorted(relations, key=lambda relation: relation.name)}


def columns_of(connection: Connection, names: Sequence[RelationName]) -> dict[RelationName, tuple[TableColumn, ...]]:
    """List the columns of some relations, which may be partitions."""
    with connection.transaction(force_rollback=True):
        connection.execute("set local search_path = ''")
        oids = [oid for (oid,) in connection.execute(_OIDS, [[quoted(*name) for name in names]])]
        columns = _columns(connection, oids)
    return {name: tuple(columns[oid]) for name, oid in zip(names, oids, strict=True)}


def _columns(connection: Connection, oids: list[int]) -> dict[int, list[TableColumn]]:
    columns = defaultdict(list)
    for oid, name, type_name, is_key in connection.execute(_COLUMNS, [oids]):
        family = family_of(type_name.rpartition(".")[2] if type_name.endswith(".citext") else type_name)
        columns[oid].append(TableColumn(name, type_name, family, is_key))
    return columns


def names_of(connection: Connection, oids: Iterable[int]) -> dict[int, RelationName]:
    """Name the user's relations among `oids`. A partition gets its parent's name."""
    found = connection.execute(_NAMES, [sorted(set(oids))])
    return {oid: RelationName(schema, table) for oid, schema, table in found}

"""Plain tables in place of those that pg_dump did not bring: the foreign, the unreadable, and the ones that failed."""

from collections.abc import Mapping
from contextlib import suppress

import psycopg

from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.system_catalog import describe
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Relation

_UNREADABLE = "not (has_schema_privilege(c.relnamespace, 'usage') and has_table_privilege(c.oid, 'select'))"
_PARTITION_KEY = "case when c.relkind = 'p' then ' partition by ' || pg_get_partkeydef(c.oid) else '' end"
# Parents come first.
_DEFINITIONS = f"""
with recursive ancestors(child, parent) as (
    select inhrelid, inhparent from pg_inherits
    union select child, inhparent from ancestors join pg_inherits on inhrelid = parent)
select n.nspname, c.relname, format('create table %%s (%%s)%%s%%s', c.oid::regclass, array_to_string(array(
    select format('%%I %%s', attname, format_type(atttypid, atttypmod))
        || case when attgenerated = '' then ''
           else ' generated always as (' || pg_get_expr(adbin, adrelid) || ') stored' end
        || case when attnotnull then ' not null' else '' end
    from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) || array(
    select pg_get_constraintdef(oid) from pg_constraint
    where conrelid = c.oid and contype in ('p', 'u', 'c') and conislocal and {_UNREADABLE} order by conname), ', '),
    (select ' inherits (' || string_agg(inhparent::regclass::text, ', ' order by inhseqno) || ')'
     from pg_inherits where inhrelid = c.oid), {_PARTITION_KEY})
from unnest(%s::text[], %s::text[]) missing(schema, name)
join pg_namespace n on n.nspname = schema join pg_class c on (c.relnamespace, c.relname) = (n.oid, name)
order by (select count(*) from ancestors where child = c.oid), 1, 2
"""
_PARTITIONS = f"""
select format('create table %s partition of %s %s%s', c.oid::regclass, inhparent::regclass,
              pg_get_expr(c.relpartbound, c.oid), {_PARTITION_KEY})
from pg_class c join pg_inherits on inhrelid = c.oid
where c.relispartition and (c.relkind = 'f' or c.relkind in ('r', 'p') and {_UNREADABLE})
order by (select count(*) from pg_partition_ancestors(c.oid)), 1
"""


def create_stand_ins(source: Connection, target: Connection, relations: Mapping[RelationName, Relation]) -> bool:
    """Create the tables that `target` lacks, and say whether it lacked any. Both must have an empty search path."""
    present = describe(target)
    missing = [name for name, relation in relations.items() if name not in present and relation.definition is None]
    found = source.execute(_DEFINITIONS, [[name.schema for name in missing], [name.table for name in missing]])
    for schema, table, definition in found.fetchall():
        # Where the shadow lacks something that the definition names, the columns alone may do.
        columns = ", ".join(f"{quoted(c.name)} {c.type}" for c in relations[RelationName(schema, table)].columns)
        _create(target, definition, f"create table {quoted(schema, table)} ({columns})")
    partitions = source.execute(_PARTITIONS).fetchall()
    for (statement,) in partitions:
        _create(target, statement)
    return bool(missing or partitions)


def _create(target: Connection, *statements: str) -> None:
    """Run the first statement that works. A table that cannot be created is later reported as missing."""
    for statement in statements:
        with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError):
            target.execute(statement.encode())
            return

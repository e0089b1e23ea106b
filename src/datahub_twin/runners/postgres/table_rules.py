"""What the source's definitions say about the rows of its tables. Any role may read that in Postgres's catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.runners.loading import ColumnRules, ForeignKey, TableRules
from datahub_twin.runners.postgres.column_values import Types
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.joins import foreign_keys
from datahub_twin.runners.postgres.system_catalog import USER_SCHEMA
from datahub_twin.runners.postgres.text import quoted

_COLUMNS = f"""
select n.nspname, c.relname, attname, attnotnull, atttypid, atttypmod
from pg_attribute join pg_class c on c.oid = attrelid join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'f') and not c.relispartition and {USER_SCHEMA} and attnum > 0 and not attisdropped
order by attrelid, attnum
"""
# A partition's own key counts for its parent. An index on an expression, or on some of the rows, is no key.
_UNIQUE = f"""
select n.nspname, c.relname,
       array(select attname::text from unnest(indkey) with ordinality k(number, position)
             join pg_attribute on (attrelid, attnum) = (indrelid, number)
             where position <= indnkeyatts order by position) as columns
from pg_index join pg_class c on c.oid = coalesce(pg_partition_root(indrelid), indrelid)
join pg_namespace n on n.oid = c.relnamespace
where indisunique and indexprs is null and indpred is null and {USER_SCHEMA} order by indisprimary desc, columns
"""
_CHECKS = f"""
select n.nspname, c.relname, pg_get_expr(conbin, conrelid),
       array(select attname::text from pg_attribute where attrelid = conrelid and attnum = any(conkey))
from pg_constraint join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = c.relnamespace
where contype = 'c' and {USER_SCHEMA} order by conname
"""
# Hash partitions are taken to have room for any row, so nothing below a table that has them is looked at.
_BOUNDS = f"""
select n.nspname, c.relname, array(
    select coalesce(pg_get_partition_constraintdef(t.relid), 'true') collate "C" from pg_partition_tree(c.oid) t
    where (t.isleaf or t.relid in (select partrelid from pg_partitioned_table where partstrat = 'h'))
      and not exists (select from pg_partition_ancestors(t.parentrelid) a
                      join pg_partitioned_table on partrelid = a.relid and partstrat = 'h')
    order by 1)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind = 'p' and not c.relispartition and {USER_SCHEMA}
"""


def read_rules(source: Connection, stored: Mapping[RelationName, Collection[str]]) -> dict[RelationName, TableRules]:
    """Describe the tables in `stored`, which has the columns that the shadow does not compute itself.

    A rule about any other column is left out. The connection must have an empty search path.
    """

    def is_stored(name: RelationName, columns: Iterable[str]) -> bool:
        return name in stored and all(column in stored[name] for column in columns)

    def rows(query: str) -> list[tuple[RelationName, tuple[Any, ...]]]:
        return [(RelationName(*row[:2]), row[2:]) for row in source.execute(query).fetchall()]

    types = Types(source)
    columns, keys = defaultdict(list), defaultdict(list)
    unique: dict[RelationName, list[tuple[str, ...]]] = defaultdict(list)
    checks: dict[RelationName, list[str]] = defaultdict(list)
    for name, (column, not_null, oid, modifier) in rows(_COLUMNS):
        if is_stored(name, [column]):
            values = types.values(oid, modifier)
            columns[name].append(ColumnRules(column, values.type, not_null or values.not_null))
            checks[name] += values.checks_on(quoted(column))
    for name, (key,) in rows(_UNIQUE):
        if is_stored(name, key) and tuple(key) not in unique[name]:
            unique[name].append(tuple(key))
    for join in foreign_keys(source):
        if is_stored(join.child, join.columns) and is_stored(join.parent, join.keys):
            keys[join.child].append(ForeignKey(join.columns, join.parent, join.keys))
    for name, (check, named) in rows(_CHECKS):
        if is_stored(name, named):
            checks[name].append(check)
    for name, (bounds,) in rows(_BOUNDS):
        if "true" not in bounds:
            checks[name].append(" OR ".join(bounds) or "false")
    return {
        name: TableRules(tuple(columns[name]), tuple(unique[name]), tuple(keys[name]), tuple(checks[name]))
        for name in stored
    }

"""Which tables join to which: by foreign key, by the usual names, and by the config's word."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from datahub_twin.column_types import Family
from datahub_twin.errors import InputError, suggest
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName, matching
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.system_catalog import names_of
from datahub_twin.runners.protocol import Relation

_FOREIGN_KEYS = """
select conrelid, array(select attname::text from unnest(conkey) with ordinality k(number, position)
                       join pg_attribute on (attrelid, attnum) = (conrelid, number) order by position),
       confrelid, array(select attname::text from unnest(confkey) with ordinality k(number, position)
                        join pg_attribute on (attrelid, attnum) = (confrelid, number) order by position)
from pg_constraint where contype = 'f'
"""


@dataclass(frozen=True, order=True)
class Join:
    """Rows of `child` refer to rows of `parent`."""

    child: RelationName
    columns: tuple[str, ...]
    parent: RelationName
    keys: tuple[str, ...]


def foreign_keys(source: Connection) -> list[Join]:
    """List the foreign keys. That of a partition, or to one, counts for its parent."""
    rows = source.execute(_FOREIGN_KEYS).fetchall()
    names = names_of(source, (oid for row in rows for oid in (row[0], row[2])))
    joins = {
        Join(names[child], tuple(columns), names[parent], tuple(keys))
        for child, columns, parent, keys in rows
        if child in names and parent in names
    }
    return sorted(joins)


def find_joins(source: Connection, tables: Mapping[RelationName, Relation], stated: Iterable[str]) -> list[Join]:
    joins = {join for join in foreign_keys(source) if join.child in tables and join.parent in tables}
    joins.update(_stated(text, tables) for text in stated)
    known = {(join.child, join.columns) for join in joins}
    return sorted(joins.union(join for join in _by_name(tables) if (join.child, join.columns) not in known))


def _stated(text: str, tables: Mapping[RelationName, Relation]) -> Join:
    known = {f"{name}.{column.name}": (name, column) for name, table in tables.items() for column in table.columns}

    def find(side: str) -> tuple[RelationName, TableColumn]:
        if len(found := matching(side, known)) != 1:
            raise InputError(f"warehouse.rows.joins: no table has the column {side}.", suggest(side, known))
        return known[found[0]]

    (child, column), (parent, key) = (find(side.strip()) for side in text.split("="))
    if not _comparable(column, key):
        raise InputError(f"warehouse.rows.joins: {text} joins {column.type} to {key.type}.", "Leave it out.")
    return Join(child, (column.name,), parent, (key.name,))


def _by_name(tables: Mapping[RelationName, Relation]) -> Iterator[Join]:
    """`customer_id` refers to the `id` or the `customer_id` of a table named `customer` or `customers`."""
    targets = defaultdict(list)
    for name, table in tables.items():
        plural = name.table.casefold()
        singulars = {plural, plural.removesuffix("s"), plural.removesuffix("es"), plural.removesuffix("ies") + "y"}
        for reference in (f"{singular}_id" for singular in singulars):
            keys = [column for column in table.columns if column.name.casefold() in ("id", reference)]
            if keys:
                targets[reference].append((name, max(keys, key=lambda key: key.is_key)))
    for name, table in tables.items():
        for column in table.columns:
            found = [(t, key) for t, key in targets.get(column.name.casefold(), ()) if _comparable(column, key)]
            found = [target for target in found if target[0].schema == name.schema] or found
            if len(found) == 1 and found[0][0] != name:
                yield Join(name, (column.name,), found[0][0], (found[0][1].name,))


def _comparable(one: TableColumn, other: TableColumn) -> bool:
    return one.type == other.type or (one.family is other.family and one.family in (Family.INTEGER, Family.TEXT))

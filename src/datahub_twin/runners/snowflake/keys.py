"""The keys that tables declare. Snowflake enforces none of them on an ordinary table."""

from collections import defaultdict
from functools import cache
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.runners.loading import ForeignKey
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.text import quoted

_Key = list[dict[str, Any]]
"""A row of `SHOW ... KEYS` for each of its columns, in order."""


class Keys:
    """Each schema's are read once, when they are first needed."""

    def __init__(self, connection: Connection, own_database: str) -> None:
        self._show, self._own_database = cache(connection.show), own_database

    def unique(self, name: RelationName) -> tuple[tuple[str, ...], ...]:
        """The primary key first."""
        keys = (
            key for kind in ("primary", "unique") for key in self._keys(kind, name, "table_name", "constraint_name")
        )
        return tuple(_values(key, "column_name") for key in keys)

    def foreign(self, name: RelationName) -> tuple[ForeignKey, ...]:
        found = []
        for key in self._keys("imported", name, "fk_table_name", "fk_name"):
            parent = RelationName(key[0]["pk_schema_name"], key[0]["pk_table_name"])
            parent = parent.in_database(key[0]["pk_database_name"], self._own_database)
            found.append(ForeignKey(_values(key, "fk_column_name"), parent, _values(key, "pk_column_name")))
        return tuple(found)

    def _keys(self, kind: str, name: RelationName, table_column: str, key_column: str) -> list[_Key]:
        rows = self._show(f"show {kind} keys in schema {quoted(name.database or self._own_database, name.schema)}")
        keys = defaultdict(list)
        for row in sorted((row for row in rows if row[table_column] == name.table), key=_place):
            keys[row[key_column]].append(row)
        return [keys[key] for key in sorted(keys)]


def _place(row: dict[str, Any]) -> int:
    return int(row["key_sequence"])


def _values(key: _Key, column: str) -> tuple[str, ...]:
    return tuple(row[column] for row in key)

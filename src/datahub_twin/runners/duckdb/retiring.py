"""Setting relations aside and putting them back. DuckDB cannot move one to another schema, so it is renamed."""

from collections.abc import Collection
from contextlib import suppress
from itertools import count

from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.duckdb.system_catalog import RELATIONS, RETIRED, STORED, SystemCatalog
from datahub_twin.runners.duckdb.text import literal, quoted
from datahub_twin.runners.protocol import StatementError


class RetiredRelations:
    """All that it knows is in the databases, so a rollback takes it back too."""

    def __init__(self, session: Session, catalog: SystemCatalog, *, has_plain_tables: bool = False) -> None:
        """With `has_plain_tables`, views and indexes are so rare that it pays to look for them only after a refusal."""
        self._session, self._catalog, self._has_plain_tables = session, catalog, has_plain_tables
        self._numbers = count()

    def retire(self, name: RelationName) -> None:
        retired = f"{_prefix(name)}{next(self._numbers):012}"
        if self._has_plain_tables:
            with suppress(StatementError):
                self._session.run(f"alter table {self._catalog.path(name)} rename to {quoted(retired)}")
                return
        kind, _ = self._look_up(name)
        if kind:
            self._rename(kind, name, retired)

    def restore(self, name: RelationName) -> None:
        kind, retired = self._look_up(name)
        if not retired:
            return
        last_table, last_kind = retired[-1]
        with self._session.savepoint():
            if kind:
                self._drop_dependents(name)
                self._session.run(f"drop {kind} {self._catalog.path(name)}")
            self._rename(last_kind, name._replace(table=last_table), name.table)

    def restore_first(self, names: Collection[RelationName]) -> None:
        """Give each name what was first retired under it, and drop the plain tables that have had the name since."""
        listed = f"select table_name, if(sql is null, 'table', 'view') from {RELATIONS}"
        retired = dict(self._session.rows(f"{listed} where starts_with(table_name, '{RETIRED}')"))
        with self._session.savepoint():
            for name in names:
                prefix = _prefix(name)
                first, *later = sorted(table for table in retired if table.startswith(prefix))
                for table in (name.table, *later):
                    self._session.run(f"drop table if exists {self._catalog.path(name._replace(table=table))}")
                path = self._catalog.path(name._replace(table=first))
                self._session.run(f"alter {retired[first]} {path} rename to {quoted(name.table)}")

    def purge(self) -> None:
        for *path, sql in self._session.rows(f"from {RELATIONS} where starts_with(table_name, '{RETIRED}')"):
            self._session.run(f"drop {'view' if sql else 'table'} {quoted(*path)}")

    def drop_foreign_keys(self) -> None:
        """A table on either side of one cannot be renamed."""
        while tables := self._with_foreign_keys("true"):
            self._drop_foreign_keys_of(tables[0])

    def _look_up(self, name: RelationName) -> tuple[str | None, list[tuple[str, str]]]:
        """The kind of what has the name now, and the names and kinds of those retired under it."""
        found = self._session.rows(
            f"select table_name, if(sql is null, 'table', 'view') from {RELATIONS} where ({self._is(name)})"
            f" or ({self._in_database_of(name)} and starts_with(table_name, '{_prefix(name)}')) order by 1"
        )
        retired = [(table, kind) for table, kind in found if table.startswith(RETIRED)]
        return next((kind for table, kind in found if not table.startswith(RETIRED)), None), retired

    def _rename(self, kind: str, name: RelationName, to: str) -> None:
        with self._session.savepoint():
            if kind == "table":
                self._drop_dependents(name)
            self._session.run(f"alter {kind} {self._catalog.path(name)} rename to {quoted(to)}")

    def _drop_dependents(self, name: RelationName) -> None:
        """Drop the indexes and foreign keys that keep a table from being renamed."""
        for (index,) in self._session.rows(f"select index_name from duckdb_indexes() where {self._is(name)}"):
            self._session.run(f"drop index {self._catalog.path(name._replace(table=index))}")
        while tables := self._with_foreign_keys(f"({self._is(name)}) or ({self._is(name, 'referenced_table')})"):
            self._drop_foreign_keys_of(tables[0])

    def _drop_foreign_keys_of(self, name: RelationName) -> None:
        """DuckDB cannot drop a constraint, so the table is made anew, with its primary key alone."""
        refers_to_it = self._is(name, "referenced_table")
        while children := [child for child in self._with_foreign_keys(refers_to_it) if child != name]:
            self._drop_foreign_keys_of(children[0])
        keys = self._session.rows(
            f"select constraint_column_names from duckdb_constraints()"
            f" where {self._is(name)} and constraint_type = 'PRIMARY KEY'"
        )
        table, draft = self._catalog.path(name), self._catalog.path(name._replace(table=f"{RETIRED}draft"))
        with self._session.savepoint():
            self._session.run(f"create table {draft} as from {table}")
            self._session.run(f"drop table {table}")
            self._session.run(f"alter table {draft} rename to {quoted(name.table)}")
            for (columns,) in keys:
                self._session.run(f"alter table {table} add primary key ({', '.join(map(quoted, columns))})")

    def _with_foreign_keys(self, condition: str) -> list[RelationName]:
        found = self._session.rows(
            f"select database_name, schema_name, table_name from duckdb_constraints()"
            f" where {STORED} and constraint_type = 'FOREIGN KEY' and ({condition}) order by all"
        )
        return [self._catalog.name(*row) for row in found]

    def _in_database_of(self, name: RelationName) -> str:
        return _equal("database_name", name.database or self._catalog.own)

    def _is(self, name: RelationName, column: str = "table_name") -> str:
        return f"{self._in_database_of(name)} and {_equal('schema_name', name.schema)} and {_equal(column, name.table)}"


def _prefix(name: RelationName) -> str:
    return f"{RETIRED}{digest(name.schema.lower(), name.table.lower())[:16]}_"


def _equal(column: str, name: str) -> str:
    return f"lower({column}) = lower({literal(name)})"

"""What an emulated shadow holds, in the warehouse's own names and types."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from datahub_twin.column_types import family_of
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.shadow import DuckdbShadow
from datahub_twin.runners.duckdb.system_catalog import RELATIONS, RETIRED
from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.runners.emulated.differences import Differences
from datahub_twin.runners.emulated.shared import Shared
from datahub_twin.runners.emulated.translation import Untranslatable, duckdb_type, native_type
from datahub_twin.runners.emulation import Columns
from datahub_twin.runners.protocol import TIMED_OUT, Answer, RelationKind, StatementError

_ALL = 10**9


def held_type(dialect: Dialect, native: str) -> str:
    """DuckDB's type for a column. One of a type that Twin does not know holds text."""
    with suppress(Untranslatable):
        return duckdb_type(dialect, native)
    return "VARCHAR"


class EmulatedCatalog:
    """It keeps what it has read, so it has to be told of each change."""

    def __init__(self, engine: DuckdbShadow, shared: Shared) -> None:
        self._engine, self._shared, self._dialect, self._places = engine, shared, shared.dialect, shared.places
        self._in_control: dict[RelationName, Columns | None] = {}
        self._kinds: dict[RelationName, RelationKind] | None = None
        self.differences = Differences()

    def retired(self, name: RelationName, count: int = 1) -> None:
        """A relation was retired, or with -1 restored."""
        self.differences.retired[self._key(name)] += count
        self.differences.spelt.setdefault(self._key(name), self._places.held(name))
        self._forget(name)

    def overwritten(self, name: RelationName) -> None:
        self.differences.overwritten |= {self._key(name)}
        self.retired(name, 0)

    def is_set_aside(self, name: RelationName) -> bool:
        return self.differences.is_set_aside(self._key(name))

    def count_retired(self, name: RelationName) -> int:
        return self.differences.retired[self._key(name)]

    def replaced(self, name: RelationName) -> None:
        """A table was made anew, or its columns or rows were changed."""
        self.differences.has_others |= not self.is_set_aside(name)
        self._forget(name)

    def anything_changed(self) -> None:
        self.differences.has_others, self.differences.columns, self._kinds = True, {}, None

    def taken_back(self, to: Differences) -> None:
        self.differences, self._kinds = to, None

    def kept_as_control(self) -> None:
        self._in_control = {}
        self.taken_back(Differences())

    def kinds(self) -> Mapping[RelationName, RelationKind]:
        """Every relation."""
        if self._kinds is None:
            listed = f"select schema_name, table_name, sql is not null from {RELATIONS} order by all"
            kinds, made_as = {}, self._shared.kinds
            for schema, table, is_view in self._engine.fetch(listed, _ALL).rows:
                if not table.startswith(RETIRED):
                    name = self._places.named(RelationName(schema, table))
                    kinds[name] = RelationKind.VIEW if is_view else made_as.get(name, RelationKind.TABLE)
            self._kinds = kinds
        return self._kinds

    def held_columns(self, parts: Sequence[str]) -> Columns | None:
        """A relation's columns with DuckDB's types. None unless it can be read."""
        if len(parts) not in (2, 3):
            return None
        name = RelationName.from_path(parts)
        key = self._key(name)
        known = self._in_control if self.differences.is_the_controls(key) else self.differences.columns
        if key not in known or self._shared.has_duckdb_views:
            try:
                description = self._engine.fetch(f"from {self._places.path(name)} limit 0", 0).description or ()
                known[key] = tuple((column, kind) for column, kind, *_ in description)
            except StatementError as error:
                if error.sqlstate == TIMED_OUT:
                    raise
                known[key] = None
        return known[key]

    def columns(self, name: RelationName) -> tuple[TableColumn, ...]:
        """A column keeps the type that it was declared with, such as `VARCHAR(20)`, until a fault changes it."""
        declared, found = dict(self._shared.declared.get(name, ())), []
        for column, held in self.held_columns(name) or ():
            kind = native_type(self._dialect, held)
            if column in declared and native_type(self._dialect, held_type(self._dialect, declared[column])) == kind:
                kind = declared[column]
            found.append(TableColumn(column, kind, family_of(held)))
        return tuple(found)

    def answer(self, subject: str, database: str | None, schema: str = "", table: str = "") -> Answer:
        """Answer a `lookup`, with a row of two texts for each thing found."""
        name = RelationName(schema, table, database)
        if subject == "columns":
            return listing([(column.name, column.type) for column in self.columns(name)])
        found = {each: kind for each, kind in self.kinds().items() if _alike(each.database, database)}
        if subject == "schemas":
            return listing(sorted({(each.schema, "schema") for each in found}))
        rows = [(each.table, kind.value) for each, kind in found.items() if _alike(each.schema, schema)]
        return listing([row for row in rows if subject == "relations" or _alike(row[0], table)])

    def _forget(self, name: RelationName) -> None:
        self.differences.columns.pop(self._key(name), None)
        self._kinds = None

    def _key(self, name: RelationName) -> RelationName:
        held = self._places.held(name)
        return RelationName(held.schema.lower(), held.table.lower())


def listing(rows: Sequence[tuple[str, str]]) -> Answer:
    return Answer((("name", "VARCHAR"), ("type", "VARCHAR")), rows, "OK")


def _alike(one: str | None, other: str | None) -> bool:
    return (one or "").lower() == (other or "").lower()

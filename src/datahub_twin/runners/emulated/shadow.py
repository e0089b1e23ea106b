"""The shadow of an emulated warehouse: DuckDB's own, spoken to in the warehouse's dialect and names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlglot import exp

from datahub_twin.errors import WarehouseError
from datahub_twin.faults.changes import Change, Replace
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.delivery import TYPES
from datahub_twin.runners.duckdb.shadow import DuckdbShadow
from datahub_twin.runners.emulated.differences import Differences
from datahub_twin.runners.emulated.shared import Shared
from datahub_twin.runners.emulated.statements import Statements, doubting_duckdb
from datahub_twin.runners.emulated.translation import MissingRelation, Untranslatable, duckdb_type
from datahub_twin.runners.emulation import Columns, Undecided
from datahub_twin.runners.loading import Row, TableRules
from datahub_twin.runners.measures import Measures
from datahub_twin.runners.protocol import (
    Answer,
    DbtConnection,
    Gap,
    Refused,
    Relation,
    RelationKind,
    Savepoint,
    StatementError,
    Summary,
    UnknownInputs,
)


class EmulatedShadow:
    """It is `Compiling`, `Transactional`, `Cloneable` and `Loadable`."""

    changes_several_columns = True

    def __init__(self, engine: DuckdbShadow, shared: Shared) -> None:
        self.shared, self.sql = shared, Statements(engine, shared)
        self._engine, self._catalog, self._held = engine, self.sql.catalog, shared.places.held

    @property
    def gaps(self) -> Sequence[Gap]:
        return self.shared.gaps

    def stand_in(self, name: RelationName, columns: Columns) -> None:
        """Put a table for generated rows in the place of a model or a view that cannot be built."""
        self.retire(name)
        self.sql.create_table(name, columns)
        self.shared.views.pop(name, None)
        self.shared.stood_in.add(name)

    def relations(self) -> Mapping[RelationName, Relation]:
        return {name: self.relation(name) for name in self._catalog.kinds()}

    def relation(self, name: RelationName) -> Relation:
        columns = self._catalog.columns(name)
        if name in self.shared.views:
            return Relation(name, RelationKind.VIEW, columns, *self.shared.views[name])
        return Relation(name, self._catalog.kinds().get(name, RelationKind.TABLE), columns)

    def name_of(self, name: RelationName) -> str:
        table = exp.table_(name.table, name.schema, name.database or self.shared.places.own, quoted=True)
        return table.sql(self.shared.dialect.sqlglot)

    def statements(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        return self._engine.statements(self._held(name), self._for_duckdb(name, change), builder)

    def apply(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        before = dict(self._catalog.held_columns(name) or ())
        remarks = self._engine.apply(self._held(name), self._for_duckdb(name, change), builder)
        if before:
            self._catalog.retired(name)
        after = self._catalog.held_columns(name) or ()
        self.sql.is_retyped |= any(before.get(column, kind) != kind for column, kind in after)
        return remarks

    def definition_statement(self, view: Relation) -> str:
        return f"create view {self.name_of(view.name)} as\n{view.definition}"

    def build(self, view: Relation) -> None:
        self.sql.create(view.name, view.definition or "", RelationKind.VIEW)

    def retire(self, name: RelationName) -> None:
        if self._catalog.held_columns(name) is not None:
            self._engine.retire(self._held(name))
            self._catalog.retired(name)

    def restore(self, name: RelationName) -> None:
        if self._catalog.count_retired(name):
            self._engine.restore(self._held(name))
            self._catalog.retired(name, -1)

    def summarise(self, name: RelationName, ignore: Collection[str] = ()) -> Summary:
        return self._engine.summarise(self._held(name), ignore)

    def measure(self, name: RelationName, key: Sequence[str]) -> Measures:
        return self._engine.measure(self._held(name), key)

    def query(self, sql: str, ignore: Collection[str] = ()) -> Summary:
        with doubting_duckdb():
            return self._engine.query(self.sql.translated(sql), ignore)

    def count_distinct(self, name: RelationName, column: str) -> int:
        return self._engine.count_distinct(self._held(name), column)

    def reads(self, sql: str) -> frozenset[RelationName]:
        held = self._engine.reads(self.sql.translated(sql))
        names = frozenset(map(self.shared.places.named, held))
        return UnknownInputs(names) if isinstance(held, UnknownInputs) else names

    def functions_hash(self) -> str:
        return self._engine.functions_hash()

    def function_bodies(self) -> Sequence[tuple[str, str]]:
        return self._engine.function_bodies()

    def reads_clock(self, sql: str) -> bool:
        with suppress(StatementError):
            sql = self.sql.translated(sql)
        return self._engine.reads_clock(sql)

    def commit(self) -> None:
        """No other connection needs to see anything."""

    def keep_as_control(self, *, will_commit: bool) -> None:
        self._engine.keep_as_control(will_commit=will_commit)
        self._catalog.kept_as_control()

    def reset(self) -> None:
        differences, self.sql.is_retyped = self._catalog.differences, False
        if differences.has_others:
            self._engine.reset()
        else:
            self._engine.reset_retired(
                [name for key, name in differences.spelt.items() if differences.is_set_aside(key)]
            )
        self._catalog.taken_back(Differences())

    def interrupt(self) -> None:
        self._engine.interrupt()

    def dbt_connection(self, output: Mapping[str, Any]) -> DbtConnection:
        raise WarehouseError("The dbt program cannot connect to an emulated warehouse.")

    def dbt_role(self, output: Mapping[str, Any]) -> None:
        """Roles are not emulated."""

    def adopt(self, output: Mapping[str, Any]) -> None:
        """No setting of a profile changes the emulation."""

    @contextmanager
    def savepoint(self) -> Iterator[Savepoint]:
        before = self._catalog.differences.copy()
        with self._engine.savepoint() as mark:
            try:
                yield mark
            except BaseException:
                mark.undo()
                raise
            finally:
                if mark.undone:
                    self._catalog.taken_back(before)

    def execute(self, sql: str, role: str | None) -> Answer:
        return self.sql.execute(sql)

    def pin_clock(self, instant: datetime) -> None:
        self._engine.pin_clock(instant)

    def unpin_clock(self) -> None:
        self._engine.unpin_clock()

    def ask(self, sql: str) -> Answer:
        return self.sql.execute(sql)

    def materialise(self, name: RelationName, query: str, kind: RelationKind) -> None:
        self.sql.create(name, query, kind)

    def run_hook(self, sql: str, model: RelationName | None) -> Answer:
        """A hook is refused if it cannot be translated, or needs what only the real warehouse has."""
        try:
            with self.savepoint():
                return self.sql.execute(sql)
        except StatementError as error:
            is_unqualified = isinstance(error, MissingRelation) and len(error.parts) == 1
            if model is None or isinstance(error, Undecided) or is_unqualified:
                raise Refused(str(error)) from None
            raise

    def rules(self, name: RelationName) -> TableRules:
        return self._engine.rules(self._held(name))

    def load(self, name: RelationName, rows: Sequence[Row]) -> int:
        self._catalog.replaced(name)
        return self._engine.load(self._held(name), rows)

    def fetch(self, sql: str, limit: int) -> Answer:
        return self._engine.fetch(self.sql.translated(sql), limit)

    def time_limit(self, seconds: float) -> AbstractContextManager[None]:
        return self._engine.time_limit(seconds)

    @contextmanager
    def clones(self, count: int) -> Iterator[Sequence["EmulatedShadow"]]:
        with self._engine.clones(count) as engines:
            yield [EmulatedShadow(engine, self.shared) for engine in engines]

    def _for_duckdb(self, name: RelationName, change: Change) -> Change:
        return self._replacement(name, change) if isinstance(change, Replace) else change

    def _replacement(self, name: RelationName, change: Replace) -> Replace:
        """The same with DuckDB's names for the types, and for the tables that its expressions read."""
        own_type = next((c.type for c in self._catalog.columns(name) if c.name == change.column), None)

        def held(text: str) -> str:
            if text == own_type:
                return dict(self._catalog.held_columns(name) or ())[change.column or ""]
            with suppress(Untranslatable):
                return text if text.lower() in TYPES.bare_decimals else duckdb_type(self.shared.dialect, text)
            return text

        relocated = self.shared.places.relocated_tree
        return replace(
            change,
            types=tuple(map(held, change.types)),
            value=relocated(change.value) if isinstance(change.value, exp.Expr) else change.value,
            keep=change.keep and relocated(change.keep),
            twice=change.twice and relocated(change.twice),
            together=tuple(self._replacement(name, each) for each in change.together),
        )

"""The DuckDB shadow."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from datetime import datetime
from typing import Any

import duckdb

from datahub_twin.config import ExperimentConfig
from datahub_twin.faults.changes import Change
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb import dbt_access, text
from datahub_twin.runners.duckdb.applying import Applier
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.files import Files
from datahub_twin.runners.duckdb.inputs import InputFinder, describe
from datahub_twin.runners.duckdb.loading import TableLoader
from datahub_twin.runners.duckdb.python_reads import session_queries
from datahub_twin.runners.duckdb.retiring import RetiredRelations
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.duckdb.summaries import measure, summarise
from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.tables import Table
from datahub_twin.runners.duckdb.text import literal, quoted
from datahub_twin.runners.loading import Row, TableRules
from datahub_twin.runners.measures import Measures
from datahub_twin.runners.protocol import (
    Answer,
    DbtConnection,
    Gap,
    Relation,
    StatementError,
    Summary,
    UnknownInputs,
)
from datahub_twin.runners.python_jobs import is_python_model
from datahub_twin.runners.savepoints import Mark
from datahub_twin.scratch import scratch_folder


class DuckdbShadow:
    """A copy of each of the source's files, under the same names.

    It is `Transactional`, `Adopting`, `Cloneable`, `Loadable` and `ReadsFiles`.
    """

    changes_several_columns = True

    def __init__(
        self,
        databases: Databases,
        files: Files,
        limits: ExperimentConfig,
        gaps: Sequence[Gap],
        dbt_target: str | None,
        tables: Mapping[RelationName, Table],
        on_connect: Callable[[duckdb.DuckDBPyConnection], None] = lambda _: None,
        *,
        has_plain_tables: bool = False,
    ) -> None:
        """`dbt_target` is the attached database in which dbt's profile builds, if it names one."""
        self._on_connect, self._has_plain_tables = on_connect, has_plain_tables
        self.gaps, self._tables, self._file_tables = gaps, tables, files.tables
        self._loaders: dict[RelationName, TableLoader] = {}
        self._databases, self._limits, self._dbt_target = databases, limits, dbt_target
        self._control = databases.within(databases.own.with_name(f"control-of-{databases.own.name}"))
        self._session = Session(self._connect, databases, files, limits.statement_timeout)
        self._catalog = SystemCatalog(self._session.rows, databases.own_name)
        self._retired = RetiredRelations(self._session, self._catalog, has_plain_tables=has_plain_tables)
        self._applier = Applier(self._session, self._catalog, self._retired)
        self._finder: InputFinder | None = None

    @property
    def files_not_held(self) -> Mapping[RelationName, str]:
        return self._file_tables.not_held

    def files_of(self, name: RelationName) -> frozenset[str]:
        return self._file_tables.files.get(name, frozenset())

    def files_read_by(self, sql: str) -> frozenset[str]:
        return frozenset().union(*map(self._file_tables.files_in, self._queries_in(sql) or ()))

    def close(self) -> None:
        self._session.stop_python()
        self._session.close()

    def prepare(self) -> None:
        """Make a fresh copy fit for experiments."""
        self._retired.drop_foreign_keys()
        for name, query in self._catalog.definitions().items():
            # A view of a data file is pointed at the file's copy. The control reports one that fails.
            if query and any("." in (token.content or "") for token in text.tokens(query)):
                with suppress(StatementError):
                    self._session.run(f"create or replace view {self.name_of(name)} as {query}")

    def relations(self) -> Mapping[RelationName, Relation]:
        return describe(self._catalog)

    def relation(self, name: RelationName) -> Relation:
        return self.relations()[name]

    def name_of(self, name: RelationName) -> str:
        return self._catalog.path(name)

    def statements(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        return self._applier.statements(self.relation(name), change)

    def apply(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        self._finder = None
        self._applier.apply(name, change)
        return []

    def definition_statement(self, view: Relation) -> str:
        return f"create view {self.name_of(view.name)} as\n{view.definition}"

    def build(self, view: Relation) -> None:
        self._session.run(self.definition_statement(view))

    def retire(self, name: RelationName) -> None:
        self._finder = None
        self._retired.retire(name)

    def restore(self, name: RelationName) -> None:
        self._retired.restore(name)

    def summarise(self, name: RelationName, ignore: Collection[str] = ()) -> Summary:
        return summarise(self._session, self.name_of(name), ignore)

    def measure(self, name: RelationName, key: Sequence[str]) -> Measures:
        return measure(self._session, self.name_of(name), key)

    def query(self, sql: str, ignore: Collection[str] = ()) -> Summary:
        query = self._only_query(sql)
        with self._session.savepoint() as mark:
            mark.undo()
            return summarise(self._session, f"({query}\n)", ignore, self._limits.query_timeout)

    def rules(self, name: RelationName) -> TableRules:
        return self._loader(name).rules

    def load(self, name: RelationName, rows: Sequence[Row]) -> int:
        return self._loader(name).load(rows)

    def fetch(self, sql: str, limit: int) -> Answer:
        return self._session.run(self._only_query(sql), most_rows=limit)

    def time_limit(self, seconds: float) -> AbstractContextManager[None]:
        return self._session.time_limit(seconds)

    def count_distinct(self, name: RelationName, column: str) -> int:
        return int(self._session.run(f"select count(distinct {quoted(column)}) from {self.name_of(name)}").rows[0][0])

    def reads(self, sql: str) -> frozenset[RelationName]:
        self._finder = self._finder or InputFinder(self._catalog, self._catalog.definitions())
        queries = self._queries_in(sql)
        found = list(map(self._finder.inputs, queries or ()))
        names = frozenset().union(*found)
        is_known = queries is not None and not any(isinstance(inputs, UnknownInputs) for inputs in found)
        return names if is_known else UnknownInputs(names)

    def functions_hash(self) -> str:
        """The data files count too, since no relation stands for them."""
        return digest(self._catalog.macros(), sorted(map(str, self._session.files.copied.items())))

    def function_bodies(self) -> Sequence[tuple[str, str]]:
        return [(name, body) for name, _, body, *_ in self._catalog.macros()]

    def reads_clock(self, sql: str) -> bool:
        return text.CLOCK.is_read_by(sql)

    def commit(self) -> None:
        """Only one process can have the file open. Under a pinned clock, Twin runs dbt's statements itself."""
        self._finder = None
        if "clock" not in self._session.settings:
            self._session.close()
            self._session.has_written = True

    def keep_as_control(self, *, will_commit: bool) -> None:
        self._retired.purge()
        self._session.close()
        self._databases.copy_to(self._control)
        self._session.files.keep_as_control()
        self._session.has_written = False

    def reset(self) -> None:
        if self._session.has_written:
            self._session.close()
            self._control.copy_to(self._databases, only_changed=True)
            self._session.files.reset()
            self._session.has_written = False

    def reset_retired(self, names: Collection[RelationName]) -> None:
        """A quicker `reset`, for a caller who has written nothing but plain tables in the place of these."""
        if names:
            self._retired.restore_first(names)
        self._finder, self._session.has_written = None, False

    def interrupt(self) -> None:
        self._session.interrupt()

    def adopt(self, output: Mapping[str, Any]) -> None:
        for name, value in dbt_access.meaningful_settings(output).items():
            self._set(name, f"set {name} = {literal(value)}")

    def dbt_connection(self, output: Mapping[str, Any]) -> DbtConnection:
        return dbt_access.dbt_connection(
            self._databases, self._dbt_target, output, self._file_tables.by_location(self._databases.own_name)
        )

    def dbt_role(self, output: Mapping[str, Any]) -> None:
        """DuckDB has no roles."""

    def savepoint(self) -> AbstractContextManager[Mark]:
        return self._session.savepoint()

    def execute(self, sql: str, role: str | None) -> Answer:
        return dbt_access.execute(self._session, sql)

    def pin_clock(self, instant: datetime) -> None:
        self._set("clock", text.pinned_clock(instant))

    def unpin_clock(self) -> None:
        self._session.settings.pop("clock", None)
        self._session.close()

    @contextmanager
    def clones(self, count: int) -> Iterator[Sequence["DuckdbShadow"]]:
        # Each would otherwise take most of the machine's memory for its own.
        amount, unit = self._session.rows("select current_setting('memory_limit')")[0][0].split()
        self._set("memory", f"set memory_limit = '{float(amount) / (count + 1):f} {unit}'")
        with ExitStack() as stack:
            clones = []
            for _ in range(count):
                copy = self._databases.within(stack.enter_context(scratch_folder("duckdb")))
                self._control.copy_to(copy)
                files = self._session.files.for_clone()
                clone = DuckdbShadow(
                    copy,
                    files,
                    self._limits,
                    self.gaps,
                    self._dbt_target,
                    self._tables,
                    self._on_connect,
                    has_plain_tables=self._has_plain_tables,
                )
                clone._session.settings = dict(self._session.settings)
                clones.append(stack.enter_context(closing(clone)))
            yield clones
        del self._session.settings["memory"]
        self._session.close()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        connection = self._databases.connect_to_copy()
        self._on_connect(connection)
        return connection

    def _queries_in(self, sql: str) -> list[str] | None:
        """A query as the shadow runs it, or those of a Python model. None if they are not known."""
        queries = session_queries(sql) if is_python_model(sql) else [sql]
        return None if queries is None else list(map(self._file_tables.as_tables, queries))

    def _only_query(self, sql: str) -> str:
        found = text.split(sql)
        if len(found) != 1 or self._session.kind_of(found[0]) != duckdb.StatementType.SELECT:
            raise StatementError("expected one query that only reads")
        return found[0]

    def _loader(self, name: RelationName) -> TableLoader:
        if name not in self._loaders:
            self._loaders[name] = TableLoader(self._session, self.name_of(name), self._tables[name])
        return self._loaders[name]

    def _set(self, name: str, statement: str) -> None:
        if self._session.settings.get(name) != statement:
            self._session.settings[name] = statement
            self._session.close()

"""Has dbt write a model's SQL as if some columns of its inputs were gone, renamed or retyped.

No shadow is needed. The source answers what the macros ask, and is only read. `worker` changes the adapter's lists of
columns, and `changed_queries` the macros' own queries.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.dbt.cache import Renderings
from datahub_twin.dbt.changed_queries import Changes, as_if_changed
from datahub_twin.dbt.worker_client import DbtWorker
from datahub_twin.errors import DbtError, WarehouseError
from datahub_twin.hashing import digest
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled, Node
from datahub_twin.project.rendering import CannotRender, ColumnChange
from datahub_twin.runners.protocol import Answer, Refused, SourceReader, StatementError

READS_ROWS = "a macro runs a query, and with generated rows the source is asked only about its catalog"
_NULL_OF_A_TYPE = re.compile(r"\bcast\s*\(\s*null\s+as\s+([\w ]+?)\s*[()]", re.IGNORECASE)


class Source(Protocol):
    """What answers the macros, such as a runner."""

    @property
    def dialect(self) -> str: ...

    def reader(self) -> AbstractContextManager[SourceReader]: ...


class Renderer:
    def __init__(
        self, runner: Source, worker: Callable[[], DbtWorker], stored: Renderings, *, may_read_rows: bool = True
    ) -> None:
        """`worker` is called only once dbt is needed."""
        self._runner, self._worker, self._stored = runner, worker, stored
        self._may_read_rows = may_read_rows
        self._answers: dict[str, Answer | StatementError] = {}
        self._agrees: dict[str, bool] = {}
        self._unreachable = False

    def rendered(self, model: Node, compiled: Compiled, changes: Changes) -> str | None:
        """As `Project.rendered`. `compiled` is the model with no change."""
        key = digest(model.id, compiled.sql, changes)
        if key in self._stored.unchanged:
            return compiled.sql
        if key in self._stored.changed:
            return self._stored.changed[key]
        sql = self._render(model, compiled, changes)
        # A query can put values from rows into the SQL, and may have another answer tomorrow.
        if not compiled.queries and not model.is_volatile:
            self._stored.add(key, sql, compiled.sql)
        return sql

    def _render(self, model: Node, compiled: Compiled, changes: Changes) -> str | None:
        is_inspected = any(relation in compiled.inspects for relation, _ in changes)
        if not is_inspected and all(self._rewritten(sql, changes) == sql for sql in compiled.queries):
            return compiled.sql
        if model.id not in self._agrees:
            plain = self._compile(model, ())
            self._agrees[model.id] = plain is not None and (model.is_volatile or plain == compiled.sql)
        if not self._agrees[model.id]:
            raise CannotRender("the source as it is gives other SQL")
        sql = self._compile(model, [(relation, self._spelt(change)) for relation, change in changes])
        if sql is None:
            return None
        new_types = set(_NULL_OF_A_TYPE.findall(sql)) - set(_NULL_OF_A_TYPE.findall(compiled.sql))
        return sql if all(self._is_a_type(name) for name in sorted(new_types)) else None

    def _compile(self, model: Node, changes: Changes) -> str | None:
        """The SQL, or None if dbt gives up on the model."""

        def execute(sql: str, is_lookup: bool) -> Answer:
            # The worker waits for an answer, and only a `StatementError` gives it one.
            if not is_lookup and not self._may_read_rows:
                raise Refused(READS_ROWS)
            try:
                return self._ask(sql if is_lookup or not changes else self._rewritten(sql, changes))
            except CannotRender as error:
                raise Refused(error.cause) from None

        try:
            compiled: Compiled = self._worker().call("compile_with", model.id, list(changes), execute=execute)
        except Refused as refusal:
            raise CannotRender(refusal.reason) from None
        except StatementError:
            return None
        except CannotReplay as error:
            raise CannotRender(error.cause) from None
        except DbtError:
            raise CannotRender("dbt does not run") from None
        return compiled.sql

    def _rewritten(self, sql: str, changes: Changes) -> str:
        def columns_of(table: exp.Table) -> Sequence[str]:
            answer = self._ask(exp.select("*").from_(table).limit(0).sql(dialect=self._runner.dialect))
            return [column[0] for column in answer.description or ()]

        try:
            return as_if_changed(sql, changes, self._runner.dialect, columns_of)
        except (StatementError, SqlglotError):
            raise CannotRender("a macro's query cannot be rewritten") from None

    def _spelt(self, change: ColumnChange) -> ColumnChange:
        """The change with its type as the warehouse lists it, such as VARCHAR for text, if the warehouse can tell."""
        if not change.new_type:
            return change
        dialect = self._runner.dialect
        try:
            null = exp.cast(exp.null(), change.new_type, dialect=dialect)
            name = self._ask(exp.select(exp.Typeof(this=null)).sql(dialect=dialect)).rows[0][0]
        except (StatementError, SqlglotError):
            name = None
        return change._replace(new_type=str(name)) if name else change

    def _is_a_type(self, name: str) -> bool:
        """A macro that fills in a null may name a type that only other warehouses have."""
        try:
            self._ask(f"select cast(null as {name})")
        except Refused as refusal:
            raise CannotRender(refusal.reason) from None
        except StatementError:
            return False
        return True

    def _ask(self, sql: str) -> Answer:
        """Each question goes to the source once, so that no transaction there lasts as long as a sweep."""
        if sql not in self._answers and not self._unreachable:
            try:
                with self._runner.reader() as reader:
                    try:
                        self._answers[sql] = reader.execute(sql, None)
                    except StatementError as error:
                        self._answers[sql] = error
            except WarehouseError:
                self._unreachable = True
        answer = self._answers.get(sql, CannotRender("the warehouse cannot be read"))
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return answer

"""Running the warehouse's SQL on DuckDB."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.runners.beside.statements import split
from datahub_twin.runners.duckdb.shadow import DuckdbShadow
from datahub_twin.runners.duckdb.tables import Table
from datahub_twin.runners.duckdb.text import literal, quoted
from datahub_twin.runners.emulated.catalog import EmulatedCatalog, held_type, listing
from datahub_twin.runners.emulated.information_schema import with_information_schema
from datahub_twin.runners.emulated.shared import Shared
from datahub_twin.runners.emulated.translation import MissingRelation, Translation, native_type
from datahub_twin.runners.emulation import Columns, Undecided, UnknownRelation, looked_up
from datahub_twin.runners.protocol import Answer, RelationKind, StatementError

# These change no relation's columns or rows.
_PASSED_OVER = re.compile(
    r"(begin(\s+transaction|\s+work)?|commit|rollback|end|start\s+transaction)\s*;?\s*$"
    r"|(grant|revoke|vacuum|analyze|optimize|comment\s+on|create\s+schema|alter\s+warehouse"
    r"|use\s+(warehouse|role|secondary)|alter\s+session\s+(un)?set\s+query_tag|set\s+query_group)\s",
    re.IGNORECASE,
)
_DRAFT = "twin_draft"
_MAKES_A_VIEW = re.compile(r"create (or replace )?view ")
_NO_SUCH_SCHEMA = re.compile(r"\w+ Error: (Catalog|Schema) .*does not exist")
_REFUSED_BY_DUCKDB = re.compile(r"(Binder|Parser|Catalog|Not implemented) Error")
_REFUSED_BY_ALL = re.compile(r"must appear in the GROUP BY|cannot contain (aggregates|window)|cannot be nested")


class Statements:
    def __init__(self, engine: DuckdbShadow, shared: Shared) -> None:
        self._engine, self._shared, self._places = engine, shared, shared.places
        self.catalog = EmulatedCatalog(engine, shared)
        self.is_retyped = False
        """Whether a fault has changed a column's type."""

    def translated(self, sql: str, of: RelationName | None = None) -> str:
        """DuckDB's SQL for one statement, which may be the query `of` a relation."""
        try:
            translation = self._shared.translations.of(sql, self.catalog.held_columns)
        except MissingRelation as error:
            if len(error.parts) in (2, 3) and not self._places.has_had(RelationName.from_path(error.parts)):
                raise UnknownRelation(".".join(error.parts)) from None
            raise
        self._refuse_new_doubts(sql, of, translation)
        if of:
            self._shared.stand_ins[of] = translation.stand_ins
        return with_information_schema(translation.sql, self.catalog, self._places.own)

    def execute(self, sql: str) -> Answer:
        """Answer a look-up of the adapter's, or run statements and return the last one's answer."""
        if asked := looked_up(sql):
            return self._result_columns(asked[1]) if asked[0] == "result" else self.catalog.answer(*asked)
        answer = Answer(None, [], "OK")
        for statement in _statements_in(sql, self._shared.dialect.sqlglot):
            with doubting_duckdb():
                translated = self.translated(statement)
                # It may have become several statements, of which a later one fails.
                with self._engine.savepoint():
                    answer = self._engine.execute(translated, None)
            if _MAKES_A_VIEW.match(translated):
                self._shared.has_duckdb_views = True
            if answer.description is None:
                self.catalog.anything_changed()
        return answer

    def create(self, name: RelationName, query: str, kind: RelationKind) -> None:
        """A view is held as a table too. Each is rebuilt in order anyway, and DuckDB would plan it for every reader."""
        translated = self.translated(query, name)
        with doubting_duckdb():
            if self.catalog.is_set_aside(name) or self.catalog.held_columns(name) is None:
                self._make(name, f"as {translated}")
            else:
                self._make_in_place_of(name, translated)
        self._shared.kinds[name] = kind

    def create_table(self, name: RelationName, columns: Columns) -> None:
        """Make an empty table that can take generated rows."""
        parts = ", ".join(f"{quoted(column)} {held_type(self._shared.dialect, kind)}" for column, kind in columns)
        self._make(name, f"({parts})")
        self._declare(name, columns)
        self._shared.kinds[name] = RelationKind.TABLE

    def complete(self, name: RelationName, columns: Columns) -> None:
        """Make the table if it is not there, or else add those of the columns that it lacks."""
        if name in self._shared.views:
            return
        present = {column.lower() for column, _ in self.catalog.held_columns(name) or ()}
        if not present:
            self.create_table(name, columns)
        elif lacking := tuple((column, kind) for column, kind in columns if column.lower() not in present):
            for column, kind in lacking:
                held = held_type(self._shared.dialect, kind)
                self._change(name, f"alter table {self._places.path(name)} add column {quoted(column)} {held}")
            self._declare(name, tuple((dict(self._shared.declared.get(name, ())) | dict(lacking)).items()))

    def insert_texts(self, name: RelationName, rows: Sequence[Sequence[str | None]]) -> list[str]:
        """Add rows of texts to a table of `create_table`'s, and name the columns in which a text became null."""
        columns = self._shared.tables[self._places.held(name)].columns
        texts = f"(select unnest(cast({literal(json.dumps(rows, ensure_ascii=False))}::json as varchar[][])) as r)"
        values = [f"try_cast(r[{place}] as {kind})" for place, (_, kind, _) in enumerate(columns, 1)]
        self._change(name, f"insert into {self._places.path(name)} select {', '.join(values)} from {texts}")
        losses = (f"count(r[{place}]) > count({value})" for place, value in enumerate(values, 1))
        [lost] = self._engine.fetch(f"select {', '.join(losses)} from {texts}", 1).rows
        return [column for (column, *_), is_lost in zip(columns, lost, strict=True) if is_lost]

    def _declare(self, name: RelationName, columns: Columns) -> None:
        held = [(column, held_type(self._shared.dialect, kind), False) for column, kind in columns]
        self._shared.declared[name] = columns
        self._shared.tables[self._places.held(name)] = Table(columns=held)

    def _make(self, name: RelationName, definition: str) -> None:
        make_schema = self._places.add(name)
        if not self.catalog.is_set_aside(name):
            self._change(name, make_schema)
        self._change(name, f"create or replace table {self._places.path(name)} {definition}")

    def _make_in_place_of(self, name: RelationName, query: str) -> None:
        """The query may read the table that has the name. That is kept, so that a reset need not copy the file."""
        held, draft = self._places.held(name), self._places.path(name._replace(table=_DRAFT))
        with self._engine.savepoint():
            self._engine.execute(f"create table {draft} as {query}", None)
            self._engine.retire(held)
            self._engine.execute(f"alter table {draft} rename to {quoted(held.table)}", None)
        self.catalog.overwritten(name)

    def _change(self, name: RelationName, statement: str) -> None:
        self.catalog.replaced(name)
        self._engine.execute(statement, None)

    def _result_columns(self, query: str) -> Answer:
        description = self._engine.fetch(f"from ({self.translated(query)}) limit 0", 0).description or ()
        return listing([(name, native_type(self._shared.dialect, kind)) for name, kind, *_ in description])

    def _refuse_new_doubts(self, sql: str, of: RelationName | None, translation: Translation) -> None:
        """Whether a retyped column fails is the warehouse's own business.

        Where the same SQL raises a new doubt, an input has another type than before, as after a pull request.
        """
        known = self._shared.uncertain.get(of or sql, frozenset())
        if new := sorted(set(translation.uncertain) - known):
            if self.is_retyped or (of, sql) in self._shared.translated:
                raise Undecided(f"Twin does not know what {self._shared.dialect.title} does with {listed(new)}")
            self._shared.uncertain[of or sql] = known.union(new)
        self._shared.translated.add((of, sql))


@contextmanager
def doubting_duckdb() -> Iterator[None]:
    """The translation has checked names and types by the warehouse's rules. DuckDB's refusal of it proves nothing."""
    try:
        yield
    except StatementError as error:
        if _NO_SUCH_SCHEMA.match(str(error)):
            raise Undecided("it needs a schema that holds no source and no model") from None
        if _REFUSED_BY_DUCKDB.match(str(error)) and not _REFUSED_BY_ALL.search(str(error)):
            raise Undecided(f"DuckDB cannot run its translation: {error}") from None
        raise


@lru_cache(maxsize=4096)
def _statements_in(sql: str, dialect: str) -> tuple[str, ...]:
    return tuple(each.text for each in split(sql, dialect) if not _PASSED_OVER.match(each.text))

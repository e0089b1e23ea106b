"""What a query reads. DuckDB records no dependencies, so they are read from its parser's tree, and through macros."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.python_reads import session_queries
from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.text import split, tokens
from datahub_twin.runners.duckdb.trees import UNKNOWN, Call, TableName, Tree, bound, mentions, texts_of
from datahub_twin.runners.indirect import IndirectSql
from datahub_twin.runners.protocol import Relation, RelationKind, UnknownInputs
from datahub_twin.runners.python_jobs import is_python_model

_Found = TableName | str | None
"""A table, or the text of a query that is run in turn. None stands for what is known only when the query runs."""
_DEEPEST = 20
_RUN_A_TEXT = {
    "query": "{}",
    "query_table": "select * from {}",
    "histogram": "select * from {}",
    "histogram_values": "select * from {}",
}
"""The table functions whose first argument says what they read, and the query that it stands for."""
_VIEW_IN = "-- A view in "


def describe(catalog: SystemCatalog) -> dict[RelationName, Relation]:
    columns, definitions = catalog.columns(), catalog.definitions()
    finder, relations = InputFinder(catalog, definitions), {}
    for name, query in definitions.items():
        if not query:
            relations[name] = Relation(name, RelationKind.TABLE, columns.get(name, ()))
            continue
        if name.database:
            # Its `shop.orders` is the attached file's, while the same text in a consumer's query is not.
            query = f"{_VIEW_IN}{json.dumps([name.database, name.schema])}\n{query}"
        inputs = finder.inputs(query, name.schema)
        relations[name] = Relation(name, RelationKind.VIEW, columns.get(name, ()), query, inputs)
    return relations


class InputFinder:
    def __init__(self, catalog: SystemCatalog, known: Iterable[RelationName]) -> None:
        self._catalog, self._own = catalog, catalog.own.lower()
        self._known = {(name.database or self._own, name.schema.lower(), name.table.lower()): name for name in known}
        self._databases = catalog.database_names()
        self._macros = catalog.macro_queries()

    def inputs(self, query: str, schema: str = "main") -> frozenset[RelationName]:
        """The relations that a query names: itself, through macros, or in a text that it runs.

        `schema` is that of the view that holds it.
        """
        home = self._own, schema
        if query.startswith(_VIEW_IN):
            with suppress(ValueError, TypeError):
                database, schema = json.loads(query.removeprefix(_VIEW_IN).partition("\n")[0])
                home = str(database), str(schema)
        found = list(self._follow(query, {}, frozenset(), 0))
        names = filter(None, (self._resolve(*table, home) for table in found if isinstance(table, tuple)))
        return UnknownInputs(names) if None in found else frozenset(names)

    def indirect_sql(self, sql: str) -> IndirectSql | None:
        """The SQL that some queries or a Python model run without showing it, or None if there is none."""
        if is_python_model(sql):
            queries = session_queries(sql)
            found: list[_Found] = [None] if queries is None else list(queries)
        elif any(name in sql.lower() for name in (*self._macros, *_RUN_A_TEXT)):
            queries, found = split(sql), []
        else:
            return None
        for query in queries or ():
            found += self._follow(query, {}, frozenset(), 0)
        texts = tuple(dict.fromkeys(text for text in found if isinstance(text, str)))
        return IndirectSql(texts, is_computed=None in found) if texts or None in found else None

    def _follow(self, query: str, parameters: Mapping[str, Tree], ctes: frozenset[str], depth: int) -> Iterator[_Found]:
        if depth:
            yield query
        found = mentions(self._catalog, query, ctes) if depth < _DEEPEST else None
        if found is None:
            words = {(token.content or token.text).lower() for token in tokens(query)}
            yield from (table for table in self._known if table[2] in words)
            if not words.isdisjoint((*self._macros, *_RUN_A_TEXT)):
                yield None
        for mention in found or ():
            if not isinstance(mention, Call):
                yield mention
            elif mention.function in self._macros:
                for names, body in self._macros[mention.function]:
                    arguments = _by_parameter(names, bound(list(mention.arguments), parameters))
                    yield from self._follow(body, arguments, mention.ctes, depth + 1)
            elif mention.function in _RUN_A_TEXT and mention.is_table and mention.arguments:
                texts = texts_of(self._catalog, bound(mention.arguments[0], parameters))
                if texts is None:
                    yield None
                for text in texts or ():
                    yield from self._follow(_RUN_A_TEXT[mention.function].format(text), {}, mention.ctes, depth + 1)

    def _resolve(self, database: str, schema: str, table: str, home: tuple[str, str]) -> RelationName | None:
        """Look where DuckDB does: first beside the view, at `home`, and then in the runner's own database."""
        if database:
            places = [(database.lower(), schema)]
        elif not schema:
            places = [home, (self._own, "main")]
        else:
            places = [(home[0], schema), (self._own, schema)]
            if schema.lower() in self._databases:
                # `raw.orders` may be short for `raw.main.orders`.
                if schema.lower() == home[0] != self._own:
                    places.append(home)
                places.append((schema.lower(), "main"))
        for in_database, in_schema in places:
            if found := self._known.get((in_database, in_schema.lower(), table.lower())):
                return found
        # A name with a schema may be that of a model which is yet to be built.
        in_database, in_schema = places[-1] if schema.lower() in self._databases else places[0]
        return self._catalog.name(in_database, in_schema, table) if schema and in_database in self._databases else None


def _by_parameter(names: list[str], arguments: list[Tree]) -> dict[str, Tree]:
    """Match a call's arguments with a macro's parameters. DuckDB's catalog does not show their defaults."""
    named = {argument["alias"].lower(): argument for argument in arguments if argument.get("alias")}
    unnamed = (argument for argument in arguments if not argument.get("alias"))
    return dict.fromkeys(names, UNKNOWN) | dict(zip(names, unnamed, strict=False)) | named

"""The columns of a relation that no SQL seems to read. Their faults may be tried together; execution then decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from datahub_twin.experiment.freshness import may_read
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.stars import passes_on, tables_named
from datahub_twin.names import RelationName
from datahub_twin.predict.sql.analysis import parse
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.unmodelled import words
from datahub_twin.project.model import DataTest
from datahub_twin.runners.protocol import ChangesSeveralColumns, ShowsFunctions

_BUILT_FROM_ITS_QUERY_ALONE = ("view", "table", "materialized_view")


@dataclass(frozen=True)
class UnreadColumns:
    names: frozenset[str] = frozenset()
    carriers: frozenset[Key] = frozenset()
    """What lies below, and only shows them as they are, as `select *` does."""


class UnreadColumnFinder:
    """It goes by what the control ran, never by the catalog or a prediction. Where it is in doubt, it finds none."""

    def __init__(self, prepared: PreparedShadow) -> None:
        self._prepared = prepared
        self._parsed: dict[str, tuple[exp.Expr, ...]] = {}

    def find(self, relation: RelationName, fewest: int) -> UnreadColumns:
        """None are found if there are fewer than `fewest`. The shadow must be as in the control, and is left so."""
        prepared = self._prepared
        can_group = isinstance(prepared.shadow, ChangesSeveralColumns) and prepared.rebuilder.method.builds_one_by_one
        has_own_rows = prepared.graph.sharing_rows(relation) == {relation}
        if not can_group or not has_own_rows or prepared.relations[relation].partitions:
            return UnreadColumns()
        try:
            return self._find(relation, fewest)
        except Unsupported:
            return UnreadColumns()

    def _find(self, relation: RelationName, fewest: int) -> UnreadColumns:
        prepared, graph = self._prepared, self._prepared.graph
        unread = {column.name: words(column.name) for column in prepared.relations[relation].columns}
        holders: set[Key] = {relation}

        def leave_out(named: frozenset[str]) -> None:
            for name in [name for name, needed in unread.items() if needed <= named]:
                del unread[name]
            if len(unread) < fewest:
                raise Unsupported("too few columns are left")

        for key in prepared.below(relation):
            if inputs := [name for name in graph.inputs(key) & holders if isinstance(name, RelationName)]:
                leave_out(self._words_of(key))
                if self._carries(key, inputs):
                    holders.add(key)
        for test in prepared.contents.tests:
            inputs = [name for name in test.inputs if name in holders]
            if inputs and prepared.control.statuses.get(test.id, "error") != "error":
                leave_out(self._words_of_test(test, inputs))
        for node in prepared.contents.nodes:
            if node.freshness and node.relation == relation:
                unread = {name: needed for name, needed in unread.items() if not may_read(node.freshness, name)}
        return UnreadColumns(frozenset(unread), frozenset(holders - {relation}))

    def _words_of(self, key: Key) -> frozenset[str]:
        """Those of its SQL; and if a macro asks the warehouse anything, those that the macro could look for."""
        prepared = self._prepared
        found = words(" ".join(prepared.queries(key)))
        if isinstance(key, RelationName) and (model := prepared.graph.models.get(key)):
            compiled = prepared.control.compiled[key]
            found |= words(f"{model.template} {model.enforced.model_dump_json()}")
            if compiled.inspects or compiled.queries:
                found |= prepared.contents.macro_words
        return found

    def _carries(self, key: Key, inputs: Sequence[RelationName]) -> bool:
        """Whether it shows the unnamed columns of these inputs. Raises `Unsupported` if it may do more with them."""
        graph, queries = self._prepared.graph, self._prepared.queries(key)
        if key in graph.reading_anything:
            raise Unsupported("names that are made up as it runs")
        if isinstance(key, RelationName) and (model := graph.models.get(key)):
            if model.hooks_may_read or model.materialization not in _BUILT_FROM_ITS_QUERY_ALONE:
                raise Unsupported("statements besides its query")
            asked = [sql for sql in queries[1:] if any(words(name.table) <= words(sql) for name in inputs)]
            if self._passes_on(asked, inputs):
                raise Unsupported("a macro that is given whole rows")
            queries = queries[:1]
        trees = [tree for sql in queries for tree in self._parse(sql)]
        if not all(any(tables_named(tree, name.table.casefold()) for tree in trees) for name in inputs):
            raise Unsupported("an input that its SQL does not name")
        is_carrier = self._passes_on(queries, inputs)
        if is_carrier and len(trees) > 1:
            raise Unsupported("several results")
        return is_carrier

    def _words_of_test(self, test: DataTest, inputs: Sequence[RelationName]) -> frozenset[str]:
        if test.only_columns:
            return words(" ".join(test.only_columns))
        sql = self._prepared.rebuilder.builder.query_of(test)
        self._prepared.shadow.reset()
        if sql is None or self._passes_on([sql], inputs):
            raise Unsupported("a test whose SQL is not known")
        return words(sql) | self._prepared.contents.macro_words

    def _passes_on(self, queries: Sequence[str], inputs: Sequence[RelationName]) -> bool:
        tables = {name.table.casefold() for name in inputs}
        for sql in queries:
            # An escape, as in U&"d\0061ta", spells a name with other letters.
            if 'u&"' in sql.casefold() or self._may_read_otherwise(sql, tables):
                raise Unsupported("a read that the SQL does not show")
        found = [passes_on(tree, tables) for sql in queries for tree in self._parse(sql)]
        return any(found)

    def _may_read_otherwise(self, sql: str, tables: set[str]) -> bool:
        """Whether it calls a function that may read one of the tables, by its body or by a name that it is given."""
        unknown = [call for tree in self._parse(sql) for call in tree.find_all(exp.Anonymous)]
        if self._functions is None:
            return bool(unknown)
        text = " ".join(string.name for call in unknown for string in call.find_all(exp.Literal, exp.RawString))
        names, in_bodies = self._functions
        named = words(text) | in_bodies if names & words(sql) else words(text)
        return any(words(table) <= named for table in tables)

    @cached_property
    def _functions(self) -> tuple[frozenset[str], frozenset[str]] | None:
        """The words of the user's functions' names, and of their bodies; None if the shadow does not show them."""
        shadow = self._prepared.shadow
        if not isinstance(shadow, ShowsFunctions):
            return None
        bodies = shadow.function_bodies()
        shadow.reset()
        return words(" ".join(name for name, _ in bodies)), words(" ".join(body for _, body in bodies))

    def _parse(self, sql: str) -> tuple[exp.Expr, ...]:
        if sql not in self._parsed:
            self._parsed[sql] = parse([sql], self._prepared.dialect)
        return self._parsed[sql]

"""Takes a name in a query, and gives the `Value` that it means there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from datahub_twin.predict.sql.flow import SAME, Difference, Harm, Rule, Vertex, turn
from datahub_twin.predict.sql.rowsets import Field, Rowset, UniqueKey, Value, either, fields_named

_MISSING = turn((Harm.GONE, Harm.RENAMED), Harm.ERROR)


@dataclass(frozen=True)
class Statement:
    """What all parts of one statement share."""

    error: Vertex
    """Whatever reaches this vertex makes the statement fail."""
    new_ids: Iterator[int]
    table: Callable[[exp.Table], Rowset]
    query: Callable[[exp.Expr, QueryScope], Rowset]
    """Analyses a nested query. It is handed in because queries and expressions hold each other."""
    stars_are_fixed: bool
    """A stored view keeps the columns that `*` stood for when it was made."""
    marks: Mapping[int, Sequence[Difference]] = field(default_factory=dict)
    """As `Rewrite.marks`."""
    marked: list[tuple[Vertex, Difference]] = field(default_factory=list)
    """Collects where each of those differences begins."""

    def value(self, vertex: Vertex, reads: frozenset[int]) -> Value:
        """A new value, computed from those whose ids it `reads`."""
        return Value(vertex, next(self.new_ids), reads)

    def column(self, vertex: Vertex) -> Value:
        """A value that is computed from nothing else in its row."""
        value_id = next(self.new_ids)
        return Value(vertex, value_id, frozenset({value_id}))

    def entry(self, item: exp.Expr, value: Value) -> Value:
        """The value of an entry in a select list. One that a macro has rewritten is a new column."""
        if id(item) not in self.marks:
            return value
        vertex = Vertex().take(value.vertex, SAME, path=())
        self.marked.extend((vertex, difference) for difference in self.marks[id(item)])
        return self.column(vertex)._replace(rewritten=True)

    def fails_on(self, value: Value, rule: Rule, clause: str) -> None:
        """Record that the statement fails on those harms to `value` that `rule` turns into `ERROR`."""
        self.error.take(value.vertex, rule, clause)

    def needs(self, value: Value, clause: str) -> Value:
        """Record that the statement names this column, even where its value is never used."""
        self.fails_on(value, _MISSING, clause)
        return value


@dataclass(frozen=True)
class QueryScope:
    """What an expression can see from its place in a query."""

    statement: Statement
    rowset: Rowset
    outer: QueryScope | None = None
    ctes: Mapping[str, Rowset] = field(default_factory=dict)
    clause: str = "SELECT"
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)
    """The select list's own names, which some clauses and dialects may use."""
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    groups: Vertex | None = None
    """In a query that aggregates, the rows that go into each group."""
    numberings: list[UniqueKey] = field(default_factory=list)
    """Collects the keys that `row_number()` makes."""

    def within(self, clause: str) -> QueryScope:
        return replace(self, clause=clause)

    def inner(self, rowset: Rowset) -> QueryScope:
        return QueryScope(self.statement, rowset, self, self.ctes)

    def fields_of(self, table: str) -> list[Field]:
        """The fields of the nearest FROM entry of this name."""
        for scope in self._outward():
            fields = scope.rowset.fields
            found = [f for f in fields if f.table == table]
            if not found:
                found = [f for f in fields if f.table and f.table.casefold() == table.casefold()]
            if found:
                return found
        return []

    def lists(self, name: str) -> bool:
        """Whether the query's own FROM is known to have this column."""
        return bool(fields_named(name, self.rowset.fields))

    def is_row(self, name: str) -> bool:
        """Whether a bare name means a whole row, as in `to_jsonb(orders)`."""
        return not any(scope.lists(name) for scope in self._outward()) and bool(self.fields_of(name))

    def lookup(self, parts: Sequence[str]) -> tuple[Value, Sequence[str]]:
        """The column that a dotted name means, and the rest of the name, which is a path within that column."""
        for index in range(len(parts) - 1):
            if fields := self.fields_of(parts[index]):
                return self.pick(parts[index + 1], fields), parts[index + 2 :]
        candidates: list[Field] = []
        for scope in self._outward():
            if found := fields_named(parts[0], [f for f in scope.rowset.fields if not f.hidden]):
                return self._one_of([f.value for f in found], parts[0], candidates), parts[1:]
            candidates += scope.rowset.unlisted
        return self._one_of([], parts[0], candidates), parts[1:]

    def pick(self, name: str, fields: Sequence[Field]) -> Value:
        """The column of this name among `fields`, else the part of that name in their unlisted columns."""
        found = [f.value for f in fields_named(name, fields)]
        return self._one_of(found, name, [] if found else [f for f in fields if f.name is None])

    def part(self, value: Value, path: Iterable[str]) -> Value:
        """What lies at a path within a document or a struct."""
        vertex = Vertex().take(value.vertex, SAME, path=tuple(step.casefold() for step in path))
        return self.statement.value(vertex, value.reads)

    def _one_of(self, listed: list[Value], name: str, unlisted: Sequence[Field]) -> Value:
        values = listed + [self.part(field.value, (name,)) for field in unlisted]
        if len(values) == 1:
            return values[0]
        if not values:
            return self.statement.column(Vertex())
        return self.statement.value(either(values), frozenset().union(*(value.reads for value in values)))

    def _outward(self) -> Iterator[QueryScope]:
        scope: QueryScope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

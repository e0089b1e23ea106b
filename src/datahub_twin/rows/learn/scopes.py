"""Finding what a name in a query stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from datahub_twin.names import RelationName
from datahub_twin.rows.learn.learnt import Learnt, Step
from datahub_twin.rows.learn.values import FALSE, TRUE, Condition, Guard, Origin, Term, Value, single
from datahub_twin.rows.model import UNTYPED, Slot


@dataclass(frozen=True)
class Rowset:
    """A table, or the result of a query."""

    columns: tuple[tuple[str, Value], ...] = ()
    """By their names in folded case."""
    rest: Value | None = None
    """Any column that is not listed, where there may be some."""
    relations: frozenset[RelationName] = frozenset()
    """The source tables whose rows make its rows."""
    unmerged: frozenset[RelationName] = frozenset()
    """Those of them of which a repeated row would repeat a row here."""
    joined_on: tuple[tuple[Slot, ...], ...] = ()
    """The keys by which such tables were joined in."""

    def column(self, name: str) -> Value | None:
        return next((value for known, value in self.columns if known == name), None)

    def mapped(self, change: Callable[[Value], Value]) -> Rowset:
        columns = tuple((name, change(value)) for name, value in self.columns)
        return replace(self, columns=columns, rest=self.rest and change(self.rest))

    def renamed(self, names: list[str]) -> Rowset:
        values = [value for _, value in self.columns] + [self.rest or Value()] * len(names)
        named = tuple((name.casefold(), value) for name, value in zip(names, values, strict=False))
        return replace(self, columns=named + self.columns[len(names) :])

    def whole(self) -> Value:
        """A whole row as one value."""
        return single(None, self.rest or Value(), *(value for _, value in self.columns))


@dataclass(frozen=True)
class Scope:
    learnt: Learnt
    reader: str
    table: Callable[[exp.Table], Rowset]
    query: Callable[[exp.Expr, Scope], Rowset]
    cte: str = ""
    ctes: Mapping[str, Rowset] = field(default_factory=dict)
    sources: tuple[tuple[str, Rowset], ...] = ()
    aliases: Mapping[str, Value] = field(default_factory=dict)
    guards: Mapping[RelationName, Guard] = field(default_factory=dict)
    outer: Scope | None = None

    def inner(self) -> Scope:
        return replace(self, sources=(), aliases={}, guards={}, outer=self)

    @property
    def relations(self) -> frozenset[RelationName]:
        return frozenset(name for _, source in self.sources for name in source.relations)

    def find(self, names: list[str]) -> tuple[Value, list[str]]:
        """The column that a dotted name means, and the names after it, which lead into the value."""
        folded = [name.casefold() for name in names]
        chain: list[Scope] = [self]
        while chain[-1].outer:
            chain.append(chain[-1].outer)
        for scope in chain:
            for at in range(len(folded) - 1):
                if source := dict(scope.sources).get(folded[at]):
                    return self.guarded(source.column(folded[at + 1]) or source.rest or Value()), names[at + 2 :]
            for _, source in scope.sources:
                if value := source.column(folded[0]):
                    return self.guarded(value), names[1:]
            if folded[0] in scope.aliases:
                return scope.aliases[folded[0]], names[1:]
            if source := dict(scope.sources).get(folded[0]):
                return source.whole(), []
        unlisted = (source.rest for scope in chain for _, source in scope.sources if source.rest)
        return next(unlisted, None) or single(None, *(source.whole() for _, source in self.sources)), names[1:]

    def guarded(self, value: Value) -> Value:
        return value.with_origins(self._guarded) if self.guards else value

    def note(self, condition: Condition, value: Value, *, filters: bool) -> None:
        if condition is not TRUE and condition is not FALSE:
            self.learnt.steps.append(Step(self.reader, self.cte, condition, filters, value.reads))

    def _guarded(self, origin: Origin) -> Term:
        guard = self.guards.get(origin.slot.relation)
        if not guard or origin.guard or guard.column == origin.slot.column:
            return origin
        return replace(origin, guard=guard) if self.learnt.sources.type_of(origin.slot).kind in UNTYPED else origin

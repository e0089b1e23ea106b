"""Takes one asset's SQL, and gives an `Analysis` that answers what damage to an input does to the asset."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from datahub_twin.graphs import reachable
from datahub_twin.predict.sql.flow import MEMBERS, ROWS, VALUES, Difference, Harm, Vertex, trace, turn
from datahub_twin.predict.sql.queries import query
from datahub_twin.predict.sql.rowsets import Rowset, Unsupported
from datahub_twin.predict.sql.scopes import QueryScope, Statement
from datahub_twin.predict.sql.shapes import Damage, Shape, entries, exits, rowset_of, shape_from
from datahub_twin.predict.sql.syntax import mark_columns, require_understood
from datahub_twin.predict.sql.templates import Adaptation, Template

_DECIDES_THE_SQL = turn((*VALUES, Harm.RETYPED, *ROWS), *MEMBERS)
_CARRYING_CLAUSES = (None, "a subquery", "a table function")


@dataclass(frozen=True)
class ParsedSql:
    """An asset's SQL, parsed."""

    statements: tuple[exp.Expr, ...]
    lookups: tuple[exp.Expr, ...] = ()
    """The queries whose results the SQL was generated from."""
    template: Template | None = None
    inspects: frozenset[str] = frozenset()
    stored: bool = False
    """It is a view's definition, as the warehouse keeps it."""


def parse(texts: Sequence[str], dialect: str) -> tuple[exp.Expr, ...]:
    """The queries in some SQL. Raises `Unsupported` if any statement is something else."""
    queries = []
    try:
        for tree in (tree for text in texts for tree in sqlglot.parse(text, read=dialect)):
            if tree is None or isinstance(tree, exp.Set | exp.Semicolon):
                continue
            body = tree.expression if isinstance(tree, exp.Create) else tree
            if not isinstance(body, exp.Query | exp.Values):
                raise Unsupported("a statement that is no query")
            if any(table.name.lower() == "table" and not table.db for table in body.find_all(exp.Table)):
                # sqlglot reads `(table orders)` as a table named `table`.
                raise Unsupported("TABLE as a query")
            queries.append(mark_columns(normalize_identifiers(body, dialect=dialect)))
    except (SqlglotError, RecursionError) as error:
        raise Unsupported("SQL that does not parse") from error
    return tuple(queries)


class Analysis:
    """An asset's SQL as a graph. Raises `Unsupported` for SQL whose meaning is not modelled.

    `asset_of` gives the asset that a table name means, or None outside the estate; `shape_of` gives its shape.
    """

    def __init__(
        self, sql: ParsedSql, asset_of: Callable[[exp.Table], str | None], shape_of: Callable[[str], Shape]
    ) -> None:
        for tree in (*sql.statements, *sql.lookups):
            require_understood(tree)
        self._sql, self._asset_of, self._shape_of = sql, asset_of, shape_of
        self._inputs: dict[str, Rowset] = {}
        self._outputs: dict[Vertex, list[tuple[str | None, int | None]]] = defaultdict(list)
        self._answers: dict[tuple[str, Damage], Mapping[Damage, str]] = {}
        self._statement = Statement(Vertex(), count(), self._table, query, self._adaptation, sql.stored)
        top = QueryScope(self._statement, Rowset((), Vertex()))
        try:
            results = [query(statement, top) for statement in sql.statements]
            looked_up = [query(lookup, top) for lookup in sql.lookups]
        except RecursionError as error:
            raise Unsupported("SQL that is nested too deeply") from error
        self._regenerated = Vertex()
        for vertex in (self._statement.error, self._regenerated):
            self._outputs[vertex].append((None, None))
        for result in results:
            for vertex, column, branch in exits(result):
                self._outputs[vertex].append((column, branch))
        for result in looked_up:
            for vertex in (result.rows, *(field.value.vertex for field in result.fields)):
                self._regenerated.take(vertex, _DECIDES_THE_SQL, "a query that the model runs to write its SQL")
        self.shape = shape_from(results[0]) if len(results) == 1 else Shape()

    @property
    def inputs(self) -> frozenset[str]:
        """The assets that the SQL reads."""
        return frozenset(self._inputs)

    def effects(self, asset: str, damage: Damage) -> Mapping[Damage, str]:
        """What damage to an input does to this asset, each with the clause through which it comes."""
        if (asset, damage) not in self._answers:
            found: dict[Damage, str] = {}
            for start, first in entries(self._inputs[asset], damage):
                for (vertex, difference), clause in trace(start, first).items():
                    if difference.harm is Harm.REORDERED:
                        continue
                    for column, branch in self._outputs.get(vertex, ()):
                        where = clause or ("FROM" if first.harm in ROWS else "SELECT")
                        found.setdefault(Damage(column, difference, branch), where)
            self._answers[asset, damage] = found
        return self._answers[asset, damage]

    def carries(self, asset: str, damage: Damage) -> bool:
        """Whether a damaged column's values go into a column of this asset, beyond deciding which rows go there."""

        def onward(place: tuple[Vertex, Difference]) -> list[tuple[Vertex, Difference]]:
            edges = (edge for edge in place[0].edges if edge.clause in _CARRYING_CLAUSES)
            return [(edge.target, found) for edge in edges for found in edge.carry(place[1]) if found.harm in VALUES]

        reached = reachable(entries(self._inputs[asset], damage), onward)
        return any(column for vertex, _ in reached for column, _ in self._outputs.get(vertex, ()))

    def _table(self, table: exp.Table) -> Rowset:
        asset = self._asset_of(table)
        if asset is None:
            return rowset_of("", Shape(), self._statement)
        if asset not in self._inputs:
            self._inputs[asset] = rowset_of(asset, self._shape_of(asset), self._statement)
        return self._inputs[asset]

    def _adaptation(self, column: exp.Column, asset: str) -> Adaptation | None:
        template, position = self._sql.template, column.this.meta.get("end")
        if template is None or asset not in self._sql.inspects or position is None:
            return None
        if not any(column.root() is statement.root() for statement in self._sql.statements):
            return None
        entry: exp.Expr = column
        while isinstance(entry.parent, exp.Alias | exp.Cast | exp.Paren):
            entry = entry.parent
        listed = isinstance(entry.parent, exp.Select) and entry.arg_key == "expressions"
        return template.adaptation(column.name, position, self._shape_of(asset).columns, listed)

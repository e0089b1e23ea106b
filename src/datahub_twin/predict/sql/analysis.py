"""Takes one asset's SQL, and gives an `Analysis` that answers what damage to an input does to the asset."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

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
from datahub_twin.sql_parsing import only_parse_errors, parse_all

_DECIDES_THE_SQL = turn((*VALUES, Harm.RETYPED, *ROWS), *MEMBERS)
_CARRYING_CLAUSES = (None, "a subquery", "a table function")


@dataclass(frozen=True)
class ParsedSql:
    """An asset's SQL, parsed."""

    statements: tuple[exp.Expr, ...]
    lookups: tuple[exp.Expr, ...] = ()
    """The queries whose results the SQL was generated from."""
    stored: bool = False
    """It is a view's definition, as the warehouse keeps it."""
    marks: Mapping[int, Sequence[Difference]] = field(default_factory=dict)
    """As `Rewrite.marks`."""


def parse(texts: Sequence[str], dialect: str) -> tuple[exp.Expr, ...]:
    """The queries in some SQL. Raises `Unsupported` if any statement is something else."""
    queries = []
    try:
        with only_parse_errors():
            for tree in (tree for text in texts for tree in parse_all(text, dialect)):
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
        self._asset_of, self._shape_of = asset_of, shape_of
        self._inputs: dict[str, Rowset] = {}
        self._outputs: dict[Vertex, list[tuple[str | None, int | None]]] = defaultdict(list)
        self._answers: dict[tuple[str, Damage], Mapping[Damage, str]] = {}
        self._statement = Statement(Vertex(), count(), self._table, query, sql.stored, sql.marks)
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
        for lookup, result in zip(sql.lookups, looked_up, strict=True):
            if _asks_only_for_columns(lookup):
                continue
            for vertex in (result.rows, *(each.value.vertex for each in result.fields)):
                self._regenerated.take(vertex, _DECIDES_THE_SQL, "a query that the model runs to write its SQL")
        self.shape = shape_from(results[0]) if len(results) == 1 else Shape()

    @property
    def inputs(self) -> frozenset[str]:
        """The assets that the SQL reads."""
        return frozenset(self._inputs)

    def effects(self, asset: str, damage: Damage) -> Mapping[Damage, str]:
        """What damage to an input does to this asset, each with the clause through which it comes."""
        if (asset, damage) not in self._answers:
            self._answers[asset, damage] = self._follow(entries(self._inputs[asset], damage), "SELECT")
        return self._answers[asset, damage]

    def carries(self, asset: str, damage: Damage) -> bool:
        """Whether a damaged column's values go into a column of this asset, beyond deciding which rows go there."""

        def onward(place: tuple[Vertex, Difference]) -> list[tuple[Vertex, Difference]]:
            edges = (edge for edge in place[0].edges if edge.clause in _CARRYING_CLAUSES)
            return [(edge.target, found) for edge in edges for found in edge.carry(place[1]) if found.harm in VALUES]

        reached = reachable(entries(self._inputs[asset], damage), onward)
        return any(column for vertex, _ in reached for column, _ in self._outputs.get(vertex, ()))

    def effects_of_marks(self, where: str) -> Mapping[Damage, str]:
        """What the entries that a macro has rewritten do to this asset. `where` stands in if no clause is to blame."""
        return self._follow(self._statement.marked, where)

    def _follow(self, starts: Iterable[tuple[Vertex, Difference]], default: str) -> Mapping[Damage, str]:
        found: dict[Damage, str] = {}
        for start, first in starts:
            for (vertex, difference), clause in trace(start, first).items():
                if difference.harm is Harm.REORDERED:
                    continue
                for column, branch in self._outputs.get(vertex, ()):
                    where = clause or ("FROM" if first.harm in ROWS else default)
                    found.setdefault(Damage(column, difference, branch), where)
        return found

    def _table(self, table: exp.Table) -> Rowset:
        asset = self._asset_of(table)
        if asset is None:
            return rowset_of("", Shape(), self._statement)
        if asset not in self._inputs:
            self._inputs[asset] = rowset_of(asset, self._shape_of(asset), self._statement)
        return self._inputs[asset]


def _asks_only_for_columns(lookup: exp.Expr) -> bool:
    """Whether a query returns no row, whatever its inputs hold."""
    limit, where = lookup.args.get("limit"), lookup.args.get("where")
    if isinstance(limit, exp.Limit) and limit.expression == exp.Literal.number(0):
        return True
    return where is not None and where.this.sql() in ("FALSE", "1 = 0", "0 = 1", "1 = 2")

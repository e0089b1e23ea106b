"""From a column of a Feast source, which is a table or a query, to the warehouse's columns."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import Scope, build_scope

from datahub_twin.estate.ml_sources import Need
from datahub_twin.ghosts.query_needs import QueryNeeds, unclear
from datahub_twin.sql_parsing import parse_one


class _Read(NamedTuple):
    tables: tuple[str, ...]
    """One of these holds the column: SQL need not say which."""
    column: str
    is_plain: bool = True
    """Whether it arrives as it is, and so with its own type."""


def _checked(root: Scope | None) -> Scope | None:
    """Return the scope, or raise if a name stands for two tables, which sqlglot finds only when asked for them."""
    for scope in root.traverse() if root else ():
        _ = scope.selected_sources
    return root


class FeastSource:
    def __init__(
        self,
        dialect: str,
        database: str | None,
        schema: str | None,
        table: str | None,
        query: str | None,
        *,
        quotes_table: bool = False,
    ) -> None:
        """`database` and `schema` complete the names that lack them. `table` is SQL, unless Feast `quotes_table`."""
        self._database, self._schema = database or "", schema or ""
        self._reuses_aliases = dialect != "postgres"
        self._scope: Scope | None = None
        name = exp.table_(table, quoted=True).sql(dialect) if table and quotes_table else table
        with suppress(SqlglotError):
            tree = parse_one(f"select * from {name}" if name else query or "", dialect)
            if isinstance(tree, exp.Query):
                self._scope = _checked(build_scope(normalize_identifiers(tree.unnest(), dialect=dialect)))
        self._needs = QueryNeeds(self._scope, dialect, self._name) if self._scope else None

    def needs(self) -> list[Need]:
        """Return what it takes to read the source at all."""
        return self._needs.of_query() if self._needs else [unclear("cannot be parsed")]

    def needs_of(self, column: str, purpose: str, *, typed: bool, type_name: str) -> list[Need]:
        """Return what it takes for the source to have this column."""
        return self._needs.of_output(column, purpose, typed=typed, type_name=type_name) if self._needs else []

    def trace(self, column: str) -> tuple[list[tuple[tuple[str, ...], str]], bool]:
        """Return the tables and columns that it is made of, and whether it is one of them, unaltered.

        Where that cannot be told, the column is empty.
        """
        if self._scope is None:
            return [], False
        reads = list(dict.fromkeys(self._output(self._scope, column, frozenset())))
        if not reads:
            sources = (source for scope in self._scope.traverse() for source in scope.sources.values())
            tables = sorted({self._name(source) for source in sources if isinstance(source, exp.Table)})
            if not tables:
                return [], False
            return [(tuple(tables), "")], False
        return list(dict.fromkeys((read.tables, read.column) for read in reads)), all(r.is_plain for r in reads)

    def _output(self, scope: Scope, wanted: str | int, within: frozenset[int]) -> Iterator[_Read]:
        """`wanted` is a name or a position. `within` are the scopes on the way here, since a CTE may read itself."""
        query = scope.expression
        if id(query) in within or not isinstance(query, exp.Query):
            return
        within |= {id(query)}
        names = [name.casefold() for name in scope.outer_columns or query.named_selects]
        if isinstance(wanted, str) and wanted.casefold() in names and ("*" not in names or not scope.union_scopes):
            aliased = [each for each in query.selects if each.alias_or_name.casefold() == wanted.casefold()]
            wanted = query.selects.index(aliased[0]) if aliased else names.index(wanted.casefold())
        if scope.union_scopes:
            for branch in scope.union_scopes:
                yield from self._output(branch, wanted, within)
        elif isinstance(wanted, str):
            stars = [each.text("table") for each in query.selects if each.is_star]
            if "" in stars:
                yield from self._input(scope, [], wanted, within)
            elif stars:
                yield from self._input(scope, stars, wanted, within)
        elif wanted < len(query.selects):
            yield from self._entry(scope, query.selects, wanted, within)

    def _entry(self, scope: Scope, entries: list[exp.Expr], position: int, within: frozenset[int]) -> Iterator[_Read]:
        """Trace one entry of a select list. In Snowflake it may use an earlier one: `select a * 2 as b, b + 1`."""
        value = entries[position].unalias()
        if value.is_star:
            return
        aliases = {each.alias: place for place, each in enumerate(entries[:position]) if isinstance(each, exp.Alias)}
        for column in value.find_all(exp.Column):
            if column.parent_select is not scope.expression or column.is_star:
                continue
            if self._reuses_aliases and not column.table and column.name in aliases:
                reads = self._entry(scope, entries, aliases[column.name], within)
            else:
                reads = self._input(scope, [column.table] if column.table else [], column.name, within)
            yield from (read._replace(is_plain=read.is_plain and column is value) for read in reads)

    def _input(self, scope: Scope, aliases: list[str], column: str, within: frozenset[int]) -> Iterator[_Read]:
        """Trace `column` into the sources that `aliases` name, or into all of the scope's if it is empty."""
        sources = [source for alias, (_, source) in scope.selected_sources.items() if not aliases or alias in aliases]
        tables = [self._name(source) for source in sources if isinstance(source, exp.Table) and source.name]
        for source in sources:
            if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
                reads = list(self._output(source, column, within))
                named = source.outer_columns or source.expression.named_selects
                if len(sources) == 1 or column.casefold() in map(str.casefold, named):
                    yield from reads
                    return
                tables += (table for read in reads for table in read.tables)
        if tables:
            yield _Read(tuple(sorted(set(tables))), column)

    def _name(self, table: exp.Table) -> str:
        schema = table.db or self._schema
        return ".".join(filter(None, (schema and (table.catalog or self._database), schema, table.name)))

"""What the names at one place in a statement stand for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from sqlglot import exp

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.dialects import SNOWFLAKE, Dialect
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.values import NULL, UNTYPED, Value

_Named = TypeVar("_Named")

_CLAUSES = {"match": "MATCH_RECOGNIZE", "connect": "CONNECT BY"}


class Column(NamedTuple):
    name: str
    value: Value


class Output(NamedTuple):
    name: str
    stored: str
    """Its name in DuckDB, which differs where two outputs are named alike."""
    type: str
    type_is_guessed: bool = False

    def read_from(self, alias: str) -> Column:
        if self.type == UNTYPED:
            # DuckDB would make an integer of it.
            return Column(self.name, NULL)
        return Column(self.name, Value(f"{alias}.{quoted(self.stored)}", self.type, None, self.type_is_guessed))


@dataclass(frozen=True)
class Query:
    sql: str
    outputs: tuple[Output, ...]
    is_one_value: bool = False
    """Each row is a value, as after BigQuery's `SELECT AS STRUCT`."""


@dataclass(frozen=True)
class Source:
    """One thing in a FROM clause."""

    name: str
    columns: tuple[Column, ...]
    hidden: tuple[Column, ...] = ()
    """They can be named, but `*` leaves them out."""
    whole: Value | None = None
    """What the name alone stands for, as `item` does after `UNNEST(items) AS item`."""
    alias: str = ""
    """Its name in DuckDB."""


@dataclass
class Context:
    """What holds for a whole statement, and what is noted while it is translated."""

    dialect: Dialect
    columns_of: Callable[[tuple[str, ...]], tuple[tuple[str, str], ...]]
    value: Callable[[exp.Expr, "Scope"], Value]
    query: Callable[[exp.Expr, "Scope"], Query]
    starred: Callable[[exp.Expr, "Scope"], list[Column]]
    stand_ins: set[str] = field(default_factory=set)
    uncertain: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Scope:
    context: Context
    outer: "Scope | None" = None
    depth: int = 0
    ctes: Mapping[str, Callable[[], Query]] = field(default_factory=dict)
    """Each gives a query whose `sql` is its name."""
    sources: tuple[Source, ...] = ()
    columns: tuple[Column, ...] = ()
    """What `*` stands for."""
    aliases: Mapping[str, Callable[[], Value]] = field(default_factory=dict)
    aliases_go_first: bool = False
    variables: Mapping[str, Value] = field(default_factory=dict)
    """The parameters of the lambdas around this place."""
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    is_in_window: bool = False
    earlier_windows: list[Value] | None = None
    """The results of windows that other windows read. Each is computed in a step before the select list."""

    @property
    def dialect(self) -> Dialect:
        return self.context.dialect

    def value(self, node: exp.Expr) -> Value:
        value = self.context.value(node, self)
        return self.computed_earlier(value) if self.is_in_window else value

    def query(self, node: exp.Expr) -> Query:
        return self.context.query(node, self)

    def inner(self) -> "Scope":
        return Scope(self.context, self, self.depth + 1, self.ctes)

    def adding(self, source: Source) -> "Scope":
        return replace(self, sources=(*self.sources, source), columns=(*self.columns, *source.columns))

    def computed_earlier(self, value: Value) -> Value:
        """Return what a window reads in place of a value that holds a window, since DuckDB cannot nest them."""
        if self.earlier_windows is None or ") over (" not in value.sql:
            return value
        if value not in self.earlier_windows:
            self.earlier_windows.append(value)
        return replace(value, sql=f"window_{self.depth}_{self.earlier_windows.index(value)}")

    def new_alias(self, name: str) -> str:
        """A name for the next source that no other in reach has."""
        return quoted(f"{name or 't'}_{self.depth}_{len(self.sources)}")

    def name_of(self, node: exp.Expr) -> str:
        """A column's or an alias's name as the warehouse stores it."""
        if self.dialect.columns_keep_case:
            return node.name
        return self.dialect.stored(node.name, quoted=bool(node.args.get("quoted")))

    def key(self, name: str) -> str:
        """What two stored names share if they are the same name."""
        return name if self.dialect is SNOWFLAKE else name.lower()

    def matching(self, name: str, candidates: Sequence[tuple[str, _Named]]) -> list[_Named]:
        key = self.key(name)
        return [found for other, found in candidates if self.key(other) == key]

    def one(self, name: str, columns: Sequence[Column]) -> Value | None:
        found = self.matching(name, columns)
        if len(found) > 1:
            raise Rejected(f"the column name {name} is ambiguous")
        return found[0] if found else None

    def required(self, name: str, columns: Sequence[Column]) -> Value:
        if found := self.one(name, columns):
            return found
        raise missing_column(name)

    def source(self, name: str) -> Source | None:
        return next(iter(self.matching(name, [(source.name, source) for source in self.sources])), None)


def missing_column(name: str) -> Rejected:
    return Rejected(f'column "{name}" does not exist', "42703")


def outputs_of(columns: Sequence[Column]) -> tuple[Output, ...]:
    outputs, taken = [], set[str]()
    for name, value in columns:
        stored = name
        while stored.lower() in taken:
            stored += "_"
        taken.add(stored.lower())
        outputs.append(Output(name, stored, value.type, value.type_is_guessed))
    return tuple(outputs)


def selecting(columns: Sequence[Column], rest: str = "", *, distinct: bool = False) -> Query:
    """The query that gives these columns. The `rest` starts with its FROM clause."""
    outputs = outputs_of(columns)
    items = (f"{column.value.sql} as {quoted(out.stored)}" for column, out in zip(columns, outputs, strict=True))
    return Query(f"select {'distinct ' if distinct else ''}{', '.join(items)} {rest}".rstrip(), outputs)


def only(node: exp.Expr, *known: str) -> None:
    """Raise unless each part of a node is among those `known`, so that none is ever left out unnoticed."""
    for part, content in node.args.items():
        if content and part not in known:
            what = part.strip("_").replace("_", " ").upper()
            raise Untranslatable(_CLAUSES.get(part, f"the {what} part of {node.key.upper()}"))

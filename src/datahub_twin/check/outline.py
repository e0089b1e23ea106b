"""What a query means, as one hash for its rows and one for each column.

Every part of the syntax tree goes into a hash, but for these: layout, comments, parentheses, the names of CTEs and
tables' aliases, CTEs that only pass rows on, what no result depends on, and the order of the final rows.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlglot import Dialect, exp

from datahub_twin.check.resolving import Resolved
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName

_NOT_ABOUT_ROWS = ("expressions", "with_", "order")
_MAKES_ROWS = (exp.UDTF, exp.Explode, exp.GenerateSeries, exp.Inline, exp.JSONKeys)
_TAKES_ONE_VALUE = (exp.AggFunc, exp.Window, exp.Case, exp.Coalesce)
_SEES_OTHER_ROWS = (exp.AggFunc, exp.Window, exp.Anonymous)


class Value(NamedTuple):
    hash: str
    cast: str = ""
    """The type that it was last cast to, if it is nothing but a cast."""


@dataclass(frozen=True)
class Outline:
    rows: str
    columns: Mapping[str, Value] = field(default_factory=dict)
    order: str = ""
    """In which the rows come. It matters to a query that aggregates or cuts them."""

    def value(self, name: str) -> Value:
        return self.columns.get(name) or Value(digest(self.rows, name))

    @property
    def is_listed(self) -> bool:
        return bool(self.columns) and "*" not in self.columns

    @property
    def ordered_rows(self) -> str:
        return digest(self.rows, self.order) if self.order else self.rows

    @property
    def whole(self) -> str:
        return digest(self.ordered_rows, [value.hash for value in self.columns.values()])

    @property
    def named(self) -> str:
        return digest(self.whole, list(self.columns))


@dataclass(frozen=True)
class Query:
    resolved: Resolved
    outline: Outline
    hashes: Mapping[int, str]
    """Of each expression in the tree, by its `id`."""
    unknown: Mapping[str, bool]
    """The columns that it names, and that are not known to be in exactly one input. True where they surely are not."""


class NotAQuery(Exception):
    pass


def outlined(resolved: Resolved | None) -> Query | None:
    """None for SQL that is no single query, or whose columns cannot be listed."""
    if resolved is None:
        return None
    outliner = _Outliner(resolved, {}, {})
    try:
        found = outliner.query(resolved.tree)
    except (RecursionError, NotAQuery):
        return None
    return None if "*" in found.columns else Query(resolved, found, outliner.hashes, outliner.unknown)


def aggregates(entry: exp.Expr) -> bool:
    """Whether one of a query's columns has an aggregate that is of no window and no inner query."""
    return any(found.find_ancestor(exp.Window, exp.Select) is entry.parent for found in entry.find_all(exp.AggFunc))


@dataclass(frozen=True)
class _Outliner:
    resolved: Resolved
    hashes: dict[int, str]
    unknown: dict[str, bool]
    ctes: dict[str, Outline] = field(default_factory=dict)
    sources: dict[str, tuple[str, Outline]] = field(default_factory=dict)
    """By alias, each with its place. That tells apart the sides of a self-join, and a query from the one around it."""
    relations: dict[int, Outline] = field(default_factory=dict)
    outputs: dict[str, Value] = field(default_factory=dict)

    def query(self, node: exp.Expr) -> Outline:
        inner = replace(self, ctes=dict(self.ctes), outputs={})
        if common := node.args.get("with_"):
            inner._define(common)
        if isinstance(node, exp.Subquery):
            return inner._adorned(inner.query(node.this), node, ("this", "with_"))
        if isinstance(node, exp.SetOperation):
            return inner._set_operation(node)
        if isinstance(node, exp.Select):
            outer = {alias: (f"outer {place}", found) for alias, (place, found) in self.sources.items()}
            return replace(inner, sources=outer)._select(node)
        if isinstance(node, exp.Values):
            return Outline(digest(self._parts(node, ())))
        raise NotAQuery

    def _define(self, common: exp.With) -> None:
        if len({cte.alias for cte in common.expressions}) < len(common.expressions):
            raise NotAQuery
        for cte in common.expressions:
            found = self._adorned(self.query(cte.this), cte, ("this", "materialized"))
            if settings := self._parts(common, ("expressions",))[1:]:
                # In a recursion, any column may come to feed any other.
                found = Outline(digest(found.named, settings), found.columns)
            self.ctes[cte.alias] = found

    def _adorned(self, found: Outline, node: exp.Expr, accounted: Collection[str]) -> Outline:
        """A relation with anything more to it, such as a pivot or a sample, may depend on all of itself."""
        more = self._parts(node, (*accounted, "alias"))[1:]
        if more or node.alias_column_names:
            return Outline(digest(found.named, more, node.alias_column_names))
        return found

    def _set_operation(self, node: exp.SetOperation) -> Outline:
        left, right = self.query(node.left), self.query(node.right)
        self.outputs.update(left.columns)
        settings = self._parts(node, ("this", "expression", "with_"))
        if node.args.get("by_name") or "*" in left.columns or "*" in right.columns:
            rows = digest(settings, left.named, right.named)
            return Outline(rows, {name: Value(digest(rows, name)) for name in (*left.columns, *right.columns)})
        if len(left.columns) != len(right.columns):
            raise NotAQuery
        pairs = zip(left.columns.items(), right.columns.values(), strict=True)
        columns = {name: Value(digest(first.hash, second.hash), first.cast) for (name, first), second in pairs}
        only_appends = settings == ["union"]
        sides = [side.ordered_rows if only_appends else side.whole for side in (left, right)]
        return Outline(digest(settings, sides), columns)

    def _select(self, node: exp.Select) -> Outline:
        joins = node.args.get("joins") or ()
        relations = [part.this for part in (node.args.get("from_"), *joins) if part]
        for position, relation in enumerate(relations):
            self.sources[relation.alias_or_name] = str(position) if joins else "", self._relation(relation)
        inputs = list(map(self._relation, relations))
        values = list(map(self._value, node.expressions))
        names = [entry.alias_or_name for entry in node.expressions]
        columns = dict(zip(names, values, strict=True))
        self.outputs.update(columns)
        order = self._hash(node.args["order"]) if node.args.get("order") else ""
        if len(columns) != len(values) or "*" in columns:
            # A star that could not be expanded, or one name twice: nothing can be told apart.
            return Outline(digest(self._parts(node, ("with_",)), names), {"*": Value("")})
        clauses = {key for key, value in node.args.items() if value and key not in _NOT_ABOUT_ROWS}
        deciding: list[object] = [self._hash(entry) for entry in node.expressions if _may_make_rows(entry)]
        group = node.args.get("group")
        if "distinct" in clauses or (group and group.args.get("all")):
            deciding.append(sorted(value.hash for value in values))
        if {"distinct", "limit", "offset"} & clauses:
            deciding.append(order)
        if not group and any(map(aggregates, node.expressions)):
            deciding.append("one row")
        if any(join.method for join in joins):
            deciding.append([each.named for each in inputs])
        if clauses == {"from_"} and not deciding:
            rows, order, context = inputs[0].rows, order or inputs[0].order, inputs[0].ordered_rows
        else:
            rows = context = digest(self._parts(node, _NOT_ABOUT_ROWS), deciding)
        for name, entry in zip(names, node.expressions, strict=True):
            if group or entry.find(*_SEES_OTHER_ROWS):
                columns[name] = columns[name]._replace(hash=digest(columns[name].hash, context))
        return Outline(rows, columns, order)

    def _relation(self, node: exp.Expr) -> Outline:
        if id(node) not in self.relations:
            self.relations[id(node)] = self._new_relation(node)
        return self.relations[id(node)]

    def _new_relation(self, node: exp.Expr) -> Outline:
        if isinstance(node, exp.Subquery) and isinstance(node.unnest(), exp.Query):
            return self.query(node)
        if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
            rows = digest(self._parts(node, ()))
            inner = node.this.named_selects if isinstance(node.this, exp.Query) else ()
            return Outline(rows, {name: Value(digest(rows, name)) for name in node.alias_column_names or inner})
        return self._adorned(self._table(node), node, ("this", "db"))

    def _table(self, node: exp.Table) -> Outline:
        if not node.db and node.name in self.ctes:
            return self.ctes[node.name]
        rows, columns = digest(node.db, node.name), self.resolved.tables.get(RelationName(node.db, node.name), {})
        return Outline(rows, {name: Value(digest(rows, was)) for name, was in columns.items()})

    def _value(self, node: exp.Expr) -> Value:
        # Outside a select's list, as in UNPIVOT or MATCH_RECOGNIZE, an alias is a label in the rows or a column's name.
        if isinstance(node, exp.Paren) or (isinstance(node, exp.Alias) and isinstance(node.parent, exp.Select)):
            value = self._value(node.this)
        elif isinstance(node, exp.Column | exp.TableColumn):
            value = self._column(node.text("table"), node.name)
        else:
            parts = self._parts(node, ())
            if isinstance(node, exp.Star | exp.Columns | exp.PositionalColumn) and not _only_counts(node):
                parts += [source.named for _, source in self.sources.values()]
            if isinstance(node, exp.Table):
                parts.append(self._table(node).named)
            value = Value(digest(parts), node.to.sql() if isinstance(node, exp.Cast) else "")
        self.hashes[id(node)] = value.hash
        return value

    def _column(self, table: str, name: str) -> Value:
        if table in self.sources:
            place, source = self.sources[table]
            if name != "*" and name not in source.columns:
                self.unknown[name] = source.is_listed
            value = Value(source.named) if name == "*" else source.value(name)
            return value._replace(hash=digest(place, value.hash)) if place else value
        if not table and name in self.outputs:
            return self.outputs[name]
        self.unknown[name] = all(source.is_listed for _, source in self.sources.values())
        # It may be a column of any input, a field of one, or a whole row.
        meant = [source.columns.get(word) for _, source in self.sources.values() for word in (table, name)]
        rows = {**self.ctes, **{alias: source for alias, (_, source) in self.sources.items()}}
        return Value(digest(table, name, meant, rows[name].named if name in rows else None))

    def _hash(self, node: Any) -> str:
        if isinstance(node, list):
            return digest(list(map(self._hash, node)))
        if isinstance(node, exp.Identifier):
            return node.name
        if not isinstance(node, exp.Expr):
            return str(node)
        if isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this":
            return self._relation(node).ordered_rows
        if not isinstance(node, exp.Query) or not isinstance(node.unnest(), exp.Query):
            return self._value(node).hash
        found = self.query(node)
        self.hashes[id(node)] = found.rows if isinstance(node.parent, exp.Exists) else found.named
        return self.hashes[id(node)]

    def _parts(self, node: exp.Expr, leave_out: Collection[str]) -> list[object]:
        args = {key: value for key, value in node.args.items() if key not in leave_out}
        is_word = isinstance(node, exp.Anonymous | exp.Var) and isinstance(node.this, str)
        if is_word and Dialect.get_or_raise(self.resolved.dialect).NORMALIZE_FUNCTIONS:
            args["this"] = node.name.upper()
        given = (key for key, value in args.items() if value is not None and value is not False and value != [])
        return [node.key, *((key, self._hash(args[key])) for key in sorted(given))]


def _only_counts(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and isinstance(node.parent, exp.Count)


def _may_make_rows(entry: exp.Expr) -> bool:
    """A function that sqlglot does not know may return a set, or be an aggregate."""
    unknown = entry.find_all(exp.Anonymous)
    return bool(entry.find(*_MAKES_ROWS)) or any(not call.find_ancestor(*_TAKES_ONE_VALUE) for call in unknown)

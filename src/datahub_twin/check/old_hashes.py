"""The hashes by which release 0.1.0 named a change in a baseline.

They overlook parts of a query, so they never show two queries to be equal: `outline` does that. They must stay as they
are, for such entries to match.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from datahub_twin.check.outline import NotAQuery, aggregates
from datahub_twin.check.resolving import Columns, Resolved
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName

_NOT_ABOUT_ROWS = ("expressions", "with_", "order")
_MAKES_ROWS = (exp.Explode, exp.Unnest, exp.GenerateSeries)


@dataclass(frozen=True)
class OldHashes:
    rows: str
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def whole(self) -> str:
        return digest(self.rows, list(self.columns.values()))


def old_hashes(query: Resolved | None) -> OldHashes | None:
    try:
        found = _Hasher(query.tables, {}, {}).query(query.tree) if query else None
    except (RecursionError, NotAQuery):
        return None
    return None if found and "*" in found.columns else found


@dataclass
class _Hasher:
    tables: Mapping[RelationName, Columns]
    ctes: dict[str, OldHashes]
    sources: dict[str, tuple[int, OldHashes]]
    """By alias, each with its position, which tells the two sides of a self-join apart."""

    def query(self, node: exp.Expr) -> OldHashes:
        inner = _Hasher(self.tables, dict(self.ctes), dict(self.sources))
        common = node.args.get("with_")
        for cte in common.expressions if common else ():
            found = inner.query(cte.this)
            # In a recursion, any column may come to feed any other.
            inner.ctes[cte.alias] = OldHashes(found.whole, found.columns) if common and common.recursive else found
        if isinstance(node, exp.Subquery):
            return inner.query(node.this)
        if isinstance(node, exp.SetOperation):
            return inner._set_operation(node)
        if isinstance(node, exp.Select):
            return inner._select(node)
        if isinstance(node, exp.Values):
            return OldHashes(self._hash(node))
        raise NotAQuery

    def _set_operation(self, node: exp.SetOperation) -> OldHashes:
        left, right = self.query(node.left), self.query(node.right)
        if len(left.columns) != len(right.columns):
            raise NotAQuery
        pairs = zip(left.columns.items(), right.columns.values(), strict=True)
        columns = {name: digest(first, second) for (name, first), second in pairs}
        compares = node.args.get("distinct") or not isinstance(node, exp.Union) or node.args.get("limit")
        sides = [side.whole if compares else side.rows for side in (left, right)]
        return OldHashes(digest(self._parts(node, ("this", "expression", "with_")), sides), columns)

    def _select(self, node: exp.Select) -> OldHashes:
        relations = [part.this for part in (node.args.get("from_"), *node.args.get("joins", ())) if part]
        inputs = []
        for position, relation in enumerate(relations):
            inputs.append(self._relation(relation))
            self.sources[relation.alias_or_name] = position, inputs[-1]
        columns = {entry.alias_or_name: self._value(entry) for entry in node.expressions}
        if len(columns) != len(node.expressions):
            # Two stars that could not be expanded, or one name twice: nothing can be told apart.
            return OldHashes(digest(self._parts(node, ())), {"*": ""})
        clauses = {key for key, value in node.args.items() if value and key not in _NOT_ABOUT_ROWS}
        deciding: list[object] = [self._hash(entry) for entry in node.expressions if entry.find(*_MAKES_ROWS)]
        group = node.args.get("group")
        if "*" in columns or {"distinct", "limit"} & clauses or (group and group.args.get("all")):
            deciding += [sorted(columns.values()), self._hash(node.args.get("order"))]
        if not group and any(map(aggregates, node.expressions)):
            deciding.append("one row")
        if clauses == {"from_"} and not deciding:
            return OldHashes(inputs[0].rows, columns)
        return OldHashes(digest(self._parts(node, _NOT_ABOUT_ROWS), deciding), columns)

    def _relation(self, node: exp.Expr) -> OldHashes:
        if isinstance(node, exp.Subquery) and isinstance(node.unnest(), exp.Query):
            return self.query(node)
        if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)) or node.args.get("joins"):
            return OldHashes(digest(self._parts(node, ())))
        if not node.db and node.name in self.ctes:
            return self.ctes[node.name]
        rows, columns = digest(self._parts(node, ("alias",))), self.tables.get(RelationName(node.db, node.name), {})
        return OldHashes(rows, {name: digest(rows, was) for name, was in columns.items()})

    def _value(self, node: exp.Expr) -> str:
        while isinstance(node, exp.Alias | exp.Paren):
            node = node.this
        if isinstance(node, exp.Column) and node.table in self.sources:
            position, source = self.sources[node.table]
            value = source.whole if node.is_star else source.columns.get(node.name) or digest(source.rows, node.name)
            return digest(position, value) if position else value
        return digest(self._parts(node, ()))

    def _hash(self, node: Any) -> str:
        if isinstance(node, list):
            return digest(list(map(self._hash, node)))
        if isinstance(node, exp.Identifier):
            return node.name
        if not isinstance(node, exp.Expr):
            return str(node)
        if isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this":
            return self._relation(node).rows
        return self.query(node).whole if isinstance(node, exp.Query) else self._value(node)

    def _parts(self, node: exp.Expr, leave_out: Sequence[str]) -> list[object]:
        args = sorted((key, value) for key, value in node.args.items() if key not in leave_out)
        return [node.key, *((key, self._hash(value)) for key, value in args if value not in (None, False, []))]

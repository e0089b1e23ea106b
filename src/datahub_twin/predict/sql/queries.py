"""Takes a whole query, with its CTEs, set operations and VALUES, and gives the `Rowset` of its result."""

from dataclasses import replace

from sqlglot import exp

from datahub_twin.predict.sql.branches import tells_apart, united
from datahub_twin.predict.sql.expressions import WRONG_TYPE, evaluate
from datahub_twin.predict.sql.flow import AMONG_OTHERS, MEMBERS, ROWS, SAME, VALUES, Harm, Vertex, turn
from datahub_twin.predict.sql.rowsets import Branches, Field, Rowset, Unsupported, Value, either, fields_named
from datahub_twin.predict.sql.scopes import QueryScope
from datahub_twin.predict.sql.selects import distinct, limited, select, sort_values

_MISALIGNED = turn((Harm.GONE,), Harm.ERROR)
_PADDED = SAME | turn((Harm.GONE, Harm.RENAMED), Harm.NULLED)
_NAMED_BY_THE_FIRST = SAME | turn((Harm.RENAMED,))


def query(node: exp.Expr, scope: QueryScope) -> Rowset:
    """Wire a query into the statement's graph. `scope` is the one around it."""
    if node.args.get("pivots"):
        raise Unsupported("PIVOT outside a FROM")
    if tables := node.args.get("with_"):
        for table in tables.expressions:
            scope = replace(scope, ctes={**scope.ctes, table.alias: _common_table(table, tables.recursive, scope)})
    if isinstance(node, exp.Select):
        return select(node, scope)
    if isinstance(node, exp.Values):
        result = _values(node, scope)
    elif isinstance(node, exp.SetOperation):
        result = _set_operation(node, scope)
    elif isinstance(node, exp.Subquery | exp.Paren):
        result = query(node.this, scope)
    else:
        raise Unsupported(node.key.upper())
    inner = scope.inner(result)
    return limited(node, result, sort_values(node, result, inner), inner)


def _common_table(table: exp.CTE, recursive: bool, scope: QueryScope) -> Rowset:
    body, names = table.this.unnest(), table.alias_column_names
    if recursive and isinstance(body, exp.Union) and any(t.name == table.alias for t in body.find_all(exp.Table)):
        if any(body.args.get(part) for part in ("with_", "by_name", "limit", "offset")):
            raise Unsupported("a recursive query with clauses of its own")
        first = _renamed(query(body.this, scope), names, scope)
        fields = tuple(Field(f.name, scope.statement.column(either([f.value]))) for f in first.fields)
        so_far = Rowset(fields, Vertex().take(first.rows, SAME))
        step = query(body.expression, replace(scope, ctes={**scope.ctes, table.alias: so_far}))
        so_far.rows.take(step.rows, SAME)
        for (_, values), field in zip(_aligned([so_far, step]), [*so_far.listed, *so_far.unlisted], strict=False):
            for value in values:
                field.value.vertex.take(value.vertex, AMONG_OTHERS, path=())
                scope.statement.fails_on(value, WRONG_TYPE | _MISALIGNED, "UNION")
        return distinct(so_far, "UNION") if body.args.get("distinct") else so_far
    return _renamed(query(table.this, scope), names, scope)


def _renamed(rowset: Rowset, names: list[str], scope: QueryScope) -> Rowset:
    for field in rowset.listed[: len(names)]:
        scope.statement.needs(field.value, "a list of column aliases")
    return rowset.named(None, names, scope.statement.new_ids) if names else rowset


def _values(node: exp.Values, scope: QueryScope) -> Rowset:
    rows = [[evaluate(item, scope) for item in row.expressions or [row]] for row in node.expressions]
    for value in (value for row in rows for value in row):
        scope.statement.fails_on(value, WRONG_TYPE, "VALUES")
    columns = (scope.statement.column(either(values)) for values in zip(*rows, strict=False))
    return Rowset(tuple(Field(f"column{n}", value) for n, value in enumerate(columns, 1)), Vertex())


def _set_operation(node: exp.SetOperation, scope: QueryScope) -> Rowset:
    clause = node.key.upper()
    branches = [query(branch, scope) for branch in _branches(node)]
    rows, fields = Vertex(), []
    by_name = bool(node.args.get("by_name"))
    columns = _by_name(branches) if by_name else _aligned(branches)
    labelled = isinstance(node, exp.Union) and not by_name and any(tells_apart(v) for name, v in columns if name)
    union = next(scope.statement.new_ids) if labelled else None
    for name, values in columns:
        value = _set_column(values, by_name, clause if name else None, union if name else None, scope)
        fields.append(Field(name, value))
        if not isinstance(node, exp.Union):
            rows.take(value.vertex, turn(VALUES, *MEMBERS), clause)
    for branch in branches:
        rows.take(branch.rows, SAME if isinstance(node, exp.Union) else SAME | turn(ROWS, *MEMBERS))
    split = None if union is None else Branches(union, rows, tuple(branch.rows for branch in branches), ())
    result = Rowset(tuple(fields), rows, branches=split)
    return distinct(result, clause) if node.args.get("distinct") else result


def _branches(node: exp.SetOperation) -> list[exp.Expr]:
    """The branches of a chain of like unions, which generated SQL makes too long to recurse into."""
    later = [node.expression]
    first = node.this
    while (
        isinstance(node, exp.Union)
        and isinstance(first, exp.Union)
        and all(first.args.get(name) == node.args.get(name) for name in ("distinct", "by_name"))
        and not any(first.args.get(name) for name in ("with_", "order", "limit", "offset"))
    ):
        later.append(first.expression)
        first = first.this
    return [first, *reversed(later)]


def _set_column(values: list[Value], by_name: bool, clause: str | None, union: int | None, scope: QueryScope) -> Value:
    """One column of a set operation. Its branches must agree in number and type, unless they change together."""
    origin = values[0].origin if len({value.origin for value in values}) == 1 else None
    together = origin is not None or all(value.rewritten for value in values)
    parts = []
    for index, value in enumerate(values):
        padded = by_name and not together
        if padded:
            rule = _PADDED
        elif index == 0:
            rule = SAME
        else:
            rule = _NAMED_BY_THE_FIRST
        parts.append(Vertex().take(value.vertex, rule, path=()))
        if clause and not together:
            scope.statement.fails_on(value, WRONG_TYPE if padded else WRONG_TYPE | _MISALIGNED, clause)
    split = united(union or 0, parts, [value.label for value in values])
    return scope.statement.column(split.whole)._replace(origin=origin, branches=None if union is None else split)


def _aligned(branches: list[Rowset]) -> list[tuple[str | None, list[Value]]]:
    """Each column of a set operation, matched by position: its name, and its value in each branch."""
    listed = [branch.listed for branch in branches]
    if len({len(fields) for fields in listed}) > 1 or not listed[0]:
        raise Unsupported("a set operation over columns that are unknown")
    columns = [(fields[0].name, [field.value for field in fields]) for fields in zip(*listed, strict=True)]
    return columns + _unlisted(branches)


def _by_name(branches: list[Rowset]) -> list[tuple[str | None, list[Value]]]:
    """As `_aligned`, for UNION BY NAME."""
    fields = [field for branch in branches for field in branch.listed]
    names = dict.fromkeys(field.name for field in fields)
    columns = [(name, [field.value for field in fields_named(name or "", fields)]) for name in names]
    return columns + _unlisted(branches)


def _unlisted(branches: list[Rowset]) -> list[tuple[str | None, list[Value]]]:
    values = [field.value for branch in branches for field in branch.unlisted]
    return [(None, values)] if values else []

"""Takes an expression, and gives the `Value` that harm to the columns in it reaches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlglot import exp

from datahub_twin.column_types import NUMBERS, TIMES, Family, family_of
from datahub_twin.predict.sql import functions
from datahub_twin.predict.sql.branches import label
from datahub_twin.predict.sql.flow import (
    COUNTS,
    MEMBERS,
    OTHER_VALUES,
    ROWS,
    SAME,
    TYPES,
    VALUES,
    Harm,
    Rule,
    Vertex,
    keep,
    turn,
)
from datahub_twin.predict.sql.rowsets import VARIES, Numbering, Rowset, UniqueKey, Unsupported, Value
from datahub_twin.predict.sql.scopes import QueryScope

ANY_VALUE = turn(VALUES, Harm.ALTERED)
SORTED_BY = turn((*VALUES, Harm.RETYPED), Harm.ALTERED)
WRONG_TYPE = turn((Harm.RETYPED,), Harm.ERROR)
_STRICT = turn(OTHER_VALUES, Harm.ALTERED) | keep(Harm.NULLED)
_WIDENS = keep(Harm.WIDENED)
_CAST = keep(*VALUES, Harm.EMPTIED)
_STAYS_UNREADABLE = keep(Harm.UNREADABLE)
_ANYTHING = turn((*VALUES, *TYPES, *ROWS, Harm.REORDERED), Harm.ALTERED)
_READS_BACK = {
    Family.DATE: TIMES,
    Family.TIMESTAMP: TIMES,
    Family.DECIMAL: frozenset({Family.INTEGER, Family.DECIMAL}),
    Family.FLOAT: NUMBERS,
}
"""By the type of a cast, the families that it reads as well from their text."""


def evaluate(node: exp.Expr, scope: QueryScope) -> Value:
    """Wire an expression into the statement's graph."""
    while isinstance(node, exp.Paren | exp.Alias | exp.Ordered | exp.Where | exp.IgnoreNulls | exp.RespectNulls):
        node = node.this
    if isinstance(node, exp.Column):
        return _column(node, scope)
    if text := label(node):
        return scope.statement.value(Vertex(), frozenset())._replace(label=text)
    if isinstance(node, exp.Cast) and not node.args.get("format"):
        return _cast(node, scope)
    if isinstance(node, exp.Exists):
        rows = scope.statement.query(node.this, scope).rows
        return scope.statement.value(Vertex().take(rows, turn(MEMBERS, Harm.ALTERED), "EXISTS"), VARIES)
    if isinstance(node, exp.Query | exp.Values):
        return _subquery(node, scope)
    if isinstance(node, exp.Window):
        return _window(node, scope)
    if isinstance(node, exp.Columns):
        raise Unsupported("COLUMNS(...)")
    if extraction := functions.extraction(node):
        return _part(evaluate(extraction[0], scope), extraction[1], scope)
    # In a grouped query, a function that is not known may be somebody's own aggregate.
    if scope.groups is not None and (functions.is_aggregate(node) or isinstance(node, exp.Anonymous)):
        return _aggregate(node, scope, scope.groups)
    return _operation(node, scope)


def whole_row(values: Iterable[Value], scope: QueryScope) -> Value:
    """A row taken as one value, as in `to_jsonb(orders)`: any harm to a column alters it."""
    vertex = Vertex()
    for value in values:
        vertex.take(value.vertex, _ANYTHING)
    return scope.statement.value(vertex, VARIES)


def _column(node: exp.Column, scope: QueryScope) -> Value:
    if node.is_star or (not node.table and scope.is_row(node.name)):
        return whole_row((field.value for field in scope.fields_of(node.table or node.name)), scope)
    if not node.table and node.name in scope.aliases and not scope.lists(node.name):
        others = {name: alias for name, alias in scope.aliases.items() if name != node.name}
        return evaluate(scope.aliases[node.name], replace(scope, aliases=others))
    value, path = scope.lookup([part.name for part in node.parts])
    if path:
        value = scope.part(scope.statement.needs(value, scope.clause), path)
    return scope.statement.needs(value, scope.clause)._replace(rewritten=False)


def _part(document: Value, keys: list[str], scope: QueryScope) -> Value:
    scope.statement.fails_on(document, WRONG_TYPE, scope.clause)
    return scope.part(document, keys)


def _cast(node: exp.Cast, scope: QueryScope) -> Value:
    value = evaluate(node.this, scope)
    # This is only a spelling that `family_of` knows. The type was parsed in the warehouse's own dialect.
    family = family_of(node.to.sql(dialect="postgres"))
    rule = _CAST | _STAYS_UNREADABLE if family is Family.TEXT else _CAST
    vertex = Vertex().take(value.vertex, rule, path=() if family is Family.JSON else None)
    if family is Family.TEXT:
        # Values that differ print differently, unless the type cuts them short.
        cast = scope.statement.value(vertex, value.reads)
        if node.to.expressions or value.picks_one:
            return cast
        return cast._replace(id=value.id, hashes=value.hashes)
    scope.statement.error.take(value.vertex, WRONG_TYPE, scope.clause, restores=_READS_BACK.get(family, (family,)))
    # A CASE around a cast is how people keep bad text from it.
    if not isinstance(node, exp.TryCast) and not node.find_ancestor(exp.Case, exp.If):
        scope.statement.fails_on(value, turn((Harm.UNREADABLE,), Harm.ERROR), "a cast")
    return scope.statement.value(vertex, value.reads)


def _operation(node: exp.Expr, scope: QueryScope) -> Value:
    rule: dict[Harm, tuple[Harm, ...]] = dict(_STRICT if isinstance(node, functions.STRICT) else ANY_VALUE)
    tolerant = isinstance(node, (*functions.TAKES_ANY_TYPE, exp.Is))
    if isinstance(node, functions.RETURNS_ITS_ARGUMENT):
        rule[Harm.RETYPED] = (Harm.RETYPED, Harm.ALTERED)
        tolerant = True
    if not isinstance(node, (*functions.TAKES_ANY_TYPE, exp.Predicate)):
        rule |= _WIDENS
    if isinstance(node, functions.STRICT) and not isinstance(node, exp.Predicate | exp.Connector):
        rule |= keep(Harm.EMPTIED)
    if isinstance(node, functions.KEEPS_TEXT):
        rule |= _STAYS_UNREADABLE
    vertex = Vertex()
    reads = VARIES if isinstance(node, functions.VOLATILE) else frozenset()
    values = []
    for argument, sorts in _arguments(node):
        if isinstance(argument, exp.Star) and not isinstance(node, exp.Count):
            value = whole_row((field.value for field in scope.rowset.fields), scope)
        else:
            value = evaluate(argument, scope)
        values.append(value)
        vertex.take(value.vertex, SORTED_BY if sorts else rule, "an aggregate's ORDER BY" if sorts else None)
        if not (tolerant or sorts):
            scope.statement.fails_on(value, WRONG_TYPE, scope.clause)
        reads |= value.reads
    if isinstance(node, exp.EQ) and node.expression.is_int and _numbers_rows(values[0], scope):
        numbering = values[0].numbering if node.expression.name == "1" else None
        return Value(vertex, values[0].id, reads, picks_one=True, numbering=numbering)
    hashes = reads if isinstance(node, functions.MAKES_A_KEY) else None
    return scope.statement.value(vertex, reads)._replace(hashes=hashes)


def _numbers_rows(value: Value, scope: QueryScope) -> bool:
    return any(value.id in key.ids for key in (*scope.numberings, *scope.rowset.keys))


def _arguments(node: exp.Expr, sorts: bool = False) -> Iterator[tuple[exp.Expr, bool]]:
    """A node's operands, each with whether it only orders the others. Long chains such as `a + b + c` are flattened."""
    chained = isinstance(node, exp.Connector | exp.Add | exp.DPipe)
    for child in node.flatten(unnest=False) if chained else node.iter_expressions():
        if isinstance(child, exp.Order | exp.Distinct):
            yield from _arguments(child, sorts)
        elif isinstance(child, exp.Ordered):
            yield child.this, True
        elif functions.is_computed_unit(child):
            yield exp.column(child.name), sorts
        elif not isinstance(child, exp.Identifier | exp.DataType | exp.Var | exp.TableAlias):
            yield child, sorts


def _aggregate(node: exp.Expr, scope: QueryScope, rows: Vertex) -> Value:
    if isinstance(node, exp.Filter | exp.WithinGroup):
        vertex = Vertex().take(_aggregate(node.this, scope, rows).vertex, SAME)
        modifier = node.expression
        for operand in modifier.expressions if isinstance(modifier, exp.Order) else [modifier]:
            value = evaluate(operand, scope)
            vertex.take(value.vertex, ANY_VALUE | _WIDENS, "FILTER" if isinstance(node, exp.Filter) else None)
            scope.statement.fails_on(value, WRONG_TYPE, scope.clause)
        return scope.statement.value(vertex, VARIES)
    harms: list[Harm] = [*MEMBERS]
    if not functions.ignores_repeats(node):
        harms += COUNTS
    if not functions.ignores_order(node):
        harms.append(Harm.REORDERED)
    # An unknown function may be no aggregate at all, and have one among its arguments.
    vertex = _operation(node, scope).vertex.take(rows, turn(harms, Harm.ALTERED), "an aggregate")
    return scope.statement.value(vertex, VARIES)


def _window(node: exp.Window, scope: QueryScope) -> Value:
    partitions: list[exp.Expr] = []
    orders: list[exp.Expr] = []
    bounds: list[exp.Expr] = []
    named = dict(scope.windows)
    spec: exp.Window | None = node
    while spec is not None:
        partitions += spec.args.get("partition_by") or []
        orders += spec.args["order"].expressions if spec.args.get("order") else []
        bounds += spec.args["spec"].iter_expressions() if spec.args.get("spec") else []
        spec = named.pop(spec.alias, None)

    function = node.this
    while isinstance(function, exp.IgnoreNulls | exp.RespectNulls):
        function = function.this
    rows = Vertex().take(scope.rowset.rows, keep(*ROWS) if orders else SAME, "a window")
    vertex = Vertex().take(_aggregate(function, scope, rows).vertex, SAME)
    for bound in bounds:
        vertex.take(evaluate(bound, scope).vertex, SORTED_BY, "a window's frame")
    if orders or node.args.get("spec"):
        vertex.take(rows, turn(ROWS, Harm.ALTERED))
    layout = Vertex()
    parts = [evaluate(part, scope.within("PARTITION BY")) for part in partitions]
    for part in parts:
        layout.take(part.vertex, ANY_VALUE, "PARTITION BY")
    for order in orders:
        layout.take(evaluate(order, scope.within("a window's ORDER BY")).vertex, SORTED_BY, "a window's ORDER BY")
    value = scope.statement.value(vertex.take(layout, SAME), VARIES)
    if not isinstance(function, exp.RowNumber):
        return value
    scope.numberings.append(UniqueKey(frozenset({value.id, *(part.id for part in parts if part.reads)}), True))
    first = Vertex().take(layout, SAME).take(rows, turn((*MEMBERS, Harm.REORDERED), Harm.ALTERED))
    return value._replace(numbering=Numbering(scope.rowset.rows, first))


def _subquery(node: exp.Expr, scope: QueryScope) -> Value:
    result: Rowset = scope.statement.query(node, scope)
    holder = node.parent
    while isinstance(holder, exp.Paren | exp.Subquery):
        holder = holder.parent
    as_set = isinstance(holder, exp.Any | exp.All) or (isinstance(holder, exp.In) and holder.this is not node)
    rows: Rule = turn(MEMBERS if as_set else (*ROWS, Harm.REORDERED), Harm.ALTERED)
    vertex = Vertex().take(result.rows, rows, "a subquery")
    for field in result.fields:
        vertex.take(field.value.vertex, ANY_VALUE | keep(*TYPES), "a subquery")
        scope.statement.needs(field.value, "a subquery")
    return scope.statement.value(vertex, VARIES)

"""Takes a query, and gives its `Rowset`. Its filters and joins are noted on the way."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from datahub_twin.names import RelationName
from datahub_twin.rows.learn.comparisons import compare, is_true
from datahub_twin.rows.learn.conversions import cast, inside
from datahub_twin.rows.learn.expressions import evaluate, with_guards
from datahub_twin.rows.learn.scopes import Rowset, Scope
from datahub_twin.rows.learn.values import Value, either, single
from datahub_twin.rows.model import Slot
from datahub_twin.runners.value_types import ValueKind, type_of

_NUMBERING = (exp.RowNumber, exp.Rank, exp.DenseRank)


def query(node: exp.Expr, scope: Scope) -> Rowset:
    for table in node.args["with_"].expressions if node.args.get("with_") else ():
        body, inner = table.this.unnest(), replace(scope, cte=table.alias)
        if isinstance(body, exp.Union) and any(t.name == table.alias for t in body.expression.find_all(exp.Table)):
            start = query(body.this, inner).renamed(table.alias_column_names)
            inner = replace(inner, ctes={**scope.ctes, table.alias.casefold(): start})
        result = query(table.this, inner).renamed(table.alias_column_names)
        scope = replace(scope, ctes={**scope.ctes, table.alias.casefold(): result})
    if isinstance(node, exp.Select):
        return _select(node, scope)
    if isinstance(node, exp.SetOperation):
        return _set_operation(node, scope)
    if isinstance(node, exp.Values):
        rows = [[evaluate(item, scope) for item in row.expressions or [row]] for row in node.expressions]
        return Rowset(tuple((f"column{n}", either(values)) for n, values in enumerate(zip(*rows, strict=False), 1)))
    if isinstance(node, exp.Subquery | exp.Paren):
        return query(node.this, scope)
    return Rowset(rest=single(None, *(_source(table, scope).whole() for table in node.find_all(exp.Table))))


def _set_operation(node: exp.SetOperation, scope: Scope) -> Rowset:
    # A long chain is walked in a loop, since generated SQL makes it too deep to recurse into.
    first, later = node.this, [node.expression]
    while isinstance(first, exp.Union) and not first.args.get("with_"):
        first, later = first.this, [first.expression, *later]
    branches = [query(branch, scope) for branch in (first, *later)]
    columns: dict[object, tuple[str, list[Value]]] = {}
    for branch in branches:
        for position, (name, value) in enumerate(branch.columns):
            columns.setdefault(name if node.args.get("by_name") else position, (name, []))[1].append(value)
    if not isinstance(node, exp.Union):
        for _, values in columns.values():
            compare(scope.learnt, values[0], "=", values[-1])
    is_open = any(branch.rest for branch in branches)
    rest = [single(None, *(branch.whole() for branch in branches))] if is_open else []
    return Rowset(
        tuple((name, either([*values, *rest])) for name, values in columns.values()),
        next(iter(rest), None),
        frozenset(name for branch in branches for name in branch.relations),
        frozenset(name for branch in branches for name in branch.unmerged if not node.args.get("distinct")),
    )


def _select(node: exp.Select, scope: Scope) -> Rowset:
    scope, joined_on = scope.inner(), list[tuple[Slot, ...]]()
    if start := node.args.get("from_"):
        scope = _joined(start.this, None, scope, joined_on)
    for join in (*(node.args.get("joins") or ()), *(node.args.get("laterals") or ())):
        scope = _joined(join.this, join, scope, joined_on) if isinstance(join, exp.Join) else _add(join, scope)
    if where := node.args.get("where"):
        scope = with_guards(where.this, scope)
    columns, rest = list[tuple[str, Value]](), None
    for item in node.expressions:
        if item.is_star:
            starred = _star(item, scope)
            columns, rest = [*columns, *starred.columns], starred.rest or rest
        else:
            columns.append((item.output_name.casefold(), evaluate(item, scope)))
            scope = replace(scope, aliases={**scope.aliases, columns[-1][0]: columns[-1][1]})
            if item.find(exp.Columns):
                rest = single(None, *(source.whole() for _, source in scope.sources))
    for clause in filter(None, map(node.args.get, ("where", "having", "qualify"))):
        _filter(clause, scope)
    for key in node.args["group"].expressions if node.args.get("group") else ():
        is_position = key.is_int and 0 < int(key.name) <= len(columns)
        value = columns[int(key.name) - 1][1] if is_position else evaluate(key, scope)
        if len(scope.relations) == 1:
            scope.learnt.repeated.update(origin.slot for origin in value.origins)
    merges = any(map(node.args.get, ("group", "distinct", "qualify")))
    merges = merges or any(item.find(*_NUMBERING) for item in node.expressions)
    if merges:
        return Rowset(tuple(columns), rest, scope.relations)
    unmerged = frozenset(name for _, source in scope.sources for name in source.unmerged)
    joined_on += [key for _, source in scope.sources for key in source.joined_on]
    return Rowset(tuple(columns), rest, scope.relations, unmerged, tuple(dict.fromkeys(joined_on)))


def _filter(node: exp.Expr, scope: Scope) -> None:
    value = evaluate(node, scope)
    scope.note(is_true(scope.learnt, value), value, filters=True)


def _star(item: exp.Expr, scope: Scope) -> Rowset:
    qualifier, star = (item.table.casefold(), item.this) if isinstance(item, exp.Column) else ("", item)
    sources = [source for alias, source in scope.sources if qualifier in ("", alias)]
    if not sources or not isinstance(star, exp.Star):
        return Rowset(rest=single(None, *(source.whole() for _, source in scope.sources)))
    left_out = {column.name.casefold() for column in star.args.get("except_") or ()}
    replaced = {new.alias.casefold(): evaluate(new, scope) for new in star.args.get("replace") or ()}
    renamed = {new.this.name.casefold(): new.alias.casefold() for new in star.args.get("rename") or ()}
    columns = tuple(
        (renamed.get(name, name), replaced.get(name) or scope.guarded(value))
        for source in sources
        for name, value in source.columns
        if name not in left_out
    )
    rests = [source.rest for source in sources if source.rest]
    return Rowset(columns, either(rests) if rests else None)


def _joined(node: exp.Expr, join: exp.Join | None, scope: Scope, joined_on: list[tuple[Slot, ...]]) -> Scope:
    """The scope with one more source, and with any that are joined to that in brackets."""
    is_bracket = isinstance(node, exp.Subquery) and not node.alias and not isinstance(node.unnest(), exp.Query)
    before = scope
    scope = _joined(node.this, None, scope, joined_on) if is_bracket else _add(node, scope)
    for inner in node.args.get("joins") or ():
        scope = _joined(inner.this, inner, scope, joined_on)
    if join is None:
        return scope
    alias, right = scope.sources[-1]
    if on := join.args.get("on"):
        _filter(on, with_guards(on, scope))
    pairs = []
    for left_value, right_value in _join_keys(join, before, scope):
        scope.note(compare(scope.learnt, left_value, "=", right_value), left_value.reading(right_value), filters=True)
        if len(left_value.origins) == len(right_value.origins) == 1:
            pairs.append((left_value.origins[0].slot, right_value.origins[0].slot))
    keys: dict[RelationName, list[Slot]] = defaultdict(list)
    for _, slot in pairs:
        keys[slot.relation].append(slot)
    if on and on.find(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between):
        # A range picks one among several rows of a key.
        keys.clear()
    joined_on += [tuple(slots) for relation, slots in keys.items() if len(keys) == 1 and relation in right.unmerged]
    if join.side in ("LEFT", "FULL"):
        padded = right.mapped(lambda value: _padded(value, tuple(pairs)))
        return replace(scope, sources=(*scope.sources[:-1], (alias, padded)))
    return scope


def _padded(value: Value, pairs: tuple[tuple[Slot, Slot], ...]) -> Value:
    return value.with_origins(lambda origin: replace(origin, padded_by=(*(origin.padded_by or ()), *pairs)[:8]))


def _join_keys(join: exp.Join, before: Scope, scope: Scope) -> Iterator[tuple[Value, Value]]:
    """The pairs of columns that a join says are equal, that of the newly joined source second."""
    alias, right = scope.sources[-1]
    names = [name.name.casefold() for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = [name for name, _ in right.columns if any(source.column(name) for _, source in before.sources)]
    for name in names:
        yield before.find([name])[0], right.column(name) or right.rest or Value()

    def is_right(side: exp.Expr) -> bool:
        return any(
            column.table.casefold() == alias if column.table else right.column(column.name.casefold())
            for column in side.find_all(exp.Column)
        )

    on = join.args.get("on")
    guarded = with_guards(on, scope) if on else scope
    for equal in on.find_all(exp.EQ) if on and not on.find(exp.Or, exp.Query, exp.Case) else ():
        left_side, right_side = sorted((equal.this, equal.expression), key=is_right)
        if is_right(right_side) and not is_right(left_side):
            yield evaluate(left_side, guarded), evaluate(right_side, guarded)


def _add(node: exp.Expr, scope: Scope) -> Scope:
    source = _source(node, scope)
    if node.args.get("pivots"):
        source = Rowset(source.columns, source.whole(), source.relations)
        for listed in (found for pivot in node.args["pivots"] for found in pivot.find_all(exp.In)):
            _filter(listed, replace(scope, sources=(("", source),)))
    return replace(scope, sources=(*scope.sources, (node.alias_or_name.casefold(), source)))


def _source(node: exp.Expr, scope: Scope) -> Rowset:
    body = node.this if isinstance(node, exp.Lateral | exp.TableFromRows) else node
    if isinstance(body, exp.Query | exp.Values):
        return query(body, scope).renamed(node.alias_column_names)
    if isinstance(body, exp.Table) and isinstance(body.this, exp.Identifier):
        cte = None if body.db else scope.ctes.get(body.name.casefold())
        return (cte or scope.table(body)).renamed(node.alias_column_names)
    return _table_function(node, body.this if isinstance(body, exp.Table) else body, scope)


def _table_function(node: exp.Expr, function: exp.Expr | None, scope: Scope) -> Rowset:
    """Each of its columns is taken for the function's value, unless the column has a type and so names a key."""
    value = evaluate(function, scope) if function else Value()
    alias = node.args.get("alias")
    columns = []
    for column in alias.columns if alias else ():
        if isinstance(column, exp.ColumnDef) and column.kind:
            key = cast(inside(value, [column.name], scope), type_of(column.kind).kind, scope)
            columns.append((column.name.casefold(), key))
        else:
            columns.append((column.name.casefold(), value))
    # The fields of an array's structs can be named as if they were columns.
    types = (scope.learnt.sources.type_of(origin.slot) for origin in value.origins)
    names = dict.fromkeys(name for each in types if each.kind is ValueKind.STRUCT for name, _ in each.fields)
    fields = [(name.casefold(), inside(value, [name], scope)) for name in names]
    return Rowset((*(columns or [(node.alias.casefold(), value)]), *fields), value)

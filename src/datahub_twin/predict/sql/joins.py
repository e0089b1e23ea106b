"""Takes a FROM clause with its tables, subqueries, table functions and joins, and gives their `Rowset`."""

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from datahub_twin.predict.sql.conditions import FILTERS, Condition
from datahub_twin.predict.sql.expressions import ANY_VALUE, WRONG_TYPE, evaluate
from datahub_twin.predict.sql.flow import MEMBERS, OTHER_VALUES, SAME, VALUES, Harm, Vertex, keep, turn
from datahub_twin.predict.sql.pivots import pivoted
from datahub_twin.predict.sql.rowsets import Field, Rowset, UniqueKey, Unsupported, WholeAsset, either, fields_named
from datahub_twin.predict.sql.scopes import QueryScope

EXPANDS = turn(VALUES, *MEMBERS)
_MATCHES = turn((Harm.LOST,), Harm.NULLED) | turn((Harm.GAINED,), Harm.ALTERED)


def joined(first: exp.Expr, joins: Iterable[exp.Expr], scope: QueryScope) -> Rowset:
    """The rows of a FROM and its joins. `scope` is the one around the query."""
    return _with_joins(_source(first, scope), joins, scope)


def _with_joins(left: Rowset, joins: Iterable[exp.Expr], scope: QueryScope) -> Rowset:
    for join in joins:
        node = join if isinstance(join, exp.Join) else exp.Join(this=join.copy())
        left = _join(left, _source(node.this, scope.inner(left)), node, scope)
    return left


def _source(node: exp.Expr, scope: QueryScope) -> Rowset:
    rowset = _entry(node, scope)
    for pivot in node.args.get("pivots") or ():
        rowset = pivoted(rowset, pivot, scope)
    # sqlglot hangs joins in parentheses, as stored views often have them, on their first table.
    return _with_joins(rowset, node.args.get("joins") or (), scope)


def _entry(node: exp.Expr, scope: QueryScope) -> Rowset:
    """A table, a subquery or a table function, under its alias."""
    inner = node.this if isinstance(node, exp.Subquery | exp.Lateral | exp.Table) else node
    alias = node.args.get("alias")
    name = node.alias or None
    columns = [column.name for column in alias.columns] if alias else []
    if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
        rowset = (None if node.db else scope.ctes.get(node.name)) or scope.statement.table(node)
        name = name or node.name
    elif isinstance(node, exp.Subquery) and any(node.args.get(part) for part in ("with_", "order", "limit", "offset")):
        rowset = scope.statement.query(node, scope)
    elif isinstance(inner, exp.Table | exp.Subquery) and (not alias or not inner.alias):
        rowset = _source(inner, scope)
        if not alias:
            return rowset
    elif isinstance(inner, exp.Query | exp.Values):
        rowset = scope.statement.query(inner, scope)
    else:
        rowset = _function(node.args.get("rows_from") or [inner], scope)
        name = name or (inner.name if isinstance(inner, exp.Anonymous) else "")
    for field in rowset.listed[: len(columns)]:
        scope.statement.needs(field.value, "a list of column aliases")
    return rowset.named(name, columns, scope.statement.new_ids)


def _function(calls: Iterable[exp.Expr], scope: QueryScope) -> Rowset:
    """A function that returns rows, such as `unnest`. Any name may be one of its columns."""
    vertex, rows = Vertex(), Vertex()
    for call in calls:
        arguments = evaluate(call, scope.within("FROM")).vertex
        vertex.take(arguments, ANY_VALUE | keep(Harm.WIDENED), "a table function")
        rows.take(arguments, EXPANDS, "a table function")
    return Rowset((Field(None, scope.statement.column(vertex)),), rows)


def _join(left: Rowset, right: Rowset, node: exp.Join, scope: QueryScope) -> Rowset:
    side, kind = node.side, node.kind
    if node.method not in ("", "NATURAL"):
        raise Unsupported(f"{node.method} JOIN")
    if isinstance(node.this, exp.Lateral) and (
        node.this.args.get("outer") or node.this.args.get("cross_apply") is False
    ):
        side = "LEFT"
    if isinstance(node.this, exp.Lateral):
        right = replace(right, fields=tuple(f._replace(value=f.value._replace(determined_by=())) for f in right.fields))
    clause = f"{side} JOIN".strip()
    both = scope.inner(Rowset(left.fields + right.fields, Vertex())).within(clause)
    condition = Condition()
    if on := node.args.get("on"):
        condition.require(on, both)
    shared = _shared_names(left, right, node)
    for name in shared:
        one, other = (both.pick(name, [f for f in r.fields if not f.hidden]) for r in (left, right))
        condition.equate(scope.statement.needs(one, clause), scope.statement.needs(other, clause), both)

    if kind in ("SEMI", "ANTI"):
        rows = Vertex().take(left.rows, SAME).take(right.rows, turn(MEMBERS, *MEMBERS), clause)
        return replace(left, rows=rows.take(condition.vertex, turn(VALUES, *MEMBERS)))
    to_right = right.key_within(condition.pinned(right))
    # A lateral subquery's keys hold only among the rows that it makes for one row.
    to_left = None if isinstance(node.this, exp.Lateral) else left.key_within(condition.pinned(left))
    keys = [UniqueKey(a.ids | b.ids, a.enforced and b.enforced) for a in left.keys for b in right.keys]
    for own, other_key in ((left, to_right), (right, to_left)):
        if other_key and side != "FULL":
            keys += [UniqueKey(key.ids, key.enforced and other_key.enforced) for key in own.keys]

    rows = Vertex()
    if side == "LEFT":
        right = _optional(right, to_right, condition, rows.take(left.rows, SAME), clause)
    elif side == "RIGHT":
        left = _optional(left, to_left, condition, rows.take(right.rows, SAME), clause)
    elif side == "FULL":
        for source in (left.rows, right.rows):
            rows.take(source, SAME | turn(MEMBERS, *MEMBERS), clause)
        rows.take(condition.vertex, turn(VALUES, *MEMBERS))
        left, right, keys = _nullable(left, Vertex()), _nullable(right, Vertex()), []
    else:
        rows.take(left.rows, SAME).take(right.rows, SAME, clause).take(condition.vertex, FILTERS)
        for one, other in condition.equal:
            keys += [k._replace(ids=k.ids - {one.id} | {other.id}) for k in keys if one.id in k.ids]
    whole_asset = WholeAsset(rows, left.full_copies) if side == "LEFT" else None
    return Rowset(_merged(left, right, shared, side, both), rows, whole_asset=whole_asset).with_keys(keys)


def _optional(rowset: Rowset, key: UniqueKey | None, condition: Condition, rows: Vertex, clause: str) -> Rowset:
    """The side of an outer join that may be missing. It removes no row, and repeats none while `key` holds."""
    matches = Vertex().take(rowset.rows, _MATCHES, clause).take(condition.vertex, SAME)
    rows.take(rowset.rows, keep(Harm.DUPLICATED), clause)
    if key is None or not key.enforced:
        rows.take(rowset.rows, turn((Harm.GAINED, Harm.REPEATED), Harm.REPEATED), clause)
    if key is None:
        rows.take(rowset.rows, keep(Harm.THINNED), clause)
        rows.take(matches, turn(OTHER_VALUES, Harm.REPEATED) | turn((Harm.NULLED,), Harm.THINNED))
    else:
        collides = {} if key.enforced else turn(OTHER_VALUES, Harm.REPEATED)
        for field in rowset.fields:
            if field.value.id in key.ids:
                rows.take(field.value.vertex, collides | turn((Harm.OVERWRITTEN,), Harm.DUPLICATED), clause)
    return _nullable(rowset, matches)


def _nullable(rowset: Rowset, matches: Vertex) -> Rowset:
    """The side of an outer join whose columns are null where nothing matches, so that harm to `matches` harms each."""
    fields = []
    for field in rowset.fields:
        vertex = Vertex().take(field.value.vertex, SAME, path=()).take(matches, SAME)
        # The one row of a rowset is the same everywhere only until some rows miss it.
        keys = tuple(key for key in field.value.determined_by if key.ids)
        value = field.value._replace(vertex=vertex, reads=frozenset({field.value.id}), determined_by=keys)
        fields.append(field._replace(value=value))
    return replace(rowset, fields=tuple(fields))


def _shared_names(left: Rowset, right: Rowset, node: exp.Join) -> list[str]:
    if node.method != "NATURAL":
        return [column.name for column in node.args.get("using") or ()]
    if not (left.listed and right.listed):
        raise Unsupported("NATURAL JOIN of a table whose columns are unknown")
    return [f.name for f in left.fields if f.name and not f.hidden and fields_named(f.name, right.fields)]


def _merged(left: Rowset, right: Rowset, shared: list[str], side: str, scope: QueryScope) -> tuple[Field, ...]:
    """The columns of a join: those of USING once and first, then the others."""
    fields = left.fields + right.fields
    merged = []
    for name in shared:
        one, other = (scope.pick(name, [f for f in r.fields if not f.hidden]) for r in (left, right))
        if side == "FULL":
            one = scope.statement.column(either((one, other)))
            scope.statement.fails_on(one, WRONG_TYPE, scope.clause)
        merged.append(Field(name, other if side == "RIGHT" else one))
        namesakes = {field.name for field in fields_named(name, left.fields) + fields_named(name, right.fields)}
        fields = tuple(field._replace(hidden=True) if field.name in namesakes else field for field in fields)
    return (*merged, *fields)

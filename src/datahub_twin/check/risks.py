"""Whether new SQL is known to run, given that the old SQL did. Each reason why it is not is a `Problem`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.schema import MappingSchema

from datahub_twin.check.model import Doubt, Problem
from datahub_twin.check.operations import CLAUSES, are_alike, family, fits_its_types, takes_any_value
from datahub_twin.check.outline import Query, aggregates
from datahub_twin.check.spellings import doubtful_spellings
from datahub_twin.column_types import Family, family_of
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed

_NEED_A_WINDOW = (exp.RowNumber, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue)


def annotate(query: Query, types_of: Callable[[RelationName], Mapping[str, str]]) -> None:
    """Give the expressions in its tree their types, as far as those follow from the tables'."""
    resolved = query.resolved
    schema: dict[str, Any] = {}
    for name, columns in resolved.tables.items():
        native = types_of(resolved.names[name])
        types = {column: parsed_type(native.get(was, ""), resolved.dialect) for column, was in columns.items()}
        schema.setdefault(name.schema, {})[name.table] = types
    with suppress(SqlglotError, RecursionError):
        known = MappingSchema(schema, dialect=resolved.dialect, normalize=False)
        annotate_types(resolved.tree, schema=known, dialect=resolved.dialect)


def type_of(query: Query | None, column: str) -> exp.DataType | None:
    """Of one of an annotated query's columns."""
    entries = query.resolved.tree.selects if query and isinstance(query.resolved.tree, exp.Query) else ()
    return next((entry.type for entry in entries if entry.alias_or_name == column), None)


def keeps_its_type(before: Query, after: Query, column: str) -> bool:
    """Whether a column of both annotated queries is known to stay in its family of types."""
    was, now = (family_of(kind.sql()) if (kind := type_of(q, column)) else Family.OTHER for q in (before, after))
    return was is now and was is not Family.OTHER


def parsed_type(native: str, dialect: str) -> exp.DataType:
    try:
        return exp.DataType.build(native or "unknown", dialect=dialect)
    except (SqlglotError, ValueError):
        return exp.DataType.build("unknown")


def risks(before: Query | None, after: Query, exists: Callable[[RelationName], bool]) -> Iterator[Problem]:
    """Both are annotated. `before` is None for a new model."""
    named = {column.name for column in before.resolved.tree.find_all(exp.Column)} if before else set()
    unknown = after.unknown.keys() - (before.unknown if before else ())
    if lost := sorted(name for name in unknown & named if after.unknown[name]):
        yield Problem(f"it names {listed(lost)}, which is now in none of its inputs, or in several")
    elif unknown:
        yield Problem(f"it names {listed(sorted(unknown))}, which no input is known to have", Doubt.BUILD)
    old_flaws = Counter(_flaws(before, exists) if before else ())
    yield from (Problem(flaw, Doubt.BUILD) for flaw in Counter(_flaws(after, exists)) - old_flaws)
    yield from _new_operations(before, after)


def _new_operations(before: Query | None, after: Query) -> Iterator[Problem]:
    known = set(before.hashes.values()) if before else set()
    signatures = set(map(_signature, before.resolved.tree.walk())) - {None} if before else set()
    has_same_rows = before is not None and before.outline.rows == after.outline.rows
    for node in after.resolved.tree.walk():
        if isinstance(node, exp.SetOperation):
            for pair in zip(node.left.selects, node.right.selects, strict=False):
                is_new = any(after.hashes.get(id(entry)) not in known for entry in pair)
                if is_new and not are_alike(entry.unalias() for entry in pair):
                    yield Problem(f"its union may mix types in {pair[0].alias_or_name}", Doubt.BUILD)
        if isinstance(node, CLAUSES):
            continue
        what = _name_of(node)
        is_new = id(node) in after.hashes and after.hashes[id(node)] not in known
        if is_new and not fits_its_types(node) and _signature(node) not in signatures:
            yield Problem(f"its new {what} is not known to fit its operands' types", Doubt.BUILD)
        # A condition around it, or a filter, may have kept from it the values that it fails on.
        is_guarded_alike = has_same_rows and _outermost_hash(node, after) in (*known, None)
        if not is_guarded_alike and not takes_any_value(node):
            yield Problem(f"its {what} may fail on some value", Doubt.VALUES)


def _outermost_hash(node: exp.Expr, query: Query) -> str | None:
    while node.parent and id(node.parent) in query.hashes and not isinstance(node.parent, exp.Query):
        node = node.parent
    return query.hashes.get(id(node))


def _name_of(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def _signature(node: exp.Expr) -> tuple[object, ...] | None:
    """An operation and the types of its operands; None unless all of them are known."""
    parts: list[object] = [_name_of(node)]
    for operand in node.iter_expressions():
        if isinstance(operand, exp.Var | exp.DataType | exp.Interval | exp.Null) or operand.is_string:
            parts.append(operand.sql())
        elif family(operand) is Family.OTHER:
            return None
        else:
            parts.append(family(operand))
    return tuple(parts)


def _flaws(query: Query, exists: Callable[[RelationName], bool]) -> Iterator[str]:
    """What a warehouse may refuse, although sqlglot reads it."""
    resolved = query.resolved
    yield from (f"it uses the alias {name} as if it were a column" for name in sorted(resolved.reused_aliases))
    yield from doubtful_spellings(resolved.sql, resolved.dialect)
    tables = {
        RelationName(t.db, t.name) for t in resolved.tree.find_all(exp.Table) if isinstance(t.this, exp.Identifier)
    }
    ctes = {cte.alias for cte in resolved.tree.find_all(exp.CTE)}
    for name in sorted(tables):
        if not (exists(resolved.names[name]) if name.schema else name.table in ctes):
            yield f"it reads {str(name).lstrip('.')}, which is not known to exist"
    for select in resolved.tree.find_all(exp.Select):
        yield from (f"it neither groups by {name} nor aggregates it" for name in _ungrouped(select))
        yield from _misplaced(select)
        where, group, joins = select.args.get("where"), select.args.get("group"), select.args.get("joins") or ()
        conditions = list(filter(None, (where and where.this, *(join.args.get("on") for join in joins))))
        for part in filter(None, (*conditions, group)):
            if any(found.parent_select is select for found in part.find_all(exp.AggFunc, exp.Window)):
                yield "it filters or groups by an aggregate"
        if any(family(condition) is not Family.BOOLEAN for condition in conditions):
            yield "one of its conditions is not known to be true or false"
        if any(join.side and not (join.args.get("on") or join.args.get("using") or join.method) for join in joins):
            yield "one of its joins has no condition"


def _ungrouped(select: exp.Select) -> Iterator[str]:
    group = select.args.get("group")
    if (group and group.args.get("all")) or not (group or any(map(aggregates, select.expressions))):
        return
    keys = set(group.walk(prune=lambda node: not isinstance(node, exp.Group | exp.Paren))) if group else set()

    def is_settled(node: exp.Expr) -> bool:
        is_aggregate = isinstance(node, exp.AggFunc | exp.Filter) and not isinstance(node.parent, exp.Window)
        return is_aggregate or node in keys or isinstance(node, exp.Query)

    for part in filter(None, (*select.expressions, select.args.get("having"), select.args.get("order"))):
        for node in part.walk(prune=is_settled):
            if isinstance(node, exp.Column) and node.table and node not in keys:
                yield node.name


def _misplaced(select: exp.Select) -> Iterator[str]:
    for call in (call for call in select.find_all(exp.Func) if call.parent_select is select):
        around = call.find_ancestor(exp.AggFunc, exp.Select)
        if isinstance(call, _NEED_A_WINDOW) and not _has_window(call):
            yield f"its {call.key} has no window"
        elif isinstance(call, exp.AggFunc) and isinstance(around, exp.AggFunc) and not _has_window(around):
            yield "it has an aggregate within another"
    distinct, order = select.args.get("distinct"), select.args.get("order")
    if distinct and order:
        keys, selected = [key.this for key in order.expressions], [entry.unalias() for entry in select.expressions]
        if on := distinct.args.get("on"):
            if set(keys[: len(on.expressions)]) - set(on.expressions):
                yield "it is not ordered by what it is distinct on"
        elif any(key not in selected and any(c.table for c in key.find_all(exp.Column)) for key in keys):
            yield "it is distinct, and ordered by what it does not select"


def _has_window(call: exp.Expr) -> bool:
    while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
        call = call.parent
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"

"""PIVOT and UNPIVOT, written out as the grouping and the union that they stand for."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, SNOWFLAKE
from datahub_twin.runners.emulated.translation.coercion import alike, united_type
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Query, Scope, only, selecting
from datahub_twin.runners.emulated.translation.sources import Item, of_query
from datahub_twin.runners.emulated.translation.values import Value, compose, text

_NAMING = ("columns", "identify_pivot_strings", "prefixed_pivot_columns", "pivot_column_naming")


def pivoted(item: Item, pivot: exp.Expr, scope: Scope) -> Item:
    only(pivot, "expressions", "fields", "unpivot", "include_nulls", "default_on_null", "alias", *_NAMING)
    if len(pivot.args["fields"]) != 1:
        raise Untranslatable("PIVOT with several FOR clauses")
    within = replace(scope, sources=(*scope.sources, item.source), columns=item.source.columns)
    query = (_unpivot if pivot.args.get("unpivot") else _pivot)(item, pivot, within)
    result = of_query(query, pivot.args.get("alias"), scope)
    return replace(result, source=replace(result.source, name=result.source.name or item.source.name))


def _pivot(item: Item, pivot: exp.Expr, scope: Scope) -> Query:
    choice = pivot.args["fields"][0]
    if not choice.expressions or any(isinstance(value, exp.PivotAny | exp.Query) for value in choice.expressions):
        raise Untranslatable("a PIVOT whose columns depend on the rows")
    read = [name for part in (choice.this, *pivot.expressions) for name in part.find_all(exp.Column)]
    columns = _others(scope, [name.this for name in read])
    keys = ", ".join(column.value.sql for column in columns)
    for value in choice.expressions:
        pairs = zip(_parts(choice.this), _parts(_bare(value)), strict=False)
        condition = exp.and_(*(exp.NullSafeEQ(this=a.copy(), expression=b.copy()) for a, b in pairs))
        for aggregate in pivot.expressions:
            result = scope.value(_filtered(_bare(aggregate), condition))
            if default := pivot.args.get("default_on_null"):
                result = compose("coalesce({0}, {1})", *alike(scope, [result, scope.value(default)], "PIVOT"))
            columns.append(Column(_name(value, aggregate, len(pivot.expressions), scope), result))
    return selecting(columns, f"from {item.sql}" + (f" group by {keys}" if keys else ""))


def _filtered(aggregate: exp.Expr, condition: exp.Expr) -> exp.Expr:
    return exp.Filter(this=aggregate.copy(), expression=exp.Where(this=condition.copy()))


def _name(value: exp.Expr, aggregate: exp.Expr, aggregates: int, scope: Scope) -> str:
    suffix = scope.name_of(aggregate.args["alias"]) if aggregate.alias else ""
    if value.alias:
        name = scope.name_of(value.args["alias"])
    elif scope.dialect is SNOWFLAKE:
        name = value.sql("snowflake")
    else:
        name = scope.name_of(exp.to_identifier(value.name or value.sql().replace("-", "minus_"), quoted=False))
    if scope.dialect is BIGQUERY:
        return f"{suffix}_{name}" if suffix or name[:1].isdigit() else name
    return f"{name}_{suffix}" if suffix and (aggregates > 1 or scope.dialect is not DATABRICKS) else name


def _unpivot(item: Item, pivot: exp.Expr, scope: Scope) -> Query:
    choice = pivot.args["fields"][0]
    groups = [_parts(_bare(entry)) for entry in choice.expressions]
    names = [scope.name_of(_identifier(name)) for name in _parts(pivot.expressions[0])]
    if {len(group) for group in groups} != {len(names)}:
        raise Rejected("UNPIVOT lists another number of columns than it makes", "42601")
    labels = [_label(entry, group, scope) for entry, group in zip(choice.expressions, groups, strict=True)]
    by_place = [alike(scope, [scope.value(part) for part in same], "UNPIVOT") for same in zip(*groups, strict=True)]
    places = ", ".join(f"({place})" for place in range(len(groups)))
    label = Column(scope.name_of(_identifier(choice.this)), _picked(labels))
    values = [Column(name, _picked(same)) for name, same in zip(names, by_place, strict=True)]
    rest = f"from {item.sql} cross join (values {places}) as unpivoted(place)"
    if not pivot.args.get("include_nulls"):
        rest += f" where {' or '.join(f'{column.value.sql} is not null' for column in values)}"
    others = _others(scope, [_identifier(part) for group in groups for part in group])
    return selecting([*others, *values, label] if scope.dialect is BIGQUERY else [*others, label, *values], rest)


def _label(entry: exp.Expr, group: Sequence[exp.Expr], scope: Scope) -> Value:
    alias = entry.args.get("alias")
    if isinstance(alias, exp.Literal):
        return scope.value(alias)
    return text(scope.name_of(alias) if alias else "_".join(scope.name_of(_identifier(part)) for part in group))


def _picked(values: Sequence[Value]) -> Value:
    whens = " ".join(f"when {place} then {value.sql}" for place, value in enumerate(values))
    return Value(f"(case unpivoted.place {whens} end)", united_type(values))


def _others(scope: Scope, used: Sequence[exp.Expr]) -> list[Column]:
    keys = {scope.key(scope.name_of(name)) for name in used}
    return [column for column in scope.columns if scope.key(column.name) not in keys]


def _bare(node: exp.Expr) -> exp.Expr:
    return node.this if isinstance(node, exp.Alias) else node


def _parts(node: exp.Expr) -> list[exp.Expr]:
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node.unnest()]


def _identifier(node: exp.Expr) -> exp.Expr:
    return node.this if isinstance(node, exp.Column) else node

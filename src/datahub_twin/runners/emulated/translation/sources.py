"""One thing in a FROM clause: a table, a subquery, or the elements of an array."""

from dataclasses import dataclass, replace

from sqlglot import exp

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.dialects import BIGQUERY, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation import paths
from datahub_twin.runners.emulated.translation.results import MissingRelation, Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Output, Query, Scope, Source, only, selecting
from datahub_twin.runners.emulated.translation.table_functions import elements, generated_rows, members
from datahub_twin.runners.emulated.translation.values import Kind, Value, compose, spelt

_PLACE = {"table_catalog": "varchar", "table_schema": "varchar", "table_name": "varchar"}
INFORMATION_SCHEMA = {
    "schemata": {"catalog_name": "varchar", "schema_name": "varchar"},
    "tables": {**_PLACE, "table_type": "varchar"},
    "columns": {**_PLACE, "column_name": "varchar", "ordinal_position": "bigint", "data_type": "varchar"},
}
"""The views that a translation may read, with their columns. Whoever runs it supplies their rows."""

_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog")
_PSEUDO_COLUMNS = {
    "_TABLE_SUFFIX": "strftime(current_date, '%Y%m%d')",
    "_PARTITIONTIME": "cast(current_date as timestamptz)",
    "_PARTITIONDATE": "current_date",
}


@dataclass(frozen=True)
class Item:
    sql: str
    source: Source
    is_lateral: bool = False


def item_of(node: exp.Expr, scope: Scope) -> Item:
    alias = node.args.get("alias")
    if (isinstance(node, exp.Table) and not isinstance(node.this, exp.Func)) or _is_named_by_text(node):
        return _table(node, scope)
    if isinstance(node, exp.Subquery | exp.Values):
        # Its siblings are out of its reach, but not the queries around them.
        apart = replace(scope, sources=(), columns=())
        if isinstance(node.this, exp.Table):
            item = _table(node.this, scope)
            return replace(item, source=replace(item.source, name=scope.name_of(alias.this) if alias else ""))
        return of_query(apart.query(node), alias, scope)
    if isinstance(node, exp.Unnest):
        only(node, "expressions", "alias", "offset", "explode_array", "joins", "pivots")
        if len(node.expressions) != 1:
            raise Untranslatable("UNNEST of several arrays")
        names = [*alias.columns, alias.this] if alias else [None]
        array = node.expressions[0]
        return _unnested(scope.value(array), names[0], node.args.get("offset") or None, scope)
    if isinstance(node, exp.AtIndex | exp.Pivot):
        return _navigated(node, scope)
    if isinstance(node, exp.Lateral | exp.TableFromRows | exp.Table):
        inner = node.this.this if isinstance(node.this, exp.TableFromRows) else node.this
        if isinstance(inner, exp.Subquery):
            rows, alias = scope.query(inner), alias or inner.args.get("alias")
        else:
            rows = generated_rows(inner, scope, outer=bool(node.args.get("outer")))
        return replace(of_query(rows, alias, scope), is_lateral=True)
    raise Untranslatable(f"{node.key.upper()} in a FROM clause")


def of_query(query: Query, alias: exp.Expr | None, scope: Scope) -> Item:
    name = scope.name_of(alias.this) if alias and alias.this else ""
    query = renamed(query, alias, scope)
    return _item(f"({query.sql})", query, name, scope)


def renamed(query: Query, alias: exp.Expr | None, scope: Scope) -> Query:
    """A query whose first columns have the names that an alias such as `t(a, b)` gives them."""
    names = [scope.name_of(name) for name in alias.args.get("columns") or ()] if alias else []
    if len(names) > len(query.outputs):
        raise Rejected("an alias names more columns than its query has", "42P10")
    outputs = (output._replace(name=name) for output, name in zip(query.outputs, names, strict=False))
    return replace(query, outputs=(*outputs, *query.outputs[len(names) :]))


def name_parts(table: exp.Expr, scope: Scope) -> tuple[str, ...]:
    """The parts of a relation's name, as the warehouse stores them."""
    if _is_named_by_text(table):
        table = exp.to_table(table.this.name, dialect=scope.dialect.sqlglot)
    if not isinstance(table, exp.Table) or not all(isinstance(part, exp.Identifier) for part in table.parts):
        raise Untranslatable(f"reading from {table.sql(scope.dialect.sqlglot)}")
    return tuple(scope.dialect.stored(part.name, quoted=bool(part.args.get("quoted"))) for part in table.parts)


def stored_table(parts: tuple[str, ...], scope: Scope) -> Query:
    """A relation's columns, with its quoted name in place of a query."""
    name = ".".join(parts)
    columns = scope.context.columns_of(parts) or _system_view(name, scope)
    if not columns:
        if any(word in name.lower().split(".") for word in _SYSTEM_SCHEMAS):
            raise Untranslatable(f"the system view {name}")
        raise MissingRelation(parts)
    return Query(quoted(*parts), tuple(Output(name, name, spelt(type)) for name, type in columns))


def _system_view(name: str, scope: Scope) -> tuple[tuple[str, str], ...]:
    *before, view = name.lower().split(".")
    columns = INFORMATION_SCHEMA.get(view, {}) if before[-1:] == ["information_schema"] else {}
    return tuple((scope.dialect.stored(column, quoted=False), type) for column, type in columns.items())


def _is_named_by_text(node: exp.Expr) -> bool:
    return isinstance(node.this, exp.DynamicIdentifier) and node.this.this.is_string


def _table(node: exp.Expr, scope: Scope) -> Item:
    # A sample may hold every row, and the past of generated rows is their present.
    only(node, "this", "db", "catalog", "alias", "joins", "pivots", "hints", "sample", "when", "version")
    parts, alias = name_parts(node, scope), node.args.get("alias")
    cte = scope.ctes.get(scope.key(parts[0])) if len(parts) == 1 else None
    if not cte and len(parts) > 1 and isinstance(node, exp.Table) and (array := _array_named(node, scope)):
        return _unnested(array, alias.this if alias else node.parts[-1], None, scope)
    query = renamed(cte() if cte else stored_table(parts, scope), alias, scope)
    item = _item(query.sql, query, scope.name_of(alias.this) if alias and alias.this else parts[-1], scope)
    return _with_pseudo_columns(item, node, scope) if scope.dialect is BIGQUERY and not cte else item


def _array_named(table: exp.Table, scope: Scope) -> Value | None:
    """BigQuery and Redshift let `t.items` stand for its elements, where `t` is a source of an outer query."""
    level: Scope | None = scope
    while level and scope.dialect in (BIGQUERY, REDSHIFT):
        if level.source(scope.name_of(table.parts[0])) and not scope.context.columns_of(name_parts(table, scope)):
            return paths.named(scope, table.parts)
        level = level.outer
    return None


def _with_pseudo_columns(item: Item, table: exp.Expr, scope: Scope) -> Item:
    """A table may hold them as columns. If it does not, all its rows are today's."""
    hidden = [column for column in item.source.columns if column.name.upper() in _PSEUDO_COLUMNS]
    columns = tuple(column for column in item.source.columns if column not in hidden)
    asked = {name.name.upper() for name in (table.parent_select or table).find_all(exp.Column)}
    for name in sorted((asked & _PSEUDO_COLUMNS.keys()) - {column.name.upper() for column in hidden}):
        is_taken = any(scope.matching(name, source.hidden) for source in scope.sources)
        if (name == "_TABLE_SUFFIX") == table.name.endswith("*") and not is_taken:
            scope.context.stand_ins.add(name)
            hidden.append(Column(name, compose(_PSEUDO_COLUMNS[name])))
    return replace(item, source=replace(item.source, columns=columns, hidden=tuple(hidden)))


def _item(sql: str, query: Query, name: str, scope: Scope) -> Item:
    alias = scope.new_alias(name)
    columns = tuple(output.read_from(alias) for output in query.outputs)
    source = _of_values(name, columns[0].value, scope) if query.is_one_value else Source(name, columns)
    return Item(f"{sql} as {alias}", replace(source, alias=alias))


def _of_values(name: str, value: Value, scope: Scope) -> Source:
    columns = paths.fields(scope, value) if value.kind is Kind.STRUCT else (Column(name or "f0_", value),)
    return Source(name, columns, whole=value)


def _unnested(array: Value, name: exp.Expr | None, offset: exp.Expr | None, scope: Scope) -> Item:
    return _beside(elements(scope, array), name, offset, scope)


def _navigated(node: exp.Expr, scope: Scope) -> Item:
    """Redshift's `t.items AS item AT place`, and `UNPIVOT t.object AS value AT key`."""
    inner = node.this if isinstance(node, exp.Pivot) else node
    inner, position = (inner.this, inner.expression) if isinstance(inner, exp.AtIndex) else (inner, None)
    if not isinstance(inner, exp.Alias) or scope.dialect is SNOWFLAKE:
        raise Untranslatable(f"{node.key.upper()} in a FROM clause")
    rows = (members if isinstance(node, exp.Pivot) else elements)(scope, scope.value(inner.this))
    return _beside(rows, inner.args["alias"], position, scope)


def _beside(rows: Query, name: exp.Expr | None, position: exp.Expr | None, scope: Scope) -> Item:
    """Rows of a value and its position, as a source of values."""
    own = scope.name_of(name) if name else ""
    alias = scope.new_alias(own)
    value, place = (output.read_from(alias) for output in rows.outputs)
    source = _of_values(own, value.value, scope)
    if position:
        source = replace(source, columns=(*source.columns, Column(scope.name_of(position), place.value)))
    else:
        rows = selecting([rows.outputs[0].read_from("e")], f"from ({rows.sql}) as e")
    return Item(f"({rows.sql}) as {alias}", replace(source, alias=alias), is_lateral=True)

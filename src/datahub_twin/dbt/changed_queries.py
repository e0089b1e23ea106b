"""Rewrites a macro's query, so that the source answers it as if some columns were gone, renamed or retyped.

Without `note`, `select * from orders` is sent as `select * from (select id, amt from orders) as orders`.
"""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.names import RelationName, matching
from datahub_twin.project.rendering import CannotRender, ColumnChange
from datahub_twin.sql_parsing import parse_one

Changes = Sequence[tuple[RelationName, ColumnChange]]
ColumnsOf = Callable[[exp.Table], Sequence[str]]
_LISTS_NO_COLUMN = ("tables", "schemata")
"""The views of `information_schema` that no change of a column shows in."""
_SYSTEM = re.compile(r"information_schema|account_usage|pg_\w+|duckdb_\w+|pragma_\w+|svv_\w+", re.IGNORECASE)


def as_if_changed(sql: str, changes: Changes, dialect: str, columns_of: ColumnsOf) -> str:
    """Return `sql` itself if the changes cannot show in its answer. Raises `CannotRender` where that is unknown."""
    names_a_relation = any(_has_word(sql, relation.table) for relation, _ in changes)
    if not names_a_relation and not _SYSTEM.search(sql):
        return sql
    try:
        query = parse_one(sql, dialect)
    except SqlglotError:
        query = None
    if not isinstance(query, exp.Query):
        raise CannotRender("a macro runs a statement that is not understood")
    tables = [table for table in query.find_all(exp.Table) if not _is_cte(table, query)]
    if any(_hides_columns(table, names_a_relation) for table in tables):
        raise CannotRender("a macro reads the warehouse's own catalog")
    stand_ins = []
    for table in tables:
        own = [change for relation, change in changes if _means(table, relation)]
        if any(_could_read(query, sql, change.column) for change in own):
            stand_ins.append((table, _changed_table(columns_of(_bare(table)), own, dialect)))
        elif _is_information_schema(table) and table.name.casefold() == "columns":
            stand_ins.append((table, _changed_listing(columns_of(_bare(table)), changes)))
    for table, select in stand_ins:
        alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
        table.replace(exp.Subquery(this=select.from_(_bare(table)), alias=alias, joins=table.args.get("joins")))
    return query.sql(dialect=dialect) if stand_ins else sql


def _changed_table(columns: Sequence[str], changes: Sequence[ColumnChange], dialect: str) -> exp.Select:
    by_name = {name: change for change in changes for name in matching(change.column, columns)}
    entries = []
    for name in columns:
        change, value = by_name.get(name), exp.column(name, quoted=True)
        if change is None:
            entries.append(value.as_(name, quoted=True))
        elif change.new_type:
            entries.append(exp.cast(value, change.new_type, dialect=dialect).as_(name, quoted=True))
        elif change.new_name:
            entries.append(value.as_(change.new_name, quoted=True))
    return exp.select(*entries)


def _changed_listing(columns: Sequence[str], changes: Changes) -> exp.Select:
    """The select list and the filter that stand for `information_schema.columns`."""
    values: dict[str, exp.Expr] = {name: exp.column(name, quoted=True) for name in columns}
    gone = []
    for relation, change in changes:
        parts = {"table_schema": relation.schema, "table_name": relation.table, "column_name": change.column}
        if relation.database:
            parts["table_catalog"] = relation.database
        its_row = exp.and_(*(exp.Lower(this=exp.column(part)).eq(name.lower()) for part, name in parts.items()))
        if change.is_gone:
            gone.append(exp.not_(its_row))
        written = {"column_name": change.new_name, "data_type": change.new_type, "udt_name": change.new_type}
        for name in columns:
            if text := written.get(name.casefold()):
                values[name] = exp.case().when(its_row, exp.Literal.string(text)).else_(values[name])
    select = exp.select(*(exp.alias_(value, name, quoted=True) for name, value in values.items()))
    return select.where(*gone) if gone else select


def _could_read(query: exp.Query, sql: str, column: str) -> bool:
    """Whether a query names the column, or takes columns without naming them."""
    rows = {node.name.casefold() for node in query.find_all(exp.Table, exp.TableAlias)}
    return (
        _has_word(sql, column)
        or _has_word(sql, "natural")
        or any(not isinstance(node.parent, exp.Count) for node in query.find_all(exp.Star, exp.Columns))
        or any(node.name.casefold() in rows for node in query.find_all(exp.Column))
    )


def _hides_columns(table: exp.Table, names_a_relation: bool) -> bool:
    """Whether it may tell of a relation's columns in a way that cannot be rewritten."""
    if _is_information_schema(table):
        return table.name.casefold() not in ("columns", *_LISTS_NO_COLUMN)
    if isinstance(table.this, exp.Func):
        return names_a_relation or bool(_SYSTEM.match(table.this.sql()))
    return bool(_SYSTEM.fullmatch(table.db or table.name))


def _is_information_schema(table: exp.Table) -> bool:
    return table.db.casefold() == "information_schema"


def _is_cte(table: exp.Table, query: exp.Query) -> bool:
    return not table.db and any(cte.alias.casefold() == table.name.casefold() for cte in query.find_all(exp.CTE))


def _means(table: exp.Table, relation: RelationName) -> bool:
    pairs = ((table.name, relation.table), (table.db, relation.schema), (table.catalog, relation.database))
    return bool(table.name) and all(not (one and other) or one.casefold() == other.casefold() for one, other in pairs)


def _bare(table: exp.Table) -> exp.Table:
    return exp.Table(**{part: table.args[part].copy() for part in ("this", "db", "catalog") if table.args.get(part)})


def _has_word(sql: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", sql, re.IGNORECASE))

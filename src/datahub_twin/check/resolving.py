"""Parsing a query, and finding which table each of its columns comes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema
from sqlglot.tokenizer_core import Token, TokenType

from datahub_twin.names import RelationName
from datahub_twin.sql_parsing import parse_one

Columns = Mapping[str, str]
"""A table's columns in their order, each with the name that it had before the change."""
NameOf = Callable[[str, str, str], RelationName]
"""Names a table by its database, schema and table as the SQL has them."""


@dataclass(frozen=True)
class Resolved:
    sql: str
    dialect: str
    tree: exp.Expr
    """With its stars expanded and its columns qualified, as far as the tables' columns are known."""
    tables: Mapping[RelationName, Columns]
    """Those whose columns are known, by their names in `tree`."""
    names: Mapping[RelationName, RelationName]
    """For each name in `tree` that has a schema, the warehouse's."""
    reused_aliases: frozenset[str]
    """The aliases that a filter or another column refers to, which not every warehouse allows."""


def _plain_name(_database: str, schema: str, table: str) -> RelationName:
    return RelationName(schema, table)


def resolve(
    sql: str, dialect: str, columns_of: Callable[[RelationName], Columns], name_of: NameOf = _plain_name
) -> Resolved | None:
    """None for SQL that sqlglot cannot read."""
    tables: dict[RelationName, Columns] = {}
    names: dict[RelationName, RelationName] = {}
    schema: dict[str, Any] = {}
    try:
        tree = normalize_identifiers(parse_one(sql, dialect), dialect=dialect)
        for table in tree.find_all(exp.Table):
            name = name_of(table.catalog, table.db, table.name)
            table.set("catalog", None)
            if name.database:
                # sqlglot wants all tables at one depth, so another database becomes part of the schema's name.
                table.set("db", exp.to_identifier(f"{name.database}.{name.schema}", quoted=True))
            if table.db:
                names[RelationName(table.db, table.name)] = name
            if table.db and (columns := columns_of(name)):
                tables[RelationName(table.db, table.name)] = columns
                schema.setdefault(table.db, {})[table.name] = dict.fromkeys(columns, "unknown")
        like_aliases = list(filter(_may_mean_an_alias, tree.find_all(exp.Column)))
        known = MappingSchema(schema, dialect=dialect, normalize=False)
        tree = qualify(
            tree, dialect=dialect, schema=known, validate_qualify_columns=False, allow_partial_qualification=True
        )
    except (SqlglotError, RecursionError):
        return None
    # Qualifying puts the aliased expression in the place of such a column.
    reused = frozenset(column.name for column in like_aliases if column.parent is None)
    return Resolved(sql, dialect, tree, tables, names, reused)


def _may_mean_an_alias(column: exp.Column) -> bool:
    select = column.find_ancestor(exp.Select, exp.Group, exp.Distinct)
    if column.table or not isinstance(select, exp.Select):
        return False
    return any(isinstance(entry, exp.Alias) and entry.alias == column.name for entry in select.expressions)


def tokens_of(sql: str, dialect: str) -> list[Token] | None:
    try:
        return sqlglot.tokenize(sql, dialect=dialect)
    except SqlglotError:
        return None


def without_layout(sql: str, dialect: str) -> list[object]:
    """What is left of SQL without its spaces and comments. It need not parse."""
    tokens = tokens_of(sql, dialect)
    if tokens is None:
        return [sql]
    # A hint is written like a comment, and has a token of its own.
    return [
        (t.token_type.name, sql[t.start : t.end + 1], t.token_type is TokenType.HINT and t.comments) for t in tokens
    ]

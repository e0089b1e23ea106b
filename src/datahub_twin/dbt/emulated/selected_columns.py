"""The columns of the table that stands in for a model which cannot be built."""

from collections.abc import Mapping
from contextlib import suppress

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

from datahub_twin.names import RelationName
from datahub_twin.runners.emulation import Columns
from datahub_twin.runners.protocol import Relation
from datahub_twin.sql_parsing import parse_one


def selected_columns(sql: str, dialect: str, relations: Mapping[RelationName, Relation], own: str) -> Columns:
    """What a query selects, with an empty type where that is not known. Nothing unless all the names are known."""
    try:
        query = parse_one(sql, dialect)
    except (SqlglotError, RecursionError):
        return ()
    if not isinstance(query, exp.Query):
        return ()
    schema, named = MappingSchema(dialect=dialect), {table.name.lower() for table in query.find_all(exp.Table)}
    with suppress(SqlglotError, ValueError, RecursionError):
        for name, relation in relations.items():
            if name.table.lower() in named:
                table = exp.table_(name.table, name.schema, name.database or own, quoted=True)
                schema.add_table(table, {column.name: column.type for column in relation.columns})
        qualified = qualify(query.copy(), dialect=dialect, catalog=own, schema=schema, validate_qualify_columns=False)
        query = annotate_types(qualified, schema=schema, dialect=dialect)
    if query.is_star or not all(each.output_name for each in query.selects):
        return ()
    return tuple({each.output_name: _type_of(each, dialect) for each in query.selects}.items())


def _type_of(selected: exp.Expr, dialect: str) -> str:
    kind = selected.type
    if not kind or any(part.is_type("unknown", "null") for part in kind.find_all(exp.DataType)):
        return ""
    return kind.sql(dialect)

"""Translating a warehouse's SQL into DuckDB's, so that each result depends on what it would there.

sqlglot parses. Twin then finds each name itself, by the warehouse's rules, and writes DuckDB's SQL from the inside out,
with the type of each expression at hand. A part of the tree that nothing here handles is never passed over.
"""

import duckdb

from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.runners.emulated.translation.expressions import value_of
from datahub_twin.runners.emulated.translation.parsing import statement
from datahub_twin.runners.emulated.translation.queries import query_of
from datahub_twin.runners.emulated.translation.results import (
    ColumnsOf,
    MissingRelation,
    Rejected,
    Translation,
    Untranslatable,
)
from datahub_twin.runners.emulated.translation.scopes import Context, Scope
from datahub_twin.runners.emulated.translation.selects import starred
from datahub_twin.runners.emulated.translation.sources import INFORMATION_SCHEMA
from datahub_twin.runners.emulated.translation.statements import translated
from datahub_twin.runners.emulated.translation.types import duckdb_type, native_type
from datahub_twin.runners.emulated.translation.values import NoEquivalent

__all__ = [
    "INFORMATION_SCHEMA",
    "ColumnsOf",
    "MissingRelation",
    "Rejected",
    "Translation",
    "Untranslatable",
    "duckdb_type",
    "native_type",
    "prepare",
    "translate",
]


def translate(sql: str, dialect: Dialect, columns_of: ColumnsOf) -> Translation:
    """Translate one statement: a query, `CREATE`, `ALTER`, `DROP`, `INSERT`, `UPDATE`, `DELETE` or `MERGE`.

    It raises `Untranslatable` for what Twin cannot do, and `Rejected` for what the warehouse would not. The result
    rests on nothing but the arguments and the answers of `columns_of`, so it can be kept for as long as those hold.
    """
    inputs: dict[tuple[str, ...], tuple[tuple[str, str], ...]] = {}

    def columns(parts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        if parts not in inputs:
            inputs[parts] = tuple(dict(columns_of(parts) or ()).items())
        return inputs[parts]

    context = Context(dialect, columns, value_of, query_of, starred)
    try:
        tree, left_out = statement(sql, dialect)
        result = translated(tree, Scope(context))
    except RecursionError:
        raise Untranslatable("SQL that is nested this deeply") from None
    except NoEquivalent:
        raise Untranslatable("values of such types together") from None
    if lost := sorted(left_out & {name.lower() for each in inputs.values() for name, _ in each}):
        raise Untranslatable(f"the call that has {lost[0]} as an argument")
    return Translation(result, tuple(sorted(context.stand_ins)), tuple(sorted(context.uncertain)))


def prepare(connection: duckdb.DuckDBPyConnection) -> None:
    """Set a connection up to run translations. Call it on each new one, before its settings are locked."""
    connection.execute("set TimeZone = 'UTC'")

"""The `information_schema` of an emulated warehouse, as far as macros use it to find relations and columns."""

from collections.abc import Iterator

from datahub_twin.runners.duckdb.text import literal, quoted
from datahub_twin.runners.emulated.catalog import EmulatedCatalog
from datahub_twin.runners.emulated.places import DATABASE, dotted_names, part_text
from datahub_twin.runners.emulated.translation import INFORMATION_SCHEMA
from datahub_twin.runners.protocol import RelationKind

_NAME = "information_schema"


def with_information_schema(sql: str, catalog: EmulatedCatalog, own: str) -> str:
    """Return DuckDB's SQL with the rows of each such view in place of its name."""
    if _NAME not in sql.lower():
        return sql
    for name in reversed(list(dotted_names(sql))):
        # BigQuery's `INFORMATION_SCHEMA.TABLES` is parsed as one part.
        *scope, schema, view = ".".join(map(part_text, name)).lower().split(".")
        if schema == _NAME and view in INFORMATION_SCHEMA:
            scope = [part for part in scope if part != DATABASE and not part.startswith("region-")]
            rows = dict.fromkeys(_rows(view, scope, catalog, own))
            sql = sql[: name[0].start] + _query(INFORMATION_SCHEMA[view], list(rows)) + sql[name[-1].end :]
    return sql


def _rows(view: str, scope: list[str], catalog: EmulatedCatalog, own: str) -> Iterator[tuple[str, ...]]:
    """`scope` is what stands before the view's name: nothing, a database, or in BigQuery a dataset too."""
    for name, kind in catalog.kinds().items():
        database = name.database or own
        folded = [database.lower(), name.schema.lower()]
        if scope not in (folded, folded[:1]) and (name.database or scope not in ([], folded[1:])):
            continue
        if view == "schemata":
            yield database, name.schema
        elif view == "tables":
            yield database, name.schema, name.table, "VIEW" if kind is RelationKind.VIEW else "BASE TABLE"
        else:
            for place, column in enumerate(catalog.columns(name), 1):
                yield database, name.schema, name.table, column.name, str(place), column.type


def _query(columns: dict[str, str], rows: list[tuple[str, ...]]) -> str:
    values = ", ".join(f"[{', '.join(map(literal, row))}]" for row in rows)
    typed = (f"r[{place}]::{kind} as {quoted(name)}" for place, (name, kind) in enumerate(columns.items(), 1))
    return f"(select {', '.join(typed)} from (select unnest([{values}]::varchar[][]) as r))"

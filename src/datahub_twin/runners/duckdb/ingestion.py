"""DataHub's generic SQL source over a DuckDB file, for which DataHub has no source of its own.

DuckDB's SQLAlchemy dialect fails on every table that has a key, so the source's questions are answered from here.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.source.sql.sql_common import SQLAlchemySource
from datahub.ingestion.source.sql.sql_config import SQLCommonConfig
from pydantic import BaseModel, Field
from sqlalchemy import types

from datahub_twin.column_types import Family, family_of
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.system_catalog import STORED, SystemCatalog
from datahub_twin.runners.file_sources import with_tables

_TYPES: dict[Family, Any] = {
    Family.INTEGER: types.Integer(),
    Family.DECIMAL: types.Numeric(),
    Family.FLOAT: types.Float(),
    Family.TEXT: types.String(),
    Family.BOOLEAN: types.Boolean(),
    Family.DATE: types.Date(),
    Family.TIMESTAMP: types.DateTime(),
    Family.JSON: types.JSON(),
    Family.ARRAY: types.ARRAY(types.String()),
    Family.OTHER: types.NullType(),
}
_COMMENTS = f"""
select database_name, schema_name, table_name, null, comment from duckdb_tables() where {STORED}
union all select database_name, schema_name, view_name, null, comment from duckdb_views() where {STORED}
union all select database_name, schema_name, table_name, column_name, comment from duckdb_columns() where {STORED}
"""
_KEYS = f"""
select database_name, schema_name, table_name, constraint_column_names from duckdb_constraints()
where {STORED} and constraint_type = 'PRIMARY KEY'
"""


class FileSource(BaseModel):
    name: RelationName
    location: str
    columns: dict[str, str]


class DuckdbSourceConfig(SQLCommonConfig):
    path: Path
    attach: dict[str, Path] = Field(default_factory=dict, description="Further DuckDB files, by their aliases.")
    file_sources: list[FileSource] = Field(default_factory=list, description="Files to list as tables.")
    platform: str = "duckdb"

    def get_sql_alchemy_url(self) -> str:
        return f"duckdb:///{self.path}"


class DuckdbSource(SQLAlchemySource):
    def __init__(self, config: DuckdbSourceConfig, ctx: PipelineContext) -> None:
        super().__init__(config, ctx, config.platform)
        self._databases = Databases(config.path, config.attach)
        self._file_sources = config.file_sources

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        return cls(DuckdbSourceConfig.model_validate(config_dict), ctx)

    def get_inspectors(self) -> Iterator[Any]:
        own = self._databases.own_name
        with self._databases.read_only() as connection:
            catalog = SystemCatalog.of(connection, own)
            definitions, columns = catalog.definitions(), catalog.live_columns()
            locations = {source.name: source.location for source in self._file_sources}
            definitions = {name: sql and with_tables(sql, locations) for name, sql in definitions.items()}
            for source in self._file_sources:
                definitions[source.name] = None
                columns[source.name] = tuple(
                    TableColumn(c, kind, family_of(kind)) for c, kind in source.columns.items()
                )
            inspectors = [_Inspector(catalog, name, definitions, columns) for name in (own, *self._databases.attached)]
        yield from inspectors

    def get_db_name(self, inspector: Any) -> str:
        return str(inspector.database)

    def get_identifier(self, *, schema: str, entity: str, inspector: Any, **_: Any) -> str:
        """In lower case, as DataHub's SQL parser and its dbt source write DuckDB's names."""
        return f"{inspector.database}.{schema}.{entity}".lower()


class _Inspector:
    """As much of SQLAlchemy's as the source uses, for one database."""

    def __init__(
        self,
        catalog: SystemCatalog,
        database: str,
        definitions: Mapping[RelationName, str | None],
        columns: Mapping[RelationName, tuple[TableColumn, ...]],
    ) -> None:
        self.database = database
        here = None if database == catalog.own else database.lower()
        self._definitions = {name.in_database(None): sql for name, sql in definitions.items() if name.database == here}
        self._columns = {name.in_database(None): found for name, found in columns.items() if name.database == here}
        self._comments = {row[1:4]: row[4] for row in catalog.rows(_COMMENTS) if row[0] == database}
        self._keys = {row[1:3]: row[3] for row in catalog.rows(_KEYS) if row[0] == database}

    def get_schema_names(self) -> list[str]:
        return sorted({name.schema for name in self._definitions})

    def get_table_names(self, schema: str) -> list[str]:
        return [name.table for name, query in self._definitions.items() if name.schema == schema and not query]

    def get_view_names(self, schema: str) -> list[str]:
        return [name.table for name, query in self._definitions.items() if name.schema == schema and query]

    def get_view_definition(self, view: str, schema: str) -> str | None:
        return self._definitions[RelationName(schema, view)]

    def get_columns(self, table: str, schema: str) -> list[dict[str, Any]]:
        key = self._keys.get((schema, table), ())
        return [
            {
                "name": column.name,
                "type": _TYPES[column.family],
                "full_type": column.type,
                "nullable": column.name not in key,
                "comment": self._comments.get((schema, table, column.name)),
            }
            for column in self._columns.get(RelationName(schema, table), ())
        ]

    def get_table_comment(self, table: str, schema: str) -> dict[str, Any]:
        return {"text": self._comments.get((schema, table, None))}

    def get_pk_constraint(self, table: str, schema: str) -> dict[str, Any]:
        return {"constrained_columns": self._keys.get((schema, table), [])}

    def get_foreign_keys(self, table: str, schema: str) -> list[Any]:
        return []

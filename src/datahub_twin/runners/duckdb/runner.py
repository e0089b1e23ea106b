"""The DuckDB runner."""

import logging
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import duckdb
from pydantic import ByteSize

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.errors import DbtError, InputError, WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted
from datahub_twin.runners.duckdb import attachments, dbt_access
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.empty_copy import copy_definitions
from datahub_twin.runners.duckdb.file_tables import FileTables
from datahub_twin.runners.duckdb.files import Files
from datahub_twin.runners.duckdb.inputs import InputFinder, describe
from datahub_twin.runners.duckdb.inventory import live_inventory
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.duckdb.shadow import DuckdbShadow
from datahub_twin.runners.duckdb.source import database_name, path_of
from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.tables import read_tables
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.indirect import IndirectSql
from datahub_twin.runners.loading import GENERATED_ROWS
from datahub_twin.runners.protocol import (
    Answer,
    Check,
    DbtConnection,
    Gap,
    Inventory,
    Needs,
    ProjectDatabases,
    Relation,
    RelationKind,
)
from datahub_twin.scratch import scratch_folder

log = logging.getLogger(__name__)


class DuckdbRunner:
    platform: ClassVar[str] = "duckdb"
    dialect: ClassVar[str] = "duckdb"
    dbt_adapter: ClassVar[str] = "duckdb"
    unsupported_faults: ClassVar[frozenset[str]] = frozenset({"revoke"})
    copy_options: ClassVar[frozenset[str]] = frozenset({"generated"})
    facts: ClassVar[Facts] = Facts(
        several_databases=True, databases_ignore_case=True, runs_python_models=True, reads_files=True
    )

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        for key in ("password", "dump", "shadow"):
            if getattr(warehouse, key):
                raise InputError(f"warehouse.{key}: the DuckDB runner has no use for it.", "Remove that setting.")
        self._config, self._limits = warehouse, experiment
        self._file = path_of(warehouse.url, warehouse.base)
        self._configured = attachments.configured(warehouse, self._file)
        self._project: Callable[[], ProjectDatabases | None] = lambda: None

    def close(self) -> None:
        """The source is never kept open, since nobody could write to it meanwhile."""

    @property
    def database(self) -> str:
        return database_name(self._file)

    def include_databases(self, project: Callable[[], ProjectDatabases | None]) -> None:
        self._project = project

    def describe(self) -> Mapping[RelationName, Relation]:
        with self._catalog() as catalog:
            files = self._file_tables(catalog)
            tables = {name: Relation(name, RelationKind.TABLE, columns) for name, columns in files.columns.items()}
            return describe(catalog) | tables

    def indirect_sql(self, queries: Mapping[str, str]) -> Mapping[str, IndirectSql]:
        with self._catalog() as catalog:
            finder = InputFinder(catalog, catalog.definitions())
            return {key: found for key, sql in queries.items() if (found := finder.indirect_sql(sql))}

    def inventory(self) -> Inventory:
        with self._catalog() as catalog:
            return Inventory(self.database, catalog.live_columns(), {}, complete=True)

    def inventory_with_files(self) -> Inventory:
        try:
            project = self._project()
            sources, complete = project.file_sources() if project else {}, True
        except DbtError as error:
            log.warning("Twin cannot tell which sources are files. %s", error)
            sources, complete = {}, False
        with self._catalog() as catalog:
            return replace(live_inventory(catalog, sources, self._bases()), complete=complete)

    @contextmanager
    def reader(self) -> Iterator["_Reader"]:
        source, _ = self._source()
        with scratch_folder("duckdb") as folder, source.read_only() as connection:
            files = Files(
                folder.resolve() / "files", FileTables(self._bases()), self._config.rows.max_size - source.size
            )
            yield _Reader(Session(lambda: connection, source, files, self._limits.query_timeout))

    @contextmanager
    def shadow(self, needs: Needs) -> Iterator[DuckdbShadow]:
        source, gaps = self._source()
        with scratch_folder("duckdb") as folder:
            copy = source.within(folder)
            with source.read_only() as connection:
                catalog = SystemCatalog.of(connection, self.database)
                tables, file_tables = read_tables(catalog), self._file_tables(catalog)
                rows_of = frozenset((needs.rows_of or ()) if needs.generated else file_tables.queries)
                size = file_tables.size(rows_of)
                if not needs.generated:
                    self._refuse_if_too_large(source, size)
                    source.copy_to(copy)
            if needs.generated:
                copy_definitions(source, copy, tables, rows_of)
            tables |= file_tables.create(copy, rows_of)
            room = self._config.rows.max_size - source.size - size
            files = Files(folder.resolve() / "files", file_tables, room, may_copy=not needs.generated)
            with closing(DuckdbShadow(copy, files, self._limits, gaps, self._of_project.target, tables)) as shadow:
                shadow.prepare()
                yield shadow

    def dbt_placeholder(self) -> DbtConnection:
        source, _ = self._source()
        return dbt_access.dbt_connection(source.within(Path(os.devnull)), self._of_project.target, {})

    def ingestion_source(self) -> dict[str, Any]:
        source, gaps = self._source()
        for gap in gaps:
            log.warning("%s is not ingested: %s", gap.what, gap.why)
        with self._catalog() as catalog:
            files = self._file_tables(catalog)
        config: dict[str, Any] = {"platform": self.platform, "path": str(self._file)}
        if files.locations:
            config["file_sources"] = [
                {"name": name, "location": location, "columns": {c.name: c.type for c in files.columns[name]}}
                for name, location in files.locations.items()
            ]
        if source.attached:
            config["attach"] = {name: str(file) for name, file in source.attached.items()}
        if self._config.schemas:
            config["schema_pattern"] = {"allow": [re.escape(schema) + "$" for schema in self._config.schemas]}
        return {"type": "datahub_twin.runners.duckdb.ingestion.DuckdbSource", "config": config}

    def checks(self) -> Iterator[Check]:
        source, gaps = self._source()
        with self._catalog() as catalog:
            counts = Counter(name.database for name in catalog.definitions())
        opens = f"DuckDB {duckdb.__version__} opens {self._file} read-only"
        yield Check("warehouse", True, f"{opens}: {_relations(counts[None])}")
        for name, file in source.attached.items():
            yield Check("attached", True, f"{file} opens read-only as {name}: {_relations(counts[name.lower()])}")
        for gap in gaps:
            fix = "What reads it cannot be observed. Name a DuckDB file for it in warehouse.databases, as alias=path."
            yield Check("attached", False, f"{gap.what} cannot be shadowed: {gap.why}.", fix)
        try:
            self._refuse_if_too_large(source)
            yield Check("shadow", True, f"there is room for copies of {_bytes(source.size)}")
        except WarehouseError as error:
            yield Check("shadow", False, error.cause, error.fix)

    def clean(self) -> list[str]:
        return []

    @cached_property
    def _of_project(self) -> attachments.Attachments:
        return attachments.of_project(self._project)

    def _source(self) -> tuple[Databases, list[Gap]]:
        """The source's files as they are now, and the attachments that cannot be shadowed."""
        return attachments.with_attached(self._file, [*self._configured, *self._of_project.listed])

    @contextmanager
    def _catalog(self) -> Iterator[SystemCatalog]:
        source, _ = self._source()
        with source.read_only() as connection:
            yield SystemCatalog.of(connection, self.database)

    def _bases(self) -> list[Path]:
        """Where a relative path is looked for."""
        source, _ = self._source()
        folders = (self._of_project.folder, self._file.parent, self._config.base, Path.cwd())
        return [*filter(None, folders), *(file.parent for file in source.attached.values())]

    def _file_tables(self, catalog: SystemCatalog) -> FileTables:
        with suppress(DbtError):  # Whatever needs the project reports this.
            if project := self._project():
                return FileTables(self._bases()).find(catalog, project.file_sources(), project.built_relations)
        return FileTables(self._bases()).find(catalog, {}, frozenset)

    def _refuse_if_too_large(self, source: Databases, of_data_files: int = 0) -> None:
        size, limit = source.size + of_data_files, self._config.rows.max_size
        if size > limit:
            holder = f"{self._file}, with its attached files," if source.attached else str(self._file)
            if of_data_files:
                holder = f"{self._file}, with the files that it reads,"
            cause = f"{holder} holds {_bytes(size)}, and Twin copies at most {_bytes(limit)}."
            raise WarehouseError(cause, f"Raise warehouse.rows.max_size, or {GENERATED_ROWS}.")
        # The shadow holds what is rebuilt beside what it replaces, and the control is one more copy.
        if (needed := 3 * size) > (free := shutil.disk_usage(tempfile.gettempdir()).free):
            cause = f"The shadow needs about {_bytes(needed)}, and {tempfile.gettempdir()} has {_bytes(free)} free."
            raise WarehouseError(cause, f"Set TMPDIR to a folder with room, or {GENERATED_ROWS}.")


@dataclass(frozen=True)
class _Reader:
    session: Session

    def execute(self, sql: str, role: str | None) -> Answer:
        return dbt_access.execute(self.session, sql, read_only=True)


def _relations(count: int) -> str:
    return counted(count, "table or view", "tables and views")


def _bytes(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")

"""The runner of a warehouse that is not there: its dialect is run on DuckDB, with generated rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from typing import Any, ClassVar, cast

import duckdb

from datahub_twin.column_types import family_of
from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted, listed
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.file_tables import FileTables
from datahub_twin.runners.duckdb.files import Files
from datahub_twin.runners.duckdb.shadow import DuckdbShadow
from datahub_twin.runners.emulated.catalog import held_type
from datahub_twin.runners.emulated.dialects import dialect_named
from datahub_twin.runners.emulated.places import DATABASE, Places
from datahub_twin.runners.emulated.profiles import PLACEHOLDERS
from datahub_twin.runners.emulated.shadow import EmulatedShadow
from datahub_twin.runners.emulated.shared import Shared
from datahub_twin.runners.emulated.translation import prepare
from datahub_twin.runners.emulated.translation_cache import TranslationCache
from datahub_twin.runners.emulated.views import view_query
from datahub_twin.runners.emulation import MARKER, DescribesWarehouse
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.protocol import (
    Check,
    DbtConnection,
    Inventory,
    Needs,
    ProjectDatabases,
    Relation,
    RelationKind,
    SourceReader,
)
from datahub_twin.scratch import scratch_folder


class EmulatedRunner:
    """Its `platform`, `dialect`, `dbt_adapter` and `facts` follow `warehouse.dialect`."""

    unsupported_faults: ClassVar[frozenset[str]] = frozenset({"revoke"})
    copy_options: ClassVar[frozenset[str]] = frozenset({"generated"})

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        given = {key: getattr(warehouse, key) for key in ("url", "password", "dump", "shadow", "allow")}
        for key, value in (given | {"rows.keep": warehouse.rows.keep}).items():
            if value:
                raise InputError(f"warehouse.{key}: an emulated warehouse has no use for it.", "Remove that setting.")
        if warehouse.rows.mode != "generated":
            cause = f"An emulated warehouse has only generated rows, and none that are {warehouse.rows.mode}."
            raise InputError(cause, "Leave out --rows and warehouse.rows.mode.")
        self.emulated = emulated = dialect_named(warehouse.dialect or "")
        self.platform, self.dialect, self.dbt_adapter = emulated.platform, emulated.sqlglot, emulated.dbt_adapter
        self.facts = Facts(
            unquoted_case=emulated.unquoted_case,
            quotes_keep_case=emulated.quotes_keep_case,
            several_databases=True,
            has_source=False,
            incremental_strategy=emulated.incremental_strategy,
            other_dbt_adapters=("spark",) if emulated.name == "databricks" else (),
            emulates=emulated.dbt_adapter,
        )
        self._limits = experiment
        self._find_project: Callable[[], ProjectDatabases | None] = lambda: None

    def close(self) -> None:
        """There is no connection."""

    def include_databases(self, project: Callable[[], ProjectDatabases | None]) -> None:
        self._find_project = project

    @property
    def database(self) -> str:
        return self.facts.stored(self._project.target_database, quoted=False)

    def describe(self) -> Mapping[RelationName, Relation]:
        return {
            name: Relation(
                name,
                RelationKind.VIEW if each.query else RelationKind.TABLE,
                tuple(TableColumn(c, kind, family_of(held_type(self.emulated, kind))) for c, kind in each.columns),
                each.query,
            )
            for name, each in self._project.definitions.relations.items()
        }

    def inventory(self) -> Inventory:
        cause = f"{self.emulated.title} is emulated, so Twin cannot see which columns it has now."
        raise WarehouseError(cause, "Use a config with a connection to the warehouse.")

    def reader(self) -> AbstractContextManager[SourceReader]:
        cause = f"{self.emulated.title} is emulated, so there are no real rows to read."
        raise WarehouseError(cause, "Use a config with a connection to the warehouse.")

    @contextmanager
    def shadow(self, needs: Needs) -> Iterator[EmulatedShadow]:
        definitions, places = self._project.definitions, self._places
        shared = Shared(self.emulated, places, self._translations, list(definitions.gaps))
        with scratch_folder("emulated") as folder:
            files = Files(folder.resolve() / "files", FileTables(()), 0, may_copy=False)
            databases = Databases(folder / f"{DATABASE}.duckdb")
            engine = DuckdbShadow(
                databases, files, self._limits, (), None, shared.tables, prepare, has_plain_tables=True
            )
            with closing(engine):
                shadow = EmulatedShadow(engine, shared)
                with shadow.savepoint():
                    for name, definition in definitions.relations.items():
                        shadow.sql.create_table(name, definition.columns)
                        if definition.query:
                            shared.views[name] = view_query(name, definition.query, self.emulated, places.own)
                yield shadow

    def dbt_placeholder(self) -> DbtConnection:
        return DbtConnection({**PLACEHOLDERS[self.dbt_adapter], "database": self._project.target_database})

    def ingestion_source(self) -> dict[str, Any]:
        """What the catalog itself described is left as it is."""
        cataloged = {name for name, each in self._project.definitions.relations.items() if each.is_cataloged}
        relations = [
            {
                "path": list(name.in_database(name.database or self.database)),
                "columns": [(column.name, column.type) for column in relation.columns],
                "definition": None,
            }
            for name, relation in self._project.relations_once_built().items()
            if name not in cataloged
        ]
        config: dict[str, Any] = {"platform": self.platform, "dialect": self.dialect, "relations": relations}
        config |= {"keeps_case": self.emulated.unquoted_case is None, "properties": {MARKER: self.emulated.name}}
        return {"type": "datahub_twin.runners.beside.ingestion.DescribedSource", "config": config}

    def checks(self) -> Iterator[Check]:
        definitions = self._project.definitions
        known = counted(len(definitions.relations), "table or view", "tables and views")
        emulated = f"{self.emulated.title} is emulated on DuckDB {duckdb.__version__}"
        yield Check("warehouse", True, f"{emulated}, in the database {self.database}, with the columns of {known}")
        for gap in definitions.gaps:
            yield Check("source columns", False, f"{gap}.")
        if definitions.guessed:
            detail = f"the types of {listed(definitions.guessed)} are guessed from their names"
            yield Check("source columns", False, detail, "Give each a data_type in the YAML, or give a catalog.json.")

    def clean(self) -> list[str]:
        return []

    @cached_property
    def _project(self) -> DescribesWarehouse:
        if project := self._find_project():
            return cast(DescribesWarehouse, project)
        raise InputError("An emulated warehouse needs a dbt project.", "Set dbt.project_dir, or dbt.manifest.")

    @cached_property
    def _places(self) -> Places:
        return Places(self.database)

    @cached_property
    def _translations(self) -> TranslationCache:
        return TranslationCache(self.emulated, self._places)

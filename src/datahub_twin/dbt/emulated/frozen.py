"""An emulated project of which only `manifest.json` is at hand. No dbt is needed, or asked."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from sqlglot import exp

from datahub_twin.dbt.cache import Parsed
from datahub_twin.dbt.changed_queries import Changes
from datahub_twin.dbt.contents import contents_of
from datahub_twin.dbt.emulated.frozen_sql import FrozenSql
from datahub_twin.dbt.emulated.project import EmulatedProject
from datahub_twin.dbt.emulated.target import GUESSED_SCHEMA, commonest
from datahub_twin.dbt.manifest import Manifest, read_manifest
from datahub_twin.dbt.profile import Profile, plain_profile
from datahub_twin.dbt.recordings import Recordings
from datahub_twin.dbt.run_settings import RunSettings
from datahub_twin.dbt.worker_client import DbtWorker
from datahub_twin.errors import DbtError
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.project.model import Compiled, Node, NodeKind
from datahub_twin.project.rendering import CannotRender

_COMPILE = "Give the manifest.json of a `dbt compile`, `dbt build` or `dbt docs generate`."


class FrozenProject(EmulatedProject):
    @cached_property
    def document(self) -> Mapping[str, Any]:
        return self._read[1]

    @cached_property
    def manifest(self) -> Manifest:
        return self._read[0]

    @cached_property
    def target_database(self) -> str:
        built = (node.database for node in self.manifest.nodes.values() if node.resource_type == "model")
        return self._surroundings.database or commonest(built) or self._guess("database", "dbt")

    @cached_property
    def profile(self) -> Profile:
        """The manifest has every name, so nothing rests on it."""
        return self._stated_profile.in_schema(GUESSED_SCHEMA)

    @cached_property
    def recordings(self) -> Recordings:
        return Recordings()

    @cached_property
    def may_declare_consumers(self) -> bool:
        return True

    def new_worker(self) -> DbtWorker:
        return cast(DbtWorker, FrozenSql(self.manifest, self.document, self.contents, self.dialect))

    def in_folder(self, folder: Path, cache_file: Path) -> EmulatedProject:
        raise DbtError("That needs the dbt project's files, and Twin has only its manifest.", "Use dbt.project_dir.")

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        self._parsed.compiled = dict(compiled)

    def compiled(self) -> Mapping[str, Compiled]:
        frozen = cast(FrozenSql, self.worker)
        compiled = {model.id: frozen.compiled(model.id) for model in self.contents.models if frozen.has_sql(model.id)}
        for key in self.querying_models & compiled.keys():
            # The manifest does not say what its macros asked, so any value of an input may have decided its SQL.
            tables = (exp.table_(n.table, n.schema, n.database, quoted=True) for n in compiled[key].inspects)
            queries = tuple(f"select * from {table.sql(self.dialect)}" for table in tables)
            compiled[key] = compiled[key].model_copy(update={"queries": queries})
        return compiled

    def rendered(self, model: Node, changes: Changes) -> str:
        compiled = cast(FrozenSql, self.worker).compiled(model.id)
        if any(name in compiled.inspects for name, _ in changes):
            raise CannotRender("the manifest holds only the SQL that they once wrote")
        return compiled.sql

    def _load_settings(self) -> dict[str, Any]:
        return {"name": self.manifest.project_name}

    def _load_profile(self) -> Profile:
        return plain_profile(self._config, None, {"type": self._runner.dbt_adapter})

    @property
    def _artifacts(self) -> Path:
        return self._file.parent

    @property
    def _file(self) -> Path:
        assert self._config.manifest
        return self._config.manifest

    @cached_property
    def _other_models(self) -> Mapping[Any, RelationName]:
        return {}

    @cached_property
    def _files(self) -> list[tuple[str, int, int]]:
        return [(str(self._file), (stat := self._file.stat()).st_size, stat.st_mtime_ns)]

    @cached_property
    def _read(self) -> tuple[Manifest, Mapping[str, Any]]:
        manifest, document = read_manifest(self._file)
        adapter, wanted = manifest.metadata.get("adapter_type"), self._runner.dbt_adapter
        if adapter and adapter != wanted and adapter not in self._facts.other_dbt_adapters:
            cause = f"{self._file} was compiled for {adapter}, and the emulated warehouse needs {wanted}."
            raise DbtError(cause, "Correct warehouse.dialect, or give another manifest.")
        if not any(node.compiled_code for node in manifest.nodes.values() if node.resource_type == "model"):
            raise DbtError(f"{self._file} holds no compiled SQL.", _COMPILE)
        return manifest, document

    @cached_property
    def _parsed(self) -> Parsed:
        contents = contents_of(self.manifest, self._spelling, run_python=False)
        nodes = []
        for node in contents.nodes:
            # A seed's rows are in its file, so here it is a table that gets generated ones.
            kind = NodeKind.SOURCE if node.kind is NodeKind.SEED else node.kind
            signature = digest(node.signature, self.manifest.datasets[node.id].compiled_code)
            nodes.append(node.model_copy(update={"kind": kind, "signature": signature}))
        return Parsed.model_construct(
            key=digest(self._files),
            environment={},
            contents=contents.model_copy(update={"nodes": tuple(nodes)}),
            run_settings=RunSettings.of(self.manifest, ()),
        )

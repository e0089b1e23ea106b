"""The user's dbt project, used as it is from a temporary copy."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from datahub_twin.config import DbtConfig
from datahub_twin.dbt.builders import builder_for
from datahub_twin.dbt.cache import Parsed, environment_hashes, load_parsed, open_renderings, store_parsed
from datahub_twin.dbt.changed_queries import Changes
from datahub_twin.dbt.contents import contents_of
from datahub_twin.dbt.files import source_files
from datahub_twin.dbt.manifest import Manifest
from datahub_twin.dbt.other_projects import Ref, cross_project_refs, locate, plugin_settings
from datahub_twin.dbt.processes import DbtProcesses
from datahub_twin.dbt.profile import Profile, load_profile
from datahub_twin.dbt.program import Program
from datahub_twin.dbt.recordings import Recordings
from datahub_twin.dbt.renderer import READS_ROWS, Renderer
from datahub_twin.dbt.run_settings import RunSettings
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.dbt.stored_recordings import open_recordings
from datahub_twin.dbt.target_schema import PLACEHOLDER, target_schema
from datahub_twin.dbt.versions import check_installed, installed_versions
from datahub_twin.dbt.worker_client import DbtWorker
from datahub_twin.errors import DbtError, InputError, WarehouseError
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted
from datahub_twin.progress import slow_step
from datahub_twin.project.methods import CannotReplay, Method
from datahub_twin.project.model import Compiled, Contents, Node, NodeKind
from datahub_twin.project.protocol import ModelBuilder
from datahub_twin.runners.protocol import Answer, Refused, Runner, Shadow, StatementError
from datahub_twin.runners.registry import facts_of
from datahub_twin.yaml_files import load_document

log = logging.getLogger(__name__)


class DbtProject:
    """A `Project`, and the runner's `ProjectDatabases`. Nothing is copied or parsed until it is needed."""

    def __init__(self, config: DbtConfig, runner: Runner, cache_file: Path, *, may_read_rows: bool = True) -> None:
        """Unless it `may_read_rows`, the source answers only what dbt looks up in its catalog."""
        self.folder = config.project_dir
        self.dialect = runner.dialect
        self._config, self._runner, self._facts, self._cache_file = config, runner, facts_of(runner), cache_file
        self.settings = self._load_settings()
        self._stated_profile = self._load_profile()
        self._may_read_rows = may_read_rows
        self._unanswered: dict[str, str] = {}
        self._resources = ExitStack()
        self._starting = threading.Lock()

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def profile(self) -> Profile:
        """The user's, or else a plain one for the schema in which the warehouse has the project's models."""
        profile = self._stated_profile
        if profile.is_own or self._config.target_schema:
            return profile
        settings = self._config.model_copy(update={"target_schema": PLACEHOLDER})
        with closing(DbtProject(settings, self._runner, self._cache_file.with_suffix(".unplaced.json"))) as unplaced:
            unplaced._other_models = self._other_models
            models = [model.relation for model in unplaced.contents.models]
        profile = profile.in_schema(target_schema(models, self._tables("dbt.target_schema")))
        log.warning(
            "The dbt project has no profile, so Twin takes the target %s with the schema %s; see dbt.target_schema",
            *(profile.target, profile.output["schema"]),
        )
        return profile

    @cached_property
    def processes(self) -> DbtProcesses:
        refs = plugin_settings(self._other_models, self._facts, self._runner.database) if self._other_models else None
        return self._resources.enter_context(closing(DbtProcesses(self._config, self.profile, refs)))

    def in_folder(self, folder: Path, cache_file: Path) -> "DbtProject":
        """Another project with the same settings. The caller closes it."""
        config = self._config.model_copy(update={"project_dir": folder})
        return DbtProject(config, self._runner, cache_file, may_read_rows=self._may_read_rows)

    @property
    def contents(self) -> Contents:
        return self._parsed.contents

    @property
    def run_settings(self) -> RunSettings:
        return self._parsed.run_settings

    @cached_property
    def document(self) -> Mapping[str, Any]:
        """The whole manifest. dbt parses the project for this, even where `contents` are known from the last time."""
        document: Mapping[str, Any] = self.worker.call("document")
        return document

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.model_validate(self.document)

    def selected(self, selector: str) -> Collection[str]:
        """The ids of the nodes that dbt selects for this."""
        try:
            ids: Collection[str] = self.worker.call("selected", selector)
        except StatementError as error:
            cause = f"dbt cannot select {selector}: {' '.join(str(error).split()).rstrip('.')}."
            raise InputError(cause, "Try it with `dbt ls --select`.") from None
        return ids

    def too_costly(self, model: Node) -> str | None:
        """What marks a model as too costly to rebuild on a shared warehouse, unless the config allows that."""
        names = (str(model.relation).casefold(), model.relation.table.casefold())
        if any(fnmatchcase(name, pattern.casefold()) for name in names for pattern in self._config.rebuild_costly):
            return None
        return self.run_settings.costly.get(model.id)

    @property
    def role(self) -> str | None:
        return self.profile.output.get("role") or self.profile.output.get("user")

    def database_names(self) -> frozenset[str]:
        return frozenset(node.relation.database for node in self.contents.nodes if node.relation.database)

    def file_sources(self) -> Mapping[RelationName, str]:
        return self.contents.file_sources if self._properties_mention(b"external_location") else {}

    @cached_property
    def may_declare_consumers(self) -> bool:
        """False if it is plain without parsing that there is no exposure, semantic model, metric or saved query."""
        return self._properties_mention(b"exposures", b"semantic_model", b"metrics:")

    def _properties_mention(self, *words: bytes) -> bool:
        texts = (Path(file).read_bytes() for file, _, _ in self._files if file.lower().endswith((".yml", ".yaml")))
        return any(word in text for text in texts for word in words)

    def built_relations(self) -> frozenset[RelationName]:
        return frozenset(node.relation for node in self.contents.nodes if node.kind is not NodeKind.SOURCE)

    def connection_setting(self, key: str) -> Any:
        return self._stated_profile.connection_setting(key)

    def warm_up(self) -> None:
        """Where there are recordings, dbt starts only once one is missing."""
        if not self._recordings_file.exists():
            _ = self.worker

    @cached_property
    def recordings(self) -> Recordings:
        parsed = self._parsed
        return self._resources.enter_context(open_recordings(self._recordings_file, parsed))

    def builder(self, method: Method, shadow: Shadow) -> ModelBuilder:
        return builder_for(method, self, shadow)

    @cached_property
    def worker(self) -> DbtWorker:
        return self.new_worker()

    def new_worker(self) -> DbtWorker:
        """Start dbt in a process of its own, which ends when the project is closed."""
        with self._starting:
            return self.processes.worker(self._runner.dbt_placeholder(), self._spelling)

    def program(self, shadow: Shadow) -> Program:
        return self.processes.program(shadow.dbt_connection(self.profile.output))

    def compiled(self) -> Mapping[str, Compiled]:
        """Each model's SQL, by its id: from the last control, else compiled now against the source."""
        parsed = self._parsed
        if parsed.compiled is None or parsed.to_compile:
            models = [node for node in self.contents.models if parsed.compiled is None or node.id in parsed.to_compile]
            compiled, refused = self._compile(models)
            parsed.compiled = {**(parsed.compiled or {}), **compiled}
            # `warehouse.allow` may let the next run compile more.
            store_parsed(self._cache_file, parsed.model_copy(update={"to_compile": refused}))
            parsed.to_compile = frozenset()
        return parsed.compiled

    def _compile(self, models: Sequence[Node]) -> tuple[dict[str, Compiled], frozenset[str]]:
        """Return the SQL by id, and the ids of the models whose queries the source was not sent."""
        log.info("Compiling %s, reading the warehouse only", counted(len(models), "dbt model"))
        compiled, refused = {}, set()
        with self._runner.reader() as reader, slow_step("Compiling") as step:

            def execute(model: Node, sql: str, is_lookup: bool) -> Answer:
                if not is_lookup and not self._may_read_rows:
                    self._unanswered[model.id] = sql
                    raise Refused(READS_ROWS)
                return reader.execute(sql, None)

            for node in step.over(models):
                try:
                    compiled[node.id] = self.worker.call("compile", node.id, execute=partial(execute, node))
                except Refused as refusal:
                    log.warning("%s is not compiled against the warehouse: %s", node.relation, refusal.reason)
                    refused.add(node.id)
                except (StatementError, CannotReplay):
                    log.warning("%s does not compile against the warehouse as it is", node.relation)
        return compiled, frozenset(refused)

    def compile(self, node_id: str, *, incremental: bool = False) -> Compiled:
        """Compile one model or test, opening the source only if a macro asks it. Raises `StatementError`."""

        def execute(sql: str, is_lookup: bool) -> Answer:
            if not is_lookup and not self._may_read_rows:
                raise Refused(READS_ROWS)
            with self._runner.reader() as reader:
                return reader.execute(sql, None)

        request = "compile_increment" if incremental else "compile"
        compiled: Compiled = self.worker.call(request, node_id, execute=execute)
        return compiled

    def looked_at(self, model: Node) -> Compiled:
        """What a model's macros ask the source. Where it may not answer, only their first query is known."""
        known = self.compiled().get(model.id)
        return known or Compiled(sql="", queries=(self._unanswered[model.id],) if model.id in self._unanswered else ())

    def rendered(self, model: Node, changes: Changes) -> str | None:
        return self._renderer.rendered(model, self.compiled()[model.id], changes)

    @cached_property
    def _renderer(self) -> Renderer:
        stored = open_renderings(self._cache_file.with_suffix(".rendered.json"), self._parsed)
        return Renderer(
            self._runner, lambda: self.worker, self._resources.enter_context(stored), may_read_rows=self._may_read_rows
        )

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        if (self._parsed.compiled, self._parsed.to_compile) != (compiled, frozenset()):
            self._parsed.compiled, self._parsed.to_compile = dict(compiled), frozenset()
            store_parsed(self._cache_file, self._parsed)

    @cached_property
    def changed_at(self) -> float:
        """When any file of the project last changed."""
        return max(modified for _, _, modified in self._files) / 1e9

    def _load_settings(self) -> dict[str, Any]:
        if not (self.folder / "dbt_project.yml").is_file():
            raise DbtError(f"There is no dbt_project.yml in {self.folder}.", "Set dbt.project_dir to its folder.")
        settings = load_document(self.folder / "dbt_project.yml").data
        if not isinstance(settings, dict):
            raise DbtError(f"{self.folder / 'dbt_project.yml'} holds no settings.", "Check it with `dbt parse`.")
        check_installed(self._runner.dbt_adapter, settings.get("require-dbt-version"))
        return settings

    def _load_profile(self) -> Profile:
        return load_profile(self._config, self.settings, self._runner.dbt_adapter, self._facts)

    @property
    def _recordings_file(self) -> Path:
        return self._cache_file.with_suffix(".recorded.json")

    @property
    def _spelling(self) -> Spelling:
        return Spelling(self._facts, self._runner.database)

    @property
    def _profile_database(self) -> Any:
        """Of the connection's settings, only this one can decide where a model is built."""
        try:
            return self.connection_setting("database")
        except DbtError:
            return None

    @cached_property
    def _other_models(self) -> Mapping[Ref, RelationName]:
        refs = cross_project_refs(self.folder, [Path(file) for file, _, _ in self._files])
        return locate(refs, self._config.cross_project_refs, lambda: self._tables("dbt.cross_project_refs"))

    def _tables(self, setting: str) -> Collection[RelationName]:
        """What the warehouse holds. With `setting`, the user can spare Twin this question."""
        try:
            return self._runner.inventory().columns.keys()
        except WarehouseError as error:
            raise DbtError(error.cause, f"{error.fix} With {setting}, Twin need not ask the warehouse.") from None

    def _refuse_own_tables(self, contents: Contents) -> None:
        """A table that was found by its name alone may be one that this project builds."""
        built = {node.relation for node in (*contents.models, *contents.seeds)}
        for ref, name in self._other_models.items():
            if name in built:
                cause = f"The cross-project ref {ref} cannot be {name}, which this project builds."
                raise DbtError(cause, "Name its table under dbt.cross_project_refs.")

    @cached_property
    def _files(self) -> list[tuple[str, int, int]]:
        return [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in source_files(self.folder)]

    @cached_property
    def _parsed(self) -> Parsed:
        target = self.profile.target, self.profile.output, self._runner.database, self._profile_database
        run_python, others = self._config.run_python, list(self._other_models.items())
        versions = installed_versions(self._runner.dbt_adapter)
        key = digest(self._files, self._config.vars, target, others, run_python, versions)
        if known := load_parsed(self._cache_file, key):
            return known
        if "manifest" not in vars(self):
            log.info("Parsing the dbt project")
        parsed = Parsed(
            shape=8,
            key=key,
            contents=contents_of(self.manifest, self._spelling, self.worker.call("variables"), run_python=run_python),
            run_settings=RunSettings.of(self.manifest, self._facts.costly_settings),
            environment=environment_hashes(self.worker.call("environment_names")),
        )
        self._refuse_own_tables(parsed.contents)
        store_parsed(self._cache_file, parsed)
        return parsed

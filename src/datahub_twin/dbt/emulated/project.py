"""The dbt project of an emulated warehouse."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from datahub_twin.config import DbtConfig
from datahub_twin.dbt.cache import open_renderings
from datahub_twin.dbt.emulated import target
from datahub_twin.dbt.emulated.builder import EmulatedBuilder
from datahub_twin.dbt.emulated.columns import KnownColumns, name_of
from datahub_twin.dbt.emulated.macros import RUNS_QUERY, models_that
from datahub_twin.dbt.profile import Profile
from datahub_twin.dbt.project import DbtProject
from datahub_twin.dbt.renderer import Renderer
from datahub_twin.dbt.target_schema import PLACEHOLDER, target_schema
from datahub_twin.dbt.worker_client import DbtWorker
from datahub_twin.errors import DbtError
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.project.methods import Method
from datahub_twin.project.model import Compiled, Contents, Node, NodeKind
from datahub_twin.runners.emulated.shadow import EmulatedShadow
from datahub_twin.runners.emulation import Definitions
from datahub_twin.runners.protocol import Needs, Relation, Runner, Shadow

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Surroundings:
    """What is known of the warehouse apart from the project."""

    database: str | None
    """The config's `warehouse.database`."""
    estate: Callable[[], Estate | None]
    """None while the local catalog is empty."""
    has_datahub: bool


class EmulatedProject(DbtProject):
    """It `DescribesWarehouse`."""

    def __init__(self, config: DbtConfig, runner: Runner, cache_file: Path, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        super().__init__(config, runner, cache_file, may_read_rows=False)
        self._guessed: dict[str, str] = {}
        self._reading = threading.RLock()
        self.hook_texts: dict[tuple[object, ...], str] = {}
        """By request, the SQL of the hooks that asked the warehouse nothing."""

    @cached_property
    def target_database(self) -> str:
        known = self._surroundings.database or target.stated_name(self._stated_profile, target.DATABASE_KEYS)
        if not known and (estate := self._datahub):
            models = [asset for asset in estate.datasets if (asset.dbt_id or "").startswith("model.")]
            own = [asset for asset in models if (asset.dbt_id or "").split(".")[1] == self.settings.get("name")]
            known = target.commonest(asset.database for asset in own or models)
        return known or self._guess("database", str(self.settings.get("name") or "dbt"))

    @cached_property
    def profile(self) -> Profile:
        profile = self._stated_profile
        known = self._config.target_schema or target.stated_name(profile, target.SCHEMA_KEYS)
        if not known and self._datahub:
            known = target_schema([model.relation for model in self._unplaced.models], self._tables(""))
        return profile.in_schema(known or self._guess("schema", self._schema_of_samples() or target.GUESSED_SCHEMA))

    @property
    def guessed_names(self) -> str:
        """Such as "the database shop and the schema analytics". Empty if nothing had to be guessed."""
        _ = self.target_database, self.profile
        return " and ".join(f"the {what} {name}" for what, name in sorted(self._guessed.items()))

    @cached_property
    def columns(self) -> KnownColumns:
        return KnownColumns(
            self.manifest, self._catalog_file, self._surroundings.estate(), self._spelling, self.dialect
        )

    @cached_property
    def definitions(self) -> Definitions:
        if self.guessed_names:
            log.info("Twin guesses %s for the models; see warehouse.database and dbt.target_schema", self.guessed_names)
        return self.columns.definitions(self.contents)

    @cached_property
    def querying_models(self) -> frozenset[str]:
        """The ids of those whose macros may run a query."""
        return models_that(RUNS_QUERY, self.manifest)

    def relations_once_built(self) -> Mapping[RelationName, Relation]:
        with self.reader() as shadow:
            return shadow.relations()

    def written(self) -> Mapping[str, Compiled]:
        """Each model's SQL as dbt writes it now, on tables without rows. It warns of all that is lacking."""
        shadow, builder, emulation = self._without_rows
        for name, why in emulation.not_built.items():
            log.warning("%s cannot be built without rows: %s", name, why)
        for gap in shadow.gaps:
            log.warning("%s", gap)
        if guessed := self.definitions.guessed:
            log.warning("The types of %s are guessed from their names", listed(guessed))
        self.remember(builder.written)
        return builder.written

    def compiled(self) -> Mapping[str, Compiled]:
        parsed = self._parsed
        return self.written() if parsed.compiled is None or parsed.to_compile else parsed.compiled

    def compile(self, node_id: str, *, incremental: bool = False) -> Compiled:
        with self.reader() as shadow:
            request = "compile_increment" if incremental else "compile"
            return cast(Compiled, self.worker.call(request, node_id, execute=lambda sql, _: shadow.ask(sql)))

    @contextmanager
    def reader(self) -> Iterator[EmulatedShadow]:
        """A shadow in which every model is built, without rows."""
        with self._reading:
            yield self._without_rows[0]

    def in_folder(self, folder: Path, cache_file: Path) -> "EmulatedProject":
        other = self._like_this(folder, cache_file, self.profile.output["schema"])
        other.target_database = self.target_database
        return other

    def warm_up(self) -> None:
        """The sources' columns come from the manifest, so dbt is always needed."""
        _ = self.worker

    def too_costly(self, model: Node) -> None:
        """Nothing is, on a few rows."""

    def builder(self, method: Method, shadow: Shadow) -> EmulatedBuilder:
        return EmulatedBuilder(self, cast(EmulatedShadow, shadow))

    def _load_profile(self) -> Profile:
        return target.stated_profile(self._config, self.settings, self._runner.dbt_adapter, self._facts)

    def _like_this(self, folder: Path, cache_file: Path, schema: str) -> "EmulatedProject":
        changes = {"project_dir": folder, "target_schema": schema, "catalog": self._catalog_file}
        return EmulatedProject(self._config.model_copy(update=changes), self._runner, cache_file, self._surroundings)

    @cached_property
    def _unplaced(self) -> Contents:
        """What the project makes of a target whose schema is `PLACEHOLDER`."""
        with closing(self._like_this(self.folder, self._cache_file.with_suffix(".unplaced.json"), PLACEHOLDER)) as each:
            each.target_database = self.target_database
            return each.contents

    def _schema_of_samples(self) -> str | None:
        """The schema that puts seeds in the place of the sources of their names, as a package's own tests have it."""
        if not any(file.endswith(".csv") for file, _, _ in self._files):
            return None
        sources = [node.relation for node in self._unplaced.nodes if node.kind is NodeKind.SOURCE]
        seeds = [seed.relation for seed in self._unplaced.seeds]
        tables = {seed.table for seed in seeds}
        sampled = [name for name in sources if name.table in tables and PLACEHOLDER not in name.schema.lower()]
        with suppress(DbtError):
            # A few may have the same name by chance.
            return target_schema(seeds, sampled) if 2 * len(sampled) > len(sources) else None
        return None

    def _guess(self, what: str, name: str) -> str:
        self._guessed[what] = name
        return name

    @property
    def _catalog_file(self) -> Path | None:
        usual = self._artifacts / "catalog.json"
        return self._config.catalog or (usual if usual.is_file() else None)

    @property
    def _artifacts(self) -> Path:
        return self.folder / str(self.settings.get("target-path", "target"))

    @property
    def _datahub(self) -> Estate | None:
        """The local catalog has only the names that Twin itself gave it."""
        return self._surroundings.estate() if self._surroundings.has_datahub else None

    def _tables(self, setting: str) -> Collection[RelationName]:
        estate = self._surroundings.estate()
        datasets = estate.datasets if estate else ()
        return [name_of(asset.relation, asset.database, self._spelling) for asset in datasets if asset.relation]

    @cached_property
    def _without_rows(self) -> tuple[EmulatedShadow, EmulatedBuilder, Emulation]:
        shadow = cast(EmulatedShadow, self._resources.enter_context(self._runner.shadow(Needs(generated=True))))
        builder = EmulatedBuilder(self, shadow)
        for name, error in builder.load(self.contents.seeds).items():
            log.warning("The seed %s does not load: %s", name, error)
        emulation, _ = builder.try_models()
        return shadow, builder, emulation

    @cached_property
    def _renderer(self) -> Renderer:
        def worker() -> DbtWorker:
            # The shadow is built with the worker, so it cannot wait until the worker has a question.
            with self.reader():
                return self.worker

        stored = open_renderings(self._cache_file.with_suffix(".rendered.json"), self._parsed)
        return Renderer(self, worker, self._resources.enter_context(stored), may_read_rows=False)

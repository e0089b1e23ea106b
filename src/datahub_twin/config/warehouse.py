"""The sections that say what is copied and how it is rebuilt: `warehouse`, `dbt` and `experiment`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, SecretStr

from datahub_twin.config.rows import RowsConfig
from datahub_twin.settings import LocalPath, Seconds, Settings, as_list
from datahub_twin.yaml_files import fold_word


class ShadowConfig(Settings):
    """A server of your own for the shadow, in place of the private one that Twin starts."""

    url: str = Field(repr=False)
    """An administrator's connection to a server that is not the source's."""
    password: SecretStr | None = None
    """That administrator's password."""


class WarehouseConfig(Settings):
    """The warehouse to copy. It is only ever read."""

    type: Annotated[str, BeforeValidator(fold_word)] = "postgres"
    """The runner, by the name of its entry point."""
    url: str = Field(repr=False)
    """The connection, ideally of a read-only role."""
    password: SecretStr | None = None
    """That role's password. Without one, the driver's own settings apply."""
    dump: LocalPath | None = None
    """A SQL dump to use in place of a live server. `url` then only names the database."""
    schemas: tuple[str, ...] = ()
    """The schemas in scope. Default: all."""
    databases: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Further databases to shadow, beside those that the dbt project names. For DuckDB, `path` or `alias=path`."""
    allow: tuple[str, ...] = ()
    """Names and functions that may be used on the source's server, though Twin does not know them to be harmless."""
    shadow: ShadowConfig | None = None
    """Where faults run. Default: a private server."""
    rows: RowsConfig = RowsConfig()
    """Which rows go into the shadow."""
    _base: Path = PrivateAttr(default_factory=Path.cwd)

    def model_post_init(self, context: Any) -> None:
        self._base = (context or {}).get("base", self._base)

    @property
    def base(self) -> Path:
        """The folder from which a relative path in `url` counts."""
        return self._base


class DbtConfig(Settings):
    """The dbt project that builds the warehouse's models."""

    project_dir: LocalPath
    """The folder that holds `dbt_project.yml`."""
    profiles_dir: LocalPath | None = None
    """The folder that holds `profiles.yml`. Default: where dbt looks."""
    target: str | None = None
    """The profile's target. Default: the profile's own."""
    target_schema: str | None = None
    """The target's schema. Default: the profile's, and with no profile the one in which the models stand."""
    vars: dict[str, Any] = Field(default_factory=dict)
    """Variables, as dbt's `--vars` takes them."""
    executable: str | None = None
    """Your own `dbt` program, for `rebuild: dbt`. Default: the one installed beside Twin."""
    cross_project_refs: dict[str, str] = Field(default_factory=dict)
    """For a `ref` to another project, such as `finance.orders`, its table. Default: the one table of that name."""
    rebuild_costly: tuple[str, ...] = ()
    """Patterns of the costly models that Twin may rebuild on a shared warehouse, such as `marts.*`."""
    run_python: bool = True
    """Whether Python models are run, on DuckDB. Turn it off if one writes files or calls a service."""


class ExperimentConfig(Settings):
    """How experiments run."""

    rebuild: Annotated[Literal["auto", "dbt"], BeforeValidator(fold_word)] = "auto"
    """`auto` replays what dbt did wherever that is exact; `dbt` runs the dbt program for each experiment."""
    statement_timeout: Seconds = 600
    """The time limit of one statement that builds or compares a relation."""
    query_timeout: Seconds = 30
    """The time limit of one consumer query."""
    workers: int | None = Field(default=None, ge=1, le=64)
    """How many shadows a sweep uses side by side. Default: one per core, at most 8."""

"""The sections that say what is copied and how it is rebuilt: `warehouse`, `dbt` and `experiment`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, SecretStr, model_validator

from datahub_twin.config.rows import RowsConfig
from datahub_twin.settings import LocalPath, Seconds, Settings, as_list
from datahub_twin.yaml_files import fold_keys, fold_word

EMULATED = "emulated"


def _one_of(*keys: str) -> ConfigDict:
    """Have a section's JSON schema require any of these keys, and not the first alone."""

    def edit(schema: dict[str, Any]) -> None:
        del schema["required"]
        schema["anyOf"] = [{"required": [key]} for key in keys]

    return ConfigDict(json_schema_extra=edit)


class ShadowConfig(Settings):
    """A server of your own for the shadow, in place of the private one that Twin starts."""

    url: str = Field(repr=False)
    """An administrator's connection to a server that is not the source's."""
    password: SecretStr | None = None
    """That administrator's password."""


class WarehouseConfig(Settings):
    """The warehouse to copy. It is only ever read."""

    model_config = _one_of("url", "dialect")

    type: Annotated[str, BeforeValidator(fold_word)] = "postgres"
    """The runner, by the name of its entry point."""
    url: str = Field(repr=False)
    """The connection, ideally of a read-only role. Required, unless the warehouse is emulated."""
    dialect: Annotated[str | None, BeforeValidator(fold_word)] = None
    """With `type: emulated`, the warehouse that is emulated: `snowflake`, `bigquery`, `databricks` or `redshift`."""
    database: str | None = None
    """With `type: emulated`, the target's database. Default: the dbt profile's, else that of DataHub's dbt nodes."""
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

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_emulation(cls, data: Any) -> Any:
        data = fold_keys(data)
        if not isinstance(data, dict) or fold_word(data.get("type")) != EMULATED:
            return data
        rows = fold_keys(data.get("rows") or {})
        return {"url": "", **data, "rows": {"mode": "generated", **rows} if isinstance(rows, dict) else rows}

    @model_validator(mode="after")
    def _emulation_is_whole(self) -> Self:
        if self.type == EMULATED and not self.dialect:
            raise ValueError("`type: emulated` needs a `dialect`")
        if self.type != EMULATED and (self.dialect or self.database):
            raise ValueError("`dialect` and `database` go with `type: emulated` only")
        return self

    def model_post_init(self, context: Any) -> None:
        self._base = (context or {}).get("base", self._base)

    @property
    def base(self) -> Path:
        """The folder from which a relative path in `url` counts."""
        return self._base


class DbtConfig(Settings):
    """The dbt project that builds the warehouse's models."""

    model_config = _one_of("project_dir", "manifest")

    project_dir: LocalPath
    """The folder that holds `dbt_project.yml`. Required, unless `manifest` is given."""
    manifest: LocalPath | None = None
    """For an emulated warehouse, a compiled `manifest.json` in place of `project_dir`."""
    catalog: LocalPath | None = None
    """For an emulated warehouse, dbt's `catalog.json`. Default: the one in `target/`, or beside `manifest`."""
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

    @model_validator(mode="before")
    @classmethod
    def _manifest_for_project(cls, data: Any) -> Any:
        data = fold_keys(data)
        if isinstance(data, dict) and isinstance(data.get("manifest"), str | Path):
            return {"project_dir": Path(data["manifest"]).parent, **data}
        return data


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

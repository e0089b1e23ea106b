"""The one validated configuration: `twin.yml`, or the same keys inside a recipe."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from datahub_twin.config.catalog import LOCAL, CatalogConfig
from datahub_twin.config.ghosts import GhostsConfig
from datahub_twin.config.nightly import NightlyConfig, ReportConfig
from datahub_twin.config.publish import IncidentMode, PublishConfig
from datahub_twin.config.repair import CheckConfig, RepairConfig
from datahub_twin.config.rows import RowsMode
from datahub_twin.config.scores import CostConfig, PredictConfig, RankConfig
from datahub_twin.config.url_passwords import FILLER, with_escaped_urls
from datahub_twin.config.warehouse import DbtConfig, ExperimentConfig, WarehouseConfig
from datahub_twin.errors import InputError
from datahub_twin.settings import FormatVersion, LocalPath, Settings, as_list
from datahub_twin.yaml_files import Document, load_document

__all__ = [
    "LOCAL",
    "CatalogConfig",
    "CatalogConnection",
    "Config",
    "CostConfig",
    "DbtConfig",
    "ExperimentConfig",
    "IncidentMode",
    "PublishConfig",
    "RankConfig",
    "WarehouseConfig",
    "load_config",
    "parse_config",
    "with_rows",
]

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Config(Settings):
    """Everything in `twin.yml`."""

    version: FormatVersion = 1
    """The format of this file."""
    catalog: CatalogConfig = CatalogConfig()
    warehouse: WarehouseConfig | None = None
    dbt: DbtConfig | None = None
    consumers: dict[str, Annotated[tuple[LocalPath, ...], BeforeValidator(as_list)]] = Field(default_factory=dict)
    """The SQL files behind charts and dashboards, by the asset's name or URN."""
    experiment: ExperimentConfig = ExperimentConfig()
    publish: PublishConfig = PublishConfig()
    predict: PredictConfig = PredictConfig()
    rank: RankConfig = RankConfig()
    ghosts: GhostsConfig = GhostsConfig()
    repair: RepairConfig = RepairConfig()
    check: CheckConfig = CheckConfig()
    report: ReportConfig = ReportConfig()
    nightly: NightlyConfig = NightlyConfig()

    @model_validator(mode="before")
    @classmethod
    def _escape_passwords(cls, keys: Any, info: ValidationInfo) -> Any:
        return with_escaped_urls(keys, (info.context or {}).get("outlines", {}))

    @model_validator(mode="after")
    def _dbt_needs_a_warehouse(self) -> Self:
        if self.dbt and not self.warehouse:
            raise ValueError("`dbt` needs a `warehouse` section too")
        if self.dbt and self.warehouse and not self.warehouse.dialect and (self.dbt.manifest or self.dbt.catalog):
            raise ValueError("`dbt.manifest` and `dbt.catalog` go with `warehouse.type: emulated` only")
        return self


@dataclass(frozen=True)
class CatalogConnection:
    """A catalog that can be reached. This is all that the stages know about it."""

    url: str
    token: str | None = field(default=None, repr=False)
    is_local: bool = False


def load_config(path: Path) -> Config:
    """Read and validate a config file. Its relative paths start at its own folder."""
    if not path.exists():
        raise InputError(f"There is no config file at {path}.", "Run `twin init`, or pass --config FILE.")
    document = load_document(path, typed=("dbt", "vars"), exact=("warehouse", "rows", "values"))
    outlines: dict[str, str] = {}

    def expand(text: str, place: str) -> str:
        expanded = expand_variables(text, place)
        outlines[expanded] = _VARIABLE.sub(lambda found: FILLER * len(expand_variables(found[0], place)), text)
        return expanded

    return document.map_text(expand).validate(Config, context={"base": path.resolve().parent, "outlines": outlines})


def parse_config(data: Mapping[str, Any], base: Path, origin: str) -> Config:
    """Validate keys that came from elsewhere than a config file; `origin` names that place in errors."""
    return Document(data, origin, {}).validate(Config, context={"base": base})


def with_rows(config: Config, mode: str, effort: int | None = None) -> Config:
    """Return the config with another `warehouse.rows.mode`, and perhaps another `effort`."""
    if config.warehouse is None:
        raise InputError("The config names no warehouse, so there are no rows to choose.", "Add a `warehouse` section.")
    if mode not in get_args(RowsMode):
        raise InputError(f"There are no rows called {mode}.", f"Choose one of {', '.join(get_args(RowsMode))}.")
    rows = config.warehouse.rows.model_copy(update={"mode": mode, "effort": effort or config.warehouse.rows.effort})
    return config.model_copy(update={"warehouse": config.warehouse.model_copy(update={"rows": rows})})


def expand_variables(text: str, place: str) -> str:
    """Replace `${NAME}` and `${NAME:-default}` from the environment."""

    def value_of(match: re.Match[str]) -> str:
        name, default = match[1], match[2]
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise InputError(f"{place}: the environment variable {name} is not set.", "Export it and try again.")
        return os.environ[name]

    return _VARIABLE.sub(value_of, text)

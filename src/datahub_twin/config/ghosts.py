"""The `ghosts` section."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, ValidationInfo, model_validator

from datahub_twin.config.warehouse import WarehouseConfig
from datahub_twin.paths import path_from
from datahub_twin.settings import LocalPath, Settings, as_list

_Words = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class SourceColumn(Settings):
    """A column that a feature is computed from. As text: `column`, or `schema.table.column`."""

    column: str = Field(min_length=1)
    """Its name, dotted when nested."""
    dataset: str | None = None
    """Its table, by name or URN. Default: the feature's sources in the catalog."""
    type: str | None = None
    """The type that the feature expects. Default: the one that the feature declares, else the first one seen."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        dataset, _, column = data.rpartition(".")
        return {"dataset": dataset, "column": column} if "." in dataset and "urn:" not in data else {"column": data}


def _program_from_base(path: Path, info: ValidationInfo) -> Path:
    """Links are not followed: a virtual environment's Python is one, and would lose its packages."""
    base: Path = (info.context or {}).get("base", Path.cwd())
    return path_from(base, path).absolute()


class FeastRepository(Settings):
    """A Feast repository with an environment of its own."""

    path: LocalPath
    """The folder that holds `feature_store.yaml`."""
    python: Annotated[Path, AfterValidator(_program_from_base)] | None = None
    """The path of a Python that has the repository's Feast. It needs nothing of Twin. Default: Twin's own."""


# Chosen by the value's shape, so that a mistake is explained for that shape alone.
_Repository = Annotated[
    Annotated[LocalPath, Tag("")] | Annotated[FeastRepository, Tag("repository")],
    Discriminator(lambda value: "repository" if isinstance(value, dict | FeastRepository) else ""),
]


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class GhostsConfig(Settings):
    """How ML features are traced to their source columns."""

    features: dict[str, Annotated[tuple[SourceColumn, ...], BeforeValidator(_one_or_many), Field(min_length=1)]] = (
        Field(default_factory=dict)
    )
    """The source column or columns of a feature, by its URN or as `table.feature`. It overrides every other rule."""
    column_properties: _Words = ("janus.source_column", "source_column", "sourceColumn", "source_field")
    """The custom or structured properties that name a feature's source column where `sourceField` does not."""
    type_properties: _Words = ("source_column_type", "sourceColumnType", "source_field_type")
    """The properties that give that column's type where `sourceFieldType` does not."""
    feast: Annotated[tuple[_Repository, ...], BeforeValidator(_one_or_many)] = ()
    """Feast repositories: each a folder that holds a `feature_store.yaml`, or its `path` and its own `python`."""
    warehouses: Annotated[tuple[WarehouseConfig, ...], BeforeValidator(_one_or_many)] = ()
    """Connections to the scope's other databases, for features whose source lies outside `warehouse.url`'s."""
    production: _Words = ("production", "prod", "mlflow_production", "champion")
    """The tags, version aliases and stages that mark a model as in production. A deployment in service does too."""
    incidents: bool = True
    """Raise an incident for each ghost, beside its Document."""

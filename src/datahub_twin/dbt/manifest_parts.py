"""What all parts of dbt's manifest are made of."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Part(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Dependencies(Part):
    nodes: tuple[str, ...] = ()
    macros: tuple[str, ...] = ()

"""The building blocks of everything that a person writes: config sections, scenarios, durations, paths."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from datahub_twin.yaml_files import fold_keys

_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_AMOUNT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)")


class Settings(BaseModel):
    """Immutable, and strict about unknown keys but not about their letter case."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        return fold_keys(data)


def parse_duration(value: Any) -> float:
    """Return the seconds in `90`, `10m`, `1h30m` or `3 days`."""
    text = str(value).strip().lower()
    parts = _AMOUNT.findall(text)
    units = [_UNITS.get(unit or "s") or _UNITS.get(unit.removesuffix("s"), 0) for _, unit in parts]
    if not parts or _AMOUNT.sub("", text) or not all(units):
        raise ValueError(f"{value!r} is not a duration; write it like 90s, 10m, 2h or 3d")
    return sum(float(amount) * unit for (amount, _), unit in zip(parts, units, strict=True))


def as_list(value: Any) -> Any:
    """Let one text stand for a list of one."""
    return [value] if isinstance(value, str) else value


def _resolved_from_base(path: Path, info: ValidationInfo) -> Path:
    base: Path = (info.context or {}).get("base", Path.cwd())
    try:
        return (base / Path(str(path).strip()).expanduser()).resolve()
    except RuntimeError:
        raise ValueError(f"{path} names the home of an unknown user, or a link that leads to itself") from None


def _known_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"this Twin reads version 1, not {version}; upgrade datahub-twin for newer files")
    return version


Seconds = Annotated[float, BeforeValidator(parse_duration), Field(gt=0)]
LocalPath = Annotated[Path, AfterValidator(_resolved_from_base)]
FormatVersion = Annotated[int, AfterValidator(_known_version)]

"""What all faults share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator

from datahub_twin.column_types import Family
from datahub_twin.errors import InputError, suggest
from datahub_twin.faults.changes import Change, Table, TableColumn
from datahub_twin.names import matching
from datahub_twin.settings import Settings
from datahub_twin.yaml_files import fold_word


def _percent(value: Any) -> Any:
    is_percent = isinstance(value, str) and re.fullmatch(r"\s*[\d.]+\s*%\s*", value)
    return float(value.replace("%", "")) / 100 if is_percent else value


Share = Annotated[float, BeforeValidator(_percent), Field(gt=0, le=1)]
Name = Annotated[str, StringConstraints(strip_whitespace=False, min_length=1)]
"""A name in a warehouse, which may begin or end with a space."""


class Effect(StrEnum):
    """What a fault does to those who read the asset. Predictors reason from this, not from the kind."""

    COLUMN_GONE = "column_gone"
    COLUMN_RENAMED = "column_renamed"
    COLUMN_RETYPED = "column_retyped"
    VALUES_NULLED = "values_nulled"
    VALUES_CHANGED = "values_changed"
    ROWS_LOST = "rows_lost"
    ROWS_DUPLICATED = "rows_duplicated"
    RELATION_GONE = "relation_gone"
    ACCESS_DENIED = "access_denied"

    @property
    def breaks_builds(self) -> bool:
        """Whether a reader is expected to fail, rather than to change quietly."""
        return self in _LOUD


_LOUD = {
    Effect.COLUMN_GONE,
    Effect.COLUMN_RENAMED,
    Effect.COLUMN_RETYPED,
    Effect.RELATION_GONE,
    Effect.ACCESS_DENIED,
}


class AnyFault(Settings):
    """Anything that a scenario can name."""

    kind: str

    _fold_kind = field_validator("kind", mode="before")(fold_word)

    def to_json(self) -> dict[str, Any]:
        """The fault as a scenario writes it, without the parameters left at their defaults."""
        return {"kind": self.kind, **self.model_dump(mode="json", exclude_defaults=True)}


class Fault(AnyFault):
    """One thing going wrong at one dataset."""

    effect: ClassVar[Effect]
    asset: Name
    partition: Name | None = None
    """The one partition that is hit. Default: the whole table."""

    @field_validator("partition")
    @classmethod
    def _can_be_narrowed(cls, partition: str | None) -> str | None:
        if partition and (refusal := cls.why_not_narrowed()):
            raise ValueError(f"{refusal}; leave out `partition`")
        return partition

    @classmethod
    def why_not_narrowed(cls) -> str | None:
        """Why this kind cannot hit a single partition; None if it can."""
        if cls.effect in (Effect.COLUMN_GONE, Effect.COLUMN_RENAMED, Effect.COLUMN_RETYPED):
            return f"a table's partitions share their columns, so {cls.model_fields['kind'].default} hits them all"
        return None

    @property
    def hit_column(self) -> str | None:
        """The column that is damaged; None when the whole relation is."""
        return None

    @classmethod
    def candidates(cls, asset: str, columns: Sequence[TableColumn]) -> Iterable[Self]:
        """The faults of this kind that a sweep tries on a dataset, going by its columns alone."""
        return [cls.model_validate({"asset": asset})]

    def suits(self, table: Table) -> bool:
        """Whether a sweep should try this candidate, now that the data can be seen."""
        return True

    def change(self, table: Table) -> Change:
        """Say what happens to the table, or raise `NotApplicable`."""
        if self.partition is None:
            return self._change(table)
        partition = table.partition(self.partition)
        return replace(self._change(partition), partition=partition.name)

    def _change(self, table: Table) -> Change:
        """Say what happens to all of a table, or of a partition."""
        raise NotImplementedError

    def __str__(self) -> str:
        target = ".".join(filter(None, (self.asset, self.hit_column)))
        named = ("kind", "asset", "column") if self.hit_column else ("kind", "asset")
        parameters = ", ".join(f"{key}={value}" for key, value in self.to_json().items() if key not in named)
        return f"{self.kind} {target}" + (f" ({parameters})" if parameters else "")


class ColumnFault(Fault):
    """One thing going wrong at one column."""

    column: Name

    @property
    def hit_column(self) -> str:
        return self.column

    @classmethod
    def candidates(cls, asset: str, columns: Sequence[TableColumn]) -> Iterable[Self]:
        return [cls.model_validate({"asset": asset, "column": c.name}) for c in columns if cls.fits(c)]

    @classmethod
    def fits(cls, column: TableColumn) -> bool:
        """Whether a sweep tries this kind on such a column."""
        return True

    def target(self, table: Table) -> TableColumn:
        return find_column(self.column, table.columns, self.asset)

    def json_key(self, table: Table) -> tuple[TableColumn, tuple[str, ...]] | None:
        """Split `geo.city` into a JSON column and a path within it, unless a column has that very name."""
        head, *path = self.column.split(".")
        documents = [column for column in table.columns if column.family is Family.JSON]
        if matching(self.column, (c.name for c in table.columns)) or not matching(head, (c.name for c in documents)):
            return None
        return find_column(head, documents, self.asset), tuple(path)


def find_column(name: str, columns: Sequence[TableColumn], asset: str) -> TableColumn:
    """Return the column that a person means by `name`."""
    by_name = {column.name: column for column in columns}
    found = matching(name, by_name)
    if len(found) > 1:
        fix = f"Use one of {', '.join(map(_visible, found))}."
        raise InputError(f"The column name {name} is ambiguous in {asset}.", fix)
    if not found:
        fix = suggest(name, by_name) or f"Its columns are {', '.join(by_name)}."
        raise InputError(f"{asset} has no column named {name}.", fix)
    return by_name[found[0]]


def _visible(name: str) -> str:
    return name if name == name.strip() else f'"{name}"'


def is_identifier(column: TableColumn) -> bool:
    """Whether a column names things rather than measures or classifies them."""
    return column.is_key or bool(re.search(r"(?i:(^|_)(id|key|uuid)$)|[a-z]Id$", column.name))

"""What every runner must do: read the source, and open a shadow of it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol.relations import Inventory, Relation
from datahub_twin.runners.protocol.results import Answer
from datahub_twin.runners.protocol.shadow import DbtConnection, Shadow


@dataclass(frozen=True)
class Needs:
    """What the experiments need of the source. A runner that copies no rows may ignore it."""

    rows_of: frozenset[RelationName] | None = None
    """The relations whose rows matter; None for all."""
    personal: Mapping[RelationName, frozenset[str]] = field(default_factory=dict)
    """The columns to mask. It is empty unless the runner has `mask` among its `copy_options`."""
    mask_key: str = field(default="", repr=False)
    rebuilt: frozenset[RelationName] = frozenset()
    """The tables that dbt builds anew, in which personal values may stand under other names."""
    generated: bool = False
    """Twin loads rows of its own. Every table is made empty from its definition, and no row of the source is read or
    cloned, except those of `rows_of`. It is set only if the runner has `generated` among its `copy_options`."""
    unread: frozenset[RelationName] = frozenset()
    """The tables whose rows nothing will read as the source has them. They may be left empty, and that is no gap."""


@dataclass(frozen=True)
class Check:
    """One line of `twin doctor`."""

    name: str
    ok: bool
    detail: str
    fix: str = ""


class SourceReader(Protocol):
    def execute(self, sql: str, role: str | None) -> Answer:
        """Run a statement on the source, where it can only read."""


class Runner(Protocol):
    """A kind of warehouse. Register it in the `datahub_twin.runners` entry point group.

    It may also have a class constant `facts`; see `runners.facts.Facts`.
    """

    platform: ClassVar[str]
    """DataHub's name for it."""
    dialect: ClassVar[str]
    """sqlglot's name for it."""
    dbt_adapter: ClassVar[str]
    """The `type` of a dbt profile for it."""
    unsupported_faults: ClassVar[frozenset[str]]
    copy_options: ClassVar[frozenset[str]]
    """Which of `sample`, `schema`, `generated` and `mask`, under `warehouse.rows`, it can do. Others are refused."""

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        """Check the settings, without connecting."""

    @property
    def database(self) -> str | None: ...

    def describe(self) -> Mapping[RelationName, Relation]:
        """Read the source's relations, columns and definitions."""

    def inventory(self) -> Inventory:
        """List the source's columns as they are now, in one query, or raise `WarehouseError`."""

    def reader(self) -> AbstractContextManager[SourceReader]:
        """Open the source for dbt's compile-time questions."""

    def shadow(self, needs: Needs) -> AbstractContextManager[Shadow]:
        """Copy the source. Nothing of the copy outlasts the block."""

    def dbt_placeholder(self) -> DbtConnection:
        """A connection that leads nowhere, for a dbt that parses, or whose statements Twin runs."""

    def ingestion_source(self) -> dict[str, Any]:
        """The `source` block of a recipe for DataHub's standard source, without instance and environment."""

    def checks(self) -> Iterable[Check]: ...

    def clean(self) -> Sequence[str]:
        """Remove what a killed Twin left on a server, and name it. Scratch folders are removed for it."""

    def close(self) -> None: ...

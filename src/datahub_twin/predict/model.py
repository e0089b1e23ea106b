"""What predictors are given, and what they answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from datahub_twin.evidence.records import Outcome
from datahub_twin.names import RelationName
from datahub_twin.project.declared import Declared
from datahub_twin.project.rendering import ColumnChange
from datahub_twin.runners.indirect import IndirectSql

PREDICTORS = ("table_lineage", "column_lineage", "twin")
Render = Callable[[str, Sequence[tuple[str, ColumnChange]]], str | None]
"""`Project.rendered`, with the names of assets for the model and its inputs."""


@dataclass(frozen=True)
class Constraints:
    """What makes a model's build fail, although its query runs. A column may be given as an expression."""

    contract: tuple[str, ...] = ()
    """The columns whose names and types are fixed."""
    not_null: tuple[str, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    checks: tuple[str, ...] = ()
    """The columns and the SQL of any other constraint."""
    indexed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Definition:
    """SQL that the catalog cannot give: a compiled model, or the queries behind a chart."""

    statements: tuple[str, ...]
    materialization: str | None = None
    """As `Asset.materialization`, whose place it takes. None for a consumer."""
    template: str | None = None
    """A model's raw Jinja."""
    inspects: tuple[str, ...] = ()
    """The assets whose columns or existence the model looked up while it was compiled."""
    queries: tuple[str, ...] = ()
    """The other queries that it ran while it was compiled, such as a pivot's `select distinct`."""
    declared_inputs: tuple[str, ...] = ()
    """The assets that it is declared to depend on, through inlined models. It is skipped if one fails."""
    constraints: Constraints = Constraints()
    versioned_by: tuple[str, ...] = ()
    """The SQL from which a snapshot makes a row's id and dates. Empty where that is not known."""


@dataclass(frozen=True)
class Code:
    """What the `twin` predictor knows beyond the catalog."""

    dialect: str = "postgres"
    """sqlglot's name for the dialect in which all SQL is parsed."""
    database: str | None = None
    """The connection's database, in which a two-part name in a definition lies; None where it is unknown."""
    definitions: Mapping[str, Definition] = field(default_factory=dict)
    """By asset name."""
    unique_keys: Mapping[str, tuple[tuple[str, ...], ...]] = field(default_factory=dict)
    """By asset name, the sets of columns that tests declare unique."""
    builder: str | None = None
    """The role that builds the models. Where it is unknown, any role that loses a privilege may be that one."""
    render: Render | None = None
    """Without it, a model is taken to fail on any change to the columns that its macros look at."""
    macro_words: frozenset[str] | None = None
    """The words that the project's macros may look for; None if they are not known."""
    partitions: Mapping[str, RelationName] = field(default_factory=dict)
    """By the name that each would have as an asset."""
    shown_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each partition, and each table that inherits, its parents."""
    indirect: Mapping[str, IndirectSql] = field(default_factory=dict)
    """By asset name, the SQL that its own runs through functions and strings."""
    source_of: Mapping[str, str] = field(default_factory=dict)
    """By asset name, the dbt source that it is a table of."""
    declared: Declared = field(default_factory=Declared)
    """The project's exposures and metrics. Their SQL is among the `definitions`."""


@dataclass(frozen=True)
class Hop:
    """One step from the fault toward a victim."""

    asset: str
    column: str | None = None
    why: str = ""
    """How the previous step reaches this one, such as "orders.status in WHERE"."""


@dataclass(frozen=True)
class Victim:
    outcome: Outcome
    """`failed`, `blocked` or `changed`."""
    path: tuple[Hop, ...]
    """From the faulted asset to this one."""
    columns: tuple[str, ...] = ()
    """Empty when the whole asset is hit."""
    via: tuple[str, ...] = ()
    """All inputs that pass damage to it, of which `path` shows one. Only `twin` fills this in."""


@dataclass(frozen=True)
class Prediction:
    victims: Mapping[str, Victim]
    """By asset name, sorted, without the faulted asset."""
    notes: tuple[str, ...] = ()
    """Where the predictor had to fall back on something coarser."""

"""What a project holds: its models and their inputs, and its tests."""

from collections.abc import Collection
from enum import StrEnum
from functools import cached_property

from datahub_twin.estate.model import AssetKind
from datahub_twin.evidence.records import Record
from datahub_twin.names import RelationName


class NodeKind(StrEnum):
    SOURCE = "source"
    """A table that something outside the project loads."""
    SEED = "seed"
    """A table that the project loads from a file of its own."""
    MODEL = "model"
    SNAPSHOT = "snapshot"
    """A model that keeps the history of its query's rows."""


class Freshness(Record):
    """A source's freshness check. `loaded_at` and `filter` are SQL, and the limits are in seconds."""

    name: str
    loaded_at: str
    filter: str | None = None
    warn_after: int | None = None
    error_after: int | None = None


class Enforced(Record):
    """What makes a model's build fail, although its query runs."""

    contract: tuple[str, ...] = ()
    """The columns whose names and types are fixed."""
    not_null: tuple[str, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    checks: tuple[str, ...] = ()
    """The columns and the SQL of any other constraint."""
    indexed: tuple[str, ...] = ()


class Node(Record):
    """A source, seed, model or snapshot."""

    id: str
    kind: NodeKind
    relation: RelationName
    materialization: str | None = None
    """The project's own word for how it is stored, as `Asset.materialization` has it."""
    is_built: bool = False
    """Whether a builder can make its relation."""
    is_inlined: bool = False
    """Whether it has no relation, since its SQL is put into each model that reads it."""
    keeps_state: bool = False
    """Whether an ordinary run adds to what it holds, instead of building it in full."""
    is_volatile: bool = False
    """Whether its SQL may differ from one run to the next."""
    inputs: tuple[RelationName, ...] = ()
    """What it declares that it reads, through inlined models."""
    template: str = ""
    """Its text, from which its SQL is made."""
    signature: str = ""
    """A hash of its SQL and configuration, and of the macros, variables and tests that go with it."""
    loaded_at: str | None = None
    freshness: Freshness | None = None
    enforced: Enforced = Enforced()
    unique_key: tuple[str, ...] = ()
    """The columns, or expressions, by which an incremental model replaces its rows."""
    versioned_by: tuple[str, ...] = ()
    """The SQL from which a snapshot makes a row's id and dates. Empty where that is not known."""
    source: str = ""
    """For a source's table, the name that it shares with those that are loaded with it."""
    location: str | None = None
    """For a source that is a file, the SQL that models read it by."""
    hooks_may_read: bool = False
    """Whether statements run with its build that are not known to leave the rows unread."""


class Relationship(Record):
    """Each value of a column is one of a parent's column. Either may be an expression."""

    column: str
    parent: RelationName
    parent_column: str


class DataTest(Record):
    id: str
    name: str
    inputs: tuple[RelationName, ...]
    only_warns: bool = False
    unique_columns: tuple[str, ...] = ()
    """The columns that it declares unique together, if it is such a test."""
    only_columns: tuple[str, ...] = ()
    """The column that it fails on if a single value is wrong, and for a foreign key the parent's. Empty if unknown."""
    subject: RelationName | None = None
    """The relation that it is about, where that is known."""
    condition: str = ""
    """SQL that each row of the subject must meet, if it is such a test."""
    references: Relationship | None = None


class OtherCheck(Record):
    """Something in the project that could notice a fault, and that Twin does not run."""

    name: str
    why: str
    inputs: tuple[RelationName, ...]
    kinds: tuple[str, ...] = ()
    """The only kinds of fault that it could notice. Empty for all."""
    is_hook: bool = False
    """The project's own program runs it."""


class DeclaredConsumer(Record):
    """An exposure, a semantic model, a metric or a saved query."""

    id: str
    kind: AssetKind
    name: str
    inputs: tuple[RelationName, ...]
    statements: tuple[str, ...] = ()
    """Queries that read the same columns in the same way. Without any, it may read all of its inputs."""
    parents: tuple[str, ...] = ()
    """For an exposure, the ids of the metrics that it shows."""


class Contents(Record):
    nodes: tuple[Node, ...] = ()
    tests: tuple[DataTest, ...] = ()
    other_checks: tuple[OtherCheck, ...] = ()
    macro_words: frozenset[str] = frozenset()
    """The words, in folded case, of the macros in use, the variables, the models' settings and inlined models."""
    consumers: tuple[DeclaredConsumer, ...] = ()

    def without_building(self, names: Collection[RelationName]) -> "Contents":
        """The same, but that no builder makes these relations."""
        nodes = (n.model_copy(update={"is_built": False}) if n.relation in names else n for n in self.nodes)
        return Contents(**{name: getattr(self, name) for name in Contents.model_fields} | {"nodes": tuple(nodes)})

    @cached_property
    def models(self) -> list[Node]:
        """The models and snapshots that can be built."""
        return [node for node in self.nodes if node.is_built]

    @cached_property
    def seeds(self) -> list[Node]:
        return [node for node in self.nodes if node.kind is NodeKind.SEED]

    @cached_property
    def source_of(self) -> dict[RelationName, str]:
        return {node.relation: node.source for node in self.nodes if node.source}

    @cached_property
    def file_sources(self) -> dict[RelationName, str]:
        """The location of each source that is a file, unless the project builds a relation of its name."""
        built = {node.relation for node in self.nodes if node.kind is not NodeKind.SOURCE}
        return {node.relation: node.location for node in self.nodes if node.location and node.relation not in built}


class Compiled(Record):
    """A model's SQL for a full build, and what was asked of the warehouse in order to write it."""

    sql: str
    inspects: tuple[RelationName, ...] = ()
    """The relations whose columns were listed."""
    queries: tuple[str, ...] = ()
    is_self_contained: bool = False
    """Whether this is its SQL on any day and whatever the warehouse holds, and building it changes nothing else."""

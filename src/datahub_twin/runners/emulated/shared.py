"""What an emulated shadow and its clones have in common."""

from dataclasses import dataclass, field

from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.tables import Table
from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.runners.emulated.places import Places
from datahub_twin.runners.emulated.translation_cache import TranslationCache
from datahub_twin.runners.emulation import Columns
from datahub_twin.runners.protocol import Gap, RelationKind


@dataclass
class Shared:
    dialect: Dialect
    places: Places
    translations: TranslationCache
    gaps: list[Gap] = field(default_factory=list)
    declared: dict[RelationName, Columns] = field(default_factory=dict)
    """The columns of each table that was made from a list of them."""
    tables: dict[RelationName, Table] = field(default_factory=dict)
    """The same for DuckDB's loader, by their names there."""
    kinds: dict[RelationName, RelationKind] = field(default_factory=dict)
    """What each relation was last made as."""
    views: dict[RelationName, tuple[str, frozenset[RelationName]]] = field(default_factory=dict)
    """The query and the inputs of each view that only the catalog knows."""
    stand_ins: dict[RelationName, tuple[str, ...]] = field(default_factory=dict)
    """The functions that were stood in for, when a relation was last built."""
    stood_in: set[RelationName] = field(default_factory=set)
    """The models and views in whose place a table of generated rows stands."""
    uncertain: dict[RelationName | str, frozenset[str]] = field(default_factory=dict)
    """By relation or query, the doubtful coercions that it has without any fault, and so is known to survive."""
    translated: set[tuple[RelationName | None, str]] = field(default_factory=set)
    """The statements that have been translated, each with the relation whose query it is."""
    first_types: dict[tuple[RelationName, str, str], str] = field(default_factory=dict)
    """By model, column and the type in its contract, the type with which that column was first built."""
    has_duckdb_views: bool = False
    """Whether a hook or a macro has made a view. Unlike a model's, it follows its inputs without being rebuilt."""

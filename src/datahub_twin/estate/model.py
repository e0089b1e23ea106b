"""The estate: an immutable graph of assets, for one scope."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from operator import attrgetter

from datahub_twin.errors import InputError, suggest
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName, matching


@dataclass(frozen=True)
class Scope:
    """The part of a catalog that makes up one estate."""

    platform: str
    platform_instance: str | None = None
    env: str = "PROD"
    schemas: tuple[str, ...] = ()


class AssetKind(StrEnum):
    DATASET = "dataset"
    CHART = "chart"
    DASHBOARD = "dashboard"
    JOB = "job"
    ML_FEATURE = "ml_feature"
    ML_FEATURE_TABLE = "ml_feature_table"
    ML_MODEL = "ml_model"
    EXPOSURE = "exposure"
    SEMANTIC_MODEL = "semantic_model"
    METRIC = "metric"
    SAVED_QUERY = "saved_query"


DECLARED_KINDS = (AssetKind.EXPOSURE, AssetKind.SEMANTIC_MODEL, AssetKind.METRIC, AssetKind.SAVED_QUERY)
"""The consumers that come from the dbt project, and never from the catalog."""
REPORT_KINDS = (AssetKind.CHART, AssetKind.DASHBOARD, *DECLARED_KINDS)
"""The consumers that query their inputs for a person."""


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    """Plain and dotted when nested: `geo.city`."""
    path: str
    """The catalog's own spelling, for writing back."""
    native_type: str = ""
    is_key: bool = False
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, order=True)
class Owner:
    urn: str
    active: bool = True
    """True unless the catalog says otherwise."""
    members: int | None = None
    """The size of a group, where known."""


@dataclass(frozen=True)
class Asset:
    name: str
    kind: AssetKind = AssetKind.DATASET
    urns: tuple[str, ...] = ()
    """Sorted. A dataset's siblings are all here."""
    database: str | None = None
    """As the catalog names it. Where it names none, the dataset lies in the runner's own."""
    relation: RelationName | None = None
    """Its schema and table, never with a database."""
    materialization: str | None = None
    """`table`, `view`, `materialized_view`, or dbt's word: `incremental`, `ephemeral`, `seed`, `snapshot`."""
    dbt_id: str | None = None
    columns: tuple[Column, ...] = ()
    sql: str | None = None
    """The warehouse's definition of a view."""
    template: str | None = None
    """A dbt model's raw Jinja."""
    owners: tuple[Owner, ...] = ()
    tags: tuple[str, ...] = ()
    """The URNs of its tags and glossary terms."""
    properties: Mapping[str, str] = field(default_factory=dict)
    """Custom properties, and structured ones by qualified name, leaving out Twin's own."""
    assertions: tuple[str, ...] = ()
    """The URNs of the tests on it, leaving out Twin's own."""
    query_count: int | None = None
    """How many queries ran on it lately; None where the catalog does not say."""

    @property
    def is_inlined(self) -> bool:
        """Whether it has no relation of its own, since its SQL is put into each model that reads it."""
        return self.materialization == "ephemeral"

    @property
    def is_computed_on_read(self) -> bool:
        """Whether it stores no rows, and so shows a change in its inputs at once."""
        return self.materialization == "view" or self.is_inlined

    @property
    def is_incremental(self) -> bool:
        """Whether a build adds to the rows that it has, or merges new ones into them."""
        return self.materialization == "incremental"

    @property
    def keeps_history(self) -> bool:
        """Whether it is a snapshot, which makes a new row of any change."""
        return self.materialization == "snapshot"

    @property
    def relation_names(self) -> tuple[str, ...]:
        """A dataset's `schema.table`, and its `database.schema.table` if the catalog names a database."""
        if self.relation is None:
            return ()
        if not self.database:
            return (str(self.relation),)
        return (str(self.relation), f"{self.database}.{self.relation}")


@dataclass(frozen=True, order=True, slots=True)
class TableEdge:
    upstream: str
    downstream: str


@dataclass(frozen=True, order=True, slots=True)
class ColumnEdge:
    upstream: str
    upstream_column: str
    downstream: str
    downstream_column: str
    """Empty where the catalog knows only that the downstream asset reads the column."""


@dataclass(frozen=True, order=True)
class Query:
    """A consumer's query that the catalog holds."""

    urn: str
    name: str
    sql: str
    subjects: tuple[str, ...]
    """The names of the assets that it reads."""


@dataclass(frozen=True)
class Estate:
    """Everything is sorted, so that equal catalogs give equal estates."""

    scope: Scope
    assets: Mapping[str, Asset]
    table_edges: tuple[TableEdge, ...] = ()
    """Between assets of any kind. Never from an asset to itself, nor between siblings."""
    column_edges: tuple[ColumnEdge, ...] = ()
    queries: tuple[Query, ...] = ()
    dangling: tuple[ColumnEdge, ...] = ()
    """Edges that name a table or column that does not exist; columns are empty for a table edge."""
    warnings: tuple[str, ...] = ()
    shortfalls: tuple[str, ...] = ()
    """Those of the warnings which say that the catalog counted more than it returned."""
    over_query_cap: tuple[str, ...] = ()
    """The datasets that have more queries than were read."""

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, which leaves out what Twin wrote."""
        edges = (*self.column_edges, *self.dangling)
        return digest(
            [digest(_content(self.assets[name])) for name in sorted(self.assets)],
            sorted((edge.upstream, edge.downstream) for edge in self.table_edges),
            sorted((e.upstream, e.upstream_column, e.downstream, e.downstream_column) for e in edges),
            sorted(map(astuple, self.queries)),
        )

    @property
    def datasets(self) -> list[Asset]:
        return [asset for asset in self.assets.values() if asset.kind is AssetKind.DATASET]

    @cached_property
    def databases(self) -> frozenset[str]:
        """Those in which its tables and views lie, in folded case. An empty name stands for one that is not named."""
        return frozenset((asset.database or "").casefold() for asset in self.datasets if not asset.is_inlined)

    @cached_property
    def children(self) -> Mapping[str, tuple[str, ...]]:
        """For every asset, those that read it directly."""
        return self._neighbours((edge.upstream, edge.downstream) for edge in self.table_edges)

    @cached_property
    def parents(self) -> Mapping[str, tuple[str, ...]]:
        """For every asset, those that it reads directly."""
        return self._neighbours((edge.downstream, edge.upstream) for edge in self.table_edges)

    def find(self, name: str) -> Asset:
        """Return the asset that a person means by its name, its URN, or `database.schema.table`.

        Letter case counts only where it tells two apart. `schema.table` is enough unless several databases have one.
        """
        if name in self.assets:
            return self.assets[name]
        found = self.named(name)
        if len(found) > 1:
            raise InputError(f"The name {name} is ambiguous.", f"Use one of {', '.join(sorted(found))}.")
        if not found:
            fix = suggest(name, self.assets) or "`twin rank` lists the assets."
            raise InputError(f"The catalog has no asset named {name} in scope.", fix)
        return self.assets[found[0]]

    def named(self, name: str) -> list[str]:
        """The names of all assets that a person may mean by `name`."""
        return matching(name, self.assets) or self._known_as(name)

    def dataset_at(self, relation: RelationName, database: str | None = None) -> Asset | None:
        """Return the dataset of a warehouse relation. Letter case is folded only when one candidate remains.

        `database` is the runner's own, in which a name without a database lies.
        """
        is_elsewhere = relation.database is not None
        database, relation = relation.database or database, relation.in_database(None)
        candidates = [
            asset
            for asset in self._by_folded_relation.get(str(relation).casefold(), ())
            if _may_lie_in(asset, database, is_elsewhere)
        ]
        if not database and "" in self.databases:
            # Where the catalog leaves one database unnamed, that one is the runner's own.
            candidates = [asset for asset in candidates if not asset.database or asset.is_inlined]
        if not database:
            candidates = [asset for asset in candidates if not asset.database] or candidates
        candidates = [asset for asset in candidates if asset.relation == relation] or candidates
        return candidates[0] if len(candidates) == 1 else None

    def _known_as(self, name: str) -> list[str]:
        """The assets that have this URN or other name; if none has, those that have it in another letter case."""
        others = {asset.name: _other_names(asset) for asset in self.assets.values()}
        exact = [asset for asset, names in others.items() if name in names or name in self.assets[asset].urns]
        return exact or [asset for asset, names in others.items() if matching(name, names)]

    @cached_property
    def _by_folded_relation(self) -> Mapping[str, list[Asset]]:
        index = defaultdict(list)
        for asset in self.datasets:
            index[str(asset.relation).casefold()].append(asset)
        return index

    def _neighbours(self, pairs: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
        found: dict[str, set[str]] = {name: set() for name in self.assets}
        for name, neighbour in pairs:
            found.setdefault(name, set()).add(neighbour)
        return {name: tuple(sorted(names)) for name, names in found.items()}


_column_values = attrgetter(*(each.name for each in fields(Column)))


def _content(asset: Asset) -> list[object]:
    """What `astuple` gives, without its deep copy of every column."""
    values = {each.name: getattr(asset, each.name) for each in fields(asset)}
    values |= {"columns": list(map(_column_values, asset.columns)), "owners": list(map(astuple, asset.owners))}
    return list(values.values())


def _may_lie_in(asset: Asset, database: str | None, is_elsewhere: bool) -> bool:
    """A dataset for which the catalog names no database lies in the runner's own."""
    if not asset.database:
        return not is_elsewhere
    return not database or asset.database.casefold() == database.casefold()


def _other_names(asset: Asset) -> tuple[str, ...]:
    """A dataset's names in the warehouse, or another asset's title without its kind."""
    return asset.relation_names or (asset.name.removeprefix(f"{asset.kind}:"),)

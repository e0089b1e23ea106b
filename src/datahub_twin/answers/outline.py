"""What the answers need of the catalog and the project. It holds no SQL, so it can be stored."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import Field

from datahub_twin.estate.model import Asset, AssetKind, Estate
from datahub_twin.estate.urns import entity_id
from datahub_twin.evidence.records import Record
from datahub_twin.names import RelationName
from datahub_twin.project.model import Contents, NodeKind
from datahub_twin.rank.findings import top_level_columns
from datahub_twin.rank.recovery import is_derived


@dataclass(frozen=True, slots=True)
class AssetOutline:
    kind: AssetKind = AssetKind.DATASET
    columns: tuple[str, ...] = ()
    """The top-level ones."""
    owners: tuple[str, ...] = ()
    """The active ones, without `urn:li:corpuser:`."""
    readers: tuple[str, ...] = ()
    """The assets that read it directly, by the catalog or the project."""
    column_readers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By top-level column, the assets to which the catalog has a column edge."""
    queries: tuple[str, ...] = ()
    """The names of the catalog's queries that read it."""
    has_unread_queries: bool = False
    query_count: int | None = None
    is_source: bool = False
    """Whether it is a table that nothing here builds from others."""
    is_inlined: bool = False


@dataclass(frozen=True, slots=True)
class CheckOutline:
    """A data test or a freshness check."""

    name: str
    inputs: tuple[str, ...]
    subject: str | None = None
    """The asset that it is about, and that it would be removed with."""
    columns: tuple[tuple[str, str], ...] = ()
    """Each asset and column that it is declared on."""


class Outline(Record):
    assets: dict[str, AssetOutline]
    checks: tuple[CheckOutline, ...] = ()
    loaders: dict[str, str] = Field(default_factory=dict)
    """By table, its dbt source."""
    shortfalls: tuple[str, ...] = ()
    """What the catalog holds and did not give. While there is any, nothing is known to be unused."""

    def asset(self, name: str) -> AssetOutline:
        """One that only experiments know is a dataset of which nothing more is known."""
        return self.assets.get(name, _NOT_LISTED)

    @cached_property
    def knows_readers(self) -> bool:
        """Whether the catalog records any consumer, query or usage. If not, every mart looks unread."""
        return any(
            asset.kind is not AssetKind.DATASET or asset.queries or asset.query_count is not None
            for asset in self.assets.values()
        )

    @cached_property
    def inputs(self) -> dict[str, list[str]]:
        """By asset, those that it reads directly. One without any is left out."""
        found: dict[str, list[str]] = {}
        for name, asset in self.assets.items():
            for reader in asset.readers:
                found.setdefault(reader, []).append(name)
        return found

    @cached_property
    def checks_on(self) -> dict[str, list[CheckOutline]]:
        """By asset, the checks that read it."""
        found: dict[str, list[CheckOutline]] = {}
        for check in self.checks:
            for name in check.inputs:
                found.setdefault(name, []).append(check)
        return found


_NOT_LISTED = AssetOutline()


def outline_of(
    estate: Estate, contents: Contents | None = None, asset_of: Callable[[RelationName], str] = str
) -> Outline:
    """`contents` are the project's, and `asset_of` names the asset of each relation in them."""
    contents = contents or Contents()
    readers = defaultdict(set, {name: set(children) for name, children in estate.children.items()})
    built, inlined, assets = set(), set(), dict(estate.assets)
    for node in contents.nodes:
        name = asset_of(node.relation)
        assets.setdefault(name, Asset(name))
        if node.kind in (NodeKind.MODEL, NodeKind.SNAPSHOT):
            built.add(name)
        if node.is_inlined:
            inlined.add(name)
        for relation in node.inputs:
            readers[asset_of(relation)].add(name)
    column_readers: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    columns = {name: top_level_columns(asset) for name, asset in assets.items()}
    for edge in estate.column_edges:
        column = edge.upstream_column
        head = column if column in columns.get(edge.upstream, ()) else column.partition(".")[0]
        column_readers[edge.upstream][head].add(edge.downstream)
    queries, capped = _queries_by_subject(estate), set(estate.over_query_cap)
    outlines = {
        name: AssetOutline(
            kind=asset.kind,
            columns=tuple(column.name for column in asset.columns if column.name in columns[name]),
            owners=tuple(entity_id(owner.urn) for owner in asset.owners if owner.active),
            readers=tuple(sorted(readers[name] - {name})),
            column_readers={column: tuple(sorted(names)) for column, names in column_readers[name].items()},
            queries=tuple(queries[name]),
            has_unread_queries=name in capped,
            query_count=asset.query_count,
            is_source=not is_derived(asset) and name not in built,
            is_inlined=asset.is_inlined or name in inlined,
        )
        for name, asset in sorted(assets.items())
    }
    return Outline.model_construct(
        assets=outlines,
        checks=tuple(_checks(contents, asset_of)),
        loaders={asset_of(relation): source for relation, source in contents.source_of.items()},
        shortfalls=estate.shortfalls,
    )


def _queries_by_subject(estate: Estate) -> dict[str, list[str]]:
    """As in an experiment, a query goes by its URN if it has no name, or if an earlier one has that name."""
    found, taken = defaultdict(list), set()
    for query in estate.queries:
        name = query.urn if not query.name or query.name in taken else query.name
        taken.add(name)
        for subject in query.subjects:
            found[subject].append(name)
    return found


def _checks(contents: Contents, asset_of: Callable[[RelationName], str]) -> Iterator[CheckOutline]:
    for test in contents.tests:
        subject = test.subject or (test.inputs[0] if len(test.inputs) == 1 else None)
        inputs, own = tuple(map(asset_of, test.inputs)), asset_of(subject) if subject else None
        # The second column of a foreign key is in the other table, if there is another.
        tables = (own, next((name for name in inputs if name != own), own)) if own else ()
        yield CheckOutline(test.name, inputs, own, tuple(zip(tables, test.only_columns, strict=False)))
    for node in contents.nodes:
        if node.freshness:
            source = asset_of(node.relation)
            yield CheckOutline(
                node.freshness.name, (source,), source, ((source, node.loaded_at),) if node.loaded_at else ()
            )

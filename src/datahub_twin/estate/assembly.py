"""Builds the estate from the facts. Pure: it takes only what the scope reaches, and sorts it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from datahub_twin.estate import queries
from datahub_twin.estate.consumers import KINDS, connected
from datahub_twin.estate.edges import Edges, some
from datahub_twin.estate.facts import CatalogFacts, DatasetFacts, Labels
from datahub_twin.estate.folding import Folding, Group
from datahub_twin.estate.model import Asset, Column, Estate, Query, Scope
from datahub_twin.estate.urns import entity_id, entity_type
from datahub_twin.graphs import reachable
from datahub_twin.hashing import digest

_USAGE_WINDOW_MS = 30 * 24 * 3600 * 1000


def assemble(scope: Scope, facts: CatalogFacts, folding: Folding) -> Estate:
    tests = defaultdict(list)
    for urn, dataset in facts.assertions.items():
        tests[folding.names.get(dataset or "")].append(urn)
    counts = _query_counts(facts, folding)
    assets = {
        name: _dataset(name, group, facts, tests[name], counts.get(name)) for name, group in folding.groups.items()
    }
    reached = connected(facts, folding.names)
    consumers = {asset.name: asset for asset in _consumers(facts, reached)}
    names = {**folding.names, **{asset.urns[0]: name for name, asset in consumers.items()}}
    # Of an ephemeral model DataHub has only the columns that it could infer, or that someone documented.
    known = {name: asset.columns for name, asset in assets.items() if asset.columns and folding.groups[name].tables}
    edges = Edges(folding, names, known)
    _add_edges(edges, facts, names, reached)
    return Estate(
        scope,
        dict(sorted((assets | consumers).items())),
        edges.table_edges,
        edges.column_edges,
        tuple(sorted(_queries(facts, folding.names))),
        edges.dangling,
        tuple(sorted({*folding.warnings, *edges.warnings, *_unread(facts, folding)})),
        tuple(facts.shortfalls.warnings()),
        _over_query_cap(facts, folding),
    )


def _unread(facts: CatalogFacts, folding: Folding) -> Iterator[str]:
    """Yield a warning for each thing that the catalog holds, or may hold, and the estate does not."""
    yield from facts.shortfalls.warnings()
    if refused := {name for urn, name in folding.names.items() if facts.usage.get(urn, {}) is None}:
        yield f"The catalog would not give the usage of {some(refused)}."
    if capped := _over_query_cap(facts, folding):
        yield f"Only the newest {queries.MOST_QUERIES:,} queries were read of {some(capped)}. The catalog has more."


def _over_query_cap(facts: CatalogFacts, folding: Folding) -> tuple[str, ...]:
    return tuple(sorted({name for urn, name in folding.names.items() if urn in facts.over_query_cap}))


def _dataset(name: str, group: Group, facts: CatalogFacts, tests: Iterable[str], query_count: int | None) -> Asset:
    # A table can be a source in one dbt project and a model in another. The model comes last, and so wins.
    nodes = sorted(group.nodes, key=lambda urn: facts.definitions.get(urn) is not None)
    parts = {urn: found for urn in (*group.tables, *nodes) if (found := facts.datasets[urn])}
    from_dbt = {key: value for urn in nodes for key, value in parts[urn].labels.properties.items()}
    view = next(filter(None, map(facts.definitions.get, group.tables)), None)
    model = facts.definitions.get(nodes[-1]) if nodes else None
    in_warehouse = "table"
    if view is not None:
        in_warehouse = "materialized_view" if view.materialized else "view"
    return Asset(
        name,
        urns=tuple(sorted(parts)),
        database=group.place.database,
        relation=group.place.relation,
        materialization=from_dbt.get("materialization", in_warehouse),
        dbt_id=from_dbt.get("dbt_unique_id"),
        columns=_columns(list(parts.values())),
        sql=view.text if view else None,
        template=model.text if model else None,
        assertions=tuple(sorted(tests)),
        query_count=query_count,
        **_labels([part.labels for part in parts.values()], facts),
    )


def _columns(parts: Sequence[DatasetFacts]) -> tuple[Column, ...]:
    """The warehouse's columns, else dbt's, with the tags that any sibling gives them."""
    columns, *others = [part.columns for part in parts if part.columns] or [()]
    tags: dict[str, set[str]] = defaultdict(set)
    for column in (column for other in others for column in other if column.tags):
        tags[column.name.casefold()].update(column.tags)
    if not tags:
        return columns
    return tuple(replace(c, tags=tuple(sorted(tags[c.name.casefold()].union(c.tags)))) for c in columns)


def _labels(parts: Sequence[Labels], facts: CatalogFacts) -> dict[str, Any]:
    return {
        "owners": tuple(facts.owners[urn] for urn in sorted({urn for part in parts for urn in part.owners})),
        "tags": tuple(sorted({urn for part in parts for urn in part.tags})),
        "properties": dict(sorted({key: value for part in parts for key, value in part.properties.items()}.items())),
    }


def _query_counts(facts: CatalogFacts, folding: Folding) -> dict[str, int]:
    """The window ends at the scope's newest bucket, not now, so that an unchanged catalog gives one estate."""
    usage = {urn: buckets for urn in folding.names if (buckets := facts.usage.get(urn))}
    start = max(map(max, usage.values()), default=0) - _USAGE_WINDOW_MS
    counts: dict[str, int] = {}
    for urn, buckets in usage.items():
        name = folding.names[urn]
        counts[name] = max(counts.get(name, 0), sum(count for time, count in buckets.items() if time > start))
    return counts


def _consumers(facts: CatalogFacts, reached: Collection[str]) -> Iterator[Asset]:
    """Each is named `kind:title`. Those that share a title also get a mark made from their URN."""
    found = {urn: consumer for urn in reached if (consumer := facts.consumers.get(urn))}
    kinds = {urn: KINDS[entity_type(urn)] for urn in found}
    titles = {urn: f"{kinds[urn]}:{each.title or urn.rpartition(',')[2].rstrip(')')}" for urn, each in found.items()}
    uses = Counter(titles.values())
    for urn, title in titles.items():
        name = title if uses[title] == 1 else f"{title}#{digest(urn)[:8]}"
        yield Asset(name, kinds[urn], (urn,), **_labels([found[urn].labels], facts))


def _add_edges(edges: Edges, facts: CatalogFacts, names: Mapping[str, str], reached: Collection[str]) -> None:
    for urn in names:
        found = facts.datasets.get(urn) or facts.consumers.get(urn)
        if isinstance(found, DatasetFacts):
            upstreams: Iterable[str] = found.upstreams
        else:
            upstreams = _past_bridges(urn, facts, names, reached)
        for upstream in upstreams:
            edges.add(upstream, urn)
        for output in facts.outputs.get(urn, ()):
            edges.add(urn, output)
        for link in found.links if found else ():
            if isinstance(found, DatasetFacts) or link.upstream in names:
                edges.add_link(link)


def _past_bridges(urn: str, facts: CatalogFacts, names: Mapping[str, str], reached: Collection[str]) -> set[str]:
    """Return the assets that a consumer reads, directly or through other platforms' datasets."""

    def inputs_of_bridge(each: str) -> Iterable[str]:
        is_bridge = each in reached and each not in names
        return facts.inputs.get(each, ()) if is_bridge else ()

    return {each for each in reachable(facts.inputs.get(urn, ()), inputs_of_bridge) if each in names}


def _queries(facts: CatalogFacts, names: Mapping[str, str]) -> Iterator[Query]:
    for urn, query in facts.queries.items():
        if query and (subjects := {names[subject] for subject in query.subjects if subject in names}):
            yield Query(urn, query.title or entity_id(urn), query.sql, tuple(sorted(subjects)))

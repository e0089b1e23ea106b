"""Adding the proven edges that the catalog lacks, and taking them back. Each carries a mark of its estate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from datahub.metadata.schema_classes import UpstreamLineageClass
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin.errors import CatalogError, TwinError
from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.estate.urns import is_dbt
from datahub_twin.evidence.records import Record
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.publish.gateway import Gateway, stamp
from datahub_twin.publish.links import Link, add_link, column_links, links_in, marked_links, read_lineage, remove_link
from datahub_twin.publish.memory import Memory


class EdgesWritten(Record):
    table_edges: int
    column_edges: int
    skipped: dict[str, str]
    """For each missing edge that was not written, the reason."""
    withdrawn: int = 0
    """The edges that release 0.1.0 wrote, and that are not proven."""


class _Unwritable(TwinError):
    """An edge cannot be written to the catalog. Its cause says why."""


def write_edges(gateway: Gateway, memory: Memory, estate: Estate, edges: Sequence[MissingEdge]) -> EdgesWritten:
    """Patch in what is not there yet, and read it back."""
    ends = {name for edge in edges for name in (edge.upstream, edge.downstream)} & estate.assets.keys()
    datasets = (estate.assets[name] for name in ends if estate.assets[name].kind is AssetKind.DATASET)
    stored = read_lineage(gateway, (urn for asset in datasets for urn in asset.urns), even_removed=False)
    wanted: dict[str, set[Link]] = defaultdict(set)
    skipped = {}
    for edge in edges:
        try:
            urn, links = _place(edge, estate, stored)
            wanted[urn] |= links - links_in(stored[urn])
        except _Unwritable as reason:
            skipped[str(edge)] = str(reason)
    wanted = {urn: links for urn, links in sorted(wanted.items()) if links}
    memory.track(memory.urns | wanted.keys())
    gateway.send([proposal for urn in wanted for proposal in _adding(urn, wanted[urn], memory.estate).build()])
    found = read_lineage(gateway, wanted, even_removed=True)
    if lost := [urn for urn, links in wanted.items() if not links <= links_in(found[urn])]:
        raise CatalogError(f"DataHub accepted lineage for {lost[0]} but did not store it.", "Its own log says why.")
    columns = sum(bool(link.downstream_field) for links in wanted.values() for link in links)
    return EdgesWritten(table_edges=sum(map(len, wanted.values())) - columns, column_edges=columns, skipped=skipped)


def remove_edges(gateway: Gateway, estate: str, datasets: Iterable[str], *, dry_run: bool) -> int:
    """Take this estate's marked edges off these datasets, and say how many there were."""
    count = 0
    for urn, lineage in read_lineage(gateway, datasets, even_removed=True).items():
        builder, before = DatasetPatchBuilder(urn, system_metadata=stamp()), count
        for proven in (True, False):
            for link in sorted(marked_links(lineage, estate, proven=proven)):
                remove_link(builder, link, estate, proven=proven)
                count += 1
        if count > before and not dry_run:
            gateway.send(list(builder.build()))
    return count


def _place(edge: MissingEdge, estate: Estate, stored: dict[str, UpstreamLineageClass]) -> tuple[str, set[Link]]:
    """The sibling that is to hold an edge, and the links that make it up."""
    upstream, downstream = (estate.assets.get(name) for name in (edge.upstream, edge.downstream))
    sources = [urn for urn in upstream.urns if urn in stored] if upstream else []
    targets = [urn for urn in downstream.urns if urn in stored] if downstream else []
    if not (upstream and downstream and sources and targets):
        raise _Unwritable("Twin writes edges only between datasets that the catalog has")

    def foreign_inputs(urn: str) -> int:
        return sum(known.dataset not in downstream.urns for known in stored[urn].upstreams)

    target = max(targets, key=lambda urn: (foreign_inputs(urn), is_dbt(urn)))
    if any(len(entry.downstreams or ()) != 1 for entry in stored[target].fineGrainedLineages or ()):
        raise _Unwritable("DataHub cannot patch lineage in which an entry has several downstream columns")
    source = max(sources, key=lambda urn: (Link(urn) in links_in(stored[target]), not is_dbt(urn)))
    links: set[Link] = set()
    # A lone column edge would claim that no other column of the dataset reads anything.
    if any(known.downstream == edge.downstream for known in estate.column_edges):
        for column, feeds in edge.feeds.items():
            links |= column_links(source, upstream, column, target, downstream, feeds)
    if not links and not edge.table_edge_missing:
        raise _Unwritable("the evidence names no column of the catalog's which it feeds")
    return target, {Link(source), *links}


def _adding(urn: str, links: Iterable[Link], estate: str) -> DatasetPatchBuilder:
    builder = DatasetPatchBuilder(urn, system_metadata=stamp())
    for link in sorted(links):
        add_link(builder, link, estate)
    return builder

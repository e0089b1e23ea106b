"""The edges that release 0.1.0 wrote without proof. Each is either marked as proven, or withdrawn.

One that is marked is not judged again, since adding an edge to the catalog lapses the very evidence that proved it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field

from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin.errors import CatalogError
from datahub_twin.estate.model import Asset, Estate
from datahub_twin.evidence.edges import ProvenEdge, proven_edges
from datahub_twin.evidence.records import Experiment
from datahub_twin.publish.gateway import Gateway, Proposal, stamp
from datahub_twin.publish.links import Link, add_link, column_links, marked_links, read_lineage, remove_link


@dataclass(frozen=True)
class OldEdges:
    estate: str = ""
    proven: Mapping[str, Set[Link]] = field(default_factory=dict)
    """By the URN that holds them."""
    unproven: Mapping[str, Set[Link]] = field(default_factory=dict)
    """It has the same keys as `proven`."""

    @property
    def withdrawn(self) -> int:
        return sum(map(len, self.unproven.values()))

    def proposals(self) -> Iterator[Proposal]:
        for urn, proven in sorted(self.proven.items()):
            builder = DatasetPatchBuilder(urn, system_metadata=stamp())
            for link in sorted(proven):
                add_link(builder, link, self.estate)
            # A table edge is replaced in place. A column edge's mark is part of its key.
            for link in sorted({*self.unproven[urn], *(link for link in proven if link.downstream_field)}):
                remove_link(builder, link, self.estate, proven=False)
            yield from builder.build()


def review_old_edges(
    gateway: Gateway, mark: str, estate: Estate, standing: Callable[[], Iterable[Experiment]]
) -> OldEdges:
    """Find the edges that carry the estate's `mark`, and hold them against the experiments that have not lapsed."""
    holders = {urn: asset for asset in estate.datasets for urn in asset.urns}
    stored = read_lineage(gateway, holders, even_removed=True)
    old = {urn: links for urn, lineage in stored.items() if (links := marked_links(lineage, mark, proven=False))}
    if not old:
        return OldEdges()
    victims = {holders[urn].name for urn in old}
    edges = {
        edge
        for experiment in standing()
        for victim in victims.intersection(experiment.damaged)
        for edge in proven_edges(experiment, victim)
    }
    shown = {link for edge in edges for link in _links(edge, estate.assets)}
    proven = {urn: {link for link in links if (urn, link) in shown} for urn, links in old.items()}
    return OldEdges(mark, proven, {urn: links - proven[urn] for urn, links in old.items()})


def settle_old_edges(gateway: Gateway, edges: OldEdges) -> None:
    """Send the changes, and read them back."""
    if not edges.proven:
        return
    gateway.send(list(edges.proposals()))
    for urn, lineage in read_lineage(gateway, edges.proven, even_removed=True).items():
        if marked_links(lineage, edges.estate, proven=False):
            raise CatalogError(f"DataHub accepted lineage for {urn} but did not store it.", "Its own log says why.")


def _links(edge: ProvenEdge, assets: Mapping[str, Asset]) -> Iterator[tuple[str, Link]]:
    """Each way to store an edge, between any two siblings, with the URN that would hold it."""
    upstream, downstream = assets.get(edge.upstream), assets[edge.downstream]
    if upstream is None:
        return
    for source in upstream.urns:
        for target in downstream.urns:
            links = column_links(source, upstream, edge.column, target, downstream, edge.feeds) if edge.column else ()
            yield from ((target, link) for link in (Link(source), *links))

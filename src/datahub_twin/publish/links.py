"""Twin's edges as DataHub stores them, and the marks by which Twin finds them again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import time

from datahub.metadata.schema_classes import (
    AuditStampClass,
    FineGrainedLineageClass,
    UpstreamClass,
    UpstreamLineageClass,
)
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin.estate.model import Asset
from datahub_twin.estate.urns import field_urn
from datahub_twin.names import matching
from datahub_twin.publish.gateway import Gateway, is_removed
from datahub_twin.publish.identity import ACTOR

_MARK, _PROVEN = "twin", "twinProven"


@dataclass(frozen=True, order=True)
class Link:
    """A table edge, or a column edge between two schema fields."""

    upstream: str
    downstream_field: str = ""


def read_lineage(gateway: Gateway, urns: Iterable[str], *, even_removed: bool) -> dict[str, UpstreamLineageClass]:
    return {
        urn: stored.get("upstreamLineage") or UpstreamLineageClass([])
        for urn, stored in gateway.read(urns, "upstreamLineage", "status").items()
        if even_removed or not is_removed(stored)
    }


def links_in(lineage: UpstreamLineageClass) -> set[Link]:
    return {Link(upstream.dataset) for upstream in lineage.upstreams} | _column_links(lineage, None)


def marked_links(lineage: UpstreamLineageClass, estate: str, *, proven: bool) -> set[Link]:
    """This estate's links that are marked as proven; or those that are not, which release 0.1.0 wrote."""
    marks = ((upstream.dataset, upstream.properties or {}) for upstream in lineage.upstreams)
    tables = {Link(urn) for urn, mark in marks if mark.get(_MARK) == estate and (_PROVEN in mark) == proven}
    return tables | _column_links(lineage, _operation(estate, proven))


def column_links(
    source: str, upstream: Asset, column: str, target: str, downstream: Asset, feeds: Iterable[str] | None
) -> set[Link]:
    """From a column of the sibling `source` to those that it `feeds` of the sibling `target`. None stands for all."""
    fed = [each.name for each in downstream.columns] if feeds is None else feeds
    fields = list(_fields(target, downstream, fed))
    return {Link(origin, field) for origin in _fields(source, upstream, [column]) for field in fields}


def add_link(builder: DatasetPatchBuilder, link: Link, estate: str) -> None:
    """Add it, marked as proven."""
    if link.downstream_field:
        builder.add_fine_grained_lineage(_entry(link, _operation(estate, True)))
    else:
        now, mark = AuditStampClass(round(time() * 1000), ACTOR), {_MARK: estate, _PROVEN: "true"}
        builder.add_upstream_lineage(UpstreamClass(link.upstream, "TRANSFORMED", now, properties=mark))


def remove_link(builder: DatasetPatchBuilder, link: Link, estate: str, *, proven: bool) -> None:
    if link.downstream_field:
        builder.remove_fine_grained_lineage(_entry(link, _operation(estate, proven)))
    else:
        builder.remove_upstream_lineage(link.upstream)


def _operation(estate: str, proven: bool) -> str:
    return f"{_MARK}-proven-{estate}" if proven else f"{_MARK}-{estate}"


def _entry(link: Link, operation: str) -> FineGrainedLineageClass:
    return FineGrainedLineageClass(
        upstreamType="FIELD_SET",
        downstreamType="FIELD",
        upstreams=[link.upstream],
        downstreams=[link.downstream_field],
        transformOperation=operation,
    )


def _column_links(lineage: UpstreamLineageClass, operation: str | None) -> set[Link]:
    return {
        Link(source, target)
        for entry in lineage.fineGrainedLineages or ()
        if operation in (None, entry.transformOperation)
        for source in entry.upstreams or ()
        for target in entry.downstreams or ()
    }


def _fields(urn: str, asset: Asset, names: Iterable[str]) -> Iterator[str]:
    paths = {column.name: column.path for column in asset.columns}
    return (field_urn(urn, paths[found[0]]) for name in names if len(found := matching(name, paths)) == 1)

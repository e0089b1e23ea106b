import pytest
from datahub.metadata import schema_classes as m

from datahub_twin.api.publishing import memory_of, open_gateway, unwrite
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.estate.model import ColumnEdge, TableEdge
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.publish.lineage import write_edges
from tests.support.catalog import lineage
from tests.support.publishing import Shop
from tests.support.services import catalog_and_mcp


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with catalog_and_mcp(tmp_path_factory.mktemp("lineage")) as running:
        yield running


@pytest.fixture
def shop(shared, tmp_path):
    return Shop(shared[0], tmp_path.name)


@pytest.fixture
def fresh_workspace(shared, shop, tmp_path_factory):
    def make():
        root = tmp_path_factory.mktemp("workspace")
        catalog = {"server": shop.catalog.url, "platform_instance": shop.instance}
        workspace = Workspace(parse_config({"catalog": catalog}, root, "test"), root)
        workspace.mcp = shared[1]
        return workspace

    return make


def missing(upstream, columns, downstream, table_edge_missing=False, feeds=None):
    names = {"upstream": f"public.{upstream}", "downstream": f"public.{downstream}", "upstream_columns": columns}
    rest = {"downstream_columns": (), "feeds": dict.fromkeys(columns, feeds), "fault": {}, "replay": ""}
    return MissingEdge(**names, **rest, table_edge_missing=table_edge_missing)


def write(workspace, *edges):
    with open_gateway(workspace) as gateway:
        return write_edges(gateway, memory_of(workspace), workspace.estate, edges)


def edges_of(workspace):
    return {*workspace.estate.table_edges, *workspace.estate.column_edges}


def test_edges_are_added_once_and_unwritten_without_the_workspace(shop, fresh_workspace):
    found = missing("orders", ("status",), "rev"), missing("rev", ("total",), "ids", table_edge_missing=True)
    with fresh_workspace() as workspace:
        before = edges_of(workspace)
        written, again = write(workspace, *found), write(workspace, *found)
    assert (written.table_edges, written.column_edges, again.table_edges, again.column_edges) == (1, 2, 0, 0)
    with fresh_workspace() as workspace:
        assert edges_of(workspace) - before == {
            ColumnEdge("public.orders", "status", "public.rev", "total"),
            ColumnEdge("public.rev", "total", "public.ids", "id"),
            TableEdge("public.rev", "public.ids"),
        }
        assert unwrite(workspace, dry_run=True).edges_removed == 3
        assert unwrite(workspace).edges_removed == 3
    with fresh_workspace() as workspace:
        assert edges_of(workspace) == before


def test_an_edge_that_somebody_else_has_since_stated_stays(shop, fresh_workspace):
    with fresh_workspace() as workspace:
        write(workspace, missing("rev", ("total",), "ids", table_edge_missing=True))
        shop.catalog.lineage(shop.ids, [shop.orders, shop.rev], {"id": [(shop.rev, "total")]})
        theirs = shop.catalog.graph.get_aspect(shop.ids, m.UpstreamLineageClass)
        assert unwrite(workspace).edges_removed == 0
    assert shop.catalog.graph.get_aspect(shop.ids, m.UpstreamLineageClass) == theirs


def test_what_cannot_be_written_is_skipped_with_its_reason(shop, fresh_workspace):
    shared_entry = lineage(shop.ids, [shop.orders], {"id": [(shop.orders, "id")]})
    shared_entry.fineGrainedLineages[0].downstreams.append(f"urn:li:schemaField:({shop.ids},other)")
    shop.catalog.emit(shop.ids, shared_entry)
    edges = missing("orders", ("amt",), "ids"), missing("orders", ("id",), "rev", feeds=()), missing("gone", (), "rev")
    with fresh_workspace() as workspace:
        written = write(workspace, *edges)
    assert (written.table_edges, written.column_edges) == (0, 0)
    for reason, word in zip(written.skipped.values(), ("several", "which", "only between"), strict=True):
        assert word in reason

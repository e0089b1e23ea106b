"""The MCP client: bad connections, and a server that fails."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from datahub_twin.config import CatalogConnection
from datahub_twin.errors import CatalogError
from datahub_twin.estate import tools
from datahub_twin.estate.aspects import read_aspects
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.model import Scope
from datahub_twin.estate.reader import Reader
from datahub_twin.local.server import LocalCatalog
from tests.support.catalog import Catalog, dataset_urn
from tests.support.commands import TWIN
from tests.support.relay import dead_proxy

DATASETS = "entity_type = dataset"


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def refusal(connection):
    with closing(McpClient(connection)) as mcp:
        with pytest.raises(CatalogError) as error:
            tools.search(mcp, DATASETS)
        assert not is_running(mcp.pid)
    return str(error.value)


@pytest.mark.parametrize(
    ("token", "reason"), [(None, "needs a token"), ("marked", "refused the token"), ("marked\n", "line break")]
)
def test_a_wrong_token_is_named_but_not_quoted(tmp_path, token, reason):
    with LocalCatalog(tmp_path / "c.db", token="sesame") as server:
        message = refusal(CatalogConnection(server.url, token))
    assert reason in message and "marked" not in message


def test_an_old_a_misaddressed_and_a_stopped_catalog(tmp_path):
    with LocalCatalog(tmp_path / "c.db", version="1.3.0") as server:
        assert "1.4 and later" in refusal(CatalogConnection(server.url))
        assert "metadata service" in refusal(CatalogConnection(f"{server.url}/elsewhere"))
    assert f"Cannot reach the catalog at {server.url}" in refusal(CatalogConnection(server.url))


@pytest.mark.slow
def test_a_server_that_dies_is_replaced_and_one_that_hangs_is_stopped(tmp_path, monkeypatch):
    """All in a shell whose token, ~/.netrc and proxy are meant for somewhere else."""
    (tmp_path / "netrc").write_text("default login somebody password else")
    with LocalCatalog(tmp_path / "c.db", token="sesame") as server, dead_proxy() as proxy:
        urn = Catalog(server.url, "sesame").dataset("a.b.c")
        for name, value in {**proxy, "DATAHUB_GMS_TOKEN": "another", "NETRC": str(tmp_path / "netrc")}.items():
            monkeypatch.setenv(name, value)
        with closing(McpClient(CatalogConnection(server.url, "sesame"))) as mcp:
            assert tools.search(mcp, DATASETS) == {urn}
            os.kill(mcp.pid, signal.SIGKILL)
            found = read_aspects(mcp, [urn, dataset_urn("none")], ["status", "ownership"])
            assert found == {urn: {"status": {"removed": False}}, dataset_urn("none"): None}
            os.kill(mcp.pid, signal.SIGSTOP)
            mcp._deadline = 0.2
            with pytest.raises(CatalogError, match=r"did not answer search within 0\.2 seconds"):
                tools.search(mcp, f"name = {'more_than_a_pipe_holds' * 10_000}")
            assert not is_running(mcp.pid)
            mcp._deadline = 120
            assert tools.search(mcp, DATASETS) == {urn}


def test_an_empty_local_catalog_says_how_to_fill_it(tmp_path):
    (tmp_path / "twin.yml").write_text("catalog: {server: local}")
    with dead_proxy() as proxy:
        result = subprocess.run([TWIN, "read"], cwd=tmp_path, env=os.environ | proxy, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith("Error: The catalog holds no datasets. Run `twin catalog ingest`.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the child through /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_server_behind(scoped, tmp_path, number):
    (tmp_path / "twin.yml").write_text(f"catalog: {{server: '{scoped.catalog.url}'}}")
    with subprocess.Popen([TWIN, "read"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as twin:
        while not (children := Path(f"/proc/{twin.pid}/task/{twin.pid}/children").read_text().split()):
            assert twin.poll() is None
            time.sleep(0.02)
        time.sleep(0.2)
        twin.send_signal(number)
        assert twin.stderr.read().endswith("Interrupted.\n")
    assert not is_running(int(children[0]))


def test_the_stock_server_sends_the_same_requests_and_gives_the_same_estate(scoped):
    orders = scoped.table("public.orders")
    revenue = scoped.table("public.revenue", view_sql="select id from orders")
    scoped.catalog.lineage(revenue, [orders], {"id": [(orders, "id")]})
    scoped.catalog.chart(scoped.instance, [revenue])
    scoped.catalog.query(scoped.instance, "select id from public.revenue", [revenue])

    def read(mcp):
        exchanges = []
        scoped.relay.spoil = exchanges.append
        estate = Reader(mcp, Scope("postgres", scoped.instance)).read().estate
        return estate, {json.dumps([e.path, e.request]) for e in exchanges if e.from_mcp and e.request}

    with closing(McpClient(scoped.mcp.connection, fast=False)) as stock:
        stock.call("search")
        estate, requests = read(stock)
    assert read(scoped.mcp) == (estate, requests)
    assert any("GetEntity" in request for request in requests)

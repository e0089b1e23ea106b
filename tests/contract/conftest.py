"""The servers that the contract is held against: the local catalog always, and DataHub itself on request.

TWIN_TEST_DATAHUB is a server's URL, with TWIN_TEST_DATAHUB_TOKEN if it needs one, or `docker` to start one.

Each test makes a platform instance of its own, and deletes its datasets. The definitions `twin.*` and
`twin_contract.tier` stay, as does the offset of the pipeline `twin-contract`. One test soft-deletes `twin.estate` for a
few seconds, and every write takes Twin's search filters off. A test that passes locally and fails on DataHub shows
where the local catalog is wrong, and Twin probably with it.
"""

import os
import secrets
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
import requests
from datahub.metadata.schema_classes import SiblingsClass

from datahub_twin import api
from datahub_twin.config import CatalogConnection, parse_config
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.local.server import LocalCatalog
from tests.support.actions import until
from tests.support.catalog import Catalog
from tests.support.publishing import Shop

REAL = os.environ.get("TWIN_TEST_DATAHUB")
DOCKER = Path(__file__).parents[2] / "docker"


@contextmanager
def datahub_in_docker(folder):
    from docker.errors import DockerException
    from testcontainers.compose import DockerCompose
    from testcontainers.core.docker_client import DockerClient

    try:
        DockerClient().client.ping()
    except (DockerException, requests.RequestException):
        pytest.fail("testcontainers finds no Docker engine. Start one, or give a DataHub's URL.", pytrace=False)
    settings = folder / "compose.env"
    settings.write_text(f"TWIN_STACK=twin-contract-{secrets.token_hex(4)}\nDATAHUB_PORT=0\n")
    compose = DockerCompose(DOCKER, "compose.yml", wait=False, env_file=str(settings), services=["datahub-gms"])
    try:
        compose.start()
        url = f"http://127.0.0.1:{compose.get_service_port('datahub-gms', 8080)}"
        until(lambda: is_healthy(url), lambda: compose.get_logs("datahub-gms")[0][-4000:])
        yield url
    finally:
        compose.services = None
        compose.stop()


def is_healthy(url):
    with suppress(requests.RequestException):
        return requests.get(f"{url}/health", timeout=5).ok


@pytest.fixture(scope="session", params=["local", "datahub"] if REAL else ["local"])
def local_server(request, tmp_path_factory):
    """The local catalog, or None where DataHub itself is under test."""
    if request.param != "local":
        yield None
        return
    # With a lag, a test that forgets to wait for DataHub's indexes fails here too.
    with LocalCatalog(tmp_path_factory.mktemp("contract") / "catalog.db", index_lag=0.2) as server:
        yield server


@pytest.fixture(scope="session")
def connection(local_server, tmp_path_factory):
    if local_server:
        yield CatalogConnection(local_server.url, is_local=True)
    elif REAL == "docker":
        with datahub_in_docker(tmp_path_factory.mktemp("contract")) as url:
            yield CatalogConnection(url)
    else:
        yield CatalogConnection(REAL.rstrip("/"), os.environ.get("TWIN_TEST_DATAHUB_TOKEN") or None)


@pytest.fixture(scope="session")
def mcp(connection):
    with closing(McpClient(connection, fast=connection.is_local)) as client:
        yield client


@pytest.fixture
def shop(connection):
    """An estate under a platform instance that nobody else has. It is deleted afterwards."""
    catalog = Catalog(connection.url, connection.token)
    shop = Shop(catalog, f"twin_contract_{secrets.token_hex(4)}")
    yield shop
    for urn in shop.urns:
        catalog.graph.hard_delete_entity(urn)


@pytest.fixture
def workspace(connection, mcp, shop, tmp_path):
    """The shop's, once DataHub has indexed all of it. What Twin wrote is removed afterwards."""
    keys = {"catalog": {"platform_instance": shop.instance}, "publish": {"incidents": "observed"}}
    graph = shop.catalog.graph
    until(lambda: all(graph.get_aspect(urn, SiblingsClass) for urn in (shop.rev, shop.model)))
    rule = {"field": "urn", "condition": "EQUAL", "values": list(shop.urns)}
    until(
        lambda: (
            set(graph.get_urns_by_filter(entity_types=["dataset"], extraFilters=[rule], skip_cache=True))
            == set(shop.urns)
        )
    )
    with ExitStack() as stack:
        workspace = stack.enter_context(api.Workspace(parse_config(keys, tmp_path, "test"), tmp_path, connection))
        workspace.mcp = mcp
        stack.callback(api.unwrite, workspace)
        yield workspace

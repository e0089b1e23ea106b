"""A catalog that fails during `twin write`: nothing partial is published, and the next write finishes the work."""

import itertools
from collections import Counter
from contextlib import closing

import pytest

from datahub_twin import api
from datahub_twin.api.watching import upkeep_of
from datahub_twin.config import CatalogConnection
from datahub_twin.errors import CatalogError
from datahub_twin.estate import direct
from datahub_twin.publish.gateway import Gateway
from tests.support.actions import ChangeLog
from tests.support.publishing import drill
from tests.support.relay import Relay, broken_off, crashed, dead_proxy, halved, throttled

WRITE = "mcp /aspects?action=ingestProposalBatch"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(direct, "PAUSES", (0,) * len(direct.PAUSES))
    monkeypatch.setattr("urllib3.util.retry.Retry.sleep", lambda *_: None)


@pytest.fixture
def relay(shop):
    with Relay(shop.catalog.url) as relay:
        yield relay


@pytest.mark.parametrize("failure", [throttled, crashed])
def test_a_passing_failure_of_any_request_changes_nothing(open_workspace, shop, relay, failure):
    workspace, seen = open_workspace(shop, via=relay, incidents="observed"), Counter()
    workspace.ledger.record(drill())

    def the_first_of_each_kind(exchange):
        seen[exchange.kind] += 1
        if seen[exchange.kind] == 1:
            failure(exchange)

    relay.spoil = the_first_of_each_kind
    assert api.write(workspace).entities_written == {"assertion": 1, "incident": 2, "document": 3}
    assert seen[WRITE] > 1 and api.prove(workspace).holds
    (assertion,) = shop.own("assertion")
    assert len(shop.runs(assertion)) == 1


def test_wherever_a_write_breaks_off_the_next_one_finishes_it(open_workspace, new_shop, relay):
    """The relay spoils the answer, so the catalog has stored what Twin was told that it has not."""
    for last_good, failure in enumerate(itertools.cycle([throttled, crashed, broken_off, halved])):
        shop, requests = new_shop(), itertools.count()
        workspace = open_workspace(shop, shop.instance, via=relay, incidents="observed")
        workspace.ledger.record(drill())
        relay.spoil = lambda exchange: next(requests) >= last_good and failure(exchange)  # noqa: B023
        try:
            api.write(workspace)
        except CatalogError:
            assert [attempt.error is not None for attempt in workspace.ledger.attempts()] == [True]
        if next(requests) <= last_good:
            break
        relay.reset()
        api.write(workspace)
        assert api.prove(workspace).holds, last_good
        assert (len(shop.incidents("ACTIVE")), len(shop.own("assertion"))) == (2, 1)
    assert last_good > 5


def test_a_read_that_fails_part_way_publishes_nothing(open_workspace, shop, shared, monkeypatch):
    """Without its lineage the estate would rank differently, and without a dataset that one would lose its values."""
    workspace, mcp = open_workspace(shop), shared[1]
    upkeep = upkeep_of(workspace)
    upkeep.update({}, reconcile=True, new_evidence=False)
    log, attempt = ChangeLog(shop.catalog), mcp._attempt

    def without_lineage(tool, arguments):
        return (None, "500") if "upstreamLineage" in arguments.get("aspect_names", ()) else attempt(tool, arguments)

    with monkeypatch.context() as patch:
        patch.setattr(mcp, "_attempt", without_lineage)
        del workspace.estate
        for publish in (
            lambda: api.write(workspace),
            lambda: upkeep.update({}, reconcile=True, new_evidence=False),
            lambda: upkeep.update({shop.ids: ["upstreamLineage"]}, reconcile=False, new_evidence=False),
        ):
            with pytest.raises(CatalogError, match="failed in get_aspect_history"):
                publish()
    assert log.texts() == []
    assert api.prove(workspace).holds


def test_a_cycle_in_lineage_is_read_ranked_written_and_proved(open_workspace, shop):
    shop.catalog.lineage(shop.orders, [shop.ids, shop.orders], {"id": [(shop.ids, "id"), (shop.orders, "id")]})
    workspace = open_workspace(shop)
    api.read(workspace)
    api.write(workspace)
    assert api.prove(workspace).holds
    assert [shop.catalog.properties(urn)["twin.blast_radius"] for urn in (shop.orders, shop.rev)] == [[2], [0]]


def test_a_proxy_and_a_login_meant_for_elsewhere_do_not_get_in_the_way(lone_shop, tmp_path, monkeypatch):
    shop = lone_shop(token="sesame")
    (tmp_path / "netrc").write_text("default login somebody password else")
    connection = CatalogConnection(shop.catalog.url, "sesame")
    with dead_proxy() as proxy:
        for name, value in {**proxy, "NETRC": str(tmp_path / "netrc")}.items():
            monkeypatch.setenv(name, value)
        with closing(Gateway(connection)) as gateway:
            assert gateway.read([shop.orders], "status").keys() == {shop.orders}

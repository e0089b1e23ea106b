"""The estate is kept between commands, and never stands for a read that would give another."""

import json
import logging
import signal
import time

import pytest
import yaml
from click.testing import CliRunner
from datahub.metadata import schema_classes as m
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin import api
from datahub_twin.api.publishing import write_lineage
from datahub_twin.cli import twin
from datahub_twin.estate import cache
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.local.content import content_hash
from datahub_twin.local.server import LocalCatalog
from tests.support.catalog import Catalog
from tests.support.reading import assertion, table_edges, usage
from tests.support.services import catalog_and_mcp


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    with catalog_and_mcp(folder / ".twin") as (catalog, mcp):
        yield folder, catalog, mcp


class Shop:
    """Two tables in a platform instance of their own, in the catalog whose file is the workspace's."""

    def __init__(self, served, instance):
        self.folder, self.catalog, self.mcp = served
        self.instance = instance
        self.orders = self.table("orders")
        self.revenue = self.table("revenue", view_sql="select id from orders")
        self.configure()

    def table(self, name, **details):
        return self.catalog.dataset(f"shop.public.{name}", instance=self.instance, **details)

    def configure(self, ghosts=None, **catalog):
        config = {"catalog": {"server": "local", "platform_instance": self.instance, **catalog}, "ghosts": ghosts or {}}
        (self.folder / "twin.yml").write_text(yaml.safe_dump(config))

    def open(self, **options):
        return api.Workspace.open(self.folder / "twin.yml", **options)

    def estate(self, *, is_read, **options):
        before = self.mcp.calls.total()
        with self.open(**options) as workspace:
            estate = workspace.estate
        assert (self.mcp.calls.total() > before) == is_read
        return estate

    def run(self, *arguments):
        result = CliRunner().invoke(twin, [*arguments, f"--config={self.folder / 'twin.yml'}"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result


@pytest.fixture
def shop(served, monkeypatch, tmp_path):
    monkeypatch.setattr(api.Workspace, "mcp", served[2])
    monkeypatch.setattr(api.Workspace, "catalog", served[2].connection)
    # A command takes these over for the rest of its process.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    logger = logging.getLogger("datahub_twin")
    for name in ("handlers", "level", "propagate"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    return Shop(served, tmp_path.name)


def test_an_unchanged_catalog_gives_the_same_estate_without_a_read(shop):
    shop.catalog.lineage(shop.revenue, [shop.orders], {"id": [(shop.orders, "id"), (shop.orders, "gone")]})
    shop.catalog.owners(shop.orders, "ada")
    shop.catalog.query("daily", "select * from public.orders", [shop.orders])
    shop.catalog.chart("sales", [shop.revenue])
    read = shop.estate(is_read=True)
    kept = shop.estate(is_read=False)
    assert (kept, kept.fingerprint, repr(kept)) == (read, read.fingerprint, repr(read))
    assert kept.dangling and kept.queries and kept.assets["public.orders"].owners
    assert shop.estate(is_read=True, refresh=True) == read
    assert shop.run("rank", "--json").stdout == shop.run("rank", "--json", "--refresh").stdout


def test_every_kind_of_change_is_read(shop):
    shop.catalog.define_property("tier")
    changes = [
        lambda: shop.catalog.tags(shop.orders, "gold"),
        lambda: shop.catalog.patch(DatasetPatchBuilder(shop.orders).set_structured_property("tier", 1)),
        lambda: usage(shop.catalog, shop.orders, 1, 7),
        lambda: assertion(shop.catalog, "not-null", shop.orders),
        lambda: shop.catalog.graph.hard_delete_entity(shop.revenue),
    ]
    fingerprints = [shop.estate(is_read=True).fingerprint]
    for change in changes:
        change()
        fingerprints.append(shop.estate(is_read=True).fingerprint)
    assert len(set(fingerprints)) == len(changes) + 1


def test_what_twin_publishes_is_no_change_but_its_lineage_is(shop):
    with shop.open() as workspace:
        assert api.write(workspace).values_written
    info = m.IncidentInfoClass("OPERATIONAL", [shop.orders], m.IncidentStatusClass("ACTIVE", stamp()), stamp())
    shop.catalog.emit("urn:li:incident:twin-1", info)
    assertion(shop.catalog, "twin-1", shop.orders)
    assert shop.estate(is_read=False) == shop.estate(is_read=True, refresh=True)

    with shop.open() as workspace:
        assert api.prove(workspace).holds
        write_lineage(workspace, [missing_edge()])
    assert table_edges(shop.estate(is_read=True)) == {"public.orders > public.revenue"}


def stamp():
    return m.AuditStampClass(0, "urn:li:corpuser:twin")


def missing_edge():
    ends = {"upstream": "public.orders", "downstream": "public.revenue"}
    return MissingEdge(**ends, upstream_columns=(), downstream_columns=(), table_edge_missing=True, fault={}, replay="")


def test_a_read_that_met_outdated_lineage_is_not_kept(shop):
    shop.catalog.chart(shop.instance, [shop.orders])
    first = shop.estate(is_read=True)
    shop.catalog.tags(shop.orders, "gold")
    shop.estate(is_read=True)
    shop.estate(is_read=False)

    chart = shop.catalog.chart(shop.instance, [shop.revenue])
    assert shop.estate(is_read=True).table_edges == first.table_edges
    shop.estate(is_read=True)
    shop.catalog.soft_delete(chart)


def test_a_read_during_which_the_catalog_changed_is_not_kept(tmp_path, shop):
    contents = iter(["before", "after", "before"])
    kept = cache.EstateCache(tmp_path / "estate.json", "key", content=lambda: next(contents))
    kept.start_reading()(api.Workspace.open(shop.folder / "twin.yml").estate)
    assert kept.load() is None


@pytest.mark.parametrize("text", ["", '["key", {"read_at": 1}]', '["key", {"content": "'])
def test_a_damaged_cache_is_made_anew(shop, text):
    (shop.folder / ".twin" / cache.CACHE_FILE).write_text(text)
    assert shop.estate(is_read=True) == shop.estate(is_read=False)


def test_other_settings_another_token_and_another_version_read_anew(shop, monkeypatch):
    remote = {"server": shop.catalog.url, "max_age": "1h"}
    for settings in (
        {},
        {"wide_lineage": "mcp"},
        {"ghosts": {"column_properties": ["origin"]}},
        remote,
        {**remote, "token": "another-user's"},
        {**remote, "server": shop.catalog.url.replace("127.0.0.1", "localhost")},
    ):
        shop.configure(**settings)
        shop.estate(is_read=True)
        shop.estate(is_read=False)
    monkeypatch.setattr("datahub_twin.__version__", "9.0")
    shop.estate(is_read=True)


def test_a_server_is_read_each_time_unless_max_age_is_set(shop):
    shop.configure(server=shop.catalog.url)
    shop.estate(is_read=True)
    shop.estate(is_read=True)


def test_an_estate_within_max_age_says_its_age(shop, monkeypatch):
    shop.configure(server=shop.catalog.url, max_age="1h")
    fresh = shop.run("rank", "--json")
    assert json.loads(fresh.stdout)["estate_max_age_seconds"] == 3600
    assert "ago" not in fresh.stderr
    shop.table("returns")

    now = time.time()
    monkeypatch.setattr(cache, "time", type("Clock", (), {"time": lambda: now + 1800}))
    kept = shop.run("rank", "--json")
    assert kept.stdout == fresh.stdout
    assert "The estate was read 30m" in kept.stderr
    assert "The estate was read 30m" in shop.run("rank").stdout
    assert 1800 <= json.loads(shop.run("next", "--json").stdout)["estate_age_seconds"] < 1860
    assert "estate_age_seconds" not in json.loads(shop.run("next", "--json", "--refresh").stdout)
    assert "public.returns" in shop.estate(is_read=False).assets

    now += 3601
    shop.estate(is_read=True)
    # After the clock was set back, the age is not known.
    now -= 60
    shop.estate(is_read=True)


def test_publishing_never_rests_on_an_old_estate(shop):
    shop.configure(server=shop.catalog.url, max_age="1h")
    shop.estate(is_read=True)
    shop.table("returns")
    with shop.open() as workspace:
        assert len(workspace.estate.datasets) == 2
        assert api.write(workspace).datasets == 3
        assert workspace.estate_age is not None
        write_lineage(workspace, [missing_edge()])
    assert table_edges(shop.estate(is_read=True)) == {"public.orders > public.revenue"}


def test_a_file_shows_nothing_while_search_lags_or_if_it_is_no_catalog(tmp_path):
    path = tmp_path / "catalog.db"
    assert (content_hash(path), path.exists()) == (None, False)
    with LocalCatalog(path, index_lag=600) as server:
        assert content_hash(path)
        Catalog(server.url).dataset("shop.public.orders")
        assert content_hash(path) is None
    path.write_text("no database" * 100)
    assert content_hash(path) is None

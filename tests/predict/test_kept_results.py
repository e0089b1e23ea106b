"""`predict` and `next` reuse what is slow to work out, until something that it rests on changes."""

import os
from dataclasses import replace

import pytest

from datahub_twin import api
from datahub_twin.config import parse_config
from datahub_twin.predict.predictors import Predictors
from tests.support.experiments import estate_of
from tests.support.reporting import shop

DUMP = "create table events (id int); create table {} () inherits (events);\n"


def parents_in(folder, **options):
    """Return who inherits from whom, and whether the dump was restored for that."""
    config = parse_config({"warehouse": {"url": "postgresql:///shop", "dump": "shop.sql"}}, folder, "the test")
    with api.Workspace(config, folder) as workspace:
        vars(workspace).update(options)
        workspace.estate = estate_of()
        return dict(workspace.code().shown_by), "restored_dump" in vars(workspace.runner)


@pytest.mark.slow
def test_a_dump_is_restored_again_only_if_it_may_have_changed(tmp_path):
    dump = tmp_path / "shop.sql"
    dump.write_text(DUMP.format("clicks"))
    clicks, orders = ({f"public.{name}": ("public.events",)} for name in ("clicks", "orders"))
    assert [parents_in(tmp_path), parents_in(tmp_path)] == [(clicks, True), (clicks, False)]
    assert parents_in(tmp_path, refresh=True) == (clicks, True)

    before = dump.stat()
    dump.write_text(DUMP.format("orders"))
    os.utime(dump, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert parents_in(tmp_path) == (orders, True)

    dump.rename(tmp_path / "part.sql")
    dump.write_text("\\ir part.sql\n")
    assert [parents_in(tmp_path), parents_in(tmp_path)] == [(orders, True), (orders, True)]


def test_the_queue_asks_the_predictors_again_only_if_the_estate_or_the_sql_changed(tmp_path, monkeypatch):
    asked, predict = [], Predictors.predict
    monkeypatch.setattr(Predictors, "predict", lambda self, fault: asked.append(fault) or predict(self, fault))

    def queue(estate, **settings):
        asked.clear()
        with api.Workspace(parse_config(settings, tmp_path, "the test"), tmp_path) as workspace:
            workspace.estate = estate
            return api.next_experiments(workspace), len(asked)

    estate = shop()
    entries, predictions = queue(estate)
    assert predictions == len(entries) > 0
    assert queue(estate) == (entries, 0)
    assert queue(replace(estate, column_edges=(), table_edges=estate.table_edges[1:]))[1] == predictions

    chart = next(name for name, asset in estate.assets.items() if asset.relation is None)
    for column in ("1", "2"):
        (tmp_path / "chart.sql").write_text(f"select {column} from {estate.datasets[0].name}")
        assert queue(estate, consumers={chart: "chart.sql"})[1] == predictions

"""The settings of generated rows, and what they ask of a runner."""

import duckdb
import pytest

from datahub_twin.api import Workspace
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.experiment.needs import needs_of
from datahub_twin.names import RelationName
from datahub_twin.project.empty import EmptyProject
from datahub_twin.runners.protocol import Needs

ESTATE = Estate(Scope("duckdb"), {})


def workspace_with(folder, settings, rows=None):
    text = f"warehouse:\n  type: duckdb\n  url: shop.duckdb\n  rows:\n    {settings}\n"
    (folder / "twin.yml").write_text(text)
    return Workspace.open(folder / "twin.yml", rows=rows)


def needs(workspace, estate):
    return needs_of(workspace.config.warehouse, workspace.runner, EmptyProject(), workspace.state_dir, (), estate)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.execute("create table rates as select * from range(10000); create view few as from rates limit 1")
        connection.execute("create table orders as select * from range(10001)")
    return folder


def test_a_value_is_a_number_only_if_that_loses_nothing_of_it(tmp_path):
    settings = "values: {s.t.A: [12, 1.5, true, null, 012, 1.50, no, +05:00, 2024-01-31, '7', ' x'], s.t.b: {n: [1]}}"
    assert workspace_with(tmp_path, settings).config.warehouse.rows.values == {
        "s.t.A": (12, 1.5, True, None, "012", "1.50", "no", "+05:00", "2024-01-31", "7", " x"),
        "s.t.b": ({"n": [1]},),
    }


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ("values: {s.t.c: []}", None, "line 5: warehouse.rows.values.s.t.c: give at least one value"),
        ("values: {t.c: 1}", None, "line 5: warehouse.rows.values.t.c: name a column like"),
        ("effort: 0", None, "line 5: warehouse.rows.effort"),
        ("effort: 1", "made", "Choose one of full, sample, schema, generated"),
        ("keep: main.rate", "generated", "no table named main.rate. Did you mean main.rates"),
        ("keep: main.few", "generated", "main.few is a view"),
        ("keep: main.orders", "generated", "main.orders has more than 10,000 rows"),
        ("effort: 1", "sample", "the duckdb runner has no `sample`"),
    ],
)
def test_bad_settings_are_named(shop, settings, rows, message):
    with pytest.raises(InputError, match=message), workspace_with(shop, settings, rows) as workspace:
        workspace.runner.copy_options = frozenset({"generated"})
        needs(workspace, ESTATE)


def test_only_kept_tables_are_asked_for_and_none_to_fill_the_catalog(shop):
    with workspace_with(shop, "keep: [MAIN.Rates, shop.main.rates]", "generated") as workspace:
        workspace.runner.copy_options = frozenset({"generated"})
        assert needs(workspace, ESTATE) == Needs(frozenset({RelationName("main", "rates")}), generated=True)
        assert needs(workspace, None) == Needs(frozenset(), generated=True)

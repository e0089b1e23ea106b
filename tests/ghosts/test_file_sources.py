"""Features whose table is a file that DuckDB reads, or a view."""

import contextlib

import duckdb
import pytest

from datahub_twin.conformance.harness import workspace_of
from datahub_twin.estate.ml_tables import Table
from datahub_twin.estate.scope import Place
from datahub_twin.ghosts.schemas import Absent, Unknown, WarehouseSchemas
from datahub_twin.names import RelationName
from tests.support.experiments import write_project

FILES = {
    "profiles.yml": "shop: {target: prod, outputs: {prod: {type: duckdb, path: x}}}",
    "data/rates.csv": "cust,rate\n10,2\n",
    "data/lost.csv": "cust\n10\n",
    "models/sources.yml": """
sources:
  - name: files
    meta: {external_location: 'data/{name}.csv'}
    tables:
      - {name: rates}
      - {name: lost}
      - {name: same, meta: {external_location: data/rates.csv}}
      - {name: remote, meta: {external_location: 'md:elsewhere.csv'}}
""",
}
WAREHOUSE = """
create view all_rates as from 'data/rates.csv';
create view above as from all_rates;
create view of_lost as from 'data/lost.csv';
create table orders (id int, amt int);
create view amounts as select amt from orders;
alter table orders drop amt;
"""


@contextlib.contextmanager
def looking(root):
    config = {"warehouse": {"type": "duckdb", "url": "shop.duckdb"}, "dbt": {"project_dir": "project"}}
    with workspace_of(config, root) as workspace:
        schemas = WarehouseSchemas([workspace.runner])
        yield lambda name: schemas.look(Table(Place("shop", RelationName(*name.split(".")))))


@pytest.fixture(scope="module")
def look(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    project = write_project(root / "project", FILES)
    with contextlib.chdir(project), duckdb.connect(root / "shop.duckdb") as connection:
        connection.execute(WAREHOUSE)
    (project / "data/rates.csv").write_text("cust,price\n10,2\n")
    (project / "data/lost.csv").unlink()
    with looking(root) as look:
        yield look


@pytest.mark.parametrize("name", ["files.rates", "FILES.Same", "main.all_rates", "main.above"])
def test_a_file_and_the_views_of_it_have_the_columns_that_it_has_now(look, name):
    assert list(look(name).columns) == ["cust", "price"]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("files.lost", "there is no file data/lost.csv"),
        ("files.remote", "not a local file"),
        ("main.of_lost", "reads a file that is missing"),
        ("main.amounts", "no longer runs"),
    ],
)
def test_what_cannot_be_read_is_neither_there_nor_gone(look, name, why):
    assert why in look(name).why


def test_a_table_that_is_neither_stored_nor_a_file_is_gone(look):
    assert look("files.other") == Absent()


def test_nothing_is_called_gone_while_the_project_cannot_be_read(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("create table orders (id int)")
    write_project(tmp_path / "project", {**FILES, "profiles.yml": "{}"})
    with looking(tmp_path) as look:
        assert isinstance(look("files.rates"), Unknown)
        assert list(look("main.orders").columns) == ["id"]

"""Finding runners: one that another package installs, and one whose extra is missing."""

import subprocess
import sys

import pytest

from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.runners.registry import runner_class, runner_for_url
from tests.support.commands import Terminal

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "twin-pond"
version = "1"

[project.optional-dependencies]
driver = ["no-such-driver>=2"]
other = ["frogs"]

[project.entry-points."datahub_twin.runners"]
pond = "twin_pond:PondRunner"
puddle = "twin_pond:PuddleRunner"
lake = "twin_lake:LakeRunner [driver]"

[tool.setuptools]
py-modules = ["twin_pond", "twin_lake"]
"""
RUNNER = """
from datahub_twin.runners.duckdb.runner import DuckdbRunner

class PondRunner(DuckdbRunner):
    def __init__(self, warehouse, experiment):
        super().__init__(warehouse.model_copy(update={"url": warehouse.url.removeprefix("pond://")}), experiment)

    def clean(self):
        return [f"weed in {self.database}"]
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A folder that holds what installing the package would: its modules, and the metadata that setuptools writes."""
    folder = tmp_path_factory.mktemp("package")
    files = {"pyproject.toml": PYPROJECT, "twin_pond.py": RUNNER, "twin_lake.py": "import no_such_driver"}
    for name, text in files.items():
        (folder / name).write_text(text)
    script = "from setuptools import setup; setup()"
    subprocess.run([sys.executable, "-c", script, "egg_info"], cwd=folder, check=True, capture_output=True)
    return folder


def test_a_runner_in_another_package_is_found(package, tmp_path):
    terminal = Terminal(tmp_path, {"PYTHONPATH": str(package), "TMPDIR": str(tmp_path)})
    terminal.run("init", "--warehouse", "pond://frogs.db", "--catalog", "local")
    assert "type: pond" in (tmp_path / "twin.yml").read_text()
    assert "weed in frogs" in terminal.run("clean")
    with pytest.raises(InputError, match="no runner named pond"):
        runner_class("pond")


def test_another_packages_missing_extra_gives_its_command(package, monkeypatch):
    monkeypatch.syspath_prepend(package)
    with pytest.raises(WarehouseError, match=r"no_such_driver.*pip install 'no-such-driver>=2'$"):
        runner_class("lake")


@pytest.mark.parametrize(("name", "driver"), [("duckdb", "duckdb"), ("snowflake", "snowflake"), ("spark", "pyspark")])
def test_a_missing_extra_gives_the_command_that_installs_it(name, driver, monkeypatch):
    for module in list(sys.modules):
        if module.startswith((f"datahub_twin.runners.{name}.", f"{driver}.")):
            monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(WarehouseError, match=rf"{driver}.*pip install .*'dbt-{name}[<>].*'{driver}") as refused:
        runner_class(name)
    assert "datahub-twin" not in str(refused.value)


def test_a_misspelt_runner_is_corrected():
    with pytest.raises(InputError, match="Did you mean snowflake"):
        runner_class("snowflak")


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("postgresql+psycopg://db/shop", "postgres"),
        ("host=db dbname=shop.db", "postgres"),
        ("Shop.DuckDB", "duckdb"),
        ("data/shop.db", "duckdb"),
        ("md:shop", "duckdb"),
        ("Snowflake://me@account/shop", "snowflake"),
    ],
)
def test_a_url_names_its_runner(url, name):
    assert runner_for_url(url) == name


def test_an_entry_point_that_names_no_class_is_reported(package, monkeypatch):
    monkeypatch.syspath_prepend(package)
    with pytest.raises(WarehouseError, match="Its entry point names twin_pond:PuddleRunner"):
        runner_class("puddle")

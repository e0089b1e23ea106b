"""Each mistake ends in exit code 2 and one message that names it."""

import json
import logging
import re
import signal
import socket
import subprocess
import sys

import click
import pytest
import yaml
from click.testing import CliRunner

from datahub_twin.api import Workspace
from datahub_twin.cli import twin as program
from datahub_twin.local.server import LocalCatalog
from tests.support.experiments import estate_of, write_project
from tests.support.postgres import PASSWORD, SHOP, create_source

NULL = ("run", "--fault=null_column")
NULL_ID = (*NULL, "--asset=public.orders", "--column=id")


@pytest.fixture
def twin(tmp_path, monkeypatch):
    """Runs a command in this process, and takes back what it does to logging and to signals."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    logger = logging.getLogger("datahub_twin")
    for name in ("handlers", "level", "propagate"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    return lambda *arguments: CliRunner().invoke(program, arguments, catch_exceptions=False)


@pytest.fixture
def refusal(twin):
    def refusal(*arguments):
        result = twin(*arguments)
        assert (result.exit_code, result.stdout, result.stderr.count("Error: ")) == (2, "", 1), result.output
        assert PASSWORD not in result.stderr
        return result.stderr.partition("Error: ")[2]

    return refusal


@pytest.fixture
def configure(tmp_path):
    return lambda **sections: (tmp_path / "twin.yml").write_text(yaml.safe_dump(sections))


@pytest.fixture(scope="module")
def source(postgres):
    return create_source(postgres, SHOP + "create view ids as select id from orders")


@pytest.fixture
def known_estate(monkeypatch):
    """Where the mistake lies beyond the catalog, reading one would only take time."""
    monkeypatch.setattr(Workspace, "estate", estate_of([("public.orders", "public.ids")]))


@pytest.fixture
def closed_port():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield unanswered.getsockname()[1]


def test_help_imports_nothing_heavy():
    code = "import sys; from datahub_twin.cli import twin; twin(['--help'], standalone_mode=False); print(*sys.modules)"
    *text, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert {"demo", "sweep", "ghosts", "clean"} <= set(" ".join(text).split())
    assert not {"datahub", "dbt", "mcp", "networkx", "psycopg", "pydantic", "rich", "sqlglot"} & set(modules.split())


def test_help_lists_each_command_once_under_a_purpose():
    text = program.get_help(click.Context(program))
    assert sorted(re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", text)) == sorted(program.commands)
    assert re.search(r"Publish to DataHub:\n  write .*\n  prove .*\n  unwrite ", text)


def test_every_command_takes_config_and_json():
    commands = [*program.commands.values(), *program.commands["catalog"].commands.values()]
    lacking = [c.name for c in commands if not {"--config", "--json"} <= {flag for p in c.params for flag in p.opts}]
    assert lacking == ["catalog"]


@pytest.mark.parametrize("command", ["read", "rank", "next", "sweep", "ghosts", "write", "prove", "report", "status"])
def test_without_a_config(refusal, command):
    assert "no config file at twin.yml. Run `twin init`" in refusal(command)


def test_with_json_the_error_is_a_document_too(twin):
    assert json.loads(twin("rank", "--json").stdout)["status"] == "error"


def test_a_path_in_the_home_of_nobody(refusal, configure):
    configure(dbt={"project_dir": "~no-such-user/shop"})
    assert "dbt.project_dir: ~no-such-user/shop names the home of an unknown user" in refusal("rank")


def test_an_unreachable_catalog(refusal, configure, closed_port):
    configure(catalog={"server": f"http://127.0.0.1:{closed_port}"})
    assert f"127.0.0.1:{closed_port}" in refusal("rank")


def test_a_wrong_token_and_an_empty_scope(refusal, configure, tmp_path):
    with LocalCatalog(tmp_path / "catalog.db", token="right") as catalog:
        configure(catalog={"server": catalog.url, "token": PASSWORD})
        assert "token" in refusal("rank")
        configure(catalog={"server": catalog.url, "token": "right", "fast_mcp": True})
        assert "holds no datasets. Ingest the warehouse" in refusal("rank")


@pytest.mark.usefixtures("known_estate")
def test_an_unreachable_warehouse_and_a_wrong_password(refusal, configure, source, closed_port):
    configure(warehouse={"url": f"postgresql://reader:{PASSWORD}@127.0.0.1:{closed_port}/shop"})
    assert "Cannot connect to the warehouse" in refusal(*NULL_ID)
    configure(warehouse={**source.warehouse, "password": f"{PASSWORD}x"})
    assert "PGPASSWORD" in refusal(*NULL_ID)
    configure(warehouse={"url": f"reader:{PASSWORD}@db/shop"})
    assert "not a Postgres connection URL" in refusal(*NULL_ID)


@pytest.mark.usefixtures("known_estate")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*NULL, "--asset=public.ordres", "--column=id"), "Did you mean public.orders?"),
        ((*NULL, "--asset=public.orders", "--column=staus"), "Did you mean status?"),
        ((*NULL, "--asset=public.orders"), "column: this key is required"),
        ((*NULL_ID, "--share=2"), "share"),
        ((*NULL_ID, "a.yml"), "Use one or the other"),
        (("run",), "No fault was named"),
        (("run", "gone.yml"), "Cannot read gone.yml"),
        (("run", "--fault=owner_departure", "--owner=ada"), "Use `twin predict`"),
        (("sweep", "--faults=nul_column"), "Did you mean null_column?"),
        (("sweep", "--budget=soon"), "write it like 90s"),
        (("export", "--out=no/folder/x"), "No such file or directory: no/folder/x"),
        (("export", "--out=.twin/evidence.db"), "is the ledger itself"),
        (("init", "--warehouse=postgresql:///shop", "--catalog=local", "--vars={day: 2024-13-45}"), "--vars is not"),
    ],
)
def test_a_wrong_name_or_flag(refusal, configure, source, arguments, message):
    configure(warehouse=source.warehouse)
    assert message in refusal(*arguments)


@pytest.mark.usefixtures("known_estate")
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"models/a.sql": "select * from {{ ref('gone') }}"}, "does not parse"),
        ({"packages.yml": "packages: [{local: ../utils}]"}, "lacks its packages. Run `dbt deps`"),
        ({"dbt_project.yml": "name: [shop"}, "dbt_project.yml, line 1"),
        ({"profiles.yml": "other: {}"}, "shop"),
    ],
    ids=["model", "packages", "project", "profile"],
)
def test_a_dbt_project_that_cannot_be_used(refusal, configure, source, tmp_path, files, message):
    write_project(tmp_path / "my dbt", files)
    configure(warehouse=source.warehouse, dbt={"project_dir": "my dbt"})
    assert message in refusal(*NULL_ID)


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://reader:{PASSWORD}@db/shop",
        f"postgresql://reader:a@b/{PASSWORD}@db/shop",
        f"postgresql://reader@db/shop?password={PASSWORD}&sslmode=require",
        f"host=db password='a {PASSWORD}' dbname=shop",
    ],
)
def test_init_stores_no_password_and_replaces_no_file(twin, refusal, tmp_path, url):
    arguments = ("init", "--warehouse", url, "--catalog", "local")
    assert twin(*arguments).exit_code == 0
    assert PASSWORD not in (tmp_path / "twin.yml").read_text()
    with Workspace.open(tmp_path / "twin.yml") as workspace:
        assert workspace.runner.database == "shop"
    assert "--force" in refusal(*arguments)


@pytest.mark.parametrize(
    ("warehouse", "catalog"),
    [
        ("postgresql://reader@db/shop?sslpassword=SECRET", "local"),
        ("host=db sslpassword=SECRET dbname=shop", "local"),
        ("postgresql://reader@db/shop", "https://datahub.example/gms?token=SECRET"),
    ],
)
def test_init_stores_no_other_secret_of_a_url(twin, refusal, tmp_path, warehouse, catalog):
    def arguments(secret):
        return (
            "init",
            "--warehouse",
            warehouse.replace("SECRET", secret),
            "--catalog",
            catalog.replace("SECRET", secret),
        )

    message = refusal(*arguments(PASSWORD))
    assert ("does not store secrets" in message, PASSWORD in message) == (True, False)
    assert not (tmp_path / "twin.yml").exists()
    assert twin(*arguments("${MY_SECRET}")).exit_code == 0

"""Whole nights, with a real Postgres, the local catalog, DataHub's MCP server and a webhook."""

import json
import sqlite3
from contextlib import closing

import pytest
from datahub.specific.dataset import DatasetPatchBuilder

from datahub_twin.api import nights, publishing
from datahub_twin.api.workspace import Workspace
from tests.support.catalog import property_urn
from tests.support.postgres import create_source
from tests.support.publishing import Shop
from tests.support.services import catalog_and_mcp

WAREHOUSE = """
create table orders(id int, amt numeric, status text);
insert into orders values (1, 5, 'paid'), (2, 7, 'void');
create view ids as select id from orders;
create view rev as select sum(amt) as total from orders where status = 'paid';
"""


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    with catalog_and_mcp(tmp_path_factory.mktemp("nightly")) as running:
        yield running


@pytest.fixture
def source(postgres):
    return create_source(postgres, WAREHOUSE)


@pytest.fixture
def shop(services, source, monkeypatch):
    monkeypatch.setattr(Workspace, "mcp", services[1])
    return Shop(services[0], f"at_{source.name}", source.name)


@pytest.fixture
def night(run, shop, hook, tmp_path):
    """Runs `twin nightly --json` with these sections, and returns its result and each stage's status."""

    def work(nightly=None, **sections):
        catalog = {"server": shop.catalog.url, "platform_instance": shop.instance}
        config = {"catalog": catalog, "nightly": {"webhook": hook.url, **(nightly or {})}, **sections}
        (tmp_path / "twin.yml").write_text(json.dumps(config))
        result = run("nightly", "--json")
        return result, {stage["name"]: stage["status"] for stage in json.loads(result.stdout)["stages"]}

    return work


def latest(tmp_path):
    return (tmp_path / "twin-report" / "LATEST.md").read_text()


def test_a_night_runs_every_stage_and_the_next_repeats_nothing(night, run, shop, source, hook, tmp_path):
    settings = {"warehouse": source.warehouse, "nightly": {"faults": "null_column"}}
    first, stages = night(**settings)
    assert first.exit_code == 0, first.stderr
    assert stages == dict.fromkeys(("read", "rank", "sweep", "ghosts", "write", "prove", "report"), "done")
    assert shop.catalog.properties(shop.orders)["twin.verification"] == ["tested"]
    assert "`public.orders.status`: No column edge to public.rev." in latest(tmp_path)
    assert "| nightly | succeeded | 3 experiments" in latest(tmp_path)
    assert "Warning" not in latest(tmp_path)

    second = run("nightly")
    assert "0 ran, 3 reused" in second.stdout
    assert "0 values to 0 URNs" in second.stdout
    assert ["3 silent faults, 1 missing edge" in text for text in hook.texts] == [True, False]
    assert "Nothing of note has changed" in hook.texts[1]
    assert run("status").exit_code == 0


def test_a_value_that_disagrees_with_its_evidence_fails_the_night(night, run, shop, hook, tmp_path, monkeypatch):
    write = publishing.write

    def write_and_be_overwritten(*arguments):
        written = write(*arguments)
        score = property_urn("twin.fragility_score")
        shop.catalog.patch(DatasetPatchBuilder(shop.orders).set_structured_property(score, 1.0))
        return written

    with monkeypatch.context() as patch:
        patch.setattr(publishing, "write", write_and_be_overwritten)
        result, stages = night()
    assert (result.exit_code, stages["write"], stages["prove"], stages["report"]) == (1, "done", "failed", "done")
    [digest] = hook.texts
    for text in (result.stderr, digest, latest(tmp_path), " ".join(run("status").stdout.split())):
        assert "The catalog disagrees with the evidence: 1 mismatch, such as twin.fragility_score" in text
    assert run("status").exit_code == 1

    assert night()[0].exit_code == 0
    assert "It works again" in hook.texts[1]
    assert "Earlier nights" not in hook.texts[1]


def test_a_warehouse_that_refuses_fails_the_night_but_not_the_other_stages(night, source, hook):
    result, stages = night(warehouse=source.warehouse | {"password": "wrong"}, nightly={"write": False})
    assert (result.exit_code, stages["sweep"], stages["report"]) == (2, "error", "done")
    assert (stages["ghosts"], stages["write"], stages["prove"]) == ("done", "skipped", "skipped")
    assert "FAILED" in hook.texts[0]


def test_a_night_that_failed_does_not_say_that_nothing_has_changed(night, run, source):
    night(warehouse=source.warehouse | {"password": "wrong"}, nightly={"write": False})
    again = run("nightly")
    assert (again.exit_code, "Nothing of note" in again.stdout, "What changed" in again.stdout) == (2, False, False)


def test_a_crash_is_reported_without_its_message(night, hook, monkeypatch, tmp_path):
    def crash(_):
        raise KeyError(hook.url)

    monkeypatch.setattr(nights, "read", crash)
    result, stages = night()
    assert result.exit_code == 2
    assert list(stages.values()) == ["error", *["skipped"] * 5, "done"]
    for text in (result.stderr, hook.texts[0], latest(tmp_path)):
        assert ("read: It crashed with KeyError." in text, hook.SECRET in text) == (True, False)
    [log] = (tmp_path / ".twin").glob("twin-crash-*.log")
    assert (str(log) in result.stderr, "in crash" in log.read_text()) == (True, True)
    assert hook.SECRET not in log.read_text()


def test_a_webhook_that_refuses_does_not_fail_the_night_and_its_url_is_kept_nowhere(night, run, hook, tmp_path):
    hook.statuses = [403]
    result, stages = night(nightly={"write": False})
    assert (result.exit_code, stages["sweep"]) == (0, "skipped")
    assert json.loads(result.stdout)["digest"] == "undelivered: HTTP 403"
    assert "the digest was not delivered (HTTP 403)" in run("status").stdout
    with closing(sqlite3.connect(tmp_path / ".twin" / "evidence.db")) as ledger:
        kept = [*ledger.iterdump(), *(file.read_text() for file in (tmp_path / "twin-report").iterdir())]
    assert hook.SECRET not in "".join((result.output, *kept))

import logging
import shutil
import signal

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from datahub_twin.api.reporting import report
from datahub_twin.api.storing import rank_and_store
from datahub_twin.cli import twin
from tests.support import reporting
from tests.support.browser import launch
from tests.support.reporting import shop, sweep_shop, webhook_server, workspace_with


@pytest.fixture
def workspace(tmp_path):
    with workspace_with(tmp_path, shop(), report={"datahub_url": "https://datahub.test/"}) as opened:
        yield opened


@pytest.fixture
def swept(workspace):
    sweep_shop(workspace)
    rank_and_store(workspace)
    return workspace


@pytest.fixture
def hook():
    with webhook_server() as server:
        yield server


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command on the workspace in `tmp_path`."""
    # A command takes these over for the rest of its process.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(logging.getLogger("datahub_twin"), name, getattr(logging.getLogger("datahub_twin"), name))
    config = ["--config", str(tmp_path / "twin.yml")]
    return lambda *arguments: CliRunner().invoke(twin, [*arguments, *config], catch_exceptions=False)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, launch(playwright) as launched:
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, copied away from its folder. Any request, script error or console message fails the test."""
    problems, contexts = [], []

    def open_page(file, address="", **options):
        alone = shutil.copy(file, tmp_path / "alone.html")
        contexts.append(browser.new_context(offline=True, **{"viewport": {"width": 1400, "height": 900}, **options}))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("request", lambda request: request.url.startswith(alone.as_uri()) or problems.append(request))
        page.goto(alone.as_uri() + address)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(visit, swept):
    reporting.store_features(swept, {"risk.age": "GHOSTED"})
    return visit(report(swept).page)

"""What each release offered still works, and what it stored still opens. The folders here are never edited."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from datahub_twin import __version__, api
from datahub_twin.api.ghosts import latest_scan
from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.records import RULES
from datahub_twin.watch.queue import Queue
from tests.release.interfaces import broken_promises
from tests.release.store import HERE, restore, surface
from tests.support.catalog import Catalog

RELEASES = sorted(path.parent.name for path in HERE.glob("*/surface.txt"))


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    return restore(HERE / request.param, tmp_path / "shop")


def holds(now, then):
    """Keys may have been added since."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return now == then


def test_this_release_is_stored():
    assert __version__ in RELEASES or "dev" in __version__


def test_nothing_that_a_program_may_use_is_gone_or_newly_required(stored):
    assert broken_promises(set((stored / "surface.txt").read_text().splitlines()), surface()) == []


def test_its_workspace_opens_whole(stored):
    held = json.loads((stored / "held.json").read_text())
    with api.Workspace.open(stored / "twin.yml") as workspace:
        experiments = [experiment.to_json() for experiment in workspace.ledger.experiments()]
        assert all(holds(now, then) for now, then in zip(experiments, held["experiments"], strict=True))
        assert api.load_scenario(stored / "no_status.yml").fault.to_json() == experiments[-1]["fault"]
        assert [finding.status for finding in latest_scan(workspace).features] == ["GHOSTED"]
        api.report(workspace, stored / "report")
        assert "public.orders" in (stored / "report/LATEST.md").read_text()

        catalog = Catalog(workspace.catalog.url)
        assert catalog.properties(held["dataset"]) == held["properties"]
        verification = {score.asset: score.verification for score in api.rank(workspace).assets}["public.orders"]
        assert verification == ("tested" if held["experiments"][0].get("rules") == RULES else "lapsed")
        api.write(workspace)
        assert api.prove(workspace).holds
        api.unwrite(workspace)
        assert catalog.properties(held["dataset"]) == {}
    with closing(Queue(stored / ".twin/action-twin.db")) as queue:
        assert set(queue.take().touched) == {held["dataset"]}


@pytest.mark.slow
@pytest.mark.parametrize("release", sorted(path.parent.name for path in HERE.glob("*/program.py")))
def test_its_program_runs_on_its_workspace_and_its_baseline(release, tmp_path):
    folder = restore(HERE / release, tmp_path / "shop")
    done = subprocess.run([sys.executable, "program.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("evidence.db", lambda workspace: workspace.ledger),
        ("catalog.db", lambda workspace: workspace.catalog),
        ("action-twin.db", lambda workspace: Queue(workspace.state_dir / "action-twin.db")),
    ],
)
def test_a_newer_format_is_refused_and_left_alone(stored, file, use):
    with closing(sqlite3.connect(stored / ".twin" / file)) as database:
        database.execute("pragma user_version = 1000")
        before = list(database.iterdump())
        with api.Workspace.open(stored / "twin.yml") as workspace, pytest.raises(WorkspaceError, match=r"(?i)upgrade"):
            use(workspace)
        assert list(database.iterdump()) == before

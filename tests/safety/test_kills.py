"""SIGKILL at random points. `make soak` does it 50 times each; TWIN_TEST_KILLS says how often."""

import os
import random
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress

import psutil
import pytest

from datahub_twin import api
from datahub_twin.evidence.ledger import EXPERIMENT, Ledger
from tests.support.actions import pipeline_like, run_action, until
from tests.support.catalog import Catalog
from tests.support.commands import processes_in

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("TWIN_TEST_KILLS", "2"))


@pytest.fixture
def workspace(twin):
    """It also keeps the catalog up, as a DataHub would be."""
    with api.Workspace.open(twin.folder / "twin.yml") as workspace:
        assert workspace.estate.datasets
        yield workspace


def kill(process, dice):
    """Every other time with all its children, as when a container is stopped. Say whether it was still running."""
    with suppress(psutil.NoSuchProcess):
        family = psutil.Process(process.pid).children(recursive=True) if dice.random() < 0.5 else []
        process.kill()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.communicate()
    return process.returncode == -signal.SIGKILL


def check_the_remains(twin, temporary):
    for file in (twin.folder / ".twin").glob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
    with closing(Ledger(twin.folder / ".twin/evidence.db")) as ledger:
        assert list(ledger.attempts())

    def is_clean():
        twin.run("clean")
        return not processes_in(temporary) and not list(temporary.iterdir())

    until(is_clean, lambda: f"{processes_in(temporary)} {list(temporary.rglob('*'))[:9]}")


def outcomes(result):
    return {found.key: (found.status, found.observed, found.grades) for found in result.experiments()}


def test_a_killed_sweep_is_finished_by_the_next(twin, workspace, temporary, postgres):
    dice, ledger, seen = random.Random(1), workspace.ledger, Counter()
    started = time.monotonic()
    twin.run("sweep")
    whole = time.monotonic() - started
    expected = outcomes(api.sweep(workspace))
    with postgres.address.changed(dbname=workspace.runner.database).connect() as source:
        while seen.total() < KILLS:
            # The evidence lapses, and the outcomes stay as they are.
            source.execute("update raw.orders set at = at + '1 day'; update raw.custs set email = 'x' || email")
            before, process = ledger.last_id(EXPERIMENT), twin.start("sweep")
            # The experiments are a small part of this sweep's time, so half of the kills are aimed at them.
            if seen.total() % 2:
                time.sleep(dice.uniform(0, whole))
            else:
                target = before + dice.randint(2, len(expected))
                while ledger.last_id(EXPERIMENT) < target and process.poll() is None:
                    time.sleep(0.002)
            if not kill(process, dice):
                continue
            check_the_remains(twin, temporary)
            kept = sum(entry.id > before for entry in ledger.current(EXPERIMENT))
            result = api.sweep(workspace)
            assert (result.reused, result.left, result.errors) == (kept, 0, [])
            assert outcomes(result).keys() == expected.keys()
            assert [key for key, found in outcomes(result).items() if found[2] != expected[key][2]] == []
            seen["before any experiment" if not kept else "among them" if result.ran else "after the last"] += 1
    print(f"\nSweeps killed: {dict(seen)}")


def test_a_sweep_killed_while_it_makes_or_uses_rows_is_finished_by_the_next(twin, workspace, temporary, tmp_path):
    dice, state, seen = random.Random(4), twin.folder / ".twin", Counter()
    recipe, command = state / "rows.json", ("sweep", "--rows=generated")

    def finish():
        with api.Workspace.open(twin.folder / "twin.yml", rows="generated") as again:
            result = api.sweep(again)
            assert (result.left, result.errors) == (0, [])
            return result, outcomes(result)

    twin.run("run", "--fault=null_column", "--asset=raw.orders", "--column=status")
    without_rows = shutil.copy(state / "evidence.db", tmp_path)
    started = time.monotonic()
    twin.run(*command)
    whole = time.monotonic() - started
    _, expected = finish()
    while seen.total() < KILLS:
        for file in (recipe, *state.glob("evidence.db*")):
            file.unlink()
        shutil.copy(without_rows, state)
        process = twin.start(*command)
        # Half of the kills are aimed at the moment when the recipe is stored, and at the experiments after it.
        if seen.total() % 2:
            time.sleep(dice.uniform(0, whole))
        else:
            while not recipe.exists() and process.poll() is None:
                time.sleep(0.002)
            time.sleep(dice.choice([0, dice.uniform(0, whole / 4)]))
        if not kill(process, dice):
            continue
        had_recipe = recipe.exists()
        check_the_remains(twin, temporary)
        result, found = finish()
        assert found == expected
        stage = "before any experiment" if not result.reused else "among them" if result.ran else "after the last"
        seen[stage if had_recipe else "before the rows were kept"] += 1
    print(f"\nSweeps on generated rows killed: {dict(seen)}")


def test_a_killed_write_is_finished_by_the_next(twin, workspace, temporary):
    dice, ledger, seen = random.Random(2), workspace.ledger, Counter()
    twin.run("run", "--fault=null_column", "--asset=raw.orders", "--column=status")
    twin.run("write")
    attempt = list(ledger.attempts())[-1]
    whole = (attempt.ended_at - attempt.started_at).total_seconds()
    while seen.total() < KILLS:
        api.unwrite(workspace)
        before, process = ledger.last_id("attempt"), twin.start("write")
        until(lambda before=before: ledger.last_id("attempt") > before)
        # The proposals are a small part of a write's time, so half of the kills are aimed at them.
        if seen.total() % 2:
            time.sleep(dice.uniform(0, whole))
        else:
            catalog, urn = Catalog(workspace.catalog.url), dice.choice(workspace.estate.datasets).urns[0]
            while not catalog.properties(urn) and process.poll() is None:
                time.sleep(0.002)
        if not kill(process, dice):
            continue
        check_the_remains(twin, temporary)
        seen["after its last value" if api.prove(workspace).holds else "with values left to write"] += 1
        api.write(workspace)
        assert api.prove(workspace).holds
    print(f"\nWrites killed: {dict(seen)}")


def test_a_killed_action_is_caught_up_by_the_next(twin, workspace, temporary):
    dice, catalog, seen = random.Random(3), Catalog(workspace.catalog.url), Counter()
    urn = workspace.estate.assets["raw.orders"].urns[0]
    pipeline = pipeline_like("twin.yml", twin.folder, quiet="200ms")
    owners = ["ada"]
    catalog.owners(urn, *owners)

    def has_caught_up():
        return catalog.properties(urn).get("twin.bus_factor") == [len(owners)]

    for last in [False] * KILLS + [True]:
        with run_action(pipeline, twin.folder, catalog.url, TMPDIR=str(temporary)) as action:
            action.logs("Reconciled")
            action.until(has_caught_up)
            action.until(lambda action=action: action.metric("twin_queue_depth") == 0)
            workspace.estate = api.read(workspace).estate
            assert api.prove(workspace).holds
            if last:
                assert action.stop() == 0
                break
            for _ in range(dice.randint(1, 5)):
                owners.append(f"person{len(owners)}")
                catalog.owners(urn, *owners)
            time.sleep(dice.uniform(0, 2))
            assert kill(action.process, dice)
        seen["after the change was published" if has_caught_up() else "with the change unpublished"] += 1
        check_the_remains(twin, temporary)
    print(f"\nActions killed: {dict(seen)}")

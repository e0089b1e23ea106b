"""Random dbt estates on DuckDB, against real `dbt build` on the warehouse as it stood.

`TWIN_RANDOM_SEEDS=100-115` tries other seeds, and more of them. They all share one project, and two runs of dbt.
For a longer range, lift the time limit with `--timeout 0`.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

import duckdb
import pytest
import yaml

from datahub_twin.estate.model import Asset, Column, Estate, Scope, TableEdge
from datahub_twin.names import RelationName
from tests.runners.duckdb.source import DuckdbFile
from tests.support.experiments import experimenter_on, run, write_project
from tests.support.random_projects import RandomProject, quoted

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("TWIN_RANDOM_SEEDS", "0-4").split("-")))
OTHER_FAULTS = 3


@dataclass
class Compared:
    experiments: dict
    """By seed: first that of the fault which dbt saw too, then some others."""
    statuses: dict
    """Of dbt's nodes under the faults, by their kind and name."""
    changed: set
    """The relations whose columns or rows that run changed, or left unreadable."""


def dbt_build(project):
    program = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", "build", "--profiles-dir", "."]
    done = subprocess.run(
        [*program, "--no-send-anonymous-usage-stats", "--log-level=error"], cwd=project, capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stdout
    results = json.loads((project / "target/run_results.json").read_text())["results"]
    return {tuple(result["unique_id"].split(".")[0:3:2]): result["status"] for result in results}, done.stdout


def contents(source):
    """Each relation's columns and rows, or None if it cannot be read."""
    found = {}
    with duckdb.connect(source.file) as connection:
        for (name,) in connection.execute("show tables").fetchall():
            try:
                rows = connection.sql(f"from {quoted(name)}")
                found[name] = dict(zip(rows.columns, map(str, rows.types), strict=True)), Counter(rows.fetchall())
            except duckdb.Error:
                found[name] = None
    return found


def estate_of(projects, relations):
    assets = {
        f"main.{name}": Asset(
            f"main.{name}",
            relation=RelationName("main", name),
            columns=tuple(Column(column, column, kind) for column, kind in columns.items()),
        )
        for name, (columns, _) in sorted(relations.items())
    }
    edges = {TableEdge(f"main.{up}", f"main.{down}") for project in projects for up, down in project.edges}
    return Estate(Scope("duckdb"), assets, tuple(sorted(edges)))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    root, projects = tmp_path_factory.mktemp("projects"), {seed: RandomProject(seed) for seed in SEEDS}
    source = DuckdbFile(root)
    source.execute(";".join(table for project in projects.values() for table in project.tables))
    files = {name: text for project in projects.values() for name, text in project.files.items()}
    files["profiles.yml"] = yaml.safe_dump({"shop": {"target": "dev", "outputs": {"dev": source.dbt_output}}})
    folder = write_project(root / "project", files)
    statuses, printed = dbt_build(folder)
    assert set(statuses.values()) <= {"success", "pass"}, printed
    before, experiments = contents(source), {}
    with experimenter_on(source, root, estate_of(projects.values(), before), dbt={"project_dir": folder}) as opened:
        assert opened.prepared.control.broken == {}
        for seed, project in projects.items():
            faults = [project.fault, *project.dice.sample(project.faults, OTHER_FAULTS)]
            experiments[seed] = [run(opened, **fault) for fault in faults]
    source.execute(";".join(project.fault_by_hand for project in projects.values()))
    statuses, _ = dbt_build(folder)
    after = contents(source)
    return Compared(experiments, statuses, {name for name in before if after.get(name) != before[name]})


def having(compared, seed, kinds, *statuses):
    return {
        name
        for (kind, name), status in compared.statuses.items()
        if f"e{seed}_" in name and kind in kinds and status in statuses
    }


def real_victims(compared, seed):
    built = having(compared, seed, ("model", "snapshot"), "success")
    return {
        f"main.{name}" for name in having(compared, seed, ("model", "snapshot"), "error") | built & compared.changed
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_twin_notices_what_dbt_build_notices(compared, seed):
    experiment = compared.experiments[seed][0]
    failing_tests = having(compared, seed, ("test",), "fail", "error")
    if having(compared, seed, ("model", "snapshot"), "error"):
        assert experiment.noticed == "loud", experiment.fault
    elif failing_tests and having(compared, seed, ("model", "snapshot"), "skipped"):
        # dbt stops below a test that fails, where Twin goes on.
        assert experiment.noticed in ("caught", "loud"), experiment.fault
    elif failing_tests:
        assert experiment.noticed == "caught", experiment.fault
    else:
        assert experiment.noticed in ("silent", None), experiment.fault
        assert experiment.caught_by == ()
    assert failing_tests <= set(experiment.caught_by), experiment.fault


@pytest.mark.parametrize("seed", SEEDS)
def test_what_dbt_build_damages_is_observed(compared, seed):
    experiment = compared.experiments[seed][0]
    assert real_victims(compared, seed) <= set(experiment.damaged), experiment.fault


@pytest.mark.parametrize("seed", SEEDS)
def test_predicted_victims_include_the_real_ones(compared, seed):
    ran = [experiment for experiment in compared.experiments[seed] if experiment.status == "ran"]
    assert ran
    assert [(each.fault, each.grades["twin"].missed) for each in ran if each.grades["twin"].missed] == []

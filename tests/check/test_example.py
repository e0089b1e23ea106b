import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from datahub_twin.check.comment import MARKER
from datahub_twin.cli.check import check

EMULATED = Path(__file__).parents[2] / "examples" / "twin-check.yml"
ON_A_COPY = EMULATED.with_stem("twin-check-warehouse")


@pytest.mark.parametrize("workflow", [EMULATED, ON_A_COPY])
def test_the_workflow_uses_real_flags_and_the_real_marker(workflow):
    text = workflow.read_text()
    [arguments] = re.findall(r"run: twin check (.*)", text)
    assert check.make_context("check", shlex.split(arguments)).params["verify"]
    assert f'startswith("{MARKER}")' in text


@pytest.mark.needs("actionlint")
def test_the_workflow_passes_actionlint():
    done = subprocess.run(["actionlint", EMULATED, ON_A_COPY], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_emulated_workflow_needs_no_secret():
    assert "secrets." not in EMULATED.read_text()


def test_a_run_that_holds_a_shadow_is_never_cut_short_and_always_cleans():
    workflow = yaml.safe_load(ON_A_COPY.read_text())
    job = workflow["jobs"]["check"]
    checking, cleaning = (step for step in job["steps"] if step.get("run", "").startswith("twin "))
    assert workflow["concurrency"]["cancel-in-progress"] is False
    assert (cleaning["run"], cleaning["env"]) == ("twin clean", checking["env"])
    assert "always()" in cleaning["if"]
    assert checking["timeout-minutes"] < sum(s.get("timeout-minutes", 0) for s in job["steps"]) < job["timeout-minutes"]

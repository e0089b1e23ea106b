"""Each `console` block of the manual is run as it stands, and prints what the page shows.

A page may leave output out with `...`. Numbers, which include dates and seconds, are not compared, and nor is layout.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import TWIN
from tests.support.demo import copy_of_demo, installed_twin

ROOT = Path(__file__).parents[2]
# The pages of each list share a workspace, which saves starting dbt and reading the catalog for each. So order matters.
ON_THE_EXAMPLE = ["start.md", "generated-rows.md"]
ON_THE_DEMO = ["impact.md", "why.md", "datahub.md", "check.md", "sweep.md", "repair.md", "nightly.md", "ghosts.md"]


def steps(page):
    """Each command of a page, with the output that it shows."""
    blocks = re.findall(r"(?ms)^```console\n(.*?)^```", page.read_text())
    return [tuple(step.split("\n", 1)) for block in blocks for step in re.split(r"(?m)^\$ ", block)[1:]]


def wording(text):
    return " ".join(re.sub(r"\d[\d,.]*\d|\d", "0", text).split())


def first_line_not_printed(shown, printed):
    rest = wording(printed)
    for line in filter(None, map(wording, re.split(r"\n|\.\.\.", shown))):
        _, found, rest = rest.partition(line)
        if not found:
            return line
    return None


def follow(page, folder, twin=TWIN):
    environment = os.environ | {"PATH": f"{twin.parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in steps(ROOT / "docs" / page):
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        print(f"$ {command}\n{done.stdout}")
        assert done.returncode == int(command.endswith("# exits 1")), f"{page}: {command}\n{done.stderr}"
        assert first_line_not_printed(shown, done.stdout) is None, f"{page}: {command}"


def test_every_page_that_shows_output_is_followed():
    assert {page.name for page in ROOT.glob("docs/*.md") if steps(page)} == {*ON_THE_EXAMPLE, *ON_THE_DEMO}


def test_the_readme_shows_only_output_that_a_guide_shows():
    guides = dict(step for page in ON_THE_EXAMPLE for step in steps(ROOT / "docs" / page))
    assert {
        command: first_line_not_printed(shown, guides[command]) for command, shown in steps(ROOT / "README.md")
    } == {"twin run --rows generated --fault scale_values --asset raw.orders --column amount": None}


@pytest.mark.parametrize(
    ("shown", "lacking"),
    [("Ran 7 in 1.5 s.\n...\nb   c\n", None), ("b c\nRan 7", "Ran 0"), ("Ran 7 ... skipped", "skipped")],
)
def test_shown_output_must_be_printed_in_its_order(shown, lacking):
    assert first_line_not_printed(shown, "Ran 1,200 in 3 s.\na\nb\nc\n") == lacking


@pytest.mark.slow
def test_the_guides_on_the_example_project(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for page in ON_THE_EXAMPLE:
        follow(page, tmp_path, installed_twin("operations"))


@pytest.mark.slow
def test_the_guides_on_the_demo(tmp_path_factory):
    folder = copy_of_demo(tmp_path_factory).folder
    warehouse = (folder / "warehouse.sql").read_bytes()
    for page in ON_THE_DEMO:
        follow(page, folder)
        # As the pages that break it tell their reader to.
        (folder / "warehouse.sql").write_bytes(warehouse)

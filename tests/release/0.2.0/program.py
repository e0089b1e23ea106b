"""A user's program, on the public API and the commands' JSON. Each release stores a copy, which must keep working.

It runs in the stored workspace, and fails unless it gets the answers that the release gave.
"""

import json
import subprocess
import sys
from pathlib import Path

from datahub_twin import api


def twin(*arguments):
    done = subprocess.run([sys.executable, "-m", "datahub_twin", *arguments, "--json"], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def ask_in_python():
    with api.Workspace.open("twin.yml", rows="generated") as workspace:
        fault = api.parse_fault({"kind": "null_column", "asset": "public.orders", "column": "amt", "share": 1})
        [experiment] = api.run_scenarios(workspace, [api.Scenario(fault)])
        assert sorted(experiment.damaged) == ["public.goal", "public.rev"]
        assert (experiment.noticed, experiment.rows) == ("silent", "generated")
        victims = api.impact(workspace, "public.orders.amt").victims
        assert {victim.asset for victim in victims} == {*experiment.damaged, "ml_feature:gone"}
        assert api.why(workspace, "public.rev").faults


def ask_the_commands():
    assert twin("why", "public.rev", "--now")["suspects"] == []
    pull_request = ("check", "--base", "base.json", "--head", "head.json")
    accepted = twin(*pull_request)
    assert (accepted["passed"], [found["victim"] for found in accepted["findings"]]) == (True, ["public.goal"])
    Path("twin-baseline.json").unlink()
    assert not twin(*pull_request)["passed"]


if __name__ == "__main__":
    with api.Workspace.open("twin.yml") as keeping_the_catalog_up:
        api.read(keeping_the_catalog_up)
        ask_the_commands()
        ask_in_python()

"""What the report costs on a large estate: storing the ranking, writing the files, and using the page in Chromium.

Every experiment observes all that lies below its table, as a real one does. The outcomes are drawn at random.

Usage: python benchmarks/report_scale.py [--assets 5000] [--experiments 50000] [--keep DIR]
"""

import argparse
import random
import shutil
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import networkx as nx
from generated import generate
from playwright.sync_api import sync_playwright
from projects import program

from datahub_twin.api.ranking import rank_without_storing
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.workspace import Workspace
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import Experiment, Grade, Observation
from datahub_twin.scratch import scratch_folder

KINDS = ("drop_column", "null_column", "scale_values")
FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
# Timed inside the page, from the event until the result has been laid out and a frame has begun.
TIMED = """async ([selector, text]) => {
    const [target, started] = [document.querySelector(selector), performance.now()];
    if (text === null) target.click();
    else Object.assign(target, {value: text}).dispatchEvent(new Event(target.type === "search" ? "input" : "change"));
    do await new Promise(requestAnimationFrame); while (document.querySelector("[aria-busy=true]"));
    document.body.getBoundingClientRect();
    return performance.now() - started;
}"""
ACTIONS = {
    "search the experiments": ("#experiments input", "null layer0 column_1"),
    "clear the search": ("#experiments input", ""),
    "reorder the experiments": ("#experiments select[aria-label=Order]", "Most damage first"),
    "draw the widest experiment": ("#experiments .picker li button", None),
    "switch the predictor": ("#experiments input[data-keep=column_lineage]", None),
    "find an asset or a column": ("#search-view input", "layer3 column_1"),
    "open its answers": ("#search-view a", None),
    "sort the ranking by name": ("#ranking th:nth-child(2) button", None),
    "open a table's matrix": ("#matrix .picker li:nth-child(2) button", None),
}


def experiments(estate: Estate, basis: dict[str, str]) -> Iterator[Experiment]:
    chance = random.Random(0)
    graph = nx.DiGraph((edge.upstream, edge.downstream) for edge in estate.table_edges)
    unchanged = Observation(outcome="unchanged")
    for asset in (asset for asset in estate.datasets if estate.children[asset.name]):
        below = sorted(nx.descendants(graph, asset.name), key=lambda name: (name.startswith("chart"), name))
        for column, kind in ((column, kind) for column in asset.columns for kind in KINDS):
            damage: dict[str, Observation] = {}
            for name in below:
                via = [parent for parent in estate.parents[name] if parent == asset.name or parent in damage]
                if via and chance.random() < 0.7:
                    damage[name] = Observation(outcome="changed", columns=[f"column_{chance.randrange(20)}"], via=via)
            missed = [name for name in damage if chance.random() < 0.01]
            hits, spared = [name for name in damage if name not in missed], [n for n in below if n not in damage]
            yield Experiment(
                fault={"kind": kind, "asset": asset.name, "column": column.name},
                status="ran",
                at=datetime.now(UTC),
                observed={name: damage.get(name, unchanged) for name in below},
                at_risk=[name for name in damage if name.startswith("chart")],
                noticed=chance.choice(("loud", "caught", "silent")) if damage else None,
                grades={
                    "table_lineage": Grade(hits=list(damage), false_alarms=spared),
                    "column_lineage": Grade(hits=hits, missed=missed, false_alarms=spared[:2]),
                    "twin": Grade(hits=list(damage)),
                },
                basis={name: basis[name] for name in (asset.name, *below)},
            )


def cpu(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.1f} s of CPU"


def fill(folder: Path, assets: int, count: int) -> None:
    (folder / "twin.yml").write_text("report:\n  datahub_url: https://datahub.example\n")
    with Workspace.open(folder / "twin.yml") as workspace:
        workspace.estate = estate = generate(assets)
        assert estate.fingerprint  # It belongs to reading, and is cached from here on.
        print(f"{len(estate.assets)} assets, no evidence: ranking takes {cpu(lambda: rank_without_storing(workspace))}")
        print(f"  ranking and storing: {cpu(lambda: rank_and_store(workspace))}")
        print(f"  again, with nothing changed: {cpu(lambda: rank_and_store(workspace))}")
        observations = 0
        for experiment in islice(experiments(estate, dict(workspace.basis())), count):
            workspace.ledger.record(experiment)
            observations += len(experiment.observed)
        print(f"{count} experiments, {observations} observations")
        print(f"  ranking and storing: {cpu(lambda: rank_and_store(workspace))}")
        print(f"  again, with nothing changed: {cpu(lambda: rank_and_store(workspace))}")
        sizes = [f"{len(entry.body['zlib']) / 1e3:.0f}" for entry in workspace.ledger.history("ranking_part")]
        print(f"  stored parts, in kB (ranking, graph, scorecard; then ranking, scorecard): {', '.join(sizes)}")


def write(folder: Path) -> Path:
    ran, page = program("twin", "report", cwd=folder), folder / "twin-report" / "report.html"
    cost = f"{ran.cpu:.1f} s of CPU and {ran.megabytes} MB"
    print(f"twin report: {cost}, a page of {page.stat().st_size / 1e6:.1f} MB")
    return page


def browse(file: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            """The milliseconds of CPU that the page's thread has used, whatever else the machine is doing."""
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        page.goto(file.as_uri(), wait_until="commit")
        page.wait_for_selector(".node", timeout=120_000)
        waited = page.evaluate("performance.now()")
        print(f"Chromium {browser.version}: open, with a graph drawn: {busy():.0f} ms of CPU in {waited:.0f} ms")
        for name, action in ACTIONS.items():
            before, waited = busy(), page.evaluate(TIMED, action)
            print(f"  {name}: {busy() - before:.0f} ms of CPU in {waited:.0f} ms")
        heap = page.evaluate("performance.memory.usedJSHeapSize") / 1e6
        print(f"  {page.locator('*').count()} elements, {heap:.0f} MB of script heap")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=5000)
    parser.add_argument("--experiments", type=int, default=50000)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the workspace")
    options = parser.parse_args()
    with scratch_folder("benchmark") as temporary:
        folder = (options.keep or temporary / "workspace").resolve()
        folder.mkdir()
        fill(folder, options.assets, options.experiments)
        browse(write(folder))


if __name__ == "__main__":
    main()

"""Stores what this release offers and what it writes, for later releases to be held to. Run it once for each release:

python -m tests.release.store
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

from datahub_twin import __version__, api
from datahub_twin.api.checking import check
from datahub_twin.cli import twin
from datahub_twin.watch.queue import Queue
from tests.release.interfaces import interfaces
from tests.release.members import parameter_lines
from tests.support.catalog import Catalog
from tests.support.manifests import manifest
from tests.support.postgres import SHOP

HERE = Path(__file__).parent
REVENUE = "select sum(amt) as total from orders where status = 'paid'"
FILES = {
    "twin.yml": """\
version: 1
catalog: {server: local}
warehouse: {url: "postgresql:///shop", dump: warehouse.sql}
publish: {incidents: observed}
""",
    "warehouse.sql": f"{SHOP}create view rev as {REVENUE};\ncreate view goal as select 2 * total as total from rev;\n",
    "no_status.yml": "version: 1\ntitle: No status\nfault: {kind: null_column, asset: public.orders, column: status}\n",
}


def surface():
    """All that a program may rely on, a line each."""
    lines = {f"entry point {entry.group} {entry.name}" for entry in distribution("datahub-twin").entry_points}
    for name in api.__all__:
        lines |= {f"api {name}", *parameter_lines(f"api {name}", getattr(api, name))}
    for command in (*twin.commands.values(), *twin.commands["catalog"].commands.values()):
        lines |= {f"command {command.name} {flag}" for option in command.params for flag in option.opts if "-" in flag}
    for file in sorted((HERE.parents[1] / "schemas").glob("*.json")):
        schema = json.loads(file.read_text())
        faults = schema["properties"].get("fault", {}).get("oneOf", ())
        for section in (schema, *schema.get("$defs", {}).values(), *faults):
            lines |= {f"key {section['title']} {key}" for key in section["properties"]}
    return lines


def restore(stored, folder):
    """Make a workspace of a stored one, and return its folder."""
    shutil.copytree(stored, folder)
    (folder / ".twin").mkdir()
    for dump in folder.glob("*.db.sql"):
        with closing(sqlite3.connect(folder / ".twin" / dump.stem)) as database:
            database.executescript(dump.read_text())
    return folder


def work_in(folder):
    """Fill a workspace, and return what it holds."""
    with api.Workspace.open(folder / "twin.yml", rows="generated") as workspace:
        api.ingest_catalog(workspace)
        api.sweep(workspace, kinds=["null_column"], select=["public.orders.amt"])
    with api.Workspace.open(folder / "twin.yml") as workspace:
        catalog, orders = Catalog(workspace.catalog.url), workspace.estate.assets["public.orders"].urns[0]
        catalog.feature("sales", "gone", orders)
        api.read(workspace)
        api.sweep(workspace, kinds=["drop_column"], select=["orders"])
        api.run_scenarios(workspace, [api.load_scenario(folder / "no_status.yml")])
        api.profile(workspace)
        check(workspace, base=folder / "base.json", head=folder / "head.json", update_baseline=True)
        api.check_features(workspace)
        api.write(workspace)
        with closing(Queue(folder / ".twin/action-twin.db")) as queue:
            queue.add(orders, "ownership")
        experiments = [experiment.to_json() for experiment in workspace.ledger.experiments()]
        return {"experiments": experiments, "dataset": orders, "properties": catalog.properties(orders)}


def main():
    release = HERE / __version__
    release.mkdir()
    for name, text in FILES.items():
        (release / name).write_text(text)
    model = REVENUE.replace("orders", "{{ source('shop', 'orders') }}")
    for name, sql in (("base", model), ("head", model.replace("sum(", "max("))):
        manifest(release / f"{name}.json", {"rev": sql})
    shutil.copy(HERE / "program.py", release)
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(release, Path(scratch) / "shop")
        (release / "held.json").write_text(json.dumps(work_in(folder)) + "\n")
        shutil.copy(folder / "twin-baseline.json", release)
        for file in (folder / ".twin").glob("*.db"):
            with closing(sqlite3.connect(file)) as database:
                version = f"PRAGMA user_version = {database.execute('pragma user_version').fetchone()[0]};"
                mark = f"PRAGMA application_id = {database.execute('pragma application_id').fetchone()[0]};"
                (release / f"{file.name}.sql").write_text("\n".join([*database.iterdump(), version, mark, ""]))
    (release / "surface.txt").write_text("\n".join(sorted(surface())) + "\n")
    (release / "interfaces.txt").write_text("\n".join(sorted(interfaces())) + "\n")


if __name__ == "__main__":
    main()

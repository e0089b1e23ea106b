"""A sweep where one thing is large: a table's columns, the number of tables, or the rows.

    python benchmarks/sweep_sizes.py columns [--size 1500] [--sample 10]
    python benchmarks/sweep_sizes.py tables [--size 3000]
    python benchmarks/sweep_sizes.py rows [--size 200000] [--sample 5]

columns  One table, of which a `select *` view shows all and two models read three columns. The whole command is held
         against trying each fault alone, as estimated from a random sample of them.
tables   The whole command on 30 tables that views read, and again with so many others that there are `--size` in all.
rows     The shop of generated_speed.py on its real rows, against a sample of its null experiments with dbt by hand.
"""

import argparse
import json
import random
import time

import generated_speed as shop
import yaml
from projects import program, warehouse_server, write_profile

from datahub_twin.api import Workspace
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.processes import silence_telemetry
from datahub_twin.scratch import scratch_folder

READ_TABLES = 30
WIDE_MODELS = {
    "shown": "select * from {{ source('raw', 'wide') }}",
    "totals": "select c1, sum(c2) as total from {{ ref('shown') }} group by 1",
    "largest": "select max(c3) as largest from {{ source('raw', 'wide') }}",
}
TABLE = """create table raw.table_{0} as select i as id, (i % 90 + 1.5)::numeric(12, 2) as amount,
    (array['paid', 'open'])[1 + i % 2] as status, date '2024-01-01' + i as day, i % 7 as kind
    from generate_series(1, 100) i"""
VIEW = "create view raw.view_{0} as select status, sum(amount), max(day) from raw.table_{0} group by 1"


def fill(server, statements):
    with server.address.connect() as connection:
        connection.execute("drop database if exists shop with (force)")
        connection.execute("create database shop owner builder")
    with server.address.changed(dbname="shop").connect() as connection:
        for statement in ("set role builder; create schema raw", *statements):
            connection.execute(statement)


def sweep(server, folder):
    """The JSON of a first sweep in a workspace whose catalog was just filled, and what the command cost."""
    url = f"postgresql://builder@/shop?host={server.address.parameters['host']}"
    config = {"version": 1, "catalog": {"server": "local"}, "warehouse": {"url": url, "password": "builder"}}
    if (folder / "dbt").exists():
        config["dbt"] = {"project_dir": "dbt", "profiles_dir": "dbt"}
    folder.mkdir(exist_ok=True)
    (folder / "twin.yml").write_text(yaml.safe_dump(config))
    program("twin", "catalog", "ingest", cwd=folder)
    ran = program("twin", "sweep", "--json", cwd=folder)
    result = json.loads(ran.output)
    print(
        f"{len(result['experiments']):,} experiments, {len(result['not_swept']):,} sources not swept: "
        f"{ran.seconds:.1f} s ({result['seconds']:.1f} s in experiments), {ran.cpu:.1f} CPU-s, {ran.megabytes} MB",
        flush=True,
    )
    return result, ran


def many_columns(server, folder, size=1500, sample=10):
    listed = ", ".join(f"i + {number} as c{number}" for number in range(size))
    fill(server, [f"create table raw.wide as select {listed} from generate_series(1, 100) i"])
    project = folder / "dbt"
    (project / "models").mkdir(parents=True)
    (project / "dbt_project.yml").write_text(yaml.safe_dump({"name": "shop", "profile": "shop", "version": "1.0"}))
    (project / "models/raw.yml").write_text(
        yaml.safe_dump({"sources": [{"name": "raw", "tables": [{"name": "wide"}]}]})
    )
    for name, sql in WIDE_MODELS.items():
        (project / f"models/{name}.sql").write_text(sql)
    write_profile(project, server, "shop")
    program("dbt", "run", "--quiet", "--profiles-dir", ".", cwd=project)
    result, ran = sweep(server, folder)
    with Workspace.open(folder / "twin.yml") as workspace, open_experimenter(workspace) as experimenter:
        seconds = []
        # The first pays for what is worked out once.
        for entry in random.Random(1).sample(result["experiments"], sample + 1):
            started = time.perf_counter()
            trial = try_fault(experimenter.prepared, *experimenter.job(parse_fault(entry["fault"])))
            alone = experimenter.grader.grade(trial, "").to_json()
            seconds.append(time.perf_counter() - started)
            assert all(alone[key] == entry[key] for key in ("status", "observed", "noticed", "grades")), entry["fault"]
    each = sum(seconds[1:]) / sample
    times = each * len(result["experiments"]) / ran.seconds
    print(f"Alone: {each:.2f} s each ({sample}, with the same outcomes). The whole sweep is {times:.0f} times quicker")


def many_tables(server, folder, size=3000):
    costs = []
    for count in (READ_TABLES, size):
        fill(server, [*map(TABLE.format, range(count)), *map(VIEW.format, range(READ_TABLES))])
        costs.append(sweep(server, folder / str(count))[1])
    few, many = costs
    longer, more_cpu = many.seconds / few.seconds, many.cpu / few.cpu
    print(f"{size:,} tables take {longer:.1f} times as long, and {more_cpu:.1f} times the CPU")


def many_rows(server, folder, size=200_000, sample=5):
    shop.fill(server, folder, size)
    result, ran = sweep(server, folder)
    faults = [each["fault"] for each in result["experiments"] if each["status"] == "ran"]
    nulls = random.Random(1).sample([fault for fault in faults if fault["kind"] == "null_column"], sample)
    each = sum(shop.by_hand(server, folder, fault) for fault in nulls) / sample
    print(f"By hand: {each:.1f} s an experiment ({sample})")
    for label, seconds in (("The experiments have", result["seconds"]), ("The whole command has", ran.seconds)):
        print(f"{label} {each * len(faults) / seconds:.1f} times that rate")


def main():
    cases = {"columns": many_columns, "tables": many_tables, "rows": many_rows}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--size", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--sample", type=int, default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    if options["case"] == "tables" and "sample" in options:
        parser.error("`tables` takes no sample")
    silence_telemetry()
    with warehouse_server() as server, scratch_folder("benchmark") as folder:
        cases[options.pop("case")](server, folder, **options)


if __name__ == "__main__":
    main()

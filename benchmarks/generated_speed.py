"""A whole sweep on generated rows beside dbt by hand, on a shop whose tables have many rows.

    python benchmarks/generated_speed.py [--rows 2000000] [--baseline 3]

The sweep is the whole `twin sweep` command in a new workspace: reading the catalog, generating, the control, the
experiments and the ranking. It runs twice, on a tenth of the rows and on all. By hand, a random one of its null
experiments is: clone the database, apply the fault, `dbt run --select <source>+`, and checksum what was rebuilt.
"""

import argparse
import json
import random
import time

import yaml
from projects import program, warehouse_server, write_profile

from datahub_twin.processes import silence_telemetry
from datahub_twin.scratch import scratch_folder

DAY = "date '2024-01-01' + i % 700"
STATUS = "(array['paid', 'open', 'void'])[1 + i % 3]"
SOURCES = {
    "customers": "i as id, i || '@example.com' as email, 'r' || i % 9 as region, i % 50 = 0 as is_test, {day} as day",
    "products": "i as id, 'p' || i as name, 'k' || i % 30 as category, (i % 90 + 1.5)::numeric(8, 2) as cost",
    "orders": "i as id, 1 + i * 7 % {rows} as customer_id, {status} as status, {day} as day",
    "items": "i as id, 1 + i * 3 % {rows} as order_id, 1 + i % 5000 as product_id, 1 + i % 4 as n, i % 900 as cents",
    "payments": "i as id, 1 + i * 11 % {rows} as order_id, 'm' || i % 4 as method, i % 3000 as cents, {day} as day",
}  # fmt: skip
MODELS = {
    **{f"stg_{name}": f"select * from {{{{ source('raw', '{name}') }}}}" for name in SOURCES},
    "lines": """select i.id, i.order_id, p.category, i.n * i.cents / 100.0 as gross, i.n * p.cost as cost
        from <stg_items> i join <stg_products> p on p.id = i.product_id""",
    "order_totals": "select order_id, sum(gross) as gross, sum(gross - cost) as margin from <lines> group by 1",
    "paid": "select order_id, sum(cents) / 100.0 as paid, max(day) as paid_on from <stg_payments> group by 1",
    "facts": """select o.id, o.customer_id, o.day, o.status, t.gross, t.margin, p.paid, p.paid_on from <stg_orders> o
        left join <order_totals> t on t.order_id = o.id left join <paid> p on p.order_id = o.id
        where o.status <> 'void'""",
    "customer_value": """select c.id, c.email, c.region, count(f.id) as orders, sum(f.gross) as gross
        from <stg_customers> c left join <facts> f on f.customer_id = c.id where not c.is_test group by 1, 2, 3""",
    "daily": "select day, count(*) as orders, sum(gross) as gross, sum(margin) as margin from <facts> group by 1",
    "regions": "select region, count(*) as customers, sum(gross) as gross from <customer_value> group by 1",
    "categories": """select l.category, sum(l.gross) as gross from <lines> l join <stg_orders> o on o.id = l.order_id
        where o.status = 'paid' group by 1""",
    "unpaid": "select id, gross - coalesce(paid, 0) as owed from <facts> where coalesce(paid, 0) < gross",
    "methods": "select method, date_trunc('month', day) as month, sum(cents) from <stg_payments> group by 1, 2",
}  # fmt: skip


def write_project(folder, server, database):
    files = {
        "dbt_project.yml": {"name": "shop", "profile": "shop", "version": "1.0"},
        "models/sources.yml": {"sources": [{"name": "raw", "tables": [{"name": name} for name in SOURCES]}]},
    }
    (folder / "models").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))
    write_profile(folder, server, database)
    for name, sql in MODELS.items():
        for other in MODELS:
            sql = sql.replace(f"<{other}>", f"{{{{ ref('{other}') }}}}")
        kind = "view" if name.startswith("stg_") else "table"
        (folder / f"models/{name}.sql").write_text(f"{{{{ config(materialized='{kind}') }}}}\n{sql}")


def fill(server, folder, rows):
    with server.address.connect() as connection:
        connection.execute("drop database if exists shop with (force)")
        connection.execute("create database shop owner builder")
    with server.address.changed(dbname="shop").connect() as connection:
        connection.execute("set role builder; create schema raw")
        for name, columns in SOURCES.items():
            listed = columns.format(rows=rows, day=DAY, status=STATUS)
            count = 5000 if name == "products" else rows
            connection.execute(f"create table raw.{name} as select {listed} from generate_series(1, {count}) i")
        connection.execute("analyze")
    write_project(folder / "dbt", server, "shop")
    program("dbt", "run", "--quiet", "--profiles-dir", ".", cwd=folder / "dbt")


def sweep(server, folder):
    url = f"postgresql://builder@/shop?host={server.address.parameters['host']}"
    warehouse = {"url": url, "password": "builder", "rows": {"mode": "generated"}}
    config = {"version": 1, "catalog": {"server": "local"}, "warehouse": warehouse}
    (folder / "twin.yml").write_text(yaml.safe_dump({**config, "dbt": {"project_dir": "dbt", "profiles_dir": "dbt"}}))
    program("twin", "catalog", "ingest", cwd=folder)
    (folder / ".twin/rows.json").unlink(missing_ok=True)
    ran = program("twin", "sweep", "--json", cwd=folder)
    return [each["fault"] for each in json.loads(ran.output)["experiments"] if each["status"] == "ran"], ran


def by_hand(server, folder, fault):
    started, project = time.perf_counter(), folder / "dbt"
    write_profile(project, server, "clone")
    with server.address.connect() as connection:
        connection.execute("create database clone template shop owner builder")
    with server.address.changed(dbname="clone").connect() as connection:
        connection.execute(f"update {fault['asset']} set {fault['column']} = null")
        program("dbt", "run", "--quiet", "--profiles-dir", ".", "--select", f"source:{fault['asset']}+", cwd=project)
        for result in json.loads((project / "target/run_results.json").read_text())["results"]:
            connection.execute(f"select count(*), sum(hashtext(t::text)) from {result['relation_name']} t")
    with server.address.connect() as connection:
        connection.execute("drop database clone with (force)")
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--baseline", type=int, default=3, help="how many experiments to run by hand")
    options = parser.parse_args()
    silence_telemetry()
    with warehouse_server() as server, scratch_folder("benchmark") as scratch:
        for rows in (options.rows // 10, options.rows):
            folder = scratch / str(rows)
            fill(server, folder, rows)
            faults, ran = sweep(server, folder)
            print(f"{rows:,} rows: {len(faults)} experiments in {ran.seconds:.1f} s, {ran.megabytes} MB", flush=True)
        nulls = [fault for fault in faults if fault["kind"] == "null_column"]
        each = [by_hand(server, folder, fault) for fault in random.Random(1).sample(nulls, options.baseline)]
    baseline = sum(each) / len(each)
    print(f"By hand: {baseline:.1f} s an experiment ({len(each)}, from {min(each):.1f} to {max(each):.1f} s)")
    print(f"The sweep has {baseline * len(faults) / ran.seconds:.0f} times that rate")


if __name__ == "__main__":
    main()

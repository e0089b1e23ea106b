"""`dbt seed` loads what `twin rows` writes. With real dbt, DuckDB and Postgres."""

import subprocess
import sys
from pathlib import Path

import duckdb
import yaml

from datahub_twin.api.fixtures import write_rows
from datahub_twin.conformance.harness import workspace_of
from datahub_twin.processes import child_environment
from tests.support.generated import duckdb_config
from tests.support.postgres import PASSWORD, create_source

TABLES = """
create type mood as enum ('glad', 'sad');
create table codes(
    zip text, big bigint, "order" decimal(12, 4), "Odd Name" date, seen timestamp, ok boolean, span interval, key uuid,
    doc json, tags text[], body bytea, mood mood
);
create view chosen as select * from codes where zip = '007' and big > 5000000000;
create table one(n int);
create view missing as select n from one where n is null;
"""
ROWS = {"mode": "generated", "effort": 1}
PLAIN = 'zip, big, "order", "Odd Name", seen, ok, span, key, doc'


def seed(config, folder, schema, output):
    """Write the rows into a new project, seed it, and return the number of rows in each table."""
    config["warehouse"]["rows"] = {**ROWS, "values": {f"{schema}.codes.zip": ["007", "1e5"]}}
    with workspace_of(config, folder) as workspace:
        written = write_rows(workspace, folder / "seeds")
    (folder / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    (folder / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "ci", "outputs": {"ci": output}}}))
    command = [Path(sys.executable).with_name("dbt"), "--warn-error", "seed"]
    done = subprocess.run(command, cwd=folder, env=child_environment(), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return {table.file.removesuffix(".csv"): table.rows for table in written.tables}


def check(rows, schema, query):
    assert {name: query(f"select count(*) from {name}")[0][0] for name in rows} == rows
    assert query(f"select 1 from {schema}__codes where zip = '007' and big > 5000000000")
    assert query(f"select 1 from {schema}__one where n is null")
    types = ", ".join(f"cast(pg_typeof(any_row.{column}) as text)" for column in PLAIN.split(", "))
    seeded, own = (
        query(f"select {types} from (select 1) as one left join {table} as any_row on true limit 1")
        for table in (f"{schema}__codes", "codes")
    )
    assert seeded == own


def test_on_duckdb(tmp_path):
    rows = seed(duckdb_config(tmp_path, TABLES), tmp_path, "main", {"type": "duckdb", "path": "shop.duckdb"})
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        check(rows, "main", lambda sql: connection.execute(sql).fetchall())


def test_on_postgres(postgres, tmp_path):
    source = create_source(postgres, TABLES)
    address = source.admin.parameters
    output = {"type": "postgres", "host": address["host"], "port": int(address.get("port", 5432)), "user": "builder"}
    output |= {"password": PASSWORD, "dbname": source.name, "schema": "public"}
    check(seed({"warehouse": source.warehouse}, tmp_path, "public", output), "public", source.execute)

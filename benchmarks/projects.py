"""A dbt project of any number of models on a private Postgres, for the benchmarks that need one.

There is a source for every five models, with a staging view. Each further model joins two earlier ones: one of its own
quarter of the project, and one time in five a staging view of any quarter. Every second model has two tests.
"""

import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from datahub_twin.runners.postgres.binaries import find_binaries
from datahub_twin.runners.postgres.server import private_server

SOURCE = """create table raw.{name} as select i as id, (i % 90 + 1.5)::numeric(12, 2) as amount,
    (array['paid', 'open', 'void'])[1 + i % 3] as status, date '2024-01-01' + i % 700 as day
    from generate_series(1, {rows}) i"""
JOIN = """{{{{ config(materialized='{kind}') }}}}
select a.id, round((a.amount + b.amount) / 2, 2) as amount, a.status, b.day
from {{{{ ref('{first}') }}}} a join {{{{ ref('{second}') }}}} b on b.id = a.id"""


@dataclass(frozen=True)
class Ran:
    output: bytes
    seconds: float
    cpu: float
    """The seconds of the program, and of the processes that it started and waited for."""
    megabytes: int
    """The peak of the largest of them."""


def program(name, *arguments, cwd):
    """Run a program of this Python environment."""
    started = time.perf_counter()
    with subprocess.Popen([Path(sys.executable).parent / name, *arguments], cwd=cwd, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{name} failed: {output.decode()}")
    return Ran(output, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


@contextmanager
def warehouse_server():
    """A server with the role `builder`."""
    with private_server(find_binaries()) as server:
        with server.address.connect() as connection:
            connection.execute("create role builder login password 'builder'")
        yield server


def source_names(models):
    return [f"source_{number}" for number in range(max(4, models // 5))]


def model_texts(models):
    """Each model's text by its name, inputs first."""
    chance, sources = random.Random(1), source_names(models)
    texts = {f"stg_{name}": f"select * from {{{{ source('raw', '{name}') }}}}" for name in sources}
    staged = list(texts)
    quarters = [staged[start::4] for start in range(4)]
    for number in range(models - len(staged)):
        own = quarters[number % 4]
        # A view of views would double with each level, so only tables are read again.
        kind = "view" if number % 7 == 6 else "table"
        first = own[0] if len(own) <= len(staged) // 4 + 2 else chance.choice(own[len(staged) // 4 :])
        second = chance.choice(staged if chance.random() < 0.2 else own)
        texts[f"model_{number}"] = JOIN.format(kind=kind, first=first, second=second)
        if kind == "table":
            own.append(f"model_{number}")
    return texts


def write_profile(project, server, database):
    host = server.address.parameters["host"]
    output = {"type": "postgres", "host": host, "port": 5432, "user": "builder", "password": "builder", "threads": 2}
    profile = {"shop": {"target": "a", "outputs": {"a": {**output, "dbname": database, "schema": "marts"}}}}
    (project / "profiles.yml").write_text(yaml.safe_dump(profile))


def create_workspace(server, folder, models, rows=1000):
    """Make the database `shop` anew with every model built, the project in `folder/dbt`, and `folder/twin.yml`."""
    texts, project = model_texts(models), folder / "dbt"
    (project / "models").mkdir(parents=True)
    for name, text in texts.items():
        (project / f"models/{name}.sql").write_text(text)
    columns = [{"name": "id", "data_tests": ["unique"]}, {"name": "status", "data_tests": ["not_null"]}]
    warehouse = {"url": f"postgresql://builder@/shop?host={server.address.parameters['host']}", "password": "builder"}
    files = {
        "dbt/dbt_project.yml": {"name": "shop", "profile": "shop", "version": "1.0"},
        "dbt/models/sources.yml": {"sources": [{"name": "raw", "tables": [{"name": n} for n in source_names(models)]}]},
        "dbt/models/tests.yml": {"models": [{"name": name, "columns": columns} for name in list(texts)[::2]]},
        "twin.yml": {
            "version": 1,
            "catalog": {"server": "local"},
            "warehouse": warehouse,
            "dbt": {"project_dir": "dbt", "profiles_dir": "dbt"},
        },
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))
    write_profile(project, server, "shop")
    with server.address.connect() as connection:
        connection.execute("drop database if exists shop with (force)")
        connection.execute("create database shop owner builder")
    with server.address.changed(dbname="shop").connect() as connection:
        connection.execute("set role builder; create schema raw; create schema marts")
        for name in source_names(models):
            connection.execute(SOURCE.format(name=name, rows=rows))
            connection.execute(f"analyze raw.{name}")
        # As `dbt run` would build them, in a small part of its time.
        for name, text in texts.items():
            kind = "table" if "'table'" in text else "view"
            query = text[text.index("select") :].replace("{{ ref('", "marts.").replace("{{ source('raw', '", "raw.")
            connection.execute(f"create {kind} marts.{name} as " + query.replace("') }}", ""))

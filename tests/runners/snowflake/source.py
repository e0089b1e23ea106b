"""A source database: in the account that the environment names, or else on the stand-in."""

import os
import secrets
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import snowflake.connector
import sqlglot
from sqlglot import exp

from datahub_twin.config import WarehouseConfig
from datahub_twin.conformance import Source, Traits
from datahub_twin.runners.snowflake.account import Account

REAL_URL = os.environ.get("TWIN_TEST_SNOWFLAKE_URL")
NOT_ALLOWED = ("SQL access control error: Insufficient privileges to operate on table", 3001, "42501")


class SnowflakeDatabase(Source):
    schema = "PUBLIC"
    traits = Traits(
        upper_case=True, views_store_star=False, text_adds_up=True, json_type="variant", keeps_row_order=False
    )

    def __init__(self, name, warehouse, owner):
        self.name, self._warehouse, self._owner = name, warehouse, owner

    @property
    def warehouse(self):
        return self._warehouse

    @property
    def dbt_output(self):
        login = {"account": "{{ env_var('NOT_SET') }}", "user": "builder", "private_key_path": "/no/such/key"}
        return {"type": "snowflake", **login, "database": self.name, "schema": "public"}

    def execute(self, sql):
        """Every name is written in full, as dbt does, so that each cloned view still points at this database."""
        tree = sqlglot.parse_one(sql, dialect="snowflake")
        if partial := [table for table in tree.find_all(exp.Table) if table.db and not table.catalog]:
            for table in partial:
                table.set("catalog", exp.to_identifier(self.name))
            sql = tree.sql("snowflake")
        return self.send(sql)

    def send(self, sql):
        return self._owner.cursor().execute(sql).fetchall()

    def seal(self, table):
        """On a real account, this leaves Twin's role only REFERENCES."""
        self.take_select(f"{self.name}.{table}")

    def objects(self):
        with closing(connect(self._warehouse)) as twin:
            rows = twin.cursor(snowflake.connector.DictCursor).execute("show databases like 'twin_shadow_%'")
            return [row["name"] for row in rows]


def connect(warehouse, **changes):
    login = Account.of(WarehouseConfig(**warehouse)).login() | changes
    return snowflake.connector.connect(**login, platform_detection_timeout_seconds=0.0)


@contextmanager
def on_stand_in(stand_in, options=""):
    name = f"SHOP_{secrets.token_hex(4).upper()}"
    url = f"snowflake://twin@test/{name.lower()}?host=127.0.0.1&port={stand_in.port}&protocol=http{options}"
    warehouse = {"type": "snowflake", "url": url, "password": "a-secret-word"}
    stand_in.grants['role "TWIN"'] = [("CREATE DATABASE", "ACCOUNT", "TEST"), ("USAGE", "DATABASE", name)]
    with closing(connect(warehouse, database=name, schema="PUBLIC")) as owner:
        source = SnowflakeDatabase(name, warehouse, owner)
        # DuckDB, under fakesnow, ignores the case even of quoted names, and adds up no text.
        source.traits = replace(source.traits, case_tells_columns_apart=False, text_adds_up=False)

        def take_select(table):
            # Nothing but DESCRIBE may name the table, and nothing may clone its database.
            pattern = r"\W+".join(table.split(".")[1:])
            stand_in.failures[rf'(?is)^(?!describe ).*(\b{pattern}\b|clone "{name}")'] = NOT_ALLOWED

        source.take_select = take_select
        yield source


@contextmanager
def in_real_account():
    name = f"TWIN_TEST_{secrets.token_hex(4).upper()}"
    url = urlsplit(REAL_URL)._replace(path=f"/{name}").geturl()
    warehouse = {"type": "snowflake", "url": url, "password": os.environ.get("TWIN_TEST_SNOWFLAKE_PASSWORD")}
    role = Account.of(WarehouseConfig(**warehouse)).settings["role"]
    with closing(connect(warehouse, role=os.environ["TWIN_TEST_SNOWFLAKE_OWNER_ROLE"])) as owner:
        source = SnowflakeDatabase(name, warehouse, owner)
        source.send(f"create transient database {name}")
        try:
            for what in (f"database {name}", f"schema {name}.public"):
                source.send(f"grant usage on {what} to role {role}")
            # Future grants would take MANAGE GRANTS.
            execute = source.execute

            def granting(sql):
                rows = execute(sql)
                for kind in ("tables", "views") if sql.upper().startswith("CREATE") else ():
                    source.send(f"grant select on all {kind} in schema {name}.public to role {role}")
                return rows

            def take_select(table):
                source.send(f"revoke select on table {table} from role {role}")
                source.send(f"grant references on table {table} to role {role}")

            source.execute, source.take_select = granting, take_select
            yield source
        finally:
            source.send(f"drop database {name}")

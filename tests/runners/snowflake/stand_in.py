"""fakesnow's server, which the real connector talks to, and what it lacks of Snowflake.

Each addition follows Snowflake's documentation, and answers one exact form of statement. So the tests show that Twin
sends that form, and not that Snowflake takes it. Nothing enforces a grant or a session's time limit; a clone is a copy.

These rest on less than Snowflake's reference page for them, so suspect them first on a real account:

- `SHOW GRANTS TO DATABASE ROLE` has the form of other projects' SQL. Its output was not compared, nor that of `SHOW
  GRANTS TO USER`, nor whether `PUBLIC`'s database roles are named without `SNOWFLAKE.`.
- A restricted session's error, and what `CURRENT_SECONDARY_ROLES` returns, follow other projects' reports.
- The `TABLES` view follows dbt-snowflake's catalog query. Of `table_type` only `BASE TABLE` is known, and of the `kind`
  in `SHOW DATABASES` only `STANDARD` and `IMPORTED DATABASE`. Twin takes any other kind for one it cannot clone.
- Of the `FUNCTIONS` view, an external function's language is not known, nor whether `USAGE` shows a body.
- The list of built-in functions has those that dbt's macros and dbt-utils call, and sqlglot's.
- What `text` holds in `SHOW VIEWS` and `SHOW DYNAMIC TABLES`, and that the first lists materialized views too.
- `AS_OBJECT`, `OBJECT_DELETE` and `ST_ASWKB` follow Snowpark's descriptions, and `GET` the pages of its variants.
- `SHOW UNIQUE KEYS` and `IMPORTED KEYS` follow Snowflake's SQLAlchemy dialect and other projects' SQL.
- For generated rows: how `DESCRIBE TABLE` prints structured types; the cast of a JSON key to a `MAP`'s numeric key;
  `TO_BINARY`, `TO_GEOGRAPHY`, `TO_GEOMETRY`; the casts to and from `VECTOR`; and what `REFERENCES` shows.
- Of the grants in docs/snowflake.md, only the syntax of `ALL` and `FUTURE` and those for dynamic tables were compared.
"""

import gzip
import json
import re
import socket
import threading
from collections import defaultdict
from contextlib import contextmanager
from unittest.mock import patch

import duckdb
import pyarrow
import uvicorn
from fakesnow.arrow import timestamp_to_sf_struct
from fakesnow.cursor import FakeSnowflakeCursor
from fakesnow.server import app as fakesnow_app
from fakesnow.server import sessions, shared_fs
from fakesnow.transforms.transforms import SQL_DESCRIBE_TABLE
from snowflake.connector.errors import ProgrammingError
from sqlglot import exp

NAME = r'"((?:[^"]|"")+)"'
TEXT = r"'((?:[^'\\]|\\.)*)'"
ENTRIES = "map_entries(o::map(varchar, json))"
MACROS = {
    "canonical(j)": "list_sort(string_split_regex(j::text, '[{},\\s]+'))",
    "hashed(v)": "if(typeof(v) = 'JSON', hash(memory.main.canonical(v)), hash(v))",
    "as_object(v)": "if(json_type(v) = 'OBJECT', v, null)",
    "object_get(o, k)": "(o::map(varchar, json))[k]",
    "object_without(o, k)": f"to_json(map_from_entries(list_filter({ENTRIES}, lambda e: e.key <> k)))",
    "object_with(o, k, v)": "to_json(map_concat(o::map(varchar, json), map {k: v::json}))",
}
FUNCTIONS = {
    "as_object": "memory.main.as_object",
    "getextract": "memory.main.object_get",
    "object_delete": "memory.main.object_without",
    "objectinsert": "memory.main.object_with",
    "tovariant": "to_json",
}
GRANT = ("privilege", "granted_on", "name", "granted_by")
RESTRICTED = ("SQL execution error: Current session is restricted. USE ROLE not allowed.", 3107, "42501")


class StandIn:
    def __init__(self, port):
        self.port = port
        self.statements = []
        self.logins = []
        self.grants = defaultdict(list)
        """By `role "NAME"`, rows of `GRANT`. The grantor may be left out."""
        self.secondary_roles = None
        """What `current_secondary_roles()` gives in a session that may not change its roles. None for any other."""
        self.refuses_logins = False
        """As when a token has expired, which ends no session."""
        self.functions = defaultdict(list)
        """By database, rows of schema, name, language and definition."""
        self.failures = {}
        """By a pattern, the message, number and SQLSTATE with which statements that hold it fail."""
        self.databases = {}
        """By name, the comment and the owner."""
        self.shares = []
        """The names of the databases that are imported from a share."""
        self.external = set()
        """The paths of the tables that count as external, and that a clone therefore lacks."""
        self.streams = set()
        """The paths of the tables that count as streams: no list of tables has them, and to copy one empties it."""
        self._definitions = {}
        self._ended = set()
        self._answers = {
            "use secondary roles none": self._leave_roles,
            r"select current_secondary_roles\(\), current_user\(\)": lambda cursor: _rows(
                "ab", [(self.secondary_roles, "ME")]
            ),
            "alter session set .*": lambda cursor: "select 'ok'",
            r"select current_role\(\)": lambda cursor: "select 'TWIN'",
            r"select current_warehouse\(\)": lambda cursor: "select 'SMALL'",
            r"select system\$cancel_all_queries\(\d+\)": lambda cursor: "select 'ok'",
            "show grants to (.+)": self._show_grants,
            f"show databases like {TEXT}": self._show_databases,
            rf"show (views|dynamic tables) in schema {NAME}\.{NAME}": self._show_definitions,
            rf"select function_schema.* from {NAME}\.information_schema\.functions": self._show_functions,
            rf"select table_schema, table_name, iff.* from {NAME}\.information_schema\.tables .*": self._show_kinds,
            f"create transient database {NAME} clone {NAME} ignore hybrid tables"
            f" data_retention_time_in_days = 0 comment = {TEXT}": self._clone,
            f"create transient database {NAME} data_retention_time_in_days = 0 comment = {TEXT}": self._create,
            rf"show (primary|unique|imported) keys in schema {NAME}\.{NAME}": self._show_keys,
            r"(create table .*references )\w+\.(\w+\.\w+.*)": lambda cursor, *parts: "".join(parts),
            rf"describe table {NAME}\.{NAME}\.{NAME}": self._describe,
            "create transient (schema .*)": lambda cursor, rest: f"create {rest}",
            f"alter database {NAME} set comment = {TEXT}": self._comment,
            f"drop database if exists {NAME}": self._drop,
            r"create (secure view|view|materialized view|dynamic table) (\w+)\.(\w+)\.(\w+)(.*?) as (.*)": self._define,
        }

    def translated(self, cursor, sql):
        if cursor._conn in self._ended:
            raise ProgrammingError("Session no longer exists. New login required.", 390111, "08001")
        self.statements.append(sql)
        for pattern, (message, number, state) in self.failures.items():
            if re.search(pattern, sql):
                raise ProgrammingError(message, number, state)
        for stream in map(".".join, self.streams):
            if sql.startswith(("create table", "insert")) and stream in sql.replace('"', "").upper():
                cursor._duck_conn.execute(f"delete from {stream}")
        for pattern, answer in self._answers.items():
            if found := re.fullmatch(pattern, sql, re.IGNORECASE | re.DOTALL):
                return answer(cursor, *found.groups())
        return sql

    def end_sessions(self):
        """Each session's next statement is refused, as after a logout by an administrator."""
        self._ended = set(sessions.values())

    def _leave_roles(self, cursor):
        if self.secondary_roles is not None:
            raise ProgrammingError(*RESTRICTED)
        return "select 'ok'"

    def _show_grants(self, cursor, holder):
        if holder.startswith("database role") and "." not in holder:
            raise ProgrammingError("Database role does not exist or not authorized.", 2003, "02000")
        return _rows(GRANT, [(*grant, "SECURITYADMIN")[:4] for grant in self.grants[holder]])

    def _show_databases(self, cursor, pattern):
        found = [(name, *rest) for name, rest in self.databases.items() if name.lower().startswith(pattern[:-1])]
        rows = [(*row, "STANDARD") for row in found]
        rows += [(name, "", "", "IMPORTED DATABASE") for name in self.shares if name == pattern]
        return _rows(("name", "comment", "owner", "kind"), rows)

    def _show_definitions(self, cursor, what, database, schema):
        found = [
            (name, "" if kind == "SECURE VIEW" else text)
            for (*place, name), (kind, text) in self._definitions.items()
            if place == [database, schema] and ("VIEW" in kind) == (what == "views")
        ]
        return _rows(("name", "text"), found)

    def _show_functions(self, cursor, database):
        return _rows("abcd", self.functions[database])

    def _show_kinds(self, cursor, database):
        found = [
            (schema, name, self._definitions.get((database, schema, name), [kind])[0].removeprefix("SECURE "))
            for schema, name, kind in _relations(cursor, database)
            if (database, schema, name) not in self.streams
        ]
        return _rows("abc", found)

    def _describe(self, cursor, database, schema, table):
        """fakesnow looks only in the session's current database."""
        query = SQL_DESCRIBE_TABLE.substitute(catalog=database, schema=schema, table=table)
        return query.replace("FROM _fs_information_schema", f"FROM {database}._fs_information_schema")

    def _define(self, cursor, kind, database, schema, name, options, query):
        """DuckDB would give a view's text back in its own dialect."""
        place = (database.upper(), schema.upper(), name.upper())
        self._definitions[place] = kind.upper(), self.statements[-1]
        columns = re.match(r" ?\(.*?\)", options)
        return f"create view {'.'.join(place)}{columns[0] if columns else ''} as {query}"

    def _clone(self, cursor, name, source, comment):
        """As in Snowflake, a cloned view that names the source goes on reading the source."""
        duck = cursor._duck_conn
        cursor._conn.cursor().execute(f"create database {name}")
        for schema, table, kind in _relations(cursor, source):
            if (source, schema, table) in self.external | self.streams:
                continue
            old, new = (exp.table_(table, schema, where, quoted=True).sql("duckdb") for where in (source, name))
            duck.execute(f'create schema if not exists {name}."{schema}"')
            duck.execute(f"create {'view' if kind == 'VIEW' else 'table'} {new} as from {old}")
        self.databases[name] = comment, "TWIN"
        return f"use database {name}"

    def _create(self, cursor, name, comment):
        self.databases[name] = comment, "TWIN"
        return f"create database {name}"

    def _show_keys(self, cursor, kind, database, schema):
        """fakesnow looks only in the current database, numbers no column, and knows no foreign key."""
        constraints = cursor._duck_conn.execute(
            "select table_name, constraint_name, constraint_column_names, referenced_table, referenced_column_names"
            " from duckdb_constraints() where (database_name, schema_name, constraint_type) = (?, ?, ?)",
            [database, schema, {"primary": "PRIMARY KEY", "unique": "UNIQUE", "imported": "FOREIGN KEY"}[kind]],
        ).fetchall()
        rows = [
            (table, key, column, place, database, schema, parent or "", parents[place - 1] if parents else "")
            for table, key, columns, parent, parents in constraints
            for place, column in enumerate(columns, 1)
        ]
        if kind == "imported":
            parent = ("pk_database_name", "pk_schema_name", "pk_table_name", "pk_column_name")
            return _rows(("fk_table_name", "fk_name", "fk_column_name", "key_sequence", *parent), rows[::-1])
        return _rows(("table_name", "constraint_name", "column_name", "key_sequence"), [row[:4] for row in rows[::-1]])

    def _comment(self, cursor, name, comment):
        self.databases[name] = comment, self.databases[name][1]
        return "select 'ok'"

    def _drop(self, cursor, name):
        """Snowflake drops even the session's current database."""
        if cursor._conn.database == name:
            cursor._conn.cursor().execute("use database memory")
        cursor._duck_conn.execute(f"detach database if exists {name}")
        self.databases.pop(name, None)
        return "select 'ok'"


def _relations(cursor, database):
    return cursor._duck_conn.execute(
        "select table_schema, table_name, table_type from information_schema.tables"
        " where table_catalog = ? and table_schema <> '_fs_information_schema' order by all",
        [database],
    ).fetchall()


def _rows(columns, rows):
    values = ", ".join(exp.convert(tuple(row)).sql("snowflake") for row in rows or [("",) * len(columns)])
    names = ", ".join(f'"{name}"' for name in columns)
    return f"select * from (values {values}) as t({names}){'' if rows else ' limit 0'}"


def _functions(node):
    """Snowflake's functions that fakesnow lacks, in DuckDB's terms."""
    if isinstance(node, exp.DataType) and node.is_type("binary"):
        return exp.DataType.build("binary")
    name = (node.name if isinstance(node, exp.Anonymous) else node.key).lower() if isinstance(node, exp.Func) else ""
    if name not in ("hashagg", "tochar", *FUNCTIONS):
        return node
    parts = [part.transform(_functions) for part in node.iter_expressions()]
    if name == "hashagg":
        each = (f"memory.main.hashed({part.sql('duckdb')})" for part in parts)
        return exp.var(f"coalesce(sum(hash(hash({', '.join(each)})) >> 16), 0)::bigint")
    if name == "tochar":
        is_rounding = parts[-1].name == "9.9999999999EEEEE"
        return exp.var(f"printf('%.10e', {parts[0].sql('duckdb')})") if is_rounding else node
    return exp.var(f"{FUNCTIONS[name]}({', '.join(part.sql('duckdb') for part in parts[:3])})")


def _with_nulls(times):
    """fakesnow would send a null timestamp as 1970."""
    parts = timestamp_to_sf_struct(times)
    return pyarrow.StructArray.from_arrays(parts.flatten(), fields=list(parts.type), mask=parts.field(0).is_null())


@contextmanager
def stand_in():
    execute, transform = FakeSnowflakeCursor.execute, FakeSnowflakeCursor._transform
    listener = socket.create_server(("127.0.0.1", 0))
    state = StandIn(listener.getsockname()[1])
    duck = shared_fs.duck_conn
    duck.execute("set threads = 1; set autoinstall_known_extensions = false")
    for name, body in MACROS.items():
        duck.execute(f"create or replace macro {name} as {body}")

    def extended(cursor, command, *arguments, **options):
        try:
            sql = state.translated(cursor, command) if options.get("server") else command
            execute(cursor, sql, *arguments, **options)
            # fakesnow gives the rows that were written as the size of the answer, which the connector checks.
            cursor._rowcount = cursor._arrow_table.num_rows
            return cursor
        except duckdb.InterruptException:
            refusal = ProgrammingError("SQL execution canceled", 604, "57014")
        except duckdb.DataError as error:
            value = re.search("'.*'", str(error).splitlines()[0])
            refusal = ProgrammingError(f"Numeric value {value and value[0]} is not recognized", 100038, "22018")
        except ProgrammingError as error:
            refusal = error
        # fakesnow would send DuckDB's words alone, behind numbers that the connector adds again.
        refusal.msg = ("SQL compilation error:\n" if refusal.errno in (1003, 2003, 2043) else "") + refusal.raw_msg
        raise refusal

    async def app(scope, receive, send):
        async def recording():
            message = await receive()
            if scope["path"].endswith("login-request") and message.get("body"):
                state.logins.append(json.loads(gzip.decompress(message["body"]))["data"])
            return message

        async def completing(message):
            if message["type"] == "http.response.start":
                # The connector would retry for minutes what fakesnow cannot do.
                message = {**message, "status": 200 if message["status"] == 500 else message["status"], "headers": []}
            elif scope["path"].endswith("login-request") and state.refuses_logins:
                refusal = {"success": False, "code": "390144", "message": "The token is invalid.", "data": {}}
                message = {**message, "body": json.dumps(refusal).encode()}
            elif scope["path"].endswith("login-request"):
                message = {**message, "body": message["body"].replace(b'"token"', b'"sessionId":1,"token"')}
            await send(message)

        if scope["path"].endswith("abort-request"):
            for session in sessions.values():
                session._duck_conn.interrupt()
        await fakesnow_app(scope, recording, completing)

    runner = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
    thread = threading.Thread(target=runner.run, args=([listener],), daemon=True)
    with (
        patch.object(FakeSnowflakeCursor, "execute", extended),
        patch.object(FakeSnowflakeCursor, "_transform", lambda c, e, p: transform(c, e, p).transform(_functions)),
        # To let `sum` take text, fakesnow makes every sum a float.
        patch("fakesnow.transforms.numeric_agg_implicit_cast", lambda node: node),
        patch("fakesnow.arrow.timestamp_to_sf_struct", _with_nulls),
    ):
        thread.start()
        try:
            yield state
        finally:
            runner.should_exit = True
            thread.join()

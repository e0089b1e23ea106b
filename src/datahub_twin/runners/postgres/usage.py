"""How often each relation is queried, from `pg_stat_statements`. Only the counts leave this module."""

from collections import defaultdict

from psycopg import sql
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from datahub_twin.errors import WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.system_catalog import NOT_FROM_EXTENSION, USER_SCHEMA, names_of
from datahub_twin.runners.profiling import PROFILE_MARK
from datahub_twin.sql_parsing import parse_one

_EXTENSION = """
select n.nspname, pg_has_role('pg_read_all_stats', 'usage')
from pg_extension e join pg_namespace n on n.oid = e.extnamespace where e.extname = 'pg_stat_statements'
"""
_STATEMENTS = """
select query, sum(calls)::bigint from {}.pg_stat_statements
where query is not null and dbid = (select oid from pg_database where datname = current_database()) group by query
"""
_RELATIONS = f"""
select c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'f', 'v', 'm') and {USER_SCHEMA} and {NOT_FROM_EXTENSION}
"""


def query_counts(connection: Connection) -> dict[RelationName, int]:
    """Count the calls of the queries that name each relation. Builds, loads, dumps and profiles are not reading."""
    extension = connection.execute(_EXTENSION).fetchone()
    if extension is None:
        fix = "Add it to shared_preload_libraries, and run `create extension pg_stat_statements`."
        raise WarehouseError("This database does not have the pg_stat_statements extension.", fix)
    if not extension[1]:
        raise WarehouseError("Twin's role cannot see other roles' queries.", "Grant it pg_read_all_stats.")
    statements = connection.execute(sql.SQL(_STATEMENTS).format(sql.Identifier(extension[0]))).fetchall()
    spellings = _spellings(connection)
    counts = dict.fromkeys(spellings.values(), 0)
    for text, calls in statements:
        if PROFILE_MARK in text:
            continue
        for name in {spellings[written] for written in _tables_read(text) if written in spellings}:
            counts[name] += calls
    return counts


def _spellings(connection: Connection) -> dict[tuple[str, str], RelationName]:
    """The relation meant by each schema and name that a query may write. The schema may be empty."""
    rows = connection.execute(_RELATIONS).fetchall()
    names = names_of(connection, (row[0] for row in rows))
    spellings = {}
    namesakes = defaultdict(list)
    for oid, schema, table, visible in rows:
        spellings[schema, table] = names[oid]
        namesakes[table].append((names[oid], visible))
    for table, relations in namesakes.items():
        # The search path that a query ran with is not recorded, so Twin's own breaks a tie.
        if meant := [name for name, visible in relations if visible or len(relations) == 1]:
            spellings["", table] = meant[0]
    return spellings


def _tables_read(text: str) -> set[tuple[str, str]]:
    try:
        statement = parse_one(text, "postgres")
        if not isinstance(statement, exp.Query) or statement.find(exp.Into):
            return set()
        scopes = traverse_scope(normalize_identifiers(statement, dialect="postgres"))
    except (SqlglotError, RecursionError):
        return set()
    return {(t.db, t.name) for scope in scopes for t in scope.sources.values() if isinstance(t, exp.Table)}

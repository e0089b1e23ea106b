"""Copying the source into the shadow, as one snapshot and by reading alone."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import psycopg
from psycopg.sql import SQL, Identifier

from datahub_twin.errors import WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.progress import slow_step
from datahub_twin.runners.postgres.binaries import Binaries
from datahub_twin.runners.postgres.blocks import blocks_of
from datahub_twin.runners.postgres.connection import Address, Connection
from datahub_twin.runners.postgres.copy_schema import dump_schema, unbind_functions
from datahub_twin.runners.postgres.extensions import settings_tables, with_extension_gaps
from datahub_twin.runners.postgres.failures import scrub
from datahub_twin.runners.postgres.roles import WORKER, Roles
from datahub_twin.runners.postgres.selection import Selection, SourceTable
from datahub_twin.runners.postgres.snapshot import ends_the_snapshot
from datahub_twin.runners.postgres.stand_ins import create_stand_ins
from datahub_twin.runners.postgres.system_catalog import NOT_FROM_EXTENSION, USER_SCHEMA, describe
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Gap, Relation

# Values travel as text, which both ends must spell alike.
_TEXT_FORMAT = """
select set_config(name, value, %s)
from (values ('datestyle', 'ISO, MDY'), ('intervalstyle', 'postgres'), ('extra_float_digits', '3'), ('search_path', ''),
             ('synchronize_seqscans', 'off'), ('max_parallel_workers_per_gather', '0'), ('statement_timeout', '0')
) setting(name, value)
"""
_STORED_COLUMNS = """
select attname from pg_attribute
where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped and attgenerated = '' order by attnum
"""

_IS_THERE = re.compile("already exists|is already a partition")

_OWNED = f"""
select case c.relkind when 'S' then 'sequence' else 'table' end, c.oid::regclass::text, pg_get_userbyid(c.relowner)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'f', 'v', 'm', 'S') and {USER_SCHEMA} and {NOT_FROM_EXTENSION}
union all
select 'routine', p.oid::regprocedure::text, pg_get_userbyid(p.proowner)
from pg_proc p join pg_namespace n on n.oid = p.pronamespace
where {USER_SCHEMA}
  and not exists (select from pg_depend e where e.classid = p.tableoid and e.objid = p.oid and e.deptype = 'e')
union all
select 'schema', quote_ident(n.nspname), pg_get_userbyid(n.nspowner) from pg_namespace n where {USER_SCHEMA}
"""


# A mask would not pass the checks that the real values pass. A check changes no result.
_CHECKS = """
select format('alter %%s drop constraint if exists %%I',
       case when contypid = 0 then 'table ' || conrelid::regclass else 'domain ' || contypid::regtype end, conname)
from pg_constraint, cast(%s as regclass) masked
where contype = 'c' and coninhcount = 0
  and (conrelid = masked or contypid in (select atttypid from pg_attribute where attrelid = masked))
"""


def copy_source(
    binaries: Binaries, source: Address, snapshot: Connection, selection: Selection, shadow: Address, roles: Roles
) -> list[Gap]:
    """Fill the shadow's empty database, and return what could not be copied whole."""
    snapshot.execute(_TEXT_FORMAT, [True])
    relations = selection.relations
    unreadable = [table.name for table in selection.tables if not table.readable]
    with (
        slow_step("Copying the definitions") as step,
        dump_schema(binaries, source, snapshot, unreadable) as dump,
        shadow.connect("the shadow") as target,
    ):
        target.execute(_TEXT_FORMAT, [False])
        gaps = [*dump.left_out, *dump.restore(shadow, "pre-data")]
        # A table that was skipped gets an empty stand-in; then whatever is defined on it can be created too.
        if create_stand_ins(snapshot, target, relations):
            still = {gap.what for gap in dump.restore(shadow, "pre-data") if not _IS_THERE.search(gap.why)}
            gaps = [gap for gap in gaps if gap in dump.left_out or gap.what in still]
        gaps = with_extension_gaps(gaps, snapshot, target)
        if selection.copied and not selection.generated:
            gaps += _copy_settings_tables(snapshot, target)
        present = describe(target)
        gaps += [gap for gap in selection.gaps if gap.relation is None or gap.relation in present]
        for table in step.over(selection.copied):
            step.doing = f"Copying the rows, now of {table.name}"
            if table.name in present and (gap := _copy_rows(table, selection, snapshot, target)):
                gaps.append(gap)
        step.go_on("Building the shadow's indexes")
        dump.restore(shadow, "post-data")
        gaps = _with_missing(gaps, relations, describe(target))
        gaps += selection.inherited_gaps(gaps)
        unbind_functions(target)
        _hand_over(snapshot, target, roles)
        step.go_on("Gathering the shadow's statistics")
        target.execute("analyze")
    return gaps


def _copy_rows(table: SourceTable, selection: Selection, snapshot: Connection, target: Connection) -> Gap | None:
    def gap(why: str) -> Gap:
        return Gap(str(table.name), why, table.name)

    # A stand-in may store the columns that the source generates.
    columns = _stored_columns(target, table.name)
    if table.name in selection.masked:
        if not set(columns) <= set(table.columns):
            return gap("the shadow cannot compute its generated columns, which may hold personal values")
        for (statement,) in target.execute(_CHECKS, [quoted(*table.name)]).fetchall():
            target.execute(statement.encode())
    if why := _transfer(selection.query(replace(table, columns=columns)), snapshot, table.name, columns, target):
        return gap(why)
    return gap("row-level security may hide rows from Twin's role (give it BYPASSRLS)") if table.filtered else None


def _copy_settings_tables(snapshot: Connection, target: Connection) -> Iterator[Gap]:
    for name, where in settings_tables(snapshot).items():
        if columns := _stored_columns(target, name):
            query = f"select {', '.join(map(quoted, columns))} from only {quoted(*name)} {where}"
            with target.transaction():
                target.execute(f"delete from only {quoted(*name)} {where}".encode())
                if why := _transfer(query, snapshot, name, columns, target):
                    yield Gap(f"an extension's table {name}", why)
                    raise psycopg.Rollback


def _stored_columns(target: Connection, name: RelationName) -> list[str]:
    return [column for (column,) in target.execute(_STORED_COLUMNS, [quoted(*name)])]


def _transfer(query: str, snapshot: Connection, name: RelationName, columns: list[str], target: Connection) -> str:
    """Fill a table of the shadow from a query on the source. Return why that could not be done, or nothing."""
    listed = f"({', '.join(map(quoted, columns))})" if columns else ""
    read, write = f"copy ({query}) to stdout".encode(), f"copy {quoted(*name)} {listed} from stdin".encode()
    try:
        with snapshot.transaction(), target.cursor().copy(write) as sink, snapshot.cursor().copy(read) as rows:
            for block in blocks_of(rows):
                sink.write(block)
    except psycopg.Error as error:
        if ends_the_snapshot(snapshot, error):
            raise
        if isinstance(error, psycopg.OperationalError):
            fix = "Run again once nothing else holds a lock on it."
            if not isinstance(error, psycopg.errors.LockNotAvailable):
                fix = "Check the shadow's server, and the free space in the temporary folder."
            raise WarehouseError(f"Copying {name} broke off: {scrub(error).splitlines()[0]}.", fix) from None
        return scrub(error)
    return ""


def _with_missing(
    gaps: list[Gap], wanted: Mapping[RelationName, Relation], present: Mapping[RelationName, Relation]
) -> list[Gap]:
    """Tie the gaps of relations that could not be created to those relations."""
    for name, relation in wanted.items():
        subject = f"{relation.kind.replace('_', ' ')} {name}"
        why = next((gap.why for gap in gaps if gap.what == subject), "it could not be created")
        gaps = [gap for gap in gaps if gap.what != subject]
        if name not in present:
            gaps.append(Gap(str(name), why, name))
    return gaps


def _hand_over(snapshot: Connection, target: Connection, roles: Roles) -> None:
    """Give each object to its owner in the source, so that nothing is left to run as a superuser."""
    owners = {(kind, name): owner for kind, name, owner in snapshot.execute(_OWNED)}
    for kind, name, _ in sorted(target.execute(_OWNED).fetchall(), key=lambda row: row[0] == "sequence"):
        owner = owners.get((kind, name), WORKER)
        role = Identifier(roles.local(owner) if owner in roles.names else WORKER)
        # A sequence that belongs to a table has followed it, and a range type's constructors follow the type.
        with suppress(psycopg.errors.FeatureNotSupported):
            target.execute((SQL(f"alter {kind} {name} owner to ") + role).as_bytes(target))

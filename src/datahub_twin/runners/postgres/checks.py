"""What `twin doctor` checks about a Postgres warehouse. It makes a shadow as a sweep does, but with no rows."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager

from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import WarehouseError
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName, is_in, matching
from datahub_twin.phrases import and_more, listed
from datahub_twin.runners.postgres.connection import Address, Connection
from datahub_twin.runners.postgres.selection import Selection
from datahub_twin.runners.postgres.server import free_bytes
from datahub_twin.runners.postgres.shadow import PostgresShadow
from datahub_twin.runners.postgres.snapshot import REPLICA_FIX, snapshot_of
from datahub_twin.runners.postgres.system_catalog import USER_SCHEMA, describe, require_supported
from datahub_twin.runners.protocol import Check, Needs

_NAMES_SHOWN = 5
_OR_LEAVE_OUT = "or leave them out of warehouse.schemas."
_WRITABLE = f"""
select count(*) from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and {USER_SCHEMA} and has_table_privilege(c.oid, 'insert, update, delete, truncate')
"""
_REPLICA = """
select current_setting('hot_standby_feedback')::bool, setting::float8 / 1000
from pg_settings where name = 'max_standby_streaming_delay' and pg_is_in_recovery()
"""

OpenShadow = Callable[[Needs], AbstractContextManager[PostgresShadow]]


def run_checks(source: Address, config: WarehouseConfig, open_shadow: OpenShadow) -> Iterator[Check]:
    with snapshot_of(source) as snapshot:
        require_supported(snapshot)
        info = snapshot.info
        yield Check(
            "warehouse", True, f"Postgres {info.server_version // 10000}, database {info.dbname}, as {info.user}"
        )
        relations = describe(snapshot)
        named = [name for name in relations if is_in(config.schemas, name)]
        in_scope = frozenset(reachable(named, lambda name: relations[name].inputs & relations.keys()))
        needs = Needs(in_scope if config.schemas else None)
        if config.rows.mode == "generated":
            kept = (name for name in relations if any(matching(each, [str(name)]) for each in config.rows.keep))
            needs = Needs(frozenset(kept), generated=True)
        selection = Selection(snapshot, config.rows, needs)
        yield from _tables(snapshot, selection)
        try:
            estimate = selection.refuse_if_too_large(None if config.shadow else free_bytes())
            yield Check("copy size", True, estimate)
        except WarehouseError as error:
            yield Check("copy size", False, error.cause, error.fix)
        yield from _replica(snapshot, selection.seconds)
    try:
        with open_shadow(Needs(frozenset())) as shadow:
            checks = [Check("shadow", True, shadow.whereabouts), _definitions(shadow, in_scope)]
    except WarehouseError as error:
        checks = [Check("shadow", False, error.cause, error.fix)]
    yield from checks


def _tables(snapshot: Connection, selection: Selection) -> Iterator[Check]:
    user, tables = snapshot.info.user, selection.in_scope
    denied = [table.name for table in tables if not table.readable]
    detail = f"{len(tables) - len(denied)} of {len(tables)} tables can be read"
    if denied:
        detail += f", but not {listed(denied, _NAMES_SHOWN)}"
    if writable := snapshot.execute(_WRITABLE).fetchall()[0][0]:
        detail += f"; {user} could also write to {writable}, which Twin never does and does not need"
    fix = f"Grant {user} USAGE on their schemas and SELECT on them, or make it a member of pg_read_all_data."
    yield Check("warehouse privileges", not denied, detail, fix if denied else "")
    if filtered := [table.name for table in tables if table.filtered]:
        detail = f"policies may hide rows of {listed(filtered, _NAMES_SHOWN)} from {user}"
        yield Check("row security", False, detail, f"Give {user} BYPASSRLS, {_OR_LEAVE_OUT}")
    if foreign := [table.name for table in tables if table.is_foreign]:
        detail = f"the shadow never calls out, so it gets no rows of {listed(foreign, _NAMES_SHOWN)}"
        yield Check("foreign tables", False, detail, f"Load them into ordinary tables, {_OR_LEAVE_OUT}")
    if unlogged := [table.name for table in tables if table.is_only_on_primary]:
        detail = f"a replica has no rows of {listed(unlogged, _NAMES_SHOWN)}"
        yield Check("unlogged tables", False, detail, f"Point warehouse.url at the primary, {_OR_LEAVE_OUT}")


def _replica(snapshot: Connection, seconds: float) -> Iterator[Check]:
    for has_feedback, delay in snapshot.execute(_REPLICA).fetchall():
        if has_feedback or delay < 0 or delay > seconds:
            yield Check("replica", True, "its settings leave time for the copy")
        else:
            detail = f"the copy takes about {seconds:.0f} s, and a recovery conflict cancels it after {delay:.0f} s"
            yield Check("replica", False, detail, REPLICA_FIX)


def _definitions(shadow: PostgresShadow, in_scope: Collection[RelationName]) -> Check:
    lost = sorted(set(in_scope) - shadow.relations().keys())
    causes = [str(gap) for gap in shadow.gaps if gap.relation is None and gap.what != "The warehouse"]
    causes.sort(key=lambda cause: not cause.startswith("extension"))
    explained = " ".join(causes)
    causes += [str(gap) for gap in shadow.gaps if gap.relation in lost and gap.what not in explained]
    detail = f"the shadow lacks {listed(lost, _NAMES_SHOWN)}" if lost else "the shadow has every table and view"
    detail = "; ".join(filter(None, [detail, *causes[:_NAMES_SHOWN], and_more(len(causes), _NAMES_SHOWN)]))
    return Check("definitions", not lost, detail, f"Mend those causes, {_OR_LEAVE_OUT}" if lost else "")

"""Finding the relations that a query really reads."""

from collections.abc import Callable

from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.session import Session
from datahub_twin.runners.postgres.statements import RUNS_ITS_TEXT, names_in
from datahub_twin.runners.postgres.system_catalog import DEPENDED_ON_RELATION, names_of

# An extension's function that is immutable reads no table. The user's own may be declared so all the same.
_DEPENDENCIES = f"""
select {DEPENDED_ON_RELATION}, d.refclassid in ('pg_proc'::regclass, 'pg_operator'::regclass) and (
    not exists (select from pg_depend e where e.classid = d.refclassid and e.objid = d.refobjid and e.deptype = 'e')
    or exists (select from pg_proc p where (p.tableoid, p.oid) = (d.refclassid, d.refobjid) and p.provolatile <> 'i'))
from pg_rewrite r join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid
where r.ev_class = 'pg_temp.twin_probe'::regclass
"""
_READ_LOCKS = "select relation from pg_locks where pid = pg_backend_pid() and mode = 'AccessShareLock'"
_SCANS = "select relid, seq_scan + coalesce(idx_scan, 0) from pg_stat_xact_user_tables"


def relations_read(session: Session, query: str, before: str, run: Callable[[], object]) -> frozenset[RelationName]:
    """`query` is in brackets, `before` sets its search path, and `run` computes all of it. Call it after a commit.

    Postgres records nothing about a function's body or about SQL in a string, so a query that may have such is run.
    That locks whatever it reads. A block that catches an error gives up its locks, but its scans are still counted.
    """
    with session.savepoint() as mark:
        mark.undo()
        session.run(f"{before}create temp view twin_probe as select from {query} as q")
        found = session.rows(_DEPENDENCIES)
        read = [oid for oid, _ in found]
        if any(may_read for _, may_read in found) or _runs_a_text(query):
            scans = set(session.rows(_SCANS))
            run()
            read += [oid for (oid,) in session.rows(_READ_LOCKS)]
            read += [oid for oid, count in set(session.rows(_SCANS)) - scans if count]
        return frozenset(names_of(session.connection, filter(None, read)).values())


def _runs_a_text(query: str) -> bool:
    if not RUNS_ITS_TEXT.search(query.lower()):
        return False
    return any(name.is_called and RUNS_ITS_TEXT.fullmatch(name.text) for name in names_in(query))

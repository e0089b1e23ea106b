"""The source's extensions: which the shadow needs, and what it costs when the shadow lacks one."""

import re
from collections import defaultdict

from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.system_catalog import FIRST_USER_OID, describe, names_of
from datahub_twin.runners.protocol import Gap

REACHING_OUT = re.compile(r"dblink|.*_fdw|http|pg_net|pg_cron|pg_background|aws_.*|pl.*u|plsh|pglogical|adminpack")
"""Extensions that no shadow gets."""

_INSTALL_FIX = (
    "install it beside a Postgres server of the source's version, and name that server in warehouse.shadow or its"
    " programs' folder in TWIN_POSTGRES_BIN"
)
_NAMES_SHOWN = 10

_VERSIONS = "select extname, extversion from pg_extension"
_MEMBERS = """
select x.extname, pg_describe_object(d.classid, d.objid, 0), d.classid, d.objid
from pg_depend d join pg_extension x on x.oid = d.refobjid
where d.deptype = 'e' and d.classid in ('pg_type'::regclass, 'pg_proc'::regclass, 'pg_class'::regclass)
"""
# A view depends on things through its rule, and a composite type through its relation.
_DEPENDENTS = f"""
with recursive edges as (
    select refclassid, refobjid, classid, objid from pg_depend where objid >= {FIRST_USER_OID}
    union all select classid, objid, refclassid, refobjid from pg_depend
    where deptype = 'i' and objid >= {FIRST_USER_OID} and classid in ('pg_rewrite'::regclass, 'pg_class'::regclass)
), reached(classid, objid) as (
    select * from unnest(%s::oid[], %s::oid[])
    union select e.classid, e.objid from reached r join edges e on (e.refclassid, e.refobjid) = (r.classid, r.objid)
)
select objid from reached where classid = 'pg_class'::regclass
"""
# The rows that users add to an extension's table, such as PostGIS's spatial_ref_sys. What TimescaleDB and Citus keep
# there describes storage that the shadow does not have.
_SETTINGS_TABLES = """
select n.nspname, c.relname, condition
from pg_extension x, unnest(x.extconfig, x.extcondition) t(oid, condition)
join pg_class c on c.oid = t.oid join pg_namespace n on n.oid = c.relnamespace
where c.relkind = 'r' and x.extname not in ('timescaledb', 'citus') order by 1, 2
"""


def wanted_extensions(source: Connection) -> set[str]:
    return {name for name, _ in source.execute(_VERSIONS) if not REACHING_OUT.fullmatch(name)}


def settings_tables(source: Connection) -> dict[RelationName, str]:
    """Extensions' tables that may hold rows of the user's, each with the WHERE clause that finds those."""
    return {RelationName(schema, table): where for schema, table, where in source.execute(_SETTINGS_TABLES)}


def with_extension_gaps(restoring: list[Gap], source: Connection, shadow: Connection) -> list[Gap]:
    """Say of each extension that the shadow lacks, or has in another version, which tables and views that costs.

    Both connections must have an empty search path, so that they spell names alike.
    """
    versions: dict[str, str] = dict(shadow.execute(_VERSIONS).fetchall())
    present = {member for _, member, _, _ in shadow.execute(_MEMBERS)}
    lacking = defaultdict(list)
    for extension, member, catalog, oid in source.execute(_MEMBERS):
        if member not in present:
            lacking[extension].append((catalog, oid))
    reasons = {gap.what: gap.why for gap in restoring}
    gaps = []
    for extension, version in sorted(source.execute(_VERSIONS)):
        lost = _lost(source, shadow, lacking[extension])
        cost = f", which costs {listed(lost, _NAMES_SHOWN)}" if lost else ""
        if REACHING_OUT.fullmatch(extension):
            why = f"it could reach out of the shadow{cost}"
        elif extension not in versions:
            reason = reasons.get(f"extension {extension}", "the shadow's server lacks it")
            why = f"{reason}{cost} ({_INSTALL_FIX})"
        elif lost:
            why = f"the shadow's server has version {versions[extension]} and not {version}{cost} ({_INSTALL_FIX})"
        else:
            continue
        gaps.append(Gap(f"extension {extension}", why))
    return gaps + [gap for gap in restoring if not gap.what.startswith("extension ")]


def _lost(source: Connection, shadow: Connection, members: list[tuple[int, int]]) -> list[RelationName]:
    if not members:
        return []
    found = source.execute(_DEPENDENTS, [[catalog for catalog, _ in members], [oid for _, oid in members]]).fetchall()
    dependents = set(names_of(source, {oid for (oid,) in found} - {oid for _, oid in members}).values())
    return sorted(dependents - describe(shadow).keys()) if dependents else []

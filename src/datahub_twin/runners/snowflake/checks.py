"""What `twin doctor` says of a Snowflake account."""

from collections.abc import Collection, Iterator

from datahub_twin.errors import WarehouseError
from datahub_twin.phrases import counted, listed
from datahub_twin.runners.beside.databases import Boundary
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.beside.functions import Allowed
from datahub_twin.runners.beside.marker import Marker
from datahub_twin.runners.loading import GENERATED_ROWS
from datahub_twin.runners.protocol import Check
from datahub_twin.runners.snowflake import clone
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.functions import UserFunctions
from datahub_twin.runners.snowflake.privileges import Privileges
from datahub_twin.runners.snowflake.source import Source, live_source, read_source, why_not_cloneable
from datahub_twin.runners.snowflake.text import quoted


def check_account(
    connection: Connection,
    own: str,
    named: Collection[str],
    configured: Collection[str],
    allowed: Allowed,
    *,
    generated: bool,
) -> Iterator[Check]:
    privileges = Privileges.read(connection)
    role, warehouse = privileges.role, connection.run("select current_warehouse()").rows[0][0]
    if not warehouse:
        fix = f"Add warehouse=NAME to warehouse.url, and grant {role} USAGE on it."
        raise WarehouseError("The session has no virtual warehouse.", fix)
    source = read_source(connection, own, named, configured, lambda: privileges, generated=generated)
    databases = ", ".join([own, *source.others])
    shadowed = [name for name in source.relations if name.database not in source.left_out]
    seen = f"{len(shadowed)} tables and views of {databases}"
    if source.hidden:
        seen += f", but not the definitions of {len(source.hidden)}"
    needed = "REFERENCES" if generated else "SELECT"
    fix = "" if shadowed else f"Grant {role} USAGE on its schemas, and {needed} on their tables and views."
    yield Check("warehouse", not fix, f"Snowflake, on {warehouse}: the role {role} sees {seen}", fix)
    yield from Boundary(source.others, source.left_out).checks(named)
    functions = live_source(connection, own, UserFunctions(connection), allowed).functions
    yield from functions.checks(source.relations[name] for name in shadowed)
    try:
        privileges.require_read_only([own, *source.others])
    except WarehouseError as error:
        yield Check("warehouse privileges", False, error.cause, error.fix)
        return
    yield Check("warehouse privileges", True, f"no grant lets {role} change {databases}")
    if not privileges.creates_databases:
        fix = f"Run: GRANT CREATE DATABASE ON ACCOUNT TO ROLE {role}"
        yield Check("shadow", False, f"{role} may not make {'a database' if generated else 'a clone'}", fix)
    elif generated:
        yield _try_empty(connection, own)
    elif why := why_not_cloneable(connection, own):
        yield Check("shadow", False, f"{own} cannot be cloned: {why}", "Name another database in warehouse.url.")
    else:
        yield from _try_cloning(connection, own, source, named)


def _try_empty(connection: Connection, own: str) -> Check:
    try:
        with clone.cloned(connection, own, Marker.new(), (), empty=True) as made, reported("Writing to the shadow"):
            connection.run(f"create table {quoted(*made.home, 'PROBE')} as select 1 as one")
    except WarehouseError as error:
        return Check("shadow", False, error.cause, error.fix)
    needed = "generated rows need REFERENCES on the tables, and SELECT only on those in warehouse.rows.keep"
    return Check("shadow", True, f"an empty database was made, written to and dropped; {needed}")


def _try_cloning(connection: Connection, own: str, source: Source, named: Collection[str]) -> list[Check]:
    """Only a real clone shows whether Snowflake makes it, and which tables it holds."""
    left = clone.abandoned(connection)
    try:
        with clone.cloned(connection, own, Marker.new(), source.others) as clones, reported("Writing to the clone"):
            connection.run(f"create table {quoted(*clones.home, 'PROBE')} as select 1 as one")
    except WarehouseError as error:
        fix = f'Check the role\'s grants under "Setting up" in docs/snowflake.md, or {GENERATED_ROWS}.'
        return [Check("shadow", False, error.cause, fix)]
    checks = Boundary(clones.others, clones.failures).checks(named)
    detail = "a clone was made, written to and dropped"
    if left:
        detail += f"; `twin clean` drops {', '.join(left)}"
    if lacking := source.lacking_in(clones):
        detail += f"; it lacks {counted(len(lacking), 'table')}: {listed(lacking)}"
    fix = "Grant the role SELECT on the tables." if lacking and not clones.tables else ""
    return [*checks, Check("shadow", not fix, detail, fix)]

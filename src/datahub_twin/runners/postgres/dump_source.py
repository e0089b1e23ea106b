"""A SQL dump as the source: restored into a private server for as long as a command needs it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from psycopg.sql import SQL, Identifier

from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.runners.postgres.binaries import find_binaries
from datahub_twin.runners.postgres.connection import Address
from datahub_twin.runners.postgres.server import private_server

log = logging.getLogger(__name__)


@contextmanager
def restored(dump: Path, named: Address) -> Iterator[tuple[Address, Address]]:
    """Yield the connection that `named` describes, and a superuser's, to a server that holds the dump."""
    database = named.parameters.get("dbname")
    if not database:
        raise InputError("warehouse.url must name the dump's database.", "Write it like postgresql:///shop.")
    if not dump.is_file():
        raise InputError(f"warehouse.dump: there is no file at {dump}.")
    log.info("Restoring %s into a private server", dump.name)
    with private_server(find_binaries()) as server:
        admin = server.address.changed(dbname=database)
        if database != "postgres":
            with server.address.connect() as connection:
                connection.execute(SQL("create database {}").format(Identifier(database)))
        options = ["--no-psqlrc", "--quiet", "--output=/dev/null", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
        done = admin.run(server.binaries["psql"], [*options, f"--file={dump}"])
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2].removeprefix("psql:") or "a place that psql does not name"
            fix = "The dump must be plain SQL that creates its own roles, or one made with --no-owner --no-acl."
            raise WarehouseError(f"Restoring the dump failed at {reason}.", fix)
        user = named.parameters.get("user", admin.parameters["user"])
        with admin.connect() as connection:
            if not connection.execute("select from pg_roles where rolname = %s", [user]).rowcount:
                raise InputError(f"The dump creates no role named {user}.", "Take the role out of warehouse.url.")
            connection.execute(SQL("alter role {} login password {}").format(Identifier(user), admin.password))
        yield admin.changed(user=user), admin

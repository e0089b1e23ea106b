"""What stands around a Postgres server in production: a real PgBouncer, and a real streaming replica."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import psycopg

from datahub_twin.runners.postgres import server as servers
from tests.support.actions import until
from tests.support.commands import open_folder
from tests.support.postgres import PASSWORD, create_roles
from tests.support.programs import command_of

_POOLER = """
[databases]
* = host={server}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 5432
auth_type = scram-sha-256
auth_file = {folder}/users.txt
"""


@contextmanager
def pooler(server, **settings):
    """Run PgBouncer in front of a server, and yield the `host` that leads through it."""
    with open_folder() as folder:
        folder.chmod(0o777)
        users = {"reader": PASSWORD, "builder": PASSWORD, servers.ADMIN: server.address.password}
        (folder / "users.txt").write_text("".join(f'"{user}" "{password}"\n' for user, password in users.items()))
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        (folder / "pooler.ini").write_text(_POOLER.format(server=server.folder, folder=folder) + lines)
        as_nobody = ["--user=nobody"] if os.geteuid() == 0 else []
        with subprocess.Popen([*command_of("pgbouncer"), "--quiet", *as_nobody, folder / "pooler.ini"]) as process:
            try:
                until(lambda: _answers(server.address.changed(host=str(folder))))
                yield str(folder)
            finally:
                process.kill()


def _answers(address):
    return psycopg.pq.PGconn.ping(address.conninfo.encode()) == psycopg.pq.Ping.OK


@contextmanager
def primary_and_replica(binaries):
    """The replica waits for no query: it cancels one that is in its way at once."""
    replicating = {"wal_level": "replica", "max_wal_senders": "2", "max_standby_streaming_delay": "0"}
    with patch.dict(servers._SETTINGS, replicating), ExitStack() as stack:
        primary = stack.enter_context(servers.private_server(binaries))
        create_roles(primary)
        with primary.paused():
            signal = primary.folder / "data" / "standby.signal"
            signal.touch()
            replica = stack.enter_context(servers.private_server(binaries, primary))
            signal.unlink()
        # Not sooner: a replica that cannot reach its primary logs a fatal error, which counts as a failure to start.
        with replica.address.connect() as connection:
            upstream = f"host={primary.folder} user={servers.ADMIN} password={primary.address.password}"
            connection.execute(f"alter system set primary_conninfo = '{upstream}'")
            connection.execute("select pg_reload_conf()")
        catch_up(primary, replica)
        yield primary, replica


def catch_up(primary, replica):
    with primary.address.connect() as connection:
        # A commit sends whatever was written before it.
        connection.execute("set synchronous_commit = local; comment on database postgres is 'a commit'")
        (position,) = connection.execute("select pg_current_wal_flush_lsn()").fetchone()
    with replica.address.connect() as connection:
        until(lambda: connection.execute("select pg_last_wal_replay_lsn() >= %s", [position]).fetchone()[0])

"""Reading the source at one instant, and saying why when the source breaks that off."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.postgres.connection import Address, Connection
from datahub_twin.runners.postgres.failures import scrub

GENERATE_ROWS = "Generated rows need no copy: use `--rows generated`, or set `warehouse.rows.mode: generated`."
REPLICA_FIX = (
    "On the replica, set hot_standby_feedback = on and raise max_standby_streaming_delay above the time of the copy."
    f" Or copy less (warehouse.rows.mode, warehouse.schemas), or point warehouse.url at the primary. {GENERATE_ROWS}"
)
# A transaction that only reads meets no other serialization failure.
_RECOVERY_CONFLICT = "40001"
# All of it ends with the transaction, so that nothing stays behind on a pooler's session.
# Waiting behind somebody's schema change would make every later query on that table wait too.
_SETTINGS = "set local lock_timeout = '60s'; set local standard_conforming_strings = on"
_NO_TIME_LIMIT = """
select set_config(name, '0', true) from pg_settings
where name in ('statement_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')
"""


@contextmanager
def snapshot_of(source: Address) -> Iterator[Connection]:
    """A read-only transaction that sees the source at one instant."""
    last_words: list[tuple[str | None, str]] = []

    def keep_fatal(notice: psycopg.errors.Diagnostic) -> None:
        # A server that ends an idle session says why in a notice.
        if notice.severity_nonlocalized == "FATAL":
            last_words.append((notice.sqlstate, notice.message_primary or ""))

    with source.connect() as connection:
        connection.add_notice_handler(keep_fatal)
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        is_replica = connection.info.parameter_status("in_hot_standby") == "on"
        try:
            with connection.transaction(force_rollback=True):
                connection.execute(_SETTINGS)
                yield connection
        except psycopg.Error as error:
            state, reason = last_words[0] if last_words else _first_cause(error)
            if state == _RECOVERY_CONFLICT or "conflict with recovery" in reason:
                raise recovery_conflict() from None
            if not connection.broken:
                raise
            fix = "Check that the source is up, and what its log says, and run again."
            if is_replica:
                fix += f" It is a replica, so the cause may be a recovery conflict. {REPLICA_FIX}"
            raise WarehouseError(f"The source closed the connection while Twin read it: {reason}.", fix) from None


def lift_time_limits(snapshot: Connection) -> None:
    """Let a copy take as long as it needs, whatever the role's defaults are."""
    snapshot.execute(_NO_TIME_LIMIT)


def ends_the_snapshot(snapshot: Connection, error: psycopg.Error) -> bool:
    """Whether the error is one to let pass, for `snapshot_of` to explain."""
    return snapshot.broken or error.sqlstate == _RECOVERY_CONFLICT


def recovery_conflict() -> WarehouseError:
    cause = (
        "The source is a replica, and cancelled Twin's reading to replay its primary's changes: a recovery conflict."
    )
    return WarehouseError(cause, REPLICA_FIX)


def _first_cause(error: psycopg.Error) -> tuple[str | None, str]:
    """Cleaning up after a lost connection raises errors of its own, which say less."""
    while error.sqlstate is None and isinstance(error.__context__, psycopg.Error):
        error = error.__context__
    return error.sqlstate, scrub(error).splitlines()[0]

"""Turning the connector's errors into Twin's, without the values that they quote."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import snowflake.connector

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.beside.marker import PREFIX
from datahub_twin.runners.protocol import TIMED_OUT, StatementError

# Cancelled, and not permitted.
_STATES_WITHOUT_VALUES = (TIMED_OUT, "42501")
# A warehouse that cannot be resumed, as when its resource monitor's quota is spent.
_NO_WAREHOUSE = (90064, 90073)
# From here on, the numbers are those of the connector itself and of logins.
_FIRST_CONNECTION_ERROR = 250000
_HEADING = "SQL execution error: "
_FIRST_VALUE_ON = re.compile(r"""(['"{\[]|(?<=: )|(?<![\w(,])-?\d).*""")


@contextmanager
def translated(*, reads_rows: bool) -> Iterator[None]:
    """Raise `StatementError` if the statement is at fault, and `WarehouseError` if Snowflake is."""
    try:
        yield
    except snowflake.connector.Error as error:
        state, number = error.sqlstate or "n/a", error.errno or 0
        message = scrub(error) if reads_rows else one_line(error)
        if state.startswith(("n/a", "08", "57P")) or number in _NO_WAREHOUSE or number >= _FIRST_CONNECTION_ERROR:
            fix = "Check the connection and the virtual warehouse, and run again: the evidence so far is kept."
            # A value that the connector cannot convert is quoted in its error.
            reason = message if state == "n/a" else one_line(error)
            raise WarehouseError(f"Snowflake cannot go on: {reason.rstrip('.')}.", fix) from None
        raise StatementError(message, state) from None


def scrub(error: snowflake.connector.Error) -> str:
    """The error's message up to the first place where it could quote a row."""
    message, state = one_line(error), error.sqlstate or ""
    if state.startswith("P0"):
        return "a function raised an error; its text is withheld, since it may quote a row"
    # What the compiler refuses has touched no row.
    before_rows = message.startswith(("SQL compilation error", "SQL access control error"))
    if not before_rows and state not in _STATES_WITHOUT_VALUES:
        heading = _HEADING if message.startswith(_HEADING) else ""
        message = heading + _FIRST_VALUE_ON.sub("<value>", message.removeprefix(heading))
    return re.sub(rf'"?{PREFIX}\w+"?\.', "", message, flags=re.IGNORECASE)


def one_line(error: snowflake.connector.Error) -> str:
    return " ".join(str(error.raw_msg or error.msg).split())

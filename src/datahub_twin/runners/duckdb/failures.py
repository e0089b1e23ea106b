"""Turning DuckDB's errors into Twin's, without the values that they quote."""

import errno
import os
import re

import duckdb

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.dbt_errors import DUCKDB_MADE_UP_NAME
from datahub_twin.runners.protocol import StatementError

_ONLY_NAMES = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.DependencyException,
    duckdb.ParserException,
    duckdb.PermissionException,
)
# Beginnings of messages that say what went wrong before they quote anything.
_KNOWN_INVALID_INPUT = re.compile(
    r"More than one row returned by a subquery|Map keys must be unique|Map keys can not be NULL|JSON path error"
    r"|Could not parse string|Malformed JSON|Invalid unicode|Division by zero|Array index out of bounds"
)
_SYSTEM_REASONS = tuple(f": {os.strerror(number)}" for number in errno.errorcode)
_SHADOW_TROUBLE = (duckdb.OutOfMemoryException, duckdb.FatalException)


class ValueRefused(StatementError):
    """A value does not fit a type."""


class RowRefused(StatementError):
    """A row breaks a constraint."""


class SecondDatabase(StatementError):
    """The statement writes to another database than its transaction already has, which DuckDB does not allow."""


def scrub(error: duckdb.Error) -> str:
    """Return the error's first line, up to where a value from a row could stand."""
    line = str(error).partition("\n")[0]
    kind, _, reason = line.partition(": ")
    withheld = f"{kind}: its text is withheld, since it may quote a row"
    if isinstance(error, _ONLY_NAMES):
        return withheld if DUCKDB_MADE_UP_NAME.search(str(error)) else line
    if isinstance(error, duckdb.InvalidInputException):
        # It is also what `error()` raises, with any text.
        known = _KNOWN_INVALID_INPUT.match(reason)
        return f"{kind}: {known[0]}" if known else withheld
    hidden = re.sub(r"""(['"{\[]|(?<=: )|(?<![\w(,])-?\d).*""", "<value>", reason)
    return f"{kind}: {hidden}" + next((ending for ending in _SYSTEM_REASONS if reason.endswith(ending)), "")


def translated(error: duckdb.Error) -> Exception:
    """`StatementError` for a refused statement, and `WarehouseError` when the shadow itself is in trouble."""
    if isinstance(error, _SHADOW_TROUBLE) or "No space left on device" in str(error):
        fix = "Check the free memory and disk space, and run again: the evidence so far is kept."
        return WarehouseError(f"DuckDB stopped answering: {scrub(error)}.", fix)
    if isinstance(error, duckdb.DataError | duckdb.InvalidInputException):
        return ValueRefused(scrub(error))
    if isinstance(error, duckdb.ConstraintException):
        return RowRefused(scrub(error))
    if isinstance(error, duckdb.TransactionException) and "single attached database" in str(error):
        return SecondDatabase(scrub(error), needs_commit=True)
    return StatementError(scrub(error), needs_commit=isinstance(error, duckdb.TransactionException))

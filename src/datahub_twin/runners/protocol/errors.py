"""The errors of a statement that is itself at fault. Trouble with the warehouse is a `WarehouseError`."""

from datahub_twin.errors import TwinError

TIMED_OUT = "57014"
"""The SQLSTATE of a statement that was stopped at its time limit."""


class StatementError(TwinError):
    """The warehouse refused a statement. The message holds no value from any row."""

    def __init__(self, message: str, sqlstate: str | None = None, *, needs_commit: bool = False) -> None:
        super().__init__(message)
        self.args = (message,)
        self.sqlstate = sqlstate
        self.needs_commit = needs_commit
        """It was refused only because it ran inside Twin's transaction."""


class Refused(StatementError):
    """Twin did not send a statement, since it could reach beyond the shadow."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Twin refused the statement: {reason}", "42501")
        self.reason = reason

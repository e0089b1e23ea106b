"""What a fault did to one asset, and through which of its inputs."""

from enum import StrEnum

from datahub_twin.evidence.base import Message, Record


class Outcome(StrEnum):
    FAILED = "failed"
    """Its build or its query raised an error."""
    BLOCKED = "blocked"
    """An input failed, so it could not be rebuilt."""
    CHANGED = "changed"
    """Its rows, values, columns or types differ from the control's."""
    UNCHANGED = "unchanged"
    UNOBSERVED = "unobserved"
    """Twin cannot tell, for a `Reason`."""


class Reason(StrEnum):
    EMPTY = "empty"
    """It has no rows, with the fault or without."""
    UNSTABLE = "unstable"
    """It differs between two builds that have no fault."""
    BROKEN = "broken"
    """It fails in the control too, or lies behind an asset that does."""
    NOT_EXECUTABLE = "not_executable"
    """Twin cannot rebuild it, or it lies behind such an asset."""
    NOT_SHOWN = "not_shown"
    """The SQL may carry the fault to it, and generated rows do not show that."""


class Observation(Record):
    """What happened to one asset."""

    outcome: Outcome
    columns: tuple[str, ...] = ()
    """The columns that differ."""
    rows: tuple[int, int] | None = None
    """The row counts of the control and under the fault, where they differ."""
    error: Message | None = None
    sqlstate: str | None = None
    reason: Reason | None = None
    detail: Message | None = None
    via: tuple[str, ...] = ()
    """The faulted or damaged assets that it really reads."""
    unstable_columns: tuple[str, ...] = ()
    """The columns whose values were left out of the comparison."""
    behind: tuple[str, ...] = ()
    """Assets that Twin cannot rebuild, through which the fault might have reached it too."""
    latent: bool = False
    """The next incremental run would hide the damage; a full rebuild shows it."""

    @property
    def damaged(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.BLOCKED, Outcome.CHANGED)


class Use(StrEnum):
    """What an asset's SQL does with a column of an input."""

    VALUES = "values"
    """It carries its values, or computes others from them."""
    ROWS = "rows"
    """It only joins, filters, groups or orders by it."""
    NAMED = "named"
    """It only names it, and so fails without it."""


class Read(Record):
    """A damaged input that a victim's SQL reads, as it was really built."""

    asset: str
    column: str = ""
    """Empty if it reads none of the damaged columns, or if the rows were damaged."""
    use: Use | None = None
    feeds: tuple[str, ...] | None = ()
    """The victim's columns that depend on it; None if it decides which rows there are, and so feeds all."""

"""What building one thing can come to, and how that compares with the control."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from datahub_twin.evidence.records import Observation, Outcome, Reason
from datahub_twin.experiment.graph import Key
from datahub_twin.project.consumers import Consumer
from datahub_twin.runners.protocol import TIMED_OUT, Shadow, StatementError, Summary

# Cancelled, and a lock that did not come in time. The dbt program and some warehouses give only words.
_TIME_OUT_STATES = (TIMED_OUT, "55P03")
_TIME_OUT_WORDS = re.compile(r"\b(timeout|timed out|time limit|canceling statement|queued)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    message: str
    sqlstate: str | None = None
    exists: bool = False
    """The view was created, and only reading it fails; dbt then goes on to what lies below."""

    @classmethod
    def of(cls, error: StatementError, *, exists: bool = False) -> "Failure":
        return cls(str(error), error.sqlstate, exists)

    @property
    def is_time_out(self) -> bool:
        """Whether it ran or waited too long, which a busy warehouse can cause by itself."""
        if self.sqlstate:
            return self.sqlstate in _TIME_OUT_STATES
        return bool(_TIME_OUT_WORDS.search(self.message))


@dataclass(frozen=True)
class Blocked:
    """An input could not be built."""


Result = Summary | Failure | Blocked


def is_missing(result: Result | None) -> bool:
    return isinstance(result, Blocked) or (isinstance(result, Failure) and not result.exists)


def look_at(shadow: Shadow, key: Key, ignore: Collection[str] = ()) -> Summary | Failure:
    """Summarise a relation that was built, or run a consumer's queries."""
    try:
        if not isinstance(key, Consumer):
            return shadow.summarise(key, ignore)
        if len(key.statements) == 1:
            return shadow.query(key.statements[0], ignore)
        parts = {}
        for number, sql in enumerate(key.statements, 1):
            prefix = f"query {number}: "
            parts[prefix] = shadow.query(sql, [name.removeprefix(prefix) for name in ignore if name.startswith(prefix)])
    except StatementError as error:
        return Failure.of(error, exists=True)
    columns = tuple(replace(c, name=prefix + c.name) for prefix, part in parts.items() for c in part.columns)
    return Summary(sum(p.rows for p in parts.values()), columns, " ".join(p.row_hash for p in parts.values()))


@dataclass(frozen=True)
class Baseline:
    """One thing as the control has it, and how much of that can be relied on."""

    summary: Summary
    masked: frozenset[str] = frozenset()
    """Columns whose values differ between builds that have no fault."""
    uncounted: frozenset[str] = frozenset()
    """Those of them in which even the number of nulls differs."""
    rows_vary: bool = False
    pairing_varies: bool = False
    """The columns hold the same values each time, but in other combinations."""

    def allowing_for(self, other: Summary) -> "Baseline":
        """Take in another build that has no fault either."""
        theirs = {column.name: column for column in other.columns}
        moved = {c.name for c in self.summary.columns if c != theirs.get(c.name)}
        uncounted = {c.name for c in self.summary.columns if c.name not in theirs or c.values != theirs[c.name].values}
        same_columns = moved <= self.masked
        return Baseline(
            self.summary,
            self.masked | moved,
            self.uncounted | uncounted,
            self.rows_vary or other.rows != self.summary.rows,
            self.pairing_varies or (same_columns and other.row_hash != self.summary.row_hash),
        )

    def judge(self, result: Result) -> Observation:
        if isinstance(result, Blocked):
            return Observation(outcome=Outcome.BLOCKED)
        if isinstance(result, Failure):
            return Observation(outcome=Outcome.FAILED, error=result.message, sqlstate=result.sqlstate)
        control, masked = self.summary, tuple(sorted(self.masked))
        columns = self._differing_columns(result)
        rows = None if self.rows_vary or result.rows == control.rows else (control.rows, result.rows)
        if (
            not columns
            and not rows
            and not self.rows_vary
            and not self.pairing_varies
            and result.row_hash != control.row_hash
        ):
            detail = "the columns hold the same values, in other rows or another order"
            return Observation(outcome=Outcome.CHANGED, detail=detail, unstable_columns=masked)
        if columns or rows:
            return Observation(outcome=Outcome.CHANGED, columns=columns, rows=rows, unstable_columns=masked)
        if self.rows_vary or (masked and len(masked) == len(control.columns)):
            return Observation(outcome=Outcome.UNOBSERVED, reason=Reason.UNSTABLE, unstable_columns=masked)
        if not control.rows:
            return Observation(outcome=Outcome.UNOBSERVED, reason=Reason.EMPTY)
        return Observation(outcome=Outcome.UNCHANGED, unstable_columns=masked)

    def _differing_columns(self, result: Summary) -> tuple[str, ...]:
        before, after = ({c.name: c for c in summary.columns} for summary in (self.summary, result))

        def differs(name: str) -> bool:
            if name not in before or name not in after or before[name].type != after[name].type:
                return True
            if name in self.masked:
                return not self.rows_vary and name not in self.uncounted and before[name].values != after[name].values
            return not self.rows_vary and before[name] != after[name]

        return tuple(sorted(filter(differs, before | after)))

"""A part of a result: which part differs, and what an observation comes to when a part is not compared."""

from dataclasses import dataclass

from datahub_twin.evidence.records import Observation, Outcome, Reason
from datahub_twin.experiment.results import Baseline
from datahub_twin.runners.protocol import Summary


@dataclass(frozen=True)
class Part:
    """Some columns of a result, and perhaps which rows it has. It is false if it is empty."""

    columns: frozenset[str] = frozenset()
    rows: bool = False

    def __bool__(self) -> bool:
        return bool(self.columns) or self.rows

    def __or__(self, other: "Part") -> "Part":
        return Part(self.columns | other.columns, self.rows or other.rows)

    def __sub__(self, other: "Part") -> "Part":
        return Part(self.columns - other.columns, self.rows and not other.rows)


def whole(summary: Summary) -> Part:
    return Part(frozenset(column.name for column in summary.columns), rows=True)


def differing(baseline: Baseline, result: Summary) -> Part:
    """All that differs, the masked columns too. Where only the pairing of values does, it may be in any column."""
    before = baseline.summary
    if result.rows != before.rows:
        return whole(before) | whole(result)
    columns = frozenset(column.name for column in set(before.columns) ^ set(result.columns))
    if columns <= baseline.masked and result.row_hash != before.row_hash:
        return Part(whole(before).columns)
    return Part(columns)


def reshaped(before: Summary, after: Summary) -> Part:
    """The columns that are gone, new, or of another type."""
    old, new = ({(column.name, column.type) for column in summary.columns} for summary in (before, after))
    return Part(frozenset(name for name, _ in old ^ new))


def is_unexplained(seen: Observation, harmed: Part) -> bool:
    """Whether something has changed outside the `harmed` part."""
    return seen.damaged and (not harmed or bool(_changed(seen) - harmed))


def without(seen: Observation, unstable: Part, reason: str, harmed: Part, everything: Part) -> Observation:
    """The observation if the `unstable` part is not compared. A change within the `harmed` part still counts."""
    if not unstable or (seen.reason is Reason.EMPTY and not unstable.rows):
        return seen
    changed = _changed(seen)
    left = changed - (unstable - harmed)
    left_out = tuple(sorted({*seen.unstable_columns, *(unstable.columns - left.columns)}))
    in_part = f"in its unstable columns, {reason}"
    if seen.damaged and not changed and harmed:
        # Only the pairing of its values differs, and the SQL explains that.
        return seen
    if left:
        update: dict[str, object] = {"columns": tuple(sorted(left.columns)), "rows": seen.rows if left.rows else None}
        if left_out != seen.unstable_columns:
            update |= {"unstable_columns": left_out, "detail": in_part}
        return seen.model_copy(update=update)
    if unstable.rows or seen.reason is Reason.UNSTABLE or everything.columns <= set(left_out):
        return Observation(outcome=Outcome.UNOBSERVED, reason=Reason.UNSTABLE, detail=reason, unstable_columns=left_out)
    return Observation(outcome=Outcome.UNCHANGED, detail=in_part, unstable_columns=left_out)


def _changed(seen: Observation) -> Part:
    return Part(frozenset(seen.columns), rows=seen.rows is not None)

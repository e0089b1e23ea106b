"""The edges that an experiment proves. That an input was damaged too proves nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from datahub_twin.evidence.records import Experiment, Outcome, Read, Use
from datahub_twin.faults.base import ColumnFault
from datahub_twin.faults.kinds import KINDS


class ProvenEdge(NamedTuple):
    upstream: str
    column: str
    """Empty for a table edge."""
    downstream: str
    feeds: tuple[str, ...] | None = ()
    """As `Read.feeds`."""
    use: Use | None = None
    """None for a table edge, and where the SQL is not understood."""


def faulted_column(experiment: Experiment) -> str | None:
    """The column that the fault damaged. A freeze names a column too, but only to choose its rows."""
    kind = KINDS.get(experiment.fault["kind"])
    return experiment.fault["column"] if kind and issubclass(kind, ColumnFault) else None


def proven_edges(experiment: Experiment, victim: str) -> Iterator[ProvenEdge]:
    """The edges into a damaged asset that its SQL shows, or that the experiment shows by damaging one input alone.

    Each column edge comes with its table edge.
    """
    seen, reads = experiment.observed[victim], experiment.reads.get(victim, ())
    sole_input = seen.via if len(seen.via) == 1 else ()
    for upstream in sorted({*sole_input, *(read.asset for read in reads)}):
        yield ProvenEdge(upstream, "", victim)
    columns = [read for read in reads if read.column]
    yield from (_edge(read, victim) for read in columns)
    column = faulted_column(experiment)
    if column and not columns and seen.via == (experiment.asset,) and seen.outcome is not Outcome.BLOCKED:
        yield ProvenEdge(experiment.asset, column, victim, None if seen.rows else seen.columns)


def _edge(read: Read, victim: str) -> ProvenEdge:
    return ProvenEdge(read.asset, read.column, victim, read.feeds, read.use)


def all_feeds(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """The columns that either of two experiments shows a column to feed."""
    return None if one is None or other is None else tuple(sorted({*one, *other}))

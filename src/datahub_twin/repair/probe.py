"""Asking the shadow yes-or-no questions, with a fault in it or without."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from sqlglot import exp

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.results import Result
from datahub_twin.experiment.stalls import apply_fault
from datahub_twin.experiment.trial import Job
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest
from datahub_twin.runners.protocol import StatementError

_ABOUT_VALUES = (
    CandidateKind.RELATIONSHIPS,
    CandidateKind.ACCEPTED_VALUES,
    CandidateKind.ACCEPTED_RANGE,
    CandidateKind.DISTINCT_COUNT,
    CandidateKind.UNIQUE,
    CandidateKind.AT_LEAST_ONE,
)


class Probe:
    """Only the number of rows comes back, never a row."""

    def __init__(self, prepared: PreparedShadow) -> None:
        self.prepared = prepared
        self.needs_quotes = cache(self._needs_quotes)

    def quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.prepared.dialect)

    def spelt(self, column: str) -> str:
        """A column as a person would write it in SQL."""
        return self.quoted(column) if self.needs_quotes(column) else column

    def finds(self, sql: str) -> bool | None:
        """Whether a query has any row; None if it cannot run."""
        try:
            return bool(self.prepared.shadow.query(f"select 1 as found from ({sql}) as failures limit 1").rows)
        except StatementError:
            return None

    def count(self, sql: str) -> int | None:
        """How many rows a query has; None if it cannot run."""
        try:
            return self.prepared.shadow.query(sql).rows
        except StatementError:
            return None

    def rows_behind(self, test: CandidateTest) -> int:
        """How many of today's rows bear a test out. One about a column's values is borne out by no null."""
        table = self.prepared.table(test.relation)
        return table.count(test.columns[0]) if test.kind in _ABOUT_VALUES else table.rows

    def failing_under(self, job: Job, tests: Collection[CandidateTest]) -> list[CandidateTest]:
        needed = self.prepared.graph.above(name for test in tests for name in test.relations)
        with self.under(job, needed):
            return [test for test in tests if not self.passes(test)]

    def passes(self, test: CandidateTest) -> bool:
        """As in dbt, a test that cannot run does not pass."""
        name_of = self.prepared.shadow.name_of
        if test.kind is not CandidateKind.FRESHNESS:
            return self.finds(test.failures(name_of, self.quoted, self.prepared.dialect)) is False
        newest = f"select max({test.loaded_at}) as loaded_at from {name_of(test.relation)}"
        recent = f"loaded_at + {self.interval(test.stale_after)} >= current_timestamp"
        return self.finds(f"select 1 as fresh from ({newest}) as newest where {recent}") is True

    def interval(self, seconds: int) -> str:
        return exp.Interval(this=exp.Literal.string(seconds), unit=exp.var("SECOND")).sql(self.prepared.dialect)

    @contextmanager
    def under(self, job: Job, needed: Collection[Key]) -> Iterator[Mapping[Key, Result]]:
        """Apply a fault and rebuild those of `needed` that lie below it; the block's end takes it back.

        It yields what differs from the control.
        """
        prepared, (fault, relation) = self.prepared, job
        try:
            yield apply_fault(prepared, fault, relation).rebuild_below(relation, only=needed).results
        finally:
            prepared.shadow.reset()

    def _needs_quotes(self, name: str) -> bool:
        # The warehouse knows its own reserved words, and how it folds letter case.
        asked = f"select 1 as one from (select 7 as {self.quoted(name)}) as probe where {name} = 7"
        return not (name.isascii() and name.isidentifier() and self.finds(asked))

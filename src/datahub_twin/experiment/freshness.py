"""Whether a source's freshness check would notice a fault.

A source's age is counted from its own newest row in the control, not from the clock, so that the result does not
depend on when the copy was made.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.results import Failure
from datahub_twin.faults.base import Effect, Fault
from datahub_twin.faults.changes import Change, Drop, Replace
from datahub_twin.faults.rows import TimedFault
from datahub_twin.names import RelationName
from datahub_twin.project.model import Freshness
from datahub_twin.project.protocol import CheckStatus
from datahub_twin.runners.emulation import Undecided
from datahub_twin.runners.protocol import Compiling, StatementError, Transactional


def may_read(rule: Freshness, column: str | None) -> bool:
    """Whether the column's name stands in a check's time of loading, or in its filter."""
    return bool(column and column.casefold() in f"{rule.loaded_at} {rule.filter or ''}".casefold())


class FreshnessChecks:
    """Make it before the fault is applied, and ask for its `statuses` after. Most faults cost it no query."""

    def __init__(self, prepared: PreparedShadow, fault: Fault, changes: Mapping[RelationName, Change]) -> None:
        nodes = prepared.contents.nodes
        checks = (_Check(prepared, n.relation, n.freshness) for n in nodes if n.freshness and n.relation in changes)
        self._withheld: dict[str, CheckStatus] = {}
        self._at_stake: list[tuple[_Check, object]] = []
        """Each with its newest time of loading before the fault."""
        self.not_run: dict[str, str] = {}
        """The checks that the fault could affect, and that tell nothing here; and why."""
        for check in checks:
            change = changes[check.relation]
            kept = change.keep if isinstance(fault, TimedFault) and isinstance(change, Replace) else None
            may_empty = isinstance(change, Drop) or fault.effect is Effect.ROWS_LOST
            if not (kept or may_empty or may_read(check.rule, fault.hit_column)):
                continue
            if fault.partition and (kept or isinstance(change, Drop)):
                self.not_run[check.rule.name] = "Twin does not try it on a fault that withholds rows of one partition"
                continue
            with self._trying(check):
                if not check.finds_a_time():
                    self.not_run[check.rule.name] = "it finds no time of loading without the fault either"
                elif kept:
                    self._withheld[check.rule.name] = check.with_only(kept)
                else:
                    self._at_stake.append((check, check.newest_time()))

    def statuses(self) -> list[tuple[str, CheckStatus]]:
        """By the check's name. As in dbt, one that finds no time of loading has failed."""
        statuses = list(self._withheld.items())
        for check, newest in self._at_stake:
            with self._trying(check):
                statuses.append((check.rule.name, check.since(newest) if check.finds_a_time() else "fail"))
        return statuses

    @contextmanager
    def _trying(self, check: "_Check") -> Iterator[None]:
        try:
            yield
        except StatementError as error:
            self.not_run[check.rule.name] = f"Twin cannot work out what it would say: {error}"


@dataclass(frozen=True)
class _Check:
    prepared: PreparedShadow
    relation: RelationName
    rule: Freshness

    def finds_a_time(self) -> bool:
        """It finds none if the warehouse refuses its query. An error that says nothing of that is raised."""
        try:
            return self._finds(f"{self._newest()} as whole where whole.newest is not null")
        except StatementError as error:
            if isinstance(error, Undecided) or Failure.of(error).is_time_out:
                raise
            return False

    def with_only(self, kept: exp.Expr) -> CheckStatus:
        """What the check would say if only these rows had arrived."""
        both = f"{self._newest()} as whole cross join {self._newest(kept.sql(self.prepared.dialect))} as kept"

        def exceeds(seconds: int) -> bool:
            limit = exp.Interval(this=exp.Literal.string(seconds), unit=exp.var("SECOND")).sql(self.prepared.dialect)
            late = f"kept.newest is null or kept.newest + {limit} < whole.newest"
            return self._finds(f"{both} where whole.newest is not null and ({late})")

        return self._status(exceeds)

    def since(self, before: object) -> CheckStatus:
        """What the check says now, if the newest time of loading was `before` without the fault."""
        now = self.newest_time()
        if now == before:
            return "pass"
        if isinstance(before, date) and isinstance(now, date):
            with suppress(TypeError):
                age = (before - now).total_seconds()
                return self._status(lambda seconds: age > seconds)
        raise StatementError("its newest time of loading has changed, and is not of a type with an age")

    def newest_time(self) -> object:
        shadow, query = self.prepared.shadow, f"select whole.newest from {self._newest()} as whole"
        if isinstance(shadow, Compiling):
            return shadow.ask(query).rows[0][0]
        if not isinstance(shadow, Transactional):
            raise StatementError("the runner cannot tell the newest time of loading")
        with shadow.savepoint() as savepoint:
            savepoint.undo()
            return shadow.execute(query, None).rows[0][0]

    def _status(self, exceeds: Callable[[int], bool]) -> CheckStatus:
        if self.rule.error_after and exceeds(self.rule.error_after):
            return "fail"
        return "warn" if self.rule.warn_after and exceeds(self.rule.warn_after) else "pass"

    def _newest(self, *conditions: str) -> str:
        where = " and ".join(f"({each}\n)" for each in (self.rule.filter or "1 = 1", *conditions))
        table = self.prepared.shadow.name_of(self.relation)
        return f"(select max({self.rule.loaded_at}) as newest from {table} where {where})"

    def _finds(self, source: str) -> bool:
        return bool(self.prepared.shadow.query(f"select 1 as found from {source}").rows)

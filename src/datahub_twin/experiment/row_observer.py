"""Building on generated rows and trying faults on them, for the generator."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import cast

from sqlglot import exp

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.rebuild import Rebuilder
from datahub_twin.experiment.results import Baseline, Failure
from datahub_twin.experiment.table import ShadowTable
from datahub_twin.faults.base import ColumnFault, Fault
from datahub_twin.faults.changes import ROW_NUMBER, Change, NotApplicable, Replace, column_of
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay, Method
from datahub_twin.project.model import DataTest
from datahub_twin.rows.model import Rows, Slot
from datahub_twin.rows.observer import Built
from datahub_twin.runners.emulation import UNDECIDED
from datahub_twin.runners.loading import Loadable
from datahub_twin.runners.protocol import StatementError, Summary

_ABOUT_SQL = ("42", UNDECIDED)
_SECONDS = 20
_SECONDS_WITH_COMMITS = 120


def time_limit(rebuilder: Rebuilder) -> AbstractContextManager[None]:
    """For any one statement while rows are generated. A warehouse that commits is slow even on a few rows."""
    return cast(Loadable, rebuilder.shadow).time_limit(_SECONDS_WITH_COMMITS if rebuilder.method.commits else _SECONDS)


def is_time_out(result: object) -> bool:
    return isinstance(result, Failure) and result.is_time_out


class RowObserver:
    """An `Observer`. `keys` has each reader by its name, in order."""

    def __init__(
        self,
        rebuilder: Rebuilder,
        keys: Mapping[str, Key],
        predict: Callable[[Slot], Collection[str]],
        loaded_at: Mapping[RelationName, str],
        dialect: str,
    ) -> None:
        self._rebuilder, self._keys, self._loaded_at, self._dialect = rebuilder, keys, loaded_at, dialect
        self._shadow, self._loadable = rebuilder.shadow, cast(Loadable, rebuilder.shadow)
        self._names = {key: name for name, key in keys.items()}
        self.possible_victims = predict
        self._last: dict[Key, Baseline] = {}
        self._baselines: dict[Key, Baseline] = {}
        self._read_clock: list[Key] = []
        self._summaries: dict[RelationName, Summary] = {}

    def build(self, rows: Rows, readers: Sequence[str], tests: Sequence[DataTest]) -> Built:
        graph, keys = self._rebuilder.graph, [self._keys[name] for name in readers]
        needed = graph.above([*keys, *(name for test in tests for name in test.inputs)])
        self._shadow.reset()
        refused = frozenset(name for name in rows if name in needed and not self._loadable.load(name, rows[name]))
        with time_limit(self._rebuilder):
            rebuilt = self._rebuilder.rebuild(keys, changed=keys)
            failures = {self._names[k]: result for k, result in rebuilt.results.items() if isinstance(result, Failure)}
            statuses = {} if failures else self._rebuilder.builder.run_tests(tests)
        self._last = {key: Baseline(result) for key, result in rebuilt.results.items() if isinstance(result, Summary)}
        sql = {key: tuple(graph.queries(key, rebuilt.compiled)) for key in self._last}
        self._read_clock = [key for key in sql if any(map(self._shadow.reads_clock, sql[key]))]
        return Built(
            counts={self._names[key]: baseline.summary.rows for key, baseline in self._last.items()},
            errors={name: failure.message for name, failure in failures.items()},
            timed_out=frozenset(name for name, failure in failures.items() if is_time_out(failure)),
            ill_formed=frozenset(
                n for n, failure in failures.items() if (failure.sqlstate or "").startswith(_ABOUT_SQL)
            ),
            failing_tests=[test for test in tests if statuses.get(test.id) in ("fail", "warn")],
            sql={self._names[key]: statements for key, statements in sql.items()},
            refused=refused,
        )

    def keep(self) -> None:
        self._shadow.commit()
        self._shadow.keep_as_control(will_commit=self._rebuilder.method.commits)
        self._baselines, self._summaries = self._last, {}
        if self._rebuilder.method is not Method.REPLAY and self._read_clock:
            # The clock is not pinned, and what it moves is no witness.
            again = self._rebuilder.rebuild(list(self._last), changed=self._read_clock, baselines=self._last).results
            self._shadow.reset()
            for key, result in again.items():
                if isinstance(result, Summary):
                    self._baselines[key] = replace(self._last[key].allowing_for(result), pairing_varies=True)

    def victims(
        self, table: RelationName, fault: Fault, among: Collection[str], numbers: Sequence[int] | None = None
    ) -> Collection[str] | None:
        shadow, graph = self._shadow, self._rebuilder.graph
        needed = graph.above(self._keys[victim] for victim in among)
        keys = [key for key in graph.below([table]) if key in needed and key in self._baselines]
        try:
            shadow.apply(table, self._change(table, fault, numbers), self._rebuilder.builder.role)
            with time_limit(self._rebuilder):
                results = self._rebuilder.rebuild(keys, changed=[table], baselines=self._baselines).results
        except NotApplicable:
            return None
        except (StatementError, CannotReplay):
            return []
        finally:
            shadow.reset()
        return [self._names[key] for key, result in results.items() if self._baselines[key].judge(result).damaged]

    def _change(self, name: RelationName, fault: Fault, numbers: Sequence[int] | None) -> Change:
        relation = self._shadow.relation(name)
        if name not in self._summaries:
            self._summaries[name] = self._shadow.summarise(name)
        table = ShadowTable(self._shadow, relation, self._summaries[name], self._loaded_at.get(name), self._dialect)
        if isinstance(fault, ColumnFault) and not fault.fits(fault.target(table)):
            raise NotApplicable("a sweep does not try it")
        if numbers is None:
            return fault.change(table)
        whole = fault.model_copy(update={"share": 1}).change(table)
        assert isinstance(whole, Replace)
        return _only_in(whole, column_of(ROW_NUMBER).isin(*numbers))

    def count(self, sql: str) -> int | None:
        try:
            with time_limit(self._rebuilder):
                return len(self._loadable.fetch(sql, 1).rows)
        except StatementError:
            return None


def _only_in(change: Replace, rows: exp.Expr) -> Replace:
    """A change to all rows, as a change to some."""
    if change.keep:
        return replace(change, keep=exp.not_(rows))
    if change.twice:
        return replace(change, twice=rows)
    assert change.column and isinstance(change.value, exp.Expr)
    return replace(change, value=exp.case().when(rows, change.value).else_(column_of(change.column)))

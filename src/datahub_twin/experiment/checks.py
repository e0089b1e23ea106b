"""Which of the project's checks notice a fault, and which could have, but were not run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from datahub_twin.experiment.freshness import FreshnessChecks
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow, UsualRun
from datahub_twin.experiment.recheck import Rechecked
from datahub_twin.experiment.results import Result, is_missing
from datahub_twin.faults.base import Fault
from datahub_twin.names import RelationName
from datahub_twin.project.methods import Method
from datahub_twin.project.model import DataTest


@dataclass(frozen=True)
class Checked:
    """Checks go by their names."""

    failed: tuple[str, ...] = ()
    warned: tuple[str, ...] = ()
    not_run: Mapping[str, str] = field(default_factory=dict)
    """Those that read something which differs, and that Twin cannot run; and why."""
    failing_anyway: tuple[str, ...] = ()
    """Those that read something which differs, and that do not pass in the control either."""


class CheckRun:
    """Runs the tests that read something which differs. Make it while the shadow holds the fault."""

    def __init__(
        self,
        prepared: PreparedShadow,
        relation: RelationName,
        results: Mapping[Key, Result],
        usual: UsualRun,
        freshness: FreshnessChecks,
    ) -> None:
        self._prepared, self._differing = prepared, {*prepared.showing_rows_of(relation), *results}
        self._before = before = {**prepared.control.statuses, **usual.statuses}
        self._reading = [
            test
            for test in prepared.contents.tests
            if not self._differing.isdisjoint(test.inputs)
            if not any(is_missing(results.get(name)) for name in test.inputs)
        ]
        # One that warns already can still come to fail.
        tests = [
            t for t in self._reading if before.get(t.id) == "pass" or (before.get(t.id) == "warn" and not t.only_warns)
        ]
        statuses = prepared.rebuilder.builder.run_tests(tests)
        self._worse = {test.id: statuses.get(test.id) for test in tests if statuses.get(test.id) != before[test.id]}
        self._freshness, self._freshness_not_run = freshness.statuses(), freshness.not_run

    @property
    def any_did_worse(self) -> bool:
        return bool(self._worse or self._freshness or self._freshness_not_run)

    def checked(self, fault: Fault, rechecked: Rechecked, *, builds_fail: bool) -> Checked:
        """A check notices only if it reads what the fault reached, and does worse than without the fault.

        The shadow must be as in the control again.
        """
        prepared, before = self._prepared, self._before
        reached = self._differing - rechecked.undamaged
        reading = [test for test in self._reading if not reached.isdisjoint(test.inputs)]
        not_run = {
            t.name: "it cannot run without the fault either" for t in reading if before.get(t.id, "error") == "error"
        }
        worse = [test for test in reading if test.id in self._worse]
        unreliable = set(rechecked.unreliable_tests)
        if not builds_fail:
            unreliable |= self._erring_anyway([test for test in worse if self._worse[test.id] == "error"])
        not_run |= {t.name: "it failed in a run without the fault too" for t in worse if t.id in unreliable}
        not_run |= {t.name: "dbt did not run it" for t in worse if self._worse[t.id] is None}
        statuses = [*((t.name, self._worse[t.id]) for t in worse if t.id not in unreliable), *self._freshness]
        for check in (*prepared.contents.other_checks, *prepared.rebuilder.builder.left_out):
            is_run = check.is_hook and prepared.rebuilder.method is Method.PROGRAM
            if not is_run and not reached.isdisjoint(check.inputs) and fault.kind in (check.kinds or [fault.kind]):
                not_run[check.name] = check.why
        return Checked(
            failed=tuple(sorted(name for name, status in statuses if status in ("fail", "error"))),
            warned=tuple(sorted(name for name, status in statuses if status == "warn")),
            not_run=not_run | self._freshness_not_run,
            failing_anyway=tuple(test.name for test in reading if before.get(test.id) in ("warn", "fail")),
        )

    def _erring_anyway(self, tests: Sequence[DataTest]) -> set[str]:
        """The ids of those that raise an error without the fault too, as when they time out."""
        if not tests:
            return set()
        statuses = self._prepared.rebuilder.builder.run_tests(tests)
        self._prepared.shadow.reset()
        return {test.id for test in tests if statuses.get(test.id) == "error"}

"""From unnoticed faults to a proven draft: screen the candidates, choose among them, write them, prove them."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from datahub_twin.dbt.project import DbtProject
from datahub_twin.dbt.variants import open_variant
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.sweep import Progress
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted
from datahub_twin.repair.candidates import Candidates
from datahub_twin.repair.cover import cover
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest
from datahub_twin.repair.declarations import Review, nodes_by_relation, write_declaration
from datahub_twin.repair.draft import Draft
from datahub_twin.repair.findings import Advice, Declaration, ProposedTest, Uncaught
from datahub_twin.repair.harm import FaultToCatch
from datahub_twin.repair.healthy import depends_on_sql
from datahub_twin.repair.incidents import incident_of
from datahub_twin.repair.placement import Placer
from datahub_twin.repair.probe import Probe
from datahub_twin.repair.proof import Prover
from datahub_twin.repair.yaml_edit import CannotEdit
from datahub_twin.runners.protocol import StatementError

log = logging.getLogger(__name__)

_NOT_CAUGHT = {
    CandidateKind.FRESHNESS: "it withholds less than the table's usual pause between loads would allow",
    CandidateKind.NOT_NULL_PROPORTION: "so few more nulls lie within what chance allows in this column",
}
_NO_CONSUMER = "it reaches no consumer; --all proposes its test"


@dataclass
class Drafted:
    """One draft, and what is in it."""

    draft: Draft
    tests: dict[CandidateTest, str] = field(default_factory=dict)
    declarations: dict[tuple[RelationName, Declaration], str] = field(default_factory=dict)


class Planner:
    """Faults go by the keys of their experiments."""

    def __init__(
        self, prepared: PreparedShadow, naming: Naming, project: DbtProject, faults: Mapping[str, FaultToCatch]
    ) -> None:
        self.probe, self._naming, self._project, self._faults = Probe(prepared), naming, project, faults
        self._manifest = project.manifest
        self._nodes = nodes_by_relation(project.contents, self._manifest)
        folder = Draft(project, self._manifest).folder_for("model")
        self.review = Review(prepared, naming, self._manifest, self._nodes, folder)
        self._catches: dict[CandidateTest, set[str]] = defaultdict(set)
        self._obstacles: dict[str, str] = {}

    @property
    def advice(self) -> Sequence[Advice]:
        return self.review.advice

    def screen(self, candidates: Candidates, progress: Progress, *, everything: bool) -> None:
        """Find which tests would catch which fault. Unless `everything` is wanted, a fault must hurt a consumer."""
        log.info("Looking for the tests that catch %s", counted(len(self._faults), "unnoticed fault"))
        for done, (key, fault) in enumerate(self._faults.items()):
            progress(done, len(self._faults))
            if not (fault.hurt or everything):
                self._obstacles[key] = _NO_CONSUMER
                continue
            tests, obstacle = candidates.for_fault(fault.job)
            # The next incremental run would hide the fault from a test on a latent model.
            tests = [test for test in tests if test.relation not in fault.latent]
            try:
                for test in self.probe.failing_under(fault.job, tests) if tests else ():
                    self._catches[test].add(key)
            except (NotApplicable, StatementError) as reason:
                obstacle = f"it cannot be applied to today's data: {reason}"
            self._obstacles[key] = obstacle or next((_NOT_CAUGHT[t.kind] for t in tests if t.kind in _NOT_CAUGHT), "")

    def tests_on_models(self) -> list[CandidateTest]:
        """Those that the models' SQL may let fail on other rows than today's."""
        return [test for test in self._catches if depends_on_sql(test, self.probe.prepared)]

    def rule_out(self, test: CandidateTest, reason: str) -> None:
        for key in self._catches.pop(test):
            self._obstacles[key] = reason

    def prove(self, most: int | None, progress: Progress) -> Drafted:
        """Draft until all that is in the draft holds. Each round that fails leaves fewer candidates."""
        while True:
            drafted, whole = self._write(self._choose(most))
            if whole and not drafted.draft.after:
                return drafted
            if whole:
                log.info("Proving %s on the patched project", counted(len(drafted.tests), "test"))
                with open_variant(self._project, drafted.draft.after) as patched:
                    if self._holds(drafted, patched, progress):
                        return drafted

    def proposed(self, drafted: Drafted) -> list[ProposedTest]:
        tests, caught = [], set[str]()
        for test, file in drafted.tests.items():
            keys = sorted(self._catches[test], key=lambda key: (-self._faults[key].reach, key))
            tests.append(
                ProposedTest(
                    kind=test.kind,
                    asset=self._naming.asset(test.relation),
                    columns=test.columns,
                    detail=self._detail(test),
                    file=file,
                    rows=self.probe.rows_behind(test),
                    catches=tuple(self._faults[key].job[0].to_json() for key in keys),
                    reach=sum(self._faults[key].reach for key in keys if key not in caught),
                    severity="warn" if test.kind.has_margin else "error",
                    incidents=tuple(sorted({incident_of(self._faults[key].job[0]) for key in keys})),
                    hurt=tuple(sorted({name for key in keys for name in self._faults[key].hurt})),
                )
            )
            caught.update(keys)
        return tests

    def uncaught(self, drafted: Drafted) -> dict[str, Uncaught]:
        caught = set[str]().union(*(self._catches[test] for test in drafted.tests))
        catchable = set[str]().union(*self._catches.values())

        def why(key: str) -> str:
            if key in catchable:
                return "its test lies beyond the limit on the number of tests"
            return self._obstacles.get(key) or "none of the tests that Twin can propose fails under it"

        return {key: fault.uncaught(why(key)) for key, fault in self._faults.items() if key not in caught}

    def _choose(self, most: int | None) -> list[CandidateTest]:
        """Those that guard the most consumers first. Of two that catch the same, dbt's own kind wins."""
        kinds = list(CandidateKind)
        tests = sorted(self._catches, key=lambda test: (kinds.index(test.kind), test.relations, test.columns))
        above_any_reach = 1 + sum(fault.reach for fault in self._faults.values())
        weights = {key: len(fault.hurt) * above_any_reach + fault.reach for key, fault in self._faults.items()}
        return cover(tests, self._catches, weights)[:most]

    def _write(self, tests: Sequence[CandidateTest]) -> tuple[Drafted, bool]:
        drafted, advised = Drafted(Draft(self._project, self._manifest)), len(self.advice)
        placer = Placer(drafted.draft, self._nodes, self.probe)
        for item in list(self.review.declarations):
            try:
                drafted.declarations[item] = write_declaration(placer, *item)
            except CannotEdit as reason:
                self._give_up(item, str(reason))
        for test in tests:
            try:
                drafted.tests[test] = placer.place(test)
            except CannotEdit as reason:
                self._give_up(test, str(reason))
        return drafted, len(self.advice) == advised

    def _holds(self, drafted: Drafted, patched: DbtProject, progress: Progress) -> bool:
        advised, tests = len(self.advice), list(drafted.tests)
        prover = Prover(self.probe, self._nodes, self._manifest, patched, drafted.tests)
        for item in drafted.declarations:
            if not prover.declares(*item):
                self._give_up(item, "dbt does not read it as it was meant")
        for test, reason in prover.refuted_by_control(tests).items():
            self._give_up(test, reason)
        if len(self.advice) > advised:
            return False
        claims = {key: claimed for key in self._faults if (claimed := [t for t in tests if key in self._catches[t]])}
        held = True
        for done, (key, claimed) in enumerate(claims.items()):
            progress(done, len(claims))
            for test in set(claimed).difference(prover.failing_under(self._faults[key].job, claimed)):
                self._catches[test].discard(key)
                held = False
        return held

    def _give_up(self, repair: CandidateTest | tuple[RelationName, Declaration], reason: str) -> None:
        if isinstance(repair, CandidateTest):
            table, subject = repair.relation, f"{repair.kind} on {', '.join(repair.columns) or 'the table'}"
            self.rule_out(repair, f"its test cannot be added: {reason}")
        else:
            table, subject = repair[0], f"the {repair[1].kind} {repair[1].column} {repair[1].value}"
            self.review.declarations.remove(repair)
        asset, place = self._naming.asset(table), self._nodes[table].properties_file
        self.review.advice.append(Advice(kind="not_patched", asset=asset, subject=subject, place=place, detail=reason))

    def _detail(self, test: CandidateTest) -> str:
        if test.parent:
            return f"to {self._naming.asset(test.parent[0])}.{test.parent[1]}"
        if test.stale_after:
            return f"within {test.stale_after // 3600} h"
        bounds = (("at least", test.least), ("at most", test.most))
        return " and ".join(f"{words} {bound:,f}" for words, bound in bounds if bound is not None)

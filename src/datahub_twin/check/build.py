"""What building a change in the shadow shows: in full, as the next ordinary run would, and in its tests."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from datahub_twin.check.head import Head, Plan, unit_tests_of
from datahub_twin.check.model import Step
from datahub_twin.dbt.project import DbtProject
from datahub_twin.evidence.amounts import Amounts
from datahub_twin.evidence.records import Observation, Outcome
from datahub_twin.experiment.amounts import amounts_between, measure_relations
from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.ordinary import OrdinaryRun
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.recheck import Cause, Recheck
from datahub_twin.experiment.results import Baseline, Failure, Result, is_missing, look_at
from datahub_twin.experiment.undecided import undecided
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.model import DataTest
from datahub_twin.project.protocol import CheckStatus, OnlyInFull
from datahub_twin.runners.protocol import Compiling, Summary

log = logging.getLogger(__name__)

_FAILING = ("fail", "error")
_ORDINARY = "in the next ordinary run, and not in a full rebuild"


@dataclass
class Built:
    graph: BuildGraph
    steps: Collection[Step]
    """Those that this kind of shadow goes through."""
    observed: dict[Key, Observation] = field(default_factory=dict)
    """The changed relations and all below them, as far as there is something to say."""
    working: set[Key] = field(default_factory=set)
    """What was built without an error, in every way that it can be run."""
    tests: dict[DataTest, bool] = field(default_factory=dict)
    """For each test that has a verdict, whether the change makes it fail."""
    others: Mapping[str, str | None] = field(default_factory=dict)
    """As `Head` has them."""
    amounts: dict[RelationName, Amounts] = field(default_factory=dict)
    only_in_full: dict[RelationName, str] = field(default_factory=dict)
    """The models whose ordinary run could not be tried, and why."""
    in_doubt: dict[Key, Observation] = field(default_factory=dict)
    """What an emulated warehouse could not decide."""
    left_out_hooks: Sequence[str] = ()


def _steps_in(prepared: PreparedShadow) -> set[Step]:
    if not isinstance(prepared.shadow, Compiling):
        return {Step.QUERY, Step.CONTRACT, Step.MATERIALIZATION}
    return {Step.QUERY, Step.CONTRACT} if prepared.emulation else {Step.QUERY}


class Build:
    """The shadow must be as in the control, and is left so."""

    def __init__(self, prepared: PreparedShadow, base: DbtProject, plan: Plan, consumers: Sequence[Consumer]) -> None:
        self._prepared, self._base, self._plan, self._control = prepared, base, plan, prepared.control
        self._head = Head(prepared, plan, consumers)
        self._built = Built(self._head.graph, _steps_in(prepared))

    def run(self) -> Built:
        prepared, head, built = self._prepared, self._head, self._built
        baselines = {**self._control.baselines, **self._of_loaded_tables()}
        log.info(
            "Building the head: %s at or below the change",
            counted(len(head.below), "model or reader", "models and readers"),
        )
        results = head.build().results
        results |= {
            name: look_at(prepared.shadow, name)
            for name in baselines.keys() - self._control.baselines.keys() - results.keys()
        }
        for key in dict.fromkeys((*head.below, *results)):
            self._observe(key, baselines.get(key), results.get(key))
        built.in_doubt = undecided(built.observed, head.graph)
        built.observed |= built.in_doubt
        changed = [key for key, seen in built.observed.items() if seen.outcome is Outcome.CHANGED]
        after, statuses = measure_relations(prepared, changed), self._run_tests(results)
        self._run_new_models_again()
        built.others, built.left_out_hooks = head.others, head.rebuilder.builder.notes
        prepared.shadow.reset()
        self._judge_tests(statuses, self._control.statuses, self._recheck(results))
        still_changed = (name for name in after if built.observed[name].outcome is Outcome.CHANGED)
        for name, before in measure_relations(prepared, still_changed).items():
            built.amounts[name] = amounts_between(before, after[name], built.observed[name].columns, baselines[name])
        prepared.shadow.reset()
        self._run_ordinarily(results)
        return built

    def _of_loaded_tables(self) -> dict[Key, Baseline]:
        """The control has no baseline for what it does not build: a changed seed, or whatever a hook may write to."""
        prepared, seeds = self._prepared, {seed.relation for seed in self._plan.project.contents.seeds}
        wanted = prepared.relations.keys() if self._plan.has_other_hooks else seeds & self._head.touched
        names = (name for name in wanted if name in prepared.relations and not prepared.graph.is_rebuilt(name))
        found = {name: look_at(prepared.shadow, name) for name in names if name not in self._plan.removed}
        return {name: Baseline(summary) for name, summary in found.items() if isinstance(summary, Summary)}

    def _observe(self, key: Key, baseline: Baseline | None, result: Result | None) -> None:
        if result is None and baseline:
            result = baseline.summary
        if isinstance(result, Summary):
            self._built.working.add(key)
            if baseline:
                self._built.observed[key] = baseline.judge(result)
        elif result and key not in self._head.excused:
            outcome = Outcome.FAILED if isinstance(result, Failure) else Outcome.BLOCKED
            error, sqlstate = (result.message, result.sqlstate) if isinstance(result, Failure) else (None, None)
            self._built.observed[key] = Observation(outcome=outcome, error=error, sqlstate=sqlstate)

    def _recheck(self, results: Mapping[Key, Result]) -> frozenset[str]:
        """Take back the damage that shows without the change too, and return the tests that fail without it."""
        prepared, observed = self._prepared, self._built.observed
        judged = observed.keys() - self._built.in_doubt.keys()
        below = [key for key in prepared.graph.order() if key in judged and key in self._control.baselines]
        full = {key: results[key] for key in below if key in results}
        # What a hook does, no query explains; and what reads a new model has an input that the control lacks.
        if not any(observed[key].damaged for key in below) or self._plan.has_other_hooks:
            return frozenset()
        cause = Cause(dict(self._plan.expected.items()), below, breaks_builds=True)
        rechecked = Recheck(prepared, cause, full, OrdinaryRun(full, observed, {})).run()
        observed |= rechecked.observed
        return rechecked.unreliable_tests

    def _run_tests(self, results: Mapping[Key, Result]) -> dict[DataTest, CheckStatus]:
        tests = self._head.tests(results)
        if tests:
            log.info("Running %s on the head", counted(len(tests), "dbt test"))
        statuses = self._head.rebuilder.builder.run_tests(tests)
        return {test: statuses[test.id] for test in tests if test.id in statuses}

    def _judge_tests(
        self, statuses: Mapping[DataTest, CheckStatus], of_base: Mapping[str, CheckStatus], unreliable: Collection[str]
    ) -> None:
        """The control runs no unit tests, so one that fails is run on the base now."""
        failing = {test.id for test, status in statuses.items() if status in _FAILING}
        unit_tests = [test for test in unit_tests_of(self._base) if test.id in failing] if failing else []
        before = {**of_base, **self._prepared.rebuilder.builder.run_tests(unit_tests)}
        for test, status in statuses.items():
            is_excused = test.id not in self._plan.touched and (
                before.get(test.id) in _FAILING or test.id in unreliable
            )
            if status not in _FAILING or (is_excused and status == "fail"):
                self._built.tests.setdefault(test, False)
            elif not is_excused:
                self._built.tests[test] = True

    def _run_new_models_again(self) -> None:
        """The first run of an incremental model or a snapshot leaves out the SQL that all later ones use."""
        head, built = self._head, self._built
        new = (key for key in head.below if key in built.working and key not in self._control.baselines)
        for name in [key for key in new if isinstance(key, RelationName) and self._keeps_state(head.graph, key)]:
            try:
                if error := head.rebuilder.builder.increment(head.graph.models[name]):
                    self._fails_later(name, Failure.of(error), "in its second run")
            except OnlyInFull as reason:
                built.only_in_full[name] = reason.cause
                built.working.remove(name)

    def _fails_later(self, key: Key, result: Result, when: str) -> None:
        self._built.working.remove(key)
        self._observe(key, None, result)
        if seen := self._built.observed.get(key):
            self._built.observed[key] = seen.model_copy(update={"detail": when})

    def _run_ordinarily(self, full: Mapping[Key, Result]) -> None:
        """Run the incremental models and snapshots on what they hold, without the change and with it."""
        prepared, head, built, baselines = self._prepared, self._head, self._built, self._control.baselines
        stateful = [key for key in head.below if self._keeps_state(head.graph, key) and key in baselines]
        differing = {*head.touched, *full}
        reached = [key for key in stateful if key in differing or not differing.isdisjoint(head.graph.inputs(key))]
        if not any(key in built.working for key in reached):
            return
        log.info("Trying the next ordinary run of %s, on the base and on the head", counted(len(stateful), "model"))
        keys = [key for key in head.below if key in {*stateful, *head.graph.below(stateful)} and key in baselines]
        own = [key for key in stateful if self._keeps_state(prepared.graph, key)]
        known = [key for key in prepared.graph.order() if key in keys]
        usual = prepared.rebuilder.rebuild(
            known, changed=own, baselines=baselines, tolerated=known, ordinary=own
        ).results
        tests = [test for test in self._control.tests if not usual.keys().isdisjoint(test.inputs)]
        of_base = {**self._control.statuses, **prepared.rebuilder.builder.run_tests(tests)}
        prepared.shadow.reset()
        failing_anyway = {key: result.message for key, result in usual.items() if isinstance(result, Failure)}
        rebuilt = head.build([key for key in stateful if key not in failing_anyway])
        statuses = self._run_tests({key: result for key, result in rebuilt.results.items() if key in keys})
        prepared.shadow.reset()
        self._judge_tests(statuses, of_base, ())
        for key in (key for key in keys if key in built.working):
            expected = usual.get(key, baselines[key].summary)
            if isinstance(expected, Summary):
                seen = replace(baselines[key], summary=expected).judge(rebuilt.results.get(key, baselines[key].summary))
                if seen.damaged and (seen.outcome is not Outcome.CHANGED or not built.observed[key].damaged):
                    built.observed[key] = seen.model_copy(update={"detail": _ORDINARY})
        for key, result in rebuilt.results.items():
            if key in built.working and key not in baselines and is_missing(result):
                self._fails_later(key, result, _ORDINARY)
        reasons = {key: f"it fails on the base too: {error}" for key, error in failing_anyway.items()}
        reasons.update(rebuilt.only_in_full.items())
        built.only_in_full |= {key: reasons[key] for key in reached if isinstance(key, RelationName) and key in reasons}
        built.working -= built.only_in_full.keys()

    def _keeps_state(self, graph: BuildGraph, key: Key) -> bool:
        return isinstance(key, RelationName) and key in graph.models and graph.models[key].keeps_state

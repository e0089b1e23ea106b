"""Building the head in a shadow whose control is the base."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import DbtError
from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.parts import Part
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.rebuild import Rebuilt
from datahub_twin.experiment.results import Failure, Result, is_missing, look_at
from datahub_twin.names import RelationName
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.methods import Method
from datahub_twin.project.model import DataTest
from datahub_twin.runners.protocol import StatementError, Transactional, UnknownInputs


@dataclass(frozen=True)
class Plan:
    """What to build. Resources go by their ids."""

    project: DbtProject
    keys: Collection[str]
    """All that the head has. Its `project` may have more, if it was made from a manifest."""
    touched: Collection[str]
    removed: Collection[RelationName]
    expected: Mapping[RelationName, Part] = field(default_factory=dict)
    """What the SQL says may differ in each changed relation."""
    start_hooks: Sequence[str] = ()
    end_hooks: Sequence[str] = ()
    functions: Sequence[str] = ()
    """The changed ones, of all three."""
    has_other_hooks: bool = False
    """A hook may write anywhere, so everything is then built and compared."""


class Head:
    def __init__(self, prepared: PreparedShadow, plan: Plan, consumers: Sequence[Consumer]) -> None:
        self._prepared, self._plan, self._shadow = prepared, plan, prepared.shadow
        nodes = [node for node in plan.project.contents.nodes if node.id in plan.keys]
        self.touched = {node.relation for node in nodes if node.id in plan.touched and not node.is_inlined}
        self._seeds = [seed for seed in plan.project.contents.seeds if seed.id in plan.touched]
        # The base's dbt views that the head lacks are not hand-made ones, to be kept.
        kept = {n: r for n, r in prepared.relations.items() if n not in prepared.graph.models and n not in plan.removed}
        # Where generated rows stand in for a model of the base's, they do for the head's too.
        stood_in = {name for name in kept if prepared.emulation and str(name) in prepared.emulation.not_built}
        self.graph = BuildGraph(kept, (n for n in nodes if n.is_built and n.relation not in stood_in), consumers)
        self._add_undeclared_inputs()
        self.rebuilder = replace(prepared.rebuilder.for_project(plan.project), graph=self.graph)
        if prepared.narrowing:
            prepared.narrowing.apply(self.rebuilder)
        self.excused = prepared.control.broken.keys() - self.touched
        """What fails on the base too is not the change's doing, unless the change touches it."""
        self.others: dict[str, str | None] = {}
        """For each changed function and project hook that could be run, its error or None."""
        self._start: set[Key] = {*self.touched, *plan.removed, *set(consumers).difference(prepared.graph.consumers)}
        if plan.has_other_hooks:
            self._start |= {name for name in prepared.relations if name not in plan.removed} | self.graph.models.keys()
        reached = {*self._start, *self.graph.below(self._start)}
        self.below = [key for key in self.graph.order() if key in reached]
        if self._seeds and not prepared.rebuilder.method.commits:
            # Loading a seed commits.
            self._shadow.keep_as_control(will_commit=True)

    def build(self, ordinary: Collection[Key] = ()) -> Rebuilt:
        """Build what lies at and below the change: in full, but for the `ordinary` run of some. The caller resets."""
        control, builder = self._prepared.control, self.rebuilder.builder
        failed: dict[Key, Result] = {}
        if self._seeds:
            for seed in self._seeds:
                self._shadow.retire(seed.relation)
            self._shadow.commit()
            failed |= {name: Failure(error) for name, error in builder.load(self._seeds).items()}
        for name in self._plan.removed:
            self._shadow.retire(name)
        self._begin()
        changed: set[Key] = {*self._start, *ordinary}
        if self.rebuilder.method.commits:
            # Under the real clock, these may have moved since the control.
            changed |= control.read_clock.intersection(self.below)
        # What equals its baseline is taken back, and with it all that its hooks did.
        baselines = {} if self._plan.has_other_hooks else control.baselines
        rebuilt = self.rebuilder.rebuild(
            self.below, changed=changed, baselines=baselines, tolerated=self.excused, failed=failed, ordinary=ordinary
        )
        if self._plan.has_other_hooks:
            self._run_alone("run_hook", self._plan.end_hooks)
            for key in (key for key in self.below if not is_missing(rebuilt.results.get(key))):
                baseline = control.baselines.get(key)
                rebuilt.results[key] = look_at(self._shadow, key, baseline.masked if baseline else ())
        return rebuilt

    def tests(self, results: Mapping[Key, Result]) -> list[DataTest]:
        """The data tests and the unit tests that have changed, or that read what differs; but for those dbt skips."""
        differing = {*self.touched, *results}
        return [
            test
            for test in (*self._plan.project.contents.tests, *unit_tests_of(self._plan.project))
            if test.id in self._plan.keys and (test.id in self._plan.touched or not differing.isdisjoint(test.inputs))
            if not any(is_missing(results.get(name)) for name in test.inputs)
        ]

    def _add_undeclared_inputs(self) -> None:
        """A model still has those that the control found, unless it is rewritten."""
        base = self._prepared.graph
        known = set(base.order())
        for key in self.graph.order():
            if key in known and key not in self.touched:
                inputs = [read for read in base.known_inputs(key) if isinstance(read, RelationName)]
                self.graph.add_inputs(key, UnknownInputs(inputs) if key in base.reading_anything else inputs)

    def _begin(self) -> None:
        hooks = self._plan.start_hooks
        try:
            self.rebuilder.builder.start(again=True)
        except DbtError as error:
            if not hooks:
                raise
            self.others |= dict.fromkeys(hooks, error.cause)
        else:
            if self.rebuilder.method is Method.REPLAY:
                self.others |= dict.fromkeys(hooks)
        self._run_alone("build_function", self._plan.functions)

    def _run_alone(self, request: str, keys: Sequence[str]) -> None:
        """Only under replay can Twin have dbt run one of these alone."""
        if self.rebuilder.method is not Method.REPLAY:
            return
        shadow, project, role = cast(Transactional, self._shadow), self._plan.project, self.rebuilder.builder.role
        for key in keys:
            try:
                with shadow.savepoint():
                    project.worker.call(request, key, execute=lambda sql, _: shadow.execute(sql, role))
                self.others[key] = None
            except StatementError as error:
                self.others[key] = str(error)


def unit_tests_of(project: DbtProject) -> list[DataTest]:
    """Each reads its model, and the columns of that model's inputs."""
    models = {node.id: node for node in project.contents.models}
    return [
        DataTest(id=key, name=test.name, inputs=(models[tested].relation, *models[tested].inputs))
        for key, test in sorted(project.manifest.unit_tests.items())
        for tested in test.depends_on.nodes[:1]
        if tested in models
    ]

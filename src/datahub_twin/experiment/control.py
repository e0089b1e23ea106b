"""The control: the shadow rebuilt twice with no fault, so that what moves by itself is known."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.learnt import Learnt
from datahub_twin.experiment.rebuild import Rebuilder, Rebuilt
from datahub_twin.experiment.results import Baseline, Failure, look_at
from datahub_twin.names import RelationName
from datahub_twin.project.model import Compiled, DataTest
from datahub_twin.project.protocol import CheckStatus
from datahub_twin.runners.protocol import RelationKind, StatementError, Summary

log = logging.getLogger(__name__)

_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Control:
    baselines: Mapping[Key, Baseline]
    broken: Mapping[Key, str]
    """What fails without any fault, and its error."""
    compiled: Mapping[RelationName, Compiled]
    tests: Sequence[DataTest]
    """The data tests that pass."""
    statuses: Mapping[str, CheckStatus]
    """Of all data tests, by id."""
    read_clock: frozenset[Key]
    """What has SQL that asks the time."""
    follow_clock: frozenset[Key]
    """Those, and all below them."""
    learnt: Learnt = field(default_factory=Learnt, init=False, compare=False)


def build_control(rebuilder: Rebuilder, tests: Sequence[DataTest], present: Collection[RelationName]) -> Control:
    """Build it, and complete the graph with the inputs that nobody declared. `present` is what the shadow holds now.

    What fails is left as the source had it, and the rest is built on that.
    """
    shadow, graph = rebuilder.shadow, rebuilder.graph
    keys = set(graph.order())
    sizes = (len(keys.intersection(some)) for some in (graph.models, graph.views, graph.consumers))
    log.info("Building the control: %s models, %s views, %s consumers", *sizes)
    first = build_in_true_order(rebuilder, present)
    log.info("Building the control again, to find what changes by itself")
    second = rebuilder.build_all(again=True, tolerated=graph.order())
    baselines, broken = {}, {}
    for key in graph.order():
        earlier, later = first.results[key], second.results[key]
        if isinstance(earlier, Summary) and isinstance(later, Summary):
            baseline = Baseline(later).allowing_for(earlier)
            if baseline.masked and isinstance(steady := look_at(shadow, key, baseline.masked), Summary):
                baseline = replace(baseline, summary=steady)
            baselines[key] = baseline
        else:
            broken[key] = next(result.message for result in (later, earlier) if isinstance(result, Failure))
    if tests:
        log.info("Running %s dbt tests on the control", len(tests))
    statuses = rebuilder.builder.run_tests(tests)
    shadow.commit()
    shadow.keep_as_control(will_commit=rebuilder.method.commits)
    compiled = first.compiled | second.compiled
    readers = frozenset(key for key in baselines if any(map(shadow.reads_clock, graph.queries(key, compiled))))
    passing = [test for test in tests if statuses.get(test.id) == "pass"]
    return Control(baselines, broken, compiled, passing, statuses, readers, readers.union(graph.below(readers)))


def build_in_true_order(rebuilder: Rebuilder, present: Collection[RelationName]) -> Rebuilt:
    """Build everything, and again for as long as something was built before an input that it turned out to have."""
    graph, compiled = rebuilder.graph, dict[RelationName, Compiled]()
    # A materialized view is copied without its rows, and cannot be read until it is built.
    absent = {name for name, view in graph.views.items() if view.kind is RelationKind.MATERIALIZED_VIEW}
    absent |= graph.models.keys() - set(present)
    for _ in range(_MOST_ROUNDS):
        order = graph.order()
        position = {key: index for index, key in enumerate(order)}
        built = rebuilder.build_all(again=False, tolerated=order)
        # A model that failed may have named, without declaring it, one that did not exist until later in the round.
        last_new = max((position[name] for name in absent & built.replaced), default=0)
        absent -= built.replaced
        failed = [key for key in order[:last_new] if isinstance(built.results[key], Failure)]
        retried = rebuilder.rebuild(failed, changed=failed, tolerated=order, commit=True)
        compiled |= built.compiled | retried.compiled
        found = _discover_inputs(rebuilder, compiled)
        was_too_early = any(position.get(name, -1) > position[key] for key, name in found)
        if not was_too_early and all(isinstance(result, Failure) for result in retried.results.values()):
            break
    return Rebuilt(built.results, compiled)


def _discover_inputs(rebuilder: Rebuilder, compiled: Mapping[RelationName, Compiled]) -> list[tuple[Key, RelationName]]:
    """Ask the warehouse what each query really reads, and return the edges that are new."""
    log.info("Asking the shadow what each query reads")
    shadow, graph, found = rebuilder.shadow, rebuilder.graph, []
    for key in list(graph.order()):
        for sql in graph.queries(key, compiled):
            shadow.commit()
            with suppress(StatementError):
                found += [(key, name) for name in graph.add_inputs(key, shadow.reads(sql))]
        if isinstance(key, RelationName) and key in compiled:
            found += [(key, name) for name in graph.add_inputs(key, compiled[key].inspects)]
    return found

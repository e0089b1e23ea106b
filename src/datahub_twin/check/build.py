"""Building a change in the shadow: the base is the control, and the head is built over it from the same rows."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from datahub_twin.errors import DbtError
from datahub_twin.evidence.records import Observation, Outcome
from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.rebuild import Rebuilder
from datahub_twin.experiment.results import Baseline, Failure, Result, is_missing, look_at
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Node
from datahub_twin.project.protocol import Project
from datahub_twin.runners.protocol import Summary, UnknownInputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Built:
    observed: Mapping[Key, Observation]
    """The changed relations and all below them, as far as there is something to say."""
    failed_tests: Mapping[str, Collection[RelationName]]
    """The tests that fail on the head and did not on the base, with what they read."""
    graph: BuildGraph


def build_head(
    prepared: PreparedShadow,
    head: Project,
    keys: Collection[str],
    touched: Collection[str],
    removed: Collection[RelationName],
) -> Built:
    """`keys` are the ids of the head's nodes, of which `touched` have changed. The shadow cannot be reset after it."""
    nodes = [node for node in head.contents.nodes if node.id in keys]
    graph = _graph_of_head(prepared, nodes, touched, removed)
    changed = [node.relation for node in nodes if node.id in touched]
    below = {*changed, *graph.below([*changed, *removed])}
    log.info("Building the change: %s models, views and consumers lie at or below it", len(below))
    rebuilder = replace(prepared.rebuilder.for_project(head), graph=graph)
    seeds = [seed for seed in head.contents.seeds if seed.id in touched]
    for name in (*(seed.relation for seed in seeds), *removed):
        prepared.shadow.retire(name)
    prepared.shadow.commit()
    failed: dict[Key, Failure] = {name: Failure(error) for name, error in rebuilder.builder.load(seeds).items()}
    # What failed on the base too is not the change's doing, unless the change touches it.
    excused = prepared.control.broken.keys() - set(changed)
    try:
        results = rebuilder.build_all(again=True, tolerated=excused, failed=failed).results
    except CannotReplay as reason:
        raise DbtError(f"The change cannot be replayed: {reason}.", "Add --rebuild dbt.") from None
    observed = dict(_judged(prepared, {name: result for name, result in results.items() if name in below}, excused))
    return Built(observed, _failed_tests(prepared, rebuilder, head, below, results), graph)


def _graph_of_head(
    prepared: PreparedShadow, nodes: Collection[Node], touched: Collection[str], removed: Collection[RelationName]
) -> BuildGraph:
    base = prepared.graph
    # The base's dbt views that the head lacks are not hand-made ones, to be kept.
    relations = {name: r for name, r in prepared.relations.items() if name not in base.models and name not in removed}
    graph = BuildGraph(relations, (node for node in nodes if node.is_built), base.consumers)
    rewritten = {name for name, model in graph.models.items() if model.id in touched}
    for key in graph.order():
        if key not in rewritten:
            # It still has the undeclared inputs that the control found.
            known = [read for read in base.known_inputs(key) if isinstance(read, RelationName)]
            graph.add_inputs(key, UnknownInputs(known) if key in base.reading_anything else known)
    return graph


def _judged(
    prepared: PreparedShadow, results: Mapping[Key, Result], excused: Collection[Key]
) -> Iterator[tuple[Key, Observation]]:
    for key, result in results.items():
        baseline = prepared.control.baselines.get(key)
        if baseline and isinstance(result, Summary):
            yield key, baseline.judge(_without_additions(prepared, key, baseline, result))
        elif not isinstance(result, Summary) and key not in excused:
            outcome = Outcome.FAILED if isinstance(result, Failure) else Outcome.BLOCKED
            yield key, Observation(outcome=outcome, error=result.message if isinstance(result, Failure) else None)


def _without_additions(prepared: PreparedShadow, key: Key, baseline: Baseline, result: Summary) -> Result:
    """A new column hurts nobody by being there."""
    added = {column.name for column in result.columns} - {column.name for column in baseline.summary.columns}
    seen = look_at(prepared.shadow, key, baseline.masked | added) if baseline.masked or added else result
    if isinstance(seen, Summary):
        return replace(seen, columns=tuple(column for column in seen.columns if column.name not in added))
    return seen


def _failed_tests(
    prepared: PreparedShadow,
    rebuilder: Rebuilder,
    head: Project,
    below: Collection[Key],
    results: Mapping[Key, Result],
) -> dict[str, Collection[RelationName]]:
    failed_before = {test.id for test in prepared.contents.tests} - {test.id for test in prepared.control.tests}
    tests = [
        test
        for test in head.contents.tests
        if test.id not in failed_before and any(name in below for name in test.inputs)
        if not any(is_missing(results.get(name)) for name in test.inputs)
    ]
    statuses = rebuilder.builder.run_tests(tests)
    return {test.name: test.inputs for test in tests if statuses.get(test.id) in ("fail", "error")}

"""Rebuilds without a fault, which show what moves all the same. Each starts from the control and returns to it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from sqlglot import exp

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.learnt import UnfaultedBuild
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.results import Failure, Result
from datahub_twin.faults.changes import ROW_NUMBER, NotApplicable, Replace, column_of
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import StatementError, Summary

_PRIME = 2_147_483_647
# Backwards, and scattered by steps of the golden ratio. The first misses a pick from the middle.
_ORDERS: tuple[exp.Expr, ...] = (-column_of(ROW_NUMBER), (column_of(ROW_NUMBER) * 1_327_217_885) % _PRIME)


def build_again(prepared: PreparedShadow, keys: Collection[Key]) -> UnfaultedBuild:
    """Rebuild these as they would come out now."""
    ordered = [key for key in prepared.graph.order() if key in keys]
    build = _build(prepared, ordered, changed=ordered)
    prepared.control.learnt.built_again.update(dict.fromkeys(build.summaries, build))
    return build


def fails_again(prepared: PreparedShadow, key: Key, *, ordinary: bool) -> Failure | None:
    """How `key` fails now, in its `ordinary` run or in full; None if it does not."""
    rebuilt = prepared.rebuilder.rebuild(
        [key], changed=[key], baselines=prepared.control.baselines, ordinary=[key] if ordinary else []
    )
    prepared.shadow.reset()
    result = rebuilt.results.get(key)
    return result if isinstance(result, Failure) else None


def reordered_builds(prepared: PreparedShadow, key: Key) -> Sequence[UnfaultedBuild]:
    """The builds of `key` and all below it, with its inputs' rows in other orders, that come out otherwise for that.

    They are made once for all experiments.
    """
    known = prepared.control.learnt.reordered
    if key not in known:
        keys = [key, *(other for other in prepared.graph.below([key]) if other in prepared.control.baselines)]
        builds = []
        for order in _ORDERS:
            for name in sorted(name for name in prepared.graph.inputs(key) if isinstance(name, RelationName)):
                _reorder(prepared, name, order)
            builds.append(_build(prepared, keys, changed=[key]))
        if any(build.summaries for build in builds):
            plain = _build(prepared, keys, changed=[key])
            builds = [_beyond(build, plain) for build in builds]
        known.setdefault(key, builds)
    return known[key]


def _reorder(prepared: PreparedShadow, name: RelationName, order: exp.Expr) -> None:
    # An input that cannot be delivered anew keeps its order. Less is then found unstable, and never more.
    if name in prepared.relations:
        with suppress(StatementError, NotApplicable):
            prepared.shadow.apply(name, Replace(order=order), prepared.role)


def _build(prepared: PreparedShadow, keys: Sequence[Key], changed: Collection[Key]) -> UnfaultedBuild:
    control = prepared.control
    results: Mapping[Key, Result] = prepared.rebuilder.rebuild(
        keys, changed=changed, baselines=control.baselines, tolerated=keys
    ).results
    summaries = {key: result for key, result in results.items() if isinstance(result, Summary)}
    tests = [test for test in control.tests if not summaries.keys().isdisjoint(test.inputs)]
    statuses = prepared.rebuilder.builder.run_tests(tests)
    prepared.shadow.reset()
    return UnfaultedBuild(summaries, frozenset(test.id for test in tests if statuses.get(test.id) in ("warn", "fail")))


def _beyond(build: UnfaultedBuild, plain: UnfaultedBuild) -> UnfaultedBuild:
    """Leave out what comes out the same in the old order, as when the clock has moved it."""
    summaries = {key: summary for key, summary in build.summaries.items() if summary != plain.summaries.get(key)}
    return UnfaultedBuild(summaries, build.failing - plain.failing)

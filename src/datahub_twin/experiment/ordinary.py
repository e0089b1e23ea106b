"""The next ordinary run, in which a snapshot or an incremental model works on what it holds.

A trial first rebuilds everything in full, which shows all the damage. Whether anybody would notice depends on the
ordinary run, which can fail where a full build works, and hide what a full build shows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from datahub_twin.evidence.records import Observation
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow, UsualRun
from datahub_twin.experiment.rebuild import Rebuilt
from datahub_twin.experiment.results import Failure, Result, is_missing
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Summary


@dataclass(frozen=True)
class OrdinaryRun:
    results: Mapping[Key, Result]
    """What differs from the control afterwards."""
    observed: dict[Key, Observation]
    """As the full rebuild showed it, but with the ordinary run's failures, and `latent` where that hides the damage."""
    not_run: Mapping[RelationName, str]
    """The models that a fault reached, and that Twin could only rebuild in full."""
    stateful: frozenset[Key] = frozenset()
    """The models that were run on what they held."""


def usual_run(prepared: PreparedShadow, relation: RelationName) -> UsualRun:
    """The ordinary run below a relation when there is no fault. Call it before the fault is applied."""
    stateful = frozenset(key for key in prepared.below(relation) if _keeps_state(prepared, key))
    if not stateful:
        return UsualRun()
    if stateful not in prepared.usual_runs:
        keys = _at_or_below(prepared, stateful)
        rebuilt = prepared.rebuilder.rebuild(
            keys, changed=stateful, baselines=prepared.control.baselines, tolerated=keys, ordinary=stateful
        )
        tests = [test for test in prepared.control.tests if not rebuilt.results.keys().isdisjoint(test.inputs)]
        statuses = prepared.rebuilder.builder.run_tests(tests)
        prepared.shadow.reset()
        prepared.usual_runs[stateful] = UsualRun(stateful, rebuilt.results, statuses)
    return prepared.usual_runs[stateful]


def ordinary_run(
    prepared: PreparedShadow, relation: RelationName, full: Rebuilt, observed: dict[Key, Observation], usual: UsualRun
) -> OrdinaryRun:
    """Turn the shadow from the state after the `full` rebuild into that after an ordinary run."""
    differing = {relation, *prepared.also_changed, *full.results}
    reached = [name for name in usual.stateful if not differing.isdisjoint(prepared.graph.inputs(name))]
    if not reached:
        return OrdinaryRun(full.results, observed, {})
    keys = _at_or_below(prepared, usual.stateful)
    above = {key: full.results[key] for key in full.results.keys() - set(keys)}
    failing_anyway = {key: result for key, result in usual.results.items() if isinstance(result, Failure)}
    runnable = usual.stateful - failing_anyway.keys()

    def run(part: Sequence[Key], inputs: Mapping[Key, Result]) -> Rebuilt:
        for key in reversed(part):
            if isinstance(key, RelationName) and key in full.replaced:
                prepared.shadow.restore(key)
        return prepared.rebuilder.rebuild(
            part,
            # A model that an ordinary run leaves as it was need run only if an input differs.
            changed={relation, *prepared.also_changed, *inputs, *runnable.intersection(usual.results)},
            baselines=prepared.control.baselines,
            failed={key: result for key, result in inputs.items() if is_missing(result)},
            ordinary=runnable,
        )

    feeding = prepared.graph.above(usual.stateful)
    first = [key for key in keys if key in feeding]
    rebuilt = run(first, above)
    # A reader stays as the full rebuild made it, unless it lies below something that has now come out otherwise.
    departing = [key for key in first if rebuilt.results.get(key) != full.results.get(key)]
    again = [key for key in prepared.graph.below(departing) if key in keys and key not in feeding]
    results = {key: full.results[key] for key in full.results.keys() - {*first, *again}} | rebuilt.results
    results |= run(again, results).results
    merged = dict(observed)
    for key in keys:
        baseline = prepared.control.baselines[key]
        expected, result = usual.results.get(key, baseline.summary), results.get(key, baseline.summary)
        if not isinstance(expected, Summary):
            continue
        if not isinstance(result, Summary):
            if baseline.judge(result).outcome is not observed[key].outcome:
                merged[key] = _in_ordinary_run(baseline.judge(result))
        elif observed[key].damaged and not replace(baseline, summary=expected).judge(result).damaged:
            merged[key] = observed[key].model_copy(update={"latent": True})
    not_run = {
        name: f"its ordinary run fails without the fault too: {failing_anyway[name].message}"
        for name in failing_anyway.keys() & set(reached)
        if isinstance(name, RelationName)
    }
    not_run |= {name: why for name, why in rebuilt.only_in_full.items() if name in reached}
    # What fails after an ordinary run without the fault too is no sign of the fault.
    excused = failing_anyway.keys() - usual.stateful
    kept = {key: result for key, result in results.items() if key not in excused}
    return OrdinaryRun(kept, merged, not_run, runnable)


def _in_ordinary_run(observation: Observation) -> Observation:
    return observation.model_copy(update={"detail": "in the next ordinary run, and not in a full rebuild"})


def _keeps_state(prepared: PreparedShadow, key: Key) -> bool:
    models = prepared.graph.models
    return isinstance(key, RelationName) and key in models and models[key].keeps_state


def _at_or_below(prepared: PreparedShadow, stateful: frozenset[Key]) -> list[Key]:
    wanted = {*stateful, *prepared.graph.below(stateful)}
    return [key for key in prepared.graph.order() if key in wanted and key in prepared.control.baselines]

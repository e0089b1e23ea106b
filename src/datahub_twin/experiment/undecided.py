"""What an emulated warehouse cannot decide: it is no damage, and neither is what it alone blocks."""

from collections.abc import Mapping

from datahub_twin.evidence.records import Observation, Outcome, Reason
from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.runners.emulation import UNDECIDED


def undecided(observed: Mapping[Key, Observation], graph: BuildGraph) -> dict[Key, Observation]:
    """Return the observations that take the place of such failures, and of those that follow from them."""
    doubts = {key: seen.error or "" for key, seen in observed.items() if seen.sqlstate == UNDECIDED}
    for key in graph.below(doubts) if doubts else ():
        if key in observed and observed[key].outcome is Outcome.BLOCKED:
            missing = [
                each
                for each in sorted(graph.inputs(key), key=str)
                if each in observed and observed[each].outcome in (Outcome.FAILED, Outcome.BLOCKED)
            ]
            if missing and all(each in doubts for each in missing):
                doubts[key] = f"it reads {missing[0]}, of which Twin cannot tell what it holds"
    return {
        key: Observation(outcome=Outcome.UNOBSERVED, reason=Reason.NOT_EXECUTABLE, detail=why)
        for key, why in doubts.items()
    }

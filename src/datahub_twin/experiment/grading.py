"""Grading a prediction against what really happened."""

from collections.abc import Mapping

from datahub_twin.evidence.records import Grade, Observation, Outcome, Reason
from datahub_twin.predict.model import Prediction


def grade(prediction: Prediction, observed: Mapping[str, Observation]) -> Grade:
    """Assets that were not observed count on neither side, and `observed` never holds the faulted one."""
    predicted = prediction.victims.keys()
    damaged = {name for name, observation in observed.items() if observation.damaged}
    false_alarms = [
        name
        for name, observation in observed.items()
        # Where the prediction runs through something that Twin cannot rebuild, it may well be true.
        if name in predicted and observation.outcome is Outcome.UNCHANGED and predicted.isdisjoint(observation.behind)
    ]
    return Grade(
        hits=tuple(sorted(damaged & predicted)),
        missed=tuple(sorted(damaged - predicted)),
        false_alarms=tuple(sorted(false_alarms)),
        notes=prediction.notes,
        not_shown=tuple(
            sorted(name for name in predicted & observed.keys() if observed[name].reason is Reason.NOT_SHOWN)
        ),
    )

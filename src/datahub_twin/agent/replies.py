"""The answers as an agent gets them: the keys of the commands' JSON, without the bulk."""

from collections import Counter
from typing import Any

from datahub_twin.answers.model import Audit, Grounds, Impact, Standing, Threats
from datahub_twin.answers.words import grounds_text
from datahub_twin.api.predicting import Forecast
from datahub_twin.check.model import GateResult
from datahub_twin.evidence.records import Outcome

_LONGEST_TEXT = 400


def shortened(data: dict[str, Any], limit: int) -> dict[str, Any]:
    """Cut each list to `limit` entries, and each text to a few lines. A cut list `x` gets an `x_total` beside it.

    Notes and reasons stay whole in number, since they say what the answer does not cover.
    """
    short: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, list | tuple) and len(value) > limit and key not in ("notes", "reasons"):
            short[key], short[f"{key}_total"] = _shortened_value(value[:limit], limit), len(value)
        else:
            short[key] = _shortened_value(value, limit)
    return short


def _shortened_value(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return shortened(value, limit)
    if isinstance(value, list | tuple):
        return [_shortened_value(each, limit) for each in value]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}..."
    return value


def of_impact(answer: Impact) -> dict[str, Any]:
    return answer.to_json() | {
        "outcomes": dict(Counter(victim.outcome.value for victim in answer.victims)),
        "victims": [victim.model_dump(mode="json", exclude_defaults=True) for victim in answer.leading_victims()],
        "changes": [
            change.model_dump(mode="json", include={"fault", "noticed", "victims"}) for change in answer.changes
        ],
    }


def of_threats(answer: Threats) -> dict[str, Any]:
    return answer.model_dump(mode="json", exclude={"faults"}) | {
        "basis": grounds_text(answer.faults),
        "noticed": dict(Counter(str(threat.noticed) for threat in answer.faults)),
        "sources": list(answer.by_source()),
        "faults": [threat.model_dump(mode="json", include={"fault", "noticed", "basis"}) for threat in answer.faults],
    }


def of_audit(answer: Audit) -> dict[str, Any]:
    keys = {"test", "catches", "catches_alone"}
    needed = [test.model_dump(include=keys) for test in answer.tests if test.standing is Standing.NEEDED]
    others = {
        f"{standing}_tests": [test.test for test in answer.tests if test.standing is standing]
        for standing in Standing
        if standing is not Standing.NEEDED
    }
    return answer.model_dump(mode="json", exclude={"tests"}) | {"tests": needed, **others}


def of_forecast(forecast: Forecast) -> dict[str, Any]:
    prediction = forecast.predictions["twin"]
    nearest_first = sorted(prediction.victims.items(), key=lambda pair: (len(pair[1].path), pair[0]))
    return {
        "fault": forecast.fault.to_json(),
        "basis": Grounds.PREDICTED,
        "victims": [{"asset": name, "outcome": each.outcome, "why": each.path[-1].why} for name, each in nearest_first],
        "consumers": [arrival.asset for arrival in forecast.timeline.consumers],
        "notes": prediction.notes,
    }


def of_gate(result: GateResult) -> dict[str, Any]:
    findings = sorted(
        result.findings, key=lambda finding: (not result.blocks(finding), list(Outcome).index(finding.outcome))
    )
    return {
        "passed": not result.blocking,
        "basis": Grounds.PREDICTED,
        "changes": [str(change) for change in result.changes],
        "findings": [
            {
                "change": str(each.change),
                **each.model_dump(mode="json", include={"victim", "outcome", "why", "accepted"}),
            }
            for each in findings
        ],
        "notes": result.notes,
    }

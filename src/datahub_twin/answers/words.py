"""The answers' parts in words, alike in the terminal, in DataHub and for agents."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from datahub_twin.answers.model import Grounds, Impact, Target, Threat
from datahub_twin.evidence.records import Noticed, RowKind, rows_text
from datahub_twin.phrases import listed

WHOLE_TABLE = "(the table)"


def fault_text(fault: Mapping[str, Any]) -> str:
    """Such as `null_column raw.orders.status (share=0.5)`."""
    return f"{fault['kind']} {Target(fault['asset'], fault.get('column'))}{_parameters(fault)}"


def faults_by_place(threats: Iterable[Threat]) -> dict[str, list[str]]:
    """One source's faults by column, such as `{"status": ["null_column", "drop_column (predicted)"]}`."""
    places: dict[str, list[str]] = {}
    for threat in threats:
        mark = " (predicted)" if threat.basis is Grounds.PREDICTED else ""
        text = threat.fault["kind"] + _parameters(threat.fault) + mark
        places.setdefault(threat.fault.get("column", WHOLE_TABLE), []).append(text)
    return places


def grounds_text(threats: Iterable[Threat]) -> str:
    """Such as "12 tested on real rows, 3 predicted"."""
    counts = Counter(threat.rows if threat.basis is Grounds.TESTED else None for threat in threats)
    predicted = counts.pop(None, 0)
    rows = {kind: counts[kind] for kind in RowKind if kind in counts}
    parts = [f"{counts.total():,} tested on {rows_text(rows)}"] if rows else []
    if predicted:
        parts.append(f"{predicted:,} predicted")
    return ", ".join(parts)


def grounds_of_impact(answer: Impact) -> str:
    if answer.rows and answer.tested_at:
        return f"Tested on {answer.rows.words}, {answer.tested_at:%Y-%m-%d %H:%M} UTC."
    return "Predicted from the SQL and the catalog; not tested."


def noticed_text(threat: Threat) -> str:
    """Such as "silent", or "caught by not_null_orders_id"."""
    if threat.noticed is Noticed.CAUGHT:
        return f"caught by {listed(threat.caught_by, 1)}"
    return threat.noticed or "harmless"


def _parameters(fault: Mapping[str, Any]) -> str:
    given = ", ".join(f"{key}={value}" for key, value in fault.items() if key not in ("kind", "asset", "column"))
    return f" ({given})" if given else ""

"""A fault as the incident that a reviewer would know it as."""

from datahub_twin.faults.base import Fault

_INCIDENTS = {
    "null_column": "{share} of the rows arrive without a value",
    "scale_values": "the values arrive {factor:g} times as large, as when the unit changes",
    "unseen_value": "{share} of the rows arrive with a value that was never seen",
    "duplicate_rows": "{share} of the rows are loaded twice",
    "drop_rows": "{share} of the rows are lost",
    "freeze": "the table stops loading",
    "stall_source": "the whole source stops loading",
    "miss_load": "one day's rows never arrive",
    "repeat_load": "one day's rows are loaded twice",
}


def incident_of(fault: Fault) -> str:
    """Such as "5% of the rows arrive without a value". It holds no name."""
    parameters = fault.model_dump()
    share = parameters.get("share", 1)
    if fault.kind == "null_column" and share == 1:
        return "the whole column arrives empty"
    return _INCIDENTS.get(fault.kind, fault.kind).format(**parameters | {"share": f"{100 * share:g}%"})

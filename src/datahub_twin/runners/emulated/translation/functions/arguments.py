"""Reading a call's arguments, where the call may be one that no warehouse takes."""

import re

from datahub_twin.runners.emulated.translation.calls import Call
from datahub_twin.runners.emulated.translation.values import NoEquivalent


def require_at_least(call: Call, count: int) -> None:
    if len(call) < count:
        raise NoEquivalent


def whole_number(call: Call, place: int, default: str | None = None) -> int:
    """What a literal argument says, which must be an integer."""
    written = call.constant(place, default)
    if not re.fullmatch(r"-?\d+", written):
        raise NoEquivalent
    return int(written)

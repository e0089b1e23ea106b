"""Shares and times, as every format of the report writes them."""

import re
from datetime import UTC, datetime

CODE = re.compile(r"(`[a-z][\w .:-]*`)")
"""A command or a setting within one of Twin's own sentences."""


def percent(share: float | None) -> str:
    """Round to a whole percent, but never up to 100% or down to 0%: 0.999 gives `99%`."""
    if share is None:
        return "n/a"
    if 0 < share < 1:
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def span(seconds: float) -> str:
    for unit, size, up_to in (("s", 1, 120), ("min", 60, 7200), ("h", 3600, 72 * 3600)):
        if seconds < up_to:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"

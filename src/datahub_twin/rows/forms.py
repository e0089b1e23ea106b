"""Forms: what a text must look like for the SQL to parse it, or a number to stand for a time."""

from dataclasses import dataclass

from datahub_twin.runners.value_types import ValueKind


@dataclass(frozen=True)
class Form:
    kind: ValueKind
    """What the values are, whatever the column's type."""
    pattern: str = ""
    """For a time, a format for `strftime`. For a time that a number holds, how many units make a second."""
    samples: tuple[str, ...] = ()
    """All the values, as text."""
    before: str = ""
    after: str = ""


DIGITS = Form(ValueKind.TEXT, samples=("20240105101112", "20230210091011", "20220311020304"))
ZONES = Form(ValueKind.TEXT, samples=("UTC", "America/New_York", "Europe/London", "Asia/Tokyo"))
NO_VALUE = "null"

TEXT_FORMS = {
    "integer": Form(ValueKind.INTEGER),
    "offset": Form(ValueKind.TEXT, samples=("+05:00", "-03:00", "+01:30", "+00:00")),
    "digits": DIGITS,
    "date": Form(ValueKind.DATE),
    "timestamp": Form(ValueKind.TIMESTAMP),
    "time": Form(ValueKind.TIME),
    "zone": ZONES,
    "json": Form(ValueKind.JSON),
    "array": Form(ValueKind.TEXT, samples=("[1, 2]", "[3]", "[2, 4, 5]")),
    "array in braces": Form(ValueKind.TEXT, samples=("{1,2}", "{3}", "{2,4,5}")),
    "list": Form(ValueKind.TEXT, samples=("1,2", "3,4", "2,4,5")),
    "boolean": Form(ValueKind.BOOLEAN),
    "uuid": Form(ValueKind.UUID),
    "interval": Form(ValueKind.INTERVAL),
    "inet": Form(ValueKind.TEXT, samples=("192.0.2.1", "192.0.2.7", "198.51.100.4")),
}
"""What is tried, in this order, on a text that makes a model fail."""

NUMBER_FORMS = {
    "small": Form(ValueKind.INTEGER, samples=("1", "2", "3", "4")),
    "fraction": Form(ValueKind.DECIMAL, samples=("0.25", "0.5", "0.75")),
    "year": Form(ValueKind.INTEGER, samples=("2022", "2023", "2024")),
    "date as a number": Form(ValueKind.INTEGER, samples=("20240105", "20230210", "20220311")),
}
"""The same for a number."""


def parts_between(delimiter: str) -> Form:
    """For a text that is split, and whose parts may be cast."""
    samples = (("10", "11", "12", "13"), ("02", "05", "09", "01"), ("07", "03", "04", "06"))
    return Form(ValueKind.TEXT, samples=tuple(map(delimiter.join, samples)))

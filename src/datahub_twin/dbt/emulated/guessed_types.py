"""The type that a column's name suggests, for one whose type nothing gives."""

import re

from sqlglot import exp

_BY_NAME = {
    "boolean": r"_?(is|has|was|can|should)_.*|(.*_)?(deleted|active|enabled|flag)",
    "timestamptz": r".*_(at|ts|utc)|(.*_)?(time|timestamp|datetime|synced|created|updated|modified)",
    "date": r"(.*_)?(date|dt)|date_.*|.*_on",
    "bigint": r"(.*_)?(id|count|quantity|qty|number|num|index|year|days|minutes|seconds|cents|rank)|(num|count)_.*",
    "double": r"(.*_)?(amount|price|cost|total|rate|revenue|balance|score|weight|fee|tax|discount|usd)|total_.*",
}


def guessed_type(column: str, dialect: str) -> str:
    """`TIMESTAMP` in BigQuery for `created_at`. Where the name suggests nothing, it is text."""
    kind = next((kind for kind, pattern in _BY_NAME.items() if re.fullmatch(pattern, column.lower())), "text")
    return exp.DataType.build(kind).sql(dialect)

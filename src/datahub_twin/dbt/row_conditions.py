"""What the well-known generic tests ask of each row, as SQL."""

from collections.abc import Mapping
from typing import Any

from sqlglot import exp

_BOUNDED = ("accepted_range", "expect_column_values_to_be_between")
_LISTED = ("accepted_values", "expect_column_values_to_be_in_set")


def condition_of(name: str, arguments: Mapping[str, Any]) -> str:
    """`status in ('a', 'b')` for `accepted_values`, and so on. It is empty for any other test."""
    column = arguments.get("column_name") or ""
    if name == "expression_is_true":
        return f"{column} {arguments.get('expression', '')}".strip()
    if name == "expect_column_pair_values_A_to_be_greater_than_B":
        return f"{arguments.get('column_A')} > {arguments.get('column_B')}"
    if name in ("not_null", "expect_column_values_to_not_be_null"):
        return f"{column} is not null"
    if name in _LISTED and isinstance(values := arguments.get("values") or arguments.get("value_set"), list):
        is_quoted = arguments.get("quote", True)
        return f"{column} in ({', '.join(_text(value) if is_quoted else str(value) for value in values)})"
    if name in _BOUNDED:
        bounds = ((">", arguments.get("min_value")), ("<", arguments.get("max_value")))
        equal = "=" if arguments.get("inclusive", True) and not arguments.get("strictly") else ""
        return " and ".join(f"{column} {sign}{equal} {bound}" for sign, bound in bounds if bound is not None)
    return ""


def _text(value: object) -> str:
    return exp.Literal.string(value).sql()

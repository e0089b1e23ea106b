"""Null in place of an error: BigQuery's `SAFE.` before any function, and names such as `safe_add` and `try_add`."""

import re
from dataclasses import replace

from datahub_twin.runners.emulated.translation.calls import Body, Call
from datahub_twin.runners.emulated.translation.values import Value, compose, struct

_REFUSED_WITHIN_TRY = re.compile(r"\b(error|random|uuid)\(")


def null_on_error(body: Body, call: Call) -> Value:
    """An error in an argument is still an error, so the arguments are computed outside DuckDB's `try`."""
    plain = body(call)
    variable = {place: value for place, value in call.read.items() if value and not value.is_constant}
    # One that the body leaves out must stay missing, for the caller to notice.
    used = {place: value for place, value in variable.items() if value.sql in plain.sql}
    tried = body(replace(call, read={place: replace(value, sql=f"_safe.a{place}") for place, value in used.items()}))
    if _REFUSED_WITHIN_TRY.search(tried.sql):
        return plain
    if not used:
        return compose("try({0})", tried, type=plain.type)
    row = struct((f"a{place}", value) for place, value in used.items())
    return compose("list_transform([{0}], lambda _safe: try({1}))[1]", row, tried, type=plain.type)


def honouring_safe(body: Body) -> Body:
    return lambda call: null_on_error(body, call) if call.safe else body(call)

"""What each warehouse does when a value has not the type that its place wants.

It converts the value, or it rejects the statement. Only what its documentation says is listed here. For anything else
the value is converted and the place is noted as uncertain.
"""

from collections.abc import Sequence
from itertools import permutations, product

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE, Dialect
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.results import Rejected
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.types import native_type
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    DOCUMENT,
    FLOAT,
    INSTANT,
    INTEGER,
    TEXT,
    TIMESTAMP,
    Kind,
    Value,
    compose,
    kind_of,
)

TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.TIME)
_SIMPLE = (Kind.NUMBER, Kind.BOOLEAN, *TIMES)
_FROM_TEXT, _TO_TEXT = set(product([Kind.TEXT], _SIMPLE)), set(product(_SIMPLE, [Kind.TEXT]))
_FROM_DOCUMENT = set(product([Kind.DOCUMENT], [Kind.TEXT, Kind.ARRAY, *_SIMPLE]))
_TO_DOCUMENT = set(product([Kind.NUMBER, Kind.BOOLEAN, Kind.ARRAY], [Kind.DOCUMENT]))
_CONVERTED = {
    SNOWFLAKE: _FROM_TEXT | _TO_TEXT | _FROM_DOCUMENT | _TO_DOCUMENT | {(Kind.NUMBER, Kind.BOOLEAN)},
    BIGQUERY: set(),
    DATABRICKS: _FROM_TEXT | _TO_TEXT | {(Kind.TEXT, Kind.BINARY), (Kind.BINARY, Kind.TEXT)},
    REDSHIFT: (_TO_TEXT - {(Kind.BOOLEAN, Kind.TEXT)}) | _FROM_DOCUMENT | {(Kind.NUMBER, Kind.BOOLEAN)},
}
_REJECTED = {
    SNOWFLAKE: set(product(TIMES, [Kind.NUMBER, Kind.BOOLEAN])) | set(product([Kind.BOOLEAN], TIMES)),
    # Most of BigQuery's functions of strings take bytes too.
    BIGQUERY: set(permutations(Kind, 2)) - {(Kind.BINARY, Kind.TEXT)},
    DATABRICKS: set(permutations([*_SIMPLE, Kind.ARRAY, Kind.STRUCT, Kind.MAP], 2))
    | set(product([Kind.TEXT], [Kind.ARRAY, Kind.STRUCT, Kind.MAP])),
    REDSHIFT: set(product(TIMES, [Kind.BOOLEAN])) | set(product([Kind.BOOLEAN], TIMES)),
}
# Of two kinds that meet, the one further on is converted to the one before it.
_PRECEDENCE = (Kind.TIMESTAMP, Kind.DATE, Kind.TIME, Kind.BOOLEAN, Kind.NUMBER, Kind.INTERVAL, Kind.BINARY)
_PRECEDENCE_OF_ALL = (*_PRECEDENCE, Kind.STRUCT, Kind.MAP, Kind.TEXT, Kind.DOCUMENT, Kind.ARRAY)
_WANTED = {"text": TEXT, "number": FLOAT, "integer": INTEGER, "boolean": BOOLEAN, "time": TIMESTAMP}
_WANTED |= {"document": DOCUMENT, "array": "JSON[]", "binary": "BLOB"}


def wanted(scope: Scope, value: Value, want: str, place: str) -> Value:
    """Return a value as a `text`, `number`, `integer`, `boolean`, `time`, `document`, `array`, `binary` or `any`."""
    if want == "any" or (want == "time" and value.kind in TIMES):
        return value
    to = _WANTED[want]
    if value.kind is kind_of(to) and not value.type_is_guessed:
        return cast(scope.dialect, value, to) if want == "integer" and not value.is_integer else value
    if want == "time" and scope.dialect is BIGQUERY:
        to = INSTANT
    is_known = _is_converted(scope, value, kind_of(to), place)
    if not is_known:
        note_uncertain(scope, place, [value])
    return cast(scope.dialect, value, to, safe=value.kind is Kind.DOCUMENT and scope.dialect is REDSHIFT)


def alike(scope: Scope, values: Sequence[Value], place: str, *, compared: bool = False) -> list[Value]:
    """Return values that must have one type, such as the results of a CASE, with types that DuckDB can unite."""
    dialect = scope.dialect
    typed = [value for value in values if value.kind is not Kind.NULL and not value.type_is_guessed]
    if not typed:
        return list(values)
    leader = min(typed, key=lambda value: (_PRECEDENCE_OF_ALL.index(value.kind), '"NULL"' in value.type))
    others = [value for value in typed if value.kind is not leader.kind]
    if dialect is BIGQUERY and _mixes_instants(typed):
        note_uncertain(scope, place, typed)
    has_text = any(value.kind is Kind.TEXT and not value.is_constant for value in others)
    if dialect is REDSHIFT and compared and has_text and leader.kind is Kind.NUMBER:
        return [cast(dialect, value, TEXT) for value in values]
    is_known = all(_is_converted(scope, value, leader.kind, place, typed) for value in others)
    # Snowflake's answer for a union depends on which branch comes first.
    if not is_known or (dialect is SNOWFLAKE and place == "UNION" and has_text):
        note_uncertain(scope, place, typed)
        return [cast(dialect, value, TEXT) for value in values]
    return [_following(dialect, value, leader, compared=compared) for value in values]


def require_assignable(scope: Scope, value: Value, to: str) -> None:
    """Raise if a column of a type cannot take a value."""
    if value.kind is kind_of(to):
        return
    pair = [value, Value("", to)]
    is_known = _is_converted(scope, value, kind_of(to), "assignment", pair)
    # Databricks has other rules for storing a text than for passing one, and a setting changes them.
    if not is_known or (scope.dialect is DATABRICKS and value.kind is Kind.TEXT):
        note_uncertain(scope, "assignment", pair)


def united_type(values: Sequence[Value]) -> str:
    """The type that values which are `alike` have together."""
    typed = [value for value in values if value.kind is not Kind.NULL] or values
    result = Value("", typed[0].type)
    for type in dict.fromkeys(value.type for value in typed[1:]):
        if type != result.type:
            result = compose("coalesce({0}, {1})", Value("", result.type), Value("", type))
    return result.type


def note_uncertain(scope: Scope, place: str, values: Sequence[Value]) -> None:
    scope.context.uncertain.add(described(scope, place, values))


def described(scope: Scope, place: str, values: Sequence[Value]) -> str:
    """Such as `COALESCE(STRING, INT64)`."""
    types = dict.fromkeys(native_type(scope.dialect, value.type) for value in values)
    return f"{place}({', '.join(types)})"


def _is_converted(scope: Scope, value: Value, to: Kind, place: str, beside: Sequence[Value] = ()) -> bool:
    """Whether the warehouse is known to convert a value. It raises if it is known not to."""
    if value.kind is Kind.NULL or value.type_is_guessed or {value.kind, to} == {Kind.DATE, Kind.TIMESTAMP}:
        return True
    if value.kind is Kind.TEXT and value.is_constant and (to in TIMES or scope.dialect is not BIGQUERY):
        return True
    if (value.kind, to) in _REJECTED[scope.dialect]:
        raise Rejected(f"{scope.dialect.title} has no {described(scope, place, beside or [value])}", "42883")
    return (value.kind, to) in _CONVERTED[scope.dialect]


def _following(dialect: Dialect, value: Value, leader: Value, *, compared: bool) -> Value:
    if value.kind is Kind.NULL:
        return value
    if value.kind is leader.kind and not value.type_is_guessed:
        has_fields = "STRUCT(" in leader.type and "STRUCT(" in value.type
        return cast(dialect, value, leader.type) if has_fields else value
    to = leader.type
    if leader.kind is Kind.NUMBER and not (value.constant or "").isdigit():
        to = {SNOWFLAKE: "DECIMAL(38,5)", DATABRICKS: INTEGER if leader.is_integer else FLOAT}.get(dialect, FLOAT)
    elif leader.is_integer:
        to = INTEGER
    # A document that holds another type is unequal, which is no error.
    return cast(dialect, value, to, safe=compared and value.kind is Kind.DOCUMENT)


def _mixes_instants(values: Sequence[Value]) -> bool:
    types = {value.type for value in values if value.kind in (Kind.DATE, Kind.TIMESTAMP)}
    return INSTANT in types and len(types) > 1

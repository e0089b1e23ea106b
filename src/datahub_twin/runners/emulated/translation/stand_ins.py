"""Made-up values for functions that DuckDB lacks. Each depends on all of its arguments, and on nothing else."""

from collections.abc import Sequence

from datahub_twin.runners.emulated.translation.values import (
    INTEGER,
    Kind,
    Value,
    compose,
    kind_of,
    parts_of,
    slots,
    struct,
    text,
)

_FROM_A_NUMBER = {
    Kind.BOOLEAN: "{0} % 2 = 0",
    Kind.DATE: "date '2020-01-01' + cast({0} % 2000 as integer)",
    Kind.TIMESTAMP: "timestamp '2020-01-01' + to_minutes({0})",
    Kind.TIME: "time '00:00' + to_seconds({0})",
    Kind.INTERVAL: "to_seconds({0})",
    Kind.BINARY: "encode(cast({0} as varchar))",
    Kind.DOCUMENT: "to_json({0})",
}


def digest(function: str, arguments: Sequence[Value]) -> Value:
    """A number below a million. It is null only if every argument is."""
    values = [text(function), *arguments]
    template = f"cast(hash({slots(len(values))}) % 999983 as bigint)"
    if present := [f"{{{i}}} is not null" for i, value in enumerate(values) if value.constant is None]:
        template = f"case when {' or '.join(present)} then {template} end"
    return compose(template, *values, type=INTEGER)


def made_up(type: str, seed: Value) -> Value:
    """A value of a type, from a `digest` or its text."""
    seed, kind = compose("cast({0} as bigint)", seed, type=INTEGER), kind_of(type)
    if kind is Kind.STRUCT:
        return struct((field, made_up(part, seed)) for field, part in parts_of(type))
    if kind is Kind.ARRAY:
        return compose("[{0}]", made_up(parts_of(type)[0][1], seed), type=type)
    if kind is Kind.MAP:
        return compose("map([coalesce({0}, {2})], [{1}])", *_entry(type, seed), type=type)
    return compose(f"try_cast({_FROM_A_NUMBER.get(kind, '{0}')} as {type})", seed, type=type)


def _entry(type: str, seed: Value) -> tuple[Value, Value, Value]:
    """A map's key and value, and the key to use where the seed is null."""
    (_, key), (_, item) = parts_of(type)
    return made_up(key, seed), made_up(item, seed), made_up(key, text("0"))

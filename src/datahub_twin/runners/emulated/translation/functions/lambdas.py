"""The functions that take a lambda."""

from dataclasses import replace

from datahub_twin.runners.emulated.dialects import SNOWFLAKE
from datahub_twin.runners.emulated.translation.calls import Call, Functions, Parameter
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import wanted
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    DOCUMENT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    element_of,
    parts_of,
    struct,
)

FUNCTIONS = Functions()
_code = FUNCTIONS.code


def _each(function: str, array: Value, names: list[str], body: Value, type: str) -> Value:
    return compose(f"{function}({{0}}, lambda {', '.join(names)}: {{1}})", array, body, type=type)


def _from_zero(place: Value) -> Value:
    return Value(f"cast({place.sql} - 1 as integer)", "INTEGER")


@_code("snowflake databricks", "transform")
def _transform(call: Call) -> Value:
    array = call.value(0, "array")
    names, body = call.body(1, element_of(array), _from_zero)
    body = cast(SNOWFLAKE, body, DOCUMENT) if call.dialect is SNOWFLAKE else body
    return _each("list_transform", array, names, body, f"{body.type}[]")


@_code("snowflake databricks", "filter")
def _filter(call: Call) -> Value:
    array = call.value(0, "array")
    names, body = call.body(1, element_of(array), _from_zero)
    return _each("list_filter", array, names, wanted(call.scope, body, "boolean", "FILTER"), array.type)


@_code("databricks", "exists forall")
def _quantified(call: Call) -> Value:
    array = call.value(0, "array")
    names, body = call.body(1, element_of(array))
    results = _each("list_transform", array, names, wanted(call.scope, body, "boolean", "EXISTS"), "BOOLEAN[]")
    decisive = "true" if call.name == "exists" else "false"
    template = f"case when list_contains({{0}}, {decisive}) then {decisive}"
    template += f" when list_count({{0}}) = len({{0}}) then not {decisive} end"
    return compose(template, results, type=BOOLEAN)


@_code("snowflake databricks", "aggregate reduce")
def _reduce(call: Call) -> Value:
    """DuckDB's `list_reduce` wants the total and the elements in one type, so each is put into a struct of both."""
    array, start = call.value(0, "array"), call.value(1)
    element = element_of(array)
    for _ in range(2):
        names, body = call.body(2, _field("total", start.type), _field("item", element))
        start = cast(call.dialect, start, body.type)
    if len(names) != 2:
        raise NoEquivalent
    no_total, no_item = (Value(f"cast(null as {type})", type) for type in (start.type, element))
    rows = compose("list_transform({0}, lambda e: {1})", array, _pair(no_total, Value("e", element)))
    step, first = _pair(cast(call.dialect, body, start.type), no_item), _pair(start, no_item)
    template = f"struct_extract(list_reduce({{0}}, lambda {', '.join(names)}: {{1}}, {{2}}), 'total')"
    result = compose(template, rows, step, first, type=start.type)
    if len(call) < 4:
        return result
    names, finish = call.body(3, result.type)
    return compose(f"list_transform([{{0}}], lambda {names[0]}: {{1}})[1]", result, finish, type=finish.type)


@_code("databricks", "zip_with")
def _zip_with(call: Call) -> Value:
    left, right = call.value(0, "array"), call.value(1, "array")
    _, body = call.body(2, _part(call, "[1]", element_of(left)), _part(call, "[2]", element_of(right)))
    pairs = compose("case when {0} is not null and {1} is not null then list_zip({0}, {1}) end", left, right, type="")
    return _each("list_transform", pairs, [_row(call)], body, f"{body.type}[]")


@_code("databricks", "transform_keys transform_values map_filter")
def _of_map(call: Call) -> Value:
    given = call.value(0)
    if given.kind is not Kind.MAP:
        raise NoEquivalent
    key, item = (Value(f"{_row(call)}.{part}", type) for part, type in parts_of(given.type))
    _, body = call.body(1, lambda _: key, lambda _: item)
    entries = compose("map_entries({0})", given)
    if call.name == "map_filter":
        return compose("map_from_entries({0})", _each("list_filter", entries, [_row(call)], body, entries.type))
    entry = struct([("k", body), ("v", item)] if call.name == "transform_keys" else [("k", key), ("v", body)])
    return compose("map_from_entries({0})", _each("list_transform", entries, [_row(call)], entry, f"{entry.type}[]"))


def _row(call: Call) -> str:
    return f"_row{len(call.scope.variables)}"


def _part(call: Call, step: str, type: str) -> Parameter:
    return lambda _: Value(_row(call) + step, type)


def _field(name: str, type: str) -> Parameter:
    return lambda row: replace(row, sql=f"{row.sql}.{name}", type=type)


def _pair(total: Value, item: Value) -> Value:
    return struct([("total", total), ("item", item)])

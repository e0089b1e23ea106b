"""Functions of arrays, maps and structs. Snowflake's and Redshift's arrays hold documents."""

from datahub_twin.runners.emulated.dialects import DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation import paths
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import alike
from datahub_twin.runners.emulated.translation.functions.arguments import require_at_least
from datahub_twin.runners.emulated.translation.functions.documents import array_of
from datahub_twin.runners.emulated.translation.operators import concatenated
from datahub_twin.runners.emulated.translation.values import (
    DOCUMENT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    element_of,
    number,
    slots,
    struct,
    text,
)

FUNCTIONS = Functions()
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_FIRST_OF_EACH = "list_filter({0}, lambda e, i: list_position({0}, e) = i)"
_sql("bigquery", "array_length", "array", "len({0})")
_sql("bigquery snowflake", "array_reverse", "array", "list_reverse({0})")
_sql("bigquery", "array_first", "array", "{0}[1]")
_sql("bigquery", "array_last", "array", "{0}[-1]")
_sql("bigquery", "generate_array", "integer integer integer=1", "generate_series({0}, {1}, {2})")
_sql("snowflake", "array_generate_range", "integer integer integer=1", "cast(range({0}, {1}, {2}) as json[])")
_sql("snowflake databricks", "array_distinct", "array", _FIRST_OF_EACH)
_sql("snowflake databricks", "array_compact", "array", "list_filter({0}, lambda e: e is not null)")
_sql("snowflake databricks", "arrays_overlap", "array array", "list_has_any({0}, {1})")
_sql("databricks", "array_max", "array", "list_max({0})")
_sql("databricks", "array_min", "array", "list_min({0})")
_sql("databricks", "flatten", "array", "flatten({0})")
_sql("snowflake", "array_flatten", "array", "flatten(list_transform({0}, lambda e: cast(e as json[])))")
_sql("snowflake", "array_slice", "array integer integer", "{0}[{1} + cast({1} >= 0 as int):{2} - cast({2} < 0 as int)]")
_sql("databricks", "slice", "array integer integer", "{0}[{1}:][:{2}]")
_sql("redshift", "subarray", "array integer integer", "{0}[{1} + 1:][:{2}]")
_sql("databricks", "array_repeat", "any integer", "list_transform(range({1}), lambda e: {0})")
_sql("databricks", "map_keys map_values map_entries", "any", "{name}({0})")
_sql("databricks", "map_from_entries", "array", "map_from_entries({0})")
_sql("databricks", "map_from_arrays", "array array", "map({0}, {1})")
_sql("databricks", "map_concat", "any any", "map_concat({0}, {1})")
_sql("databricks", "map_contains_key", "any any", "map_contains({0}, {1})")
_sql(
    "databricks",
    "str_to_map",
    "text text=',' text=':'",
    "map_from_entries([(regexp_split_to_array(e, {2})[1], regexp_split_to_array(e, {2})[2])"
    " for e in regexp_split_to_array({0}, {1})])",
)
# Snowflake matches an element as often as the other array has it. Databricks keeps each once. Both match nulls.
_TIMES_SO_FAR = "len(list_filter({0}[:i], lambda x: x is not distinct from e))"
_TIMES_IN_OTHER = "len(list_filter({1}, lambda x: x is not distinct from e))"
for _dialect, _name, _test in (
    ("snowflake", "array_intersection", f"{_TIMES_SO_FAR} <= {_TIMES_IN_OTHER}"),
    ("snowflake", "array_except", f"{_TIMES_SO_FAR} > {_TIMES_IN_OTHER}"),
    ("databricks", "array_intersect", f"{_TIMES_SO_FAR} = 1 and {_TIMES_IN_OTHER} > 0"),
    ("databricks", "array_except", f"{_TIMES_SO_FAR} = 1 and {_TIMES_IN_OTHER} = 0"),
):
    _kept = f"list_filter({{0}}, lambda e, i: {_test})"
    _sql(_dialect, _name, "array array", f"case when {{1}} is not null then {_kept} end")


def _with_element(call: Call, array_at: int, element_at: int) -> tuple[Value, Value]:
    array, element = call.value(array_at, "array"), call.value(element_at)
    if element_of(array) == DOCUMENT:
        return array, cast(call.dialect, element, DOCUMENT)
    return array, alike(call.scope, [Value("e", element_of(array)), element], call.name.upper())[1]


@_code("snowflake", "array_construct array_construct_compact")
@_code("redshift", "array")
def _construct(call: Call) -> Value:
    array = array_of(call.scope, call.values())
    return compose("list_filter({0}, lambda e: e is not null)", array) if call.name.endswith("compact") else array


@_code("snowflake", "to_array")
def _to_array(call: Call) -> Value:
    return cast(SNOWFLAKE, call.value(0), "JSON[]")


@_code("snowflake databricks redshift", "array_size size cardinality get_array_length")
def _size(call: Call) -> Value:
    value = call.value(0)
    if value.kind is Kind.DOCUMENT:
        return compose("case when json_type({0}) = 'ARRAY' then json_array_length({0}) end", value)
    size = compose("cardinality({0})", value) if value.kind is Kind.MAP else compose("len({0})", call.value(0, "array"))
    return cast(call.dialect, size, "INTEGER")


@_code("snowflake databricks", "array_contains array_position")
def _search(call: Call) -> Value:
    array, element = _with_element(call, 1, 0) if call.dialect is SNOWFLAKE else _with_element(call, 0, 1)
    if call.name == "array_contains":
        template = "list_contains({0}, {1})"
        if call.dialect is DATABRICKS:
            template = f"{template} or case when list_count({{0}}) = len({{0}}) then false end"
    elif call.dialect is SNOWFLAKE:
        template = "list_position({0}, {1}) - 1"
    else:
        template = "case when {0} is not null and {1} is not null then coalesce(list_position({0}, {1}), 0) end"
    return compose(template, array, element)


@_code("snowflake databricks", "array_append array_prepend array_remove")
def _edit(call: Call) -> Value:
    template = {
        "array_append": "case when {0} is not null then list_append({0}, {1}) end",
        "array_prepend": "case when {0} is not null then list_prepend({1}, {0}) end",
        "array_remove": "case when {1} is not null then list_filter({0}, lambda e: e is distinct from {1}) end",
    }[call.name]
    return compose(template, *_with_element(call, 0, 1))


@_code(EVERY, "array_cat array_concat array_union")
def _concatenate(call: Call) -> Value:
    require_at_least(call, 1)
    result = concatenated(call.scope, call.values("array"), call.name.upper())
    return compose(_FIRST_OF_EACH, result) if call.name == "array_union" else result


@_code(EVERY, "array_to_string array_join")
def _join(call: Call) -> Value:
    """A null element is left out, unless a text is given for it. Snowflake writes it as an empty text."""
    texts = cast(call.dialect, call.value(0, "array"), "VARCHAR[]")
    if len(call) > 2 or call.dialect in (SNOWFLAKE, REDSHIFT):
        texts = compose("list_transform({0}, lambda e: coalesce(e, {1}))", texts, call.optional(2, "text", text("")))
    template = "case when {0} is not null then coalesce(array_to_string({0}, {1}), '') end"
    return compose(template, texts, call.value(1, "text"))


@_code("snowflake databricks", "sort_array array_sort")
def _sort(call: Call) -> Value:
    if any(node.key == "lambda" for node in call.nodes):
        raise NoEquivalent
    is_ascending = call.constant(1, "true") == "true"
    nulls_first = (
        is_ascending if call.name == "sort_array" else call.constant(2, str(not is_ascending).lower()) == "true"
    )
    order = f"'{'asc' if is_ascending else 'desc'}', 'nulls {'first' if nulls_first else 'last'}'"
    array = call.value(0, "array")
    if element_of(array) != DOCUMENT:
        return compose(f"list_sort({{0}}, {order})", array)
    keys = "list_transform({0}, lambda e: case when e is not null then (try_cast(e as double), e ->> '$') end)"
    return compose(f"list_select({{0}}, list_grade_up({keys}, {order}))", array)


@_code("databricks", "element_at try_element_at get")
def _element_at(call: Call) -> Value:
    if call.value(0).kind is Kind.MAP or call.name == "get":
        return paths.subscript(call.scope, call.value(0), call.value(1), safe=True)
    array = call.value(0, "array")
    place = compose("case when {1} < 0 then len({0}) + {1} + 1 else {1} end", array, call.value(1, "integer"))
    return paths.element(array, place, safe=call.safe)


@_code("databricks", "sequence")
def _sequence(call: Call) -> Value:
    start, end = alike(call.scope, [call.value(0), call.value(1)], "SEQUENCE")
    unit = number(1) if start.kind is Kind.NUMBER else compose("to_days(1)")
    step = call.optional(2, "any", compose("case when {0} <= {1} then {2} else -{2} end", start, end, unit))
    return compose(f"cast(generate_series({{0}}, {{1}}, {{2}}) as {start.type}[])", start, end, step)


@_code("databricks", "named_struct")
def _named_struct(call: Call) -> Value:
    return struct((call.constant(place), call.value(place + 1)) for place in range(0, len(call), 2))


@_code("databricks", "map")
def _map(call: Call) -> Value:
    keys, items = (alike(call.scope, call.values()[first::2], "MAP") for first in (0, 1))
    return compose(f"map([{slots(len(keys))}], [{slots(len(items), start=len(keys))}])", *keys, *items)


@_code("databricks", "arrays_zip")
def _zip(call: Call) -> Value:
    arrays = call.values("array")
    names = [node.name if node.key == "column" else str(place) for place, node in enumerate(call.nodes)]
    row = struct((name, Value(f"e[{i + 1}]", element_of(arrays[i]))) for i, name in enumerate(names))
    present = slots(len(arrays), " is not null and ", 1)
    rows = f"list_transform(list_zip({slots(len(arrays), start=1)}), lambda e: {{0}})"
    return compose(f"case when {present} is not null then {rows} end", row, *arrays)

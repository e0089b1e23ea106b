"""VARIANT, OBJECT, SUPER and JSON, all of which DuckDB holds as JSON."""

import re
from collections.abc import Sequence

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation import paths
from datahub_twin.runners.emulated.translation.calls import Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.types import duckdb_type
from datahub_twin.runners.emulated.translation.values import (
    BOOLEAN,
    DOCUMENT,
    FLOAT,
    INTEGER,
    TEXT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    number,
    slots,
    text,
)

FUNCTIONS = Functions()
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_NUMBERS = "'BIGINT', 'UBIGINT', 'DOUBLE'"
_TESTS = {"null_value": "'NULL'", "array": "'ARRAY'", "object": "'OBJECT'", "boolean": "'BOOLEAN'"}
_TESTS |= {"varchar": "'VARCHAR'", "char": "'VARCHAR'", "integer": "'BIGINT', 'UBIGINT'"}
_TESTS |= dict.fromkeys(("double", "real", "decimal", "number"), _NUMBERS)
for _name, _types in _TESTS.items():
    _sql("snowflake redshift", f"is_{_name}", "document", f"json_type({{0}}) in ({_types})")
_sql("snowflake", "strip_null_value", "document", "case when json_type({0}) <> 'NULL' then {0} end")
_sql("snowflake", "object_keys", "document", "cast(to_json(list_sort(json_keys({0}))) as json[])")
_sql("snowflake", "check_json", "text", "case when not json_valid({0}) then 'invalid JSON' end")
_sql("redshift", "is_valid_json can_json_parse", "text", "json_valid({0})")
_sql("redshift", "is_valid_json_array", "text", "json_valid({0}) and starts_with(ltrim({0}), '[')")
_sql("databricks", "json_object_keys", "text", "case when json_valid({0}) then json_keys({0}) end")
_sql("bigquery", "json_keys", "document", "list_sort(json_keys({0}))")

_VARIANT_TYPES = {"NULL": "NULL_VALUE", "BIGINT": "INTEGER", "UBIGINT": "INTEGER", "DOUBLE": "DECIMAL"}
_JSON_TYPES = {"VARCHAR": "string", **dict.fromkeys(("BIGINT", "UBIGINT", "DOUBLE"), "number")}
_SCALARS = {"string": TEXT, "int64": INTEGER, "float64": FLOAT, "bool": BOOLEAN}
_SCALARS |= {"varchar": TEXT, "char": TEXT, "integer": INTEGER, "boolean": BOOLEAN, "array": "JSON[]"}
_SCALARS |= {"object": DOCUMENT, **dict.fromkeys(("double", "real", "decimal", "number"), FLOAT)}
_STEP = re.compile(r"""\[(\d+)\]|\[?(?:"([^"]*)"|'([^']*)')\]?|([^.:\[\]"'*]+)|[.:]""")
_ENTRIES = "map_entries(cast({0} as map(varchar, json)))"


def parsed(value: Value, *, safe: bool) -> Value:
    template = "case when json_valid({0}) then json({0}) end" if safe else "json({0})"
    return compose(template, value, type=DOCUMENT)


def path_steps(path: str) -> list[Value]:
    """The keys and indexes of a path such as `$.a[0]."b c"`."""
    path = path.removeprefix("$")
    if _STEP.sub("", path):
        raise NoEquivalent
    found = (match for match in _STEP.finditer(path) if match.lastindex)
    return [number(match[1]) if match[1] else text(match[match.lastindex or 0]) for match in found]


def array_of(scope: Scope, values: Sequence[Value]) -> Value:
    documents = [cast(scope.dialect, value, DOCUMENT) for value in values]
    return compose(f"cast([{slots(len(values))}] as json[])", *documents, type="JSON[]")


def object_of(scope: Scope, pairs: Sequence[tuple[Value, Value]], *, keep_nulls: bool) -> Value:
    parts = [part for key, value in pairs for part in (key, cast(scope.dialect, value, DOCUMENT))]
    entries = ", ".join(f"struct_pack(key := {{{i}}}, value := {{{i + 1}}})" for i in range(0, len(parts), 2))
    listed = compose(f"cast([{entries}] as struct(key varchar, value json)[])", *parts)
    return _object(listed, "e.key is not null" + ("" if keep_nulls else " and e.value is not null"))


def _object(entries: Value, kept: str, *others: Value) -> Value:
    """An object of the entries that are `kept`, with its keys in order, as Snowflake writes them."""
    template = f"to_json(map_from_entries(list_sort(list_filter({{0}}, lambda e: {kept}))))"
    return compose(template, entries, *others, type=DOCUMENT)


def _document(call: Call) -> Value:
    """The first argument, which may be a text of JSON."""
    return parsed(call.value(0), safe=True) if call.value(0).kind is Kind.TEXT else call.value(0, "document")


def _parsed_unless_blank(call: Call, *, safe: bool = False) -> Value:
    """The first argument, a text of JSON, or null if that is blank."""
    return parsed(compose("nullif(trim({0}), '')", call.value(0, "text")), safe=safe)


def _at_path(call: Call, document: Value) -> Value:
    if len(call) > 1 and call.value(1).constant is None:
        return compose("{0} -> ('$.' || ltrim({1}, '$.'))", document, call.value(1, "text"), type=DOCUMENT)
    return paths.within(document, path_steps(call.constant(1, "$")))


@_code("snowflake databricks", "parse_json try_parse_json")
@_code("bigquery", "parse_json")
@_code("redshift", "json_parse")
def _parse(call: Call) -> Value:
    if len(call) > 1:
        call.word(1)
    if call.dialect is SNOWFLAKE:
        return _parsed_unless_blank(call, safe=call.safe)
    return parsed(call.value(0, "text"), safe=call.safe)


@_code("snowflake", "to_variant to_object")
@_code("bigquery", "to_json")
def _to_document(call: Call) -> Value:
    return cast(call.dialect, call.value(0), DOCUMENT)


@_code("snowflake databricks", "to_json")
@_code("bigquery", "to_json_string")
@_code("redshift", "json_serialize")
def _to_text(call: Call) -> Value:
    call.constant(1, "")
    result = compose("cast(json({0}) as varchar)", cast(call.dialect, call.value(0), DOCUMENT))
    return compose("coalesce({0}, 'null')", result) if call.dialect is BIGQUERY else result


@_code("snowflake", "object_construct object_construct_keep_null")
@_code("bigquery", "json_object")
@_code("redshift", "object")
def _construct(call: Call) -> Value:
    if len(call) == 1 and call.nodes[0].is_star:
        pairs = [(text(name), value) for name, value in call.scope.context.starred(call.word(0), call.scope)]
    else:
        pairs = [(call.value(place, "text"), call.value(place + 1)) for place in range(0, len(call), 2)]
    return object_of(call.scope, pairs, keep_nulls=call.name != "object_construct")


@_code("snowflake", "object_insert")
def _insert(call: Call) -> Value:
    call.constant(3, "")
    key, value = call.value(1, "text"), cast(SNOWFLAKE, call.value(2), DOCUMENT)
    template = f"list_filter({_ENTRIES}, lambda e: e.key is distinct from {{1}})"
    template += " || [struct_pack(key := {1}, value := {2})]"
    entries = compose(template, call.value(0, "document"), key, value)
    return _object(entries, "e.key is not null and (e.key <> {1} or e.value is not null)", key)


@_code("snowflake", "object_delete object_pick")
def _some_keys(call: Call) -> Value:
    keys = call.values("text", start=1)
    kept = f"e.key {'not in' if call.name == 'object_delete' else 'in'} ({slots(len(keys), start=1)})"
    return _object(compose(_ENTRIES, call.value(0, "document")), kept, *keys)


@_code("snowflake", "get")
def _get(call: Call) -> Value:
    return paths.subscript(call.scope, call.value(0), call.value(1))


@_code("snowflake", "get_path")
def _get_path(call: Call) -> Value:
    return _at_path(call, call.value(0, "document"))


@_code("snowflake", "json_extract_path_text")
@_code("databricks", "get_json_object")
def _text_at_path(call: Call) -> Value:
    is_strict = call.dialect is SNOWFLAKE and call.value(0).kind is Kind.TEXT
    return cast(call.dialect, _at_path(call, _parsed_unless_blank(call) if is_strict else _document(call)), TEXT)


@_code("redshift", "json_extract_path_text json_extract_array_element_text json_array_length")
def _text_at_keys(call: Call) -> Value:
    steps = call.values(start=1)
    is_lenient = bool(steps) and steps[-1].kind is Kind.BOOLEAN and steps.pop().constant == "true"
    document = _parsed_unless_blank(call, safe=is_lenient)
    if call.name == "json_array_length":
        return compose("json_array_length({0})", document)
    return cast(REDSHIFT, paths.within(document, steps), TEXT)


@_code("bigquery", "json_extract json_query json_extract_scalar json_value")
@_code("bigquery", "json_extract_array json_query_array json_extract_string_array json_value_array")
def _query(call: Call) -> Value:
    """On a string, the functions that give JSON give strings."""
    found, on_text = _at_path(call, _document(call)), call.value(0).kind is Kind.TEXT
    if call.name in ("json_extract_scalar", "json_value"):
        return compose("case when json_type({0}) not in ('OBJECT', 'ARRAY') then {0} ->> '$' end", found, type=TEXT)
    if not call.name.endswith("array"):
        return compose("nullif(cast({0} as varchar), 'null')", found) if on_text else found
    items = compose("case when json_type({0}) = 'ARRAY' then json_extract({0}, '$[*]') end", found)
    if call.name in ("json_extract_string_array", "json_value_array"):
        return cast(BIGQUERY, items, "VARCHAR[]")
    return compose("list_transform({0}, lambda e: cast(e as varchar))", items) if on_text else items


@_code("bigquery", "string int64 float64 bool lax_string lax_int64 lax_float64 lax_bool")
def _scalar(call: Call) -> Value:
    value = call.value(0) if call.name == "string" else call.value(0, "document")
    return cast(BIGQUERY, value, _SCALARS[call.name.removeprefix("lax_")], safe=call.safe or "lax" in call.name)


@_code("snowflake", " ".join(f"as_{name}" for name in _TESTS if name in _SCALARS))
def _as_type(call: Call) -> Value:
    name = call.name.removeprefix("as_")
    value = compose(f"case when json_type({{0}}) in ({_TESTS[name]}) then {{0}} end", call.value(0, "document"))
    return cast(SNOWFLAKE, value, _SCALARS[name])


@_code("snowflake", "typeof")
@_code("bigquery redshift", "json_type json_typeof")
def _type_name(call: Call) -> Value:
    names = _VARIANT_TYPES if call.dialect is SNOWFLAKE else _JSON_TYPES
    whens = " ".join(f"when '{old}' then '{new}'" for old, new in names.items())
    others = "json_type({0})" if call.dialect is SNOWFLAKE else "lower(json_type({0}))"
    return compose(f"case json_type({{0}}) {whens} else {others} end", cast(call.dialect, call.value(0), DOCUMENT))


@_code("databricks", "from_json")
def _from_json(call: Call) -> Value:
    schema = call.constant(1).strip()
    is_type = re.match(r"(struct|array|map)\s*<", schema, re.IGNORECASE)
    to = duckdb_type(DATABRICKS, schema if is_type else f"struct<{schema}>")
    if len(call) > 2:
        call.word(2)
    document = parsed(call.value(0, "text"), safe=True)
    return compose("json_transform({0}, {1})", document, text(_structure(to)))


def _structure(type: str) -> str:
    """A type as `json_transform` takes it."""
    return '"' + type.replace("\\", "\\\\").replace('"', '\\"') + '"'


@_code("databricks", "variant_get try_variant_get")
def _variant_get(call: Call) -> Value:
    to = duckdb_type(DATABRICKS, call.constant(2, "variant"))
    return cast(DATABRICKS, _at_path(call, call.value(0, "document")), to, safe=call.safe)

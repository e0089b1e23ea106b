"""Functions that give rows: UNNEST, FLATTEN, explode, GENERATOR and their kin."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, SNOWFLAKE
from datahub_twin.runners.emulated.translation import paths
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import alike, united_type, wanted
from datahub_twin.runners.emulated.translation.functions.documents import path_steps
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Query, Scope, selecting
from datahub_twin.runners.emulated.translation.values import (
    DOCUMENT,
    INTEGER,
    NULL,
    TEXT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    element_of,
    slots,
    struct,
)

_Arguments = dict[str, Value]
_Rows = Callable[[str, _Arguments, Scope], Query]
_MEMBERS = "case when json_type({0}) = 'OBJECT' then map_entries(cast({0} as map(varchar, json))) end"
_ELEMENTS = "case when json_type({0}) = 'ARRAY' then cast({0} as json[]) end"


def is_table_function(node: exp.Expr, scope: Scope) -> bool:
    return isinstance(node, exp.Anonymous) and (scope.dialect.name, node.name.lower()) in TABLE_FUNCTIONS


def generated_rows(node: exp.Expr, scope: Scope, *, outer: bool = False) -> Query:
    """With `outer`, an empty array gives one row of nulls."""
    name = (
        node.sql_name() if isinstance(node, exp.Func) and not isinstance(node, exp.Anonymous) else node.name
    ).lower()
    if not is_table_function(node, scope):
        raise Untranslatable(f"the table function {name.upper()}")
    parameters, rows = TABLE_FUNCTIONS[scope.dialect.name, name]
    arguments = {}
    for place, argument in enumerate(node.expressions):
        if isinstance(argument, exp.Kwarg):
            arguments[argument.this.name.lower()] = scope.value(argument.expression)
        else:
            arguments[parameters[place] if place < len(parameters) else str(place)] = scope.value(argument)
    try:
        query = rows(f"{name}_outer" if outer else name, arguments, scope)
    except (KeyError, NoEquivalent):
        query = None
    if query is None or any(not value.is_constant and value.sql not in query.sql for value in arguments.values()):
        raise Untranslatable(f"{name.upper()} with such arguments")
    return query


def elements(scope: Scope, array: Value, *, outer: bool = False) -> Query:
    """Each element, and its place from 0."""
    if array.kind is Kind.DOCUMENT and scope.dialect is not BIGQUERY:
        array = compose(_ELEMENTS, array)
    array = wanted(scope, array, "array", "UNNEST")
    places = compose("range(len({0}))", array, type="BIGINT[]")
    if outer:
        template = "case when len({0}) > 0 then {0} else [null] end"
        array, places = compose(template, array, type=array.type), compose(template, places, type=places.type)
    value = compose("unnest({0})", array, type=element_of(array))
    return selecting([Column("value", value), Column("place", compose("unnest({0})", places, type=INTEGER))])


def members(scope: Scope, document: Value) -> Query:
    """Each value of an object, and its key."""
    rows = elements(scope, compose(_MEMBERS, wanted(scope, document, "document", "UNPIVOT")))
    key, value = paths.fields(scope, _read(rows)[0])
    return _over(rows, [value, key])


def _read(rows: Query) -> list[Value]:
    return [output.read_from("element").value for output in rows.outputs]


def _over(rows: Query, columns: Sequence[Column]) -> Query:
    return selecting(columns, f"from ({rows.sql}) as element")


def _flatten(_: str, arguments: _Arguments, scope: Scope) -> Query:
    options = {"path": "", "outer": "false", "recursive": "false", "mode": "both"}
    options |= {key: value.constant or "?" for key, value in arguments.items() if key != "input"}
    if "?" in options.values():
        raise NoEquivalent
    whole = wanted(scope, arguments["input"], "document", "FLATTEN")
    this = paths.within(whole, path_steps(options["path"]))
    seq = compose("cast(hash({0}) >> 1 as bigint)", whole)
    if options["recursive"] == "true":
        return _flatten_deeply(this, seq, options)
    entry = "struct_pack(key := {0}, index := {1}, value := {2})"
    of_array = entry.format("cast(null as varchar)", "i - 1", "e")
    of_object = entry.format("e.key", "cast(null as bigint)", "e.value")
    lists = {
        "array": [f"list_transform({_ELEMENTS}, lambda e, i: {of_array})"],
        "object": [f"list_transform({_MEMBERS}, lambda e: {of_object})"],
    }
    lists["both"] = [*lists["array"], *lists["object"]]
    entries = compose(f"coalesce({', '.join(lists[options['mode'].lower()])})", this)
    rows = elements(scope, entries, outer=options["outer"] == "true")
    key, index, value = (column.value for column in paths.fields(scope, _read(rows)[0]))
    columns = {
        # Snowflake promises no more of SEQ than that the rows of one input share it.
        "SEQ": seq,
        "KEY": key,
        "PATH": compose("coalesce({0}, '[' || {1} || ']')", key, index),
        "INDEX": index,
        "VALUE": value,
        "THIS": cast(SNOWFLAKE, this, DOCUMENT),
    }
    return _over(rows, [Column(*pair) for pair in columns.items()])


def _flatten_deeply(document: Value, seq: Value, options: dict[str, str]) -> Query:
    if options["outer"] != "false" or options["mode"].lower() != "both":
        raise Untranslatable("FLATTEN with RECURSIVE, and OUTER or MODE")
    is_element = "ends_with(part.fullkey, ']')"
    columns = {
        "SEQ": seq,
        "KEY": Value(f"(case when not {is_element} then part.key end)", TEXT),
        "PATH": Value("ltrim(part.fullkey[2:], '.')", TEXT),
        "INDEX": Value(f"(case when {is_element} then cast(part.key as bigint) end)", INTEGER),
        "VALUE": Value("part.value", DOCUMENT),
        "THIS": compose("{0} -> part.path", document, type=DOCUMENT),
    }
    rest = f"from json_tree({document.sql}) as part where part.parent is not null"
    return selecting([Column(*pair) for pair in columns.items()], rest)


def _split(name: str, arguments: _Arguments, scope: Scope) -> Query:
    whole = wanted(scope, arguments["string"], "text", name.upper())
    between = wanted(scope, arguments.get("delimiter", Value("' '", TEXT, " ")), "text", name.upper())
    template = "string_split({0}, {1})"
    if name.startswith("strtok"):
        template = "regexp_extract_all({0}, '[^' || regexp_escape({1}) || ']+')"
    rows = elements(scope, compose(template, whole, between))
    value, place = _read(rows)
    seq = compose("cast(hash({0}) >> 1 as bigint)", whole)
    return _over(rows, [Column("SEQ", seq), Column("INDEX", compose("{0} + 1", place)), Column("VALUE", value)])


def _generator(_: str, arguments: _Arguments, scope: Scope) -> Query:
    return Query(f"select 1 from range(cast({arguments['rowcount'].sql} as bigint))", ())


def _range(name: str, arguments: _Arguments, scope: Scope) -> Query:
    values = [wanted(scope, value, "integer", name.upper()) for value in arguments.values()]
    rows = elements(scope, compose(f"{name}({slots(len(values))})", *values))
    return _over(rows, [Column("id" if scope.dialect is DATABRICKS else name, _read(rows)[0])])


def _explode(name: str, arguments: _Arguments, scope: Scope) -> Query:
    given = arguments["collection"]
    is_map = given.kind is Kind.MAP
    rows = elements(scope, compose("map_entries({0})", given) if is_map else given, outer="_outer" in name)
    value, place = _read(rows)
    columns = paths.fields(scope, value) if is_map or name.startswith("inline") else (Column("col", value),)
    position = [Column("pos", cast(DATABRICKS, place, "INTEGER"))] if name.startswith("pos") else []
    return _over(rows, [*position, *columns])


def _stack(_: str, arguments: _Arguments, scope: Scope) -> Query:
    count, values = arguments["0"], list(arguments.values())[1:]
    height = int(count.constant or 0) if count.is_integer else 0
    if height < 1 or not values:
        raise NoEquivalent
    width = -(-len(values) // height)
    values += [NULL] * (width * height - len(values))
    columns = [alike(scope, values[place::width], "STACK") for place in range(width)]
    typed = [[cast(DATABRICKS, value, united_type(column)) for value in column] for column in columns]
    records = [struct((f"col{i}", value) for i, value in enumerate(row)) for row in zip(*typed, strict=True)]
    return _explode("inline", {"collection": compose(f"[{slots(height)}]", *records)}, scope)


_EXPLODING = ("explode", "posexplode", "inline", "explode_outer", "posexplode_outer", "inline_outer")
TABLE_FUNCTIONS: dict[tuple[str, str], tuple[tuple[str, ...], _Rows]] = {
    ("snowflake", "flatten"): (("input", "path", "outer", "recursive", "mode"), _flatten),
    ("snowflake", "split_to_table"): (("string", "delimiter"), _split),
    ("snowflake", "strtok_split_to_table"): (("string", "delimiter"), _split),
    ("snowflake", "generator"): (("rowcount",), _generator),
    ("databricks", "range"): ((), _range),
    ("databricks", "stack"): ((), _stack),
    ("redshift", "generate_series"): ((), _range),
    **{("databricks", name): (("collection",), _explode) for name in _EXPLODING},
}

"""Finding what a name stands for, and reaching into structs, arrays, maps and documents."""

from collections.abc import Sequence

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, SNOWFLAKE
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import described, note_uncertain, wanted
from datahub_twin.runners.emulated.translation.results import Rejected, Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Column, Scope, missing_column
from datahub_twin.runners.emulated.translation.values import (
    DOCUMENT,
    TEXT,
    Kind,
    Value,
    compose,
    element_of,
    number,
    parts_of,
    struct,
    text,
)

_MOST_QUALIFIERS = 3


def named(scope: Scope, parts: Sequence[exp.Expr]) -> Value | None:
    """Return what a dotted name stands for, looking from the innermost query outwards."""
    names = [scope.name_of(part) for part in parts]
    level: Scope | None = scope
    while level:
        if found := _at_one_level(level, names):
            value, used = found
            for step in names[used:]:
                value = field(scope, value, step)
            return value
        level = level.outer
    return _in_another_case(scope, names)


def field(scope: Scope, value: Value, name: str) -> Value:
    if value.kind is Kind.STRUCT:
        for stored, type in parts_of(value.type):
            if stored.lower() == name.lower():
                return compose("struct_extract({0}, {1})", value, text(stored), type=type)
        raise Rejected(f'field "{name}" does not exist', "42703")
    if value.kind is Kind.ARRAY and scope.dialect is DATABRICKS:
        return compose("list_transform({0}, lambda e: {1})", value, field(scope, Value("e", element_of(value)), name))
    return subscript(scope, value, text(name))


def fields(scope: Scope, value: Value) -> tuple[Column, ...]:
    if value.kind is not Kind.STRUCT:
        raise Rejected(f"{scope.dialect.title} has no {described(scope, '.*', [value])}")
    return tuple(Column(name, field(scope, value, name)) for name, _ in parts_of(value.type))


def subscript(scope: Scope, value: Value, key: Value, *, first: int = 0, safe: bool = False) -> Value:
    """Return `value[key]`, where an array's `first` element has that number."""
    if value.kind is Kind.NULL:
        return value
    if value.type_is_guessed:
        # Nothing is known of its parts, so each stands for the whole.
        return Value(compose("cast(hash({0}, {1}) % 999983 as varchar)", value, key).sql, TEXT, None, True)
    if value.kind is Kind.MAP:
        return compose("{0}[{1}]", value, key)
    if value.kind is Kind.STRUCT and key.constant is not None:
        by_place = {str(place): name for place, (name, _) in enumerate(parts_of(value.type), first)}
        return field(scope, value, key.constant if key.kind is Kind.TEXT else by_place.get(key.constant, key.constant))
    if value.kind is Kind.ARRAY and not (key.kind is Kind.TEXT and scope.dialect is SNOWFLAKE):
        place = compose(f"{{0}} + {1 - first}", wanted(scope, key, "integer", "[]"))
        return element(value, place, safe=safe or scope.dialect in (SNOWFLAKE, REDSHIFT))
    document = wanted(scope, value, "document", "a path into ")
    if key.kind is Kind.DOCUMENT:
        key = cast(scope.dialect, key, TEXT)
    return within(document, [key])


def element(array: Value, place: Value, *, safe: bool) -> Value:
    """The element at a place that is counted from 1. Outside the array it is null if `safe`, and else an error."""
    template = "case when {1} >= 1 then {0}[{1}] end"
    if not safe:
        template = "case when {1} < 1 or {1} > len({0}) then error('Array index out of bounds') else {0}[{1}] end"
    return compose(template, array, place, type=element_of(array))


def within(document: Value, steps: Sequence[Value]) -> Value:
    """The part of a document that keys and indexes lead to, or null."""
    for step in steps:
        if step.kind is Kind.NUMBER:
            template = "{0} -> cast(case when {1} >= 0 then {1} end as bigint)"
        elif step.constant is not None:
            key = step.constant.replace("\\", "\\\\").replace('"', '\\"')
            template, step = "{0} -> {1}", text(f'$."{key}"' if key not in ("", "*") else f"/{key}")
        else:
            template = "{0} -> ('/' || replace(replace({1}, '~', '~0'), '/', '~1'))"
        document = compose(template, document, step, type=DOCUMENT)
    return document


def steps_of(path: exp.Expr) -> list[Value]:
    """The keys and indexes of a path that sqlglot has parsed."""
    steps = []
    for part in path.expressions:
        if isinstance(part, exp.JSONPathKey) and isinstance(part.this, str):
            steps.append(text(part.this))
        elif isinstance(part, exp.JSONPathSubscript) and isinstance(part.this, int | str):
            steps.append(number(part.this) if isinstance(part.this, int) else text(part.this))
        elif not isinstance(part, exp.JSONPathRoot):
            raise Untranslatable("a JSON path with a wildcard, a slice or a filter")
    return steps


def _at_one_level(scope: Scope, names: Sequence[str]) -> tuple[Value, int] | None:
    """The value that the first names stand for, and how many of them that takes."""
    first, key = names[0], scope.key(names[0])
    if key in scope.variables:
        return scope.variables[key], 1
    if scope.aliases_go_first and key in scope.aliases and not (len(names) > 1 and scope.source(first)):
        return scope.aliases[key](), 1
    hidden = [column for source in scope.sources for column in source.hidden]
    for place in range(min(len(names) - 1, _MOST_QUALIFIERS)):
        # What comes before a table's name is its schema and its database, unless it names a column.
        if place and scope.matching(first, scope.columns):
            break
        if source := scope.source(names[place]):
            if found := scope.one(names[place + 1], (*source.columns, *source.hidden)):
                return found, place + 2
            if source.whole:
                return source.whole, place + 1
            if not scope.matching(first, scope.columns):
                return _other_case_or_missing(scope, names[place + 1], source.columns), place + 2
    source = scope.source(first)
    if source and source.whole:
        return source.whole, 1
    if found := scope.one(first, (*scope.columns, *hidden)):
        return found, 1
    if key in scope.aliases:
        return scope.aliases[key](), 1
    if source and scope.dialect is BIGQUERY:
        return struct(source.columns), 1
    return None


def _in_another_case(scope: Scope, names: Sequence[str]) -> Value | None:
    if len(names) == 1 and any(name.lower() == names[0].lower() for name, _ in scope.columns):
        return _other_case_or_missing(scope, names[0], scope.columns)
    return None


def _other_case_or_missing(scope: Scope, name: str, columns: Sequence[Column]) -> Value:
    """Catalogs and YAML files often lose the letter case of Snowflake's names, so a near match may be the column."""
    for other, value in columns:
        if other.lower() == name.lower():
            note_uncertain(scope, f"the letter case of {name} ", [value])
            return value
    raise missing_column(name)

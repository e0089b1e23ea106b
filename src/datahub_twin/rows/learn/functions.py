"""What functions and operators do to a value. One that is not listed gives a value that is not understood."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from datahub_twin.rows.forms import ZONES, Form, parts_between
from datahub_twin.rows.learn.comparisons import is_true, matches
from datahub_twin.rows.learn.conversions import arithmetic, cast, difference, inside, suspect, truncated
from datahub_twin.rows.learn.scopes import Scope
from datahub_twin.rows.learn.values import Constant, Count, Difference, Origin, Term, Value, either, single
from datahub_twin.rows.model import ELEMENT, TIMES, UNTYPED
from datahub_twin.rows.scalars import DAY, as_kind, seconds_in, span_of
from datahub_twin.runners.emulation import SESSION_FUNCTIONS, SESSION_NAME
from datahub_twin.runners.value_types import ValueKind, type_of

Evaluate = Callable[[exp.Expr, Scope], Value]

_SAME = {"min", "max", "anyvalue", "first", "last", "firstvalue", "lastvalue", "lower", "upper", "initcap", "trim"}
_SAME |= {"btrim", "logicalor", "logicaland", "ignorenulls", "respectnulls", "order", "collate", "kwarg", "replace"}
_SAME |= {"regexpreplace", "round", "floor", "ceil", "abs", "arrayagg", "argmax", "argmin", "unaccent", "lpad", "pad"}
_NEAR = {"sum", "avg", "median", "groupconcat", "mode"}
_ONE_OF = {"greatest", "least", "distinct", "array", "tuple"}
_HARMLESS = {"md5", "sha", "sha2", "length", "concatws", "jsonobject", "struct", "arraysize", "stddev", "variance"}
_COUNTS = {"count", "rownumber", "rank", "denserank", "approxdistinct"}
_ELEMENTS = {"explode", "explodeouter", "posexplode", "unnest", "flatten", "json_array_elements", "json_extract_array"}
_ELEMENTS |= {"json_array_elements_text", "json_array_length", "jsonextractarray", "json_to_recordset"}
_CLOCK = {"currentdate", "currenttimestamp", "currentdatetime", "localtimestamp", "now", "getdate", "sysdate", "today"}
_CLOCK |= {"clock_timestamp", "statement_timestamp", "transaction_timestamp", "systimestamp", "utctimestamp"}
_CASTS = dict.fromkeys(("date", "strtodate", "tsordstodate", "datestrtodate"), ValueKind.DATE)
_CASTS |= dict.fromkeys(
    ("strtotime", "timestrtotime", "tsordstotimestamp", "timestamp", "datetime"), ValueKind.TIMESTAMP
)
_CASTS |= dict.fromkeys(
    ("to_timestamp", "to_timestamp_ntz", "to_timestamp_tz", "to_timestamp_ltz"), ValueKind.TIMESTAMP
)
_CASTS |= dict.fromkeys(("parsejson", "from_json", "json_transform", "json"), ValueKind.JSON)
_CASTS |= dict.fromkeys(("tonumber", "todouble"), ValueKind.DECIMAL) | {"toboolean": ValueKind.BOOLEAN}
_SESSION = {name.replace("_", "") for name in SESSION_FUNCTIONS}
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "intdiv": "/", "safedivide": "/"}
_TIME_WORD = "(?:date|timestamp|datetime|tsords)"


def function_name(node: exp.Expr) -> str:
    """sqlglot's name for it in lower case, or the name as written where sqlglot does not know it."""
    return node.name.casefold().replace("jsonb_", "json_") if isinstance(node, exp.Anonymous) else node.key


def call(node: exp.Expr, scope: Scope, evaluate: Evaluate) -> Value:
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
        return evaluate(node.expression, scope)
    values = {id(child): evaluate(child, scope) for child in node.iter_expressions() if not _is_plain_word(child)}
    inputs = list(values.values())
    if node.is_star or any(isinstance(child, exp.Star) for child in node.iter_expressions()):
        inputs += [] if isinstance(node, exp.Count) else [source.whole() for _, source in scope.sources]
    named = {key: values[id(child)] for key, child in node.args.items() if id(child) in values}
    first = named.get("this") or next(iter(inputs), Value())
    for family in (_general, _of_time, _of_text, _of_document):
        if found := family(node, first, named, inputs, scope):
            return found.reading(*inputs)
    if function_name(node) not in _HARMLESS:
        suspect(single(None, *inputs), scope)
    return single(None, *inputs)


def _is_plain_word(node: exp.Expr) -> bool:
    return isinstance(node, exp.Identifier | exp.Var | exp.DataType | exp.JSONPath | exp.Star | exp.TableAlias)


def _general(node: exp.Expr, first: Value, named: dict[str, Value], inputs: list[Value], scope: Scope) -> Value | None:
    name = function_name(node)
    if name in _SAME:
        return first
    if scope.learnt.sources.is_emulated and name.replace("_", "") in _SESSION:
        return single(Constant(SESSION_NAME))
    if name in _NEAR:
        return first.with_origins(lambda origin: replace(origin, exact=False))
    if name in _ONE_OF:
        return either(inputs)
    if name in ("lead", "lag", "nthvalue"):
        return first.with_origins(lambda origin: replace(origin, padded_by=origin.padded_by or ()))
    if name in _COUNTS:
        return single(Count(frozenset(slot.relation for slot in first.reads) or scope.relations))
    if name == "countif":
        scope.note(is_true(scope.learnt, first), first, filters=False)
        return single(Count(scope.relations)).only_when(is_true(scope.learnt, first))
    if isinstance(node, exp.Window):
        if len(scope.relations) == 1:
            partition = inputs[1 : 1 + len(node.args.get("partition_by") or ())]
            scope.learnt.repeated.update(origin.slot for value in partition for origin in value.origins)
        return first
    if isinstance(node, exp.Cast):
        return cast(first, type_of(node.to).kind, scope, node.text("format"))
    if name in _CASTS:
        return cast(first, _CASTS[name], scope, node.text("format"))
    if name == "neg":
        return arithmetic(first, "*", single(Constant(Decimal(-1))), scope)
    if name in _SIGNS and "expression" in named:
        suspect(first.reading(*inputs), scope)
        return arithmetic(first, _SIGNS[name], named["expression"], scope)
    return None


def _of_time(node: exp.Expr, first: Value, named: dict[str, Value], inputs: list[Value], scope: Scope) -> Value | None:
    name, unit = function_name(node), node.text("unit").casefold()
    now = single(Constant(scope.learnt.today))
    if name in _CLOCK or (name == "age" and len(inputs) == 1):
        scope.learnt.reads_clock = True
        if name != "age":
            return now
    if name == "interval":
        span = as_kind(f"{first.constant} {unit}", ValueKind.INTERVAL)
        return single(None if span is None else Constant(span))
    if name == "age" or re.fullmatch(f"{_TIME_WORD}diff", name):
        later, earlier = [now, *inputs][-2:] if name == "age" else (first, named.get("expression", Value()))
        seconds = Decimal(1) if name == "age" else seconds_in(unit or "day")
        later, earlier = _as_time(later, scope), _as_time(earlier, scope)
        return later.mapped(lambda term: difference(term, earlier.choices[0].term, seconds))
    if re.fullmatch(f"{_TIME_WORD}(add|sub)", name) and "expression" in named:
        each = single(Constant(span_of(seconds_in(unit) or DAY)))
        amount = named["expression"]
        if not isinstance(node.expression, exp.Interval):
            amount = arithmetic(cast(amount, ValueKind.DECIMAL, scope), "*", each, scope)
        return arithmetic(_as_time(first, scope), "+" if name.endswith("add") else "-", amount, scope)
    if re.fullmatch(f"{_TIME_WORD}trunc", name):
        return truncated(_as_time(first, scope), unit)
    if name in ("unixtotime", "unixtostr"):
        return cast(first, ValueKind.TIMESTAMP, scope, str(10 ** int(node.text("scale") or 0)))
    if name in ("attimezone", "converttimezone", "fromtimezone", "timezone"):
        *zones, moment = reversed(inputs) if name in ("attimezone", "fromtimezone") else inputs
        scope.learnt.forms.update(((origin, ZONES), None) for zone in zones for origin in zone.origins)
        return moment
    if name in ("extract", "year", "month"):
        part = node.name.casefold() if name == "extract" else name
        seconds = Decimal(1) if part == "epoch" else seconds_in(part)
        if pattern := {"year": "%Y", "month": "%m"}.get(part):
            return first.mapped(lambda term: replace(term, pattern=pattern) if isinstance(term, Origin) else None)
        return first.mapped(lambda term: replace(term, unit=seconds) if isinstance(term, Difference) else None)
    if name == "timetostr":
        return first.mapped(lambda t: replace(t, pattern=node.text("format")) if isinstance(t, Origin) else None)
    return None


def _as_time(value: Value, scope: Scope) -> Value:
    is_time = value.origins and all(origin.kind in TIMES for origin in value.origins)
    return value if is_time else cast(value, ValueKind.TIMESTAMP, scope)


def _of_text(node: exp.Expr, first: Value, named: dict[str, Value], inputs: list[Value], scope: Scope) -> Value | None:
    name, second = function_name(node), inputs[1].constant if len(inputs) > 1 else None
    if name in ("dpipe", "concat"):
        return _concatenated(inputs)
    if name in ("regexpextract", "regexp_match", "regexp_matches", "substring") and isinstance(second, str):
        scope.note(matches(scope.learnt, first, second), first, filters=True)
        suspect(first, scope)
        return single(None)
    if name in ("substring", "left", "right") and isinstance(second, Decimal):
        skipped = {"substring": min(int(second), 40) - 1, "right": 1}.get(name, 0)
        after = "11" if name == "left" or "length" in named else ""
        return first.with_origins(lambda origin: _part(origin, "1" * skipped, after))
    if name in ("splitpart", "split", "stringtoarray") and isinstance(second, str):
        scope.learnt.forms.update(((origin, parts_between(second)), None) for origin in first.origins)
        if name != "splitpart":
            return first.with_origins(lambda origin: replace(origin, kind=ValueKind.ARRAY, after=f"{second}1"))
        index = named["part_index"].constant if "part_index" in named else None
        skipped = min(int(index), 20) - 1 if isinstance(index, Decimal) else 0
        return first.with_origins(lambda origin: _part(origin, f"1{second}" * skipped, f"{second}1"))
    if name == "strposition" and "substr" in named and isinstance(text := named["substr"].constant, str):
        scope.note(matches(scope.learnt, first, f".+{re.escape(text)}.+"), first, filters=False)
        return single(None)
    return None


def _part(origin: Origin, before: str, after: str) -> Term:
    if origin.kind not in UNTYPED:
        return None
    return replace(origin, before=origin.before + before, after=after + origin.after)


def _concatenated(parts: list[Value]) -> Value:
    texts = [as_kind(part.constant, ValueKind.TEXT) for part in parts]
    if None not in texts:
        return single(Constant("".join(texts)))
    if texts.count(None) > 1:
        return single(None)
    at = texts.index(None)
    prefix, suffix = "".join(texts[:at]), "".join(texts[at + 1 :])

    def around(term: Term) -> Term:
        if isinstance(term, Origin):
            return replace(term, kind=ValueKind.TEXT, prefix=prefix + term.prefix, suffix=term.suffix + suffix)
        if isinstance(term, Constant):
            return term if term.value is None else Constant(f"{prefix}{term.value}{suffix}")
        return None

    return parts[at].mapped(around)


def _of_document(
    node: exp.Expr, first: Value, named: dict[str, Value], inputs: list[Value], scope: Scope
) -> Value | None:
    name, path = function_name(node), node.args.get("expression")
    if name in _ELEMENTS:
        return inside(first, [ELEMENT], scope)
    if name in ("json_each", "json_each_text", "json_object_keys", "jsonkeys"):
        scope.learnt.forms.update(((origin, Form(ValueKind.JSON)), None) for origin in first.origins)
        return inside(first, ["key"], scope)
    if name in ("json_to_record", "json_populate_record"):
        return inputs[-1]
    if re.fullmatch("jsonb?extract(scalar)?", name) and isinstance(path, exp.JSONPath):
        parts = path.expressions[1:]
        return inside(first, [part.name if isinstance(part, exp.JSONPathKey) else ELEMENT for part in parts], scope)
    if re.fullmatch("jsonb?extract(scalar)?|json_extract_path(_text)?|bracket", name):
        steps = [str(value.constant if value.constant is not None else 0) for value in inputs[1:]]
        if len(steps) == 1 and steps[0].startswith("{"):
            steps = [step.strip(' "') for step in steps[0].strip("{}").split(",")]
        return inside(first, [ELEMENT if step.lstrip("-").isdigit() else step for step in steps], scope)
    if name == "dot":
        return inside(first, [node.name], scope)
    return None

"""What casts, arithmetic and steps into a document do to a value."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from datahub_twin.rows.forms import DIGITS, Form, parts_between
from datahub_twin.rows.learn.scopes import Scope
from datahub_twin.rows.learn.values import (
    Choice,
    Constant,
    Count,
    Difference,
    Origin,
    Term,
    Value,
    all_of,
    either,
)
from datahub_twin.rows.model import CONTAINERS, ELEMENT, NUMBERS, TIMES, UNTYPED
from datahub_twin.rows.scalars import DAY, as_kind, cut, moved, span_of
from datahub_twin.runners.value_types import ValueKind

_DEEPEST = 6


def suspect(value: Value, scope: Scope) -> None:
    """Note that the value goes into something that could refuse it."""
    scope.learnt.parsed[scope.reader].update(value.reads)


def cast(value: Value, kind: ValueKind, scope: Scope, pattern: str = "") -> Value:
    """`pattern` is as in a `Form`."""
    if kind is not ValueKind.TEXT:
        suspect(value, scope)

    def converted(term: Term) -> Term:
        if isinstance(term, Constant) and term.value is not None and kind not in CONTAINERS:
            found = as_kind(term.value, kind)
            if isinstance(found, datetime) and isinstance(term.value, str):
                scope.learnt.dates.add(found)
            return None if found is None else Constant(found)
        if not isinstance(term, Origin) or kind is ValueKind.OTHER or term.pattern:
            return term
        if form := _form(term, kind, pattern, scope):
            scope.learnt.forms[term, form] = None
        is_cut = kind is ValueKind.DATE and not term.grain and term.kind is ValueKind.TIMESTAMP
        is_parsed = kind in TIMES and term.kind not in TIMES
        offset = Decimal(0) if is_parsed else term.offset
        return replace(term, kind=kind, grain="day" if is_cut else term.grain, offset=offset)

    return value.mapped(converted)


def _form(origin: Origin, kind: ValueKind, pattern: str, scope: Scope) -> Form | None:
    """What the slot must hold for the cast to work, where its type does not see to that."""
    stored = scope.learnt.sources.type_of(origin.slot).kind
    if stored not in UNTYPED | NUMBERS or origin.kind not in UNTYPED | NUMBERS or origin.prefix or origin.suffix:
        return None
    if kind in TIMES and pattern.isdigit():
        return Form(ValueKind.TIMESTAMP, str(max(1, round(int(pattern) / abs(origin.scale)))))
    if stored in NUMBERS:
        return Form(kind, pattern) if kind in TIMES and pattern else None
    if kind in (ValueKind.TEXT, *CONTAINERS) or origin.kind in NUMBERS:
        return None
    if kind in NUMBERS and (origin.before or origin.after):
        delimiter = origin.after[:-1] or origin.before.strip("1")
        return parts_between(delimiter) if delimiter and "1" not in delimiter else DIGITS
    return Form(kind, pattern, before=origin.before, after=origin.after)


def truncated(value: Value, grain: str) -> Value:
    def change(term: Term) -> Term:
        if isinstance(term, Constant) and isinstance(term.value, datetime):
            return Constant(cut(term.value, grain))
        return replace(term, grain=grain) if isinstance(term, Origin) else term

    return value.mapped(change)


def inside(value: Value, steps: Iterable[str], scope: Scope) -> Value:
    """A field, a key or an element of a value."""
    for step in steps:
        value = value.with_origins(lambda origin, step=step: _child(origin, step, scope))  # type: ignore[misc]
    return Value(value.choices, value.reads | {origin.slot for origin in value.origins})


def _child(origin: Origin, step: str, scope: Scope) -> Term:
    parent = scope.learnt.sources.type_of(origin.slot)
    if parent.kind is ValueKind.TEXT and origin.kind is ValueKind.ARRAY:
        return replace(origin, kind=ValueKind.TEXT)
    if parent.kind is ValueKind.ARRAY and step != ELEMENT:
        element = _child(origin, ELEMENT, scope)
        return _child(element, step, scope) if isinstance(element, Origin) else None
    if parent.kind is ValueKind.STRUCT:
        step = next((name for name, _ in parent.fields if name.casefold() == step.casefold()), "")
    if not step or parent.kind not in (*CONTAINERS, *UNTYPED) or len(origin.slot.path) >= _DEEPEST:
        return None
    if parent.kind is ValueKind.TEXT:
        scope.learnt.forms[origin, Form(ValueKind.JSON)] = None
    slot = origin.slot.child(step)
    scope.learnt.parts.add(slot)
    return Origin(slot, scope.learnt.sources.type_of(slot).kind, guard=origin.guard, padded_by=origin.padded_by)


def arithmetic(left: Value, sign: str, right: Value, scope: Scope) -> Value:
    """`sign` is one of `+ - * /`."""
    choices = tuple(
        Choice(all_of((first.when, second.when)), _combined(first.term, sign, second.term, scope))
        for first in left.choices[:6]
        for second in right.choices[:4]
    )
    return either([Value(choices)]).reading(left, right)


def difference(later: Term, earlier: Term, unit: Decimal | None) -> Term:
    if isinstance(later, Origin | Constant) and isinstance(earlier, Origin | Constant):
        return Difference(later, earlier, unit)
    return None


def _combined(left: Term, sign: str, right: Term, scope: Scope) -> Term:
    if Constant(None) in (left, right):
        return Constant(None)
    if isinstance(left, Constant) and isinstance(right, Constant):
        return _folded(left.value, sign, right.value)
    if sign == "-" and _is_time(left) and _is_time(right):
        are_dates = all(term.kind is ValueKind.DATE for term in (left, right) if isinstance(term, Origin))
        return difference(left, right, Decimal(DAY if are_dates else 1))
    if sign in "+*" and (isinstance(left, Constant) or _is_time(right)) and not _is_time(left):
        left, right = right, left
    if isinstance(right, Constant) and isinstance(right.value, Decimal | timedelta):
        return _with_constant(left, sign, right.value, scope)
    if isinstance(left, Origin) and isinstance(right, Origin) and sign == "-" and left.kind in NUMBERS:
        return difference(left, right, None)
    if isinstance(left, Origin) and sign != "/" and not left.pattern:
        return replace(left, exact=False)
    return left if isinstance(left, Difference | Count) and sign in "+-" else None


def _with_constant(term: Term, sign: str, amount: Decimal | timedelta, scope: Scope) -> Term:
    if isinstance(amount, timedelta):
        number = Decimal(amount.total_seconds())
    else:
        number = amount * DAY if _is_time(term) else amount
    if not number and sign in "*/":
        return None
    factor = {"*": number, "/": 1 / (number or Decimal(1))}.get(sign, Decimal(1))
    if isinstance(term, Difference):
        return replace(term, unit=term.unit and term.unit / factor)
    if not isinstance(term, Origin):
        return term if isinstance(term, Count) and sign in "+-" else None
    if term.pattern or (isinstance(amount, timedelta) and sign == "*"):
        return None
    if sign == "/" and term.kind in NUMBERS and number > 1:
        scope.learnt.divisors.setdefault(term.slot, number)
    shift = {"+": number, "-": -number}.get(sign, Decimal(0))
    return replace(term, scale=term.scale * factor, offset=term.offset * factor + shift)


def _folded(left: object, sign: str, right: object) -> Term:
    if isinstance(left, datetime) and isinstance(right, str):
        right = as_kind(right, ValueKind.INTERVAL)
    if isinstance(left, datetime) and isinstance(right, Decimal | timedelta) and sign in "+-":
        seconds = right.total_seconds() if isinstance(right, timedelta) else float(right * DAY)
        return Constant(moved(left, seconds if sign == "+" else -seconds))
    if isinstance(left, Decimal) and isinstance(right, timedelta):
        left, right = right, left
    if isinstance(left, timedelta) and isinstance(right, Decimal) and sign == "*":
        return Constant(span_of(left.total_seconds() * float(right)))
    if isinstance(left, Decimal) and isinstance(right, Decimal) and (right or sign != "/"):
        results = {"+": left + right, "-": left - right, "*": left * right}
        return Constant(results[sign] if sign in results else left / right)
    return None


def _is_time(term: Term) -> bool:
    if isinstance(term, Constant):
        return isinstance(term.value, datetime)
    return isinstance(term, Origin) and term.kind in TIMES and not term.pattern

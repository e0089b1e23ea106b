"""Takes two values and an operator, and gives the condition on source columns under which that holds."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import product

from datahub_twin.rows.learn.learnt import Learnt
from datahub_twin.rows.learn.values import (
    FALSE,
    TRUE,
    Compare,
    Condition,
    Constant,
    Count,
    Difference,
    Equal,
    Many,
    Operator,
    Order,
    Origin,
    Scalar,
    Term,
    Unknown,
    Value,
    all_of,
    any_of,
    negated,
    single,
)
from datahub_twin.rows.model import NUMBERS, TIMES
from datahub_twin.rows.patterns import usable
from datahub_twin.rows.scalars import ORDERINGS, as_kind, moved
from datahub_twin.runners.value_types import ValueKind

_MIRRORED: dict[Operator, Operator] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MOST_IN_A_GROUP = 40


def compare(learnt: Learnt, left: Value, operator: Operator, right: Value) -> Condition:
    if operator == "<>":
        return negated(compare(learnt, left, "=", right))
    unknown = Unknown(left.reads | right.reads)
    found = [
        all_of((first.when, second.when, _terms(learnt, first.term, operator, second.term) or unknown))
        for first in left.choices
        for second in right.choices
    ]
    if operator == "=":
        _note_equal(learnt, left, right)
    if not all(isinstance(term, Constant) or _is_exact(term) for _, term in (*left.choices, *right.choices)):
        is_join = operator == "=" and left.reads and right.reads
        (learnt.keys if is_join else learnt.measured).update(unknown.reads)
    return any_of(found)


def among(learnt: Learnt, value: Value, options: Iterable[Value]) -> Condition:
    """`value in (options)`. The constants among them stay together in one comparison."""
    every = list(options)
    constants = tuple(option.constant for option in every if option.constant is not None)
    found = [compare(learnt, value, "=", option) for option in every if option.constant is None]
    for when, term in value.choices if constants else ():
        if isinstance(term, Origin):
            found.append(all_of((when, _with_constants(learnt, term, "=", constants) or Unknown(value.reads))))
        else:
            each = (_terms(learnt, term, "=", Constant(constant)) or Unknown(value.reads) for constant in constants)
            found.append(all_of((when, any_of(each))))
    return any_of(found)


def is_null(learnt: Learnt, value: Value) -> Condition:
    def of(term: Term) -> Condition:
        if isinstance(term, Origin):
            return _noted(learnt, Compare(term.slot, "null", (), term.guard, term.padded_by))
        if isinstance(term, Difference):
            return any_of((of(term.later), of(term.earlier)))
        if isinstance(term, Constant):
            return TRUE if term.value is None else FALSE
        if isinstance(term, Count) or len(value.reads) > 8:
            return FALSE
        return any_of(Compare(slot, "null") for slot in sorted(value.reads))

    return _over(value, of)


def is_true(learnt: Learnt, value: Value) -> Condition:
    return compare(learnt, value, "=", single(Constant(True)))


def matches(learnt: Learnt, value: Value, pattern: str) -> Condition:
    """The value matches a regular expression."""
    readable = usable(pattern)

    def of(term: Term) -> Condition:
        if readable is not None and isinstance(term, Origin):
            placed = "^" + re.escape(term.before) + readable[1:] if readable.startswith("^") else readable
            return _noted(learnt, Compare(term.slot, "matches", (placed,), term.guard))
        if readable is not None and isinstance(term, Constant):
            return TRUE if re.search(readable, str(term.value), re.IGNORECASE) else FALSE
        return Unknown(value.reads)

    return _over(value, of)


def _over(value: Value, condition_of: Callable[[Term], Condition]) -> Condition:
    return any_of([all_of((when, condition_of(term))) for when, term in value.choices])


def _note_equal(learnt: Learnt, left: Value, right: Value) -> None:
    """Two times that are both cut or computed meet often enough by being in one batch."""

    def is_as_stored(origin: Origin, value: Value) -> bool:
        return len(value.origins) == 1 and origin.exact and not (origin.offset or origin.grain)

    for first, second in product(left.origins, right.origins):
        are_times = first.kind in TIMES or second.kind in TIMES
        if first.slot != second.slot and (not are_times or is_as_stored(first, left) or is_as_stored(second, right)):
            learnt.equalities[first, second] = None


def _is_exact(term: Term) -> bool:
    return isinstance(term, Origin) and term.exact


def _noted(learnt: Learnt, comparison: Compare) -> Compare:
    learnt.comparisons[comparison] = None
    return comparison


def _terms(learnt: Learnt, left: Term, operator: Operator, right: Term) -> Condition | None:
    if Constant(None) in (left, right):
        return FALSE
    if isinstance(left, Constant) and not isinstance(right, Constant):
        return _terms(learnt, right, _MIRRORED.get(operator, operator), left)
    if isinstance(left, Origin) and isinstance(right, Origin):
        return _origins(learnt, left, operator, right)
    if not isinstance(right, Constant) or right.value is None:
        return None
    if isinstance(left, Constant):
        return _constants(left.value, operator, right.value)
    if isinstance(left, Origin):
        return _with_constants(learnt, left, operator, (right.value,))
    if isinstance(left, Difference):
        return _difference(learnt, left, operator, right.value)
    if isinstance(left, Count) and isinstance(right.value, Decimal):
        more = Many(left.relations, min(int(right.value) + (operator in (">", "<=")), _MOST_IN_A_GROUP))
        return negated(more) if operator in ("<", "<=") else more
    return None


def _constants(left: object, operator: Operator, right: object) -> Condition | None:
    if operator == "=":
        return TRUE if left == right or str(left).casefold() == str(right).casefold() else FALSE
    if type(left) is not type(right):
        return None
    return TRUE if ORDERINGS[operator](left, right) else FALSE


def _origins(learnt: Learnt, left: Origin, operator: Operator, right: Origin) -> Condition:
    present = Equal(tuple(Compare(each.slot, "not null", (), each.guard) for each in (left, right)))
    if left.slot == right.slot:
        if operator == "=" and left.kind not in TIMES:
            learnt.keys.add(left.slot)
        return present
    if operator == "=":
        return present
    low, high = (left, right) if operator in ("<", "<=") else (right, left)
    order = Order(low.slot, high.slot, max(float(low.offset - high.offset), 0) if low.kind in TIMES else 0)
    learnt.orders[order] = None
    return order


def _with_constants(
    learnt: Learnt, origin: Origin, operator: Operator, constants: tuple[Scalar, ...]
) -> Condition | None:
    limit = constants[0]
    if (
        origin.kind is ValueKind.INTEGER
        and 0 < origin.scale < 1
        and operator in (">", "<=")
        and isinstance(limit, Decimal)
    ):
        # A division may drop the remainder.
        constants, operator = (limit + 1,), ">=" if operator == ">" else "<"
    values = tuple(value for constant in constants if (value := _in_slot(origin, constant)) is not None)
    if not values:
        return None
    if origin.scale < 0:
        operator = _MIRRORED.get(operator, operator)
    return _noted(learnt, Compare(origin.slot, operator, values, origin.guard))


def _in_slot(origin: Origin, constant: Scalar) -> Scalar | None:
    """What the slot holds when the origin's value is `constant`."""
    if origin.pattern:
        with suppress(ValueError, re.error):
            return datetime.strptime(str(constant), origin.pattern) if "%Y" in origin.pattern else None
    value: Scalar | None = as_kind(constant, origin.kind)
    if isinstance(value, datetime):
        return moved(value, -origin.offset)
    if isinstance(value, Decimal) and origin.kind in NUMBERS:
        value = (value - origin.offset) / origin.scale
    if value is None or not (origin.before or origin.after or origin.prefix or origin.suffix):
        return value
    return origin.before + str(value).removeprefix(origin.prefix).removesuffix(origin.suffix) + origin.after


def _difference(learnt: Learnt, difference: Difference, operator: Operator, limit: Scalar) -> Condition | None:
    later, earlier = difference.later, difference.earlier
    if span := as_kind(limit, ValueKind.INTERVAL):
        limit = span
    if isinstance(limit, timedelta):
        seconds = limit.total_seconds()
    elif isinstance(limit, Decimal):
        seconds = float(limit * (difference.unit or 0))
    else:
        return None
    if isinstance(later, Origin) and isinstance(earlier, Origin):
        order = Order(earlier.slot, later.slot, max(seconds, 0))
        learnt.orders[order] = None
        return negated(order) if operator in ("<", "<=") else order
    if isinstance(later, Constant) and isinstance(later.value, datetime) and isinstance(earlier, Origin):
        return _with_constants(learnt, earlier, _MIRRORED.get(operator, operator), (moved(later.value, -seconds),))
    if isinstance(earlier, Constant) and isinstance(earlier.value, datetime) and isinstance(later, Origin):
        return _with_constants(learnt, later, operator, (moved(earlier.value, seconds),))
    return None

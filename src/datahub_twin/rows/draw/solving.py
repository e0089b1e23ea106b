"""From a condition to comparisons that would make it hold, and from comparisons to a value that meets them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

from datahub_twin.rows.learn.values import OPPOSITE, All, Atom, Compare, Condition, Equal, Many, Not, Order, Unknown
from datahub_twin.rows.model import Slot
from datahub_twin.rows.patterns import example
from datahub_twin.rows.scalars import DAY, ORDERINGS, as_kind, cut, moved
from datahub_twin.runners.value_types import ValueKind

_MOST_VISITS = 300


def atoms_for(condition: Condition, random: Random, may_be_null: Callable[[Slot], bool]) -> list[Atom] | None:
    """One way to make a condition hold, chosen at random; None if there is none."""
    visits = iter(range(_MOST_VISITS))

    def solve(node: Condition, holds: bool) -> list[Atom] | None:
        if next(visits, None) is None:
            return []
        if isinstance(node, Not):
            return solve(node.part, not holds)
        if isinstance(node, Compare | Equal | Order | Many | Unknown):
            return _atom(node, holds, random, may_be_null)
        if isinstance(node, All) != holds:
            ways = (solve(part, holds) for part in random.sample(node.parts, len(node.parts)))
            return next((way for way in ways if way is not None), None)
        found: list[Atom] = []
        for part in node.parts:
            if (way := solve(part, holds)) is None:
                return None
            found += way
        return found

    return solve(condition, True)


def _atom(atom: Atom, holds: bool, random: Random, may_be_null: Callable[[Slot], bool]) -> list[Atom] | None:
    if isinstance(atom, Equal):
        return [found for each in atom.present for found in with_guard(each)]
    if isinstance(atom, Order) and not holds:
        return [Order(atom.low, atom.high) if atom.seconds else Order(atom.high, atom.low)]
    if not isinstance(atom, Compare):
        return [atom] if holds else []
    if not holds:
        atom = replace(atom, operator=OPPOSITE[atom.operator])
    if atom.operator == "null":
        # An outer join makes nulls of its own.
        if atom.padded_by is not None and (random.random() < 0.5 or not may_be_null(atom.slot)):
            return []
        if not may_be_null(atom.slot):
            return None
    return with_guard(replace(atom, padded_by=None))


def with_guard(atom: Compare) -> list[Atom]:
    """A comparison, and the one that its guard stands for."""
    if atom.guard is None:
        return [atom]
    return [atom, Compare(Slot(atom.slot.relation, atom.guard.column), "=", atom.guard.values)]


def meets(value: Any, kind: ValueKind, comparison: Compare) -> bool:
    operator = comparison.operator
    if value is None or operator in ("null", "not null"):
        return (value is None) == (operator == "null")
    if operator in ("matches", "mismatches"):
        return bool(re.search(str(comparison.values[0]), str(value), re.DOTALL)) == (operator == "matches")
    others = [as_kind(other, kind) for other in comparison.values]
    if operator in ("=", "<>"):
        return (value in others) == (operator == "=")
    return type(value) is type(others[0]) and ORDERINGS[operator](value, others[0])


def values_near(comparison: Compare, kind: ValueKind, random: Random) -> Iterator[Any]:
    """Values that a comparison suggests. They lie on both sides of it, so `meets` must choose."""
    if comparison.operator in ("matches", "mismatches"):
        yield as_kind(example(str(comparison.values[0]), random), kind)
        return
    for constant in random.sample(comparison.values, min(len(comparison.values), 12)):
        value = as_kind(constant, kind)
        if comparison.operator in ("=", "<>"):
            yield value
        if comparison.operator != "=":
            yield from _beside(value, kind, random)


def _beside(value: Any, kind: ValueKind, random: Random) -> Sequence[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, Decimal):
        is_whole = kind is ValueKind.INTEGER or (value == int(value) and abs(value) > 1)
        step = Decimal(random.randint(1, 3)) if is_whole else Decimal(random.randint(1, 9)) / 20
        near = [value + step, value - step, *([value + 1, value - 1] if is_whole else []), value]
        return [Decimal(int(each)) for each in near] if kind is ValueKind.INTEGER else near
    if isinstance(value, datetime):
        gap = random.uniform(1.1, 4) * DAY // 1
        moments = [moved(value, gap), moved(value, -gap), moved(value, 3600), value]
        return [cut(each, "day") for each in moments] if kind is ValueKind.DATE else moments
    if isinstance(value, timedelta):
        return [value + timedelta(minutes=30), value / 2]
    return [f"{value}1", value[:-1], value] if isinstance(value, str) else []

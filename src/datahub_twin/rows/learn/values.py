"""What is known of an expression's value, and conditions on source columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from datahub_twin.names import RelationName
from datahub_twin.rows.model import Slot
from datahub_twin.runners.value_types import ValueKind

_MOST_CHOICES = 24

Scalar = str | Decimal | bool | datetime | timedelta
Operator = Literal["=", "<>", "<", "<=", ">", ">=", "matches", "mismatches", "null", "not null"]
OPPOSITE: dict[Operator, Operator] = {"=": "<>", "<": ">=", ">": "<=", "matches": "mismatches", "null": "not null"}
OPPOSITE |= {value: key for key, value in OPPOSITE.items()}


class Guard(NamedTuple):
    """Narrows a use of one column to some rows, as in `cast(value as int) ... where field = 'age'`."""

    column: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    """A value that is made of one slot."""

    slot: Slot
    kind: ValueKind
    """After any casts."""
    exact: bool = True
    """False where other values went into it too, so that it only moves with the slot."""
    guard: Guard | None = None
    scale: Decimal = Decimal(1)
    offset: Decimal = Decimal(0)
    """A number is `slot * scale + offset`. For a time, the offset is in seconds."""
    grain: str = ""
    """The unit to which a time was cut, such as `month`."""
    before: str = ""
    after: str = ""
    """It is a part of the slot's text, which could be `before + value + after`."""
    prefix: str = ""
    suffix: str = ""
    """It is `prefix + slot + suffix`."""
    pattern: str = ""
    """It is the slot's time, written in this format of `strftime`."""
    padded_by: tuple[tuple[Slot, Slot], ...] | None = None
    """It is null where an outer join on these pairs finds no partner. A window can pad it too."""


@dataclass(frozen=True)
class Constant:
    value: Scalar | None


@dataclass(frozen=True)
class Difference:
    later: Origin | Constant
    earlier: Origin | Constant
    unit: Decimal | None
    """For times, the seconds that one unit of it stands for."""


@dataclass(frozen=True)
class Count:
    """How many rows of these tables fall into a group, or a row's number in it."""

    relations: frozenset[RelationName]


Term = Origin | Constant | Difference | Count | None
"""None is a value that is not understood."""


@dataclass(frozen=True)
class Compare:
    slot: Slot
    operator: Operator
    values: tuple[Scalar, ...] = ()
    """For `=` any of them. For `matches` one regular expression."""
    guard: Guard | None = None
    padded_by: tuple[tuple[Slot, Slot], ...] | None = None


@dataclass(frozen=True)
class Equal:
    """Two slots are compared for equality. Whether that should hold or not, both need a value."""

    present: tuple[Compare, ...]


@dataclass(frozen=True)
class Order:
    low: Slot
    high: Slot
    seconds: float = 0
    """How far two times are apart at least."""


@dataclass(frozen=True)
class Many:
    """A group has at least `count` rows of these tables."""

    relations: frozenset[RelationName]
    count: int


@dataclass(frozen=True)
class Unknown:
    """A condition that is not understood."""

    reads: frozenset[Slot]


@dataclass(frozen=True, eq=False)
class All:
    parts: tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class AnyOf:
    parts: tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class Not:
    part: Condition


Atom = Compare | Equal | Order | Many | Unknown
Condition = Atom | All | AnyOf | Not
TRUE, FALSE = All(()), AnyOf(())


def all_of(parts: Iterable[Condition]) -> Condition:
    kept = tuple(dict.fromkeys(part for part in parts if part is not TRUE))
    if FALSE in kept:
        return FALSE
    if len(kept) > 1:
        return All(kept)
    return kept[0] if kept else TRUE


def any_of(parts: Iterable[Condition]) -> Condition:
    kept = tuple(dict.fromkeys(part for part in parts if part is not FALSE))
    if TRUE in kept:
        return TRUE
    if len(kept) > 1:
        return AnyOf(kept)
    return kept[0] if kept else FALSE


def negated(condition: Condition) -> Condition:
    if condition is TRUE:
        return FALSE
    if condition is FALSE:
        return TRUE
    return condition.part if isinstance(condition, Not) else Not(condition)


class Choice(NamedTuple):
    when: Condition
    term: Term


@dataclass(frozen=True)
class Value:
    choices: tuple[Choice, ...] = (Choice(TRUE, None),)
    reads: frozenset[Slot] = frozenset()
    """Every slot that goes into it, whether or not it is understood how."""

    @property
    def origins(self) -> list[Origin]:
        return [term for _, term in self.choices if isinstance(term, Origin)]

    @property
    def constant(self) -> Scalar | None:
        """Its one value, if it is a constant."""
        term = self.choices[0].term
        return term.value if len(self.choices) == 1 and isinstance(term, Constant) else None

    def mapped(self, change: Callable[[Term], Term]) -> Value:
        return Value(tuple(Choice(when, change(term)) for when, term in self.choices), self.reads)

    def with_origins(self, change: Callable[[Origin], Term]) -> Value:
        return self.mapped(lambda term: change(term) if isinstance(term, Origin) else term)

    def only_when(self, condition: Condition) -> Value:
        return Value(tuple(Choice(all_of((condition, when)), term) for when, term in self.choices), self.reads)

    def reading(self, *others: Value) -> Value:
        return replace(self, reads=self.reads.union(*(other.reads for other in others)))


def single(term: Term, *inputs: Value) -> Value:
    return Value((Choice(TRUE, term),)).reading(*inputs)


def either(values: Iterable[Value]) -> Value:
    """A value that is one of several, as in a CASE or a union."""
    every = list(values)
    choices = tuple(dict.fromkeys(choice for value in every for choice in value.choices if choice.when is not FALSE))
    return Value(choices[:_MOST_CHOICES] or Value().choices).reading(*every)


def boolean(condition: Condition, *inputs: Value) -> Value:
    return Value((Choice(condition, Constant(True)), Choice(negated(condition), Constant(False)))).reading(*inputs)

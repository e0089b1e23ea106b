"""What was learnt, arranged by slot for drawing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import networkx as nx

from datahub_twin.names import RelationName
from datahub_twin.rows.draw.keys import Key, keys_of, unique_columns
from datahub_twin.rows.forms import NO_VALUE, NUMBER_FORMS, TEXT_FORMS, Form
from datahub_twin.rows.learn.learnt import Learnt, Reference, Rule
from datahub_twin.rows.learn.values import OPPOSITE, All, AnyOf, Compare, Condition, Guard, Not, Origin
from datahub_twin.rows.model import ELEMENT, NUMBERS, TIMES, UNTYPED, Slot
from datahub_twin.rows.scalars import as_kind
from datahub_twin.runners.value_types import ValueKind, ValueType

Mends = Mapping[Slot, str]
"""For a slot that made a model fail, the name of the form that it takes instead."""


@dataclass
class SlotPlan:
    type: ValueType
    key: Key | None = None
    key_guards: list[Guard | None] = field(default_factory=list)
    """The rows in which it is joined."""
    comparisons: list[Compare] = field(default_factory=list)
    forms: list[tuple[Guard | None, Form]] = field(default_factory=list)
    required: list[Compare] = field(default_factory=list)
    """What a constraint or a test asks of each value."""
    children: list[str] = field(default_factory=list)
    grain: str = ""
    """It is joined to a time that is cut to this unit."""
    is_joined_whole: bool = False
    """A join compares it as it is, and not cut to a day or a month."""
    around: tuple[str, str] = ("", "")
    """What a join expects before and after its key."""
    holds_key: bool = False
    """A join looks for its key inside it, so a form's samples will not do."""
    may_be_null: bool = True
    is_always_null: bool = False

    @property
    def kind(self) -> ValueKind:
        """What its values are in most rows."""
        return self.forms[0][1].kind if self.forms and not self.is_mixed else self.type.kind

    @cached_property
    def is_mixed(self) -> bool:
        """Whether it holds different things in different rows, as the `value` of a table of fields does."""
        constants = [value for each in self.comparisons if each.guard for value in each.values]
        forms = {form for guard, form in self.forms if guard}
        kinds = {form.kind for form in forms} or ([ValueKind.INTEGER] if any(self.key_guards) else [])
        if len(kinds) > 1 or (ValueKind.JSON in kinds and (any(self.key_guards) or any(constants))):
            return True
        return any(as_kind(value, kind) is None for value in constants for kind in kinds if value)


class Plan:
    def __init__(self, learnt: Learnt, mends: Mends) -> None:
        self.learnt, self.sources = learnt, learnt.sources
        self.unique = unique_columns(learnt)
        self.keys = keys_of(learnt, self.unique)
        self.rules: dict[RelationName, list[Rule]] = defaultdict(list)
        self.references = dict(learnt.references)
        self._slots: dict[Slot, SlotPlan] = {}
        self._entry_keys: dict[Slot, tuple[str, list[Any]]] = {}
        for comparison in learnt.comparisons:
            self[comparison.slot].comparisons.append(comparison)
        # A cast says more about a text than a split does, and a whole number suits a decimal too.
        for origin, form in sorted(learnt.forms, key=lambda each: _looseness(each[1])):
            self[origin.slot].forms.append((origin.guard, form))
        for part in sorted(learnt.parts):
            self[Slot(part.relation, part.column, part.path[:-1])].children.append(part.path[-1])
        for left, right in learnt.equalities:
            self._join(left, right)
            self._join(right, left)
        self._spread()
        for rule in learnt.rules:
            self._obey(rule)
        for slot, name in mends.items():
            forms = NUMBER_FORMS if self[slot].type.kind in NUMBERS else TEXT_FORMS
            self[slot].is_always_null = name == NO_VALUE
            self[slot].forms = [(None, forms[name])] if name in forms else []

    def __getitem__(self, slot: Slot) -> SlotPlan:
        if slot not in self._slots:
            columns = self.sources.rules[slot.relation].columns
            is_required = any(column.not_null for column in columns if column.name == slot.column) or any(
                slot.column in key for key in self.unique.get(slot.relation, ())
            )
            may_be_null = bool(slot.path) or not is_required
            self._slots[slot] = SlotPlan(self.sources.type_of(slot), self.keys.get(slot), may_be_null=may_be_null)
        return self._slots[slot]

    def real_values(self, slot: Slot) -> Sequence[Any]:
        """A column of a seed or a kept table, by row."""
        position = self.sources.slots(slot.relation).index(slot.whole)
        return [] if slot.path else [row[position] for row in self.sources.real[slot.relation]]

    def counts(self, key: Key) -> bool:
        """Whether a unique set of columns includes the key, so that each row needs another of its values."""
        return any(slot.column in columns for slot in key.slots for columns in self.unique.get(slot.relation, ()))

    def entry_keys(self, element: Slot) -> tuple[str, list[Any]]:
        """The field by which the SQL picks among an array's structs, and the texts that it asks for, if any.

        For `(select value from unnest(params) where key = 'page')`, that is `key` and `['page']`.
        """
        if element not in self._entry_keys:
            asked = {
                name: [v for each in self[element.child(name)].comparisons if each.operator == "=" for v in each.values]
                for name, kind in self[element].type.fields
                if kind.kind is ValueKind.TEXT
            }
            name = max(asked, key=lambda each: len(set(asked[each])), default="")
            self._entry_keys[element] = name, list(dict.fromkeys(asked.get(name, ())))
        return self._entry_keys[element]

    def is_entry_key(self, slot: Slot) -> bool:
        if slot.path[-2:-1] != (ELEMENT,):
            return False
        name, texts = self.entry_keys(slot._replace(path=slot.path[:-1]))
        return name == slot.path[-1] and bool(texts)

    def _spread(self) -> None:
        """A time that equals the start of a week must be such a start too, and a text needs its equal's prefix."""
        pairs = self.learnt.equalities
        graph = nx.Graph((a.slot, b.slot) for a, b in pairs if not any(map(_is_reshaped, (a, b))))
        for slots in nx.connected_components(graph):
            grain, around = max(self[slot].grain for slot in slots), max(self[slot].around for slot in slots)
            is_bare = not any(around) or self._must_be_bare(slots)
            for slot in slots:
                self[slot].grain, self[slot].around = grain, ("", "") if is_bare else around
                self[slot].holds_key = any(around)

    def _must_be_bare(self, equal: set[Slot]) -> bool:
        """Whether a prefix or a suffix would spoil the joins among these slots.

        A number cannot hold one. Nor does it help where `tag = id` and `unnest(split(tag, ',')) = id` both stand in the
        SQL: `id` would get it too. The bare key meets both joins, as a list of one.
        """
        if any(self[slot].type.kind not in UNTYPED for slot in equal):
            return True
        return any({a.slot, b.slot} <= equal and any(_around(a, b) + _around(b, a)) for a, b in self.learnt.equalities)

    def _join(self, own: Origin, other: Origin) -> None:
        plan = self[own.slot]
        plan.key_guards.append(own.guard)
        plan.is_joined_whole |= not own.grain and not own.pattern
        if other.kind in TIMES and own.kind not in TIMES and plan.type.kind in UNTYPED | NUMBERS:
            plan.forms.append((own.guard, Form(other.kind, other.pattern)))
        elif other.grain and not own.grain and not own.pattern:
            plan.grain = other.grain
        if any(around := _around(own, other)) and plan.type.kind in UNTYPED:
            plan.around, plan.holds_key = around, True

    def _obey(self, rule: Rule) -> None:
        for relation in {slot.relation for slot in rule.reads}:
            self.rules[relation].append(rule)
        for comparison in _always(rule.condition, holds=True):
            plan = self[comparison.slot]
            if comparison.operator != "not null":
                plan.required += [] if comparison.guard else [comparison]
            elif rule.is_certain:
                plan.may_be_null = False
            for child, parent in comparison.padded_by or () if comparison.operator == "not null" else ():
                if not child.path and not parent.path:
                    self.references[Reference((child,), (parent,))] = None


def _around(own: Origin, other: Origin) -> tuple[str, str]:
    return own.before + other.prefix.removeprefix(own.prefix), other.suffix.removesuffix(own.suffix) + own.after


def _is_reshaped(origin: Origin) -> bool:
    return any((origin.grain, origin.prefix, origin.suffix, origin.before, origin.after))


def _always(condition: Condition, *, holds: bool) -> Iterator[Compare]:
    """The comparisons that every way to meet a condition has."""
    if isinstance(condition, Not):
        yield from _always(condition.part, holds=not holds)
    elif isinstance(condition, Compare):
        yield condition if holds else replace(condition, operator=OPPOSITE[condition.operator])
    elif isinstance(condition, All | AnyOf) and isinstance(condition, All) == holds:
        for part in condition.parts:
            yield from _always(part, holds=holds)


def _looseness(form: Form) -> tuple[bool, bool]:
    return form.kind is ValueKind.TEXT, form.kind is not ValueKind.INTEGER

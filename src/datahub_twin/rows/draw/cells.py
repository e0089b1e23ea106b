"""Drawing one value for one slot of one row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any
from uuid import UUID

from datahub_twin.rows.batches import Batch, Style
from datahub_twin.rows.column_values import in_form, stored
from datahub_twin.rows.draw.demands import Wanted
from datahub_twin.rows.draw.key_values import SHARED, KeyValues
from datahub_twin.rows.draw.plan import Plan, SlotPlan
from datahub_twin.rows.draw.solving import meets, values_near
from datahub_twin.rows.draw.times import Times
from datahub_twin.rows.forms import Form
from datahub_twin.rows.learn.values import Guard
from datahub_twin.rows.model import CONTAINERS, ELEMENT, NUMBERS, TIMES, Slot
from datahub_twin.rows.scalars import as_kind, cut, moved
from datahub_twin.runners.value_types import ValueKind, ValueType

_VARIETY = 9
_ENTRY_CHANCE = 0.85
_SIZES = (1, 1, 10, 100, 700)


@dataclass(frozen=True)
class Cell:
    """The row that a value is drawn for."""

    wanted: Wanted
    drawn: Mapping[str, Any]
    """The row's columns so far."""
    index: int
    """Which of the batch's values a key takes."""
    random: Random
    repeats: bool = False
    """Whether an earlier row has that index too."""

    def passes(self, guard: Guard | None) -> bool:
        return guard is None or self.drawn.get(guard.column) in guard.values


@dataclass(frozen=True)
class Cells:
    plan: Plan
    batch: Batch
    times: Times
    keys: KeyValues

    def draw(self, slot: Slot, cell: Cell) -> Any:
        """A value that the slot's type can hold."""
        plan = self.plan[slot]
        if self._is_null(slot, plan, cell):
            return None
        examples = self.plan.sources.examples.get(slot)
        form = None if examples else self._form(plan, cell)
        is_document = plan.type.kind is ValueKind.JSON or (form is not None and form.kind is ValueKind.JSON)
        if (plan.children and is_document) or plan.type.kind in CONTAINERS:
            whole = cell.random.choice(examples) if examples else self._parts(slot, plan, cell)
            return _as_much_as_fits(whole, plan.type, cell.random)
        kind = form.kind if form else plan.type.kind
        wanted, fallback = [*cell.wanted.get(slot, ()), *plan.required], None
        for candidate in self._candidates(slot, plan, cell, form, kind):
            value = _rounded(as_kind(candidate, kind), kind)
            try:
                result = stored(in_form(value, form) if form and value is not None else value, plan.type)
            except ValueError:
                continue
            if result is not None and all(meets(value, kind, each) for each in wanted):
                return result
            if fallback is None and result is not None and all(meets(value, kind, each) for each in plan.required):
                fallback = result
        return fallback

    def _is_null(self, slot: Slot, plan: SlotPlan, cell: Cell) -> bool:
        if plan.is_always_null or not plan.may_be_null:
            return plan.is_always_null
        if wanted := cell.wanted.get(slot):
            return wanted[0].operator == "null"
        if self.batch.style is Style.PLAIN or any(each.column == slot.column for each in cell.wanted if each.path):
            return False
        if plan.kind is ValueKind.TEXT and slot in self.plan.learnt.listed:
            # A macro that makes a column of each value seldom expects a null.
            return False
        is_tested = any(each.operator == "null" and each.padded_by is None for each in plan.comparisons)
        return cell.random.random() < (0.3 if is_tested else 0.08) * (0.4 if plan.key else 1)

    def _parts(self, slot: Slot, plan: SlotPlan, cell: Cell) -> Any:
        kind = plan.type.kind
        if kind is ValueKind.ARRAY or (ELEMENT in plan.children and kind is not ValueKind.MAP):
            if not plan.type.size and (entries := self._entries(slot.child(ELEMENT), cell)):
                return entries
            count = plan.type.size if kind is ValueKind.ARRAY and plan.type.size else cell.random.randint(2, 3)
            # Only the first element need meet what is wanted of it.
            others = [Cell({}, cell.drawn, (cell.index + n) % SHARED, cell.random) for n in range(1, count)]
            return [self.draw(slot.child(ELEMENT), each) for each in (cell, *others)]
        names = [name for name, _ in plan.type.fields] or plan.children or ["key"]
        if plan.type.key and plan.type.key.kind is not ValueKind.TEXT:
            key = self._plain(slot, self.plan[slot], plan.type.key.kind, cell.random)
            return {(plan.type.key.choices or [key])[0]: self.draw(slot.child(names[0]), cell)}
        if plan.type.key and plan.type.key.choices:
            names = list(plan.type.key.choices)
        return {name: self.draw(slot.child(name), cell) for name in names}

    def _entries(self, element: Slot, cell: Cell) -> list[Any]:
        """At most one struct for each key that the SQL asks for. There are none if it picks no struct by a key."""
        name, texts = self.plan.entry_keys(element)
        if not texts:
            return []
        # Nothing says of which entry a value is wanted, so then there are all, and each meets it.
        is_wanted = any(each.column == element.column for each in cell.wanted)
        if self.batch.style is not Style.PLAIN and not is_wanted:
            texts = [text for text in texts if cell.random.random() < _ENTRY_CHANCE]
        values = [self._parts(element, self.plan[element], cell) for _ in range(SHARED)]
        return [cell.random.choice(values) | {name: text} for text in (*texts, f"another {name}")]

    def _form(self, plan: SlotPlan, cell: Cell) -> Form | None:
        # A warehouse may cast before it filters, so a guard counts only where the column holds several things.
        forms = (form for guard, form in plan.forms if cell.passes(guard) or not plan.is_mixed)
        return next(forms, None)

    def _candidates(self, slot: Slot, plan: SlotPlan, cell: Cell, form: Form | None, kind: ValueKind) -> Iterator[Any]:
        """Values in the order of preference."""
        random = cell.random
        is_joined = not plan.is_mixed or any(map(cell.passes, plan.key_guards))
        samples = form.samples if form else ()
        if plan.key and is_joined and not (samples and len(plan.key.slots) == 1 and not plan.holds_key):
            for index in (cell.index, *range(SHARED)):
                value = self.keys.value(plan.key, index)
                if kind in TIMES and (moment := as_kind(value, kind)):
                    value = self._joined_time(moment, plan, cell)
                yield f"{plan.around[0]}{value}{plan.around[1]}" if any(plan.around) else value
        if given := self.plan.sources.examples.get(slot) or plan.type.choices:
            yield from random.sample(given, len(given))
        elif kind not in TIMES and random.random() < (0.8 if plan.is_mixed else 0.55):
            compared = [
                each for each in plan.comparisons if each.values and (cell.passes(each.guard) or not plan.is_mixed)
            ]
            for comparison in random.sample(compared, min(len(compared), 1)):
                near = list(values_near(comparison, kind, random))
                yield from random.sample(near, min(len(near), 1)) if not samples else ()
        yield from random.sample(samples, len(samples))
        if kind is not ValueKind.OTHER:
            yield from (self._plain(slot, plan, kind, random) for _ in range(3))
            for comparison in (*cell.wanted.get(slot, ()), *plan.required):
                if not samples or comparison.operator != "matches":
                    yield from values_near(comparison, kind, random)
            yield from (random.randint(1, _VARIETY), Decimal(random.randint(1, _VARIETY)) / 10, "0.01")

    def _joined_time(self, moment: datetime, plan: SlotPlan, cell: Cell) -> datetime:
        """Only as many are equal as the join needs, since equal times tie wherever rows are sorted."""
        if plan.is_joined_whole and (plan.grain or not cell.repeats or plan.type.kind is ValueKind.DATE):
            return cut(moment, plan.grain)
        return moved(moment, cell.random.random() * (3 * self.times.step if cell.repeats else 600) // 1)

    def _plain(self, slot: Slot, plan: SlotPlan, kind: ValueKind, random: Random) -> Any:
        """A value that nothing in the SQL suggests."""
        number = random.randint(1, _VARIETY)
        if kind in NUMBERS:
            return self._number(slot, kind, number, random)
        if kind in TIMES:
            moment = self.times.moment(slot, random)
            return cut(moment, plan.grain) if plan.grain else moment
        if kind is ValueKind.BOOLEAN:
            return random.random() < 0.5
        if kind in (ValueKind.INTERVAL, ValueKind.TIME):
            return timedelta(hours=number + 6 * (self.times.rank(slot) or 0), minutes=15)
        if kind is ValueKind.UUID:
            return str(UUID(int=random.getrandbits(128), version=4))
        name = slot.name.lower()
        text = f"user{number}@example.com" if "email" in name else f"{name}_{number}"
        return {"key": text} if kind is ValueKind.JSON and not slot.path else text

    def _number(self, slot: Slot, kind: ValueKind, number: int, random: Random) -> Decimal:
        learnt, rank = self.plan.learnt, self.times.rank(slot)
        size = learnt.divisors.get(slot, Decimal(1))
        if rank is not None:
            number = 1 + number // 3 + 4 * rank
        if rank is not None or (slot in learnt.measured and self.batch.focus):
            size *= self.batch.random("size", slot.relation if self.batch.focus else "").choice(_SIZES)
        if kind is ValueKind.INTEGER:
            return number * size
        fraction = Decimal(random.randint(0, 99)) / 100
        return (number * (1 if rank is not None else random.randint(1, 12)) + fraction) * size


def _as_much_as_fits(value: Any, type: ValueType, random: Random) -> Any:
    """A document loses keys until a short text holds it, and a map those that its type refuses. Else it is null."""
    while True:
        try:
            return stored(value, type)
        except ValueError:
            if not (isinstance(value, dict) and value):
                return None
            lost = random.choice(list(value))
            value = {key: item for key, item in value.items() if key != lost}


def _rounded(value: Any, kind: ValueKind) -> Any:
    if value is not None and kind is ValueKind.INTEGER:
        return Decimal(int(value))
    return cut(value, "day") if value is not None and kind is ValueKind.DATE else value

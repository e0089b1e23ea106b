"""The values that each key has in one batch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from random import Random
from typing import Any
from uuid import UUID

from datahub_twin.rows.batches import Batch
from datahub_twin.rows.draw.demands import Demand
from datahub_twin.rows.draw.keys import Key
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.solving import meets, values_near
from datahub_twin.rows.draw.times import Times
from datahub_twin.rows.learn.values import Compare
from datahub_twin.rows.model import NUMBERS, TIMES
from datahub_twin.rows.scalars import DAY, as_kind, cut, moved
from datahub_twin.runners.value_types import ValueKind

PER_BATCH = 50
"""How many values a key has in a batch. The last is the one that no parent has."""
SHARED = 3
"""How many of them most rows use."""
_LETTERS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"


class KeyValues:
    """All keys count through the same numbers, so that even a join that is not understood finds partners."""

    def __init__(self, plan: Plan, batch: Batch, demands: Sequence[Demand], times: Times) -> None:
        self._plan, self._batch, self._times = plan, batch, times
        self._values: dict[tuple[Key, int], Any] = {}
        self._demands: dict[Key, list[tuple[Compare, float]]] = defaultdict(list)
        for demand in demands:
            for atom in demand.atoms:
                if isinstance(atom, Compare) and atom.values and (key := plan.keys.get(atom.slot)):
                    self._demands[key].append((atom, demand.chance))

    def value(self, key: Key, index: int) -> Any:
        if (key, index) not in self._values:
            self._values[key, index] = self._choose(key, index)
        return self._values[key, index]

    def _choose(self, key: Key, index: int) -> Any:
        random = self._batch.random("key", key.slots[0], index)
        taken = [self.value(key, earlier) for earlier in range(min(index, 6))]
        required = [each for slot in key.slots for each in self._plan[slot].required]
        usual = list(self._usual(key, index, random))
        candidates = [value for value in usual if value not in taken] + usual
        for comparison, chance in self._demands[key] if index < SHARED else ():
            is_met = any(meets(value, key.kind, comparison) for value in taken) and comparison.operator == "="
            if not is_met and random.random() < chance:
                more = [*candidates, *filter(_is_a_value, values_near(comparison, key.kind, random))]
                candidates = [value for value in more if meets(value, key.kind, comparison)] or candidates
                if comparison.operator in ("=", "matches"):
                    break
        candidates += filter(_is_a_value, (v for each in required for v in values_near(each, key.kind, random)))
        return next((v for v in candidates if all(meets(v, key.kind, each) for each in required)), candidates[0])

    def _usual(self, key: Key, index: int, random: Random) -> Iterator[Any]:
        """Values in the order of preference."""
        plan, sources = self._plan, self._plan.sources
        for slot in key.slots if index < PER_BATCH - 1 else ():
            given: Sequence[Any] = sources.examples.get(slot) or plan[slot].type.choices
            given = random.sample(given, len(given))
            if key.kind in TIMES and slot.relation in sources.real:
                given = [self._times.real.get(slot)] if index == 0 else []
            elif slot.relation in sources.real and (column := plan.real_values(slot)):
                # All of a real table's keys take the same row, so that a join on several of them matches.
                row = self._batch.random("real", slot.relation, index).randrange(len(column))
                given = [*column[row:], *column[:row]][:200]
            yield from filter(_is_a_value, (as_kind(value, key.kind) for value in given))
        named = [
            each for slot in key.slots for each in plan[slot].comparisons if each.operator == "=" and not each.guard
        ]
        if named and not key.identifies and key.kind not in TIMES and random.random() < 0.6:
            yield from filter(_is_a_value, values_near(random.choice(named), key.kind, random))
        yield self._new(key, index, random)

    def _new(self, key: Key, index: int, random: Random) -> Any:
        number = (self._batch.number + 2) * PER_BATCH + index + 1
        if key.kind in TIMES:
            moment = moved(self._times.moment(key.slots[0], random), index * DAY if self._plan.counts(key) else 0)
            return cut(moment, "day") if key.kind is ValueKind.DATE else moment
        if key.kind is ValueKind.UUID:
            return str(UUID(int=number, version=4))
        if key.kind is ValueKind.BOOLEAN:
            return random.random() < 0.5
        types = [self._plan[slot].type for slot in key.slots]
        room = min((each.size - each.scale for each in types if each.size), default=100)
        if key.kind in NUMBERS:
            return Decimal(1 + (number - 1) % max(10 ** min(room, 9) - 1, 1))
        if key.kind in (ValueKind.TIME, ValueKind.INTERVAL):
            return as_kind(f"{number} seconds", key.kind)
        text = str(number) if key.is_numbered else f"{key.slots[0].name.lower()}_{number}"
        short = "".join(_LETTERS[number // len(_LETTERS) ** place % len(_LETTERS)] for place in range(min(room, 3)))
        return text if len(text) <= room else short


def _is_a_value(value: Any) -> bool:
    return value is not None

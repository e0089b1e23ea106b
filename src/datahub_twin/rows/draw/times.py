"""When a batch's events happen, and which of its times and numbers are larger than which."""

import re
from collections.abc import Sequence
from datetime import datetime
from random import Random

import networkx as nx

from datahub_twin.rows.batches import Batch, Style
from datahub_twin.rows.draw.demands import Demand
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.solving import atoms_for, meets, values_near
from datahub_twin.rows.learn.values import Compare, Order
from datahub_twin.rows.model import TIMES, Slot
from datahub_twin.rows.scalars import DAY, as_kind, moved
from datahub_twin.runners.value_types import ValueKind

_WITHOUT_A_CLOCK = datetime(2024, 6, 14)
# How many days ago a batch starts, and the hours from one of its events to the next. A longer past is tried only
# for a purpose, since a model with a row for each day grows with it.
_PERIODS = ((3, 7), (9, 26), (22, 70), (1, 0.4), (40, 130), (13, 30), (64, 220), (5, 2), (33, 9), (2, 3))
_LONG_PERIODS = ((130, 400), (400, 900), (380, 30), (0.5, 50), (20, 400))
_EARLY = re.compile(r"creat|start|begin|open|from|first|birth|sign|order|plac", re.IGNORECASE)
_LATE = re.compile(r"end|clos|_to$|until|resol|updat|modif|expir|last|complet|load|sync|delet|due", re.IGNORECASE)


class Times:
    def __init__(self, plan: Plan, batch: Batch, demands: Sequence[Demand]) -> None:
        self._plan, self._batch, random = plan, batch, batch.random("times")
        is_long = batch.focus and random.random() < 0.2
        days, hours = random.choice(_LONG_PERIODS) if is_long else _PERIODS[batch.number % len(_PERIODS)]
        self.step = hours * 3600
        self._strict: set[Slot] = set()
        graph = self._orders(demands, random)
        if not is_long:
            # All events should be past.
            self.step = min(self.step, days * DAY / (nx.dag_longest_path_length(graph) + 5))
        self._ranks: dict[Slot, int] = {}
        self._offsets: dict[Slot, float] = {}
        for slot in nx.lexicographical_topological_sort(graph):
            before = [(low, graph.edges[low, slot]["seconds"]) for low in graph.predecessors(slot)]
            self._ranks[slot] = max((self._ranks[low] + 1 for low, _ in before), default=0)
            is_a_day = slot in self._strict and plan[slot].kind is ValueKind.DATE
            gap = self.step + DAY if is_a_day else self.step
            later = (self._offsets[low] + gap + 1.2 * seconds for low, seconds in before)
            self._offsets[slot] = max(self._usual_offset(slot), *later, 0)
        self.start = self._start(days, demands, random)
        self.real: dict[Slot, datetime] = {}
        """A time of a seed or a kept table, around which the batch is placed so that a join with that matches."""
        if (columns := real_times(plan)) and random.random() < (0.5 if plan.learnt.reads_clock else 0.9):
            slot = random.choice(sorted(columns))
            self.real[slot] = random.choice(columns[slot])
            self.start = moved(self.real[slot], -self._offset(self._standing_for(slot)))

    def rank(self, slot: Slot) -> int | None:
        """How many of the slots that it is compared with lie below it; None if it is compared with none."""
        return self._ranks.get(slot)

    def moment(self, slot: Slot, random: Random) -> datetime:
        """A row's time lies less than a step after the slot's own, or in a rough batch sometimes three times as far."""
        slot, spread = self._standing_for(slot), 0.9
        if self._batch.style is not Style.PLAIN and slot not in self._strict and random.random() < 0.5:
            spread *= 3
        return moved(self.start, (self._offset(slot) + random.random() * spread * self.step) // 1)

    def _standing_for(self, slot: Slot) -> Slot:
        """Times that are joined have one place among the others."""
        key = self._plan.keys.get(slot)
        return key.slots[0] if key and key.kind in TIMES else slot

    def _offset(self, slot: Slot) -> float:
        return self._offsets[slot] // 1 if slot in self._offsets else self._usual_offset(slot) // 1

    def _usual_offset(self, slot: Slot) -> float:
        if _LATE.search(slot.name):
            return 2 * self.step
        return 0 if _EARLY.search(slot.name) else self.step

    def _start(self, days: float, demands: Sequence[Demand], random: Random) -> datetime:
        learnt, dates = self._plan.learnt, known_dates(self._plan)
        latest = learnt.today if learnt.reads_clock else max(dates, default=_WITHOUT_A_CLOCK)
        start = moved(latest, -days * DAY)
        if dates and self._batch.focus and random.random() < 0.25:
            start = moved(random.choice(dates), random.choice((-1, 1, 1)) * days * DAY)
        start = moved(start, -random.randrange(10 * 3600, 16 * 3600))
        met: list[Compare] = []
        for demand in demands:
            wanted = [
                a for a in demand.atoms if isinstance(a, Compare) and a.values and self._plan[a.slot].kind in TIMES
            ]
            if wanted and random.random() < demand.chance:
                near = (value for each in wanted for value in values_near(each, ValueKind.TIMESTAMP, random) if value)
                for candidate in (start, *near):
                    if all(meets(candidate, ValueKind.TIMESTAMP, each) for each in (*met, *wanted)):
                        start, met = (candidate if _is_plausible(candidate) else start), [*met, *wanted]
                        break
        return start

    def _orders(self, demands: Sequence[Demand], random: Random) -> "nx.DiGraph[Slot]":
        learnt = self._plan.learnt
        graph: nx.DiGraph[Slot] = nx.DiGraph()
        ruled = [atom for rule in learnt.rules for atom in atoms_for(rule.condition, random, lambda _: False) or ()]
        self._strict = {self._standing_for(slot) for a in ruled if isinstance(a, Order) for slot in (a.low, a.high)}
        demanded = [atom for demand in demands if random.random() < demand.chance for atom in demand.atoms]
        others = [Order(order.low, order.high) for order in random.sample(list(learnt.orders), len(learnt.orders))]
        for order in (*ruled, *demanded, *others):
            if isinstance(order, Order):
                low, high = self._standing_for(order.low), self._standing_for(order.high)
                graph.add_nodes_from((low, high))
                if not graph.has_edge(low, high) and not nx.has_path(graph, high, low):
                    graph.add_edge(low, high, seconds=order.seconds)
        return graph


def known_dates(plan: Plan) -> list[datetime]:
    """Those that the SQL spells out, and the last of each real column that a generated time is compared with."""
    learnt = plan.learnt
    dates = {*learnt.dates, *(value for each in learnt.comparisons for value in each.values)}
    dates.update(moments[-1] for moments in real_times(plan).values())
    return sorted(date for date in dates if isinstance(date, datetime) and _is_plausible(date))


def real_times(plan: Plan) -> dict[Slot, list[datetime]]:
    """The values of each real column that another time is compared with, in order."""
    compared = {origin.slot for pair in plan.learnt.equalities for origin in pair}
    compared |= {slot for order in plan.learnt.orders for slot in (order.low, order.high)}
    found = {}
    for slot in compared:
        if slot.relation in plan.sources.real and plan[slot].type.kind in TIMES:
            moments = {as_kind(value, ValueKind.TIMESTAMP) for value in plan.real_values(slot)}
            found[slot] = sorted(filter(_is_plausible, filter(None, moments)))
    return {slot: moments for slot, moments in found.items() if moments}


def _is_plausible(moment: datetime) -> bool:
    """Dates such as 1970-01-01 and 9999-12-31 stand for "never" and "always"."""
    return 1990 < moment.year < 2060

"""Finding the rows that matter to a fault that hits only a share of a table.

A filter may pass one row of a hundred. Losing a tenth of the rows then shows nothing there, unless that row is among
them. So Twin finds it, by hitting halves of the table, and moves it to a place that the fault hits.
"""

from collections.abc import Collection, Sequence

from datahub_twin.faults.base import Fault
from datahub_twin.faults.rows import DropRows, DuplicateRows, Freeze
from datahub_twin.faults.values import UnseenValue
from datahub_twin.names import RelationName
from datahub_twin.progress import slow_step
from datahub_twin.rows.dependencies import Dependencies
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.model import TIMES, Rows, Slot
from datahub_twin.rows.observer import Observer
from datahub_twin.rows.placement import Placement, hit_by_default
from datahub_twin.rows.readers import Readers

_TRIES_PER_EFFORT = 4
"""How many halves of one table may be hit, for each round of mending that is allowed."""
_BUILDS_PER_EFFORT = 600
"""How many readers may be rebuilt for all tables, likewise. Below a table with many, this ends the search first."""
_FEWEST_BUILDS, _MOST_BUILDS = 10, 30
"""The bounds of one table's share of those."""


def find_placements(
    observer: Observer, readers: Readers, found: Dependencies, plan: Plan, rows: Rows, effort: int
) -> dict[str, Placement]:
    """By table. The observer must hold a build on these rows."""
    # A table that refers to itself may need its parents loaded first.
    nested = {each.child[0].relation for each in plan.references if each.child[0].relation == each.parent[0].relation}
    tables = [name for name in rows if len(rows[name]) > 1 and readers.below(name) and name not in nested]
    placements = {}
    builds = effort * max(_FEWEST_BUILDS, min(_MOST_BUILDS, _BUILDS_PER_EFFORT // max(1, len(tables))))
    with slow_step("Generating rows: looking for the rows that matter most, table by table") as step:
        for name in step.over(tables):
            table = _Table(observer, readers, found, name, len(rows[name]), effort * _TRIES_PER_EFFORT, builds)
            placement = Placement(table.find_swaps(plan), table.find_newest(plan))
            if any(placement):
                placements[str(name)] = placement
    return placements


class _Table:
    def __init__(
        self,
        observer: Observer,
        readers: Readers,
        found: Dependencies,
        name: RelationName,
        rows: int,
        tries: int,
        builds: int,
    ) -> None:
        self._observer, self._readers, self._found, self._name = observer, readers, found, name
        self._below = [reader for reader in readers.below(name) if found.counts.get(reader)]
        self._tries, self._builds = tries, builds
        self._numbers = list(range(1, rows + 1))
        self._hit = hit_by_default(rows)
        """The rows that will stand where a fault hits. The first `_needed` were put there for a victim."""
        self._needed = 0
        self._loss = DropRows(asset=str(name))
        self._shown: dict[Fault, set[str]] = {}

    def find_swaps(self, plan: Plan) -> tuple[tuple[int, int], ...]:
        possible: dict[Fault, Sequence[str]] = dict.fromkeys(
            (self._loss, DuplicateRows(asset=str(self._name))), self._below
        )
        for slot in plan.sources.slots(self._name):
            if nulled := self._found.shown(slot):
                possible[UnseenValue(asset=str(self._name), column=slot.column)] = nulled
        for fault, victims in possible.items():
            if fault.hit_column and not self._has_room():
                break
            self._shown[fault] = self._victims(fault, victims, self._hit)
            lacking = [victim for victim in victims if victim not in self._shown[fault]]
            if lacking and self._has_room():
                self._search(fault, self._victims(fault, lacking, self._numbers), self._numbers)
        places = hit_by_default(len(self._numbers))
        moved_in, moved_out = set(self._hit) - set(places), set(places) - set(self._hit)
        return tuple(zip(sorted(moved_in), sorted(moved_out), strict=True))

    def find_newest(self, plan: Plan) -> tuple[str, ...]:
        """The times that no condition reads may go to any row, if the victims that a freeze lacks ignore them too."""
        free = [slot for slot in plan.sources.slots(self._name) if _is_a_free_time(plan, slot)]
        lost = self._shown[self._loss]
        lacking = lost - self._victims(Freeze(asset=str(self._name)), lost, None) if free else set()
        return tuple(slot.column for slot in free if lacking - set(self._found.shown(slot)))

    def _search(self, fault: Fault, victims: set[str], numbers: Sequence[int]) -> None:
        """Hitting all these rows damages these victims. Find the fewest that do, and take them."""
        middle = len(numbers) // 2
        for half in (numbers[:middle], numbers[middle:]) if middle else ():
            if (lacking := victims - self._shown[fault]) and self._has_room():
                self._tries -= 1
                self._search(fault, self._victims(fault, lacking, half), half)
        if victims - self._shown[fault] and self._has_room():
            self._take(fault, numbers, victims)

    def _take(self, fault: Fault, numbers: Sequence[int], victims: set[str]) -> None:
        """Put these rows in the place of others, if more victims are gained than lost.

        Of the other faults, only those in whole rows are tried again, since there may be one for each column.
        """
        needed = list(dict.fromkeys([*self._hit[: self._needed], *numbers]))
        others = [number for number in self._hit if number not in needed]
        room = len(self._hit) - len(needed)
        for kept in (others[:room], others[len(others) - room :]) if room >= 0 else ():
            hit = [*needed, *kept]
            self._tries -= 1
            shown = {
                each: self._victims(each, {*earlier, *victims} if each == fault else earlier, hit)
                for each, earlier in self._shown.items()
                if each == fault or not each.hit_column
            }
            if sum(len(now) - len(self._shown[each]) for each, now in shown.items()) > 0:
                self._hit, self._needed = hit, len(needed)
                self._shown |= shown
                return

    def _has_room(self) -> bool:
        return self._tries > 0 and self._builds > 0 and self._needed < len(self._hit)

    def _victims(self, fault: Fault, among: Collection[str], numbers: Sequence[int] | None) -> set[str]:
        if not among:
            return set()
        self._builds -= len(
            {each for victim in among for each in self._readers.above(victim)}.intersection(self._below)
        )
        return set(self._observer.victims(self._name, fault, among, numbers) or ()).intersection(among)


def _is_a_free_time(plan: Plan, slot: Slot) -> bool:
    learnt = plan.learnt
    is_read = any(slot in step.reads for step in learnt.steps) or any(slot in rule.reads for rule in learnt.rules)
    is_ordered = any(slot in (order.low, order.high) for order in learnt.orders)
    return plan[slot].type.kind in TIMES and not (plan[slot].key or is_read or is_ordered)

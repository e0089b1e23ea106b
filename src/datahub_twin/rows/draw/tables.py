"""Drawing a batch's rows for each table, and putting batches together."""

from collections.abc import Sequence
from random import Random
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.rows.batches import Batch, Style
from datahub_twin.rows.draw.cells import Cell, Cells
from datahub_twin.rows.draw.demands import Demand, Demands, by_table
from datahub_twin.rows.draw.integrity import Drawn, consistent
from datahub_twin.rows.draw.key_values import PER_BATCH, SHARED, KeyValues
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.times import Times
from datahub_twin.rows.learn.values import Many
from datahub_twin.rows.model import TIMES, Rows, Slot
from datahub_twin.rows.readers import Readers

_MOST_KINDS = 12


class Drawing:
    def __init__(self, plan: Plan, readers: Readers) -> None:
        self.plan, self._readers = plan, readers
        self._demands = Demands(plan, readers)
        self._drawn: dict[Batch, Drawn] = {}

    def rows(self, batches: Sequence[Batch]) -> Rows:
        for batch in batches:
            if batch not in self._drawn:
                self._drawn[batch] = self._draw(batch)
        return consistent(self.plan, [self._drawn[batch] for batch in batches])

    def _draw(self, batch: Batch) -> Drawn:
        demands = self._demands.of(batch)
        times = Times(self.plan, batch, demands)
        cells = Cells(self.plan, batch, times, KeyValues(self.plan, batch, demands, times))
        on_table, parents = by_table(demands), {reference.parent[0].relation for reference in self.plan.references}
        groups = [(atom, d.chance) for d in demands for atom in d.atoms if isinstance(atom, Many)]
        drawn = {}
        for relation in self.plan.sources.generated:
            random = batch.random("table", relation)
            is_left_out = batch.style is Style.SPARSE and relation not in parents and random.random() < 0.2
            if not is_left_out and (self._readers.below(relation) or not batch.focus or relation in parents):
                sizes = [
                    many.count for many, chance in groups if relation in many.relations and random.random() < chance
                ]
                group = max((size for size in sizes if batch.focus or size <= 6), default=0)
                drawn[relation] = self._table(cells, relation, on_table[relation], group, random)
        return drawn

    def _table(
        self, cells: Cells, relation: RelationName, demands: Sequence[Demand], group: int, random: Random
    ) -> list[dict[str, Any]]:
        """`group` is how many rows should share their keys."""
        batch, slots = cells.batch, self.plan.sources.slots(relation)
        counters = self._counters(relation)
        has_own_key = any(len(key) == 1 for key in self.plan.unique[relation])
        extra = 0 if has_own_key and batch.style is Style.PLAIN else random.randint(1, 2)
        # Rows with keys of their own would have no children, so more of them show little.
        least, most_added = SHARED + extra + max(group - 1, 0), 0 if has_own_key else self._kinds_of_row(relation)
        wanted, together = self._demands.rows(batch, relation, demands, least, most_added)
        together += max(group - 1, 0)
        guards = {each.guard.column for slot in slots for each in self.plan[slot].comparisons if each.guard}
        guards |= {guard.column for slot in slots for guard, _ in self.plan[slot].forms if guard}
        guards |= {guard.column for slot in slots for guard in self.plan[slot].key_guards if guard}
        rows: list[dict[str, Any]] = [{} for _ in wanted[: PER_BATCH - 1]]
        for slot in sorted(slots, key=lambda slot: slot.column not in guards):
            own, taken = batch.random("column", slot), set[int]()
            for position, row in enumerate(rows):
                index = position if slot in counters else _index(batch, position, together, own)
                row[slot.column] = cells.draw(slot, Cell(wanted[position], row, index, own, index in taken))
                taken.add(index)
        return rows

    def _kinds_of_row(self, relation: RelationName) -> int:
        """The most constants that one of the table's columns is compared with, up to a limit."""
        plans = (self.plan[slot] for slot in self.plan.sources.slots(relation))
        counts = (len({value for each in plan.comparisons for value in each.values}) for plan in plans)
        return min(max(counts, default=0), _MOST_KINDS)

    def _counters(self, relation: RelationName) -> set[Slot]:
        """For each set of unique columns, the one that differs from row to row: the least joined."""

        def joins(slot: Slot) -> tuple[bool, int]:
            key = self.plan[slot].key
            return self.plan[slot].kind not in TIMES, len(key.slots) if key else 0

        return {min((Slot(relation, column) for column in key[::-1]), key=joins) for key in self.plan.unique[relation]}


def _index(batch: Batch, position: int, together: int, random: Random) -> int:
    """Which of a key's values a row takes. The first rows all take the first, so that they join."""
    if batch.style is Style.PLAIN:
        return max(position - together + 1, 0) % SHARED
    if position < together and random.random() < 0.85:
        return 0
    if batch.style is Style.SPARSE and random.random() < 0.2:
        return PER_BATCH - 1
    return max(random.randrange(-2, SHARED), 0)

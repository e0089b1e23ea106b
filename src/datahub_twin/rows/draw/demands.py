"""Which conditions a batch sets out to meet, and in which of its rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from random import Random

from datahub_twin.names import RelationName
from datahub_twin.rows.batches import Batch, Focus, Style
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.solving import atoms_for, meets, values_near, with_guard
from datahub_twin.rows.learn.learnt import Step
from datahub_twin.rows.learn.values import Atom, Compare, Condition, negated
from datahub_twin.rows.model import Slot
from datahub_twin.rows.readers import Readers
from datahub_twin.runners.value_types import ValueKind

Wanted = dict[Slot, tuple[Compare, ...]]
"""What one row's slots should meet."""

_BRANCH_CHANCE = 0.12


@dataclass(frozen=True, eq=False)
class Demand:
    """One way to meet one condition."""

    atoms: tuple[Atom, ...]
    chance: float
    """How likely each row is to meet it. From 1 up, it serves the batch's focus, and the higher the sooner."""


class Demands:
    def __init__(self, plan: Plan, readers: Readers) -> None:
        self._plan, self._readers = plan, readers
        self._steps = plan.learnt.steps_by_reader()
        self._possible = cache(self._has_a_value)

    def of(self, batch: Batch) -> list[Demand]:
        """The most pressing first."""
        found = [demand for rank, focus in enumerate(batch.focus) for demand in self._for_focus(batch, focus, rank)]
        for reader, steps in self._steps.items():
            random = batch.random("steps", reader)
            for step in steps:
                if step.filters or random.random() < _BRANCH_CHANCE:
                    atoms = self._solve(step.condition, batch, random, needs_it=step.filters)
                    found.append(Demand(atoms, self._chance(step, atoms) * random.uniform(0.9, 1)))
        return sorted((demand for demand in found if demand.atoms), key=lambda demand: -demand.chance)

    def rows(
        self, batch: Batch, relation: RelationName, demands: Sequence[Demand], least: int, most_added: int
    ) -> tuple[list[Wanted], int]:
        """What each of a table's rows should meet, and how many of the first should share their keys.

        Demands that exclude each other, such as those for two event types, get up to `most_added` more rows.
        """
        random, rows, together = batch.random("rows", relation), list[Wanted](), 1
        certain = [rule.condition for rule in self._plan.rules[relation] if rule.is_certain]
        inferred = [rule.condition for rule in self._plan.rules[relation] if not rule.is_certain]
        others = [demand for demand in demands if demand.chance < 1 and random.random() < 1.6 * demand.chance]
        unmet = [demand for demand in demands if demand.chance >= 1] + random.sample(others, len(others))
        while len(rows) < least + together - 1:
            wanted: Wanted = {}
            self._obey(wanted, certain, batch, relation, random)
            first = [demand for demand in unmet if demand.chance >= 1] or unmet[: min(len(rows), 1)]
            if batch.focus and batch.style is not Style.PLAIN:
                # A rule that was only inferred may be too strict, which the tests will tell.
                self._add_each(wanted, first)
            self._obey(wanted, inferred, batch, relation, random)
            met = self._add_each(wanted, first)
            is_focused = bool(batch.focus) and len(rows) < together
            # The last row of a rough batch is left to chance, so that each filter has rows that it stops too.
            if batch.style is Style.PLAIN or len(rows) < least + together - 2:
                most = 1 if is_focused else 0.85
                met += self._add_each(wanted, (each for each in demands if random.random() < min(each.chance, most)))
            unmet = [demand for demand in unmet if demand not in met and demand not in first[:1]]
            if together <= most_added and not all(self._add(dict(wanted), demand.atoms) for demand in unmet):
                together += 1
            rows.append(wanted)
        return rows, together

    def _add_each(self, wanted: Wanted, demands: Iterable[Demand]) -> list[Demand]:
        return [demand for demand in demands if self._add(wanted, demand.atoms)]

    def _add(self, wanted: Wanted, atoms: Iterable[Atom]) -> bool:
        """Add all the comparisons to what a row should meet, unless one conflicts with that."""
        more: Wanted = {}
        for atom in atoms:
            # An array has an entry for each key, whatever is asked of it.
            if isinstance(atom, Compare) and not self._plan.is_entry_key(atom.slot):
                known = more.get(atom.slot, wanted.get(atom.slot, ()))
                more[atom.slot] = known if atom in known else (*known, atom)
        if not all(map(self._possible, more.values())):
            return False
        wanted.update(more)
        return True

    def _for_focus(self, batch: Batch, focus: Focus, rank: int) -> Iterator[Demand]:
        random = batch.random("focus", *focus)
        above = self._readers.above(focus.reader)
        steps = [step for reader in above for step in self._steps[reader]]
        slots = {slot for step in steps for slot in step.reads if str(slot.whole) == focus.column}
        on_the_way = {reader for slot in slots for reader in self._readers.below(slot.relation)}
        first = 2 + 1 / (1 + rank)
        # The column matters where a condition on it holds, and sometimes only where one does not.
        involved = [step for step in steps if not slots.isdisjoint(step.reads)]
        for step in random.sample(involved, min(len(involved), random.randint(1, 3))):
            condition = step.condition if random.random() < 0.7 else negated(step.condition)
            yield Demand(self._solve(condition, batch, random), first + 0.002)
        yield from (Demand((Compare(slot, "not null"),), first + 0.003) for slot in sorted(slots))
        for step in random.sample(steps, len(steps)):
            if step.filters:
                is_near = step.reader in on_the_way or (step.reader, step.cte) == (focus.reader, focus.cte)
                yield Demand(self._solve(step.condition, batch, random), first if is_near else first - 1)

    def _solve(self, condition: Condition, batch: Batch, random: Random, needs_it: bool = True) -> tuple[Atom, ...]:
        """A way without nulls is preferred, since a null shows nothing when it is nulled."""
        is_plain = batch.style is Style.PLAIN
        atoms = atoms_for(condition, random, lambda _: False) if is_plain or random.random() < 0.6 else None
        if atoms is None and (needs_it or not is_plain):
            atoms = atoms_for(condition, random, lambda slot: self._plan[slot].may_be_null)
        return tuple(dict.fromkeys(atoms or ()))

    def _obey(
        self, wanted: Wanted, conditions: Sequence[Condition], batch: Batch, relation: RelationName, random: Random
    ) -> None:
        for condition in conditions:
            for _ in range(3):
                atoms = _for_any_row(self._solve(condition, batch, random))
                if self._add(wanted, (a for a in atoms if isinstance(a, Compare) and a.slot.relation == relation)):
                    break

    def _chance(self, step: Step, atoms: Sequence[Atom]) -> float:
        """The more of a table's readers lie behind a filter, the more of its rows should pass."""
        compared = [atom for atom in atoms if isinstance(atom, Compare)]
        if any(map(self._lies_ahead, compared)):
            return 0.08
        if not step.filters:
            return 0.45
        if any(a.operator in ("=", "null") and (key := self._plan[a.slot].key) and key.identifies for a in compared):
            return 0.2
        behind = self._readers.count_from(step.reader)
        shares = [behind / max(len(self._readers.below(atom.slot.relation)), 1) for atom in compared]
        return 0.35 + 0.5 * min(max(shares, default=1), 1)

    def _lies_ahead(self, comparison: Compare) -> bool:
        """Few real events are in the future, and models that end today would not see them."""
        limit = comparison.values[0] if comparison.operator in (">", ">=") else None
        return isinstance(limit, datetime) and limit >= self._plan.learnt.today

    def _has_a_value(self, comparisons: tuple[Compare, ...]) -> bool:
        plan, random = self._plan[comparisons[0].slot], Random(0)
        kind = ValueKind.JSON if plan.is_mixed else plan.kind
        if all(each.operator in ("not null", "mismatches") for each in comparisons):
            return True
        if all(each.operator in ("not null", "<>") for each in comparisons) and kind is not ValueKind.BOOLEAN:
            return True
        near = [value for each in comparisons for value in values_near(each, kind, random) if value is not None]
        return any(all(meets(value, kind, each) for each in comparisons) for value in (None, *near))


def _for_any_row(atoms: Sequence[Atom]) -> list[Atom]:
    """That page views need a URL is no reason to make every event a page view. Any row may as well have one."""
    guarded = [atom for atom in atoms if isinstance(atom, Compare) and atom.guard]
    needless = {with_guard(atom)[1] for atom in guarded if atom.operator == "not null"}
    needless -= {with_guard(atom)[1] for atom in guarded if atom.operator != "not null"}
    return [atom for atom in atoms if atom not in needless]


def by_table(demands: Iterable[Demand]) -> dict[RelationName, list[Demand]]:
    """Each demand's comparisons on each table, without repeats."""
    tables: dict[RelationName, dict[tuple[Atom, ...], Demand]] = defaultdict(dict)
    for demand in demands:
        compared = [atom for atom in demand.atoms if isinstance(atom, Compare)]
        for relation in {atom.slot.relation for atom in compared}:
            # One condition may be about several rows of a table, as in a join of the table to itself.
            counts = Counter(a.slot for a in compared if a.slot.relation == relation and a.operator == "=")
            own = tuple(atom for atom in compared if atom.slot.relation == relation)
            split = [tuple(with_guard(atom)) for atom in own if counts[atom.slot] > 1]
            for atoms in (own, *split):
                tables[relation].setdefault(atoms, Demand(atoms, demand.chance))
    return defaultdict(list, {relation: list(found.values()) for relation, found in tables.items()})

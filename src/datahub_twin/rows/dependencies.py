"""Which of the possible dependencies the rows show, and what the next batches should be for."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from random import Random

from sqlglot import exp

from datahub_twin.faults.values import NullColumn
from datahub_twin.rows.batches import Focus
from datahub_twin.rows.learn.estate import NOT_UNDERSTOOD
from datahub_twin.rows.model import Slot, Sources
from datahub_twin.rows.observer import Observer
from datahub_twin.rows.readers import Readers
from datahub_twin.rows.recipe import Recipe
from datahub_twin.sql_parsing import parse_one

_MOST_TRIES = 5


class Dependencies:
    def __init__(self, observer: Observer, readers: Readers, sources: Sources, recipe: Recipe, dialect: str) -> None:
        self._observer, self._readers, self._recipe, self._dialect = observer, readers, recipe, dialect
        self._tries = Counter[Focus]()
        self._empty_steps: dict[str, str] = {}
        self.counts: Mapping[str, int] = {}
        """Each reader's rows."""
        self.without_values: set[Slot] = set()
        self.possible: dict[Slot, list[str]] = {}
        """Each column's possible victims, in order."""
        for relation in sorted(sources.rules):
            below = readers.below(relation)
            for slot in sources.slots(relation) if below else ():
                victims = set(observer.possible_victims(slot))
                self.possible[slot] = [name for name in below if name in victims]

    @property
    def empty(self) -> list[str]:
        return [reader.name for reader in self._readers.ordered if self.counts.get(reader.name) == 0]

    def shown(self, slot: Slot) -> list[str]:
        return self._recipe.shown.get(str(slot), [])

    def not_shown(self, slot: Slot) -> list[str]:
        return [name for name in self.possible[slot] if name not in self.shown(slot)]

    def count_possible(self) -> int:
        return sum(map(len, self.possible.values()))

    def count_shown(self) -> int:
        return self.count_possible() - sum(len(self.not_shown(slot)) for slot in self.possible)

    def look(self, slots: Iterable[Slot], counts: Mapping[str, int]) -> bool:
        """Null each column that still lacks a witness, and say whether the rows show more than the last ones did."""
        has_gained = any(counts.get(name) for name in self.empty)
        for slot in slots:
            open_victims = [name for name in self.not_shown(slot) if name in counts]
            if not open_victims:
                continue
            null = NullColumn(asset=str(slot.relation), column=slot.column)
            victims = self._observer.victims(slot.relation, null, open_victims)
            if victims is None:
                self.without_values.add(slot)
            elif victims:
                # What lies on the way to an open victim is damaged again, and is no gain.
                has_gained |= not set(self.shown(slot)).issuperset(victims)
                self._recipe.shown[str(slot)] = sorted({*self.shown(slot), *victims})
                self.without_values.discard(slot)
        if has_gained or not self.counts:
            self.counts = counts
        return has_gained

    def next_focus(self, most: int, random: Random) -> list[Focus]:
        """The first empty readers, and each column's first victim without a witness; the least tried first."""
        empty = set(self.empty)
        first_empty = [name for name in self.empty if empty.isdisjoint(self._readers.above(name)[:-1])]
        found = [Focus(name, cte=self.empty_step(name)) for name in first_empty or self.empty]
        found += [Focus(name) for name in self.empty if name not in first_empty]
        for slot in self.possible:
            victims = [name for name in self.not_shown(slot) if self.counts.get(name)]
            firsts = [name for name in victims if set(victims).isdisjoint(self._readers.above(name)[:-1])]
            found += [Focus(name, str(slot)) for name in firsts]
        found = [focus for focus in found if self._tries[focus] < _MOST_TRIES * (1 if focus.column else 2)]
        chosen = sorted(found, key=lambda focus: (self._tries[focus], bool(focus.column), random.random()))[:most]
        self._tries.update(chosen)
        return chosen

    def empty_step(self, reader: str) -> str:
        """The first of an empty reader's CTEs that has no rows, or nothing if they all have some."""
        if reader not in self._empty_steps:
            counted = _counts_of_ctes(self._recipe.sql.get(reader, ())[:1], self._dialect)
            self._empty_steps[reader] = next((name for name, sql in counted if self._observer.count(sql) == 0), "")
        return self._empty_steps[reader]


def _counts_of_ctes(statements: Sequence[str], dialect: str) -> Iterable[tuple[str, str]]:
    """Each CTE's name, and a query of its rows."""
    for sql in statements:
        try:
            ctes = parse_one(sql, dialect).args.get("with_")
            if not ctes:
                continue
            for cte in ctes.expressions:
                query = exp.select("1").from_(exp.Table(this=cte.args["alias"].this.copy()))
                query.set("with_", ctes.copy())
                yield cte.alias, query.sql(dialect)
        except NOT_UNDERSTOOD:
            continue

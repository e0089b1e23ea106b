"""Which values may come from a kept table, and so are never shown.

They reach generated rows in four ways: as a joined key, as a reference, as a constant that a macro wrote into a
model's SQL, and as the date from which all times are counted.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from datahub_twin.names import RelationName
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.times import known_dates, real_times
from datahub_twin.rows.model import TIMES, Slot
from datahub_twin.rows.readers import Readers
from datahub_twin.runners.value_types import ValueType

_PIVOT = re.compile(r"\bpivot\b", re.IGNORECASE)


class Withheld:
    """It errs on the side of withholding."""

    def __init__(self, plan: Plan, readers: Readers, sql: Mapping[str, Sequence[str]]) -> None:
        self._plan, self._readers, self._sql, self._learnt = plan, readers, sql, plan.learnt
        sources = plan.sources
        self.slots = {slot for name in sources.kept & sources.rules.keys() for slot in sources.slots(name)}
        """The kept tables' columns, and the generated ones that may repeat their values."""
        self.written: set[str] = set()
        """The models whose SQL or column names may have been written from such values, and all below them."""
        if self.slots and self._has_dates_of_kept_rows():
            self.slots |= self._times
        known = 0
        while len(self.slots) > known:
            known = len(self.slots)
            self.written = self._written()
            self.slots |= {*self._joined(), *self._from_constants()}

    @cached_property
    def tables(self) -> frozenset[RelationName]:
        """The kept tables, and those with a column that is withheld."""
        return self._plan.sources.kept | {slot.relation for slot in self.slots}

    def in_table(self, slot: Slot) -> bool:
        return slot.whole in self.slots

    def in_reader(self, reader: str, column: str) -> bool:
        """It goes by what was learnt, which may misread odd SQL: see `experiment/shown_columns.py`."""
        if reader in self.written:
            return True
        if self.tables.isdisjoint(self._readers.tables_above(reader)):
            return False
        value = self._learnt.columns.get(reader, {}).get(column.casefold())
        return value is None or any(map(self.in_table, value.reads))

    def is_as_learnt(self, reader: str, columns: Sequence[str], statements: Sequence[str]) -> bool:
        """Whether a reader was built with the SQL that was learnt from, and has the columns that this gave."""
        learnt = list(reversed(self._learnt.columns.get(reader, {})))
        return learnt == [name.casefold() for name in columns] and tuple(statements) == tuple(self._sql.get(reader, ()))

    def _joined(self) -> Iterator[Slot]:
        for key in set(self._plan.keys.values()):
            if any(map(self.in_table, key.slots)):
                yield from (slot.whole for slot in key.slots)
        for reference in self._plan.references:
            if any(map(self.in_table, reference.parent)):
                yield from (slot.whole for slot in reference.child)

    def _written(self) -> set[str]:
        tables = {slot.relation for slot in self.slots}
        below = {name for table in tables for name in self._readers.below(table)}
        models = {reader.name: reader.relation for reader in self._readers.ordered if reader.relation}
        # A macro's query may name a table that is not known as an input.
        names = {relation.table.casefold() for relation in (*tables, *(models[name] for name in below & models.keys()))}
        found = set()
        for name in models:
            statement, *queries = self._sql.get(name) or [""]
            takes_values = name in below and bool(queries or _PIVOT.search(statement))
            if takes_values or any(table in query.casefold() for query in queries for table in names):
                found |= {name, *self._readers.below(name)}
        return found

    def _from_constants(self) -> set[Slot]:
        """The columns that a constant of the `written` SQL may have shaped."""
        if not self.written:
            return set()
        learnt = self._learnt
        shaped = {each.slot for each in learnt.comparisons if each.values} | learnt.parts | learnt.divisors.keys()
        shaped |= {origin.slot for origin, _ in learnt.forms}
        shaped |= {order.high for order in learnt.orders if order.seconds}
        shaped |= {origin.slot for pair in learnt.equalities for origin in pair if any(self._plan[origin.slot].around)}
        tables = {table for name in self.written for table in self._readers.tables_above(name)}
        found = {slot.whole for slot in shaped if slot.relation in tables}
        # A test may compare such a constant with a column of any other table.
        text = "\n".join(statement for name in self.written for statement in self._sql.get(name, ())).casefold()
        found |= {c.slot.whole for c in learnt.comparisons if any(str(value).casefold() in text for value in c.values)}
        if known_dates(self._plan) or found & self._times:
            found |= self._times
        return found

    def _has_dates_of_kept_rows(self) -> bool:
        return any(slot.relation in self._plan.sources.kept for slot in real_times(self._plan))

    @cached_property
    def _times(self) -> set[Slot]:
        """The generated columns that hold a time anywhere, even as a text or a number."""
        sources, found = self._plan.sources, set()
        for slot in (*(slot for name in sources.generated for slot in sources.slots(name)), *self._learnt.parts):
            plan = self._plan[slot]
            kinds = {form.kind for _, form in plan.forms} | {plan.key.kind if plan.key else plan.kind}
            if kinds & TIMES or _holds_a_time(plan.type):
                found.add(slot.whole)
        return found


def _holds_a_time(type: ValueType) -> bool:
    inner = (type.element, type.key, *(field for _, field in type.fields))
    return type.kind in TIMES or any(_holds_a_time(each) for each in inner if each)

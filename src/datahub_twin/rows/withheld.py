"""Which values may come from a kept table, and so are never shown."""

from collections.abc import Mapping, Sequence

from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.model import Slot
from datahub_twin.rows.readers import Readers


class Withheld:
    """It errs on the side of withholding: a column is shown only if its SQL is understood to read nothing real."""

    def __init__(self, plan: Plan, readers: Readers, sql: Mapping[str, Sequence[str]]) -> None:
        self._readers, self._learnt, sources = readers, plan.learnt, plan.sources
        real = {slot for name in sources.kept for slot in sources.slots(name)}
        # A macro may have written a kept table's values into the SQL, from where they are learnt as constants.
        below = {name for table in sources.kept for name in readers.below(table)}
        written = {name for name in below if len(sql.get(name, ())) > 1}
        written.update(*map(readers.below, sorted(written)))
        self.slots = real | {slot.whole for step in self._learnt.steps if step.reader in written for slot in step.reads}
        while True:
            joined = {slot.whole for slot, key in plan.keys.items() if any(s.whole in self.slots for s in key.slots)}
            joined.update(*(r.child for r in plan.references if not self.slots.isdisjoint(r.parent)))
            if joined <= self.slots:
                break
            self.slots |= joined

    def in_table(self, slot: Slot) -> bool:
        return slot in self.slots

    def in_reader(self, reader: str, column: str) -> bool:
        tables = {slot.relation for slot in self.slots}
        if tables.isdisjoint(self._readers.tables_above(reader)):
            return False
        value = self._learnt.columns.get(reader, {}).get(column.casefold())
        return value is None or any(slot.whole in self.slots for slot in value.reads)

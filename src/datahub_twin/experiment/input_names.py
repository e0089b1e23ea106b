"""From a table's name in built SQL to the relation that it means."""

from collections.abc import Iterable

from sqlglot import exp

from datahub_twin.experiment.graph import Key
from datahub_twin.names import RelationName, matching


def input_named(table: exp.Table, inputs: Iterable[Key]) -> RelationName | None:
    """The one among a reader's real inputs that a name in its SQL means; None if it fits none, or several."""
    found = [name for name in inputs if isinstance(name, RelationName)]
    for part, written in (("table", table.name), ("schema", table.db)):
        if written:
            spellings = matching(written, {getattr(name, part) for name in found})
            found = [name for name in found if getattr(name, part) in spellings]
    if len(found) > 1:
        there = [name for name in found if (name.database or "").casefold() == table.catalog.casefold()]
        found = there or [name for name in found if name.database is None]
    return found[0] if len(found) == 1 else None

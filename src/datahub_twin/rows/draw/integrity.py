"""Putting batches together so that unique keys and references hold."""

from collections.abc import Mapping, Sequence
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.rows.column_values import stored
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.learn.learnt import Reference
from datahub_twin.rows.model import Rows, Slot

Record = dict[str, Any]
Drawn = Mapping[RelationName, Sequence[Record]]
"""One batch's rows."""


def consistent(plan: Plan, batches: Sequence[Drawn]) -> Rows:
    """A row that repeats a key is left out. One without a parent gets one of its own batch, or is left out too."""
    sources = plan.sources
    tables: dict[RelationName, list[Record]] = {name: [] for name in sources.generated}
    real = {
        name: [dict(zip((slot.column for slot in sources.slots(name)), row, strict=True)) for row in rows]
        for name, rows in sources.real.items()
    }
    references = [reference for reference in plan.references if reference.child[0].relation in tables]
    for drawn in batches:
        added = {name: [dict(row) for row in rows] for name, rows in drawn.items()}
        for reference in references:
            parent = reference.parent[0].relation
            _adopt(
                plan, reference, added.get(reference.child[0].relation, []), real.get(parent) or added.get(parent, [])
            )
        for name, rows in added.items():
            tables[name] += rows
    for name, keys in plan.unique.items():
        for key in keys:
            first: dict[object, Record] = {}
            for row in tables[name]:
                first.setdefault(_value(row, [Slot(name, column) for column in key]) or id(row), row)
            tables[name] = list(first.values())
    while sum(_drop_orphans(reference, tables, real) for reference in references):
        continue
    return {
        name: [tuple(row[slot.column] for slot in sources.slots(name)) for row in rows] for name, rows in tables.items()
    }


def _value(row: Record, slots: Sequence[Slot]) -> tuple[str, ...] | None:
    """As text, since a child and its parent may differ in type. None if a part is null."""
    values = [row.get(slot.column) for slot in slots]
    return None if None in values else tuple(str(value).removesuffix(" 00:00:00") for value in values)


def _adopt(plan: Plan, reference: Reference, children: Sequence[Record], parents: Sequence[Record]) -> None:
    known = {value: row for row in parents if (value := _value(row, reference.parent))}
    choices = list(known.values())
    for position, row in enumerate(children if choices else ()):
        if _value(row, reference.child) not in (None, *known):
            for own, theirs in zip(reference.child, reference.parent, strict=True):
                try:
                    row[own.column] = stored(choices[position % len(choices)][theirs.column], plan[own].type)
                except ValueError:
                    break


def _drop_orphans(reference: Reference, tables: dict[RelationName, list[Record]], real: Drawn) -> int:
    """Return how many were dropped."""
    child, parent = reference.child[0].relation, reference.parent[0].relation
    known = {None, *(_value(row, reference.parent) for row in real.get(parent) or tables.get(parent) or [])}
    kept = [row for row in tables[child] if _value(row, reference.child) in known]
    dropped, tables[child] = len(tables[child]) - len(kept), kept
    return dropped

"""Which slots are joined, and so must draw from the same values."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import networkx as nx

from datahub_twin.column_types import Family
from datahub_twin.faults.base import is_identifier
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.rows.learn.learnt import Learnt
from datahub_twin.rows.learn.values import Origin
from datahub_twin.rows.model import NUMBERS, TIMES, UNTYPED, Slot
from datahub_twin.runners.value_types import ValueKind

_KEY_KINDS = (*UNTYPED, ValueKind.INTEGER, ValueKind.UUID)
_STRICTEST_FIRST = (ValueKind.UUID, ValueKind.TIMESTAMP, ValueKind.DATE, ValueKind.BOOLEAN, ValueKind.INTEGER)


@dataclass(frozen=True, eq=False)
class Key:
    """Slots that hold the same values."""

    slots: tuple[Slot, ...]
    kind: ValueKind
    identifies: bool
    """It names things, so a constant that it is compared with is a special case, and no usual value."""
    is_numbered: bool
    """Its values are bare numbers even as text, since it may be joined in a way that is not understood."""


def unique_columns(learnt: Learnt) -> dict[RelationName, list[tuple[str, ...]]]:
    """Those that are declared, and else a column like `id` that the SQL does not expect to repeat."""
    found = {}
    for relation in learnt.sources.generated:
        columns = [slot.column for slot in learnt.sources.slots(relation)]
        declared = [key for key in learnt.unique[relation] if set(key) <= set(columns)]
        table = relation.table.casefold()
        names = ("id", f"{table}_id", f"{table.removesuffix('s')}_id")
        own = next((column for name in names for column in columns if column.casefold() == name), None)
        if own and Slot(relation, own) not in learnt.repeated and not any(own in key for key in declared):
            declared.append((own,))
        found[relation] = declared
    return found


def keys_of(learnt: Learnt, unique: dict[RelationName, list[tuple[str, ...]]]) -> dict[Slot, Key]:
    sources = learnt.sources
    graph: nx.Graph[Slot] = nx.Graph()
    kinds: dict[Slot, set[ValueKind]] = defaultdict(set)
    guarded = {origin.slot for pair in learnt.equalities for origin in pair if origin.guard}
    mixed = guarded & {each.slot for each in learnt.comparisons if each.guard and each.values}
    loose = {slot for slot in learnt.keys if sources.type_of(slot).kind in _KEY_KINDS}
    for left, right in learnt.equalities:
        if _joins_plainly(left, right) and not {left.slot, right.slot} & mixed:
            graph.add_edge(left.slot, right.slot)
            kinds[left.slot].update(_kinds(left, right))
        else:
            loose.update(each.slot for each in (left, right) if each.kind in _KEY_KINDS)
    single = {Slot(relation, key[0]) for relation, keys in unique.items() for key in keys if len(key) == 1}
    named = {slot for slot in _all_slots(learnt) if _is_named_as_key(slot) and sources.type_of(slot).kind in _KEY_KINDS}
    graph.add_nodes_from(loose | single | named)
    identifying, keys = single | named, dict[Slot, Key]()
    for component in nx.connected_components(graph):
        slots = tuple(sorted(component))
        present = {sources.type_of(slot).kind for slot in slots}.union(*(kinds[slot] for slot in slots))
        typed = sorted(present - UNTYPED)
        kind = next((kind for kind in (*_STRICTEST_FIRST, *typed) if kind in present), ValueKind.TEXT)
        key = Key(slots, kind, bool(component & identifying), bool(component & (loose | named)))
        keys |= dict.fromkeys(slots, key)
    return keys


def _joins_plainly(left: Origin, right: Origin) -> bool:
    are_times = left.kind in TIMES or right.kind in TIMES
    return left.exact and right.exact and (are_times or (left.scale, left.offset) == (right.scale, right.offset))


def _kinds(*origins: Origin) -> Iterator[ValueKind]:
    """What a cast on the way to a join asks of the values."""
    for origin in origins:
        if origin.kind in (*NUMBERS, *TIMES, ValueKind.UUID):
            yield origin.kind


def _all_slots(learnt: Learnt) -> list[Slot]:
    return [*(slot for name in learnt.sources.generated for slot in learnt.sources.slots(name)), *learnt.parts]


def _is_named_as_key(slot: Slot) -> bool:
    return is_identifier(TableColumn(slot.name, "", Family.OTHER))

"""Checking the examples that people give under `warehouse.rows.values`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from datahub_twin.errors import InputError, suggest
from datahub_twin.names import matching
from datahub_twin.rows.column_values import stored
from datahub_twin.rows.model import CONTAINERS, Slot, Sources
from datahub_twin.rows.scalars import as_kind
from datahub_twin.runners.value_types import ValueKind, ValueType

_NESTED = (ValueKind.JSON, *CONTAINERS)


def examples_of(
    given: Mapping[str, Sequence[Any]], sources: Sources, database: str | None
) -> dict[Slot, tuple[Any, ...]]:
    """`database` is the one that a name without a database lies in."""
    names = {str(slot): slot for relation in sources.rules for slot in sources.slots(relation)}
    paths = names | {f"{database}.{name}": slot for name, slot in names.items() if not slot.relation.database}
    examples = {}
    for name, values in given.items():
        found = matching(name, paths)
        if len(found) != 1:
            cause = f"warehouse.rows.values: {name} is {'ambiguous' if found else 'no column of a source table'}."
            raise InputError(cause, suggest(name, names) or "Name one like raw.orders.status.")
        slot = paths[found[0]]
        if slot.relation in sources.real:
            cause = f"warehouse.rows.values: {slot.relation} has real rows, since it is a seed or is kept."
            raise InputError(cause, f"Remove the examples for {name}.")
        examples[slot] = tuple(_checked(name, value, sources.type_of(slot)) for value in values)
    return examples


def _checked(name: str, value: Any, type: ValueType) -> Any:
    if type.kind in _NESTED and isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    try:
        if value is None:
            raise ValueError("nulls are generated anyway")
        if isinstance(value, bool) and type.kind not in (ValueKind.BOOLEAN, *_NESTED):
            raise ValueError("YAML reads it as true or false, so put it in quotes")
        number = as_kind(value, ValueKind.DECIMAL)
        if type.kind is ValueKind.INTEGER and number is not None and number != Decimal(int(number)):
            raise ValueError("it is no whole number")
        stored(value, type)
    except ValueError as reason:
        cause = f"warehouse.rows.values: {name} cannot hold {value!r}, since {reason}."
        raise InputError(cause, f"Give values of the column's type, which is {type.kind}.") from None
    return json.dumps(value, default=str) if type.kind is ValueKind.TEXT and isinstance(value, dict | list) else value

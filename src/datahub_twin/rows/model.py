"""What the generator is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from datahub_twin.names import RelationName
from datahub_twin.runners.loading import Row, TableRules
from datahub_twin.runners.value_types import ValueKind, ValueType

ELEMENT = "[]"
"""The step in a path that stands for any element of an array."""

NUMBERS = frozenset({ValueKind.INTEGER, ValueKind.DECIMAL, ValueKind.FLOAT})
TIMES = frozenset({ValueKind.DATE, ValueKind.TIMESTAMP})
CONTAINERS = frozenset({ValueKind.ARRAY, ValueKind.STRUCT, ValueKind.MAP})
UNTYPED = frozenset({ValueKind.TEXT, ValueKind.JSON})
"""The kinds that may hold a number, a time or a document, depending on what the SQL makes of them."""

Rows = Mapping[RelationName, Sequence[Row]]


class Slot(NamedTuple):
    """A source column, or a place within its arrays, structs and documents."""

    relation: RelationName
    column: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((str(self.relation), self.column, *self.path))

    @property
    def whole(self) -> "Slot":
        return Slot(self.relation, self.column)

    @property
    def name(self) -> str:
        """The last name in it."""
        return next((step for step in reversed(self.path) if step != ELEMENT), self.column)

    def child(self, step: str) -> "Slot":
        return Slot(self.relation, self.column, (*self.path, step))


@dataclass(frozen=True)
class Reader:
    """A model, a view or a consumer."""

    name: str
    relation: RelationName | None
    inputs: tuple[RelationName, ...]


@dataclass(frozen=True)
class Sources:
    """The tables that nothing builds."""

    rules: Mapping[RelationName, TableRules]
    real: Rows = field(default_factory=dict)
    """Some rows of each seed and kept table. All other tables are generated."""
    kept: frozenset[RelationName] = frozenset()
    examples: Mapping[Slot, tuple[Any, ...]] = field(default_factory=dict)
    """What people gave under `warehouse.rows.values`."""
    is_emulated: bool = False
    """Whether there is no warehouse, and so no real rows but the seeds'."""

    @property
    def generated(self) -> list[RelationName]:
        return sorted(self.rules.keys() - self.real.keys())

    def slots(self, relation: RelationName) -> list[Slot]:
        return [Slot(relation, column.name) for column in self.rules[relation].columns]

    def type_of(self, slot: Slot) -> ValueType:
        found = next(column.type for column in self.rules[slot.relation].columns if column.name == slot.column)
        for step in slot.path:
            found = dict(found.fields).get(step) or found.element or ValueType(ValueKind.JSON)
        return found

"""What the models' SQL says about the source columns: which are joined, and where each goes on unchanged."""

from collections.abc import Iterator
from datetime import datetime

from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.names import RelationName
from datahub_twin.rows.learn.estate import learn
from datahub_twin.rows.learn.values import Origin
from datahub_twin.rows.model import Reader, Slot, Sources
from datahub_twin.runners.loading import ColumnRules, TableRules
from datahub_twin.runners.value_types import value_type

Place = tuple[RelationName, str]
"""A relation, and one of its columns."""


class Tracing:
    def __init__(self, prepared: PreparedShadow) -> None:
        self._prepared, graph = prepared, prepared.graph
        rules = {
            name: TableRules(tuple(ColumnRules(c.name, value_type(c.type, prepared.dialect)) for c in table.columns))
            for name, table in prepared.relations.items()
            if not graph.is_rebuilt(name)
        }
        built = [key for key in graph.order() if isinstance(key, RelationName)]
        inputs = {name: sorted(each for each in graph.inputs(name) if isinstance(each, RelationName)) for name in built}
        readers = [Reader(str(name), name, tuple(inputs[name])) for name in built]
        sql = {str(name): prepared.queries(name) for name in built}
        today = datetime.combine(prepared.rebuilder.instant.date(), datetime.min.time())
        self._learnt = learn(Sources(rules), readers, sql, (), prepared.dialect, today)

    def joined_to(self, place: Place) -> list[Place]:
        """The source columns that a model compares with this one as they are."""
        pairs = (pair for both in self._learnt.equalities for pair in (both, both[::-1]))
        found = {other.slot for own, other in pairs if own.slot == Slot(*place) and _is_plain(own) and _is_plain(other)}
        return sorted((slot.relation, slot.column) for slot in found - {Slot(*place)})

    def copies(self, place: Place) -> Iterator[Place]:
        """The columns below that hold nothing but this one's values, the nearest first."""
        for key in self._prepared.below(place[0]):
            if isinstance(key, RelationName) and key in self._prepared.relations:
                values = self._learnt.columns.get(str(key), {})
                for column in self._prepared.relations[key].columns:
                    value = values.get(column.name.casefold())
                    terms = [choice.term for choice in value.choices] if value else []
                    if terms and all(isinstance(t, Origin) and t.slot == Slot(*place) and _is_plain(t) for t in terms):
                        yield key, column.name


def _is_plain(origin: Origin) -> bool:
    """Whether it is a column's own value, perhaps cast, and perhaps null for want of a partner in a join."""
    return not origin.slot.path and origin == Origin(origin.slot, origin.kind, padded_by=origin.padded_by)

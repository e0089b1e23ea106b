"""The other tables that a fault hits. Only `stall_source` has any."""

from collections.abc import Collection, Mapping

from datahub_twin.column_types import TIMES
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import Change
from datahub_twin.faults.stall import StallSource, names_referring_to
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Relation


def loaded_with(prepared: PreparedShadow, relation: RelationName) -> list[RelationName]:
    """The other tables of a relation's dbt source; without one, those of its schema that are no seeds."""
    sources = prepared.contents.source_of
    if relation in sources:
        found = {name for name, source in sources.items() if source == sources[relation]}
    else:
        found = {name for name in prepared.relations if name[:-1] == relation[:-1]}
        found -= {seed.relation for seed in prepared.contents.seeds}
    found -= prepared.graph.sharing_rows(relation)
    return sorted(name for name in found if name in prepared.relations and not prepared.graph.is_rebuilt(name))


def apart_from_stalls(
    unread: Collection[RelationName], relations: Mapping[RelationName, Relation]
) -> set[RelationName]:
    """Those of the unread tables that a stall can leave alone: no other table could lose its rows along with theirs."""
    others = (each for name, each in relations.items() if name not in unread and not each.definition)
    columns = {column.name.casefold() for each in others for column in each.columns}
    return {n for n in unread if not _has_time(relations[n]) or columns.isdisjoint(names_referring_to(n.table))}


def _has_time(relation: Relation) -> bool:
    return any(column.family in TIMES for column in relation.columns)


def other_changes(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> Mapping[RelationName, Change]:
    """To be applied in this order, and before the change of the relation itself."""
    if not isinstance(fault, StallSource):
        return {}
    return fault.other_changes(prepared.table(relation), map(prepared.table, _held(prepared, relation)))


def apply_fault(prepared: PreparedShadow, fault: Fault, relation: RelationName) -> PreparedShadow:
    """Make all of a fault's changes, and return what rebuilds below all of them."""
    others = other_changes(prepared, fault, relation)
    for name, change in {**others, relation: fault.change(prepared.table(relation))}.items():
        prepared.shadow.apply(name, change, prepared.role)
    return prepared.also_changing(others)


def stall_fingerprint(prepared: PreparedShadow, relation: RelationName) -> str:
    """As `PreparedShadow.fingerprint`, for all the tables that may stall with a relation."""
    return digest([prepared.fingerprint(name) for name in (relation, *_held(prepared, relation))])


def _held(prepared: PreparedShadow, relation: RelationName) -> list[RelationName]:
    """The tables that are loaded with a relation, but for those that cannot matter, or whose rows were not copied."""
    names = [name for name in loaded_with(prepared, relation) if name not in prepared.control.learnt.never_stalled]
    for name in names:
        # It raises `TooNarrow` for a table that only looks empty, since the shadow was not prepared for it.
        prepared.below(name)
    gaps = {gap.relation for gap in prepared.shadow.gaps}
    return [name for name in names if name not in gaps]

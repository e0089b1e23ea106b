"""Finding the partition that a fault names."""

from collections.abc import Mapping

from datahub_twin.errors import InputError, suggest
from datahub_twin.faults.base import Fault
from datahub_twin.names import RelationName, matching
from datahub_twin.phrases import listed
from datahub_twin.runners.protocol import Relation

_NAMES_SHOWN = 10


def find_partition(name: str, relation: Relation) -> RelationName:
    """Return the partition that a person means by `schema.table`, or by its own name alone."""
    partitions = [partition.name for partition in relation.partitions]
    if not partitions:
        fix = "Leave out `partition`. It names a partition that is a table of its own, as on Postgres."
        raise InputError(f"{relation.name} has no partitions that Twin can fault.", fix)
    spellings = matching(name, map(str, partitions)) or matching(name, (each.table for each in partitions))
    found = [each for each in partitions if str(each) in spellings or each.table in spellings]
    if len(found) > 1:
        raise InputError(f"The partition name {name} is ambiguous.", f"Use one of {listed(found, _NAMES_SHOWN)}.")
    if not found:
        fix = suggest(name, map(str, partitions)) or f"Its partitions are {listed(partitions, _NAMES_SHOWN)}."
        raise InputError(f"{relation.name} has no partition named {name}.", fix)
    return found[0]


def with_partition_spelt(fault: Fault, relation: Relation) -> Fault:
    """Return the fault with its partition, if it has one, as the warehouse spells it."""
    if fault.partition is None:
        return fault
    return fault.model_copy(update={"partition": str(find_partition(fault.partition, relation))})


def on_parent(fault: Fault, relations: Mapping[RelationName, Relation]) -> Fault:
    """Turn a fault whose asset is a partition into its parent's fault, narrowed to it. Return any other as it is."""
    parents = {str(partition.name): name for name, each in relations.items() for partition in each.partitions}
    found = matching(fault.asset, {*parents, *map(str, relations)})
    if len(found) != 1 or found[0] not in parents:
        return fault
    if refusal := fault.why_not_narrowed():
        raise InputError(f"{found[0]} is a partition, and {refusal}.", f"Name {parents[found[0]]} as the asset.")
    return fault.model_copy(update={"asset": str(parents[found[0]]), "partition": fault.partition or found[0]})

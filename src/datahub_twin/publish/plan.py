"""The difference between a publication and the catalog, as proposals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from datahub_twin.evidence.records import Record
from datahub_twin.hashing import digest
from datahub_twin.publish.definitions import plan_definitions
from datahub_twin.publish.entities import Entity, EntityChange, own_entities, plan_entities
from datahub_twin.publish.gateway import Gateway, Proposal
from datahub_twin.publish.identity import type_of
from datahub_twin.publish.memory import Memory
from datahub_twin.publish.old_edges import OldEdges
from datahub_twin.publish.properties import Values
from datahub_twin.publish.publication import Publication
from datahub_twin.publish.values import Patch, marked_datasets, plan_removals, plan_values, undated

Baseline = Literal["catalog", "ledger", "nothing"]
"""What to compare with: the catalog read afresh; what was last published; or nothing, for a complete export."""


class Written(Record):
    """What one write changed."""

    datasets: int
    """How many were scored, counting siblings once."""
    definitions: int
    urns_changed: int
    values_written: int
    values_removed: int
    entities_written: dict[str, int]
    """By type of entity."""
    entities_retired: dict[str, int]
    gone: tuple[str, ...]
    """The URNs that were not written to, because they have left the catalog since it was read."""
    edges_withdrawn: int = 0
    """The lineage edges that release 0.1.0 wrote, and that are not proven."""

    @property
    def changed_anything(self) -> bool:
        entities = self.entities_written or self.entities_retired
        return bool(self.definitions or self.urns_changed or entities or self.edges_withdrawn)


@dataclass(frozen=True)
class Plan:
    """`patches` and `changes` include those that turned out to be empty."""

    publication: Publication
    definitions: Sequence[Proposal]
    settings: Sequence[Proposal]
    patches: Sequence[Patch]
    changes: Sequence[EntityChange]
    gone: Sequence[str]
    old_edges: OldEdges = field(default_factory=OldEdges)

    @property
    def restores_definitions(self) -> bool:
        """Whether some are soft-deleted, so that it was made without sight of their values."""
        return any(proposal.aspectName == "status" for proposal in self.definitions)

    def proposals(self) -> Iterator[Proposal]:
        """In the order in which they must be stored."""
        yield from self.old_edges.proposals()
        yield from self.definitions
        yield from self.settings
        for patch in self.patches:
            yield from patch.proposals()
        for change in self.changes:
            yield from change.proposals()

    def summary(self) -> Written:
        written: dict[str, int] = {}
        retired: dict[str, int] = {}
        for change in self.changes:
            if change.aspects:
                counts = written if change.wanted else retired
                counts[type_of(change.urn)] = counts.get(type_of(change.urn), 0) + 1
        return Written(
            datasets=len(set(self.publication.names.values())),
            definitions=len({proposal.entityUrn for proposal in (*self.definitions, *self.settings)}),
            urns_changed=sum(patch.changes_something for patch in self.patches),
            values_written=sum(len(patch.to_set) for patch in self.patches),
            values_removed=sum(len(patch.to_remove) for patch in self.patches),
            entities_written=written,
            entities_retired=retired,
            gone=tuple(self.gone),
            edges_withdrawn=self.old_edges.withdrawn,
        )


def make_plan(gateway: Gateway, memory: Memory, publication: Publication, baseline: Baseline = "catalog") -> Plan:
    """Return what must be sent, and send nothing. Against the ledger, it reads only what has changed since."""
    afresh, complete = baseline != "ledger", baseline == "nothing"
    moved = {urn: values for urn, values in publication.values.items() if afresh or undated(memory.get(urn)) != values}
    patches, gone = plan_values(gateway, memory, moved, complete=complete)
    if publication.has_scores:
        no_longer_scored = marked_datasets(gateway, memory, search=afresh) - publication.values.keys()
        patches += plan_removals(gateway, memory, no_longer_scored)

    entities = [entity for entity in publication.entities if afresh or memory.get(entity.urn) != signature(entity)]
    unwanted = unwanted_entities(gateway, memory, publication, search=afresh)
    changes = plan_entities(gateway, entities, unwanted, expected=memory.urns, complete=complete)

    definitions: list[Proposal] = []
    settings: list[Proposal] = []
    if publication.has_scores and (afresh or patches):
        definitions, settings = plan_definitions(
            gateway, badge=publication.badge, search_filters=publication.search_filters, complete=complete
        )
    return Plan(publication, definitions, settings, patches, changes, gone)


def unwanted_entities(gateway: Gateway, memory: Memory, publication: Publication, *, search: bool) -> set[str]:
    others = own_entities(gateway, memory, search=search) - {entity.urn for entity in publication.entities}
    return {urn for urn in others if publication.covers(urn, memory.estate)}


def signature(entity: Entity) -> Values:
    """What the ledger remembers of an entity."""
    return {"digest": digest({name: value for name, value in vars(entity).items() if name != "optional"})}

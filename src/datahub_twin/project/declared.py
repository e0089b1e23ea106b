"""The consumers that the project declares, as assets beside the catalog's.

    declared = Declared.of(project.contents.consumers, estate, naming.asset)
    declared.added_to(estate)  # has `metric:revenue`, below the models that it reads
    declared.statements["metric:revenue"]  # its SQL, for a `Definition` or a `Consumer`

`gather_code` puts both into `Code`, so the `twin` predictor names these victims, and `ExperimentInputs.consumers` has
those with SQL, so a shadow runs them. The two lineage predictors and the grades know only the catalog's assets.
For another version of the project, take the consumers of its own `contents`, which `contents_of` gives for a manifest.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from datahub_twin.estate.model import Asset, AssetKind, Estate, TableEdge
from datahub_twin.estate.urns import DBT
from datahub_twin.names import RelationName, is_in
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.model import DeclaredConsumer

_DBT_DASHBOARD = f"urn:li:dashboard:({DBT},"


@dataclass(frozen=True)
class Declared:
    names: Mapping[str, str] = field(default_factory=dict)
    """By the id of each consumer in scope, its name as an asset."""
    assets: Mapping[str, Asset] = field(default_factory=dict)
    """Those that the catalog lacks. They have no URN, so nothing is ever written to them."""
    edges: tuple[TableEdge, ...] = ()
    statements: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By asset name, for those that have SQL."""

    @classmethod
    def of(
        cls, consumers: Sequence[DeclaredConsumer], estate: Estate, asset_of: Callable[[RelationName], str]
    ) -> "Declared":
        """An exposure that DataHub has as a dashboard is that dashboard. All others are named `kind:name`."""
        inputs = {c.id: [name for name in c.inputs if is_in(estate.scope.schemas, name)] for c in consumers}
        kept = [c for c in consumers if inputs[c.id] or any(inputs.get(parent) for parent in c.parents)]
        known, uses = dict(_exposures_in(estate)), Counter((c.kind, c.name) for c in kept)
        names, assets = {}, {}
        for consumer in kept:
            # Two packages may use one name.
            title = consumer.name if uses[consumer.kind, consumer.name] == 1 else consumer.id.partition(".")[2]
            name = names[consumer.id] = known.get(consumer.id.casefold(), f"{consumer.kind}:{title}")
            if name not in estate.assets:
                assets[name] = Asset(name, consumer.kind, dbt_id=consumer.id)
        edges = {TableEdge(asset_of(relation), names[c.id]) for c in kept for relation in inputs[c.id]}
        edges |= {TableEdge(names[parent], names[c.id]) for c in kept for parent in c.parents if parent in names}
        return cls(names, assets, tuple(sorted(edges)), {names[c.id]: c.statements for c in kept if c.statements})

    @property
    def consumers(self) -> list[Consumer]:
        """Those that a shadow can run."""
        return [Consumer(name, statements, is_asset=True) for name, statements in self.statements.items()]

    def added_to(self, estate: Estate) -> Estate:
        if not self.names:
            return estate
        assets = dict(sorted({**estate.assets, **self.assets}.items()))
        return replace(estate, assets=assets, table_edges=tuple(sorted({*estate.table_edges, *self.edges})))


def _exposures_in(estate: Estate) -> Iterator[tuple[str, str]]:
    """The id, in folded case, and the name of each dashboard that DataHub's dbt source made of an exposure.

    Its URN ends in the id, `exposure.package.name`, which a platform instance may precede.
    """
    for asset in estate.assets.values():
        for urn in asset.urns if asset.kind is AssetKind.DASHBOARD else ():
            if urn.startswith(_DBT_DASHBOARD):
                parts = urn.removeprefix(_DBT_DASHBOARD).removesuffix(")").casefold().split(".")
                yield from ((".".join(parts[i:]), asset.name) for i, part in enumerate(parts) if part == "exposure")

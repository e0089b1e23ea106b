"""From dbt's exposures, semantic models, metrics and saved queries to the consumers that a project declares."""

from collections.abc import Iterable, Iterator, Mapping

from datahub_twin.dbt.manifest import Manifest
from datahub_twin.dbt.semantic_fields import NotUnderstood
from datahub_twin.dbt.semantic_layer import Resource
from datahub_twin.dbt.semantic_queries import ModelQuery, SemanticQueries
from datahub_twin.estate.model import AssetKind
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.project.model import DeclaredConsumer


def declared_consumers(manifest: Manifest, relations: Mapping[str, RelationName]) -> Iterator[DeclaredConsumer]:
    """`relations` are the names of the manifest's nodes, by id."""
    queries, datasets = SemanticQueries(manifest), manifest.datasets
    resources: dict[str, Resource] = {**manifest.semantic_models, **manifest.metrics, **manifest.saved_queries}

    def stored(keys: Iterable[str]) -> tuple[RelationName, ...]:
        """The relations among these, or behind those that have none."""

        def behind(key: str) -> Iterable[str]:
            if key in datasets:
                return datasets[key].depends_on.nodes if datasets[key].is_ephemeral else ()
            return resources[key].depends_on.nodes if key in resources else ()

        found = (key for key in reachable(keys, behind) if key in datasets and not datasets[key].is_ephemeral)
        return tuple(sorted({relations[key] for key in found}))

    def with_sql(kind: AssetKind, key: str, written: Iterable[ModelQuery]) -> DeclaredConsumer:
        name = resources[key].name
        try:
            found = list(dict.fromkeys(written))
        except NotUnderstood:
            # A filter or a grouping may lead to any semantic model.
            inputs = stored([key] if kind is AssetKind.SEMANTIC_MODEL else [key, *manifest.semantic_models])
            return DeclaredConsumer(id=key, kind=kind, name=name, inputs=inputs)
        inputs, statements = stored(query.node for query in found), tuple(query.sql for query in found)
        return DeclaredConsumer(id=key, kind=kind, name=name, inputs=inputs, statements=statements)

    for key, model in sorted(manifest.semantic_models.items()):
        yield with_sql(AssetKind.SEMANTIC_MODEL, key, queries.of_semantic_model(model))
    for key, metric in sorted(manifest.metrics.items()):
        yield with_sql(AssetKind.METRIC, key, queries.of_metric(metric.name))
    for key, saved in sorted(manifest.saved_queries.items()):
        yield with_sql(AssetKind.SAVED_QUERY, key, queries.of_saved_query(saved))
    for key, exposure in sorted(manifest.exposures.items()):
        parents = tuple(sorted({parent for parent in exposure.depends_on.nodes if parent in resources}))
        inputs = stored(parent for parent in exposure.depends_on.nodes if parent not in resources)
        yield DeclaredConsumer(id=key, kind=AssetKind.EXPOSURE, name=exposure.name, inputs=inputs, parents=parents)

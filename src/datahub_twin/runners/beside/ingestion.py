"""A DataHub source that ingests a runner's description. Lineage comes from DataHub's own SQL parser."""

from collections.abc import Iterable
from typing import Any, Self

from datahub.configuration.source_common import DatasetSourceConfigMixin
from datahub.emitter.mce_builder import make_data_platform_urn, make_dataset_urn_with_platform_instance
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.workunit import MetadataWorkUnit
from datahub.ingestion.source.state.stale_entity_removal_handler import (
    StaleEntityRemovalSourceReport,
    StatefulStaleMetadataRemovalConfig,
)
from datahub.ingestion.source.state.stateful_ingestion_base import (
    StatefulIngestionConfigBase,
    StatefulIngestionSourceBase,
)
from datahub.metadata import schema_classes as models
from datahub.sql_parsing.sql_parsing_aggregator import SqlParsingAggregator
from pydantic import BaseModel, Field

from datahub_twin.column_types import NUMBERS, Family, family_of

_TYPES: dict[Family, Any] = {
    **dict.fromkeys(NUMBERS, models.NumberTypeClass),
    Family.TEXT: models.StringTypeClass,
    Family.BOOLEAN: models.BooleanTypeClass,
    Family.DATE: models.DateTypeClass,
    Family.TIMESTAMP: models.TimeTypeClass,
    Family.JSON: models.RecordTypeClass,
    Family.ARRAY: models.ArrayTypeClass,
    Family.OTHER: models.NullTypeClass,
}


class _Relation(BaseModel):
    path: list[str]
    columns: list[tuple[str, str]]
    definition: str | None


class _Config(StatefulIngestionConfigBase[StatefulStaleMetadataRemovalConfig], DatasetSourceConfigMixin):
    platform: str
    dialect: str
    relations: list[_Relation]
    keeps_case: bool = False
    """Whether a URN has its name as it is written, and not in lower case."""
    properties: dict[str, str] = Field(default_factory=dict)


class DescribedSource(StatefulIngestionSourceBase):
    def __init__(self, config: _Config, ctx: PipelineContext) -> None:
        super().__init__(config, ctx)  # type: ignore[arg-type]
        self.config, self.platform = config, config.platform
        self.report = StaleEntityRemovalSourceReport()

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        return cls(_Config.model_validate(config_dict), ctx)

    def get_report(self) -> Any:
        return self.report

    def get_workunits_internal(self) -> Iterable[MetadataWorkUnit]:
        config = self.config
        place: dict[str, Any] = {"platform_instance": config.platform_instance, "env": config.env}
        with SqlParsingAggregator(platform=config.platform, generate_queries=False, **place) as lineage:
            for relation in config.relations:
                name = ".".join(relation.path)
                spelt = name if config.keeps_case else name.lower()
                urn = make_dataset_urn_with_platform_instance(config.platform, spelt, **place)
                schema = self._schema(name, relation)
                lineage.register_schema(urn, schema)
                aspects: list[Any] = [
                    models.DatasetPropertiesClass(
                        name=relation.path[-1], qualifiedName=name, customProperties=config.properties
                    ),
                    models.SubTypesClass(["View" if relation.definition else "Table"]),
                    schema,
                ]
                if relation.definition:
                    aspects.append(models.ViewPropertiesClass(False, relation.definition, "SQL"))
                    database = relation.path[0] if len(relation.path) > 2 else None
                    lineage.add_view_definition(urn, relation.definition, database, relation.path[-2], config.dialect)
                yield from (each.as_workunit() for each in MetadataChangeProposalWrapper.construct_many(urn, aspects))
            yield from (proposal.as_workunit() for proposal in lineage.gen_metadata())

    def _schema(self, name: str, relation: _Relation) -> models.SchemaMetadataClass:
        fields = [
            models.SchemaFieldClass(
                column, models.SchemaFieldDataTypeClass(_TYPES[family_of(kind)]()), kind, nullable=True
            )
            for column, kind in relation.columns
        ]
        platform = make_data_platform_urn(self.config.platform)
        return models.SchemaMetadataClass(name, platform, 0, "", models.OtherSchemaClass(""), fields)

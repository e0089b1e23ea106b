"""The semantic layer and the exposures in dbt's manifest. The fields have dbt's names, and all may be missing."""

from typing import Any

from pydantic import model_validator

from datahub_twin.dbt.manifest_parts import Dependencies, Part


class Resource(Part):
    """An exposure, and what the other kinds have in common with one."""

    unique_id: str = ""
    name: str = ""
    depends_on: Dependencies = Dependencies()


class _Template(Part):
    where_sql_template: str = ""


class Filter(Part):
    where_filters: tuple[_Template, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _as_a_list(cls, data: Any) -> Any:
        """dbt 1.6 has a single template."""
        return {"where_filters": [data]} if isinstance(data, dict) and "where_sql_template" in data else data

    @property
    def templates(self) -> tuple[str, ...]:
        return tuple(each.where_sql_template for each in self.where_filters)


class Element(Part):
    """An entity or a dimension."""

    name: str = ""
    expr: str = ""
    type: str = ""
    type_params: dict[str, Any] = {}
    is_partition: bool = False

    @property
    def sql(self) -> str:
        return self.expr or self.name


class _NonAdditive(Part):
    name: str = ""
    window_groupings: tuple[str, ...] = ()


class Measure(Element):
    agg: str = ""
    agg_time_dimension: str = ""
    non_additive_dimension: _NonAdditive | None = None
    semantic_model: str = ""
    """Set only where a simple metric aggregates by itself, as in the YAML of dbt 1.12."""


class SemanticModel(Resource):
    defaults: dict[str, Any] = {}
    primary_entity: str = ""
    entities: tuple[Element, ...] = ()
    dimensions: tuple[Element, ...] = ()
    measures: tuple[Measure, ...] = ()


class MetricInput(Part):
    """A measure or a metric that a metric is made from."""

    name: str = ""
    filter: Filter = Filter()
    join_to_timespine: bool = False
    offset_window: Any = None
    offset_to_grain: Any = None


class _Cumulative(Part):
    metric: MetricInput | None = None


class _ConstantProperty(Part):
    base_property: str = ""
    conversion_property: str = ""


class Conversion(Part):
    entity: str = ""
    base_measure: MetricInput | None = None
    conversion_measure: MetricInput | None = None
    base_metric: MetricInput | None = None
    conversion_metric: MetricInput | None = None
    constant_properties: tuple[_ConstantProperty, ...] = ()


class _TypeParams(Part):
    expr: str = ""
    measure: MetricInput | None = None
    metric_aggregation_params: Measure | None = None
    numerator: MetricInput | None = None
    denominator: MetricInput | None = None
    metrics: tuple[MetricInput, ...] = ()
    cumulative_type_params: _Cumulative = _Cumulative()
    conversion_type_params: Conversion | None = None
    join_to_timespine: bool = False


class Metric(Resource):
    type: str = ""
    type_params: _TypeParams = _TypeParams()
    filter: Filter = Filter()


class _QueryParams(Part):
    metrics: tuple[str, ...] = ()
    group_by: tuple[str, ...] = ()
    where: Filter = Filter()


class SavedQuery(Resource):
    query_params: _QueryParams = _QueryParams()

"""SQL that stands for a semantic model, a metric or a saved query.

It is not MetricFlow's SQL. Each query reads one model, with the expressions that MetricFlow would read there, so it
fails or changes when the consumer's input does. The metric `food_orders`, for one, becomes

    select (ordered_at) as by_ordered_at, sum((1)) as sum_order_count from shop.orders
    where ((is_food_order) = true) group by 1
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.dbt.semantic_fields import CALL, METRIC_TIME, Field, NotUnderstood, Place, field_of, locate
from datahub_twin.dbt.semantic_layer import Element, Measure, MetricInput, SavedQuery, SemanticModel

_AGGREGATES = {
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "count": "count({})",
    "average": "avg({})",
    "sum_boolean": "sum(case when {} then 1 else 0 end)",
}


class ModelQuery(NamedTuple):
    node: str
    """The id of the model that it reads."""
    sql: str


@dataclass(frozen=True)
class _Request:
    """What is asked of a metric by those that are made from it."""

    filters: tuple[str, ...] = ()
    fields: tuple[Field, ...] = ()
    within: tuple[str, ...] = ()
    """The metrics on the way here."""

    def narrowed(self, filters: Sequence[str], fields: Sequence[str] = ()) -> "_Request":
        return replace(self, filters=(*self.filters, *filters), fields=(*self.fields, *map(Field.named, fields)))


class SemanticQueries:
    """Each method raises `NotUnderstood` rather than leave out something that is read."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._models = [model for _, model in sorted(manifest.semantic_models.items())]
        self._metrics = {metric.name: metric for metric in manifest.metrics.values()}
        self._measures = {measure.name: (model, measure) for model in self._models for measure in model.measures}

    def of_semantic_model(self, model: SemanticModel) -> Iterator[ModelQuery]:
        parts = {"entity": model.entities, "dimension": model.dimensions, "measure": model.measures}
        yield self._select(model, [_column(word, each) for word, elements in parts.items() for each in elements])

    def of_metric(self, name: str) -> Iterator[ModelQuery]:
        return self._metric(name, _Request())

    def of_saved_query(self, saved: SavedQuery) -> Iterator[ModelQuery]:
        asked = saved.query_params
        if not asked.metrics:
            raise NotUnderstood(saved.name)
        request = _Request(asked.where.templates, tuple(map(field_of, asked.group_by)))
        for name in asked.metrics:
            yield from self._metric(name, request)

    def _metric(self, name: str, request: _Request) -> Iterator[ModelQuery]:
        metric = self._metrics.get(name)
        if metric is None or name in request.within:
            raise NotUnderstood(name)
        given, request = metric.type_params, replace(request, within=(*request.within, name))
        request = request.narrowed(metric.filter.templates)
        if metric.type == "cumulative" or given.join_to_timespine:
            yield from self._time_spines()
        inputs = [each for each in (given.numerator, given.denominator, *given.metrics) if each]
        if conversion := given.conversion_type_params:
            constant = conversion.constant_properties
            base = request.narrowed((), [conversion.entity, *(each.base_property for each in constant)])
            # Only the first event is filtered and grouped.
            later = _Request(within=request.within)
            later = later.narrowed((), [conversion.entity, *(each.conversion_property for each in constant)])
            yield from self._input(conversion.base_measure, conversion.base_metric, base)
            yield from self._input(conversion.conversion_measure, conversion.conversion_metric, later)
        elif own := given.metric_aggregation_params:
            model = next((model for model in self._models if model.name == own.semantic_model), None)
            if model is None:
                raise NotUnderstood(own.semantic_model)
            yield from self._measure(model, own.model_copy(update={"name": name, "expr": given.expr}), request)
        elif inputs:
            for each in inputs:
                yield from self._input(None, each, request)
        else:
            yield from self._input(given.measure, given.cumulative_type_params.metric, request)

    def _input(
        self, measure: MetricInput | None, metric: MetricInput | None, request: _Request
    ) -> Iterator[ModelQuery]:
        used = measure or metric
        if used is None or (measure and measure.name not in self._measures):
            raise NotUnderstood(request.within[-1])
        if used.join_to_timespine or used.offset_window or used.offset_to_grain:
            yield from self._time_spines()
        request = request.narrowed(used.filter.templates)
        yield from self._measure(*self._measures[used.name], request) if measure else self._metric(used.name, request)

    def _measure(self, model: SemanticModel, measure: Measure, request: _Request) -> Iterator[ModelQuery]:
        """The measure by its time and by what is asked, and a query on each other model that is joined for that."""
        time = measure.agg_time_dimension or str(model.defaults.get("agg_time_dimension") or "")
        fields, conditions = [*([Field.named(time)] if time else []), *request.fields], []
        if window := measure.non_additive_dimension:
            fields += map(Field.named, (window.name, *window.window_groupings))
        for template in request.filters:
            if condition := self._condition(model, template):
                conditions.append(_bracketed(condition))
            else:
                fields += map(field_of, CALL.findall(template))
        places = []
        for field in fields:
            if field.metric_by is not None:
                yield from self._metric(field.path[0], _Request(fields=field.metric_by, within=request.within))
                places += [place for by in field.metric_by for place in locate(by, model, self._models)]
            elif field.path[0] != METRIC_TIME:
                places += locate(field, model, self._models)
        groups = _columns(places, model)
        if aggregate := _AGGREGATES.get(measure.agg):
            totals = [f"{aggregate.format(_bracketed(measure.sql))} as {_alias(measure.agg, measure)}"]
        else:
            # A distinct count or a percentile over several days needs the values themselves.
            groups.append(_column("of", measure))
            totals = [] if measure.agg == "count_distinct" else ["count(*) as times"]
        rest = f" where {' and '.join(conditions)}" if conditions else ""
        rest += f" group by {', '.join(str(number + 1) for number in range(len(groups)))}" if groups else ""
        yield self._select(model, [*groups, *totals], rest)
        for other in self._models:
            if other is not model and (columns := _columns(places, other)):
                yield self._select(other, columns)

    def _condition(self, model: SemanticModel, template: str) -> str | None:
        """A filter as SQL on the model itself. None if it needs a join, another metric, or a grain of time."""
        if "{%" in template or "{#" in template:
            raise NotUnderstood(template)
        written = {}
        for call in CALL.findall(template):
            field = field_of(call)
            if field.metric_by is not None or field.path[0] == METRIC_TIME:
                return None
            *joins, place = locate(field, model, self._models)
            if joins or place.element.type == "time":
                return None
            written[call] = _bracketed(place.element.sql)
        return CALL.sub(lambda found: written[found[1]], template).strip()

    def _time_spines(self) -> Iterator[ModelQuery]:
        for node in self._manifest.datasets.values():
            column = node.time_spine.get("standard_granularity_column")
            if node.resource_type == "model" and (column or node.name == "metricflow_time_spine"):
                yield _query(node, [str(column or "date_day")])

    def _select(self, model: SemanticModel, columns: Sequence[str], rest: str = "") -> ModelQuery:
        nodes = [self._manifest.datasets[key] for key in model.depends_on.nodes if key in self._manifest.datasets]
        if len(nodes) != 1 or not columns:
            raise NotUnderstood(model.name)
        return _query(nodes[0], columns, rest)


def _query(node: ManifestNode, columns: Sequence[str], rest: str = "") -> ModelQuery:
    if not node.relation_name:
        raise NotUnderstood(node.name)
    return ModelQuery(node.unique_id, f"select {', '.join(columns)} from {node.relation_name}{rest}")


def _columns(places: Iterable[Place], model: SemanticModel) -> list[str]:
    return list(dict.fromkeys(_column("by", place.element) for place in places if place.model is model))


def _column(word: str, element: Element) -> str:
    return f"{_bracketed(element.sql)} as {_alias(word, element)}"


def _alias(word: str, element: Element) -> str:
    """With a word in front, it is no keyword, and does not stand in for a column that is gone."""
    return re.sub(r"\W", "_", f"{word}_{element.name}")


def _bracketed(sql: str) -> str:
    return f"({sql}\n)" if "--" in sql or "#" in sql or "//" in sql else f"({sql.strip()})"

"""Exposures, semantic models, metrics and saved queries are consumers."""

from importlib.metadata import version

import pytest

from datahub_twin.api import predict, rank
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.dbt.contents import contents_of
from datahub_twin.dbt.manifest import Manifest
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.estate.model import Asset, AssetKind
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.runners.facts import Facts
from tests.support.experiments import damage, estate_of, run, workspace_on, write_project
from tests.support.postgres import create_source

WAREHOUSE = """
create table raw_orders(id int, cust int, at date, amt int, cost int, status text, channel text, note text);
insert into raw_orders select i, i % 3, date '2024-01-01' + i / 2, 10 + i, i, 'paid', 'web', 'n'
    from generate_series(1, 9) i;
create table raw_custs(id int, region text, name text);
insert into raw_custs values (0, 'eu', 'a'), (1, 'us', 'b'), (2, 'eu', 'c');
"""
MODELS = {
    "models/sources.yml": "sources: [{name: shop, schema: public, tables: [{name: raw_orders}, {name: raw_custs}]}]",
    "models/orders.sql": "{{ config(materialized='table') }} select * from {{ source('shop', 'raw_orders') }}",
    "models/custs.sql": "{{ config(materialized='table') }} select * from {{ source('shop', 'raw_custs') }}",
    "models/metricflow_time_spine.sql": "select date '2024-01-01' + i as date_day from generate_series(0, 9) i",
    "models/uses.yml": """
saved_queries:
  - {name: by_channel, query_params: {metrics: [revenue], group_by: ["Dimension('sale__channel')"]}}
exposures:
  - {name: board, type: dashboard, owner: {name: a}, depends_on: ["metric('margin')"]}
  - {name: crm, type: application, owner: {name: a}, depends_on: ["ref('custs')"]}
""",
}
OLDER_SPEC = """
semantic_models:
  - name: sales
    model: ref('orders')
    defaults: {agg_time_dimension: sold_on}
    entities: [{name: sale, type: primary, expr: id}, {name: buyer, type: foreign, expr: cust}]
    dimensions:
      - {name: sold_on, type: time, expr: at, type_params: {time_granularity: day}}
      - {name: is_paid, type: categorical, expr: "status = 'paid'"}
      - {name: channel, type: categorical}
    measures:
      - {name: revenue, agg: sum, expr: amt}
      - {name: costs, agg: sum, expr: cost}
      - {name: sales, agg: sum, expr: 1}
  - name: buyers
    model: ref('custs')
    entities: [{name: buyer, type: primary, expr: id}]
    dimensions: [{name: region, type: categorical}]
metrics:
  - {name: revenue, label: a, type: simple, type_params: {measure: revenue}}
  - {name: costs, label: b, type: simple, type_params: {measure: costs}}
  - {name: paid, label: c, type: simple, type_params: {measure: sales}, filter: "{{ Dimension('sale__is_paid') }}"}
  - name: eu_share
    label: d
    type: ratio
    type_params: {numerator: {name: revenue, filter: "{{ Dimension('buyer__region') }} = 'eu'"}, denominator: revenue}
  - {name: margin, label: e, type: derived, type_params: {expr: revenue - costs, metrics: [revenue, costs]}}
  - {name: so_far, label: f, type: cumulative, type_params: {measure: costs}}
  - name: again
    label: g
    type: conversion
    type_params: {conversion_type_params: {entity: buyer, base_measure: sales, conversion_measure: sales}}
  - name: of_big_buyers
    label: h
    type: simple
    type_params: {measure: sales}
    filter: "{{ Metric('revenue', group_by=['buyer']) }} > 20"
"""
NEWER_SPEC = """
models:
  - name: orders
    semantic_model: {name: sales}
    agg_time_dimension: sold_on
    columns:
      - {name: id, entity: {name: sale, type: primary}}
      - {name: cust, entity: {name: buyer, type: foreign}}
      - {name: at, granularity: day, dimension: {name: sold_on, type: time}}
      - {name: channel, dimension: categorical}
    derived_semantics:
      dimensions: [{name: is_paid, type: categorical, expr: "status = 'paid'"}]
    metrics:
      - {name: revenue, type: simple, agg: sum, expr: amt}
      - {name: costs, type: simple, agg: sum, expr: cost}
      - {name: sales, type: simple, agg: sum, expr: 1}
      - {name: paid, type: simple, agg: sum, expr: 1, filter: "{{ Dimension('sale__is_paid') }}"}
      - {name: of_big_buyers, type: simple, agg: sum, expr: 1, filter: "{{ Metric('revenue', ['buyer']) }} > 20"}
  - name: custs
    semantic_model: {name: buyers}
    columns:
      - {name: id, entity: {name: buyer, type: primary}}
      - {name: region, dimension: categorical}
metrics:
  - name: eu_share
    type: ratio
    numerator: {name: revenue, filter: "{{ Dimension('buyer__region') }} = 'eu'"}
    denominator: revenue
  - {name: margin, type: derived, expr: revenue - costs, input_metrics: [{name: revenue}, {name: costs}]}
  - {name: so_far, type: cumulative, input_metric: costs}
  - name: again
    type: conversion
    calculation: conversions
    entity: buyer
    base_metric: sales
    conversion_metric: sales
"""
HAS_NEWER_SPEC = tuple(map(int, version("dbt-core").split(".")[:2])) >= (1, 12)
CRM = Asset("dashboard:crm", AssetKind.DASHBOARD, ("urn:li:dashboard:(dbt,eu.exposure.shop.crm)",))
EDGES = [("public.raw_orders", "public.orders"), ("public.raw_custs", "public.custs"), ("public.custs", CRM.name)]


@pytest.fixture(scope="module", params=["older", "newer"])
def workspace(request, postgres, tmp_path_factory):
    if request.param == "newer" and not HAS_NEWER_SPEC:
        pytest.skip("the newer YAML spec came with dbt 1.12")
    root = tmp_path_factory.mktemp("consumers")
    files = {**MODELS, "models/semantic.yml": NEWER_SPEC if request.param == "newer" else OLDER_SPEC}
    dbt = {"project_dir": write_project(root / "dbt", files)}
    with workspace_on(create_source(postgres, WAREHOUSE), root, estate_of(EDGES, others=[CRM]), dbt=dbt) as opened:
        yield opened


@pytest.fixture(scope="module")
def experimenter(workspace):
    with open_experimenter(workspace) as opened:
        assert opened.prepared.control.broken == {}
        yield opened


def metrics_in(names):
    return {name.partition(":")[2] for name in names if name.startswith(("metric:", "saved_query:"))}


@pytest.mark.parametrize(("kind", "outcome"), [("drop_column", "failed"), ("null_column", "changed")])
@pytest.mark.parametrize(
    ("table", "column", "hit"),
    [
        ("raw_orders", "amt", {"revenue", "eu_share", "margin", "of_big_buyers", "by_channel"}),
        ("raw_orders", "cost", {"costs", "margin", "so_far"}),
        ("raw_orders", "status", {"paid"}),
        ("raw_orders", "channel", {"by_channel"}),
        ("raw_orders", "cust", {"eu_share", "again", "of_big_buyers"}),
        ("raw_orders", "note", set()),
        ("raw_custs", "region", {"eu_share"}),
        ("raw_custs", "id", {"eu_share"}),
        ("raw_custs", "name", set()),
    ],
)
def test_a_column_hits_just_the_metrics_that_read_it(workspace, experimenter, kind, outcome, table, column, hit):
    experiment = run(experimenter, kind, table, column)
    assert metrics_in(experiment.damaged) == metrics_in(experiment.at_risk) == hit
    assert {found for name, found in damage(experiment).items() if ":" in name} <= {outcome}
    assert ("exposure:board" in experiment.at_risk) == ("margin" in hit)
    victims = predict(workspace, parse_fault(experiment.fault)).predictions["twin"].victims
    assert metrics_in(victims) == hit
    assert ("exposure:board" in victims) == ("margin" in hit)


def test_a_cumulative_metric_reads_the_time_spine(experimenter):
    assert damage(run(experimenter, "drop_relation", "metricflow_time_spine")) == {"metric:so_far": "failed"}


def test_the_catalog_is_not_graded_on_what_only_the_project_knows(experimenter):
    experiment = run(experimenter, "null_column", "raw_custs", "region")
    assert experiment.at_risk == ("dashboard:crm", "metric:eu_share", "semantic_model:buyers")
    assert {(grade.hits, grade.missed) for grade in experiment.grades.values()} == {(("public.custs",), ())}


def test_the_ranking_counts_each_once_and_invents_no_urn(workspace):
    ranking = rank(workspace)
    scores = {score.asset: score for score in ranking.assets}
    assert scores["public.custs"].blast_radius == 3
    assert (scores["metric:margin"].kind, scores["metric:margin"].urns) == ("metric", ())
    assert "exposure:board" in scores
    assert "exposure:crm" not in scores
    assert ranking.fingerprint == workspace.estate.fingerprint


@pytest.mark.parametrize(
    "template", ["{{ Dimension('sale__no_such') }}", "{{ Dimension(x) }}", "{% if a %}{% endif %}"]
)
def test_a_filter_that_is_not_understood_may_read_every_semantic_model(workspace, template):
    document = workspace.dbt.worker.call("document")
    document["metrics"]["metric.shop.paid"]["filter"] = {"where_filters": [{"where_sql_template": template}]}
    consumers = contents_of(Manifest.model_validate(document), Spelling(Facts(), None)).consumers
    [paid] = [consumer for consumer in consumers if consumer.name == "paid"]
    assert (paid.statements, [name.table for name in paid.inputs]) == ((), ["custs", "orders"])

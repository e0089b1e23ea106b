"""Pull requests to semantic models, metrics and exposures, between two manifests."""

import copy
import json

import pytest

from datahub_twin.api.checking import check
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.estate.model import Asset, Column
from datahub_twin.names import RelationName
from tests.support.experiments import estate_of
from tests.support.manifests import manifest

TABLES = {"sold": ("id", "cust", "amt"), "people": ("id", "region")}
MODELS = {name: "select " + ", ".join(f"1 as {column}" for column in columns) for name, columns in TABLES.items()}
BY_REGION = {"where_filters": [{"where_sql_template": "{{ Dimension('person__region') }} = 1"}]}


def resource(kind, name, parent, **fields):
    key = f"{kind}.shop.{name}"
    return {key: {"unique_id": key, "resource_type": kind, "name": name, "depends_on": {"nodes": [parent]}, **fields}}


def metric(name, **fields):
    measure = {"measure": {"name": "revenue"}}
    return resource("metric", name, "semantic_model.shop.sales", type="simple", type_params=measure, **fields)


LAYER = {
    "semantic_models": resource(
        "semantic_model", "sales", "model.shop.sold",
        entities=[{"name": "person", "type": "foreign", "expr": "cust"}],
        measures=[{"name": "revenue", "agg": "sum", "expr": "amt"}],
    ) | resource(
        "semantic_model", "people", "model.shop.people",
        entities=[{"name": "person", "type": "primary", "expr": "id"}],
        dimensions=[{"name": "region", "type": "categorical"}],
    ),
    "metrics": metric("revenue") | metric("at_home", filter=BY_REGION),
    "exposures": resource("exposure", "board", "metric.shop.revenue"),
}  # fmt: skip


def dimension(layer):
    return layer["semantic_models"]["semantic_model.shop.people"]["dimensions"][0]


CASES = {
    "a dimension that a metric only joins": (
        lambda layer: dimension(layer).update(expr="-region"),
        {"semantic_model:people changed", "metric:at_home changed"},
        {"metric:at_home"},
    ),
    "that dimension gets another name": (
        lambda layer: dimension(layer).update(name="area", expr="region"),
        {"semantic_model:people changed", "metric:at_home changed"},
        {"metric:at_home"},
    ),
    "another spelling of it": (
        lambda layer: dimension(layer).update(expr="(REGION)"),
        {"semantic_model:people edited"},
        set(),
    ),
    "a metric that an exposure shows": (
        lambda layer: layer["metrics"]["metric.shop.revenue"].update(filter=BY_REGION),
        {"metric:revenue changed"},
        {"exposure:board"},
    ),
    "a new metric": (lambda layer: layer["metrics"].update(metric("more")), {"metric:more added"}, set()),
    "a new metric on a dimension that is not there": (
        lambda layer: layer["metrics"].update(metric("more", filter={"where_sql_template": "{{ Dimension('a__b') }}"})),
        {"metric:more added"},
        {"metric:more"},
    ),
    "a metric goes": (lambda layer: layer["metrics"].pop("metric.shop.at_home"), {"metric:at_home removed"}, set()),
    "an exposure shows another metric": (
        lambda layer: layer["exposures"].update(resource("exposure", "board", "metric.shop.at_home")),
        {"exposure:board edited"},
        set(),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_changes_and_their_victims(case, tmp_path):
    edit, changes, victims = CASES[case]
    edit(edited := copy.deepcopy(LAYER))
    base, head = (manifest(tmp_path / name, MODELS) for name in ("base.json", "head.json"))
    for path, layer in ((base, LAYER), (head, edited)):
        path.write_text(json.dumps(json.loads(path.read_text()) | layer))
    assets = [
        Asset(f"public.{name}", relation=RelationName("public", name), columns=tuple(Column(c, c) for c in columns))
        for name, columns in TABLES.items()
    ]
    with Workspace(parse_config({}, tmp_path, "the test"), tmp_path) as workspace:
        workspace.estate = estate_of(others=assets)
        result = check(workspace, base=base, head=head)
    assert (set(map(str, result.changes)), {found.victim for found in result.blocking}) == (changes, victims)

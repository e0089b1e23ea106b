from pathlib import Path

import pytest
import yaml

from tests.support.prediction import build, damage, fault, outcomes, predictors_of

MARKS = {"!": "failed", "?": "blocked"}
CASES = [
    pytest.param(
        case["models"],
        case.get("unique"),
        text,
        {name.rstrip("!?"): MARKS.get(name[-1], "changed") for name in victims.split()},
        id=f"{case['title']}: {text}",
    )
    for case in yaml.safe_load(Path(__file__).with_name("cases.yml").read_text())
    for text, victims in case["faults"].items()
]


@pytest.mark.parametrize(("models", "unique", "text", "victims"), CASES)
def test_the_predictor_names_the_victims(models, unique, text, victims):
    prediction = predictors_of(models, unique=unique).predict(fault(text))["twin"]
    assert outcomes(prediction) == victims
    assert prediction.notes == ()


@pytest.mark.parametrize(("models", "unique", "text", "victims"), CASES)
def test_postgres_agrees_with_the_case(shop, models, unique, text, victims):
    control = build(shop, models)
    assert "failed" not in control.values()
    assert damage(shop, models, text, control) == victims


def test_a_fault_in_some_rows_of_a_join_can_split_the_groups_that_a_key_held_together():
    predictors = predictors_of(
        {
            "wide": "select c.id, c.region, o.amt from custs c left join orders o on o.cust = c.id",
            "totals": "select id, sum(amt) as total from wide group by id, region",
        }
    )
    assert outcomes(predictors.predict(fault("null wide.region"))["twin"]) == {}
    assert outcomes(predictors.predict(fault("null wide.region", share=0.5))["twin"]) == {"totals": "changed"}
    assert outcomes(predictors.predict(fault("null custs.region", share=0.5))["twin"]) == {"wide": "changed"}


def test_a_label_does_not_shut_out_a_change_of_type():
    predictors = predictors_of(
        {
            "feed": "select 'order' as kind, cust as n from orders union all select 'cust', id from custs",
            "custs_only": "select n from feed where kind = 'cust'",
        }
    )
    prediction = predictors.predict(fault("retype orders.cust", to="bigint"))["twin"]
    assert outcomes(prediction) == {"feed": "changed", "custs_only": "changed"}


@pytest.mark.parametrize("keys", ["status", "'geo', status", "'a', 'b', status", "'a', 'b', 'c', 'd', status"])
def test_any_key_of_a_path_may_be_a_column(keys):
    sql = f"select json_extract_path_text(doc::json, {keys}) as found from events, orders"
    assert outcomes(predictors_of({"m": sql}).predict(fault("null orders.status"))["twin"]) == {"m": "changed"}

"""What follows from the SQL that a macro writes once a column has changed. The oracle is Postgres."""

import pytest

from datahub_twin.predict.model import Code, Definition
from datahub_twin.predict.predictors import Predictors
from datahub_twin.project.rendering import CannotRender
from tests.support.prediction import build, damage, dataset, estate_of, fault, outcomes

READERS = {"ids": "select id from model", "notes": "select note from model"}
PLAIN = "select id, note from orders"
THROUGH = "with a as (select {} from orders) select id, {} from a"
UNION = "select id{} from orders union all select id{} from custs"
FAILS = {"model": "failed", "ids": "blocked", "notes": "blocked"}


def predict(sql, render, text="drop orders.note", readers=READERS, **facts):
    definitions = {f"public.{name}": Definition((each,), "table") for name, each in readers.items()}
    definitions["public.model"] = Definition((sql,), "table", **{"inspects": ("public.orders",), **facts})
    estate = estate_of(*map(dataset, ("model", *readers)))
    return Predictors(estate, Code(definitions=definitions, render=render)).predict(fault(text))["twin"]


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("drop orders.note", PLAIN, PLAIN),
        ("drop orders.note", PLAIN, "select id from orders"),
        ("drop orders.note", PLAIN, "select id, cast(null as text) as note from orders"),
        ("drop orders.note", PLAIN, "select id, status as note from orders"),
        ("drop orders.note", PLAIN, "select id, null as note from orders where id > 1"),
        ("drop orders.status", "select id, note, 1 as n from orders", "select id, note, 0 as n from orders"),
        ("drop orders.status", PLAIN, PLAIN),
        ("drop orders.note", THROUGH.format("id, note", "note"), THROUGH.format("id", "note")),
        ("drop orders.amt", THROUGH.format("id, amt, note", "note"), THROUGH.format("id, note", "note")),
        ("drop orders.note", UNION.format(", note", ", null as note"), UNION.format("", "")),
        ("drop orders.note", UNION.format(", note", ", region"), UNION.format("", ", region")),
        ("rename orders.note", PLAIN, "select id, renamed from orders"),
        ("retype orders.id", "select id::int, note from orders", "select id::text, note from orders"),
        (
            "drop orders.note",
            "select note, id, count(*) from orders group by 1, 2",
            "select id, count(*) from orders group by 1, 2",
        ),
    ],
)
def test_the_prediction_is_what_the_new_sql_does(shop, text, before, after):
    control = build(shop, {"model": before, **READERS})
    real = damage(shop, {"model": after, **READERS}, text, control)
    assert outcomes(predict(before, lambda *_: after, text)) == real


def test_a_null_of_another_type_fails_what_compares_it(shop):
    readers = {"joined": "select 1 as one from model join custs on model.cust = custs.id"}
    before, after = "select cust from orders", "select cast(null as text) as cust from orders"
    control = build(shop, {"model": before, **readers})
    real = damage(shop, {"model": after, **readers}, "drop orders.cust", control)
    assert outcomes(predict(before, lambda *_: after, "drop orders.cust", readers)) == real
    assert real["joined"] == "failed"


@pytest.mark.parametrize(("table", "victims"), [("orders", {"public.model"}), ("custs", set())])
def test_an_incremental_run_needs_only_columns_of_what_the_model_reads(table, victims):
    sql = f"select id from {table}"
    template = sql + " {% if is_incremental() %} where note > '' {% endif %}"
    model = Definition((sql,), "incremental", template, inspects=("public.orders",))
    code = Code(definitions={"public.model": model}, render=lambda *_: sql)
    assert (
        set(Predictors(estate_of(dataset("model")), code).predict(fault("drop orders.note"))["twin"].victims) == victims
    )


def refuse(*_):
    raise CannotRender("the warehouse cannot be read")


@pytest.mark.parametrize(
    ("render", "cause"),
    [
        (None, "dbt was not asked"),
        (refuse, "the warehouse cannot be read"),
        (lambda *_: "select * from orders", "a star comes or goes"),
        (lambda *_: "select 1 as id union select 2", "it becomes another query"),
    ],
)
def test_what_cannot_be_told_fails_and_is_noted(render, cause):
    prediction = predict(PLAIN, render)
    assert outcomes(prediction) == FAILS
    assert prediction.notes == (
        f"What its macros do with the change is unknown ({cause}), so taken to fail: public.model.",
    )


@pytest.mark.parametrize(("text", "inspects"), [("null orders.note", ("public.orders",)), ("drop orders.note", ())])
def test_dbt_is_asked_only_about_a_change_that_a_macro_could_see(text, inspects):
    assert predict(PLAIN, refuse, text, inspects=inspects).notes == ()


@pytest.mark.parametrize(
    ("query", "victims"),
    [("select distinct status from orders", {"model", "ids", "notes"}), ("select * from orders limit 0", set())],
)
def test_the_rows_that_a_macro_reads_decide_the_whole_model(query, victims):
    assert set(outcomes(predict(PLAIN, refuse, "unseen orders.status", inspects=(), queries=(query,)))) == victims

"""The catalog's two predictors, and what `twin` does where it has no SQL to go by."""

import pytest

from datahub_twin.estate.model import Asset, AssetKind, ColumnEdge, TableEdge
from datahub_twin.predict import statements
from datahub_twin.predict.model import Code, Constraints, Definition
from datahub_twin.predict.predictors import Predictors
from tests.support.prediction import dataset, estate_of, fault, outcomes, predictors_of


def predictors(*assets, edges, code=None):
    """An edge is `orders>rev` or `orders:amt>rev:total`. A column edge brings its table edge."""
    named = {asset.name for asset in assets}
    by_column, by_table = [], set()
    for edge in edges.split():
        (up, _, up_column), (down, _, down_column) = (end.partition(":") for end in edge.split(">"))
        up, down = (name if name in named else f"public.{name}" for name in (up, down))
        by_table.add(TableEdge(up, down))
        by_column += [ColumnEdge(up, up_column, down, down_column)] if up_column else []
    estate = estate_of(*assets, table_edges=tuple(sorted(by_table)), column_edges=tuple(by_column))
    return Predictors(estate, code or Code())


def victims(predicted):
    return {name: " ".join(outcomes(prediction)) for name, prediction in predicted.items()}


def test_only_the_sql_knows_a_filter_column():
    rev = dataset("rev", ["total"], sql="select sum(amt) as total from orders where status = 'paid'")
    three = predictors(rev, edges="orders:amt>rev:total")
    predicted = three.predict(fault("null orders.status"))
    assert victims(predicted) == {"table_lineage": "rev", "column_lineage": "", "twin": "rev"}
    assert predicted["twin"].victims["public.rev"].path[-1].why == "public.orders.status in WHERE"
    assert victims(three.predict(fault("null orders.note"))) == {
        "table_lineage": "rev",
        "column_lineage": "",
        "twin": "",
    }


def test_the_sql_overrules_a_false_edge():
    ids = dataset("ids", ["id"], sql="select id from orders")
    predicted = predictors(ids, edges="orders:note>ids:id").predict(fault("null orders.note"))
    assert victims(predicted) == {"table_lineage": "ids", "column_lineage": "ids", "twin": ""}


def test_by_columns_what_lies_below_a_failure_is_blocked():
    three = predictors(dataset("a", "xy"), dataset("b", "y"), edges="orders:amt>a:x orders:id>a:y a:y>b:y")
    assert outcomes(three.predict(fault("null orders.amt"))["column_lineage"]) == {"a": "changed"}
    assert outcomes(three.predict(fault("drop orders.amt"))["column_lineage"]) == {"a": "failed", "b": "blocked"}


def test_a_stored_view_cannot_lose_a_column_of_its_star():
    views = {"wide": "select * from orders", "ids": "select id from wide"}
    prediction = predictors_of(views, views=True).predict(fault("drop orders.note"))["twin"]
    assert outcomes(prediction) == {"wide": "failed", "ids": "blocked"}


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (None, "No SQL"),
        ("select from from", "Not modelled (SQL that does not parse)"),
        ("select amt as x from orders order by 0", "Not modelled (ORDER BY 0 of columns that are unknown)"),
        ("select amt as x from orders tablesample system (5)", "Not modelled (TABLESAMPLE)"),
    ],
)
def test_without_usable_sql_the_edges_decide_and_the_prediction_says_so(sql, cause):
    three = predictors(dataset("a", "x", sql=sql), dataset("b", "x", sql=sql), edges="orders:amt>a:x orders>b")
    hit, spared = (three.predict(fault(f"null orders.{column}"))["twin"] for column in ("amt", "note"))
    assert (list(outcomes(hit)), list(outcomes(spared))) == (["a", "b"], ["b"])
    assert hit.notes == (
        f"{cause}, so taken at table level: public.b.",
        f"{cause}, so taken from the catalog's edges: public.a.",
    )


def test_sql_on_which_the_parser_itself_fails_may_read_any_column():
    prediction = predictors_of({"a": "select var_map(amt) from orders"}).predict(fault("null orders.note"))["twin"]
    assert outcomes(prediction) == {"a": "changed"}
    assert prediction.notes[0].startswith("Not modelled (SQL that does not parse)")


def test_the_sql_takes_over_again_below_an_asset_that_has_none():
    assets = dataset("a", "xy"), dataset("xs", sql="select y from a where x > 0"), dataset("ys", sql="select y from a")
    three = predictors(*assets, edges="orders:amt>a:x orders:id>a:y a:y>xs:y a:y>ys:y")
    assert victims(three.predict(fault("null orders.amt")))["twin"] == "a xs"


def test_a_chart_is_hit_by_the_fields_that_it_reads():
    rev = dataset("rev", ["total", "note"], sql="select amt as total, note from orders")
    three = predictors(rev, Asset("chart", AssetKind.CHART), edges="orders>rev rev:total>chart")
    assert victims(three.predict(fault("null orders.amt")))["twin"] == "chart rev"
    assert victims(three.predict(fault("null orders.note")))["twin"] == "rev"
    assert victims(three.predict(fault("lose orders")))["twin"] == "chart rev"


@pytest.mark.parametrize("predictor", ["column_lineage", "twin"])
def test_a_feature_is_hit_by_its_own_source_column_where_that_is_known(predictor):
    features = (Asset(name, AssetKind.ML_FEATURE) for name in ("spend", "vague"))
    models = (Asset(name, AssetKind.ML_MODEL) for name in ("churn", "other"))
    three = predictors(*features, *models, edges="orders:amt>spend orders>vague spend>churn vague>other")
    assert victims(three.predict(fault("null orders.amt")))[predictor] == "churn other spend vague"
    assert victims(three.predict(fault("drop orders.note")))[predictor] == "other vague"
    assert victims(three.predict(fault("freeze orders")))[predictor] == "churn other spend vague"


@pytest.mark.parametrize("predictor", ["column_lineage", "twin"])
@pytest.mark.parametrize(("column", "hit"), [("geo.city", "out"), ("geo", "out"), ("GEO", "out"), ("city", "")])
def test_an_edge_from_a_nested_field(predictor, column, hit):
    three = predictors(dataset("t", ["geo", "geo.city", "city"]), dataset("out", "x"), edges="t:geo.city>out:x")
    assert victims(three.predict(fault(f"null t.{column}")))[predictor] == hit


def test_an_ephemeral_model_carries_the_damage_and_blocks_nothing():
    compiled = "with eph as (select id, amt * 2 as dbl from orders) select dbl from eph"
    code = Code(definitions={"public.mart": Definition((compiled,), "table", declared_inputs=("public.orders",))})
    assets = dataset("eph", ["id", "dbl"], materialization="ephemeral"), dataset("mart", ["dbl"])
    three = predictors(*assets, edges="orders:amt>eph:dbl orders:id>eph:id eph:dbl>mart:dbl", code=code)
    assert outcomes(three.predict(fault("drop orders.amt"))["twin"]) == {"eph": "failed", "mart": "failed"}
    unused = three.predict(fault("null orders.id"))["twin"]
    assert (outcomes(unused), unused.notes) == ({"eph": "changed"}, ())


def test_cycles_end_and_the_order_of_the_questions_makes_no_difference():
    models = {
        "inc": "select id, amt from orders where id > (select max(id) from inc)",
        "a": "select id from inc union select id from b",
        "b": "select id from a",
    }
    faults = [fault(text) for text in ("null orders.id", "null orders.amt", "remove b", "remove a")]
    forward, backward = predictors_of(models), predictors_of(models)
    answers = [forward.predict(each) for each in faults]
    assert answers == [backward.predict(each) for each in reversed(faults)][::-1]
    assert [victims(answer)["twin"] for answer in answers] == ["a b inc", "inc", "a", "b"]


def test_a_chain_may_be_deeper_than_the_stack():
    models = {f"m{n}": f"select amt from {f'm{n - 1}' if n else 'orders'}" for n in range(1100)}
    assert len(predictors_of(models).predict(fault("null orders.amt"))["twin"].victims) == 1100


def test_only_sql_near_the_fault_is_parsed(monkeypatch):
    parsed, parse = [], statements.parse
    monkeypatch.setattr(statements, "parse", lambda texts, dialect: parsed.extend(texts) or parse(texts, dialect))
    models = {"odd name$": "select amt from orders", "below": 'select 1 from "odd name$" where amt > 0'}
    prediction = predictors_of(models | {"far": "select region from custs"}).predict(fault("null orders.amt"))["twin"]
    assert set(outcomes(prediction)) == set(models)
    assert sorted(parsed) == sorted(models.values())


@pytest.mark.parametrize(("role", "hit"), [(None, "chart mart"), ("dbt", "chart mart"), ("bi", "direct")])
def test_a_revoke_stops_only_what_runs_as_that_role(role, hit):
    queries = {"public.mart": "select id from orders", "chart": "select id from mart", "direct": "select 1 from orders"}
    code = Code(definitions={name: Definition((sql,)) for name, sql in queries.items()}, builder="dbt")
    three = predictors(dataset("mart"), *(Asset(n, AssetKind.CHART) for n in ("chart", "direct")), edges="", code=code)
    assert set(hit.split()) <= set(outcomes(three.predict(fault("revoke orders", role=role))["twin"]))
    assert ("public.mart" in three.predict(fault("revoke orders", role=role))["twin"].victims) == (role != "bi")


@pytest.mark.parametrize("named", ["early", "late"])
def test_a_stalled_source_breaks_a_model_whichever_of_its_tables_is_named(named):
    tables = [dataset(name, {"id": "int", "at": "timestamp"}) for name in ("early", "late")]
    sql = "select e.id, l.at from early e left join late l on l.id = e.id"
    code = Code(
        definitions={"public.m": Definition((sql,), "table", constraints=Constraints(checks=("at",)))},
        source_of={table.name: "shop" for table in tables},
    )
    three = predictors(*tables, dataset("m"), edges="", code=code)
    assert outcomes(three.predict(fault(f"stall_source {named}"))["twin"]) == {"m": "failed"}

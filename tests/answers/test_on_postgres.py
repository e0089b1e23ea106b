"""The questions on a real warehouse, from the experiments to the answers."""

import json
from contextlib import contextmanager

import pytest

from datahub_twin import api
from datahub_twin.estate.model import Asset, Column
from datahub_twin.evidence.profile import stored_profile
from datahub_twin.names import RelationName
from datahub_twin.publish.identity import estate_id
from tests.support.experiments import estate_of, workspace_on
from tests.support.postgres import create_source

ROWS = """
insert into orders select i, 8675309 + i % 50, (array['paid', 'marked-void'])[1 + i % 2], 'marked-' || i, '{{}}',
    date_trunc('hour', now()) - (450 - i) * interval '1 hour' from generate_series({}, {}) i;
"""
TABLES = 'create table orders(id int, amt numeric, status text, "No""te" text, doc json, loaded_at timestamptz);'
VIEWS = {
    "paid": "select id, amt, loaded_at from public.orders where status = 'paid'",
    "revenue": "select sum(amt) as total from public.paid",
}
COLUMNS = {"orders": 'id amt status No"te doc loaded_at', "paid": "id amt loaded_at", "revenue": "total", "idle": "id"}


def dataset(name):
    columns = tuple(Column(column, column) for column in COLUMNS[name].split())
    return Asset(f"public.{name}", relation=RelationName("public", name), columns=columns, sql=VIEWS.get(name))


ESTATE = estate_of([("public.orders", "public.paid"), ("public.paid", "public.revenue")], others=map(dataset, COLUMNS))


@pytest.fixture(scope="module")
def shop(postgres, tmp_path_factory):
    """The source, and a workspace that has swept a few kinds of fault in its first 300 orders."""
    views = "".join(f"create view {name} as {sql};" for name, sql in VIEWS.items())
    source = create_source(postgres, f"{TABLES}{ROWS.format(1, 300)}{views} create table idle(id int)")
    with workspace_on(source, tmp_path_factory.mktemp("answers"), ESTATE) as workspace:
        api.sweep(workspace, kinds=["drop_column", "null_column", "duplicate_rows"])
        source.execute(ROWS.format(301, 400) + "create table sound as table orders")
        yield source, workspace


@contextmanager
def broken(source, statement, undo=""):
    source.execute(statement)
    try:
        yield
    finally:
        source.execute(f"{undo}; truncate orders; insert into orders table sound")


def test_a_swept_column_is_tested_and_a_models_column_predicted_until_it_is_verified(shop):
    _, workspace = shop
    audit = api.audit(workspace)
    assert audit.unused_columns == ("public.idle.id", 'public.orders.No"te', "public.orders.doc")
    assert audit.unused_sources == ("public.idle",)
    status = api.impact(workspace, "public.orders.status")
    assert (status.verdict, status.basis) == ("used", "tested")
    assert [(v.asset, v.outcome) for v in status.victims] == [("public.paid", "failed"), ("public.revenue", "blocked")]
    amount, unread = api.impact(workspace, "public.paid.amt"), api.impact(workspace, "public.paid.id")
    assert (amount.verdict, amount.basis, amount.victims[0].asset) == ("used", "predicted", "public.revenue")
    assert (unread.verdict, unread.basis) == ("unknown", "predicted")
    verified = api.impact(workspace, "public.paid.id", verify=True)
    assert (verified.verdict, verified.basis, verified.rows) == ("unused", "tested", "full")


def test_a_sweep_stores_a_profile_without_a_value(shop):
    _, workspace = shop
    profile = stored_profile(workspace.ledger, estate_id(workspace.scope))
    assert {name: (t.rows, t.loaded_at) for name, t in profile.tables.items()} == {"public.orders": (300, "loaded_at")}
    assert not any(value in profile.model_dump_json() for value in ("marked", "paid", "86753"))


def test_growth_and_a_change_that_reaches_nothing_leave_no_suspect(shop):
    source, workspace = shop
    with broken(
        source, 'alter table orders add extra int; update orders set "No""te" = null', "alter table orders drop extra"
    ):
        answer = api.why(workspace, "public.revenue", now=True)
    assert (answer.suspects, answer.compared) == ((), 1)
    assert [each.fault["column"] for each in answer.elsewhere] == ['No"te']


ONE_DAY = "loaded_at::date = (select loaded_at::date from orders where id = 350)"
FAULTS = {
    "null_column status tested": ("update orders set status = null where id > 380",),
    "scale_values amt predicted": ("update orders set amt = amt * 100 where id > 300",),
    "unseen_value status predicted": ("update orders set status = 'PAID' where id > 395",),
    "duplicate_rows tested": ("insert into orders select * from orders where id % 40 = 0",),
    "repeat_load predicted": (f"insert into orders select * from orders where {ONE_DAY}",),
    "miss_load predicted": (f"delete from orders where {ONE_DAY}",),
    "drop_rows predicted": ("delete from orders where id % 10 = 5",),
    "freeze predicted": ("delete from orders where id > 270",),
    "rename_column amt predicted": ("alter table orders rename amt to sum", "alter table orders rename sum to amt"),
    "drop_relation predicted": ("alter table orders rename to gone", "alter table gone rename to orders"),
    "revoke predicted": ("revoke select on orders from reader", "grant select on orders to reader"),
}


@pytest.mark.parametrize(("expected", "statements"), FAULTS.items(), ids=FAULTS)
def test_the_true_fault_comes_first(shop, expected, statements):
    source, workspace = shop
    with broken(source, *statements):
        answer = api.why(workspace, "public.revenue.total", now=True)
    first = answer.suspects[0]
    assert " ".join(filter(None, (first.fault["kind"], first.fault.get("column"), first.basis))) == expected
    assert "marked" not in json.dumps(answer.to_json())


def test_without_a_profile_it_says_how_to_get_one(shop, tmp_path):
    with workspace_on(shop[0], tmp_path, ESTATE) as workspace:
        with pytest.raises(api.TwinError, match=r"no stored profile.*twin profile"):
            api.why(workspace, "public.revenue", now=True)
        assert api.profile(workspace).tables["public.orders"].rows == 400
        assert api.why(workspace, "public.revenue", now=True).suspects == ()
        threats = api.why(workspace, "public.revenue")
    assert {threat.basis for threat in threats.faults} == {"predicted"}
    assert {t.fault["column"] for t in threats.faults if t.fault["kind"] == "null_column"} == {"amt", "status"}


def test_a_sweep_after_the_bad_load_does_not_hide_it(shop, tmp_path):
    source, _ = shop
    with workspace_on(source, tmp_path, ESTATE) as workspace:
        api.profile(workspace)
        with broken(source, "update orders set amt = amt * 100"):
            api.sweep(workspace, kinds=["duplicate_rows"])
            answer = api.why(workspace, "public.revenue", now=True)
            assert (answer.suspects, [each.fault["kind"] for each in answer.before_the_profile]) == (
                (),
                ["scale_values"],
            )
            api.profile(workspace)
            assert api.why(workspace, "public.revenue", now=True).before_the_profile == ()

"""Each status, from real changes to a real warehouse. The catalog is not ingested again unless a test does so."""

import pytest

from datahub_twin.api.ghosts import check_features, latest_scan
from datahub_twin.errors import InputError
from tests.support.features import ORDERS, by_name
from tests.support.postgres import create_source


def test_a_rename_a_drop_and_a_retype_are_found_by_a_first_check(store):
    features = [store.feature("spend", "amt", "float"), store.feature("remark", "note"), store.feature("cust")]
    churn = store.model("churn", *features)
    store.feature("state", "status")
    assert set(store.statuses(folder="before").values()) == {"OK"}

    store.source.execute(
        "alter table orders rename amt to amount; alter table orders drop note; alter table orders alter cust type text"
    )
    found = store.check()

    assert {name: finding.status for name, finding in found.items()} == {
        "remark": "GHOSTED",
        "spend": "GHOSTED",
        "cust": "TYPE_CHANGED",
        "state": "OK",
    }
    assert [found[name].sources[0].renamed_to for name in ("spend", "remark")] == ["amount", None]
    assert found["spend"].detail == "public.orders.amt is gone. It may have been renamed to amount (a guess)."
    assert [[model.urn for model in finding.models] for finding in found.values()] == [[churn]] * 3 + [[]]


def test_widening_is_healthy_and_remarked_on(store):
    store.feature("id")
    store.feature("cust")
    assert store.check()["id"].detail == ""
    store.source.execute("alter table orders alter id type bigint")
    found = store.check()
    assert (found["id"].status, found["id"].detail) == ("OK", "public.orders.id was widened from integer to bigint.")
    assert found["cust"].detail == ""


def test_the_first_type_is_remembered_past_a_new_ingestion_until_a_person_accepts_the_change(store):
    store.feature("amt")
    store.feature("spend", "amt", "numeric")
    store.check()
    store.source.execute("alter table orders alter amt type text")
    store.dataset("orders", ORDERS | {"amt": "TEXT"})

    assert store.statuses() == {"amt": "TYPE_CHANGED", "spend": "TYPE_CHANGED"}
    assert store.statuses(accept=["AMT"]) == {"amt": "OK", "spend": "TYPE_CHANGED"}
    assert store.statuses(accept=[f"{store.name}.spend"]) == store.statuses() == {"amt": "OK", "spend": "OK"}

    store.feature("spend", "amt", "boolean")
    assert store.statuses()["spend"] == "TYPE_CHANGED"
    with pytest.raises(InputError, match=f"Did you mean {store.name}.spend"):
        store.check(accept=["spent"])


def test_a_column_matched_by_name_is_still_missed_once_the_catalog_has_lost_it_too(store):
    store.feature("note")
    store.feature("never")
    store.check()
    store.source.execute("alter table orders rename note to comment")
    store.dataset("orders", ["id", "comment"])

    found = store.check()

    assert (found["note"].status, found["note"].sources[0].renamed_to) == ("GHOSTED", "comment")
    assert (found["never"].status, found["never"].sources[0].rule) == ("UNVERIFIABLE", None)
    assert found["never"].detail.startswith("Mapping unknown.")
    assert store.statuses(accept=["note"])["note"] == "UNVERIFIABLE"


def test_the_catalogs_history_gives_the_rename_to_a_workspace_that_never_saw_the_column(store):
    store.feature("spend", "amt")
    store.source.execute("alter table orders rename amt to total")
    store.dataset("orders", {name.replace("amt", "total"): kind for name, kind in ORDERS.items()})
    assert store.check()["spend"].sources[0].renamed_to == "total"


def test_a_missing_table_is_a_ghost_only_if_it_is_known_to_have_existed(store):
    store.feature("spend", "amt")
    store.feature("typo", "amt", sources=[store.urn("odrers")])
    store.feature("deleted", "x", sources=[old := store.dataset("old", ["x"])])
    store.catalog.soft_delete(old)
    store.source.execute("drop table orders")

    found = store.check()

    assert [found[name].status for name in ("spend", "deleted", "typo")] == ["GHOSTED", "GHOSTED", "UNVERIFIABLE"]
    assert found["spend"].detail == "The table public.orders is gone."
    assert "no table public.odrers" in found["typo"].detail


@pytest.mark.parametrize(
    ("revocation", "state", "gone"),
    [
        ("revoke select on orders from reader", "UNVERIFIABLE", "UNVERIFIABLE"),
        ("revoke usage on schema public from public", "UNVERIFIABLE", "UNVERIFIABLE"),
        ("revoke select on orders from reader; grant select (status) on orders to reader", "OK", "GHOSTED"),
    ],
)
def test_a_denied_permission_is_neither_healthy_nor_a_ghost(store, revocation, state, gone):
    for name, column in {"spend": "amt", "state": "status", "gone": "nope"}.items():
        store.feature(name, column)
    store.source.execute(revocation)
    found = store.check()
    assert [found[name].status for name in ("spend", "state", "gone")] == ["UNVERIFIABLE", state, gone]
    assert found["spend"].detail.startswith("Permission denied")


def test_an_outage_is_neither_and_the_next_event_checks_everything_again(store):
    store.feature("spend", "amt")
    workspace = store.workspace()
    with store.source.admin.changed(dbname="postgres").connect() as server:
        server.execute(f"alter database {store.name} allow_connections false")
        scan = check_features(workspace)
        server.execute(f"alter database {store.name} allow_connections true")

    assert scan.features[0].status == "UNVERIFIABLE"
    assert "not currently accepting connections" in scan.features[0].detail
    assert scan.outages == (scan.features[0].detail,)
    assert check_features(workspace, touched=[]).features[0].status == "OK"


def test_every_kind_of_relation_and_type_is_seen(store):
    store.source.execute(
        """
        create materialized view mv as select sum(amt) as s from orders;
        create domain cents as int; create domain price as cents; create type mood as enum ('ok');
        create table events (at date, cost price, mood mood, geo jsonb) partition by range (at);
        create table events_1 partition of events default
        """
    )
    events = [store.dataset("events", {"at": "DATE", "cost": "DOMAIN", "mood": "VARCHAR(2)", "geo": "JSONB"})]
    store.feature("s", sources=[store.dataset("mv", {"s": "NUMERIC"})])
    store.feature("at", sources=[store.dataset("events_1", {"at": "DATE"})])
    store.feature("cost", "cost", "int32", events)
    store.feature("mood", "mood", "string", events)
    store.feature("city", "geo.city", sources=events)
    store.feature("zip", "address.zip", sources=events)
    healthy = dict.fromkeys(("s", "at", "cost", "mood"), "OK")
    assert store.statuses() == healthy | {"city": "UNVERIFIABLE", "zip": "GHOSTED"}


def test_letter_case_is_folded_only_when_one_candidate_remains(store):
    store.source.execute('create table "Fx"("Rate" numeric, rate numeric); create table "One"("Rate" numeric)')
    fx = [store.dataset("Fx", {"Rate": "NUMERIC", "rate": "NUMERIC"})]
    for name, column in {"upper": "Rate", "lower": "rate", "either": "RATE"}.items():
        store.feature(name, column, sources=fx)
    store.feature("rate", sources=[store.dataset("one", {"rate": "NUMERIC"})])
    assert store.statuses() == {"upper": "OK", "lower": "OK", "either": "UNVERIFIABLE", "rate": "OK"}

    store.source.execute('alter table "Fx" drop "Rate"')
    assert store.statuses() == {"upper": "GHOSTED", "lower": "OK", "either": "OK", "rate": "OK"}


@pytest.mark.parametrize("warehouse", [None, {"type": "emulated", "dialect": "snowflake"}])
def test_without_a_warehouse_the_catalogs_schema_is_checked_and_the_scan_says_so(store, warehouse):
    city = "[version=2.0].[type=struct].geo.[type=string].city"
    nested = store.dataset("places", {"[version=2.0].[type=struct].geo": "struct", city: "string"})
    store.feature("city", "geo.city", sources=[nested])
    store.feature("town", "geo.town", sources=[nested])
    store.feature("bare", "x", sources=[store.urn("bare")])
    store.catalog.tags(store.urn("bare"), "empty")
    store.feature("spend", "amt")
    store.feature("cust")
    store.source.execute("drop table orders")
    workspace = store.workspace(warehouse=warehouse, catalog={**store.settings()["catalog"], "platform": "postgres"})
    assert by_name(check_features(workspace))["spend"].status == "OK"

    store.dataset("orders", {"id": "INTEGER", "cust": "TEXT", "amount": "NUMERIC"})
    scan = check_features(workspace)

    assert scan.against == "catalog"
    assert {name: finding.status for name, finding in by_name(scan).items()} == {
        "spend": "GHOSTED",
        "town": "GHOSTED",
        "cust": "TYPE_CHANGED",
        "bare": "UNVERIFIABLE",
        "city": "OK",
    }
    assert by_name(scan)["spend"].sources[0].renamed_to == "amount"
    store.catalog.soft_delete(nested)
    assert by_name(check_features(workspace))["city"].detail == "The table public.places is gone."


def test_another_database_needs_a_connection_of_its_own(store, postgres):
    other = create_source(postgres, "create table orders (id int)")
    store.feature("spend", "amt", sources=[store.dataset("orders", ORDERS, other.name)])
    assert "ghosts.warehouses" in store.check()["spend"].detail
    assert store.statuses(ghosts={"warehouses": [other.warehouse]}) == {"spend": "GHOSTED"}


def test_the_ledger_gives_the_findings_back_and_grows_only_with_change(store):
    feature = store.feature("spend", "amt")
    workspace = store.workspace()
    assert latest_scan(workspace) is None

    first, second = check_features(workspace), check_features(workspace)

    assert (first.changed, second.changed) == ((feature,), ())
    assert latest_scan(store.workspace()) == second
    assert second.features == first.features
    assert len(list(workspace.ledger.history("ghost_feature"))) == 1
    assert latest_scan(store.workspace(catalog={"platform_instance": "another"})) is None
    store.catalog.soft_delete(feature)
    assert check_features(workspace).features == latest_scan(workspace).features == ()

"""Where the emulation must fail as the warehouse would, or say that it cannot tell. The projects are manifests."""

import json
from contextlib import contextmanager

import pytest

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.names import RelationName
from datahub_twin.runners.emulation import Undecided
from datahub_twin.runners.protocol import RelationKind, StatementError
from tests.support.experiments import damage, estate_of, run
from tests.support.manifests import manifest
from tests.support.prediction import dataset

SOURCES = {
    "orders": {"id": "bigint", "amount": "bigint", "note": "string", "placed": "date", "loaded": "date"},
    "fees": {"id": "bigint", "fee": "bigint", "kind": "string"},
    "logins": {"owner": "string", "n": "bigint"},
    "events": {"params": "array<struct<key string, value struct<n int64>>>"},
    "visits": {"id": "bigint", "seen": "date"},
}
INCREMENTAL = {"materialized": "incremental"}


def contract(**columns):
    """Each column is its type, and then its constraints."""
    listed = {name: {"name": name, "data_type": kind, "constraints": rest} for name, (kind, *rest) in columns.items()}
    return {"config": {"materialized": "table", "contract": {"enforced": True}}, "columns": listed}


def model(source, sql, **keys):
    return {"source": source, "sql": sql.replace("SOURCE", f"db.public.{source}"), **keys}


@contextmanager
def open_project(root, dialect, **models):
    jinja = {name: f"{{{{ source('shop', '{m['source']}') }}}} {m.get('jinja', '')}" for name, m in models.items()}
    file = manifest(root / "manifest.json", jinja, compiled={name: each["sql"] for name, each in models.items()})
    document = json.loads(file.read_text())
    for node in (*document["nodes"].values(), *document["sources"].values()):
        node |= {"database": "db", "relation_name": f"db.public.{node['name']}"}
    for node in document["sources"].values():
        node["columns"] = {name: {"name": name, "data_type": kind} for name, kind in SOURCES[node["name"]].items()}
        node["config"] = {"event_time": "seen"} if node["name"] == "visits" else {}
    for name, each in models.items():
        node = document["nodes"][f"model.shop.{name}"]
        node |= {"columns": each.get("columns", {}), "resource_type": each.get("resource_type", "model")}
        node["config"] |= each.get("config", {})
    file.write_text(json.dumps(document))
    sections = {"warehouse": {"type": "emulated", "dialect": dialect, "rows": {"effort": 1}}}
    with Workspace(parse_config({**sections, "dbt": {"manifest": "manifest.json"}}, root, "a test"), root) as workspace:
        workspace.estate = estate_of(
            others=[dataset(name, list(SOURCES.get(name, ()))) for name in (*SOURCES, *models)]
        )
        with open_experimenter(workspace) as experimenter:
            yield experimenter


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with open_project(
        tmp_path_factory.mktemp("databricks"),
        "databricks",
        agreed=model(
            "fees",
            "select id, fee from SOURCE",
            **contract(id=("bigint",), fee=("bigint",)),
        ),
        required=model(
            "logins",
            "select count(n) as n from SOURCE",
            **contract(n=("bigint", {"type": "check", "expression": "n > 0"})),
        ),
        mine=model("logins", "select owner from SOURCE where owner = current_user()"),
        never=model("logins", "select 1 as one from SOURCE where 1 = 2"),
        merged=model("orders", "select id, amount from SOURCE", config=INCREMENTAL | {"unique_key": "id"}),
        strict=model("orders", "select note from SOURCE", config=INCREMENTAL | {"on_schema_change": "fail"}),
        recent=model(
            "orders",
            "select placed from SOURCE where loaded > (select max(placed) from db.public.recent)",
            config=INCREMENTAL,
        ),
        batched=model("visits", "select id from SOURCE", config=INCREMENTAL | {"incremental_strategy": "microbatch"}),
        plain=model("fees", "select count(*) as in_eur from SOURCE"),
        asked=model("fees", "select count(*) as in_eur from SOURCE", jinja="{{ run_query('select kind') }}"),
        logged=model(
            "fees", "select 1 as one", config={"post-hook": [{"sql": "insert into db.audit.runs values (1)"}]}
        ),
    ) as experimenter:
        yield experimenter


def test_a_contract_fails_on_another_type_and_databricks_enforces_its_checks(shop):
    retyped = run(shop, "change_type", "fees", "fee", to="double")
    assert "fee, which is double and not bigint" in retyped.observed["public.agreed"].error
    nulled = run(shop, "null_column", "logins", "n")
    assert (damage(nulled), nulled.noticed) == ({"required": "failed"}, "loud")


@pytest.mark.parametrize("kind", ["freeze", "stall_source", "miss_load", "repeat_load", "unseen_value"])
def test_a_fault_can_read_the_table_that_it_changes(shop, kind):
    assert "batched" in damage(run(shop, kind, "visits", "id" if kind == "unseen_value" else "seen"))


def test_a_merge_fails_where_two_new_rows_have_one_key(shop):
    experiment = run(shop, "duplicate_rows", "orders", share=1)
    assert (damage(experiment)["merged"], experiment.noticed) == ("failed", "loud")
    assert damage(run(shop, "null_column", "orders", "amount")) == {"merged": "changed"}


def test_a_model_that_refuses_schema_changes_fails_on_another_type(shop):
    assert "on_schema_change" in run(shop, "change_type", "orders", "note", to="binary").observed["public.strict"].error


def test_the_query_of_an_ordinary_run_is_tried_though_its_merge_is_not(shop):
    assert damage(run(shop, "drop_column", "orders", "loaded")) == {"recent": "failed"}


def test_a_microbatch_model_depends_on_the_time_of_its_input(shop):
    assert damage(run(shop, "null_column", "visits", "seen")) == {"batched": "changed"}
    assert damage(run(shop, "drop_column", "visits", "seen")) == {"batched": "failed"}


def test_what_a_macro_once_asked_of_the_rows_is_never_unchanged(shop):
    observed = run(shop, "null_column", "fees", "kind").observed
    assert (observed["public.asked"].reason, observed["public.plain"].outcome) == ("not_shown", "unchanged")


def test_a_hook_on_a_table_that_only_the_warehouse_has_is_left_out_and_its_model_is_built(shop):
    assert shop.prepared.emulation.not_built == {}
    assert any("hook" in note and "db.audit.runs" in note for note in shop.prepared.notes)


def test_rows_pass_a_filter_on_the_sessions_name_and_no_hint_asks_for_real_rows(shop):
    coverage = shop.prepared.generated.coverage
    [never] = coverage.without_rows
    assert never.asset == "public.never"
    assert never.hint == "Give more examples under warehouse.rows.values, or raise warehouse.rows.effort."


def test_only_a_relation_that_was_there_is_known_to_be_missing(shop):
    assert damage(run(shop, "drop_relation", "visits")) == {"batched": "failed"}
    with pytest.raises(Undecided, match=r"columns of db\.raw\.new"):
        shop.prepared.shadow.query("select * from db.raw.new")


def test_duckdbs_refusal_of_a_translation_is_no_failure_of_the_warehouse(shop):
    with pytest.raises(Undecided, match="DuckDB cannot run its translation"), shop.prepared.shadow.savepoint():
        shop.prepared.shadow.ask("select id from db.public.orders limit (select id from db.public.orders) + id")
    with pytest.raises(StatementError, match="GROUP BY") as raised, shop.prepared.shadow.savepoint():
        shop.prepared.shadow.ask("select note, count(*) from db.public.orders group by id")
    assert not isinstance(raised.value, Undecided)


def test_a_pull_request_is_held_to_the_contract_and_to_the_types_of_the_base(shop):
    prepared, fees = shop.prepared, RelationName("public", "fees")
    with prepared.shadow.savepoint() as savepoint:
        prepared.shadow.materialise(fees, "select 1::bigint as id, 'a' as fee, 'b' as kind", RelationKind.TABLE)
        agreed = prepared.graph.models[RelationName("public", "agreed")]
        head = prepared.rebuilder.for_project(shop.inputs.project).builder
        assert "breaks its contract in fee" in str(head.build([agreed])[agreed.relation])
        savepoint.undo()


@pytest.mark.parametrize(
    ("dialect", "outcomes"),
    [
        ("snowflake", {"summed": "changed", "united": "unobserved", "keyed": "failed"}),
        ("bigquery", {"summed": "failed", "united": "failed", "keyed": "changed"}),
        ("redshift", {"summed": "unobserved", "united": "unobserved", "keyed": "failed"}),
    ],
)
def test_a_retyped_column_follows_the_dialects_coercion_or_is_unknown(tmp_path, dialect, outcomes):
    with open_project(
        tmp_path,
        dialect,
        summed=model("fees", "select fee + 1 as more from SOURCE"),
        united=model("fees", "select fee from SOURCE union all select 1"),
        keyed=model(
            "logins", "select nullif(count(n), 0) as n from SOURCE", **contract(n=("bigint", {"type": "primary_key"}))
        ),
    ) as shop:
        retyped, nulled = run(shop, "change_type", "public.fees", "fee"), run(shop, "null_column", "logins", "n")
        found = {
            name.lower().partition(".")[2]: seen.outcome
            for each in (retyped, nulled)
            for name, seen in each.observed.items()
        }
        assert found == outcomes
        assert retyped.noticed == ("loud" if dialect == "bigquery" else "unknown")


def test_a_doubt_that_a_change_upstream_brings_about_is_unknown(tmp_path):
    sql = "select fee + 1 as more from db.public.fees"
    with open_project(tmp_path, "redshift", summed=model("fees", sql)) as shop:
        shadow = shop.prepared.shadow
        shadow.materialise(RelationName("public", "fees"), "select '1' || 1 as fee", RelationKind.TABLE)
        with pytest.raises(Undecided, match="does not know what Redshift does"):
            shadow.materialise(RelationName("public", "summed"), sql, RelationKind.TABLE)


def test_a_snapshots_own_columns_depend_on_its_key_and_its_time(tmp_path):
    settings = {"materialized": "snapshot", "strategy": "timestamp", "unique_key": "id", "updated_at": "placed"}
    settings["snapshot_meta_column_names"] = {"dbt_valid_from": "since"}
    history = model("orders", "select * from SOURCE", config=settings, resource_type="snapshot")
    with open_project(tmp_path, "bigquery", history=history, other=model("fees", "select 1 as one")) as shop:
        assert "since" in run(shop, "null_column", "orders", "placed").observed["public.history"].columns
        assert damage(run(shop, "drop_column", "orders", "id")) == {"history": "failed"}


def test_an_array_that_is_read_by_key_gets_one_entry_for_each_key(tmp_path):
    values = ", ".join(f"(select value.n from unnest(params) where key = '{key}') as {key}" for key in "abcd")
    whole = f"select * from (select {values} from SOURCE) where a + b + c + d is not null"
    with open_project(tmp_path, "bigquery", whole=model("events", whole)) as shop:
        assert damage(run(shop, "null_column", "events", "params")) == {"whole": "changed"}

"""Whether anything would notice a fault. For what Twin can run, real `dbt build` is the oracle."""

import pytest

from datahub_twin.experiment.not_swept import not_swept
from datahub_twin.faults.kinds import parse_fault
from tests.support.experiments import damage, estate_of, experimenter_on, run, write_project
from tests.support.postgres import create_source

TABLES = ("vendors", "events", "quirky", "exported", "timed", "loose", "fixtured", "logged")
WAREHOUSE = "".join(
    f"create table {table}(id int, tier text, seen timestamp, amt text);"
    f"insert into {table} values (1, 'a', '2024-01-01', '1'), (2, 'b', '2024-01-02', '2');"
    for table in TABLES
) + "create table by_job as select id from exported; update loose set amt = null where id = 1;"  # fmt: skip
PROPERTIES = """
sources:
  - name: shop
    schema: public
    tables:
      - {name: vendors}
      - {name: events}
      - {name: quirky}
      - {name: exported}
      - {name: fixtured}
      - {name: logged}
      - {name: missing}
      - name: timed
        config: {freshness: {error_after: {count: 1, period: hour}}, loaded_at_query: select now()}
      - name: loose
        columns: [{name: amt, data_tests: [{not_null: {config: {error_if: '> 1'}}}]}]
models:
  - name: appended
    columns: [{name: tier, data_tests: [not_null]}]
unit_tests:
  - name: a_unit_test
    model: copy_of_fixtured
    given: [{input: "source('shop', 'fixtured')", rows: [{id: 1, tier: a}]}]
    expect: {rows: [{id: 1}]}
"""
FILES = {
    "models/properties.yml": PROPERTIES,
    "snapshots/by_tier.sql": "{% snapshot by_tier %}{{ config(unique_key='id', strategy='check', check_cols=['tier'],"
    " target_schema='public') }} select * from {{ source('shop', 'vendors') }}{% endsnapshot %}",
    "models/history.sql": "select id from {{ ref('by_tier') }}",
    "models/merged.sql": "{{ config(materialized='incremental', unique_key='id', grants={'select': ['reader']}) }}"
    " select * from {{ source('shop', 'vendors') }}",
    "models/merged_ids.sql": "select id from {{ ref('merged') }}",
    "models/appended.sql": "{{ config(materialized='incremental') }} select id, tier, amt::int as amt"
    " from {{ source('shop', 'events') }}"
    "{% if is_incremental() %} where seen > '2025-01-01' {% endif %}",
    "models/tiers.sql": "select tier from {{ ref('appended') }}",
    "models/in_python.py": "def model(dbt, session):\n    dbt.config(materialized='table')\n"
    "    return dbt.source('shop', 'quirky')\n",
    "models/broken.sql": "select nothing from {{ ref('copy_of_quirky') }}",
    **{f"models/copy_of_{table}.sql": f"select * from {{{{ source('shop', '{table}') }}}}" for table in TABLES[2:]},
}


@pytest.fixture(scope="module")
def setting(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("noticed")
    project = write_project(root / "project", FILES, project={"on-run-end": ["select count(tier) from public.logged"]})
    return create_source(postgres, WAREHOUSE), root, {"project_dir": project}


@pytest.fixture(scope="module")
def experimenter(setting):
    source, root, dbt = setting
    estate = estate_of([("public.exported", "public.by_job"), ("public.stale", "public.by_job")])
    with experimenter_on(source, root, estate, dbt=dbt) as opened:
        yield opened


def test_a_failure_of_the_next_ordinary_run_is_loud_and_blocks_what_lies_below(experimenter):
    experiment = run(experimenter, "drop_column", "vendors", "tier")
    assert damage(experiment) == {
        "by_tier": "failed",
        "history": "blocked",
        "merged": "failed",
        "merged_ids": "blocked",
    }
    assert experiment.noticed == "loud"
    assert "ordinary run" in experiment.observed["public.merged"].detail


def test_a_column_that_only_the_incremental_run_reads_is_needed(experimenter):
    experiment = run(experimenter, "drop_column", "events", "seen")
    assert (damage(experiment), experiment.noticed) == ({"appended": "failed", "tiers": "blocked"}, "loud")


@pytest.mark.parametrize(("kind", "column"), [("null_column", "tier"), ("unseen_value", "amt")])
def test_what_only_a_full_rebuild_would_notice_is_silent_and_latent(experimenter, kind, column):
    experiment = run(experimenter, kind, "events", column)
    assert (experiment.noticed, experiment.caught_by) == ("silent", ())
    assert [experiment.observed[name].latent for name in experiment.damaged] == [True, True]


@pytest.mark.parametrize(
    ("fault", "not_run"),
    [
        (("null_column", "quirky", "tier"), {"public.in_python", "public.broken"}),
        (("null_column", "exported", "tier"), {"public.by_job"}),
        (("freeze", "timed"), {"freshness_shop_timed"}),
        (("drop_column", "fixtured", "tier"), {"a_unit_test"}),
        (("null_column", "fixtured", "tier"), set()),
        (("null_column", "vendors", "amt"), set()),
        (("drop_column", "logged", "tier"), {"shop-on-run-end-0"}),
    ],
)
def test_silent_needs_everything_to_have_run(experimenter, fault, not_run):
    experiment = run(experimenter, *fault)
    assert set(experiment.not_run) == not_run
    assert experiment.noticed == ("unknown" if not_run else "silent")


def test_a_test_that_warns_already_can_still_notice(experimenter):
    assert run(experimenter, "null_column", "loose", "tier").noticed == "silent"
    assert run(experimenter, "null_column", "loose", "amt").caught_by == ("source_not_null_shop_loose_amt",)


def test_only_a_plain_test_is_known_to_look_at_its_column_alone(experimenter):
    columns = {test.name: test.only_columns for test in experimenter.prepared.contents.tests}
    assert columns == {"not_null_appended_tier": ("tier",), "source_not_null_shop_loose_amt": ()}


def test_a_sweep_names_the_sources_that_it_cannot_fault(experimenter):
    def left_out(kinds, select=()):
        found = not_swept(experimenter, experimenter.candidates(kinds, select), kinds, select)
        return {source.asset.removeprefix("public."): source.reason for source in found}

    assert left_out(["drop_relation"]) == dict.fromkeys(("missing", "stale"), "the shadow has no such table or view")
    assert left_out(["freeze"])["by_job"] == "none of the faults applies to it (freeze)"
    assert left_out(["drop_relation"], ["public.m*"]).keys() == {"missing"}


@pytest.mark.slow
def test_dbt_build_notices_exactly_what_twin_says(experimenter):
    prepared, project = experimenter.prepared, experimenter.inputs.project
    faults = [
        *(("vendors", kind, column) for kind in ("drop_column", "null_column") for column in ("tier", "amt")),
        ("vendors", "change_type", "seen"),
        *(("events", *fault) for fault in (("drop_column", "seen"), ("null_column", "tier"), ("unseen_value", "amt"))),
    ]
    said = {fault: run(experimenter, fault[1], fault[0], fault[2]).noticed for fault in faults}
    prepared.shadow.keep_as_control(will_commit=True)
    program = project.program(prepared.shadow)
    for (table, kind, column), noticed in said.items():
        fault, relation = experimenter.job(parse_fault({"kind": kind, "asset": f"public.{table}", "column": column}))
        prepared.shadow.apply(relation, fault.change(prepared.table(relation)), prepared.role)
        prepared.shadow.commit()
        statuses = {result.status for result in program.run(["build"], [f"source:shop.{table}+"]).values()}
        prepared.shadow.reset()
        real = "loud" if "error" in statuses else "caught" if "fail" in statuses else "silent"
        assert noticed == real, fault

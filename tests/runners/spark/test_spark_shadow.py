"""What is particular to Spark, and to a shadow on the source's own server."""

import pytest
from sqlglot import exp

from datahub_twin.conformance.harness import SHOP, fill, open_harness, relation_of, workspace_of
from datahub_twin.errors import WarehouseError
from datahub_twin.faults.changes import KeyEdit, Replace, share_of_rows
from datahub_twin.runners.beside.marker import PREFIX, Marker
from datahub_twin.runners.protocol import Needs, StatementError
from tests.support.experiments import write_project

pytestmark = pytest.mark.spark

CUSTS = "{{ source('shop', 'custs') }}"


class TestShadow:
    @pytest.fixture(scope="class")
    @classmethod
    def shadow(cls, source, tmp_path_factory):
        source.execute(f"create table {source.schema}.spread using parquet as select id from range(0, 1000, 1, 5)")
        source.execute(f"create table {source.schema}.growing using parquet as select 1 as id")
        place = """parse_json('{"geo": {"city": "x", "zip": 1}}')"""
        source.execute(f"create table {source.schema}.places using parquet as select {place} as v")
        source.execute(f"use {source.schema}")
        source.execute("create view renamed(n) as select spread.id from spread")
        source.execute("use default")
        url = source.warehouse["url"] + "?spark.sql.files.minPartitionNum=5"
        config = {"warehouse": {"type": "spark", "url": url}, "experiment": {"query_timeout": 4}}
        with (
            workspace_of(config, tmp_path_factory.mktemp("shadow")) as workspace,
            workspace.runner.shadow(Needs()) as made,
        ):
            yield made

    def test_a_view_keeps_its_column_names_and_the_schema_that_it_was_made_in(self, source, shadow):
        name = relation_of(source, "renamed")
        view, before = shadow.relation(name), shadow.summarise(name)
        assert view.inputs == {relation_of(source, "spread")}
        shadow.retire(name)
        shadow.build(view)
        assert shadow.summarise(name) == before

    def test_rows_are_numbered_across_partitions(self, source, shadow):
        class Thousand:
            rows = 1000

        name, seen = relation_of(source, "spread"), []
        for _ in range(2):
            shadow.apply(name, Replace(keep=share_of_rows(0.007, Thousand)), None)
            seen.append(shadow.summarise(name))
            shadow.reset()
        assert seen[0] == seen[1]
        assert seen[0].rows == 7

    def test_nested_values_and_floats_are_compared_by_what_they_mean(self, shadow):
        pairs = {
            "map_order": ("map('a', 1, 'b', 2)", "map('b', 2, 'a', 1)"),
            "nested_float": ("array(named_struct('x', 0.1d + 0.2d))", "array(named_struct('x', 0.3d))"),
            "almost_one": ("0.9999999999999999d", "1d"),
            "zero": ("-0d", "0d"),
            "map_value": ("map('a', 1, 'b', 2)", "map('a', 2, 'b', 1)"),
            "null_place": ("array(1, null)", "array(null, 1)"),
            "large_cent": ("12345678.91d", "12345678.92d"),
            "collated": ("'a' collate utf8_lcase", "'A' collate utf8_lcase"),
        }
        one, other = (
            shadow.query("select " + ", ".join(f"{pair[side]} as {name}" for name, pair in pairs.items()))
            for side in (0, 1)
        )
        differing = [a.name for a, b in zip(one.columns, other.columns, strict=True) if a != b]
        assert differing == ["map_value", "null_place", "large_cent", "collated"]

    @pytest.mark.parametrize(
        ("edit", "geo"),
        [
            ({}, '{"zip": 1}'),
            ({"rename_to": "town"}, '{"zip": 1, "town": "x"}'),
            ({"null_where": exp.true()}, '{"zip": 1, "city": null}'),
        ],
    )
    def test_a_fault_reaches_a_key_inside_a_variant(self, source, shadow, edit, geo):
        name = relation_of(source, "places")
        shadow.apply(name, Replace("v", value=KeyEdit(("geo", "city"), **edit), types=("variant",)), None)
        faulted = shadow.summarise(name)
        shadow.reset()
        assert faulted == shadow.query(f"""select parse_json('{{"geo": {geo}}}') as v""")

    def test_a_query_is_stopped_at_its_time_limit(self, shadow):
        with pytest.raises(StatementError, match="time limit"):
            shadow.query("select max(xxhash64(id)) from range(0, 1000000000000, 1, 1)")

    def test_a_load_during_the_run_is_not_taken_for_damage(self, source, shadow):
        shadow.summarise(relation_of(source, "growing"))
        source.execute(f"insert into {source.schema}.growing values (2)")
        with pytest.raises(WarehouseError, match="growing changed during the run"):
            shadow.reset()


def test_cleaning_drops_only_what_bears_its_own_marker(source, tmp_path):
    gone = Marker.new().model_copy(update={"started": -100})
    kept = {f"{PREFIX}mine": "my own", f"{gone.name}_copy": gone.text}
    for name, comment in {**kept, gone.name: gone.text}.items():
        source.execute(f"create namespace {name} comment '{comment}'")
    with workspace_of({"warehouse": source.warehouse}, tmp_path) as workspace:
        assert workspace.runner.clean() == [f"namespace {gone.name}"]
    for name in kept:
        source.execute(f"drop namespace {name}")


class TestProject:
    @pytest.fixture(scope="class")
    @classmethod
    def harness(cls, source, tmp_path_factory):
        fill(source, SHOP)
        root = tmp_path_factory.mktemp("project")
        hooks = ["grant select on {{ this }} to someone", "insert into {{ this }} values (-1)"]
        files = {
            "profiles.yml": f"shop: {{target: dev, outputs: {{dev: {dict(source.dbt_output)}}}}}",
            "models/sources.yml": f"sources: [{{name: shop, schema: {source.schema}, tables: [{{name: custs}}]}}]",
            "seeds/labels.csv": "region,label,since\neu,It's \\ Europe,2024-01-02\nus,,\n",
            "models/labelled.sql": f"{{{{ config(materialized='table', location_root='{root}/live') }}}}"
            f"select label, cast(label as int) as lenient from {CUSTS} join {{{{ ref('labels') }}}} using (region)",
            "models/hooked.sql": f"{{{{ config(materialized='table', post_hook={hooks}) }}}} select id from {CUSTS}",
            "models/merged.sql": "{{ config(materialized='incremental', file_format='delta', unique_key='id',"
            f" incremental_strategy='merge') }}}} select id, region from {CUSTS}",
            "snapshots/snap.sql": "{% snapshot snap %}{{ config(unique_key='id', strategy='check', check_cols='all') }}"
            f"select * from {CUSTS}{{% endsnapshot %}}",
        }
        start = {"on-run-start": [f"insert into {source.schema}.custs values (0, 'x')"]}
        project = write_project(root / "project", files, project=start)
        with open_harness(source, root, dbt={"project_dir": project}) as harness:
            yield harness

    def test_a_hook_writes_to_its_own_model_and_to_nothing_else(self, source, harness):
        prepared = harness.experimenter.prepared
        assert prepared.control.broken == {}
        assert prepared.control.baselines[relation_of(source, "hooked")].summary.rows == 3
        assert prepared.notes == (
            f"An on-run-start hook was refused and did not run: it writes to {source.schema}.custs.",
        )
        assert harness.source_is_unchanged()
        assert not (harness.workspace.root / "live").exists()

    def test_a_seed_keeps_its_values_and_types(self, source, harness):
        shadow = harness.experimenter.prepared.shadow
        rows = r"('eu', 'It\'s \\ Europe', date '2024-01-02'), ('us', null, null)"
        expected = shadow.query(f"select * from values {rows} as t(region, label, since)")
        assert shadow.summarise(relation_of(source, "labels")) == expected

    def test_a_merge_lets_a_fault_through_and_a_snapshot_has_its_columns(self, source, harness):
        experiment = harness.run("null_column", "custs", "region")
        assert harness.damage(experiment) == dict.fromkeys(("labelled", "merged", "snap"), "changed")
        assert not harness.seen(experiment, "merged").latent
        assert "dbt_valid_to" in [
            c.name for c in harness.experimenter.prepared.relations[relation_of(source, "snap")].columns
        ]


class TestInventory:
    def test_a_view_whose_column_is_gone_is_listed_and_known_to_be_broken(self, source, tmp_path):
        visits, view = f"{source.schema}.visits", relation_of(source, "durations")
        source.execute(f"create table {visits} using parquet as select 1 as id, 2 as seconds")
        source.execute(f"create view {view} as select seconds from {visits}")
        with workspace_of({"warehouse": source.warehouse}, tmp_path) as workspace:
            assert view in workspace.runner.inventory().columns
            assert workspace.runner.why_broken(view) is None
            source.execute(f"drop table {visits}")
            source.execute(f"create table {visits} using parquet as select 1 as id")
            assert "seconds" in workspace.runner.why_broken(view)

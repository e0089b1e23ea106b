"""A source's freshness check notices a fault as a test does."""

import pytest

from tests.support.experiments import experimenter_on, run, write_project
from tests.support.postgres import create_source

# A row an hour, long ago: by the clock, every source here is stale.
WAREHOUSE = """
create table loads(n int, "At" timestamp);
insert into loads select n, timestamp '2020-01-01' + interval '1 hour' * n from generate_series(1, 100) n;
create table filtered as table loads;
create table unchecked as table loads;
create table sparse as select n, timestamp '2020-01-01' + interval '2 days' * n as "At" from loads;
create table texts as select n, "At"::text from loads;
"""
FILES = {
    "models/sources.yml": """
sources:
  - name: shop
    schema: public
    config: {loaded_at_field: '"At"'}
    tables:
      - name: loads
        config: {freshness: {warn_after: {count: 3, period: hour}, error_after: {count: 1, period: day}}}
      - name: filtered
        config: {freshness: {error_after: {count: 60, period: minute}, filter: n <= 80}}
      - name: sparse
        config: {freshness: {error_after: {count: 1, period: day}}}
      - name: unchecked
      - name: texts
        config: {freshness: {error_after: {count: 60, period: minute}}}
""",
    **{
        f"models/all_{table}.sql": f"select * from {{{{ source('shop', '{table}') }}}}"
        for table in ("loads", "filtered", "sparse", "unchecked", "texts")
    },
}


@pytest.fixture(scope="module")
def experimenter(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("freshness")
    project = write_project(root / "dbt", FILES)
    with experimenter_on(create_source(postgres, WAREHOUSE), root, dbt={"project_dir": project}) as opened:
        yield opened


@pytest.mark.parametrize(
    ("kind", "table", "parameters", "verdict"),
    [
        ("freeze", "loads", {"window": "3h"}, None),
        ("freeze", "loads", {}, "warns"),
        ("freeze", "loads", {"window": "25h"}, "fails"),
        ("freeze", "loads", {"window": "9d"}, "fails"),
        ("null_column", "loads", {"column": "At"}, "fails"),
        ("null_column", "loads", {"column": "At", "share": 0.5}, None),
        ("null_column", "loads", {"column": "n"}, None),
        ("drop_column", "loads", {"column": "At"}, "fails"),
        ("freeze", "filtered", {}, None),
        ("freeze", "filtered", {"window": "25h"}, "fails"),
        ("null_column", "filtered", {"column": "n"}, "fails"),
        ("drop_column", "filtered", {"column": "n"}, "fails"),
        ("drop_rows", "loads", {}, None),
        ("drop_rows", "loads", {"share": 1}, "fails"),
        ("drop_rows", "sparse", {"share": 0.99}, "fails"),
        ("null_column", "sparse", {"column": "At", "share": 0.99}, "fails"),
        ("miss_load", "loads", {}, None),
        ("freeze", "unchecked", {"window": "25h"}, None),
    ],
)
def test_verdicts(experimenter, kind, table, parameters, verdict):
    experiment = run(experimenter, kind, table, **parameters)
    check = (f"freshness_shop_{table}",)
    assert (experiment.caught_by, experiment.warned_by) == (check * (verdict == "fails"), check * (verdict == "warns"))
    assert experiment.noticed == ("caught" if verdict else "silent")


def test_a_check_whose_age_cannot_be_worked_out_has_not_passed(experimenter):
    experiment = run(experimenter, "freeze", "texts", "At")
    assert (experiment.noticed, list(experiment.not_run)) == ("unknown", ["freshness_shop_texts"])

"""One repair of an untidy project in a repository's subfolder, by real Postgres, dbt and git."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from datahub_twin.api.repairing import Repair, repair
from datahub_twin.api.reporting import report
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import Config
from datahub_twin.config.repair import RepairConfig
from datahub_twin.errors import InputError
from tests.support.experiments import workspace_on, write_project
from tests.support.git import contents, git
from tests.support.postgres import SHOP, create_source

WAREHOUSE = """
create table orders(id int primary key, cust_id int, price numeric, units int, status text, secret text, coupon text,
                    unread text, loaded_at timestamp);
insert into orders select n, 1 + n % 10, n * 1.5, n + 100, (array['paid', 'won''t pay'])[1 + n % 2],
    (array['marked-secret', 'other-secret'])[1 + n % 2], case when n % 3 = 0 then 'c' || n end, 'x' || n,
    now() - interval '20 minutes' * (100 - n) from generate_series(1, 100) n;
create table custs(id int, "Region" text, "user" text);
insert into custs select n, 'r' || n, 'u' || n from generate_series(1, 10) n;
create table rates(currency text, day int, rate numeric, primary key (currency, day));
insert into rates values ('a', 1, 1), ('a', 2, 2), ('b', 1, 3);
create table bare(id int, weight int);
insert into bare values (1, 5), (2, 6);
create table vendor(id int, size int);
insert into vendor values (1, 5), (2, 6);
create table muted(id int);
insert into muted values (1), (2);
"""
SOURCES = """\
# Loaded by the night job.
sources:
- name: shop   # the storefront
  schema: public
  tables:
  - name: orders
    columns:
    - name: price
      data_type: integer  # cents?
    - name: vanished
    - name: id
      tests: [not_null]

  - {name: custs}

  - name: rates

  - name: muted
"""
ORDERS = "{{ source('shop', 'orders') }}"
FILES = {
    "models/lines.sql": f"select id, price * units as total, status, secret, coupon from {ORDERS}",
    "models/people.sql": "select min(\"Region\"), max(\"user\"), count(*) from {{ source('shop', 'custs') }}",
    "models/fx.sql": "select sum(rate) as total from {{ source('shop', 'rates') }}",
    "models/ratio.sql": "select sum(rate * day) as weighted from {{ source('shop', 'rates') }}",
    "models/sneaky.sql": "-- from bare\nselect weight\nfrom public.bare",
    "models/quiet.sql": "select count(id) as n from {{ source('shop', 'muted') }}",
    "packages.yml": "packages: [{local: ../vendor}]",
    "dbt_packages/vendor/dbt_project.yml": "name: vendor\nversion: '1.0'",
    "dbt_packages/vendor/models/sources.yml": "sources: [{name: theirs, schema: public, tables: [{name: vendor}]}]",
    "dbt_packages/vendor/models/sizes.sql": "select sum(size) from {{ source('theirs', 'vendor') }}",
}  # fmt: skip


@dataclass
class Done:
    result: Repair
    project: Path
    before: dict
    patched: Path

    def test(self, kind, asset, *columns):
        [found] = [t for t in self.result.findings.tests if (t.kind, t.asset, t.columns) == (kind, asset, columns)]
        return found

    def why_silent(self, kind, column):
        [found] = [
            u for u in self.result.findings.uncaught if (u.fault["kind"], u.fault.get("column")) == (kind, column)
        ]
        return found.why


@pytest.fixture(scope="module")
def done(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("repair")
    muted = {"data_tests": {"shop": {"source_not_null_shop_muted_id": {"+enabled": False}}}}
    project = write_project(root / "repo" / "analytics", FILES, project=muted)
    (project / "models/sources.yml").write_bytes(b"\xef\xbb\xbf" + SOURCES.replace("\n", "\r\n").encode())
    git(root / "repo", "init")
    before = contents(project)
    with workspace_on(create_source(postgres, WAREHOUSE), root, dbt={"project_dir": project}) as workspace:
        result = repair(workspace, root / "out", settings=RepairConfig(allow_values="*.STATUS", on_few_rows=True))
    patched = shutil.copytree(root / "repo", root / "patched") / "analytics"
    git(patched, "apply", *sorted(result.folder.glob("*.patch")))
    return Done(result, project, before, patched)


def test_the_project_is_only_read_and_each_patch_applies_alone(done):
    assert contents(done.project) == done.before
    assert len(done.result.patches) == 2
    for patch in done.result.patches:
        git(done.project, "apply", "--check", done.result.folder / patch.name)


def test_the_file_keeps_its_ways(done):
    raw = (done.patched / "models/sources.yml").read_bytes()
    assert raw.startswith(b"\xef\xbb\xbf# Loaded by the night job.\r\n")
    assert raw.count(b"\n") == raw.count(b"\r\n")
    assert b"data_tests" not in raw
    assert b"arguments" not in raw
    assert b"- name: shop   # the storefront\r\n" in raw
    assert b"      data_type: numeric  # cents?\r\n" in raw
    assert b"      tests: [not_null, unique]\r\n" in raw


def test_a_test_stands_on_the_faulted_column_although_one_below_would_catch_two_faults(done):
    for column in ("price", "units"):
        shares = {fault.get("share", 1) for fault in done.test("not_null", "public.orders", column).catches}
        assert shares == {0.05, 1}
    assert not [test for test in done.result.findings.tests if test.asset in ("public.lines", "public.ratio")]
    assert not [test for test in done.result.findings.tests if "unread" in test.columns]


def test_a_test_on_few_rows_comes_with_a_caution(done):
    assert done.test("not_null", "public.rates", "rate").rows == 3
    assert "passed on fewer than 30 rows" in (done.result.folder / "pr-body.md").read_text()


def test_the_rationale_names_the_incident_and_who_is_hurt(done):
    test = done.test("accepted_range", "public.orders", "price")
    assert (test.detail, test.severity, test.hurt) == ("at most 1,000", "warn", ("public.lines",))
    row = "| the values arrive 100 times as large, as when the unit changes | `public.lines` |"
    assert row in (done.result.folder / "pr-body.md").read_text()
    assert (done.patched / test.file).read_text().startswith("{{ config(severity='warn') }}")


def test_the_report_needs_no_new_ranking(done):
    with Workspace(Config(), done.result.folder.parent) as workspace:
        made = report(workspace)
    assert (made.experiments, made.newer) == (done.result.findings.experiments, 0)


def test_each_kind_of_fault_gets_its_kind_of_test(done):
    def kinds(*test):
        return {fault["kind"] for fault in done.test(*test).catches}

    assert kinds("unique", "public.orders", "id") == {"duplicate_rows", "repeat_load"}
    assert kinds("unique_combination", "public.rates", "currency", "day") == {"duplicate_rows"}
    assert kinds("not_null_proportion", "public.orders", "coupon") == {"null_column"}
    assert kinds("accepted_values", "public.orders", "status") == {"unseen_value"}
    assert "drop_rows" in kinds("relationships", "public.orders", "cust_id")
    assert kinds("freshness", "public.orders", "loaded_at") == {"freeze", "stall_source"}
    assert kinds("row_count", "public.orders") == {"drop_rows"}
    assert done.test("freshness", "public.orders", "loaded_at").detail == "within 1 h"


def test_names_that_need_quotes_get_them(done):
    tables = yaml.safe_load((done.patched / "models/sources.yml").read_bytes())["sources"][0]["tables"]
    quoted = {column["name"] for table in tables for column in table.get("columns", ()) if column.get("quote")}
    assert quoted == {"Region", "user"}
    assert done.test("not_null", "public.custs", "user").rows == 10


def test_values_enter_a_patch_only_where_allowed(done):
    written = contents(done.result.folder)
    assert not [name for name, raw in written.items() if b"-secret" in raw]
    assert [name for name, raw in written.items() if b"paid" in raw] == ["01-models-sources.patch"]
    on_secret = {(test.kind, test.detail) for test in done.result.findings.tests if test.columns == ("secret",)}
    assert on_secret == {("not_null", ""), ("distinct_count", "at most 2")}


def test_a_package_is_left_alone_and_guarded_from_outside(done):
    test = done.test("not_null", "public.vendor", "size")
    assert "from {{ source('theirs', 'vendor') }}" in (done.patched / test.file).read_text()
    assert not [file for patch in done.result.patches for file in patch.files if "dbt_packages" in file]


def test_what_the_project_has_wrong_is_declared_or_pointed_out(done):
    findings = done.result.findings
    declared = {(found.kind, found.asset, found.column, found.value) for found in findings.declarations}
    assert {
        ("source", "public.bare", "", "source('shop', 'bare')"),
        ("type", "public.orders", "price", "numeric"),
    } <= declared
    assert "column" not in {found.kind for found in findings.declarations}
    assert {(a.kind, a.subject, a.place, a.detail) for a in findings.advice if a.kind != "not_patched"} == {
        ("no_ref", "public.bare", "models/sneaky.sql:3", "{{ source('shop', 'bare') }}"),
        ("no_such_column", "vanished", "models/sources.yml", ""),
    }


def test_a_test_that_the_proof_refutes_is_dropped(done):
    [advice] = [advice for advice in done.result.findings.advice if advice.kind == "not_patched"]
    assert (advice.asset, advice.subject, advice.detail) == ("public.muted", "not_null on id", "dbt does not enable it")
    assert ("not_null", "public.muted") not in {(test.kind, test.asset) for test in done.result.findings.tests}


def test_the_figures_add_up(done):
    findings = done.result.findings
    caught = {json.dumps(fault) for test in findings.tests for fault in test.catches}
    both = (findings.figures, findings.whole_nulls)
    realistic, whole = (each.silent_before - each.silent_after for each in both)
    assert realistic + whole == len(caught)
    assert whole == sum(fault["kind"] == "null_column" and "share" not in fault for fault in map(json.loads, caught))
    assert sum(each.silent_after for each in both) == len(findings.uncaught)
    assert findings.figures_by_kind["duplicate_rows"].noticed_after == 1
    assert f"Catch {realistic} silent faults with {len(findings.tests)} tests" in (
        (done.result.folder / "pr-title.txt").read_text()
    )


@pytest.mark.slow
def test_the_patched_project_does_what_was_promised(done, postgres, tmp_path):
    """A new sweep, which knows nothing of the repair, finds silent what the repair said would stay so."""
    with workspace_on(create_source(postgres, WAREHOUSE), tmp_path, dbt={"project_dir": done.patched}) as workspace:
        again = repair(workspace, settings=RepairConfig(allow_values="*.status", on_few_rows=True))
    promised = done.result.findings.uncaught
    newly_caught = [fault for test in again.findings.tests for fault in test.catches]
    assert all(left.fault in newly_caught for left in promised if "has yet to declare" in left.why)
    # Only a source that the patches have declared can take more tests now.
    assert {test.asset for test in again.findings.tests} == {"public.bare"}
    assert not again.findings.declarations
    silent = [*newly_caught, *(left.fault for left in again.findings.uncaught)]
    # A sweep loses the day by deleting rows, so a row count notices it there. The repair gives no credit for that.
    assert sorted(map(str, silent)) == sorted(str(left.fault) for left in promised if left.fault["kind"] != "miss_load")


def test_without_dbt_there_are_figures_and_no_patches(postgres, tmp_path):
    source = create_source(postgres, SHOP + "create view notes as select note from orders")
    with workspace_on(source, tmp_path) as workspace:
        with pytest.raises(InputError, match="no evidence"):
            repair(workspace, sweep=False)
        result = repair(workspace, kinds=["null_column"])
    assert (result.patches, result.findings.figures.silent_after) == ([], 1)
    assert result.findings.not_patched == "the config names no dbt project"
    assert "no dbt project" in (tmp_path / ".twin/repair/REPAIR.md").read_text()

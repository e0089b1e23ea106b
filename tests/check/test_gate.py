"""The gate without a warehouse: two manifests or a list of names, a baseline, and the comment."""

import json
from functools import reduce

import pytest
from click.testing import CliRunner

from datahub_twin.api.workspace import Workspace
from datahub_twin.check.comment import comment
from datahub_twin.check.model import Finding, GateResult, ProjectChange
from datahub_twin.cli import twin
from datahub_twin.estate.model import Asset, Column
from datahub_twin.markdown import GITHUB_LIMIT
from datahub_twin.names import RelationName
from tests.support.experiments import estate_of
from tests.support.manifests import manifest

MODELS = {
    "eph": "{{ config(materialized='ephemeral') }} select id, amt, status, note from {{ source('shop', 'orders') }}",
    "stg": "select id, {{ dollars('amt') }} as amt, status, note from {{ ref('eph') }}",
    "rev": "select sum(amt) as total from {{ ref('stg') }} where status = 'paid'",
    "ids": "select id from {{ ref('stg') }}",
    "wide": "select * from {{ ref('stg') }}",
}
MACROS = {"dollars": "{% macro dollars(cents) %}{{ cents }} / 100{% endmacro %}"}


def dataset(table, columns, **facts):
    typed = tuple(
        Column(name, name, "numeric" if name in ("id", "amt", "total") else "text") for name in columns.split()
    )
    return Asset(f"public.{table}", relation=RelationName("public", table), columns=typed, **facts)


ESTATE = estate_of(
    edges=[
        *((f"public.{up}", f"public.{down}") for up, down in [("orders", "stg"), ("ids", "handmade")]),
        *(("public.stg", f"public.{name}") for name in ("rev", "ids", "wide")),
        ("public.rev", "chart:Revenue"),
    ],
    others=[
        dataset("orders", "id amt status note"),
        *(dataset(name, "id amt status note", dbt_id=f"model.shop.{name}") for name in ("stg", "wide")),
        dataset("rev", "total", dbt_id="model.shop.rev"),
        dataset("ids", "id", dbt_id="model.shop.ids"),
        dataset("handmade", "id", sql="select id from public.ids"),
    ],
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "twin.yml").write_text("version: 1\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Workspace, "estate", ESTATE)
    return lambda *arguments: CliRunner().invoke(twin, ["check", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def pull_request(run, tmp_path):
    """Takes, for each model, what to replace by what; None removes the model. The head is for another target.

    `both` and `after` are merged into the two manifests, and into the head's.
    """

    def check(*flags, macros=MACROS, both=None, after=None, **edits):
        models = {name: code for name, code in MODELS.items() if edits.get(name, ()) is not None}
        models |= {name: MODELS.get(name, "").replace(*edit) for name, edit in edits.items() if edit}
        base = manifest(tmp_path / "base.json", MODELS, macros=MACROS)
        head = manifest(tmp_path / "head.json", models, schema="ci_42", macros=macros)
        for path, patches in ((base, [both]), (head, [both, after])):
            path.write_text(json.dumps(reduce(patched, filter(None, patches), json.loads(path.read_text()))))
        return run("--base", base, "--head", head, *flags)

    return check


def patched(document, patch):
    if not (isinstance(document, dict) and isinstance(patch, dict)):
        return patch
    return document | {key: patched(document.get(key), value) for key, value in patch.items()}


def model(name, **fields):
    return {"nodes": {f"model.shop.{name}": fields}}


def outcome(result):
    printed = json.loads(result.stdout)
    assert result.exit_code == (0 if printed["passed"] else 1)
    changes = {str(ProjectChange(**change)).replace("public.", "") for change in printed["changes"]}
    return changes, {found["victim"].removeprefix("public."): found["outcome"] for found in printed["findings"]}


REVENUE = {"rev": "changed", "chart:Revenue": "changed", "wide": "changed"}
BROKEN = {"rev": "failed", "chart:Revenue": "blocked", "wide": "changed"}
ALIAS = ("select", "{{ config(alias='keys') }} select")
CASES = {
    "nothing": ({}, set(), {}),
    "a comment": ({"stg": ("select", "-- tidy\nselect")}, {"stg edited"}, {}),
    "a new column": ({"stg": ("id,", "id, 1 as one,")}, {"stg.one added"}, {"wide": "changed"}),
    "a new model": ({"new": ("", "select 1 as one")}, {"ci_42.new added"}, {}),
    "a column that only filters": ({"stg": (" status,", "")}, {"stg.status removed"}, BROKEN),
    "a rename": ({"stg": ("as amt", "as usd")}, {"stg.amt renamed to usd"}, BROKEN),
    "a rename that its reader follows": (
        {"stg": ("as amt", "as usd"), "rev": ("amt", "usd")},
        {"stg.amt renamed to usd", "rev edited"},
        {"wide": "changed"},
    ),
    "a type": ({"stg": ("{{ dollars('amt') }}", "amt::text")}, {"stg.amt retyped to text"}, BROKEN),
    "a macro": ({"macros": {"dollars": MACROS["dollars"].replace("100", "10")}}, {"stg.amt changed"}, REVENUE),
    "an ephemeral model": ({"eph": ("amt,", "-amt as amt,")}, {"stg.amt changed"}, REVENUE),
    "a filter": (
        {"stg": ("('eph') }}", "('eph') }} where id > 1")},
        {"stg changed"},
        REVENUE | {"ids": "changed", "handmade": "changed"},
    ),
    "a model goes": ({"ids": None}, {"ids removed"}, {"handmade": "failed"}),
    "a model that nobody reads goes": ({"wide": None}, {"wide removed"}, {}),
    "a model moves": ({"ids": ALIAS}, {"ids renamed to ci_42.keys"}, {"handmade": "failed"}),
    "a model moves, and dbt's readers with it": ({"stg": ALIAS}, {"stg renamed to ci_42.keys"}, {}),
    "Jinja that needs dbt": ({"ids": ("id ", "{{ adapter.quote('id') }} ")}, {"ids changed"}, {"handmade": "changed"}),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_changes_and_their_victims(pull_request, case):
    edits, changes, victims = CASES[case]
    assert outcome(pull_request("--json", **edits)) == (changes, victims)


def contract(**types):
    columns = {name: {"name": name, "data_type": kind} for name, kind in types.items()}
    return model("ids", config={"contract": {"enforced": True}}, columns=columns)


def resource(kind, name, parent=None, section="nodes", **fields):
    key, parents = f"{kind}.shop.{name}", [f"model.shop.{parent}"] if parent else []
    return {
        section: {
            key: {"unique_id": key, "resource_type": kind, "name": name, "depends_on": {"nodes": parents}, **fields}
        }
    }


def reader(sql):
    fields = {
        "schema": "public",
        "raw_code": sql.replace("IDS", "{{ ref('ids') }}"),
        "config": {"materialized": "view"},
    }
    return resource("model", "use", "ids", **fields)


def macro(name, package="shop", **fields):
    return {"macros": {f"macro.{package}.{name}": {"package_name": package, "macro_sql": "{{ sql }}", **fields}}}


UNIQUE = resource("test", "unique_note", "wide", test_metadata={"name": "unique", "kwargs": {"column_name": "note"}})
OTHER_NOTE = {"wide": ("*", "id, amt, status, 'x' as note")}
WIDER = {"ids": ("id ", "id, status ")}
ORDERS = {"sources": {"source.shop.shop.orders": {"meta": {"external_location": "new.csv"}}}}
HOOK = [{"sql": "delete from {{ this }} where id < 0"}]
INCREMENTAL = {"materialized": "incremental"}
IN_ZONE = "select date_trunc('day', now(), '{}') as id"
IDLE_READER = resource(
    "model", "use", "wide", schema="public", config={"materialized": "view"},
    raw_code="with w as (select id, amt + 1 as more from {{ ref('wide') }}) select id from w",
)  # fmt: skip
ALL_BELOW_ORDERS = dict.fromkeys(["stg", "rev", "ids", "wide", "handmade"], "changed") | {"chart:Revenue": "table_edge"}
SETTINGS = {
    "a description": ({"after": model("stg", description="x", config={"tags": ["a"], "meta": {"b": 1}})}, {}),
    "a view becomes a table": ({"after": model("stg", config={"materialized": "table"})}, {}),
    "incremental": ({"after": model("ids", config={"materialized": "incremental"})}, {"handmade": "changed"}),
    "an unknown setting": ({"after": model("ids", config={"shuffle": True})}, {"handmade": "changed"}),
    "an unknown field of a model that nothing reads": ({"after": model("wide", novel=1)}, {"wide": "build"}),
    "an unknown kind of resource": ({"after": resource("gadget", "g", section="gadgets")}, {"gadget:g": "build"}),
    "a hook": ({"after": model("wide", config={"post-hook": [{"sql": "delete from x"}]})}, {"wide": "values"}),
    "a hook that does nothing": ({"after": model("ids", config={"post-hook": [{"sql": "analyze {{ this }}"}]})}, {}),
    "a project's hook": ({"after": resource("operation", "end-0", raw_code="drop table x")}, {"hook:end-0": "values"}),
    "a macro that nothing calls": ({"after": macro("spare")}, {}),
    "a materialization": (
        {"both": model("ids", config={"materialized": "table"}), "after": macro("materialization_table_default")},
        {"handmade": "changed"},
    ),
    "a source's file": ({"after": ORDERS}, ALL_BELOW_ORDERS),
    "a source's table": ({"after": {"sources": {"source.shop.shop.orders": {"identifier": "old"}}}}, ALL_BELOW_ORDERS),
    "a contract that holds": ({"after": contract(id="numeric")}, {}),
    "a contract's type": (
        {"both": contract(id="numeric"), "after": contract(id="text")},
        {"ids": "failed", "handmade": "blocked"},
    ),
    "a column beyond it": ({"both": contract(id="numeric"), **WIDER}, {"ids": "failed", "handmade": "blocked"}),
    "a new test": ({"after": UNIQUE}, {"test:unique_note": "values"}),
    "a tested column": ({"both": UNIQUE, **OTHER_NOTE}, {"test:unique_note": "values"}),
    "an untested column": (OTHER_NOTE, {}),
    "a unit test": ({"both": resource("unit_test", "u", "wide", "unit_tests"), **OTHER_NOTE}, {"test:u": "build"}),
    "a misspelt column that nothing reads": ({"wide": ("*", "*, nope")}, {"wide": "build"}),
    "a new column, read by name": ({"both": reader("select id from IDS"), **WIDER}, {}),
    "a new column in a union": ({"both": reader("select * from IDS union all select 1"), **WIDER}, {"use": "failed"}),
    "a new column of a taken name": (
        {"both": reader("select status from IDS i join public.orders o on o.id = i.id"), **WIDER},
        {"use": "failed"},
    ),
    "a new column in a natural join": (
        {"both": reader("select note from IDS natural join public.orders"), **WIDER},
        {"use": "changed"},
    ),
    "columns in another order": ({"stg": ("status, note", "note, status")}, {"wide": "changed"}),
    "a column goes above a table edge": ({"rev": ("as total", "as sum")}, {"chart:Revenue": "table_edge"}),
    "a macro changes a model that nothing reads": (
        {
            "both": resource("model", "use", schema="public", raw_code="select {{ n() }} as n", package_name="shop",
                             depends_on={"macros": ["macro.shop.n"]})
            | macro("n", macro_sql="{% macro n() %}1{% endmacro %}"),
            "after": macro("n", macro_sql="{% macro n() %}2{% endmacro %}"),
        },
        {"use": "changed"},
    ),
    "a setting that is called like one of dbt's fields": (
        {"after": model("ids", config={"primary_key": "id"})},
        {"handmade": "changed"},
    ),
    "a hook moves before the build": (
        {"both": model("wide", config={"post-hook": HOOK}),
         "after": model("wide", config={"post-hook": [], "pre-hook": HOOK})},
        {"wide": "values"},
    ),
    "a new model takes a source's name": (
        {"after": resource("model", "new", schema="public", alias="orders", raw_code="select 1 as id")},
        {"stg": "failed", **dict.fromkeys(["rev", "ids", "wide", "handmade", "chart:Revenue"], "blocked")},
    ),
    "a new model takes the name of a table that dbt does not know": (
        {"both": reader("select id from public.handmade"),
         "after": resource("model", "handmade", schema="public", raw_code="select 1 as id")},
        {"use": "changed"},
    ),
    "a model moves to the name of one that goes": (
        {"ids": None, "after": model("wide", schema="public", alias="ids")},
        {"handmade": "changed"},
    ),
    "an incremental model moves, and so starts afresh": (
        {"both": model("stg", config=INCREMENTAL), "stg": ALIAS},
        {name: effect for name, effect in ALL_BELOW_ORDERS.items() if name != "stg"},
    ),
    "a new column that an incremental model ignores": (
        {"both": model("ids", config=INCREMENTAL), **WIDER, "new": ("", "select status from {{ ref('ids') }}")},
        {"ci_42.new": "build"},
    ),
    "a new column that it appends": (
        {"both": model("ids", config=INCREMENTAL | {"on_schema_change": "append_new_columns"}), **WIDER,
         "new": ("", "select status from {{ ref('ids') }}")},
        {},
    ),
    "another type in what an incremental model holds": (
        {"both": model("wide", config=INCREMENTAL), "wide": ("*", "id, upper(note) as amt, status, note")},
        {"wide": "build"},
    ),
    "another type, in an expression that no result needs": (
        {"both": IDLE_READER, "wide": ("*", "id, upper(note) as amt, status, note")},
        {"use": "build"},
    ),
    "the same type there": ({"both": IDLE_READER, "wide": ("*", "id, -amt as amt, status, note")}, {}),
    "an argument that sqlglot drops": (
        {"both": model("ids", raw_code=IN_ZONE.format("UTC")), "after": model("ids", raw_code=IN_ZONE.format("CET"))},
        {"handmade": "changed"},
    ),
    "a unit test expects a null": (
        {"both": resource("unit_test", "u", "wide", "unit_tests", expect={"rows": [{"id": 1}]}),
         "after": {"unit_tests": {"unit_test.shop.u": {"expect": {"rows": [{"id": 1, "amt": None}]}}}}},
        {"test:u": "build"},
    ),
    "a unit test of an ephemeral model": (
        {"both": resource("unit_test", "u", "eph", "unit_tests"), "eph": ("id,", "id, 1 as one,")},
        {"test:u": "build"},
    ),
    "a unit test's input becomes ephemeral": (
        {"both": resource("unit_test", "u", "wide", "unit_tests"),
         "after": model("stg", config={"materialized": "ephemeral"})},
        {"test:u": "build", "wide": "changed", "handmade": "changed", "chart:Revenue": "table_edge"},
    ),
    "a default selector": (
        {"after": {"selectors": {"few": {"default": True, "definition": {"method": "tag", "value": "a"}}}}},
        {"selector:default": "build"},
    ),
    "a selector that must be asked for": ({"after": {"selectors": {"few": {"definition": "tag:a"}}}}, {}),
    "a function goes that a model calls by its name": (
        {"both": resource("function", "sum", section="functions"), "after": {"functions": None}},
        {"function:sum": "build", "chart:Revenue": "table_edge"},
    ),
    "a kind of resource that Twin does not know goes": (
        {"both": resource("gadget", "g", section="gadgets"), "after": {"gadgets": None}},
        {"gadget:g": "build"},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", SETTINGS)
def test_what_is_not_known_to_be_harmless_is_a_finding(pull_request, case):
    edits, victims = SETTINGS[case]
    findings = json.loads(pull_request("--json", **edits).stdout)["findings"]
    assert {f["victim"].removeprefix("public."): f["doubt"] or f["outcome"] for f in findings} == victims


def test_a_test_that_goes_is_listed_and_has_no_victim(pull_request):
    unit_test = resource("unit_test", "u", "wide", "unit_tests")
    assert outcome(pull_request("--json", both=unit_test, after={"unit_tests": None})) == ({"test:u removed"}, {})


def test_a_victim_known_by_a_table_edge_may_be_affected(pull_request):
    result = pull_request(rev=("as total", "as sum"))
    assert (result.exit_code, "| `chart:Revenue` | may be affected |" in result.stdout) == (1, True)


def test_an_entry_of_the_first_release_still_holds_and_only_for_its_own_change(pull_request, tmp_path):
    change = {"kind": "changed", "asset": "public.rev", "column": "total", "definition": "a3bf0234d292a0d9"}
    accepted = [{"change": change, "victim": "chart:Revenue", "breaks": False}]
    (tmp_path / "twin-baseline.json").write_text(json.dumps({"version": 1, "accepted": accepted}))
    assert [pull_request(rev=("sum(amt)", f"{factor} * sum(amt)")).exit_code for factor in (2, 3)] == [0, 1]


def test_compiled_sql_serves_where_jinja_needs_dbt_and_shows_a_variable(run, tmp_path):
    models = MODELS | {"rev": "select sum(amt) * {{ var('vat') }} as total from {{ ref('stg') }}"}

    def side(schema, vat):
        compiled = {"rev": f'select sum(amt) * {vat} as total from "db"."{schema}"."stg"'}
        return manifest(tmp_path / f"{schema}.json", models, schema=schema, macros=MACROS, compiled=compiled)

    assert outcome(run("--json", "--base", side("public", 2), "--head", side("ci", 2))) == (set(), {})
    changed = run("--json", "--base", side("public", 2), "--head", side("ci", 3))
    assert outcome(changed) == ({"rev.total changed"}, {"chart:Revenue": "changed"})


def test_a_list_of_names(run):
    assert outcome(run("--json", "--removed", "PUBLIC.ids.ID")) == ({"ids.id removed"}, {"handmade": "failed"})
    assert outcome(run("--json", "--changed", "public.rev")) == ({"rev changed"}, {"chart:Revenue": "changed"})


def test_only_what_the_baseline_lacks_fails(pull_request, tmp_path):
    doubled = {"rev": ("sum(amt)", "2 * sum(amt)")}
    assert pull_request(**doubled).exit_code == 1
    lenient = pull_request("--fail-on", "breaks", **doubled)
    assert (lenient.exit_code, "ccepted" in lenient.stdout, "nothing new breaks" in lenient.stdout) == (0, False, True)
    assert pull_request("--update-baseline", **doubled).exit_code == 0
    baseline = tmp_path / "twin-baseline.json"
    baseline.write_bytes(b"\xef\xbb\xbf" + baseline.read_bytes().replace(b"\n", b"\r\n"))
    assert pull_request(rev=("sum(amt)", "2 *\n  SUM(amt)")).exit_code == 0
    assert pull_request(rev=("sum(amt)", "3 * sum(amt)")).exit_code == 1
    more = pull_request(**doubled, ids=None)
    failed, _, accepted = more.stdout.partition("Accepted (1)")
    assert (more.exit_code, "handmade" in failed, "Revenue" in failed, "Revenue" in accepted) == (1, True, False, True)


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("", "", "Say what has changed"),
        ("--base x --removed public.ids", "{}", "Say what has changed"),
        ("--base missing --head x", "", "Cannot read missing"),
        ("--base x --head x", "[1,", "not valid JSON"),
        ("--base x --head x", '{"metadata": {"dbt_schema_version": "/catalog/v1.json"}}', "not a dbt manifest"),
        ("--base x --head x", '{"metadata": {"dbt_schema_version": "/manifest/v4.json"}}', "older than 1.3"),
        ("--base x --head x", '{"metadata": {"dbt_schema_version": "/manifest/v12.json"}}', "not a whole"),
        ("--base x --head x --verify", "", "Add a `dbt` section"),
        ("--removed public.idz.id", "", "Did you mean public.ids"),
        ("--removed public.stg.amount", "", "Did you mean amt"),
        ("--removed public.ids --baseline missing", "", "no baseline at missing"),
        ("--removed public.ids --baseline x --update-baseline", '{"version": 2}', "newer Twin"),
        ("--removed public.ids --baseline x --update-baseline", "<<<<<<< HEAD", "not valid JSON"),
        ("--removed public.ids --baseline x", '{"version": 1, "accepted": [{}]}', "wrong entry"),
    ],
)
def test_bad_input_is_one_error_and_no_verdict(run, tmp_path, arguments, content, message):
    (tmp_path / "x").write_text(content)
    (tmp_path / "comment.md").write_text("Passed, last time")
    result = run(*arguments.split(), "--out", "comment.md")
    assert (result.exit_code, (tmp_path / "x").read_text()) == (2, content)
    assert message in result.stderr
    assert not (tmp_path / "comment.md").exists()


def test_the_comment_fits_github_with_the_worst_first_and_names_as_text():
    change = ProjectChange(kind="removed", asset="<b>x</b>|@all", column="é" * 200)
    findings = [Finding(change=change, victim=f"v{n}" + "é" * 200, outcome="changed") for n in range(5000)]
    findings.append(Finding(change=change, victim="worst", outcome="failed", why="a\n`b`"))
    text = comment(
        GateResult(changes=(change,), findings=tuple(findings), notes=("n" * 99_999,) * 99), local_catalog=True
    )
    assert len(text.encode()) <= GITHUB_LIMIT
    assert "breaks 1 and changes 5,000" in text
    assert "|---|\n| `worst` | fails | `<b>x</b>\\|@all.é" in text
    assert "predicted: `` a `b` `` |" in text
    assert "local one" in text
    assert "91 more notes" in text

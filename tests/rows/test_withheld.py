"""Each value of the kept table holds a marker, or the year 2041."""

import json
from dataclasses import asdict

import pytest
import yaml

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.conformance.harness import workspace_of
from datahub_twin.experiment.trial import try_fault
from datahub_twin.experiment.witness import find_witnesses
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.project.rendering import CannotRender, ColumnChange
from datahub_twin.rows.fixtures import write_fixtures
from tests.support.experiments import write_project
from tests.support.generated import command_line, duckdb_config

MARKER = "marker"
TABLES = """
create schema raw;
create table raw.kinds(code text primary key, label text, since date);
insert into raw.kinds values ('marker_a', 'marker_one', '2041-07-01'), ('marker_b', 'marker_two', '2041-08-01');
create table raw.orders(id int primary key, kind text, amount int, placed date, note text);
"""
JOINED = "raw.orders o join raw.kinds k on k.code = o.kind"
VIEWS = f"""
create table raw.refunds(kind text references raw.kinds(code), days date[], stamp text, n int);
create table raw.notes(kind text, n int);
create table raw.computed(kind text references raw.kinds(code), loud as (upper(kind)));
create macro label_of(c) as (select label from raw.kinds where code = c);
create view plain as select k.label, o.kind, o.placed, o.id, o.amount from {JOINED} where o.placed <= k.since;
create view stamps as select cast(stamp as date) as day from raw.refunds;
create view noted as select n.kind, o.amount from raw.notes n join raw.orders o on o.kind = n.kind;
create view by_function as select label_of(o.kind) as label, o.amount from {JOINED};
create view by_place as select #2 as label, amount from (select o.amount, k.label from {JOINED});
create view swapped(a, b, amount) as select k.label as b, o.note as a, o.amount from {JOINED};
create view below_swapped as select s.a, s.amount from swapped s;
create view twice as select t.x_1, t.amount from (select o.note as x, k.label as x, o.amount from {JOINED}) t;
create view of_computed as select c.loud, o.amount from raw.computed c, raw.orders o;
create view shifted as with recursive r as (
    select o.note as a, o.note as b, k.label as c, o.amount, 0 as n from {JOINED}
    union all select b, c, a, amount, n + 1 from r where n < 2
) select a, amount from r;
"""
SCALE = {"kind": "scale_values", "asset": "raw.orders", "column": "amount"}


def outputs(workspace, folder, rebuild=None):
    """Return the witnesses, the withheld columns by table, and all the text that was shown or stored."""
    with open_experimenter(workspace, rebuild) as experimenter:
        prepared = experimenter.prepared
        assert MARKER in repr(prepared.generated.rows)
        trial = try_fault(prepared, *experimenter.job(parse_fault(SCALE)))
        witnesses = {each.asset: each for each in find_witnesses(prepared, experimenter.naming, trial)}
        tables = write_fixtures(folder / "out", prepared.generated, prepared.relations, prepared.dialect).tables
    files = [*(folder / "out").iterdir(), *(folder / ".twin").glob("*.json")]
    text = json.dumps(list(map(asdict, witnesses.values()))) + "".join(file.read_text() for file in files)
    return witnesses, {table.table: table.withheld for table in tables}, text


def test_no_kept_value_shows_however_the_sql_carries_it(tmp_path, monkeypatch):
    config = duckdb_config(tmp_path, TABLES + VIEWS, mode="generated", effort=1, keep=["raw.kinds"])
    with workspace_of(config, tmp_path) as workspace:
        witnesses, withheld, text = outputs(workspace, tmp_path)
    assert (tmp_path / ".twin" / "rows.json").exists()
    assert MARKER not in text.lower()
    assert "2041-" not in text
    assert withheld == {
        "raw.computed": ("kind",),
        "raw.notes": ("kind",),
        "raw.orders": ("kind", "placed"),
        "raw.refunds": ("kind", "days", "stamp"),
    }
    plain = witnesses["main.plain"]
    assert (plain.identifying, plain.changed, plain.withheld) == (("id",), ("amount",), 3)
    odd = {"by_function", "by_place", "swapped", "below_swapped", "twice", "of_computed", "shifted"}
    assert {name for name, each in witnesses.items() if not each.rows} == {f"main.{name}" for name in odd}
    twin = command_line(tmp_path, config, monkeypatch)
    assert "raw.orders.kind" in twin("rows", "--out", tmp_path / "out")
    assert json.loads(twin("rows", "--out", tmp_path / "out", "--json"))["kept"] == ["raw.kinds"]


PIVOT = """
{% set query %}select label from {{ source('raw', 'kinds') }} order by 1{% endset %}
{% set labels = run_query(query).columns[0].values() if execute else [] %}
{% set known = adapter.get_columns_in_relation(source('raw', 'orders')) %}
select {% for label in labels %}sum(case when note = '{{ label }}' then amount end) as {{ label }},{% endfor %}
    count(*) as n from {{ source('raw', 'orders') }}
"""
LISTED = """
select {{ adapter.get_columns_in_relation(source('raw', 'orders')) | map(attribute='name') | join(', ') }}
from {{ source('raw', 'orders') }}
"""


@pytest.fixture
def with_macros(tmp_path):
    config = duckdb_config(tmp_path, TABLES, mode="generated", effort=1, keep=["raw.kinds"])
    profile = {"shop": {"target": "prod", "outputs": {"prod": {"type": "duckdb", "path": "shop.duckdb"}}}}
    sources = {"version": 2, "sources": [{"name": "raw", "tables": [{"name": "kinds"}, {"name": "orders"}]}]}
    files = {"profiles.yml": yaml.safe_dump(profile), "models/sources.yml": yaml.safe_dump(sources)}
    write_project(tmp_path / "dbt", files | {"models/pivoted.sql": PIVOT, "models/listed.sql": LISTED})
    return config | {"dbt": {"project_dir": "dbt"}}


@pytest.mark.slow
def test_a_macro_reads_no_row_of_the_source_and_what_it_writes_from_kept_rows_is_withheld(with_macros, tmp_path):
    with workspace_of(with_macros, tmp_path) as workspace:
        project = workspace.dbt
        listed, pivoted = sorted(project.contents.models, key=lambda model: model.id)
        assert list(project.compiled()) == [listed.id]
        assert "select label" in project.looked_at(pivoted).queries[0]
        witnesses, withheld, text = outputs(workspace, tmp_path)
        assert MARKER in project.compiled()[pivoted.id].sql
        [orders] = listed.inputs
        assert "amount" not in project.rendered(listed, [(orders, ColumnChange("amount"))])
        with pytest.raises(CannotRender, match="asked only about its catalog"):
            project.rendered(pivoted, [(orders, ColumnChange("amount"))])
    assert MARKER not in text
    assert withheld == {"raw.orders": ("note",)}
    assert (witnesses["main.pivoted"].rows, witnesses["main.pivoted"].withheld) == ((), 3)
    assert not (tmp_path / ".twin" / "dbt-cache.json").exists()

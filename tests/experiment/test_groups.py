"""The faults of unread columns, decided together, against the same faults tried one by one."""

from dataclasses import replace

import pytest
import sqlglot
import yaml

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.estate.model import Asset, Column
from datahub_twin.experiment.code import gather_code
from datahub_twin.experiment.stars import passes_on
from datahub_twin.experiment.sweep import run_sweep
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.predict.predictors import Predictors
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.project.rendering import ColumnChange
from tests.support.experiments import estate_of, workspace_on, write_project
from tests.support.postgres import create_source

KINDS = ["drop_column", "rename_column", "change_type", "null_column", "scale_values", "unseen_value"]
COLUMNS = "id int, p int, q int, zero int, blank int, word text"
ROWS = "(1, null, 7, 0, null, 'x'), (2, 3, 7, 0, null, 'x'), (2, 3, 7, 0, null, 'x')"
LISTED = "{% set listed = adapter.get_columns_in_relation(<source>) %}"
TEXTS = "{{ listed | selectattr('dtype', 'eq', 'text') | list | length }}"
# By source: its readers, and the columns whose drop is decided in a group.
CASES = {
    "named": ({"named_ids": "with s as (select * from <source>) select id from s"}, "p q zero blank word"),
    "carried": (
        {
            "shown": "select * from <source>",
            "first": "select s.*, now() as built from {{ ref('shown') }} s where id = 1",
            "counted": "select count(id) from {{ ref('first') }}",
        },
        "p q zero blank word",
    ),
    # No drop changes the count, and a new value in one of the two equal rows does.
    "distinct_rows": ({"different": "select count(*) from (select distinct * from <source>) d"}, ""),
    "whole_row": ({"texts": "select count(distinct w::text) from <source> w"}, ""),
    "by_function": ({"called": "select public.kinds() from <source>"}, ""),
    # Dropping all changes nothing, and neither does dropping `p` and `q` together.
    "either": ({"one_of": LISTED + "select id, {{ differ(listed) }} as differ from <source>"}, "zero blank word extra"),
    # A drop of a number changes nothing, and a change of its type does.
    "by_type": ({"texts_counted": LISTED + f"select word, {TEXTS} as n from <source>"}, "id zero blank extra"),
    "tested": ({}, "zero blank word extra"),
}  # fmt: skip
FILES = {
    "macros/differ.sql": """{% macro differ(listed) %}{% set names = listed | map(attribute='name') | list %}
        {{ ('p' in names) != ('q' in names) }}{% endmacro %}""",
    "tests/sums.sql": "select * from {{ source('s', 'tested') }} where coalesce(p, 0) + q + id > 20",
    "models/sources.yml": yaml.safe_dump(
        {"sources": [{"name": "s", "schema": "public", "tables": [{"name": name} for name in CASES]}]}
    ),
    **{
        f"models/{model}.sql": sql.replace("(<source>)", f"(source('s', '{table}'))").replace(
            "<source>", f"{{{{ source('s', '{table}') }}}}"
        )
        for table, (models, _) in CASES.items()
        for model, sql in models.items()
    },
}


@pytest.fixture(scope="module")
def swept(postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("groups")
    warehouse = "".join(f"create table {name}({COLUMNS}); insert into {name} values {ROWS};" for name in CASES)
    warehouse += "".join(f"alter table {name} add extra date;" for name in ("either", "by_type", "tested"))
    warehouse += "create function kinds() returns bigint return (select count(distinct f::text) from by_function f)"
    sections = {"dbt": {"project_dir": write_project(root / "dbt", FILES)}, "experiment": {"workers": 1}}
    with (
        workspace_on(create_source(postgres, warehouse), root, **sections) as workspace,
        open_experimenter(workspace) as experimenter,
    ):
        yield (
            experimenter,
            list(run_sweep(experimenter, workspace.ledger, experimenter.candidates(KINDS)).experiments()),
        )


def essence(experiment):
    return experiment.model_dump(exclude={"at", "seconds", "swept", "control", "decided", "group_size"})


@pytest.mark.parametrize("table", CASES)
def test_a_group_gives_each_fault_what_it_gets_alone(swept, table):
    experimenter, experiments = swept
    together = [each for each in experiments if each.asset == f"public.{table}" and each.decided == "in_group"]
    assert {each.fault["column"] for each in together} == set(CASES[table][1].split())
    for each in together:
        trial = try_fault(experimenter.prepared, *experimenter.job(parse_fault(each.fault)))
        assert essence(each) == essence(experimenter.grader.grade(trial, ""))


def test_each_column_of_a_group_has_its_own_outcome(swept):
    found = {(e.fault["kind"], e.fault.get("column")): e for e in swept[1] if e.asset == "public.carried"}
    assert found["null_column", "q"].damaged == ["public.first", "public.shown"]
    assert found["null_column", "p"].damaged == ["public.shown"]
    assert found["rename_column", "p"].observed["public.shown"].columns == ("p", "twin_renamed_1")
    assert (found["scale_values", "zero"].status, found["scale_values", "zero"].group_size) == ("not_applicable", 4)
    assert found["null_column", "blank"].detail == "the column holds no value"


@pytest.mark.parametrize("table", ["either", "by_type"])
def test_the_predictor_renders_unknown_columns_together_as_it_would_alone(swept, table):
    experimenter, experiments = swept
    inputs = experimenter.inputs
    code = gather_code(inputs.config, inputs.estate, inputs.project, "postgres", inputs.runner.database)
    columns = tuple(Column(c.name, c.name, c.type) for c in experimenter.prepared.relations["public", table].columns)
    estate = estate_of(others=[Asset(f"public.{table}", relation=RelationName("public", table), columns=columns)])
    rendered = []

    def render(model, changes):
        rendered.append(changes)
        return code.render(model, changes)

    together, alone = (
        Predictors(estate, replace(code, render=render)),
        Predictors(estate, replace(code, macro_words=None)),
    )
    faults = [parse_fault(each.fault) for each in experiments if each.asset == f"public.{table}"]
    predictions = [together.predict(fault) for fault in faults]
    assert predictions == [alone.predict(fault) for fault in faults]
    assert any(each["twin"].victims for each in predictions)
    assert [(f"public.{table}", ColumnChange("zero"))] not in rendered


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select count(*), max(a) from t", False),
        ("select u.* from t join u using (a)", False),
        ("select a from u where exists (select * from t where t.a = u.a)", False),
        ("select distinct * from (select a from t) x union select * from u", False),
        ("with s as (select * from t), r as (select s.* from s join u on true) select a from r", False),
        ("select * from t where a > 0 order by a limit 3", True),
        ("(select x.* from ((select * from s.T)) x)", True),
        ("select * from (u join t on true)", True),
        ("with s as (select * exclude (a) from t) select * from s", True),
        ("select distinct * from t", None),
        ("select * from t group by all", None),
        ("select * from t order by 2 limit 1", None),
        ("select * from t order by all limit 1", None),
        ("(select * from t) order by 2 limit 1", None),
        ("select * from t union all select * from t", None),
        ("select a from u where (a, b) in (select * from t)", None),
        ("select (select * from t)", None),
        ("select a from t natural join u", None),
        ("select a from t x(a, b)", None),
        ("with s(a, b) as (select * from t) select a from s", None),
        ("select b from (select * from t) x(a, b)", None),
        ("select to_json(t) from t", None),
        ("with s as (select * from t) select hash(s) from s", None),
        ("select j from (t join u on true) j", None),
        ("select hash(t.*) from t", None),
        ("select count(distinct t.*) from t", None),
        ("select (select count(*) from (select distinct t.*) x) from t", None),
        ("select columns('a.*') from t", None),
        ("select #2 from t", None),
        ("select a from t pivot (sum(b) for c in (1, 2))", None),
        ("select a from t, query_table('t')", None),
    ],
)
def test_what_a_query_does_with_columns_that_it_does_not_name(sql, expected):
    query = sqlglot.parse_one(sql, "duckdb")
    if expected is None:
        with pytest.raises(Unsupported):
            passes_on(query, ["t"])
    else:
        assert passes_on(query, ["t"]) is expected

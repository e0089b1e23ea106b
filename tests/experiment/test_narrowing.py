"""A shadow that holds only what a question needs gives the outcomes of a whole one."""

from contextlib import contextmanager

import pytest

from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.dbt.processes import DbtProcesses
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.mentions import Mentions
from datahub_twin.experiment.question import Question, TooNarrow, answer
from datahub_twin.experiment.scenarios import question_of_patterns
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.project.methods import Method
from tests.support.experiments import damage, estate_of, workspace_on, write_project
from tests.support.postgres import create_source

SOURCES = ("sales", "rates", "visits", "limits", "secrets", "aside", "blocked")
WAREHOUSE = "".join(f"create table {name} as select 1 as id, 5 as amt;" for name in SOURCES) + """
create view by_hand as select amt from sales;
create function takings() returns int language sql as 'select max(amt) from sales';
create function plus_secret(int, int) returns int language sql as 'select $1 + $2 + amt from secrets';
create operator <+> (leftarg = int, rightarg = int, function = plus_secret);
create table priced as select 1 as id, 77 as amt;
create table far as select 1 as id, 77 as amt;
create table far_below as select 77 as amt;
"""  # fmt: skip
TABLE = "{{ config(materialized='table') }}"
FILES = {
    "models/sources.yml": f"""
sources:
  - {{name: shop, schema: public, tables: [{", ".join(f"{{name: {name}}}" for name in SOURCES)}]}}
models:
  - name: priced
    columns: [{{name: amt, data_tests: [not_null, {{relationships: {{to: "source('shop', 'limits')", field: amt}}}}]}}]
""",
    "seeds/offers.csv": "n,label,share,is_on,day,at\n"
    "1,it's 5% \\ now(),-0.5,true,2024-01-02,2024-01-02 03:04:05\n2,,,,,\n",
    "models/cheap.sql": TABLE
    + "select id, amt - 5 as amt from {{ source('shop', 'rates') }} join {{ ref('offers') }} on n = id",
    "models/priced.sql": TABLE
    + "select id, s.amt + c.amt as amt from {{ source('shop', 'sales') }} s join {{ ref('cheap') }} c using (id)",
    "models/a_undeclared.sql": TABLE + "select amt from public.priced",
    "models/by_function.sql": TABLE + "select takings()",
    "models/by_variable.sql": TABLE + "select amt from public.{{ env_var('TWIN_TEST_TABLE', 'visits') }}",
    "models/far.sql": TABLE + "select * from {{ source('shop', 'visits') }}",
    "models/far_below.sql": TABLE + "select amt from {{ ref('far') }}",
    "models/cataloged.sql": TABLE + "select 1 as one where false",
    "models/set_aside.sql": TABLE + "select * from {{ source('shop', 'aside') }}",
    "tests/not_blocked.sql": "select * from {{ ref('set_aside') }} where amt is null and exists (select from blocked)",
}
ESTATE = estate_of([("public.sales", "public.cataloged")])
DAMAGED = dict.fromkeys(("priced", "a_undeclared", "by_function", "by_hand"), "changed")


def name(table):
    return RelationName("public", table)


@pytest.fixture(scope="module")
def opened(postgres, tmp_path_factory):
    root, source = tmp_path_factory.mktemp("narrowing"), create_source(postgres, WAREHOUSE)
    project = write_project(root / "project", FILES)

    @contextmanager
    def opened():
        with workspace_on(source, root, ESTATE, dbt={"project_dir": project}) as workspace:
            yield experiment_inputs(workspace)

    opened.source = source
    return opened


def null_amounts(inputs, table, question):
    with open_experimenter(inputs, question) as experimenter:
        prepared = experimenter.prepared
        fault, relation = experimenter.job(parse_fault({"kind": "null_column", "asset": table, "column": "amt"}))
        experiment = experimenter.grader.grade(try_fault(prepared, fault, relation), prepared.fingerprint(relation))
        with_rows = {each for each in SOURCES if prepared.shadow.summarise(name(each)).rows}
        return experiment, {key.table for key in prepared.control.baselines}, with_rows


def essence(experiment):
    return experiment.model_dump(exclude={"at", "seconds"})


@pytest.fixture(scope="module")
def first(opened):
    with opened() as inputs:
        return null_amounts(inputs, "public.sales", Question(frozenset([name("sales")])))


def test_only_what_lies_below_and_its_inputs_are_copied_and_built(first):
    experiment, built, with_rows = first
    assert (damage(experiment), experiment.caught_by) == (DAMAGED, ("not_null_priced_amt",))
    assert built == {*DAMAGED, "cheap", "cataloged"}
    assert with_rows == {"sales", "rates", "limits"}


def test_a_second_run_starts_no_dbt_and_both_equal_a_whole_shadow(opened, first, monkeypatch):
    with monkeypatch.context() as patched, opened() as inputs:
        patched.delattr(DbtProcesses, "_setup")
        second, _, _ = null_amounts(inputs, "public.sales", Question(frozenset([name("sales")])))
    with opened() as inputs:
        whole, built, _ = null_amounts(inputs, "public.sales", None)
    assert "far_below" in built
    assert essence(first[0]) == essence(second) == essence(whole)


@pytest.mark.slow
def test_a_seed_is_loaded_as_the_dbt_program_loads_it(opened, first):
    with opened() as inputs, open_experimenter(inputs, Question(frozenset([name("offers")]))) as experimenter:
        shadow, project = experimenter.prepared.shadow, inputs.project
        replayed = shadow.summarise(name("offers"))
        shadow.retire(name("offers"))
        assert project.builder(Method.PROGRAM, shadow).load(project.contents.seeds) == {}
        assert (replayed.rows, replayed) == (2, shadow.summarise(name("offers")))


@pytest.mark.slow
def test_a_test_that_reads_beyond_the_question_has_all_copied(opened, first):
    with opened() as inputs:
        experiment, _, with_rows = answer(
            Question(frozenset([name("aside")])), lambda question: null_amounts(inputs, "public.aside", question)
        )
    assert (experiment.caught_by, with_rows) == (("not_blocked",), set(SOURCES))


@pytest.mark.slow
def test_a_shadow_refuses_a_fault_that_it_was_not_prepared_for(opened, first):
    with opened() as inputs, pytest.raises(TooNarrow, match=r"public\.rates"):
        null_amounts(inputs, "public.rates", Question(frozenset([name("sales")])))


@pytest.mark.slow
def test_a_reader_through_an_operator_is_found(opened, first):
    opened.source.execute("create view by_operator as select 1 <+> 2 as amt")
    try:
        with opened() as inputs:
            question = Question(frozenset([name("secrets")]))
            experiment, _, _ = answer(question, lambda asked: null_amounts(inputs, "public.secrets", asked))
    finally:
        opened.source.execute("drop view by_operator")
    assert damage(experiment) == {"by_operator": "changed"}


@pytest.mark.parametrize(
    ("pattern", "tables"),
    [
        ("public.sales", {"sales"}),
        ("far*", {"far", "far_below"}),
        ("public.priced.*", {"priced"}),
        ("PUBLIC.FAR.AMT", {"far"}),
    ],
)
def test_a_pattern_asks_about_all_that_it_may_match(opened, first, pattern, tables):
    with opened() as inputs:
        assert question_of_patterns(inputs, [pattern]).changed == set(map(name, tables))


@pytest.mark.slow
def test_what_was_recorded_lapses_with_an_environment_variable(opened, first, monkeypatch):
    monkeypatch.setenv("TWIN_TEST_TABLE", "sales")
    with opened() as inputs:
        experiment, _, _ = null_amounts(inputs, "public.sales", Question(frozenset([name("sales")])))
    assert damage(experiment) == {**DAMAGED, "by_variable": "changed"}


@pytest.mark.parametrize(
    ("sql", "found"),
    [
        ("select * from orders", {"raw.orders", "marts.orders"}),
        ('select * from "shop"."RAW"."Orders"', {"raw.orders"}),
        ("select o.orders from marts.total o", set()),
        ("select * from shop.orders", {"raw.orders", "marts.orders"}),
        ("select * from -- see marts.\n orders", {"raw.orders", "marts.orders"}),
        ("select * from raw . orders", {"raw.orders", "marts.orders"}),
        ('select * from raw."order lines"', {"raw.order lines"}),
        ("select * from raw.orders_2024", {"raw.orders"}),
    ],
)
def test_a_text_may_name(sql, found):
    names = [RelationName(*each) for each in (("raw", "orders"), ("marts", "orders"), ("raw", "order lines"))]
    mentions = Mentions([*zip(names, names, strict=True), (RelationName("raw", "orders_2024"), names[0])], "shop")
    assert set(map(str, mentions.of(sql))) == found

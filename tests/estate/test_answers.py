"""Parsing, on made-up answers in the shapes that DataHub 1.5 gives."""

from types import SimpleNamespace

from datahub_twin.estate import parsing, tools
from datahub_twin.estate.facts import ViewDefinition
from tests.estate.answers import ANSWERS, DEPLOYMENT, JOB, MEASURE, MODEL, TABLE


def answering(name):
    return SimpleNamespace(call=lambda *_, **__: ANSWERS[name])


def neighbours(name):
    """Return the rows, and how many Twin notes as missing."""
    noted = []
    rows = tools.neighbours(answering(name), TABLE, upstream=False, note=lambda _, missing: noted.append(missing))
    return rows, sum(noted)


def test_capped_lineage_is_noticed_although_it_claims_to_have_no_more():
    rows, missing = neighbours("lineage-table-ml-capped")
    assert ([row.urn for row in rows], missing) == ([MODEL, TABLE], 5)


def test_empty_lineage_is_whole():
    assert neighbours("lineage-column-empty") == ([], 0)
    assert tools.lineage_problem(ANSWERS["lineage-column-empty"]) is None


def test_column_lineage_gives_each_platforms_own_spelling():
    rows, missing = neighbours("lineage-column")
    assert ({row.urn: row.columns for row in rows}, missing) == ({MODEL: ("km",), MEASURE: ("KM",)}, 0)


def test_a_job_is_a_row_with_its_title():
    (job,), _ = neighbours("lineage-data-job")
    assert (job.urn, parsing.title(job.entity)) == (JOB, "Load trips")


def test_entities_give_their_definitions_properties_and_titles():
    model, table, measure, dashboard, _ = ANSWERS["entities"]
    assert [parsing.definition(entity) for entity in (model, table, measure)] == [
        ViewDefinition("select * from {{ ref('rides') }}", True),
        None,
        ViewDefinition("SUM(km)", False),
    ]
    assert parsing.custom_properties(model) == {"materialization": "table"}
    assert [parsing.title(entity) for entity in (table, measure, dashboard)] == ["TRIPS", "trips", "The fleet"]


def test_an_entity_that_could_not_be_read_is_not_taken_for_absent():
    assert tools.entities_problem(ANSWERS["entities"][:-1]) is None
    assert tools.entities_problem(ANSWERS["entities"]).startswith(DEPLOYMENT)


def test_a_search_page_counts_by_its_total():
    assert tools.search_page(answering("search"), "entity_type = dataset") == ([MODEL, TABLE], 340)

"""Answers that a real DataHub 1.5 gave. They are not part of the repository, so a plain clone skips these tests."""

import json
from collections import Counter
from pathlib import Path

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper

from datahub_twin.estate import parsing, tools, urns
from tests.estate.answers import ANSWERS

SAMPLES = Path(__file__).parents[3] / "shared/datahub-samples"
UNREAD = {"facets", "metadata"}

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the captures of a real DataHub are not in ../shared")


def capture(name):
    content = json.loads((SAMPLES / f"{name}.json").read_text())
    return content["response"] if isinstance(content, dict) else json.loads(content[0]["text"])


def shape(value, path=()):
    """Return the path and the type of each value. An entity's values are told apart by the type in its URN."""
    if isinstance(value, list):
        return {found for item in value for found in shape(item, (*path, "[]"))}
    if not isinstance(value, dict):
        return {(path, type(value))}
    if "urn" in value:
        path = (*path, urns.entity_type(value["urn"]))
    return {found for key, item in value.items() if key not in UNREAD for found in shape(item, (*path, key))}


def around_entities(found):
    return {(path, kind) for path, kind in found if "entity" not in path and path[0] != "[]"}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_made_up_answer_has_the_shape_of_its_capture(name):
    made_up, real = shape(ANSWERS[name]), shape(capture(name))
    assert made_up - real == set()
    assert around_entities(made_up) == around_entities(real)


def test_capped_lineage_claims_to_have_no_more():
    answer = capture("lineage-table-ml-capped")
    assert (answer["downstreams"]["hasMore"], tools.missing_rows(answer)) == (False, 12)


def test_column_lineage_spells_one_column_in_several_ways():
    rows = tools.lineage_rows(capture("lineage-column"))
    spellings = {column for row in rows for column in row.columns}
    assert len(rows) == 17
    assert len(spellings) > len(set(map(str.casefold, spellings)))


def test_every_entity_but_a_deployment_is_read():
    *entities, deployment = capture("entities")
    assert tools.entities_problem(entities) is None
    assert tools.entities_problem([deployment]).startswith(deployment["urn"])
    assert all(map(parsing.title, entities))
    assert sum(parsing.definition(entity) is not None for entity in entities) == 7
    assert parsing.custom_properties(entities[0])["materialization"] == "incremental"


def test_the_maintainers_own_metadata_reads_whole(scoped):
    proposals = json.loads((SAMPLES / "metadata-long-tail.json").read_text())
    scoped.catalog.graph.emit_mcps([MetadataChangeProposalWrapper.from_obj(each) for each in proposals])
    estate = scoped.estate(platform="snowflake", platform_instance=None)
    profiles, details = estate.find("adoption.pet_profiles"), estate.find("analytics.pet_details")
    assert details.name in estate.children[profiles.name]
    assert "urn:li:query:manual_test_query_for_pet_details" in [query.urn for query in estate.queries]
    # Its 33 distinct column edges: 13 from pet_profiles, 4 from tables not in the file, 16 from its own dbt model.
    assert len(estate.column_edges) == 13
    assert Counter(edge.upstream for edge in estate.dangling if edge.upstream_column) == {
        "adoption.pets": 3,
        "adoption.human_profiles": 1,
    }

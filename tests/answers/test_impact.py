"""`unused` needs proof, and each thing that stands in its way makes the verdict `unknown`."""

from dataclasses import replace

import pytest

from datahub_twin.answers.impact import impact
from datahub_twin.answers.model import Target
from datahub_twin.answers.outline import Outline, outline_of
from datahub_twin.answers.targets import find_target
from datahub_twin.errors import InputError
from datahub_twin.estate.model import ColumnEdge, Query
from datahub_twin.evidence.records import Grade, Observation
from datahub_twin.evidence.unread import UnreadTables
from datahub_twin.names import RelationName
from datahub_twin.project.model import Contents, DataTest
from tests.support.answers import CHART, knowledge_of, unobserved
from tests.support.ranking import dataset, estate_of, experiment, users

ESTATE = estate_of("raw>stg stg>mart mart>chart:Sales", CHART, dataset("mart", template="sql", owners=users("ada")))
UNHARMED = {"stg": "unchanged", "mart": "unchanged", "chart:Sales": unobserved("not_executable")}
AMOUNT = Target("raw", "amt")


def dropped(observed=UNHARMED, **facts):
    return experiment("drop_column", "raw:amt", observed, **facts)


def outcomes(answer):
    return {victim.asset: f"{victim.outcome} {victim.basis}" for victim in answer.victims}


def test_it_says_who_fails_who_is_out_of_sight_and_who_owns_them():
    answer = impact(knowledge_of(ESTATE, dropped({**UNHARMED, "stg": "failed", "mart": "blocked"})), AMOUNT)
    assert (answer.verdict, answer.basis, answer.rows) == ("used", "tested", "full")
    assert outcomes(answer) == {"stg": "failed tested", "mart": "blocked tested", "chart:Sales": "unobserved predicted"}
    assert [victim.owners for victim in answer.victims] == [(), ("ada",), ()]


@pytest.mark.parametrize("copied", [(), ("generated",)])
def test_a_chart_without_sql_is_no_doubt_behind_what_stayed_the_same(copied):
    answer = impact(knowledge_of(ESTATE, dropped(copied=copied)), AMOUNT)
    assert (answer.verdict, answer.victims) == ("unused", ())


def with_raw(**facts):
    return replace(ESTATE, assets={**ESTATE.assets, "raw": dataset("raw", **facts)})


CHARTED = estate_of("raw>chart:Sales", CHART)
QUERIED = replace(ESTATE, queries=(Query("urn:q", "by hand", "insert into x select * from raw", ("raw",)),))
DOUBTS = {
    "no experiment": (ESTATE, None, "no experiment has shown"),
    "lapsed": (ESTATE, dropped(basis={"stg": "old"}), "no experiment has shown"),
    "not shown": (ESTATE, dropped({**UNHARMED, "mart": unobserved("not_shown")}, copied=("generated",)), "mart"),
    "empty reader": (ESTATE, dropped({**UNHARMED, "stg": unobserved("empty")}), "cannot tell for stg"),
    "broken reader": (ESTATE, dropped({**UNHARMED, "stg": unobserved("broken")}), "cannot tell for stg"),
    "reader that the catalog lacks": (ESTATE, dropped({**UNHARMED, "x": unobserved("broken")}), "cannot tell for x"),
    "chart on the table": (CHARTED, dropped(), "cannot tell for chart:Sales"),
    "SQL that reads it": (
        ESTATE,
        dropped().model_copy(update={"grades": {"twin": Grade(false_alarms=("stg",))}}),
        "stg",
    ),
    "check not run": (ESTATE, dropped(not_run={"hook": "why"}), "were not run: hook"),
    "query not run": (QUERIED, dropped(), "query:by hand"),
    "counted queries": (with_raw(query_count=3), dropped(), "3 recent queries"),
    "query cap": (replace(ESTATE, over_query_cap=("raw",)), dropped(), "more queries"),
    "shortfall": (replace(ESTATE, shortfalls=("Some charts may be missing",)), dropped(), "Some charts"),
}


@pytest.mark.parametrize(("estate", "evidence", "reason"), DOUBTS.values(), ids=DOUBTS)
def test_each_doubt_makes_it_unknown(estate, evidence, reason):
    answer = impact(knowledge_of(estate, *filter(None, [evidence])), AMOUNT)
    assert answer.verdict == "unknown"
    assert reason in " ".join(answer.reasons)


def test_lapsed_evidence_is_named_and_is_not_tested_evidence():
    answer = impact(knowledge_of(ESTATE, dropped({"stg": "failed"}, basis={"stg": "old"})), AMOUNT)
    assert (answer.basis, answer.rows, answer.victims) == ("predicted", None, ())
    assert answer.notes == ("The evidence of 1 earlier experiment has lapsed. Changed since: stg.",)


def test_without_an_experiment_the_direct_reader_comes_first():
    assert list(outcomes(impact(knowledge_of(ESTATE), Target("raw")))) == ["stg", "chart:Sales", "mart"]


USES = {
    "a test": (ESTATE, [dropped(caught_by=("not_null",))]),
    "a query": (QUERIED, [dropped(queries={"by hand": Observation(outcome="failed")})]),
    "its values": (ESTATE, [dropped(), experiment("null_column", "raw:AMT", {"stg": "changed"})]),
    "a column edge": (replace(CHARTED, column_edges=(ColumnEdge("raw", "amt", CHART.name, ""),)), [dropped()]),
}


@pytest.mark.parametrize(("estate", "evidence"), USES.values(), ids=USES)
def test_any_reader_is_a_use(estate, evidence):
    assert impact(knowledge_of(estate, *evidence), AMOUNT).verdict == "used"


def test_a_test_that_names_a_column_uses_it_although_no_experiment_ran_that_test():
    raw, stg = RelationName("s", "raw"), RelationName("s", "stg")
    foreign_key = DataTest(id="t", name="fails_anyway", inputs=(raw, stg), subject=stg, only_columns=("id", "AMT"))
    evidence = (dropped(), experiment("drop_column", "raw:id", UNHARMED))
    knowledge = knowledge_of(ESTATE, *evidence, contents=Contents(tests=(foreign_key,)))
    assert (impact(knowledge, AMOUNT).verdict, impact(knowledge, AMOUNT).tests) == ("used", ("fails_anyway",))
    assert impact(knowledge, Target("raw", "id")).verdict == "unused"


def test_a_model_is_unused_once_its_loss_hurt_nothing_in_a_catalog_that_records_readers():
    def verdict(estate, observed, via=None):
        lost = experiment("drop_relation", "raw", observed, via=via)
        return impact(knowledge_of(estate, lost), Target("old")).verdict

    estate = estate_of("raw>old raw>chart:Sales", CHART)
    assert verdict(estate, {"old": "failed"}) == "unused"
    assert verdict(estate, {"old": "failed", "unlisted": "blocked"}, {"unlisted": ("old",)}) == "used"
    assert verdict(estate, {"old": "changed"}) == "unknown"
    assert verdict(estate_of("raw>old"), {"old": "failed"}) == "unknown"


@pytest.mark.parametrize(("signature", "verdict"), [("", "unused"), ("before a new reader came", "unknown")])
def test_a_table_that_a_sweep_found_unread_needs_no_experiment(signature, verdict):
    unread = UnreadTables(basis={"idle": signature}, rows="full", at=dropped().at)
    knowledge = knowledge_of(estate_of("raw>stg", dataset("idle")), unread=unread)
    assert [impact(knowledge, Target("idle", column)).verdict for column in (None, "id")] == [verdict] * 2


@pytest.mark.parametrize(
    ("name", "meant"),
    [("RAW.Amt", AMOUNT), ("public.raw.amt", AMOUNT), ("sales", Target("chart:Sales")), ("extra", Target("extra"))],
)
def test_names(name, meant):
    assert find_target(ESTATE, knowledge_of(ESTATE, dropped({"extra": "failed"})), name) == meant


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("marts", "mean mart?"),
        ("raw.amnt", "mean amt?"),
        ("Sails", "mean Sales?"),
        ("amt", "raw.amt"),
        ("", "twin rank"),
    ],
)
def test_a_wrong_name_gets_suggestions(name, fix):
    with pytest.raises(InputError) as raised:
        find_target(ESTATE, knowledge_of(ESTATE), name)
    assert fix in raised.value.fix


def test_an_outline_can_be_stored():
    outline = outline_of(QUERIED)
    assert Outline.model_validate_json(outline.model_dump_json()).assets == outline.assets

from datahub_twin.answers.audit import audit
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Target
from datahub_twin.answers.outline import outline_of
from datahub_twin.answers.why import silent_columns, why
from datahub_twin.evidence.records import Observation
from datahub_twin.names import RelationName
from datahub_twin.predict.lineage import Lineage
from datahub_twin.project.model import Contents, DataTest
from tests.support.answers import CHART, knowledge_of, unobserved
from tests.support.ranking import dataset, estate_of, experiment

ESTATE = estate_of("a>mart b>mart mart>chart:Sales", CHART)


def listed(answer):
    return [f"{each.fault['kind']} {each.fault['asset']} {each.noticed} {each.basis}" for each in answer.faults]


def test_silent_faults_come_first_and_the_source_with_most_of_them():
    knowledge = knowledge_of(
        ESTATE,
        experiment("drop_column", "a:id", {"mart": "failed"}, noticed="loud"),
        experiment("null_column", "a:id", {"mart": "changed"}, noticed="caught"),
        experiment("null_column", "a:amt", {"mart": "changed"}, noticed="silent"),
        experiment("drop_rows", "b", {"mart": "changed"}, noticed="silent"),
        experiment("null_column", "b:amt", {"mart": "changed"}, noticed="silent"),
        experiment("null_column", "b:id", {"mart": "unchanged"}),
        experiment("scale_values", "b:amt", {"mart": "changed"}, noticed="silent", basis={"mart": "old"}),
    )
    assert listed(why(knowledge, Target("mart"))) == [
        "drop_rows b silent tested",
        "null_column b silent tested",
        "null_column a silent tested",
        "null_column a caught tested",
        "drop_column a loud tested",
    ]


def test_a_column_is_reached_by_what_changes_it_or_the_rows():
    def changed(kind, place, **facts):
        return experiment(kind, place, {"mart": Observation(outcome="changed", **facts)}, noticed="silent")

    knowledge = knowledge_of(
        ESTATE,
        changed("null_column", "a:id", columns=("id",)),
        changed("scale_values", "a:amt", columns=("AMT",)),
        changed("drop_rows", "a", columns=("id",), rows=(3, 2)),
    )
    assert [each.fault["kind"] for each in why(knowledge, Target("mart", "amt")).faults] == [
        "drop_rows",
        "scale_values",
    ]


def test_what_was_out_of_sight_is_predicted_and_untested_sources_are_named():
    knowledge = knowledge_of(
        ESTATE,
        experiment("null_column", "a:amt", {"mart": "changed", "chart:Sales": unobserved("not_executable")}),
        experiment("null_column", "a:id", {"mart": "unchanged", "chart:Sales": unobserved("not_executable")}),
    )
    answer = why(knowledge, Target("chart:Sales"))
    assert listed(answer) == ["null_column a unknown predicted"]
    assert "more faults may reach it: a, b." in answer.notes[0]


def test_a_fault_that_was_not_tried_is_predicted_although_others_were_tried_in_its_place():
    loud = [experiment("drop_column", f"a:{name}", {"mart": "failed"}, noticed="loud") for name in ("id", "amt")]
    loud.append(experiment("drop_relation", "a", {"mart": "failed"}, noticed="loud"))
    estate = estate_of("a>mart")
    knowledge = Knowledge(outline_of(estate), loud, {}, Lineage(estate).by_tables)
    answer = why(knowledge, Target("mart"))
    predicted = [each.fault["kind"] for each in answer.faults if each.basis == "predicted"]
    assert predicted == ["drop_rows", "duplicate_rows", "null_column", "null_column"]
    assert "Not tested, wholly or in part" in answer.notes[0]
    assert "a test may catch more: a." in audit(knowledge).notes[1]


def test_a_table_that_stalls_with_another_is_threatened_by_that():
    stall = experiment("stall_source", "a", {"mart": "changed"}, noticed="silent", also_faulted=("b",))
    knowledge = knowledge_of(ESTATE, stall)
    assert listed(why(knowledge, Target("b", "amt"))) == ["stall_source a silent tested"]
    assert list(silent_columns(knowledge, "b")) == [None]


def test_a_test_on_a_table_that_was_only_dropped_has_not_been_tried():
    contents = Contents(tests=(DataTest(id="t", name="t", inputs=(RelationName("s", "a"),)),))
    dropped = experiment("drop_relation", "a", {"mart": "failed"}, noticed="loud")
    assert audit(knowledge_of(ESTATE, dropped, contents=contents)).tests[0].standing == "not_tried"


def test_an_inlined_model_is_reached_through_its_inputs_and_hides_nothing():
    estate = estate_of("a>inlined inlined>mart", dataset("inlined", materialization="ephemeral"))
    inlined = {"inlined": unobserved("not_executable")}
    knowledge = knowledge_of(
        estate,
        experiment("null_column", "a:amt", {**inlined, "mart": "changed"}, noticed="silent"),
        experiment("drop_column", "a:id", {**inlined, "mart": "unchanged"}),
    )
    assert listed(why(knowledge, Target("inlined"))) == ["null_column a silent predicted"]
    assert audit(knowledge).unused_columns == ("a.id",)


def test_the_audit_never_calls_two_tests_covered_by_each_other():
    def caught(column, *tests, **facts):
        return experiment("null_column", column, {"mart": "changed"}, noticed="caught", caught_by=tests, **facts)

    inputs = {"quiet": "mart", "far": "elsewhere"}
    tests = tuple(DataTest(id=name, name=name, inputs=(RelationName("s", read),)) for name, read in inputs.items())
    evidence = (
        caught("a:id", "twin1", "twin2"),
        caught("a:amt", "alone"),
        caught("b:amt", "alone", warned_by=("warns",)),
        caught("b:id", "lapsed", basis={"mart": "old"}),
    )
    answer = audit(knowledge_of(ESTATE, *evidence, contents=Contents(tests=tests)))
    assert [(t.test, t.catches, t.catches_alone, t.standing, t.covered_by) for t in answer.tests] == [
        ("alone", 2, 1, "needed", ()),
        ("twin1", 1, 0, "covered", ("twin2",)),
        ("twin2", 1, 0, "needed", ()),
        ("warns", 1, 0, "covered", ("alone",)),
        ("far", 0, 0, "not_tried", ()),
        ("quiet", 0, 0, "never_fired", ()),
    ]
    assert answer.tests[0].faults_alone == ("null_column a.amt",)
    assert (answer.unused_columns, answer.unknown_columns) == ((), ("b.id",))
    assert "changes of code" in answer.notes[0]


def test_without_evidence_the_audit_calls_nothing_unused():
    answer = audit(knowledge_of(estate_of("a>old a>chart:Sales", CHART)))
    assert (answer.unused_columns, answer.unused_models, answer.unknown_models) == ((), (), ("old",))
    assert "Run `twin sweep`" in answer.notes[1]

"""Only a build that could have shown the damage clears a prediction."""

from datahub_twin.check.model import Finding, ProjectChange
from datahub_twin.check.reconcile import Shown, reconcile
from datahub_twin.evidence.records import Observation

CHANGE = ProjectChange(kind="changed", asset="a", column="x")
SAME, OTHER = Observation(outcome="unchanged"), Observation(outcome="changed", columns=("x",))


def predicted(victim, *via, **facts):
    return Finding(**{"change": CHANGE, "victim": victim, "outcome": "changed", "via": via, **facts})


def standing(findings, all_rows=True, **observed):
    shown = Shown({"a": OTHER, **observed}, [CHANGE], [CHANGE] if all_rows else [], all_rows=all_rows)
    return {found.victim: found.doubt or found.outcome for found in reconcile(findings, shown, lambda _: [CHANGE])}


def test_on_other_rows_than_all_real_ones_nothing_is_cleared_but_a_failure():
    findings = [predicted("b", "a", outcome="failed"), predicted("c", "a"), predicted("chart", "b", outcome="blocked")]
    assert standing(findings, b=SAME, c=SAME) == {}
    assert standing(findings, all_rows=False, b=SAME, c=SAME) == dict.fromkeys(["b", "c", "chart"], "not_shown")


def test_what_reads_a_model_that_was_not_built_is_not_cleared():
    findings = [predicted("python", "a"), predicted("c", "a", "python")]
    assert standing(findings, c=SAME) == {"python": "changed", "c": "not_shown"}


def test_a_change_in_an_unstable_column_is_not_shown():
    unstable = Observation(outcome="unchanged", unstable_columns=("x",))
    findings = [predicted("b", "a", columns=("x",)), predicted("c", "a", columns=("y",))]
    assert standing(findings, b=unstable, c=unstable) == {"b": "not_shown"}

"""What an experiment on generated rows proves. The rows are written by hand here, so that they miss a dependency."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from datahub_twin.api import sweep
from datahub_twin.errors import InputError
from datahub_twin.evidence.coverage import Coverage, NotShown
from datahub_twin.evidence.records import Experiment, Observation
from datahub_twin.experiment.confirming import Claim, most_important, rows_needed
from datahub_twin.experiment.generated import NOT_INDEPENDENT, coverage_after, might_have_caught
from datahub_twin.experiment.grader import Grader
from datahub_twin.experiment.scorecard import scorecard
from datahub_twin.experiment.trial import Trial
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.predict.model import Code, Definition
from datahub_twin.predict.predictors import Predictors
from datahub_twin.project.model import DataTest
from datahub_twin.publish.assertions import scenario_assertion
from datahub_twin.rank.findings import gather_findings
from tests.support.experiments import estate_of, experimenter_on, run, workspace_on
from tests.support.postgres import create_source

VIEWS = {
    "long_trips": "select count(*) as n from public.trips where km > 100",
    "ids": "select id from public.trips",
    "even": "select km from public.trips where id % 2 = 0",
}
SQL = "create table trips (id int, km int); insert into trips values (1, 5), (2, 8); create table apart (id int);"
SQL += "".join(f"create view {name} as {sql};" for name, sql in VIEWS.items())
EDGES = [("trips.km", "long_trips.n"), ("trips.km", "ids.id"), ("trips.id", "ids.id"), ("trips.km", "even.km")]
ESTATE = estate_of(column_edges=[(f"public.{up}", f"public.{down}") for up, down in EDGES])
TRIPS, LONG = "public.trips", "public.long_trips"


@pytest.fixture(scope="module")
def source(postgres):
    return create_source(postgres, SQL)


@pytest.fixture(scope="module")
def real(source, tmp_path_factory):
    with experimenter_on(source, tmp_path_factory.mktemp("generated"), ESTATE) as experimenter:
        yield experimenter


@pytest.fixture(scope="module")
def made_up(real):
    """By kind and column, graded as on generated rows."""
    code = Code(definitions={f"public.{name}": Definition((sql,)) for name, sql in VIEWS.items()})
    grader = Grader(real.prepared, ESTATE, real.naming, Predictors(ESTATE, code), real.basis, ("generated",))
    faults = [(kind, column) for kind in ("null_column", "drop_column") for column in ("id", "km")]
    return {(kind, column): run(replace(real, grader=grader), kind, "trips", column) for kind, column in faults}


def test_no_damage_proves_no_dependency_only_where_the_sql_has_no_way(real, made_up):
    nulled = made_up["null_column", "km"]
    seen = {name: each.reason or each.outcome for name, each in nulled.observed.items()}
    assert seen == {LONG: "not_shown", "public.ids": "unchanged", "public.even": "changed"}
    assert run(real, "null_column", "trips", "km").observed[LONG].outcome == "unchanged"
    catalog = nulled.grades["column_lineage"]
    assert (catalog.false_alarms, catalog.not_shown) == (("public.ids",), (LONG,))
    assert NOT_INDEPENDENT in nulled.grades["twin"].notes

    card = scorecard(made_up.values(), ESTATE, {})
    assert [edge.downstream for edge in card.false_edges] == ["public.ids"]
    assert [(edge.downstream, edge.why) for edge in card.unexercised_edges] == [(LONG, "generated rows do not show it")]
    assert [(str(edge), edge.replay.split()[-1]) for edge in card.missing_edges] == [
        ("public.trips.id -> public.even", "--rows=generated")
    ]
    findings = gather_findings(ESTATE, [nulled], real.basis)
    assert (findings.faulted[TRIPS].doubtful, LONG in findings.as_victim) == ({LONG}, False)


def test_an_assertion_does_not_succeed_while_the_catalog_may_have_missed_what_is_not_shown(made_up):
    estate = replace(ESTATE, assets={TRIPS: replace(ESTATE.assets[TRIPS], urns=("urn",))})
    nulled = made_up["null_column", "km"]
    assertion = scenario_assertion(estate, nulled)
    details = dict(assertion.details)
    assert (assertion.verdict, details["rows"], details["not_shown"]) == ("SUCCESS", "generated", LONG)
    unaware = {"column_lineage": nulled.grades["column_lineage"].model_copy(update={"not_shown": ()})}
    assert scenario_assertion(estate, nulled.model_copy(update={"grades": unaware})).verdict == "INIT"


def test_the_null_experiments_decide_what_is_shown(made_up):
    untried = NotShown("public.apart", "id", "public.other", "why", "hint")
    believed = Coverage(3, 3, 5, 3, (), (untried, NotShown(TRIPS, "km", "public.even", "why", "hint")))
    found = coverage_after(believed, made_up.values(), {TRIPS})
    assert list(map(str, found.not_shown)) == [str(untried), f"{TRIPS}.km -> {LONG}"]
    assert coverage_after(believed, [made_up["drop_column", "km"]], {TRIPS}) == believed


@pytest.mark.parametrize(
    ("fault", "inputs", "columns", "unique", "expected"),
    [
        ("null_column", "trips", "", False, True),
        ("null_column", "trips", "KM", False, True),
        ("null_column", "trips", "id", True, False),
        ("null_column", "changed", "total", False, True),
        ("null_column", "changed apart", "id id", False, False),
        ("null_column", "shrunk", "id", False, True),
        ("duplicate_rows", "trips", "id", True, True),
        ("duplicate_rows", "trips apart", "id id", False, False),
        ("drop_rows", "trips", "id", True, False),
        ("drop_rows", "trips apart", "id id", False, True),
    ],
)
def test_a_test_that_fails_anyway_might_have_caught_only_what_it_looks_for(fault, inputs, columns, unique, expected):
    named = {"kind": fault, "asset": TRIPS, **({"column": "km"} if fault == "null_column" else {})}
    observed = {
        RelationName("public", "changed"): Observation(outcome="changed", columns=("total",)),
        RelationName("public", "shrunk"): Observation(outcome="changed", rows=(2, 1)),
    }
    trial = Trial(parse_fault(named), RelationName("public", "trips"), "ran", observed=observed)
    relations, only = [RelationName("public", name) for name in inputs.split()], columns.split()
    test = DataTest(id="t", name="t", inputs=relations, only_columns=only, unique_columns=only if unique else ())
    assert might_have_caught(test, trial) is expected


def test_findings_are_chosen_by_importance_and_held_against_real_rows(real, made_up):
    claims = most_important(made_up.values(), scorecard(made_up.values(), ESTATE, {}), 4)
    assert [claim.noticed or str(claim.edge) for claim in claims] == [
        *("silent", "public.trips.id -> public.even", "silent", "loud")
    ]
    assert {name.table for name in rows_needed(real, claims)} == {"trips", *VIEWS}

    silent, edge = claims[:2]
    again = run(real, "null_column", "trips", "id")
    assert (silent.against(again).result, edge.against(again).result) == ("held", "held")
    caught = again.model_copy(update={"noticed": "caught", "caught_by": ("not_null_id",), "observed": {}})
    caught = Experiment.model_validate(vars(caught))
    assert (silent.against(caught).detail, edge.against(caught).detail) == (
        "it is caught, by not_null_id",
        "public.even is unchanged",
    )
    assert replace(silent, reaches=("Chart",)).against(again).result == "not_held"
    failed = Experiment(fault=again.fault, status="error", at=datetime.now(UTC), detail="out of time")
    assert Claim(again.fault).against(failed).result == "not_tried"


def test_confirming_needs_generated_rows(source, tmp_path):
    with workspace_on(source, tmp_path) as workspace, pytest.raises(InputError, match="Add --rows generated"):
        sweep(workspace, confirm=1)


def test_a_sweep_confirms_on_real_rows_and_keeps_both_kinds_of_evidence(source, tmp_path):
    warehouse = {**source.warehouse, "rows": {"mode": "generated"}}
    with workspace_on(source, tmp_path, ESTATE, warehouse=warehouse) as workspace:
        result = sweep(workspace, kinds=["drop_column"], select=["trips"], confirm=1)
        [confirmation] = result.confirmations
        assert (confirmation.finding, confirmation.result) == (f"the catalog lacks {TRIPS}.id -> public.even", "held")
        assert [experiment.rows for experiment in result.experiments()] == ["generated", "generated"]
        best = {experiment.fault["column"]: experiment.rows for experiment in workspace.ledger.experiments()}
        assert best == {"id": "full", "km": "generated"}

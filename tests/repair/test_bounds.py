"""Bounds are derived from a table's older rows and held against its newer ones, on real DuckDB."""

from decimal import Decimal

import pytest

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.conformance.harness import workspace_of
from datahub_twin.dbt.manifest import Macro, Manifest
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.repair.bounds import Bounds
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest
from datahub_twin.repair.keys import Keys
from datahub_twin.repair.packages import packaged_test
from datahub_twin.repair.probe import Probe
from datahub_twin.repair.tracing import Tracing
from tests.support.generated import duckdb_config

SALES, SHOPS = RelationName("main", "sales"), RelationName("main", "shops")
WAREHOUSE = """
create table sales as select n as id, timestamp '2024-01-01' + n * interval 15 minute as created_at,
    1 + n % 40 as outlet, 1 + n % 7 as weekday, 37 + n % 150 as price, n % 9 - 4 as change,
    case when n > 5000 then n * 100 else 1 end as grown,
    case when n % 10 > 0 then 'x' end as note, case when n < 5400 then 'x' end as shipped,
    case when n = 5900 then 'new' else 'old' end as kind, case when n = 7 then 'odd' else 'even' end as rare
from range(6000) as numbers(n);
create table shops as select n as id, timestamp '2024-01-01' + n * interval 2 day as created_at from range(1, 61) t(n);
create table shop_signs as select n as id from range(1, 61) t(n);
create view by_shop as select s.id as shop, price, price + 1 as more from shops s left join sales on outlet = s.id
    join shop_signs g on g.id = s.id;
"""


@pytest.fixture(scope="module")
def experimenter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bounds")
    with workspace_of(duckdb_config(folder, WAREHOUSE), folder) as workspace, open_experimenter(workspace) as opened:
        yield opened


@pytest.fixture(scope="module")
def probe(experimenter):
    return Probe(experimenter.prepared)


@pytest.fixture(scope="module")
def sales(probe):
    return Bounds(probe, probe.prepared.table(SALES))


def catches(experimenter, test, kind, **parameters):
    probe, fault = Probe(experimenter.prepared), parse_fault({"kind": kind, "asset": "main.sales", **parameters})
    return probe.passes(test) and probe.failing_under(experimenter.job(fault), [test]) == [test]


def test_a_range_is_a_power_of_ten_well_beyond_the_values(experimenter, sales):
    prices, changes = sales.value_range("price"), sales.value_range("change")
    assert (prices.least, prices.most, changes.least, changes.most) == (None, 1000, -100, 100)
    assert catches(experimenter, prices, "scale_values", column="price")


def test_a_share_of_nulls_allows_for_chance_and_notices_a_few_more(experimenter, sales):
    test = sales.null_share("note")
    assert test.least == Decimal("0.885")
    assert catches(experimenter, test, "null_column", column="note", share=0.05)


def test_a_new_value_is_noticed_by_a_count_that_lists_none(experimenter, probe, sales):
    test = sales.distinct_count("weekday")
    assert test.most == 7
    assert catches(experimenter, test, "unseen_value", column="weekday")
    for column, reason in (("kind", "newer rows hold values"), ("rare", "so rare")):
        with pytest.raises(NotApplicable, match=reason):
            sales.distinct_count(column)
    with pytest.raises(NotApplicable, match="no time"):
        Bounds(probe, probe.prepared.table(RelationName("main", "shop_signs"))).distinct_count("id")


def test_rows_are_counted_in_all_and_by_day(experimenter, probe, sales):
    assert sales.row_count().least == 5800
    assert catches(experimenter, sales.row_count(), "drop_rows")
    assert catches(experimenter, sales.rows_every_day(probe.prepared.table(SALES).columns[1]), "miss_load")


def test_what_the_newer_rows_contradict_is_not_proposed(probe, sales):
    with pytest.raises(NotApplicable, match="newer values are far larger"):
        sales.value_range("grown")
    with pytest.raises(NotApplicable, match="newer rows have more nulls"):
        sales.null_share("shipped")
    assert (sales.has_new_values("kind"), sales.has_new_values("weekday")) == (True, False)
    shops = probe.prepared.table(SHOPS)
    with pytest.raises(NotApplicable, match="some days have no rows"):
        Bounds(probe, shops).rows_every_day(shops.columns[1])


def test_a_reference_comes_from_a_join_and_not_from_values_that_happen_to_fit(probe):
    class Node:
        def __init__(self, name):
            self.name = name

    tracing = Tracing(probe.prepared)
    keys = Keys(probe, tracing, {name: Node(name.table) for name in probe.prepared.relations})
    assert [(test.relation, test.columns) for test in keys.references_to(SHOPS)] == [(SALES, ("outlet",))]
    assert list(tracing.copies((SALES, "price"))) == [(RelationName("main", "by_shop"), "price")]


@pytest.mark.parametrize(
    ("packages", "name"),
    [
        ((), None),
        (("dbt_expectations.test_expect_column_values_to_be_between",), "expect_column_values_to_be_between"),
        (("dbt_utils.test_accepted_range",), "accepted_range"),
    ],
)
def test_a_package_is_used_only_where_the_project_has_it(packages, name):
    manifest = Manifest(nodes={}, macros={f"macro.{each}": Macro.model_construct() for each in packages})
    test = CandidateTest(CandidateKind.ACCEPTED_RANGE, SALES, ("price",), most=Decimal(1000))
    found = packaged_test(test, manifest, str)
    assert (found and (found.name.split(".")[1], found.arguments)) == (name and (name, {"max_value": 1000}))

"""What damages nothing goes last, and a mark is given only where it tells assets apart."""

from io import StringIO

import pytest
from rich.console import Console

from datahub_twin.cli.rank_view import render_ranking
from datahub_twin.estate.model import Asset, AssetKind
from tests.support.ranking import dataset, estate_of, ranking_of, scores

SHOP = estate_of(
    "orders>stg stg>mart items>mart stores>mart mart>churn", Asset("churn", AssetKind.ML_MODEL), dataset("unused")
)


def single_points(estate):
    return [score.asset for score in ranking_of(estate).assets if score.single_point_of_failure]


def test_a_source_that_nothing_reads_goes_last_and_keeps_its_worth_to_the_queue():
    last = ranking_of(SHOP).assets[-1]
    assert (last.asset, last.fragility, last.parts["recovery"].inputs["if_used"]) == ("unused", 0, 1)
    assert last.stake == 37.5


def test_it_keeps_its_score_if_it_is_queried_or_the_catalog_has_no_lineage():
    queried = scores(estate_of("a>b", dataset("queried", query_count=9)))["queried"]
    assert (queried.fragility > 0, queried.blast_radius, queried.single_point_of_failure) == (True, 0, False)
    assert scores(estate_of("", dataset("alone")))["alone"].fragility > 0


def test_only_sources_that_stand_out_are_single_points_of_failure():
    alike = estate_of("a>mart b>mart c>mart")
    assert single_points(alike) == []
    assert "none is marked" in ranking_of(alike).notes[-1]
    assert single_points(estate_of("a>x a>y a>z b>u c>v")) == ["a"]
    assert single_points(estate_of("a>x")) == ["a"]


@pytest.mark.parametrize(("cost", "is_set"), [({}, False), ({"currency": "EUR"}, False), ({"hourly_rate": 100}, True)])
def test_a_cost_is_for_people_only_if_they_set_a_rate(cost, is_set):
    ranking = ranking_of(SHOP, cost=cost)
    assert (ranking.has_cost_rates, ranking.assets[0].blast_cost > 0) == (is_set, True)


def test_the_table_leaves_out_a_part_that_is_the_same_everywhere():
    out = Console(file=StringIO(), width=120)
    render_ranking(out, ranking_of(SHOP), 20)
    headings = out.file.getvalue().splitlines()[1].split()
    assert ("Recov" in headings, "Conc" in headings, "Blind" in headings) == (True, False, False)

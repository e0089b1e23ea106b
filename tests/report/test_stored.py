"""The stored ranking."""

from dataclasses import replace

import pytest

from datahub_twin.api.ranking import rank_without_storing
from datahub_twin.api.storing import rank_and_store, rankings_of
from datahub_twin.errors import WorkspaceError
from datahub_twin.experiment.scorecard import Edge
from datahub_twin.publish.identity import estate_id
from datahub_twin.report import assessment
from tests.support.reporting import record, shop, workspace_with


def entries(workspace):
    return tuple(len(list(workspace.ledger.history(kind))) for kind in ("ranking", "ranking_part"))


def test_what_is_stored_comes_back(swept):
    stored = rankings_of(swept).latest()
    assert stored.ranking() == rank_without_storing(swept)
    assert stored.graph().children["raw.orders"] == ("marts.ids", "marts.revenue")
    assert stored.assessment().scorecard.noticed == {"loud": 1, "caught": 1, "silent": 2, "unknown": 0}
    assert (stored.summary.assets, stored.summary.tested) == (5, 4)


def test_an_unchanged_ranking_stores_nothing_and_spares_the_scorecard(swept, monkeypatch):
    monkeypatch.delattr(assessment, "scorecard")
    rank_and_store(swept)
    assert entries(swept) == (1, 4)


def test_new_evidence_does_not_store_the_graph_again(swept):
    record(swept, "null_column", "amt", "silent", ["marts.revenue"], ["marts.revenue"])
    rank_and_store(swept)
    first, second = (stored.summary for stored in rankings_of(swept).history())
    assert (first.graph, first.noticed["silent"] + 1) == (second.graph, second.noticed["silent"])
    assert entries(swept) == (2, 6)


def test_a_ranking_that_returns_is_a_new_point_without_new_parts(workspace):
    for sql in ("select 1", "select 2", "select 1"):
        workspace.estate = shop(sql)
        rank_and_store(workspace)
    assert entries(workspace) == (3, 5)


def test_plain_ranking_stores_nothing(workspace):
    rank_without_storing(workspace)
    assert rankings_of(workspace).latest() is None


def test_lapsed_evidence_leaves_the_scorecard(swept):
    swept.estate = shop("select 0")
    rank_and_store(swept)
    assert rankings_of(swept).latest().assessment().scorecard.grades == {}


def test_a_sweeps_dangling_edges_stay_for_as_long_as_the_catalog_claims_them(swept):
    def dangling():
        return rankings_of(swept).latest().assessment().scorecard.dangling_edges

    edge = Edge(upstream="raw.orders", upstream_column="id", downstream="marts.ids", downstream_column="id", why="gone")
    rank_and_store(swept, [edge])
    record(swept, "drop_rows")
    rank_and_store(swept)
    assert dangling() == (edge,)
    swept.estate = replace(swept.estate, column_edges=swept.estate.column_edges[:1])
    rank_and_store(swept)
    assert dangling() == ()


def test_two_estates_in_one_folder_keep_their_own_rankings(swept, tmp_path):
    with workspace_with(tmp_path, shop(), catalog={"env": "DEV"}) as other:
        assert rankings_of(other).latest() is None


def test_a_newer_format_is_refused(workspace):
    workspace.ledger.append("ranking", {"version": 2}, estate_id(workspace.scope))
    with pytest.raises(WorkspaceError, match="newer Twin"):
        rankings_of(workspace).latest()

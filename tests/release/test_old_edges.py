"""The edges that release 0.1.0 published. Its catalog is in `0.1.0-lineage`, as this left it:

twin catalog ingest && twin repair --faults null_column --select public.trips.day --write-lineage
"""

import pytest

from datahub_twin import api
from datahub_twin.api import publishing
from tests.release.store import HERE, restore


def days_read_by_late(workspace):
    edges = (edge for edge in workspace.estate.column_edges if edge.downstream == "public.late")
    return {(edge.upstream, edge.downstream_column) for edge in edges if edge.upstream_column == "day"}


@pytest.mark.slow
def test_a_write_withdraws_those_that_are_not_proven_and_keeps_the_rest_for_good(tmp_path):
    true, false = ({(f"public.{view}", "id"), (f"public.{view}", "km")} for view in ("dated", "logbook"))
    with api.Workspace.open(restore(HERE / "0.1.0-lineage", tmp_path / "trips") / "twin.yml") as workspace:
        assert days_read_by_late(workspace) == true | false
        assert publishing.plan(workspace).summary().edges_withdrawn == 4
        api.sweep(workspace, kinds=["null_column"], select=["public.trips.day"])
        assert api.write(workspace).edges_withdrawn == 2
        assert days_read_by_late(workspace) == true
        assert api.prove(workspace).holds
        # The evidence has lapsed with the change of lineage.
        assert not api.write(workspace).changed_anything
        assert api.unwrite(workspace).edges_removed == 2

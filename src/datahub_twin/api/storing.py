"""Keeping a ranking in the ledger, so that a report needs no catalog, warehouse or dbt."""

from collections.abc import Sequence

from datahub_twin.answers.outline import outline_of
from datahub_twin.api.declared import with_declared_consumers
from datahub_twin.api.knowing import workspace_outline
from datahub_twin.api.ranking import rank_without_storing
from datahub_twin.api.workspace import Workspace
from datahub_twin.evidence.ledger import EXPERIMENT
from datahub_twin.experiment.scorecard import Edge
from datahub_twin.progress import slow_step
from datahub_twin.publish.identity import estate_id
from datahub_twin.rank.findings import Findings
from datahub_twin.rank.model import Ranking
from datahub_twin.report.assessment import assess
from datahub_twin.report.stored import Graph, Rankings


def rank(workspace: Workspace, findings: Findings | None = None) -> Ranking:
    """Score every asset, and store the ranking for `report`, as `twin rank` does.

    `findings` take the place of the ledger's evidence. A ranking on them is not stored, since the two may differ.
    """
    return rank_and_store(workspace) if findings is None else rank_without_storing(workspace, findings)


def rank_and_store(workspace: Workspace, dangling: Sequence[Edge] | None = None) -> Ranking:
    """Score every asset, and store the ranking with the graph and the scorecard, as far as they have changed.

    `dangling` are the edges to what does not exist, from a sweep, which alone sees the warehouse's columns.
    """
    rankings = rankings_of(workspace)
    # Read first: an experiment that another process adds meanwhile must count as newer than this ranking.
    through = workspace.ledger.last_id(EXPERIMENT)
    ranking = rank_without_storing(workspace)
    with slow_step("Storing the ranking and the scorecard"):
        assessment = assess(workspace.ledger, workspace.estate, workspace.basis, rankings.latest(), through, dangling)
        estate = with_declared_consumers(workspace)
        # Without experiments no answer needs the project's tests, and a project that does not parse stops nothing.
        outline = workspace_outline(workspace) if through else outline_of(estate)
        rankings.add(
            ranking, Graph.of(estate), assessment, outline, through=through, local_catalog=workspace.uses_local_catalog
        )
    return ranking


def rankings_of(workspace: Workspace) -> Rankings:
    return Rankings(workspace.ledger, estate_id(workspace.scope))

"""Gathering what the answers need of a workspace."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from datahub_twin.answers.knowledge import Knowledge, Predict
from datahub_twin.answers.model import Target
from datahub_twin.answers.outline import Outline, outline_of
from datahub_twin.answers.targets import find_target
from datahub_twin.api.declared import with_declared_consumers
from datahub_twin.api.workspace import Workspace
from datahub_twin.evidence.unread import stored_unread
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.names import RelationName
from datahub_twin.predict.lineage import Lineage
from datahub_twin.predict.twin import TwinPredictor
from datahub_twin.project.model import Contents
from datahub_twin.publish.identity import estate_id

log = logging.getLogger(__name__)


def knowledge_of(workspace: Workspace, predict: Predict | None = None) -> Knowledge:
    """Read the evidence once. Neither the warehouse nor dbt is started while the project is as it was."""
    basis = workspace.basis()
    unread = stored_unread(workspace.ledger, estate_id(workspace.scope))
    return Knowledge(workspace_outline(workspace), workspace.ledger.experiments(basis), basis, predict, unread)


def target_named(workspace: Workspace, knowledge: Knowledge, name: str) -> Target:
    return find_target(with_declared_consumers(workspace), knowledge, name)


def workspace_outline(workspace: Workspace) -> Outline:
    return outline_of(with_declared_consumers(workspace), contents_of(workspace), naming_of(workspace).asset)


def predictor_of(workspace: Workspace, *, renders: bool) -> Predict:
    """The `twin` predictor, set up only once it is asked. Unless it `renders`, it does not ask dbt's macros."""

    @cache
    def predictor() -> TwinPredictor:
        log.info("Reading the SQL, to predict what no experiment covers")
        code = workspace.code()
        return TwinPredictor(
            workspace.estate, code if renders else replace(code, render=None), Lineage(workspace.estate)
        )

    return lambda fault: predictor().predict(fault)


def contents_of(workspace: Workspace) -> Contents:
    return workspace.dbt.contents if workspace.dbt else Contents()


def naming_of(workspace: Workspace, relations: Iterable[RelationName] = ()) -> Naming:
    """Of the project's relations, and of these."""
    database = own_database(workspace.runner) if workspace.config.warehouse else None
    return Naming(workspace.estate, database, (*relations, *(node.relation for node in contents_of(workspace).nodes)))

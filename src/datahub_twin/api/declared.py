"""The estate together with the consumers that the dbt project declares."""

import logging

from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import DbtError, WarehouseError
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.code import declared_by
from datahub_twin.experiment.naming import own_database

log = logging.getLogger(__name__)


def with_declared_consumers(workspace: Workspace) -> Estate:
    """The catalog's estate, with dbt's exposures, semantic models, metrics and saved queries as assets.

    The project is parsed only if its files mention any. If it does not parse, they are left out with a warning.
    """
    estate = workspace.estate
    try:
        project = workspace.dbt if workspace.config.warehouse else None
        if project is None or not project.may_declare_consumers:
            return estate
        return declared_by(project, estate, own_database(workspace.runner)).added_to(estate)
    except (DbtError, WarehouseError) as error:
        log.warning("Any exposures and metrics of the dbt project are left out. %s", error.cause)
        return estate

"""What the warehouse's definitions add to the predictor's knowledge: shared rows, and SQL that functions run."""

import logging
from dataclasses import replace

from datahub_twin.errors import WarehouseError
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.predict.model import Code
from datahub_twin.runners.indirect import ReadsIndirectly
from datahub_twin.runners.protocol import Runner

log = logging.getLogger(__name__)


def with_links(code: Code, estate: Estate, runner: Runner) -> Code:
    """Return the code with its `partitions`, `shown_by` and `indirect`, where the runner can tell them."""
    if not isinstance(runner, ReadsIndirectly):
        return code
    queries = {asset.name: asset.sql for asset in estate.datasets if asset.sql}
    queries |= {name: "\n;".join((*each.statements, *each.queries)) for name, each in code.definitions.items()}
    try:
        relations, indirect = runner.describe(), runner.indirect_sql(dict(sorted(queries.items())))
    except WarehouseError as error:
        log.warning("Reads through partitions, inheritance and functions cannot be predicted. %s", error.cause)
        return code
    partitions = [partition for relation in relations.values() for partition in relation.partitions]
    asset = Naming(estate, own_database(runner), (*relations, *(partition.name for partition in partitions))).asset
    shown_by = {asset(name): tuple(map(asset, each.inherits)) for name, each in relations.items() if each.inherits}
    shown_by |= {asset(partition.name): (asset(partition.parent),) for partition in partitions}
    by_name = {asset(partition.name): partition.name for partition in partitions}
    return replace(code, partitions=by_name, shown_by=shown_by, indirect=indirect)

"""The models whose macros query rows, such as a pivot's. An empty shadow would give them other SQL."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from datahub_twin.dbt.project import DbtProject
from datahub_twin.dbt.renderer import READS_ROWS
from datahub_twin.errors import TwinError
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Node
from datahub_twin.runners.protocol import Answer, Refused, StatementError, Transactional

_PIVOT = re.compile(r"\bpivot(_wider)?\b", re.IGNORECASE)


class NeedsRows(TwinError):
    """Only a shadow with rows can give a model's SQL. The cause says why."""


def querying_rows(project: DbtProject, shadow: Transactional, role: str | None) -> list[Node]:
    """Compile each model against the shadow, and return those that ask it for more than names and columns."""
    found: dict[str, Node] = {}

    def execute(node: Node, sql: str, is_lookup: bool) -> Answer:
        if not is_lookup:
            found[node.id] = node
            raise Refused(READS_ROWS)
        with shadow.savepoint():
            return shadow.execute(sql, role)

    for node in project.contents.nodes:
        if node.is_built or node.is_inlined:
            # dbt itself tells of a model that does not compile.
            with suppress(StatementError, CannotReplay):
                project.worker.call("compile", node.id, execute=partial(execute, node))
    return list(found.values())


def compiled_on_source(project: DbtProject, model: Node, in_source: Collection[RelationName]) -> str:
    """Return the model's SQL, with the source answering its macros. Raises `NeedsRows`."""
    if model.relation not in in_source and not model.is_inlined:
        raise NeedsRows(f"the warehouse lacks {model.relation}, whose SQL may depend on rows")
    try:
        return project.compile(model.id).sql
    except (StatementError, CannotReplay):
        raise NeedsRows(f"{model.relation} does not compile against the warehouse as it is") from None


def require_fixed_columns(project: DbtProject, model: Node, sql: str) -> None:
    """Raise `NeedsRows` for a model that may get other columns from empty inputs: a `PIVOT`, or Python."""
    if _PIVOT.search(sql) or project.manifest.nodes[model.id].language == "python":
        raise NeedsRows(f"the warehouse lacks {model.relation}, whose columns may depend on rows")

"""What Twin asks of a warehouse. Import every name from here: its file may change from one release to the next."""

from datahub_twin.runners.protocol.errors import TIMED_OUT, Refused, StatementError
from datahub_twin.runners.protocol.relations import Inventory, Partition, Relation, RelationKind, UnknownInputs
from datahub_twin.runners.protocol.results import Answer, ColumnSummary, Summary
from datahub_twin.runners.protocol.runner import Check, Needs, Runner, SourceReader
from datahub_twin.runners.protocol.runner_capabilities import (
    ChecksViews,
    InventoriesFiles,
    Metered,
    ProjectDatabases,
    SeveralDatabases,
)
from datahub_twin.runners.protocol.shadow import DbtConnection, Gap, Shadow
from datahub_twin.runners.protocol.shadow_capabilities import (
    Adopting,
    ChangesSeveralColumns,
    Cloneable,
    Compiling,
    Savepoint,
    ShowsFunctions,
    Transactional,
)

__all__ = [
    "TIMED_OUT",
    "Adopting",
    "Answer",
    "ChangesSeveralColumns",
    "Check",
    "ChecksViews",
    "Cloneable",
    "ColumnSummary",
    "Compiling",
    "DbtConnection",
    "Gap",
    "InventoriesFiles",
    "Inventory",
    "Metered",
    "Needs",
    "Partition",
    "ProjectDatabases",
    "Refused",
    "Relation",
    "RelationKind",
    "Runner",
    "Savepoint",
    "SeveralDatabases",
    "Shadow",
    "ShowsFunctions",
    "SourceReader",
    "StatementError",
    "Summary",
    "Transactional",
    "UnknownInputs",
]

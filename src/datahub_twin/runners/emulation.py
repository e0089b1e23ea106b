"""What an emulated warehouse and the project that describes it ask of each other."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Gap, Relation, StatementError

UNDECIDED = "TW001"
"""The SQLSTATE of `Undecided`."""
MARKER = "emulated_by_twin"
"""The custom property of a dataset that Twin has put into the local catalog, and that no warehouse described."""
SESSION_NAME = "TWIN"
"""What the account, the user, the role and their like are called. Models filter by them, so rows must match."""
SESSION_FUNCTIONS = (
    *("current_account", "current_account_name", "current_organization_name", "current_region"),
    *("current_role", "current_user", "current_warehouse", "session_user"),
)
_LOOKUP = "-- Twin looks up "

Columns = tuple[tuple[str, str], ...]
"""Each one's name as the warehouse stores it, and its type in the warehouse's words."""
Subject = Literal["columns", "kind", "relations", "schemas", "result"]


class Undecided(StatementError):
    """Twin cannot tell what the real warehouse would do with a statement. It proves neither damage nor its absence."""

    def __init__(self, why: str) -> None:
        super().__init__(why, UNDECIDED)


class UnknownRelation(Undecided):
    """A statement names a relation that the emulation has never had. The real warehouse may have it."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Twin does not know the columns of {name}")


class Lack(Gap):
    """A gap in a shadow for which nothing was copied."""

    def __str__(self) -> str:
        return f"{self.what}: {self.why}"


@dataclass(frozen=True)
class Definition:
    columns: Columns
    query: str | None = None
    """That of a view, as the catalog has it."""
    is_cataloged: bool = False
    """Whether it comes from the catalog, and not from the project's files."""


@dataclass(frozen=True)
class Definitions:
    """The tables and views that the project does not build."""

    relations: Mapping[RelationName, Definition] = field(default_factory=dict)
    gaps: Sequence[Gap] = ()
    """The sources whose columns nothing gives."""
    guessed: Sequence[str] = ()
    """The columns whose types nothing gives, as `schema.table.column`."""


class DescribesWarehouse(Protocol):
    """The project, as the emulated runner sees it."""

    @property
    def target_database(self) -> str:
        """As the project's SQL writes it."""

    @property
    def definitions(self) -> Definitions: ...

    def relations_once_built(self) -> Mapping[RelationName, Relation]:
        """What the warehouse would hold after a run of the project. It builds each model without rows."""


def lookup(subject: Subject, *arguments: str | None) -> str:
    """The statement by which dbt's adapter asks an emulated shadow about its catalog."""
    return _LOOKUP + json.dumps([subject, *arguments])


def looked_up(statement: str) -> list[str] | None:
    """The subject and the arguments of a `lookup`; None for any other statement."""
    return json.loads(statement.removeprefix(_LOOKUP)) if statement.startswith(_LOOKUP) else None

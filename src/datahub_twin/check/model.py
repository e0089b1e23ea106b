"""What a pull request changes, and what comes of it."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from datahub_twin.evidence.amounts import Amounts
from datahub_twin.evidence.records import Outcome, Record


class ChangeKind(StrEnum):
    """What happens to an asset, or to one of its columns."""

    REMOVED = "removed"
    RENAMED = "renamed"
    RETYPED = "retyped"
    CHANGED = "changed"
    """Of a column, its expression. Of an asset, which rows it has, or something that could not be narrowed down."""
    ADDED = "added"
    REORDERED = "reordered"
    """Its columns come in another order."""
    EDITED = "edited"
    """Its text or its configuration differs, but not what its query means."""


class Doubt(StrEnum):
    """Why a finding is only a possibility."""

    TABLE_EDGE = "table_edge"
    """It is known to depend on what changes, but not on which part of that."""
    BUILD = "build"
    """Nothing shows that it builds, or passes, at all."""
    VALUES = "values"
    """Whether it builds, or passes, depends on the real rows."""
    NOT_SHOWN = "not_shown"
    """It was built, and showed no damage, on rows that cannot prove that there is none."""


class Step(StrEnum):
    """A part of dbt's work on a model. Not every shadow goes through each."""

    QUERY = "query"
    """Running its SQL and its hooks."""
    CONTRACT = "contract"
    MATERIALIZATION = "materialization"
    """The macros that store it, and the settings that only they read."""
    REFILL = "refill"
    """Loading a seed into the table that it has. A shadow always makes a new one."""


class Problem(NamedTuple):
    """Why a model's build or a test fails; or, with a `doubt`, why it may."""

    why: str
    doubt: Doubt | None = None
    step: Step = Step.QUERY
    """Where it would show."""


class ProjectChange(Record):
    kind: ChangeKind
    asset: str
    column: str = ""
    to: str = ""
    """The new name or type."""
    definition: str = ""
    """A hash of the new SQL and settings, so that accepting one change does not accept the next."""

    def __str__(self) -> str:
        return f"{self.subject} {self.kind}" + (f" to {self.to}" if self.to else "")

    @property
    def subject(self) -> str:
        return ".".join(filter(None, (self.asset, self.column)))


class Finding(Record):
    """One change, and one victim of it."""

    change: ProjectChange
    victim: str
    """An asset; or `test:`, `hook:` or `function:` and the name of one in dbt."""
    outcome: Outcome
    """`failed`, `blocked` or `changed`."""
    verified: bool = False
    """It was seen in the shadow."""
    why: str = ""
    """The last step of the prediction, or what the shadow showed."""
    via: tuple[str, ...] = ()
    """The assets that are predicted to pass the damage on to it."""
    accepted: bool = False
    """The baseline holds it."""
    columns: tuple[str, ...] = ()
    """Those that are predicted to change. Empty if any may."""
    doubt: Doubt | None = None
    """With one, the outcome is `changed`."""

    @classmethod
    def of_problem(cls, change: ProjectChange, victim: str, problem: Problem) -> "Finding":
        outcome = Outcome.CHANGED if problem.doubt else Outcome.FAILED
        return cls(change=change, victim=victim, outcome=outcome, why=problem.why, doubt=problem.doubt)

    @property
    def may_fail(self) -> bool:
        return self.doubt in (Doubt.BUILD, Doubt.VALUES)

    @property
    def breaks(self) -> bool:
        return self.outcome is not Outcome.CHANGED


class GateResult(Record):
    changes: tuple[ProjectChange, ...]
    findings: tuple[Finding, ...]
    cleared: tuple[str, ...] = ()
    """The predicted victims that the shadow showed unharmed."""
    notes: tuple[str, ...] = ()
    verified: bool = False
    fails_on_changes: bool = True
    amounts: dict[str, Amounts] = Field(default={})
    """How much each model changed in the shadow, the edited ones first."""
    old_definitions: dict[ProjectChange, str] = Field(default={}, exclude=True)
    """For each change that release 0.1.0 saw too, its `definition` there."""

    def blocks(self, finding: Finding) -> bool:
        return not finding.accepted and (finding.breaks or self.fails_on_changes)

    @property
    def blocking(self) -> list[Finding]:
        return list(filter(self.blocks, self.findings))

"""What an experiment leaves behind: names, counts, hashes and scrubbed errors, but never a row.

The parts of an `Experiment` have modules of their own, and can be imported from here too.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import model_validator

from datahub_twin.evidence.amounts import Amounts
from datahub_twin.evidence.base import Message, Record
from datahub_twin.evidence.grades import Grade, PooledGrade, ratio
from datahub_twin.evidence.noticed import Noticed, noticed_shares
from datahub_twin.evidence.observations import Observation, Outcome, Read, Reason, Use
from datahub_twin.evidence.row_kinds import EMULATED, RowKind, rows_text, rows_words
from datahub_twin.hashing import digest

__all__ = [
    "EMULATED",
    "RULES",
    "Decided",
    "Experiment",
    "Grade",
    "Message",
    "Noticed",
    "Observation",
    "Outcome",
    "PooledGrade",
    "Read",
    "Reason",
    "Record",
    "RowKind",
    "Status",
    "Use",
    "noticed_shares",
    "pool",
    "preference",
    "ratio",
    "rows_text",
    "rows_words",
]

RULES = 2
"""Raise it when a verdict comes to need more proof than it did. All earlier evidence then lapses."""


class Status(StrEnum):
    RAN = "ran"
    NOT_APPLICABLE = "not_applicable"
    """The fault could change nothing."""
    ERROR = "error"
    """The experiment itself could not be carried out."""


class Decided(StrEnum):
    """Which experiment gave a fault its outcomes."""

    ALONE = "alone"
    IN_GROUP = "in_group"
    """One that applied the same fault to several columns, after dropping them had shown that nothing reads them."""


class Experiment(Record):
    """One fault applied to the shadow, and what came of it."""

    fault: dict[str, Any]
    """As `Fault.to_json` writes it."""
    status: Status
    at: datetime
    detail: Message | None = None
    """Why it was not applicable, or could not be carried out."""
    also_faulted: tuple[str, ...] = ()
    """The other tables that were stalled. Like the faulted asset, they are not among the observed."""
    observed: dict[str, Observation] = {}
    """Every asset that the warehouse, the catalog or a prediction places below the fault."""
    queries: dict[str, Observation] = {}
    """The catalog's queries, which are no assets and so are not graded."""
    reads: dict[str, tuple[Read, ...]] = {}
    """By victim, what its SQL proves of the way that the damage took; see `evidence.edges`."""
    amounts: dict[str, Amounts] = {}
    """How much each changed table or view has changed, the faulted one first. A sweep does not measure that."""
    caught_by: tuple[str, ...] = ()
    warned_by: tuple[str, ...] = ()
    at_risk: tuple[str, ...] = ()
    """The charts, dashboards, jobs and ML assets that were damaged, or that read what was."""
    noticed: Noticed | None = None
    """None when nothing was damaged."""
    not_run: dict[str, Message] = {}
    """The models, tables and checks that read something damaged and could have noticed, but were not run; and why."""
    grades: dict[str, Grade] = {}
    scenario: str | None = None
    title: str | None = None
    swept: bool = False
    decided: Decided = Decided.ALONE
    group_size: int = 1
    """How many faults that experiment applied. They share its `seconds`."""
    rebuild: str = ""
    """`replay` or `dbt`."""
    copied: tuple[str, ...] = ()
    """How the shadow was less than a full copy: `sample`, `schema` or `generated`; `masked`; `emulated`."""
    notes: tuple[Message, ...] = ()
    seconds: float = 0
    basis: dict[str, str] = {}
    """For the faulted asset and each observed one, a hash of the definitions that this rests on."""
    control: str = ""
    """A hash of the warehouse's own definitions and data that this rests on."""
    rules: int = RULES
    """The version of the rules by which it was judged."""

    @model_validator(mode="before")
    @classmethod
    def _first_rules(cls, data: Any) -> Any:
        """What release 0.1.0 stored does not name its rules. Only a stored one has its time as text."""
        is_stored = isinstance(data, dict) and isinstance(data.get("at"), str)
        return {"rules": 1, **data} if is_stored else data

    @property
    def key(self) -> str:
        """The same for every run of one fault."""
        return digest(self.fault)

    @property
    def asset(self) -> str:
        return str(self.fault["asset"])

    @property
    def damaged(self) -> list[str]:
        return sorted(name for name, observation in self.observed.items() if observation.damaged)

    @property
    def not_shown(self) -> list[str]:
        return sorted(name for name, observation in self.observed.items() if observation.reason is Reason.NOT_SHOWN)

    @property
    def rows(self) -> RowKind:
        return RowKind.of(self.copied)

    @property
    def rows_words(self) -> str:
        return rows_words(self.copied)

    def lapsed_by(self, basis: Mapping[str, str]) -> list[str]:
        """The assets whose definitions have changed since; empty while the evidence holds.

        Evidence that was judged by earlier rules has lapsed as if the faulted asset had changed.
        """
        if self.rules < RULES:
            return [self.asset]
        return sorted(name for name, signature in self.basis.items() if basis.get(name, "") != signature)

    def to_json(self) -> dict[str, Any]:
        """The experiment as commands print it."""
        data = self.model_dump(mode="json", exclude={"basis", "control", "observed", "queries", "reads"})
        for key, observations in (("observed", self.observed), ("queries", self.queries)):
            data[key] = {name: o.model_dump(mode="json", exclude_defaults=True) for name, o in observations.items()}
        return {**data, "rows": self.rows.value}


def preference(experiment: Experiment, holds: bool) -> tuple[bool, int]:
    """Sorts the experiments on one fault: what holds before what has lapsed, and then the better rows first."""
    return not holds, list(RowKind).index(experiment.rows)


def pool(experiments: Iterable[Experiment]) -> dict[str, PooledGrade]:
    """Add up each predictor's grades."""
    pooled: dict[str, PooledGrade] = {}
    for experiment in experiments:
        for predictor, grade in experiment.grades.items():
            pooled[predictor] = pooled.get(predictor, PooledGrade()).plus(grade)
    return pooled

"""What an experiment leaves behind: names, counts, hashes and scrubbed errors, but never a row."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, computed_field, model_validator

from datahub_twin.evidence.amounts import Amounts
from datahub_twin.hashing import digest
from datahub_twin.scrubbing import scrub

Message = Annotated[str, AfterValidator(scrub)]
"""Text that may quote a driver or dbt."""

EMULATED = "emulated"
"""The word in `Experiment.copied` for a warehouse that was not there."""
RULES = 2
"""Raise it when a verdict comes to need more proof than it did. All earlier evidence then lapses."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class RowKind(StrEnum):
    """What the shadow held, in the order in which evidence is preferred."""

    FULL = "full"
    SAMPLE = "sample"
    GENERATED = "generated"
    SCHEMA = "schema"

    @classmethod
    def of(cls, copied: Collection[str]) -> "RowKind":
        """From `Experiment.copied`."""
        return next((kind for kind in cls if kind in copied), cls.FULL)

    @property
    def words(self) -> str:
        """As in "it ran on generated rows"."""
        return _ROW_WORDS[self]


_ROW_WORDS = {"full": "real rows", "sample": "sampled rows", "generated": "generated rows", "schema": "empty tables"}


def rows_words(copied: Collection[str]) -> str:
    """From `Experiment.copied`, as in "it ran on generated rows in an emulated warehouse"."""
    return RowKind.of(copied).words + (" in an emulated warehouse" if EMULATED in copied else "")


def rows_text(counts: Mapping[RowKind, int]) -> str:
    """Such as "real rows (3) and generated rows (120)", or "generated rows" where there is one kind."""
    return " and ".join(kind.words + (f" ({count:,})" if len(counts) > 1 else "") for kind, count in counts.items())


class Outcome(StrEnum):
    FAILED = "failed"
    """Its build or its query raised an error."""
    BLOCKED = "blocked"
    """An input failed, so it could not be rebuilt."""
    CHANGED = "changed"
    """Its rows, values, columns or types differ from the control's."""
    UNCHANGED = "unchanged"
    UNOBSERVED = "unobserved"
    """Twin cannot tell, for a `Reason`."""


class Reason(StrEnum):
    EMPTY = "empty"
    """It has no rows, with the fault or without."""
    UNSTABLE = "unstable"
    """It differs between two builds that have no fault."""
    BROKEN = "broken"
    """It fails in the control too, or lies behind an asset that does."""
    NOT_EXECUTABLE = "not_executable"
    """Twin cannot rebuild it, or it lies behind such an asset."""
    NOT_SHOWN = "not_shown"
    """The SQL may carry the fault to it, and generated rows do not show that."""


class Observation(Record):
    """What happened to one asset."""

    outcome: Outcome
    columns: tuple[str, ...] = ()
    """The columns that differ."""
    rows: tuple[int, int] | None = None
    """The row counts of the control and under the fault, where they differ."""
    error: Message | None = None
    sqlstate: str | None = None
    reason: Reason | None = None
    detail: Message | None = None
    via: tuple[str, ...] = ()
    """The faulted or damaged assets that it really reads."""
    unstable_columns: tuple[str, ...] = ()
    """The columns whose values were left out of the comparison."""
    behind: tuple[str, ...] = ()
    """Assets that Twin cannot rebuild, through which the fault might have reached it too."""
    latent: bool = False
    """The next incremental run would hide the damage; a full rebuild shows it."""

    @property
    def damaged(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.BLOCKED, Outcome.CHANGED)


class Use(StrEnum):
    """What an asset's SQL does with a column of an input."""

    VALUES = "values"
    """It carries its values, or computes others from them."""
    ROWS = "rows"
    """It only joins, filters, groups or orders by it."""
    NAMED = "named"
    """It only names it, and so fails without it."""


class Read(Record):
    """A damaged input that a victim's SQL reads, as it was really built."""

    asset: str
    column: str = ""
    """Empty if it reads none of the damaged columns, or if the rows were damaged."""
    use: Use | None = None
    feeds: tuple[str, ...] | None = ()
    """The victim's columns that depend on it; None if it decides which rows there are, and so feeds all."""


class Grade(Record):
    """One prediction against the outcomes."""

    hits: tuple[str, ...] = ()
    missed: tuple[str, ...] = ()
    false_alarms: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What the predictor said about its own limits."""
    not_shown: tuple[str, ...] = ()
    """The predicted victims that generated rows neither show nor rule out. They count on neither side."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def precision(self) -> float | None:
        return ratio(len(self.hits), len(self.hits) + len(self.false_alarms))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recall(self) -> float | None:
        return ratio(len(self.hits), len(self.hits) + len(self.missed))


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


class Noticed(StrEnum):
    """How damage would come to light."""

    LOUD = "loud"
    """The next ordinary run fails, or a consumer's query."""
    CAUGHT = "caught"
    """A data test fails or warns."""
    SILENT = "silent"
    """Everything that could have noticed was run, and did not."""
    UNKNOWN = "unknown"
    """Nothing that was run noticed, but something that could have was not run."""


def noticed_shares(counts: Mapping[str, int]) -> dict[str, float | None]:
    """The shares of loud, caught and silent among the faults that are one of those."""
    known = {word.value: counts.get(word, 0) for word in Noticed if word is not Noticed.UNKNOWN}
    return {word: ratio(count, sum(known.values())) for word, count in known.items()}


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


def ratio(part: int, whole: int) -> float | None:
    """A ratio over nothing is None, never 1."""
    return round(part / whole, 4) if whole else None


class PooledGrade(Record):
    """A predictor's grades, added up over many experiments."""

    hits: int = 0
    missed: int = 0
    false_alarms: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def precision(self) -> float | None:
        return ratio(self.hits, self.hits + self.false_alarms)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recall(self) -> float | None:
        return ratio(self.hits, self.hits + self.missed)

    def plus(self, grade: Grade) -> "PooledGrade":
        return PooledGrade(
            hits=self.hits + len(grade.hits),
            missed=self.missed + len(grade.missed),
            false_alarms=self.false_alarms + len(grade.false_alarms),
        )


def pool(experiments: Iterable[Experiment]) -> dict[str, PooledGrade]:
    """Add up each predictor's grades."""
    pooled: dict[str, PooledGrade] = {}
    for experiment in experiments:
        for predictor, grade in experiment.grades.items():
            pooled[predictor] = pooled.get(predictor, PooledGrade()).plus(grade)
    return pooled

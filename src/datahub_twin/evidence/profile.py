"""What the sources looked like: counts, shares and sizes, and no value of any row."""

from datetime import date, datetime

from pydantic import Field

from datahub_twin.column_types import Family
from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.base import Message, Record
from datahub_twin.evidence.ledger import Ledger

VERSION = 1
_KIND = "source_profile"


class ColumnProfile(Record):
    name: str
    type: str
    family: Family
    is_identifier: bool = False
    values: int = 0
    """How many are not null."""
    distinct: int | None = None
    """None for a type whose values cannot be compared."""
    magnitude: float | None = None
    """Of a number that is no identifier, the logarithm to base 10 of its mean size, to one decimal."""
    density: float | None = None
    """Of a whole-number identifier, the share of the numbers between its least and its greatest that it holds."""
    age_hours: int | None = None
    """Of a time, the whole hours since the newest."""
    span_hours: int | None = None
    """The whole hours from the oldest to the newest."""
    days: int | None = None
    """On how many days there are rows."""
    empty_days: int | None = None
    """On how many days between the first and the last there are none."""
    earlier_values: int | None = None
    """How many are no newer than the newest of the profile that this one was taken to be held against."""
    earlier_days: int | None = None
    """On how many days those lie."""


class Day(Record):
    """The rows of one day."""

    day: date
    rows: int
    duplicates: int = 0
    """The rows that repeat another's key, or without a key all of it."""
    skipped_keys: int | None = None
    """How many numbers lie between the greatest key of the day before and its least. Below 0 if the two overlap."""


class TableProfile(Record):
    at: datetime
    rows: int
    duplicates: int
    """The rows that repeat another in every column that can be compared."""
    columns: tuple[ColumnProfile, ...]
    loaded_at: str | None = None
    """The column that tells best when a row was loaded."""
    days: tuple[Day, ...] = Field(default=(), exclude=True)
    """The latest that have rows, by `loaded_at`, oldest first. Counted against an earlier profile, and never stored."""

    def column(self, name: str | None) -> ColumnProfile | None:
        return next((column for column in self.columns if column.name == name), None)

    @property
    def key(self) -> ColumnProfile | None:
        """The first column, if it is a unique identifier."""
        if not self.columns:
            return None
        first = self.columns[0]
        return first if first.is_identifier and first.distinct == first.values == self.rows > 1 else None


class Unprofiled(Record):
    """A table that could not be measured."""

    reason: Message
    is_gone: bool = False
    is_denied: bool = False


class ProfiledChange(Record):
    """How a table differed from its profile when a sweep replaced that, as the fault that would cause it."""

    kind: str
    asset: str
    column: str | None = None
    evidence: str
    strength: float
    at: datetime


class SourceProfile(Record):
    """By asset."""

    version: int = VERSION
    tables: dict[str, TableProfile]
    unprofiled: dict[str, Unprofiled] = Field(default_factory=dict)
    changes: tuple[ProfiledChange, ...] = ()
    """Without them, a sweep between a bad load and the question would hide the fault."""


def store_profile(ledger: Ledger, estate: str, profile: SourceProfile) -> None:
    ledger.append(_KIND, {**profile.model_dump(mode="json", exclude_defaults=True), "version": VERSION}, estate)


def stored_profile(ledger: Ledger, estate: str) -> SourceProfile | None:
    entry = ledger.latest(_KIND, estate)
    if entry and entry.body.get("version", VERSION) > VERSION:
        raise WorkspaceError("The sources' profile was stored by a newer Twin.", "Upgrade datahub-twin.")
    return ledger.parsed(entry, SourceProfile)

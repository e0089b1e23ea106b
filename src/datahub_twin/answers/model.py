"""The answers. Each is a record, and `to_json` gives what its command prints."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from datahub_twin.evidence.records import Noticed, Outcome, Record, RowKind

QUERY = "query:"
"""Stands before the name of one of the catalog's queries, which is no asset."""


class Target(NamedTuple):
    """What a question is about: an asset, or one of its columns."""

    asset: str
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.asset}.{self.column}" if self.column else self.asset


class Grounds(StrEnum):
    """What a statement rests on. The JSON calls it `basis`."""

    TESTED = "tested"
    """An experiment showed it, and that evidence still holds."""
    PREDICTED = "predicted"
    """It follows from the SQL or the catalog."""


class Need(StrEnum):
    """Whether anything needs an asset or a column."""

    USED = "used"
    UNUSED = "unused"
    """An experiment has shown that nothing does, and nothing was out of its sight."""
    UNKNOWN = "unknown"


class Reply(Record):
    notes: tuple[str, ...] = ()
    """What it could not take into account."""
    estate_age_seconds: float | None = None
    """How long ago the catalog was read, if it may have changed since."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Dependant(Record):
    """An asset that depends on the target, or that may."""

    asset: str
    outcome: Outcome
    """`failed`, `blocked`, `changed`, or `unobserved` where Twin cannot tell."""
    basis: Grounds
    why: str = ""
    columns: tuple[str, ...] = ()
    """Those that change; empty for all."""
    is_consumer: bool = False
    owners: tuple[str, ...] = ()


class Threat(Record):
    """A fault, and what it does."""

    fault: dict[str, Any]
    noticed: Noticed | None
    """None if it damages nothing. A predicted fault is `loud` or `unknown`, since no test was run."""
    basis: Grounds
    rows: RowKind | None = None
    """What its experiment ran on; None if there was none."""
    outcome: Outcome | None = None
    """For the target of `why`; None if the fault lies in the target itself."""
    victims: int = 0
    consumers: int = 0
    """The charts, dashboards, jobs and ML assets that it damages or may damage."""
    caught_by: tuple[str, ...] = ()


def by_source(threats: Iterable[Threat]) -> dict[str, list[Threat]]:
    groups: dict[str, list[Threat]] = {}
    for threat in threats:
        groups.setdefault(threat.fault["asset"], []).append(threat)
    return groups


class Impact(Reply):
    """Can I drop or change this?"""

    asset: str
    column: str | None
    verdict: Need
    reasons: tuple[str, ...]
    """Why that is the verdict."""
    basis: Grounds
    fault: dict[str, Any] | None = None
    """The one whose victims these are."""
    rows: RowKind | None = None
    tested_at: datetime | None = None
    victims: tuple[Dependant, ...] = ()
    """Failures first. Among equals, those on record as reading the target itself come first, and then consumers."""
    tests: tuple[str, ...] = ()
    """Those that fail without it."""
    changes: tuple[Threat, ...] = ()
    """The other faults that were tried on it."""

    def leading_victims(self) -> list[Dependant]:
        """For a list that will be cut. Datasets and queries that are only blocked behind a failure go last."""

        def tells_little(victim: Dependant) -> bool:
            return victim.outcome is Outcome.BLOCKED and (victim.asset.startswith(QUERY) or not victim.is_consumer)

        return sorted(self.victims, key=tells_little)


class Threats(Reply):
    """What can damage this?"""

    asset: str
    column: str | None
    faults: tuple[Threat, ...]
    """The silent ones first. Within each way of being noticed they are grouped by source."""

    def by_source(self) -> dict[str, list[Threat]]:
        """The source with the most silent faults comes first."""
        return by_source(self.faults)


class Suspect(Record):
    """A change in a source, as the fault that would cause it."""

    fault: dict[str, Any]
    evidence: str
    """How the source differs from its profile."""
    basis: Grounds
    """Of the claim that this fault reaches the target, or does not."""
    rows: RowKind | None = None
    outcome: Outcome | None = None
    """What it does to the target, where that is known."""
    run_results: str | None = None
    """How its experiment agrees with the run, if one was given."""


class Suspects(Reply):
    """What did damage this?"""

    asset: str
    column: str | None
    suspects: tuple[Suspect, ...]
    """The likeliest first."""
    elsewhere: tuple[Suspect, ...]
    """The changes that do not reach the target."""
    before_the_profile: tuple[Suspect, ...] = ()
    """The changes that reach it, and that recent sweeps found when they replaced the profile."""
    profiled_at: datetime
    """Of the table that was profiled longest ago."""
    compared: int
    """How many tables were."""


class Standing(StrEnum):
    """How a test fared in the experiments."""

    NEEDED = "needed"
    """The needed tests together catch all that any test does."""
    COVERED = "covered"
    """Each fault that it catches is caught by a needed test too."""
    NEVER_FIRED = "never_fired"
    NOT_TRIED = "not_tried"
    """No fault reached what it reads, or it could not run."""


class CheckWorth(Record):
    """What one test catches. One that only warns counts too."""

    test: str
    catches: int
    catches_alone: int
    """The faults that no other test catches."""
    prevents_silent: int
    """Those of them that damage something and fail no build."""
    standing: Standing
    covered_by: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    faults_alone: tuple[str, ...] = ()


class Audit(Reply):
    """What earns its keep?"""

    experiments: dict[RowKind, int]
    """How many it rests on, by their rows."""
    tests: tuple[CheckWorth, ...]
    """The most valuable first."""
    unused_columns: tuple[str, ...]
    """Of sources, as `asset.column`."""
    unused_models: tuple[str, ...]
    unused_sources: tuple[str, ...] = ()
    only_tested_columns: tuple[str, ...] = ()
    """The columns of sources that nothing but a test reads."""
    unknown_columns: tuple[str, ...] = ()
    """No use of these is known, and that is not proven; `impact` says why."""
    unknown_models: tuple[str, ...] = ()

"""What `twin repair` found and proposes. Like evidence, it holds no value from any row."""

from typing import Any, Literal

from pydantic import Field, computed_field

from datahub_twin.evidence.records import Noticed, Record, RowKind, ratio
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.experiment.not_swept import NotSwept

FEW_ROWS = 30
"""On fewer rows than this, a test may well pass by chance."""


class ProposedTest(Record):
    """It passed on the control, and failed under each fault that it `catches`."""

    kind: str
    asset: str
    columns: tuple[str, ...]
    detail: str = ""
    """The parent of `relationships`, or the bounds."""
    file: str
    rows: int
    """How many rows it passed on."""
    catches: tuple[dict[str, Any], ...]
    reach: int
    """The reach of those of its faults that no test before it in the list catches."""
    confirmed: bool = True
    """False if it has passed on generated rows only."""
    severity: Literal["error", "warn"] = "error"
    incidents: tuple[str, ...] = ()
    """Its faults, in words."""
    hurt: tuple[str, ...] = ()
    """The consumers that those damage or put at risk."""
    owners: tuple[str, ...] = ()
    """Of those consumers."""


class Declaration(Record):
    """Something that the project's YAML lacks, or has wrong."""

    kind: Literal["source", "column", "type"]
    asset: str
    column: str = ""
    value: str
    """The warehouse's type, or the `source()` that names a new source."""
    was: str = ""
    file: str = ""


class Advice(Record):
    """What a person must mend."""

    kind: Literal["no_ref", "no_such_column", "not_patched"]
    asset: str
    subject: str
    """The table that is named bare, the column, or the repair that was given up."""
    place: str = ""
    """A file, and perhaps a line."""
    detail: str = ""
    """What to write instead, or the reason."""


class Uncaught(Record):
    fault: dict[str, Any]
    reach: int
    why: str
    noticed: Noticed
    """`silent`, or `unknown`."""


class Figures(Record):
    """Counts of faults that did damage."""

    loud: int = 0
    caught_before: int = 0
    caught_after: int = 0
    silent_before: int = 0
    silent_after: int = 0
    unknown_before: int = 0
    """Those that nothing noticed, where something that could have was not run. They are neither silent nor noticed."""
    unknown_after: int = 0
    silent_reach_before: int = 0
    silent_reach_after: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def damaging(self) -> int:
        return self.loud + self.caught_before + self.silent_before + self.unknown_before

    @computed_field  # type: ignore[prop-decorator]
    @property
    def noticed_before(self) -> float | None:
        return ratio(self.loud + self.caught_before, self.damaging)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def noticed_after(self) -> float | None:
        return ratio(self.loud + self.caught_after, self.damaging)


class Findings(Record):
    experiments: int = 0
    """How many this rests on."""
    not_run: int = 0
    """The faults in scope that have no evidence, for want of time or because their experiment failed."""
    not_swept: tuple[NotSwept, ...] = ()
    """The sources that get no fault, as in a sweep."""
    copied: tuple[str, ...] = ()
    """How the shadow in which the tests were proven was less than a full copy."""
    rows: dict[RowKind, int] = Field(default_factory=dict)
    """How many of the experiments ran on each kind of rows."""
    local_catalog: bool = False
    figures: Figures = Figures()
    """Without the columns that are all null, where a few nulls were tried in the same column."""
    whole_nulls: Figures = Figures()
    """Those columns."""
    not_patched: str = ""
    """Why no patch can be made for the project at all."""
    figures_by_kind: dict[str, Figures] = Field(default_factory=dict)
    tests: tuple[ProposedTest, ...] = ()
    declarations: tuple[Declaration, ...] = ()
    advice: tuple[Advice, ...] = ()
    uncaught: tuple[Uncaught, ...] = ()
    missing_edges: tuple[MissingEdge, ...] = ()
    notes: tuple[str, ...] = ()

"""How well a prediction matched the outcomes, in one experiment and in many."""

from pydantic import computed_field

from datahub_twin.evidence.base import Record


def ratio(part: int, whole: int) -> float | None:
    """A ratio over nothing is None, never 1."""
    return round(part / whole, 4) if whole else None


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

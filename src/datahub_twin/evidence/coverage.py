"""How much of the estate's SQL a set of generated rows puts to work."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelWithoutRows:
    """A model that fails on the generated rows, or comes out empty."""

    asset: str
    reason: str
    hint: str
    """What a person could add to `twin.yml` that would help."""

    def __str__(self) -> str:
        return self.asset


@dataclass(frozen=True)
class NotShown:
    """A null in `column` of `asset` may reach `victim`, by the SQL, and no generated row shows that it does."""

    asset: str
    column: str
    victim: str
    reason: str
    hint: str

    def __str__(self) -> str:
        return f"{self.asset}.{self.column} -> {self.victim}"


@dataclass(frozen=True)
class Coverage:
    models: int
    with_rows: int
    dependencies: int
    """The pairs of a source column and a victim that the predictor thinks possible for a null."""
    shown: int
    without_rows: tuple[ModelWithoutRows, ...] = ()
    not_shown: tuple[NotShown, ...] = ()

    def __str__(self) -> str:
        return (
            f"Models with rows: {self.with_rows:,} of {self.models:,}. "
            f"Possible dependencies shown: {self.shown:,} of {self.dependencies:,}."
        )

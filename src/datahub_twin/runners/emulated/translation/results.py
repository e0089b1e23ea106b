"""The three ways in which translating a statement can end."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from datahub_twin.errors import TwinError
from datahub_twin.runners.protocol import StatementError

ColumnsOf = Callable[[tuple[str, ...]], Mapping[str, str] | Iterable[tuple[str, str]] | None]
"""From the parts of a name that the SQL gives, in the case in which the warehouse stores them, to that relation's
columns and their DuckDB types. None for a relation that is not known."""


@dataclass(frozen=True)
class Translation:
    sql: str
    """For DuckDB. Relations keep their names, with each part quoted."""
    stand_ins: tuple[str, ...] = ()
    """The functions whose values are made up. Each still depends on all of its arguments."""
    uncertain: tuple[str, ...] = ()
    """The places where it is not known what the warehouse does with such types, such as `UPPER(boolean)`."""


class Untranslatable(TwinError):
    """The warehouse may well run the statement, but Twin cannot."""

    def __init__(self, construct: str) -> None:
        super().__init__(f"Twin cannot emulate {construct}.")
        self.construct = construct


class Rejected(StatementError):
    """The warehouse would refuse the statement, though DuckDB might run it. It is a failure like any other."""


class MissingRelation(Rejected):
    def __init__(self, parts: tuple[str, ...]) -> None:
        super().__init__(f'relation "{".".join(parts)}" does not exist', "42P01")
        self.parts = parts

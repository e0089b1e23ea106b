"""The three methods of rebuilding, and the one place that chooses among them."""

from enum import StrEnum

from datahub_twin.errors import TwinError
from datahub_twin.runners.protocol import Compiling, Shadow, Transactional


class Method(StrEnum):
    """The values are those of `Experiment.rebuild`."""

    REPLAY = "replay"
    """The project's statements run in Twin's own transaction, under a pinned clock, and are rolled back."""
    COMPILED = "compiled"
    """The project only writes the SQL, and the shadow makes each relation of it."""
    PROGRAM = "dbt"
    """The project's own program connects to the shadow, as when a person runs it."""

    @property
    def commits(self) -> bool:
        """Whether an experiment's work is committed, and runs under the real clock."""
        return self is not Method.REPLAY

    @property
    def builds_one_by_one(self) -> bool:
        """If so, a rebuild can stop wherever a relation comes out as in the control.

        The program is slow to start, so it gets all the models that it can order by itself.
        """
        return self is not Method.PROGRAM


class CannotReplay(TwinError):
    """The project does something that only its own program can do. The cause says what."""


def methods_for(shadow: Shadow, *, replay: bool = True) -> list[Method]:
    """The methods that a shadow allows, the quickest first. Without `replay`, only the program will do."""
    if isinstance(shadow, Compiling):
        return [Method.REPLAY if isinstance(shadow, Transactional) else Method.COMPILED]
    if replay and isinstance(shadow, Transactional):
        return [Method.REPLAY, Method.PROGRAM]
    return [Method.PROGRAM]

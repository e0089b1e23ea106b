"""What the experiments ask of a project."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol, runtime_checkable

from datahub_twin.errors import TwinError
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.names import RelationName
from datahub_twin.project.methods import Method
from datahub_twin.project.model import Compiled, Contents, DataTest, Node, OtherCheck
from datahub_twin.project.rendering import ColumnChange
from datahub_twin.runners.protocol import Shadow, StatementError

CheckStatus = Literal["pass", "warn", "fail", "error"]
"""What a data test or a freshness check comes to. With `error`, it could not run."""


class OnlyInFull(TwinError):
    """A builder cannot run a model on what it holds. The cause says why."""


class ModelBuilder(Protocol):
    """Builds what it is handed, in one shadow. What to build, and what comes of it, is the caller's business."""

    @property
    def role(self) -> str | None:
        """The role that builds the models."""

    @property
    def notes(self) -> Sequence[str]:
        """What it had to leave out."""

    @property
    def left_out(self) -> Sequence[OtherCheck]:
        """The hooks that it could not run, and that could have noticed a fault."""

    def load(self, seeds: Sequence[Node]) -> Mapping[RelationName, str]:
        """Load seeds whose names are free, and return the error of each that fails."""

    def start(self, *, again: bool) -> None:
        """Do what precedes a run's first model. `again` says that it has built all of them before."""

    def build(self, models: Sequence[Node]) -> Mapping[RelationName, Compiled | StatementError]:
        """Build in full models of one kind, whose names are free. One whose input failed may be left out."""

    def increment(self, model: Node) -> StatementError | None:
        """Run a model that keeps state on what it holds, and return its error if it fails. May raise `OnlyInFull`."""

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        """By id."""

    def query_of(self, test: DataTest) -> str | None:
        """The SQL that a test runs on the shadow as it is; None if that cannot be told."""

    def statements(self, model: Node, compiled: Compiled) -> list[str]:
        """Show what building a model runs."""

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        """Take the control's SQL, by id, so that `Project.compiled` need not work it out."""

    def for_clone(self, shadow: Shadow) -> "ModelBuilder":
        """Return one like this for a clone of the shadow, to be used from another thread."""


Watch = Callable[[Sequence[str], RelationName | None], None]
"""Is shown statements of the project's, and the model that they build, if any. What it raises ends the work."""


@runtime_checkable
class Watched(Protocol):
    """A builder's capability to show all that it runs, but for look-ups in the warehouse's own catalog."""

    watch: Watch | None
    """Its clones have the same."""


@runtime_checkable
class Emulating(Protocol):
    """The capability of a builder whose warehouse is emulated, and so may be unable to run a sound model."""

    def try_models(self) -> tuple[Emulation, frozenset[RelationName]]:
        """Build everything without rows. Return what came of it, and the names at which a table now stands in."""


class Project(Protocol):
    @property
    def contents(self) -> Contents: ...

    @property
    def role(self) -> str | None:
        """The role that builds the models in the source."""

    def compiled(self) -> Mapping[str, Compiled]:
        """Each model's SQL, by its id. One that does not compile is left out."""

    def rendered(self, model: Node, changes: Sequence[tuple[RelationName, ColumnChange]]) -> str | None:
        """A compiled model's SQL if these columns changed; None if it then fails. May raise `CannotRender`."""

    def warm_up(self) -> None:
        """Start in the background what a builder will need."""

    def builder(self, method: Method, shadow: Shadow) -> ModelBuilder: ...


def status_of(test: DataTest, *, warns: bool, fails: bool) -> CheckStatus:
    """From whether a test's failures reach its limit for a warning, and its limit for an error."""
    if fails and not test.only_warns:
        return "fail"
    return "warn" if warns else "pass"

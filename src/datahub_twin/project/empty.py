"""The project of a warehouse that has only tables and views."""

from collections.abc import Mapping, Sequence

from datahub_twin.names import RelationName
from datahub_twin.project.methods import Method
from datahub_twin.project.model import Compiled, Contents, DataTest, Node
from datahub_twin.project.protocol import CheckStatus, ModelBuilder
from datahub_twin.project.rendering import CannotRender, ColumnChange
from datahub_twin.runners.protocol import Shadow


class EmptyProject:
    contents = Contents()
    role = None

    def compiled(self) -> Mapping[str, Compiled]:
        return {}

    def rendered(self, model: Node, changes: Sequence[tuple[RelationName, ColumnChange]]) -> str | None:
        raise CannotRender("there is no project")

    def warm_up(self) -> None:
        pass

    def builder(self, method: Method, shadow: Shadow) -> ModelBuilder:
        return _NoModels()


class _NoModels:
    """It is never handed a model, a seed or a test."""

    role = None
    notes = ()
    left_out = ()

    def load(self, seeds: Sequence[Node]) -> Mapping[RelationName, str]:
        return {}

    def start(self, *, again: bool) -> None:
        pass

    def build(self, models: Sequence[Node]) -> Mapping[RelationName, Compiled]:
        return {}

    def increment(self, model: Node) -> None:
        pass

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        return {}

    def query_of(self, test: DataTest) -> None:
        pass

    def statements(self, model: Node, compiled: Compiled) -> list[str]:
        return []

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        pass

    def for_clone(self, shadow: Shadow) -> ModelBuilder:
        return self

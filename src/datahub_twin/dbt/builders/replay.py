"""Building through Twin's own connection: dbt's statements are recorded, and played again while that is exact."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from datahub_twin.dbt.builders.program import ProgramBuilder
from datahub_twin.dbt.recordings import Recordings, Replayer
from datahub_twin.dbt.worker_client import DbtWorker
from datahub_twin.errors import DbtError
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled, DataTest, Node
from datahub_twin.project.protocol import CheckStatus, OnlyInFull, status_of
from datahub_twin.runners.adopting import adopt_profile
from datahub_twin.runners.protocol import Shadow, StatementError, Transactional

if TYPE_CHECKING:
    from datahub_twin.dbt.project import DbtProject


class ReplayBuilder:
    notes = ()
    left_out = ()

    def __init__(self, project: "DbtProject", shadow: Shadow, worker: DbtWorker, recordings: Recordings) -> None:
        adopt_profile(shadow, project.profile.output)
        self.role = shadow.dbt_role(project.profile.output)
        self._project, self._shadow, self._worker, self._recordings = project, shadow, worker, recordings
        self._transaction = cast(Transactional, shadow)
        self._replayer = Replayer(self._transaction, worker, self.role, recordings)

    def load(self, seeds: Sequence[Node]) -> Mapping[RelationName, str]:
        """dbt binds a seed's values to its statements, which a recording cannot hold."""
        return ProgramBuilder(self._project, self._shadow).load(seeds)

    def start(self, *, again: bool) -> None:
        settings = self._project.run_settings
        for model in self._project.contents.models:
            if model.id in settings.microbatches:
                raise CannotReplay(f"{model.relation} is built in microbatches")
            if model.is_volatile or not again:
                self._recordings.pop(_full_build(model), None)
        self._worker.call("new_invocation")
        try:
            self._replayer.perform("create_schemas")
            for hook in settings.start_hooks:
                self._replayer.perform("run_hook", hook)
        except StatementError as error:
            if error.needs_commit:
                raise CannotReplay("an on-run-start hook needs a transaction of its own") from None
            cause = f"dbt's on-run-start hooks fail in the shadow: {error}."
            raise DbtError(cause, "No role there is a superuser, and nothing can reach outside it.") from None

    def build(self, models: Sequence[Node]) -> Mapping[RelationName, Compiled | StatementError]:
        return {model.relation: self._build(model) for model in models}

    def increment(self, model: Node) -> StatementError | None:
        try:
            self._replayer.perform("build", model.id, False)
        except CannotReplay as reason:
            raise OnlyInFull(f"its ordinary run cannot be replayed: {reason}") from None
        except StatementError as error:
            if error.needs_commit:
                raise OnlyInFull("its ordinary run needs a transaction of its own") from None
            return error
        return None

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        return {test.id: self._run_test(test) for test in tests}

    def statements(self, model: Node, compiled: Compiled) -> list[str]:
        control = self._recordings[_full_build(model)][0]
        return [step.sql for step in control.steps]

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        self._project.remember(compiled)

    def for_clone(self, shadow: Shadow) -> "ReplayBuilder":
        return ReplayBuilder(self._project, shadow, self._project.new_worker(), self._recordings)

    def _build(self, model: Node) -> Compiled | StatementError:
        try:
            compiled: Compiled = self._replayer.perform(*_full_build(model))
        except StatementError as error:
            if error.needs_commit:
                raise CannotReplay(f"{model.relation} runs a statement that needs a transaction of its own") from None
            return error
        return compiled

    def _run_test(self, test: DataTest) -> CheckStatus:
        try:
            with self._transaction.savepoint() as savepoint:
                savepoint.undo()
                query = self._replayer.perform("test_query", test.id)
                _, warns, fails = self._transaction.execute(query, self.role).rows[0]
        except StatementError:
            return "error"
        return status_of(test, warns=warns, fails=fails)


def _full_build(model: Node) -> tuple[str, str, bool]:
    return "build", model.id, True

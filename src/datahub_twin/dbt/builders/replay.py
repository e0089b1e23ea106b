"""Building through Twin's own connection: dbt's statements are recorded, and played again while that is exact."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from datahub_twin.dbt.builders.program import ProgramBuilder
from datahub_twin.dbt.recordings import Replayer
from datahub_twin.dbt.worker_client import DbtWorker
from datahub_twin.errors import DbtError
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled, DataTest, Node
from datahub_twin.project.protocol import CheckStatus, OnlyInFull, Watch, status_of
from datahub_twin.runners.adopting import adopt_profile
from datahub_twin.runners.protocol import Shadow, StatementError, Transactional

if TYPE_CHECKING:
    from datahub_twin.dbt.project import DbtProject


class ReplayBuilder:
    notes = ()
    left_out = ()

    def __init__(self, project: "DbtProject", shadow: Shadow, *, is_clone: bool = False) -> None:
        adopt_profile(shadow, project.profile.output)
        self.role = shadow.dbt_role(project.profile.output)
        self.watch: Watch | None = None
        self._project, self._shadow, self._is_clone = project, shadow, is_clone
        self._transaction = cast(Transactional, shadow)
        self._replayer = Replayer(self._transaction, self._started_worker, self.role, project.recordings)
        self._worker: DbtWorker | None = None

    def load(self, seeds: Sequence[Node]) -> Mapping[RelationName, str]:
        """The dbt program loads those that cannot be replayed, and has the last word on those that fail."""
        rest = [seed for seed in seeds if not self._load(seed)]
        self._shadow.commit()
        return ProgramBuilder(self._project, self._shadow).load(rest) if rest else {}

    def start(self, *, again: bool) -> None:
        settings = self._project.run_settings
        self._replayer.all_in_lower_case = self._all_in_lower_case
        for model in self._project.contents.models:
            if model.id in settings.microbatches:
                raise CannotReplay(f"{model.relation} is built in microbatches")
            if model.is_volatile:
                self._replayer.forget(*_full_build(model))
        if not again:
            self._project.recordings.begin_run()
        if self._worker:
            self._worker.call("new_invocation")
        try:
            self._replayer.perform("create_schemas")
            for hook in settings.start_hooks:
                self._perform(None, "run_hook", hook)
        except StatementError as error:
            if error.needs_commit:
                raise CannotReplay("an on-run-start hook needs a transaction of its own") from None
            cause = f"dbt's on-run-start hooks fail in the shadow: {error}."
            raise DbtError(cause, "No role there is a superuser, and nothing can reach outside it.") from None

    def build(self, models: Sequence[Node]) -> Mapping[RelationName, Compiled | StatementError]:
        return {model.relation: self._build(model) for model in models}

    def increment(self, model: Node) -> StatementError | None:
        try:
            self._perform(model, "build", model.id, False)
        except CannotReplay as reason:
            raise OnlyInFull(f"its ordinary run cannot be replayed: {reason}") from None
        except StatementError as error:
            if error.needs_commit:
                raise OnlyInFull("its ordinary run needs a transaction of its own") from None
            return error
        return None

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        return {test.id: self._run_test(test) for test in tests}

    def query_of(self, test: DataTest) -> str | None:
        try:
            return str(self._replayer.perform("test_query", test.id))
        except (StatementError, CannotReplay):
            return None

    def statements(self, model: Node, compiled: Compiled) -> list[str]:
        return [step.sql for step in self._replayer.of_the_control(*_full_build(model)).steps]

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        self._project.recordings.keep_as_control()
        self._project.remember(compiled)

    def for_clone(self, shadow: Shadow) -> "ReplayBuilder":
        clone = ReplayBuilder(self._project, shadow, is_clone=True)
        clone.watch, clone._replayer.all_in_lower_case = self.watch, self._replayer.all_in_lower_case
        return clone

    def _started_worker(self) -> DbtWorker:
        if self._worker is None:
            self._worker = self._project.new_worker() if self._is_clone else self._project.worker
        return self._worker

    @cached_property
    def _all_in_lower_case(self) -> bool:
        relations = self._shadow.relations()
        partitions = (partition.name for relation in relations.values() for partition in relation.partitions)
        names = (*relations, *partitions, *(node.relation for node in self._project.contents.nodes))
        return all(name.table == name.table.lower() for name in names)

    def _perform(self, model: Node | None, *request: str | bool) -> Any:
        try:
            return self._replayer.perform(*request)
        finally:
            if self.watch:
                self.watch(self._replayer.sent, model.relation if model else None)

    def _load(self, seed: Node) -> bool:
        with suppress(StatementError), self._transaction.savepoint() as savepoint:
            if self._replayer.perform("load", seed.id):
                return True
            savepoint.undo()
        return False

    def _build(self, model: Node) -> Compiled | StatementError:
        try:
            compiled: Compiled = self._perform(model, *_full_build(model))
        except StatementError as error:
            if error.needs_commit:
                raise CannotReplay(f"{model.relation} runs a statement that needs a transaction of its own") from None
            return error
        return compiled

    def _run_test(self, test: DataTest) -> CheckStatus:
        try:
            with self._transaction.savepoint() as savepoint:
                savepoint.undo()
                query = self._perform(None, "test_query", test.id)
                if self.watch:
                    self.watch([query], None)
                _, warns, fails = self._transaction.execute(query, self.role).rows[0]
        except StatementError:
            return "error"
        return status_of(test, warns=warns, fails=fails)


def _full_build(model: Node) -> tuple[str, str, bool]:
    return "build", model.id, True

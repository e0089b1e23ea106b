"""Building in an emulated shadow: dbt writes the SQL, and is asked again only when an answer that it had differs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from datahub_twin.dbt.builders.compiled import CompiledBuilder
from datahub_twin.dbt.builders.hooks import LeftOutHooks
from datahub_twin.dbt.emulated.contracts import Contract
from datahub_twin.dbt.emulated.first_build import FirstBuild
from datahub_twin.dbt.emulated.increments import in_one_batch, require_runnable
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.dbt.recordings import Replayer
from datahub_twin.dbt.worker_client import Recipe, Seed
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled, DataTest, Node, NodeKind
from datahub_twin.project.protocol import CheckStatus, OnlyInFull, status_of
from datahub_twin.runners.emulated.shadow import EmulatedShadow
from datahub_twin.runners.emulation import Lack, Undecided
from datahub_twin.runners.protocol import Answer, Refused, RelationKind, Shadow, StatementError

if TYPE_CHECKING:
    from datahub_twin.dbt.emulated.project import EmulatedProject


class EmulatedBuilder(CompiledBuilder):
    """A `ModelBuilder` that is `Emulating`."""

    def __init__(self, project: "EmulatedProject", shadow: EmulatedShadow, hooks: LeftOutHooks | None = None) -> None:
        super().__init__(project, shadow, project.worker, hooks)
        self._emulated_project, self._emulated = project, shadow
        self._replayer = Replayer(shadow, lambda: project.worker, None, project.recordings)
        self._is_first_build = False
        self.written: dict[str, Compiled] = {}
        """The SQL that dbt wrote for each model in `try_models`, by its id, whether or not it could be built."""

    def try_models(self) -> tuple[Emulation, frozenset[RelationName]]:
        first = FirstBuild(self._emulated_project, self, self._emulated)
        self._is_first_build = True
        emulation = first.run()
        self._is_first_build = False
        self.written = first.written
        return emulation, frozenset(self._emulated.shared.stood_in)

    def start(self, *, again: bool) -> None:
        for model in self._project.contents.models:
            if model.is_volatile:
                self._replayer.forget("recipe", model.id, True)
        for name, definition in self._emulated_project.definitions.relations.items():
            # Another version of the project may list sources or columns that the configured one does not.
            self._emulated.sql.complete(name, definition.columns)
        super().start(again=again)

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        super().remember({**self.written, **compiled})

    def for_clone(self, shadow: Shadow) -> "EmulatedBuilder":
        clone = EmulatedBuilder(self._emulated_project, cast(EmulatedShadow, shadow), self._hooks)
        clone.watch = self.watch
        return clone

    def recipe(self, model: Node, *, full_refresh: bool = True) -> Recipe:
        recipe = super().recipe(model, full_refresh=full_refresh)
        sql = in_one_batch(recipe.query, self._node(model), self._emulated_project.manifest)
        if sql == recipe.query:
            return recipe
        return replace(recipe, query=sql, compiled=recipe.compiled.model_copy(update={"sql": sql}))

    def increment(self, model: Node) -> StatementError | None:
        with self._emulated.savepoint() as savepoint:
            try:
                recipe = self.recipe(model, full_refresh=False)
                require_runnable(self._node(model), model.relation, recipe, self._emulated)
                error = super().increment(model)
            except StatementError as failure:
                error = failure
            if isinstance(error, Undecided):
                raise OnlyInFull(f"in its ordinary run, {error}")
            if error:
                savepoint.undo()
        return error

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        """One that cannot be emulated is left out, since its error would not be the warehouse's."""
        statuses: dict[str, CheckStatus] = {}
        for test in tests:
            try:
                query = self._call("test_query", test.id)
                self._show([query], None)
                _, warns, fails = self._emulated.ask(query).rows[0]
                statuses[test.id] = status_of(test, warns=warns, fails=fails)
            except Undecided:
                continue
            except StatementError:
                statuses[test.id] = "error"
        return statuses

    def _load(self, node: Node) -> None:
        seed: Seed = self._call("seed", node.id)
        stored = self._emulated_project.columns.stored
        self._emulated.sql.create_table(node.relation, tuple((stored(c, quoted=False), t) for c, t in seed.columns))
        nodes = self._project.contents.nodes
        is_sample = any(each.kind is NodeKind.SOURCE and each.relation == node.relation for each in nodes)
        if not is_sample and (lost := self._emulated.sql.insert_texts(node.relation, seed.rows)):
            why = f"DuckDB cannot read some values of {listed(lost)}, so they are null"
            self._emulated.shared.gaps.append(Lack(f"The seed {node.relation}", why))

    def _finish(self, model: Node, recipe: Recipe, query: str, kind: RelationKind) -> None:
        super()._finish(model, recipe, query, kind)
        if model.enforced.contract:
            shared, guessed = self._emulated.shared, self._emulated_project.definitions.guessed
            has_guesses = bool(guessed or shared.stood_in or any(list(shared.stand_ins.values())))
            contract = Contract(self._node(model), model.relation, self._emulated, has_guesses=has_guesses)
            # A total over empty tables is null, which says nothing about the model.
            contract.enforce(on_rows=not self._is_first_build)

    def _node(self, model: Node) -> ManifestNode:
        return self._emulated_project.manifest.nodes[model.id]

    def _call(self, *request: Any, run: Callable[[str], Answer] | None = None) -> Any:
        try:
            if run:
                return self._hook_text(request, run)
            if request[0] in ("seed", "new_invocation"):
                return self._worker.call(*request)
            try:
                return self._replayer.perform(*request)
            finally:
                self._show(self._replayer.sent, None)
        except CannotReplay as reason:
            if run:
                raise Refused(reason.cause) from None
            raise Undecided(f"Twin cannot emulate it, since {reason.cause}") from None

    def _hook_text(self, request: tuple[object, ...], run: Callable[[str], Answer]) -> str:
        known, asked = self._emulated_project.hook_texts, []

        def execute(sql: str, is_lookup: bool) -> Answer:
            asked.append(sql)
            return run(sql)

        text: str = known.get(request) or self._worker.call("hook", *request[1:], execute=execute)
        if not asked:
            known[request] = text
        return text

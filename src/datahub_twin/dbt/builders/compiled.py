"""Building in a shadow that dbt must not connect to: dbt writes the SQL, and the shadow runs it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from sqlglot import exp

from datahub_twin.dbt.builders.hooks import LeftOutHooks
from datahub_twin.dbt.worker_client import DbtWorker, Recipe, Seed
from datahub_twin.errors import DbtError
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.project.model import Compiled, DataTest, Node, OtherCheck
from datahub_twin.project.protocol import CheckStatus, OnlyInFull, Watch, status_of
from datahub_twin.runners.beside.statements import one_query
from datahub_twin.runners.protocol import Answer, Compiling, Refused, RelationKind, Shadow, StatementError

if TYPE_CHECKING:
    from datahub_twin.dbt.project import DbtProject


class CompiledBuilder:
    """A hook that the shadow refuses is left out, and noted."""

    def __init__(
        self, project: "DbtProject", shadow: Shadow, worker: DbtWorker, hooks: LeftOutHooks | None = None
    ) -> None:
        self._project, self._shadow, self._worker, self._dialect = project, shadow, worker, project.dialect
        self._compiling = cast(Compiling, shadow)
        self._compiling.adopt(project.profile.output)
        self.role = shadow.dbt_role(project.profile.output)
        self.watch: Watch | None = None
        self._hooks = hooks or LeftOutHooks()

    @property
    def notes(self) -> Sequence[str]:
        return self._hooks.notes

    @property
    def left_out(self) -> Sequence[OtherCheck]:
        return self._hooks.checks

    def load(self, seeds: Sequence[Node]) -> Mapping[RelationName, str]:
        errors = {}
        for seed in seeds:
            try:
                self._load(seed)
            except StatementError as error:
                errors[seed.relation] = str(error)
        return errors

    def start(self, *, again: bool) -> None:
        try:
            self._call("new_invocation")
            for hook in self._project.run_settings.start_hooks:
                self._hook(hook, "on-run-start", 0, None)
        except StatementError as error:
            raise DbtError(f"dbt's on-run-start hooks fail in the shadow: {error}.") from None

    def build(self, models: Sequence[Node]) -> Mapping[RelationName, Compiled | StatementError]:
        return {model.relation: self._build(model) for model in models}

    def increment(self, model: Node) -> StatementError | None:
        try:
            recipe = self.recipe(model, full_refresh=False)
        except StatementError as error:
            return error
        if recipe.replaces_by is None:
            raise OnlyInFull("its ordinary run merges rows in a way that only dbt can")
        try:
            self._finish(model, recipe, self._merged(model, recipe.query, recipe.replaces_by), RelationKind.TABLE)
        except StatementError as error:
            if recipe.follows_columns:
                raise OnlyInFull("its ordinary run may change its columns, which only dbt can") from None
            return error
        return None

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        return {test.id: self._run_test(test) for test in tests}

    def query_of(self, test: DataTest) -> str | None:
        try:
            return str(self._call("test_query", test.id))
        except StatementError:
            return None

    def statements(self, model: Node, compiled: Compiled) -> list[str]:
        return [compiled.sql]

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        self._project.remember(compiled)

    def for_clone(self, shadow: Shadow) -> "CompiledBuilder":
        clone = CompiledBuilder(self._project, shadow, self._project.new_worker(), self._hooks)
        clone.watch = self.watch
        return clone

    def recipe(self, model: Node, *, full_refresh: bool = True) -> Recipe:
        recipe: Recipe = self._call("recipe", model.id, full_refresh)
        return recipe

    def make_empty(self, name: RelationName, query: str) -> None:
        """Make a table with a query's columns and none of its rows."""
        empty = f"select * from ({one_query(query, self._dialect).text}) as twin_empty limit 0"
        self._compiling.materialise(name, empty, RelationKind.TABLE)

    def _build(self, model: Node) -> Compiled | StatementError:
        if setting := self._project.too_costly(model):
            return Refused(f"the model sets `{setting}`, so it may be costly to rebuild; dbt.rebuild_costly allows it")
        try:
            recipe = self.recipe(model)
            for index in range(recipe.pre_hooks):
                self._hook(model.id, "pre_hook", index, model)
            kind = RelationKind.VIEW if model.materialization == "view" else RelationKind.TABLE
            self._finish(model, recipe, recipe.query, kind)
        except StatementError as error:
            return error
        return recipe.compiled

    def _merged(self, model: Node, query: str, replaces_by: Sequence[str]) -> str:
        """A query of the model's rows after an incremental run: the old ones that stay, and the new ones."""
        names = [exp.column(c.name, quoted=True) for c in self._shadow.relation(model.relation).columns]
        columns = ", ".join(name.sql(self._dialect) for name in names)
        new = f"({one_query(query, self._dialect).text}) as twin_new"
        old = f"select {columns} from {self._shadow.name_of(model.relation)} as twin_old"
        if replaces_by:
            keys = ", ".join(f"{key} as twin_key_{i}" for i, key in enumerate(replaces_by))
            equal = " and ".join(f"twin_key_{i} = {key}" for i, key in enumerate(replaces_by))
            old += f" where not exists (select 1 from (select {keys} from {new}) as twin_keys where {equal})"
        return f"{old} union all select {columns} from {new}"

    def _load(self, node: Node) -> None:
        seed: Seed = self._call("seed", node.id)
        names = [f"c{index}" for index in range(len(seed.columns))]
        rows = exp.values(list(seed.rows) or [(None,) * len(names)], "seed", names).sql(self._dialect)
        columns = ", ".join(f"cast(c{i} as {kind}) as {name}" for i, (name, kind) in enumerate(seed.columns))
        query = f"select {columns} from {rows}"
        if seed.rows:
            self._compiling.materialise(node.relation, query, RelationKind.TABLE)
        else:
            self.make_empty(node.relation, query)

    def _run_test(self, test: DataTest) -> CheckStatus:
        try:
            query = self._call("test_query", test.id)
            self._show([query], None)
            _, warns, fails = self._compiling.ask(query).rows[0]
        except StatementError:
            return "error"
        return status_of(test, warns=warns, fails=fails)

    def _finish(self, model: Node, recipe: Recipe, query: str, kind: RelationKind) -> None:
        self._show([query], model)
        self._compiling.materialise(model.relation, query, kind)
        for index in range(recipe.post_hooks):
            self._hook(model.id, "post_hook", index, model)

    def _hook(self, node_id: str, when: str, index: int, model: Node | None) -> None:
        def run(sql: str) -> Answer:
            return self._compiling.run_hook(sql, model.relation if model else None)

        sql = None
        try:
            sql = self._call("hook", node_id, when, index, run=run)
            self._show([sql], model)
            run(sql)
        except Refused as refusal:
            kind = when.replace("_", "-")
            name = f"{kind} {index + 1} of {model.relation}" if model else node_id.rpartition(".")[2]
            whose = f"A {kind} of {model.relation}" if model else "An on-run-start hook"
            self._hooks.add(name, whose, refusal.reason, sql, self._known)

    @cached_property
    def _known(self) -> frozenset[RelationName]:
        """Every relation that a hook could name."""
        return frozenset((*self._shadow.relations(), *(node.relation for node in self._project.contents.nodes)))

    def _call(self, *request: Any, run: Callable[[str], Answer] | None = None) -> Any:
        send, sent = run or self._compiling.ask, []

        def execute(sql: str, is_lookup: bool) -> Answer:
            if not is_lookup:
                sent.append(sql)
            return send(sql)

        try:
            return self._worker.call("beside", *request, execute=execute, listing=self._listing)
        except CannotReplay as reason:
            raise Refused(str(reason)) from None
        finally:
            self._show(sent, None)

    def _show(self, statements: Sequence[str], model: Node | None) -> None:
        if self.watch:
            self.watch(statements, model.relation if model else None)

    def _listing(self, database: str | None, schema: str) -> dict[str, bool]:
        return {
            name.table: found.kind is RelationKind.VIEW
            for name, found in self._shadow.relations().items()
            if (name.database, name.schema) == (database, schema)
        }

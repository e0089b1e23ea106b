"""The worker process: dbt itself, parsed once, with every statement sent to Twin instead of to a database.

dbt sees only what is committed when it has a connection of its own. Here it shares Twin's, so it sees a fault that
will be rolled back.
"""

import copy
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.factory import get_adapter, get_adapter_package_names
from dbt.cli.main import dbtRunner
from dbt.clients.jinja import MacroGenerator
from dbt.context.providers import generate_runtime_model_context
from dbt.flags import get_flags
from dbt.graph.cli import parse_difference
from dbt.graph.selector import NodeSelector
from dbt.selected_resources import set_selected_resources
from dbt.task.run import ModelRunner, RunTask
from dbt.task.seed import SeedRunner
from dbt_common.events.contextvars import task_contextvars
from dbt_common.exceptions import DbtRuntimeError
from dbt_common.invocation import reset_invocation_id

from datahub_twin.dbt.changed_queries import Changes
from datahub_twin.dbt.dependence import Dependence
from datahub_twin.dbt.emulated.adapter import answer_from_shadow, cut_off
from datahub_twin.dbt.lookups import Lookups
from datahub_twin.dbt.quick_start import start_quickly
from datahub_twin.dbt.recipes import Recipes
from datahub_twin.dbt.relay import NotRelayed, Relay
from datahub_twin.dbt.shortcuts import take_shortcuts
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.dbt.unit_tests import unit_test_query
from datahub_twin.dbt.worker_client import Recipe, Seed
from datahub_twin.project.model import Compiled
from datahub_twin.runners.python_jobs import PythonJob


class _Service:
    """Each public method is a request that Twin can make."""

    def __init__(self, task: Any, relay: Relay, spelling: Spelling, dependence: Dependence) -> None:
        self._task, self._relay, self._dependence = task, relay, dependence
        self._config, self._manifest = task.config, task.manifest
        self._adapter = get_adapter(self._config)
        self._pristine = dict(self._manifest.nodes)
        self._ephemerals = [name for name, node in self._pristine.items() if node.is_ephemeral_model]
        type(self._adapter.connections).open = relay.open
        # The comment names the invocation, so it would differ between equal statements.
        self._adapter.connections.query_header = None
        if spelling.facts.emulates:
            answer_from_shadow(self._adapter, relay, spelling)
        self._lookups = Lookups(self._adapter, self._asks_the_warehouse)
        self._recipes = Recipes(self._config, self._manifest, self._adapter, spelling, self._listing)
        relay.before_sending = self._before_sending
        relay.watch(type(self._adapter), "get_columns_in_relation", True)
        relay.watch(type(self._adapter), "list_relations_without_caching", False)
        if spelling.facts.runs_python_models:
            self._adapter.submit_python_job = self._submit_python_job
        set_selected_resources(set(self._pristine))
        take_shortcuts(self._adapter, lambda: relay.looking_up)
        dependence.parsed(self._manifest, set(get_adapter_package_names(self._adapter.type())))

    def document(self) -> Any:
        """What `dbt parse` would write to manifest.json."""
        self._manifest.nodes.update(self._pristine)
        document = self._manifest.writable_manifest().to_dict(omit_none=False, context={"artifact": True})
        document["metadata"]["quoting"] = {**(document["metadata"].get("quoting") or {}), **self._config.quoting}
        return document

    def variables(self) -> list[dict[str, Any]]:
        """The values of `var()`: those of `--vars`, and then each package's own."""
        return [self._config.cli_vars, *(project.vars.to_dict() for project in self._config.dependencies.values())]

    def environment_names(self) -> list[str]:
        """The environment variables that parsing read."""
        return sorted(self._dependence.environment_names)

    def selected(self, selector: str) -> set[str]:
        """The ids that `dbt ls --select` would list."""
        self._manifest.nodes.update(self._pristine)
        graph = self._task.compiler.compile(self._manifest, write=False)
        # `path:` looks for files below this.
        with task_contextvars(project_root=self._config.project_root):
            return set(NodeSelector(graph, self._manifest).get_selected(parse_difference([selector], None)))

    def new_invocation(self) -> None:
        reset_invocation_id()

    def create_schemas(self) -> None:
        relations = [
            self._adapter.Relation.create_from(self._config, node).without_identifier()
            for node in self._pristine.values()
            if str(node.resource_type) in ("model", "snapshot") and not node.is_ephemeral
            if node.original_file_path  # Another project's model has none.
        ]
        for schema in {str(relation): relation for relation in relations}.values():
            self._adapter.create_schema(schema)

    def run_hook(self, node_id: str) -> None:
        if (sql := self._task.get_hook_sql(self._adapter, self._fresh(node_id, "run", True), 1, 1, {})).strip():
            self._adapter.execute(sql)

    def compile(self, node_id: str) -> Compiled:
        return self._compile(self._fresh(node_id, "run", True))

    def compile_increment(self, node_id: str) -> Compiled:
        """Compile a model for an incremental run, whether or not the warehouse has its table."""
        return self._compile(self._fresh(node_id, "run", False), {"is_incremental": lambda: True})

    def compile_with(self, node_id: str, changes: Changes) -> Compiled:
        """Compile a model while the adapter lists columns as if they had changed."""
        self._relay.changes = changes
        try:
            return self.compile(node_id)
        finally:
            self._relay.changes = ()

    def build(self, node_id: str, full_refresh: bool) -> Compiled:
        node = self._fresh(node_id, "snapshot" if node_id.startswith("snapshot.") else "run", full_refresh)
        compiled = self._compile(node)
        ModelRunner(self._config, self._adapter, node, 1, 1).execute(node, self._manifest)
        return compiled

    def build_function(self, node_id: str) -> None:
        from dbt.task.function import FunctionRunner  # New in dbt 1.11.

        node = copy.copy(self._manifest.functions[node_id])
        self._compile(node)
        self._adapter.create_schema(self._adapter.Relation.create_from(self._config, node).without_identifier())
        FunctionRunner(self._config, self._adapter, node, 1, 1).execute(node, self._manifest)

    def load(self, node_id: str) -> str | None:
        """Load a seed as `dbt seed` does, and return its id; or None if only the dbt program can."""
        _set_command("seed", True)
        node = copy.copy(self._pristine[node_id])
        self._relay.writes_values_out = True
        try:
            self._adapter.create_schema(self._adapter.Relation.create_from(self._config, node).without_identifier())
            SeedRunner(self._config, self._adapter, node, 1, 1).execute(node, self._manifest)
        except NotRelayed:
            return None
        finally:
            self._relay.writes_values_out = False
        return node_id

    def test_query(self, node_id: str) -> str:
        """The query whose one row says how many failures there are, whether to warn, and whether to fail."""
        if node_id in self._manifest.unit_tests:
            return unit_test_query(node_id, self._config, self._manifest, self._task.compiler)
        node = self._fresh(node_id, "test", False)
        sql = self._compile(node).sql
        macro = self._manifest.find_macro_by_name("get_test_sql", self._config.project_name, None)
        render = MacroGenerator(macro, generate_runtime_model_context(node, self._config, self._manifest))
        return str(render(sql, node.config.fail_calc, node.config.warn_if, node.config.error_if, node.config.limit))

    def recipe(self, node_id: str, full_refresh: bool) -> Recipe:
        node = self._fresh(node_id, "snapshot" if node_id.startswith("snapshot.") else "run", full_refresh)
        return self._recipes.recipe(node, self._compile(node))

    def hook(self, node_id: str, when: str, index: int) -> str:
        """The SQL of a model's `pre_hook` or `post_hook`, or of an `on-run-start` node."""
        node = self._fresh(node_id, "run", True)
        if when == "on-run-start":
            return str(self._task.get_hook_sql(self._adapter, node, 1, 1, {}))
        return self._recipes.rendered(node, getattr(node.config, when)[index].sql)

    def seed(self, node_id: str) -> Seed:
        return self._recipes.seed(self._pristine[node_id])

    def beside(self, request: str, *arguments: Any) -> Any:
        """Serve a request for a shadow whose relations only Twin can list."""
        with self._recipes.listed_by_twin():
            return getattr(self, request)(*arguments)

    def recorded(self, all_in_lower_case: bool, request: str, *arguments: Any) -> tuple[Any, bool]:
        """Serve a request, and say too whether its statements hold for this run only."""
        self._lookups.all_in_lower_case = all_in_lower_case
        try:
            return getattr(self, request)(*arguments), self._dependence.on_this_run
        finally:
            self._lookups.all_in_lower_case = False

    def answer(self, request: str, arguments: tuple[Any, ...]) -> Any:
        self._lookups.forget()
        self._dependence.forget()
        self._relay.inspected, self._relay.queries = [], []
        with self._adapter.connection_named("twin"):
            return getattr(self, request)(*arguments)

    def _asks_the_warehouse(self) -> None:
        self._dependence.on_the_warehouse = True

    def _before_sending(self, sql: str) -> str:
        self._asks_the_warehouse()
        if self._config.project_root in sql:
            if self._relay.writes_values_out:
                raise NotRelayed("the warehouse is to read the seed's file")
            # The project's copy is a temporary one.
            self._dependence.on_this_run = True
        return self._lookups.narrowed(sql)

    def _listing(self, database: str | None, schema: str) -> dict[str, bool]:
        self._asks_the_warehouse()
        listed, wanted = self._relay.listing(database, schema), self._lookups.wanted
        return {name: is_view for name, is_view in listed.items() if wanted is None or name.lower() in wanted}

    def _submit_python_job(self, _model: Any, code: str) -> AdapterResponse:
        # The job names the project's copy, though perhaps not as plain text.
        self._dependence.on_this_run = True
        module_paths = tuple(self._config.credentials.module_paths or ())
        self._relay.execute(PythonJob(code, self._config.project_root, module_paths).statement)
        return AdapterResponse(_message="OK")

    def _fresh(self, node_id: str, command: str, full_refresh: bool) -> Any:
        """Compiling changes a node, and the ephemeral models that it takes in, so each request gets copies."""
        _set_command(command, full_refresh)
        for name in (*self._ephemerals, node_id):
            node = self._manifest.nodes[name] = copy.copy(self._pristine[name])
            node.extra_ctes = []
        return node

    def _compile(self, node: Any, context: dict[str, Any] | None = None) -> Compiled:
        self._task.compiler.compile_node(node, self._manifest, context or {}, write=False)
        return Compiled(
            sql=node.compiled_code,
            inspects=tuple(sorted(set(self._relay.inspected))),
            queries=tuple(self._relay.queries),
            is_self_contained=str(node.resource_type) != "test" and self._dependence.is_self_contained(node),
        )


def _set_command(command: str, full_refresh: bool) -> None:
    for name, value in (("WHICH", command), ("FULL_REFRESH", full_refresh), ("full_refresh", full_refresh)):
        object.__setattr__(get_flags(), name, value)


def _serve(channel: Connection, spelling: Spelling, dependence: Dependence) -> Callable[[Any], None]:
    def run(task: Any) -> None:
        service = _Service(task, Relay(channel, spelling), spelling, dependence)
        channel.send(("done", None))
        with suppress(EOFError, OSError):
            while True:
                request, *arguments = channel.recv()
                try:
                    channel.send(("done", service.answer(request, tuple(arguments))))
                except NotRelayed as error:
                    channel.send(("unsupported", str(error)))
                except DbtRuntimeError as error:
                    channel.send(("failed", str(error)))
                except Exception as error:  # dbt, too, reports any exception as the model's error
                    channel.send(("failed", f"{type(error).__name__}: {error}"))
        sys.exit(0)

    return run


def main() -> None:
    channel = Connection(int(sys.argv[1]))
    start_quickly()
    spelling = channel.recv()
    if spelling.facts.emulates:
        cut_off(spelling.facts.emulates)
    # dbt sets itself up as for `dbt run`, and then finds Twin's loop in place of its own.
    RunTask.run = _serve(channel, spelling, Dependence())  # type: ignore[method-assign]
    reasons = []

    def note_reason(event: Any) -> None:
        """Of a semantic layer that is not valid, the exception says only that."""
        if event.info.name == "SemanticValidationFailure" and event.info.level == "error":
            reasons.append(event.info.msg)

    result = dbtRunner(callbacks=[note_reason]).invoke(["run", *sys.argv[2:]])
    with suppress(OSError):
        channel.send(("failed", "\n".join([str(result.exception), *reasons])))


if __name__ == "__main__":
    main()

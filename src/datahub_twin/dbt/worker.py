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
from dbt.adapters.factory import get_adapter
from dbt.cli.main import dbtRunner
from dbt.clients.jinja import MacroGenerator
from dbt.context.providers import generate_runtime_model_context
from dbt.flags import get_flags
from dbt.selected_resources import set_selected_resources
from dbt.task.run import ModelRunner, RunTask
from dbt_common.exceptions import DbtRuntimeError
from dbt_common.invocation import reset_invocation_id

from datahub_twin.dbt.changed_queries import Changes
from datahub_twin.dbt.quick_start import start_quickly
from datahub_twin.dbt.recipes import Recipes
from datahub_twin.dbt.relay import NotRelayed, Relay
from datahub_twin.dbt.shortcuts import take_shortcuts
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.dbt.worker_client import Recipe, Seed
from datahub_twin.project.model import Compiled
from datahub_twin.runners.python_jobs import PythonJob


class _Service:
    """Each public method is a request that Twin can make."""

    def __init__(self, task: Any, relay: Relay, spelling: Spelling) -> None:
        self._task, self._relay = task, relay
        self._config, self._manifest = task.config, task.manifest
        self._adapter = get_adapter(self._config)
        self._pristine = dict(self._manifest.nodes)
        self._ephemerals = [name for name, node in self._pristine.items() if node.is_ephemeral_model]
        type(self._adapter.connections).open = relay.open
        # The comment names the invocation, so it would differ between equal statements.
        self._adapter.connections.query_header = None
        self._recipes = Recipes(self._config, self._manifest, self._adapter, spelling, relay.listing)
        relay.watch(type(self._adapter), "get_columns_in_relation", True)
        relay.watch(type(self._adapter), "list_relations_without_caching", False)
        if spelling.facts.runs_python_models:
            self._adapter.submit_python_job = self._submit_python_job
        set_selected_resources(set(self._pristine))
        take_shortcuts(self._adapter, lambda: relay.looking_up)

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
        return list(self._manifest.env_vars)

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

    def test_query(self, node_id: str) -> str:
        """The query whose one row says how many failures there are, whether to warn, and whether to fail."""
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

    def answer(self, request: str, arguments: tuple[Any, ...]) -> Any:
        self._adapter.cache.clear()
        self._relay.inspected, self._relay.queries = [], []
        with self._adapter.connection_named("twin"):
            return getattr(self, request)(*arguments)

    def _submit_python_job(self, _model: Any, code: str) -> AdapterResponse:
        module_paths = tuple(self._config.credentials.module_paths or ())
        self._relay.execute(PythonJob(code, self._config.project_root, module_paths).statement)
        return AdapterResponse(_message="OK")

    def _fresh(self, node_id: str, command: str, full_refresh: bool) -> Any:
        """Compiling changes a node, and the ephemeral models that it takes in, so each request gets copies."""
        for name, value in (("WHICH", command), ("FULL_REFRESH", full_refresh), ("full_refresh", full_refresh)):
            object.__setattr__(get_flags(), name, value)
        for name in (*self._ephemerals, node_id):
            node = self._manifest.nodes[name] = copy.copy(self._pristine[name])
            node.extra_ctes = []
        return node

    def _compile(self, node: Any) -> Compiled:
        self._task.compiler.compile_node(node, self._manifest, {}, write=False)
        inspects = tuple(sorted(set(self._relay.inspected)))
        return Compiled(sql=node.compiled_code, inspects=inspects, queries=tuple(self._relay.queries))


def _serve(channel: Connection, spelling: Spelling) -> Callable[[Any], None]:
    def run(task: Any) -> None:
        service = _Service(task, Relay(channel, spelling), spelling)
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
    # dbt sets itself up as for `dbt run`, and then finds Twin's loop in place of its own.
    RunTask.run = _serve(channel, channel.recv())  # type: ignore[method-assign]
    result = dbtRunner().invoke(["run", *sys.argv[2:]])
    with suppress(OSError):
        channel.send(("failed", str(result.exception)))


if __name__ == "__main__":
    main()

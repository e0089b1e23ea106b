"""Within the worker process: noticing what the SQL of a request depends on, beyond the project's files."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from dbt.clients.jinja import MacroGenerator
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.constants import SECRET_ENV_PREFIX
from dbt_common.context import InvocationContext

# All that dbt's Jinja offers which can give another value tomorrow.
_OF_THIS_RUN = re.compile(
    r"\b(invocation_id|invocation_args_dict|run_started_at|root_path|lipsum)\b|\.(now|utcnow|today)\("
    r"""|\bmodules\s*(\[|\.datetime)|[|'"]\s*random\b|\{[{%][^}]*\bthread_id\b"""
)
_HOOK_WITHOUT_EFFECT = re.compile(
    r"\s*((grant|revoke|analyze|vacuum|comment\s+on|create\s+(unique\s+)?index)\s([^;{]|\{\{\s*this[\w.]*\s*\}\})*[;\s]*)*",
    re.IGNORECASE,
)


class Dependence:
    """Make it before dbt reads the project, call `parsed` after, and `forget` before each request."""

    def __init__(self) -> None:
        self.environment_names: set[str] = set()
        """The environment variables that parsing read."""
        self.on_this_run = False
        """Whether the request has used the time, chance, or an environment variable that parsing did not read."""
        self.on_the_warehouse = False
        """Whether it has asked the warehouse anything."""
        self._is_parsed = False
        self._own_materializations: set[str] = set()
        environment = InvocationContext.env
        InvocationContext.env = property(lambda context: _Noted(environment.fget(context), self))  # type: ignore[assignment,attr-defined,method-assign]

    def parsed(self, manifest: Any, built_in: set[str]) -> None:
        """`built_in` are the packages of dbt and its adapter, which use the time only to name temporary tables."""
        self._is_parsed = True
        self.environment_names.update(manifest.env_vars)
        macros = manifest.macros.values()
        own = [macro for macro in macros if macro.package_name not in built_in]
        self._own_materializations = {macro.name for macro in own if macro.name.startswith("materialization_")}
        self._watch_macros({macro.unique_id for macro in own if _OF_THIS_RUN.search(macro.macro_sql)})
        self._watch_texts({macro.macro_sql for macro in macros})

    def forget(self) -> None:
        self.on_this_run = self.on_the_warehouse = False

    def reads_variable(self, name: str) -> None:
        if not self._is_parsed and not name.startswith(SECRET_ENV_PREFIX):
            self.environment_names.add(name)
        elif name not in self.environment_names:
            self.on_this_run = True

    def is_self_contained(self, node: Any) -> bool:
        """Of a model that was just compiled; see `Compiled.is_self_contained`."""
        config = node.config
        hooks = [hook.sql for hook in (*config.pre_hook, *config.post_hook)]
        return not (
            self.on_this_run
            or self.on_the_warehouse
            or getattr(node, "language", "sql") != "sql"
            or config.get("sql_header")
            or not all(map(_HOOK_WITHOUT_EFFECT.fullmatch, hooks))
            or any(name.startswith(f"materialization_{config.materialized}_") for name in self._own_materializations)
        )

    def _watch_macros(self, of_this_run: set[str]) -> None:
        call: Any = MacroGenerator.__call__

        def watched(generator: Any, *arguments: Any, **keywords: Any) -> Any:
            self.on_this_run |= generator.macro.unique_id in of_this_run
            before = self.on_the_warehouse
            result = call(generator, *arguments, **keywords)
            is_incremental = generator.macro.unique_id == "macro.dbt.is_incremental"
            if is_incremental and generator.context["model"]["config"].get("full_refresh") is not False:
                # It looks for the model's table, and in a full build says no whatever it finds.
                self.on_the_warehouse = before
            return result

        MacroGenerator.__call__ = watched  # type: ignore[method-assign,assignment]

    def _watch_texts(self, macros: set[str]) -> None:
        """Every other text that is rendered comes through here: a model, a hook, a test's argument, a variable."""
        compile_text = MacroFuzzEnvironment.compile

        def watched(environment: Any, source: Any, *arguments: Any, **keywords: Any) -> Any:
            if isinstance(source, str) and source not in macros and _OF_THIS_RUN.search(source):
                self.on_this_run = True
            return compile_text(environment, source, *arguments, **keywords)

        MacroFuzzEnvironment.compile = watched  # type: ignore[method-assign,assignment]


class _Noted(Mapping[str, str]):
    def __init__(self, variables: Mapping[str, str], dependence: Dependence) -> None:
        self._variables, self._dependence = variables, dependence

    def __getitem__(self, name: str) -> str:
        self._dependence.reads_variable(name)
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def items(self) -> Any:
        """dbt goes through all of them only to find the secrets."""
        return self._variables.items()

"""Work that dbt repeats for every statement and that a worker can do without. None of it changes any SQL."""

import gc
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from dbt.context.providers import generate_runtime_macro_context
from dbt_common.clients import agate_helper
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.events.event_manager import EventManager


def take_shortcuts(adapter: Any, is_looking_up: Callable[[], bool]) -> None:
    _drop_debug_events()
    _reuse_type_testers()
    reuse_compiled_templates()
    _reuse_lookup_contexts(adapter, is_looking_up)
    # The manifest lives as long as the process, so the collector need not walk it again and again.
    gc.freeze()


def _drop_debug_events() -> None:
    """Nothing is logged here, and only a warning can change a result, when the project makes errors of them."""
    fire = EventManager.fire_event

    def fire_unless_debug(manager: Any, event: Any, *arguments: Any, **keywords: Any) -> None:
        if event.level_tag() != "debug" or keywords.get("force_warn_or_error_handling"):
            fire(manager, event, *arguments, **keywords)

    EventManager.fire_event = fire_unless_debug  # type: ignore[method-assign,assignment]


def _reuse_type_testers() -> None:
    build = cache(agate_helper.build_type_tester)

    def reused(text_columns: Iterable[str], string_null_values: Iterable[str] | None = ("null", "")) -> Any:
        return build(frozenset(text_columns), None if string_null_values is None else tuple(string_null_values))

    agate_helper.build_type_tester = reused


def reuse_compiled_templates() -> None:
    """Jinja would turn a model's text into Python code anew each time that the model is rendered."""
    compile_text, usual = MacroFuzzEnvironment.compile, MacroFuzzEnvironment().undefined
    codes: dict[tuple[type, str], Any] = {}

    def reused(environment: Any, source: Any, *arguments: Any, **keywords: Any) -> Any:
        if arguments or keywords or not isinstance(source, str) or environment.undefined is not usual:
            return compile_text(environment, source, *arguments, **keywords)
        if (type(environment), source) not in codes:
            codes[type(environment), source] = compile_text(environment, source)
        return codes[type(environment), source]

    MacroFuzzEnvironment.compile = reused  # type: ignore[method-assign,assignment]


def _reuse_lookup_contexts(adapter: Any, is_looking_up: Callable[[], bool]) -> None:
    """Listing columns or relations runs one macro, for which dbt would bind every macro of the project anew."""
    contexts: dict[tuple[str, str | None], Any] = {}

    def context(macro: Any, config: Any, manifest: Any, package: str | None) -> Any:
        if not is_looking_up():
            return generate_runtime_macro_context(macro, config, manifest, package)
        if (macro.unique_id, package) not in contexts:
            contexts[macro.unique_id, package] = generate_runtime_macro_context(macro, config, manifest, package)
        return contexts[macro.unique_id, package]

    adapter.set_macro_context_generator(context)

"""Work that dbt does each time it starts, and can do without. None of it changes what dbt parses or accepts.

Run as a module, this is the dbt program with those savings.
"""

from typing import Any

from dbt_common.clients.jinja import MacroFuzzEnvironment
from mashumaro.jsonschema import schema


def start_quickly() -> None:
    """Call it before dbt reads the project."""
    _parse_each_macro_once()
    _leave_defaults_as_they_are()


def _parse_each_macro_once() -> None:
    """dbt parses a macro for its name, and again for the macros that it calls. To run one, it does not use `parse`."""
    parse = MacroFuzzEnvironment.parse
    parsed: dict[str, Any] = {}

    def parse_once(environment: Any, source: str, *place: Any, **named: Any) -> Any:
        if place or named:
            return parse(environment, source, *place, **named)
        if source in parsed:
            return parsed.pop(source)
        return parsed.setdefault(source, parse(environment, source))

    MacroFuzzEnvironment.parse = parse_once  # type: ignore[method-assign,assignment]


def _leave_defaults_as_they_are() -> None:
    """For the JSON schemas that validate a project, a class is compiled to serialise each default, which none reads."""
    if hasattr(schema, "_default"):
        schema._default = lambda _type, value, *_: value


if __name__ == "__main__":
    from dbt.cli.main import cli

    start_quickly()
    cli(prog_name="dbt")

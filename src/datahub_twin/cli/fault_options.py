"""Naming a fault on the command line: a scenario file, or flags."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from datahub_twin.errors import InputError

if TYPE_CHECKING:
    from datahub_twin.faults.scenario import Scenario

Command = TypeVar("Command", bound=Callable[..., Any])

_FLAGS = {
    "asset": "The table or view, as schema.table.",
    "column": "The column.",
    "partition": "The one partition that is hit (Postgres).",
    "to": "The new name (rename_column) or type (change_type).",
    "share": "The share of the rows, above 0 and up to 1.",
    "window": "How much freeze or stall_source withholds, such as 3d.",
    "role": "The role that loses SELECT (revoke).",
    "factor": "The multiplier (scale_values).",
    "owner": "The person who leaves (owner_departure).",
}


def fault_options(function: Command) -> Command:
    """Add the FAULT argument and its flags. Pass the command's `**options` to `scenario_from`."""
    for flag, text in reversed(_FLAGS.items()):
        function = click.option(f"--{flag}", help=text)(function)
    function = click.option("--fault", "kind", metavar="KIND", help="Such as drop_column or null_column.")(function)
    return click.argument("scenario", metavar="[FAULT]", required=False, type=click.Path(path_type=Path))(function)


def scenario_from(options: Mapping[str, Any]) -> Scenario:
    from datahub_twin.faults.kinds import parse_fault
    from datahub_twin.faults.scenario import Scenario, load_scenario

    given = {key: options[key] for key in ("kind", *_FLAGS) if options.get(key) is not None}
    if options.get("scenario") and given:
        raise InputError("A scenario file and fault flags were both given.", "Use one or the other.")
    if options.get("scenario"):
        return load_scenario(options["scenario"])
    if "kind" not in given:
        raise InputError("No fault was named.", "Give a scenario file, or --fault KIND --asset NAME [--column C].")
    return Scenario(parse_fault(given, "The command line"))

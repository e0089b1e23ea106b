"""`twin init` and `twin doctor`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import split_words
from datahub_twin.errors import InputError
from datahub_twin.paths import with_home

if TYPE_CHECKING:
    from rich.console import Console

_FOLDER = click.Path(path_type=Path)
_STYLES = {"ok": "green", "warning": "yellow", "FAILED": "bold red"}


@command(reads=False)
@click.option("--warehouse", metavar="URL", help="Such as postgresql://reader@host/shop. No password is stored.")
@click.option("--emulate", metavar="DIALECT", help="For no warehouse: snowflake, bigquery, databricks or redshift.")
@click.option("--catalog", metavar="URL|local", help="DataHub's GMS URL, or local for Twin's own small catalog.")
@click.option("--dbt-project", type=_FOLDER, metavar="DIR", help="The folder that holds dbt_project.yml.")
@click.option(
    "--manifest", type=_FOLDER, metavar="FILE", help="With --emulate, a compiled manifest.json as the project."
)
@click.option("--database", metavar="NAME", help="With --emulate, the database that the models are built in.")
@click.option("--schema", metavar="NAME", help="The dbt target's schema (default: the profile's own).")
@click.option("--platform-instance", help="The warehouse's platform instance in DataHub.")
@click.option("--env", help="The datasets' environment in DataHub (default: PROD).")
@click.option("--schemas", multiple=True, metavar="A,B", help="The schemas in scope (default: all).")
@click.option("--profiles-dir", type=_FOLDER, metavar="DIR", help="Default: where dbt looks.")
@click.option("--target", help="The dbt target (default: the profile's own).")
@click.option("--vars", "variables", metavar="YAML", help="dbt variables, as dbt's --vars takes them.")
@click.option("--force", is_flag=True, help="Replace an existing config file.")
def init(invocation: Invocation, /, **options: Any) -> None:
    """Write twin.yml. It asks only for what the flags leave out."""
    from datahub_twin.api.setup import write_config

    if not ((options["warehouse"] or options["emulate"]) and options["catalog"]):
        _ask(options)
    remarks = write_config(
        invocation.config_file,
        {"server": options["catalog"], "platform_instance": options["platform_instance"], "env": options["env"]},
        {**_warehouse(options), "schemas": split_words(options["schemas"])},
        {
            "project_dir": options["dbt_project"],
            "manifest": options["manifest"],
            "target_schema": options["schema"],
            "profiles_dir": options["profiles_dir"],
            "target": options["target"],
            "vars": _variables(options["variables"]),
        },
        force=options["force"],
    )
    first = "twin catalog ingest" if options["catalog"].casefold() == "local" else "twin doctor"
    lines = [f"Wrote {invocation.config_file}.", *remarks, f"Next: `{first}`, then `twin sweep` and `twin report`."]
    invocation.show(
        {"config": str(invocation.config_file), "remarks": remarks}, lambda out: out.print("\n".join(lines))
    )


def _warehouse(options: dict[str, Any]) -> dict[str, Any]:
    from datahub_twin.runners.emulated.dialects import dialect_named
    from datahub_twin.runners.registry import runner_for_url

    if not options["emulate"]:
        if options["manifest"] or options["database"]:
            raise InputError("--manifest and --database go with --emulate only.")
        return {"type": runner_for_url(options["warehouse"]), "url": options["warehouse"]}
    if options["warehouse"]:
        raise InputError("--emulate takes the place of --warehouse.", "Give one of them.")
    if bool(options["dbt_project"]) == bool(options["manifest"]):
        raise InputError("--emulate needs either --dbt-project DIR or --manifest FILE.")
    if options["manifest"] and any(options[key] for key in ("schema", "profiles_dir", "target", "variables")):
        raise InputError("A manifest is compiled already, so --schema, --profiles-dir, --target and --vars do nothing.")
    return {"type": "emulated", "dialect": dialect_named(options["emulate"]).name, "database": options["database"]}


def _ask(options: dict[str, Any]) -> None:
    if not sys.stdin.isatty():
        raise InputError(
            "`twin init` needs --warehouse URL and --catalog URL|local.", "With no warehouse, give --emulate."
        )
    if not options["emulate"]:
        options["warehouse"] = options["warehouse"] or click.prompt("Warehouse URL", err=True)
    options["catalog"] = options["catalog"] or click.prompt("DataHub's GMS URL, or local", default="local", err=True)
    has_project = options["dbt_project"] or options["manifest"]
    if not has_project and (folder := click.prompt("dbt project (empty for none)", default="", err=True)):
        options["dbt_project"] = with_home(folder)


def _variables(text: str | None) -> dict[str, Any]:
    import yaml

    try:
        variables = yaml.safe_load(text or "{}")
    except (yaml.YAMLError, ValueError):
        variables = None
    if not isinstance(variables, dict):
        raise InputError("--vars is not a YAML mapping.", "Write it like '{region: eu, days: 30}'.")
    return variables


@command()
def doctor(invocation: Invocation) -> None:
    """Check each connection, privilege and version, and say how to mend it."""
    from rich.text import Text

    from datahub_twin.api.doctor import diagnose

    diagnosis = diagnose(invocation.workspace)

    def render(console: Console) -> None:
        for check in diagnosis.checks:
            verdict = diagnosis.verdict(check)
            console.print(Text.assemble((f"{verdict:7}", _STYLES[verdict]), f" {check.name}: {check.detail}"))
            if check.fix:
                console.print(Text(f"        {check.fix}"))

    checks = [{**vars(check), "verdict": diagnosis.verdict(check).lower()} for check in diagnosis.checks]
    invocation.show({"ok": diagnosis.ok, "checks": checks}, render)
    if not diagnosis.ok:
        raise SystemExit(1)

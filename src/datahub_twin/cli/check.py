"""`twin check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import rebuild_option, rows_option
from datahub_twin.cli.output import tell
from datahub_twin.errors import InputError
from datahub_twin.scrubbing import scrub_document

if TYPE_CHECKING:
    from rich.console import Console

_PATH = click.Path(path_type=Path)


@command()
@click.option("--base", type=_PATH, help="Before the change: dbt's manifest.json, or the project's folder.")
@click.option("--head", type=_PATH, help="After the change, likewise. Default: the configured project.")
@click.option("--changed", multiple=True, metavar="NAME", help="Without manifests: an asset or column that changes.")
@click.option("--removed", multiple=True, metavar="NAME", help="Without manifests: an asset or column that goes.")
@click.option("--verify", is_flag=True, help="Build the change in the shadow, and report what really happens.")
@click.option("--out", type=_PATH, metavar="FILE", help="Write the Markdown comment here, instead of printing it.")
@click.option("--baseline", type=_PATH, metavar="FILE", help="The accepted findings. Default: twin-baseline.json.")
@click.option("--update-baseline", is_flag=True, help="Accept the findings: add them to the baseline.")
@click.option(
    "--fail-on",
    type=click.Choice(["changes", "breaks"], case_sensitive=False),
    help="changes fails on any victim (the default); breaks only on one whose build, query or test fails.",
)
@rebuild_option
@rows_option
def check(call: Invocation, /, out: Path | None, baseline: Path | None, fail_on: str | None, **options: Any) -> None:
    """Find what a pull request breaks; exit 1 unless the baseline accepts it."""
    from datahub_twin.api import checking
    from datahub_twin.check.comment import comment, headline
    from datahub_twin.evidence.amounts import amount_lines

    if out:
        # A run that cannot finish must not leave an earlier result to be posted.
        out.parent.mkdir(parents=True, exist_ok=True)
        out.unlink(missing_ok=True)
    if baseline and not baseline.exists() and not options["update_baseline"]:
        raise InputError(f"There is no baseline at {baseline}.", "Create it with --update-baseline.")
    given = {name: value for name, value in (("baseline", baseline), ("fail_on", fail_on)) if value}
    settings = call.workspace.config.check.model_copy(update=given)
    result = checking.check(call.workspace, settings=settings, **options)
    local, emulated = call.workspace.uses_local_catalog, bool(call.workspace.emulated)
    text = scrub_document(comment(result, local_catalog=local, emulated=emulated))
    if out:
        out.write_bytes(text.encode())

    def show(console: Console) -> None:
        console.print(f"{headline(result)}. See {out}.", soft_wrap=True, markup=False)
        for name, amounts in result.amounts.items():
            for line in amount_lines(amounts, most=4):
                console.print(f"  {name}: {line}", soft_wrap=True, markup=False)

    if out or call.as_json:
        document = {"passed": not result.blocking, **result.model_dump(mode="json"), "comment": text}
        call.show(document, show)
    else:
        click.echo(text, nl=False)
    if options["update_baseline"]:
        tell(f"Updated {checking.baseline_file(call.workspace, settings)}; commit it.")
    if result.blocking:
        raise click.exceptions.Exit(1)

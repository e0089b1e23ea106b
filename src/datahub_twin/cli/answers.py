"""`twin impact`, `twin why`, `twin audit` and `twin profile`."""

from __future__ import annotations

from pathlib import Path

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import rows_option
from datahub_twin.errors import InputError

_all_option = click.option("--all", "everything", is_flag=True, help="Shorten no list. The JSON is always whole.")


@command()
@click.argument("name")
@click.option("--verify", is_flag=True, help="First drop it in a shadow, and see what really happens.")
@rows_option
@_all_option
def impact(call: Invocation, name: str, verify: bool, everything: bool) -> None:
    """Can I drop or change this? Say who fails, who changes and who owns them.

    NAME is an asset, or ASSET.COLUMN.
    """
    from datahub_twin.api import answering
    from datahub_twin.cli.answer_views import show_impact

    if call.rows and not verify:
        raise InputError("--rows says what the shadow of --verify holds.", "Add --verify.")
    answer = answering.impact(call.workspace, name, verify=verify)
    call.show(answer.to_json(), lambda out: show_impact(out, answer, everything))


@command()
@click.argument("name")
@click.option("--now", is_flag=True, help="What did? Hold the sources as they are against their stored profile.")
@click.option(
    "--run-results", type=click.Path(path_type=Path), metavar="FILE", help="With --now: dbt's, of the bad run."
)
@_all_option
def why(call: Invocation, name: str, now: bool, run_results: Path | None, everything: bool) -> None:
    """What can damage this? List the faults that reach it, the silent ones first.

    NAME is a model, a chart, a metric or an ML model, or ASSET.COLUMN.
    """
    from datahub_twin.api import answering
    from datahub_twin.cli.answer_views import show_suspects, show_threats

    if now:
        found = answering.why(call.workspace, name, now=True, run_results=run_results)
        call.show(found.to_json(), lambda out: show_suspects(out, found, everything))
    elif run_results:
        raise InputError("--run-results ranks what has changed in the sources.", "Add --now.")
    else:
        answer = answering.why(call.workspace, name)
        call.show(answer.to_json(), lambda out: show_threats(out, answer, everything))


@command()
@_all_option
def audit(call: Invocation, everything: bool) -> None:
    """What earns its keep? Say what each test catches, and what nothing uses."""
    from datahub_twin.api import answering
    from datahub_twin.cli.audit_view import show_audit

    answer = answering.audit(call.workspace)
    call.show(answer.to_json(), lambda out: show_audit(out, answer, everything))


@command()
def profile(call: Invocation) -> None:
    """Store the sources' profile, which `twin why --now` compares with."""
    from datahub_twin.api import profiling
    from datahub_twin.cli.answer_views import show_profile

    taken = profiling.profile(call.workspace)
    call.show(taken.model_dump(mode="json", exclude={"version"}), lambda out: show_profile(out, taken))

"""`twin sweep`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import JSON_VERSION, Invocation, command
from datahub_twin.cli.exits import COULD_NOT_RUN, exit_with
from datahub_twin.cli.options import rebuild_option, rows_option, seconds_in, share_option, split_selection, split_words
from datahub_twin.progress import slow_step
from datahub_twin.scrubbing import scrubbed_json

if TYPE_CHECKING:
    from datahub_twin.experiment.sweep import Sweep


@command()
@click.option("--faults", "kinds", multiple=True, metavar="A,B", help="The kinds of fault. Default: all.")
@click.option(
    "--select",
    multiple=True,
    metavar="PATTERN",
    help="Assets or columns, such as 'marts.*', or a dbt selector. Default: sources.",
)
@click.option("--budget", metavar="TIME", help="Start no experiment after this long, such as 10m; the best go first.")
@click.option("--fresh", is_flag=True, help="Run even the experiments whose evidence still holds.")
@click.option(
    "--confirm",
    type=click.IntRange(1),
    metavar="N",
    help="After a sweep on generated rows, repeat the N most important findings on real rows.",
)
@share_option
@rebuild_option
@rows_option
def sweep(
    invocation: Invocation,
    kinds: tuple[str, ...],
    select: tuple[str, ...],
    budget: str | None,
    fresh: bool,
    confirm: int | None,
    share: str | None,
    rebuild: str | None,
) -> None:
    """Break every source column in every way, and score the catalog."""
    from datahub_twin.api import sweeping
    from datahub_twin.cli.progress_bar import progress_bar
    from datahub_twin.cli.sweep_view import show_sweep

    seconds = seconds_in("--budget", budget)
    with progress_bar(seconds) as progress:
        result = sweeping.sweep(
            invocation.workspace,
            kinds=split_words(kinds),
            select=split_selection(select),
            budget=seconds,
            rebuild=rebuild,
            fresh=fresh,
            progress=progress,
            confirm=confirm or 0,
            share=share,
        )
    if invocation.as_json:
        _print_json(invocation, result)
    else:
        invocation.show({}, lambda out: show_sweep(out, result))
    if result.errors and not result.keys:
        exit_with(f"Error: no experiment could be carried out. The first: {result.errors[0].detail}.", COULD_NOT_RUN)


def _print_json(invocation: Invocation, result: Sweep) -> None:
    """One document, written an experiment at a time, since there may be more of them than fit in memory."""
    card = result.scorecard.model_dump(mode="json")
    counts = {"ran": result.ran, "reused": result.reused, "left": result.left, "errors": len(result.errors)}
    head = {"grades": card.pop("grades"), "counts": counts, "seconds": round(result.seconds, 2)}
    head |= {"rebuild": result.rebuild, "notes": result.notes, "scorecard": card}
    head["not_swept"] = [source.model_dump() for source in result.not_swept]
    head["few_nulls"] = [each.model_dump(mode="json") for each in result.few_nulls]
    head["scorecard"]["caveats"] = result.scorecard.caveats
    head |= {"rows": result.rows, "coverage": asdict(result.coverage) if result.coverage else None}
    if result.emulation:
        head["emulation"] = result.emulation.model_dump(mode="json")
    if result.confirmations is not None:
        head["confirmations"] = [each.model_dump(mode="json") for each in result.confirmations]
    click.echo(scrubbed_json(invocation.document(head)).removesuffix("}") + ', "experiments": [', nl=False)
    with slow_step("Writing the experiments") as step:
        for index, experiment in enumerate(step.counting(result.experiments(), len(result.keys) + len(result.errors))):
            text = scrubbed_json({"version": JSON_VERSION, **experiment.to_json()})
            click.echo((",\n" if index else "\n") + text, nl=False)
    click.echo("\n]}")

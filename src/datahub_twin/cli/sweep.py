"""`twin sweep`."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command, console, rows_option
from datahub_twin.cli.fault_options import rebuild_option, share_option
from datahub_twin.errors import InputError
from datahub_twin.progress import slow_step
from datahub_twin.scrubbing import scrubbed_json

if TYPE_CHECKING:
    from datahub_twin.api.sweeping import Progress, Sweep

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 15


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
    from datahub_twin.cli.sweep_view import show_sweep

    seconds = budget_seconds(budget)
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


def split_words(given: tuple[str, ...]) -> list[str]:
    return [word.strip() for text in given for word in text.split(",") if word.strip()]


def split_selection(given: tuple[str, ...]) -> list[str]:
    """As `split_words`, but a comma between dbt's selectors stays, and means that all of them must hold."""
    from datahub_twin.dbt.selectors import looks_like_selector

    words = []
    for text in given:
        parts = split_words((text,))
        words += [",".join(parts)] if parts and all(map(looks_like_selector, parts)) else parts
    return words


def budget_seconds(budget: str | None) -> float | None:
    from datahub_twin.settings import parse_duration

    try:
        seconds = None if budget is None else parse_duration(budget)
    except ValueError as error:
        raise InputError(f"--budget: {error}.") from None
    if seconds == 0:
        raise InputError("--budget must be more than 0.", "Leave it out to run everything.")
    return seconds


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
            click.echo((",\n" if index else "\n") + scrubbed_json({"version": 1, **experiment.to_json()}), nl=False)
    click.echo("\n]}")


@contextmanager
def progress_bar(budget: float | None) -> Iterator[Progress]:
    """A bar on a terminal; elsewhere, a line now and then."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    errors = console(stderr=True)
    bar = Progress(BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), console=errors, transient=True)
    task = bar.add_task("")
    started = said = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal started, said
        now = time.monotonic()
        if not done:
            started = said = now
        left = (now - started) / done * (total - done) if done else 0
        left = max(0, min(left, budget - (now - started))) if budget else left
        text = f"experiments, about {left // 60:.0f}:{int(left % 60):02} left" if done else "experiments"
        if errors.is_terminal:
            bar.update(task, completed=done, total=total, description=text)
            bar.start()
        elif now - said >= _SECONDS_BETWEEN_LINES:
            said = now
            log.info("%s of %s %s", done, total, text)

    try:
        yield report
    finally:
        if errors.is_terminal:
            bar.stop()

"""Showing how many experiments are done."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bar

from datahub_twin.cli.common import console
from datahub_twin.experiment.sweep import Progress

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_bar(budget: float | None) -> Iterator[Progress]:
    """A bar on a terminal; elsewhere, a line now and then."""
    errors = console(stderr=True)
    bar = Bar(BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), console=errors, transient=True)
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

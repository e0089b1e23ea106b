"""Telling the person what a step is doing, once it turns out to be slow. A quick one says nothing."""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")

FIRST_SECONDS = 1.5
_LONGEST_SILENCE = 30

log = logging.getLogger(__name__)


@dataclass
class Step:
    doing: str
    done: int = 0
    total: int | None = None

    def __str__(self) -> str:
        return self.doing if self.total is None else f"{self.doing}: {self.done:,} of {self.total:,} done"

    def go_on(self, doing: str) -> None:
        """Go on to the next part of the work."""
        self.doing, self.total = doing, None

    def over(self, items: Collection[Item]) -> Iterator[Item]:
        """Yield the items, and count each as done when the next is asked for."""
        return self.counting(items, len(items))

    def counting(self, items: Iterable[Item], total: int) -> Iterator[Item]:
        self.done, self.total = 0, total
        for item in items:
            yield item
            self.done += 1


@contextmanager
def slow_step(doing: str) -> Iterator[Step]:
    """While the block lasts, log the likes of `Reading datasets: 200 of 1,000 done`, at ever longer intervals."""
    step, ended = Step(doing), threading.Event()

    def tell() -> None:
        seconds = FIRST_SECONDS
        while not ended.wait(seconds):
            log.info("%s", str(step))
            seconds = min(2 * seconds, _LONGEST_SILENCE)

    teller = threading.Thread(target=tell, name="twin-progress", daemon=True)
    teller.start()
    try:
        yield step
    finally:
        ended.set()
        teller.join()

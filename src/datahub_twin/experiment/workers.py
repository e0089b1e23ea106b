"""Trying many faults side by side, one worker thread for each shadow. The work itself happens in other processes."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence

from datahub_twin.experiment.groups import Group, Work, try_group
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.trial import Trial, try_fault


def try_faults(
    shadows: Sequence[PreparedShadow], jobs: Iterable[Work], is_over: Callable[[], bool] = lambda: False
) -> Generator[Trial, None, None]:
    """Yield each trial as it ends. Nothing more starts once `is_over`. What a group leaves undecided goes first."""
    handed_out: queue.Queue[Work | None] = queue.Queue()
    finished: queue.Queue[tuple[list[Trial], list[Work]] | BaseException] = queue.Queue()
    waiting, running = deque(jobs), 0

    def work(prepared: PreparedShadow) -> None:
        try:
            while job := handed_out.get():
                finished.put(try_group(prepared, job) if isinstance(job, Group) else ([try_fault(prepared, *job)], []))
        except BaseException as error:
            finished.put(error)

    def hand_out() -> None:
        nonlocal running
        while waiting and running < len(shadows) and not is_over():
            handed_out.put(waiting.popleft())
            running += 1

    threads = [threading.Thread(target=work, args=(prepared,), daemon=True) for prepared in shadows]
    for thread in threads:
        thread.start()
    try:
        hand_out()
        while running:
            done = finished.get()
            if isinstance(done, BaseException):
                raise done
            trials, left = done
            waiting.extendleft(reversed(left))
            running -= 1
            # The next job goes out first, so that the worker is busy while the caller grades.
            hand_out()
            yield from trials
    finally:
        for prepared in shadows:
            handed_out.put(None)
            if running:
                prepared.shadow.interrupt()
        for thread in threads:
            thread.join()

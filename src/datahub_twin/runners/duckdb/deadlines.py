"""A time limit for one statement at a time. A timer's thread for each would cost more than most statements do."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK_SECONDS = 0.05


class Deadline:
    """One thread watches for as long as statements follow each other, and ends by itself when they stop."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self._cancel, self._lock = cancel, threading.Lock()
        self._ends_at: float | None = None
        self._is_watched = False

    @contextmanager
    def after(self, seconds: float) -> Iterator[None]:
        """Call `cancel` if the block lasts longer, and never once it has ended."""
        with self._lock:
            self._ends_at = time.monotonic() + seconds
            if not self._is_watched:
                threading.Thread(target=self._watch, name="twin-deadline", daemon=True).start()
                self._is_watched = True
        try:
            yield
        finally:
            with self._lock:
                self._ends_at = None

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if self._ends_at is None:
                    self._is_watched = False
                    return
                if time.monotonic() >= self._ends_at:
                    self._cancel()

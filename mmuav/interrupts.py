"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int, message: str = "") -> None:
        super().__init__(message)
        self.number = number


@contextmanager
def deferred_signals(notify: Callable[[], None] = lambda: None) -> Iterator[list[int]]:
    """Yields a list that takes the number of each signal received."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        notify()

    # A terminal and a launcher may both send one, so a second signal is no more urgent than the first.
    numbers = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = [signal.signal(number, handle) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, previous):
            signal.signal(number, handler)


def ignore_signals(worker: int) -> None:
    """For loader workers, which must outlive a signal to the whole process group until the run is saved."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)

"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import os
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


def obey_only_the_parent(worker: int = 0) -> None:
    """A signal to the whole job must leave its workers alive until the run is saved. Their own parent's ends them."""
    if not hasattr(signal, "sigwaitinfo"):
        return

    def wait() -> None:
        while signal.sigwaitinfo(SIGNALS).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    threading.Thread(target=wait, daemon=True).start()

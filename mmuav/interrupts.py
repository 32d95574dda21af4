"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import multiprocessing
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


@contextmanager
def blocked_signals() -> Iterator[None]:
    """Threads and processes started meanwhile keep them blocked."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def obey_only_the_parent() -> None:
    """A signal to the whole job must leave its workers alive until the run is saved.

    Their parent's signal ends them, and so does its death.
    """
    parent = multiprocessing.parent_process()  # under a fork server, not the one that the system knows
    if parent is None or not hasattr(signal, "sigtimedwait"):
        return

    def wait() -> None:
        while parent.is_alive():
            if (received := signal.sigtimedwait(SIGNALS, 0.5)) and received.si_pid == parent.pid:
                break
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    threading.Thread(target=wait, daemon=True).start()

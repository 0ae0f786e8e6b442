"""Makes Ctrl-C and SIGTERM arrive between the engine's steps, where no finished work is at risk."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Seen = TypeVar("Seen")

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def between_steps(watch: Callable[[Seen], None]) -> Iterator[Callable[[Seen], None]]:
    """A watcher that raises KeyboardInterrupt after a signal. A second Ctrl-C does not wait."""
    received: list[int] = []

    def remember(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    def watch_for_signal(seen: Seen) -> None:
        if received:
            raise KeyboardInterrupt
        watch(seen)

    # Only the main thread may handle signals, and `nohup` must keep its meaning.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    wanted = [n for n in numbers if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, remember) for number in wanted}
    try:
        yield watch_for_signal
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

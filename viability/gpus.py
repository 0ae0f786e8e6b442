"""Hands out NVIDIA cards, so that no two jobs on a machine share one."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from viability.faults import Cancelled, Unavailable

DEVICES = Path("/dev")


def all_cards() -> list[Path]:
    return sorted(DEVICES.glob("nvidia[0-9]*"), key=lambda card: (len(card.name), card.name))


def usable_cards(count: int) -> list[Path]:
    """Those that we may open, as under Slurm, and that CUDA_VISIBLE_DEVICES lists by number."""
    cards = []
    for card in all_cards():
        with suppress(OSError):
            os.close(os.open(card, os.O_RDONLY))
            cards.append(card)
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "").split(",")
    if all(map(str.isdigit, listed)):
        cards = [card for number, card in enumerate(cards) if str(number) in listed]
    if len(cards) < count:
        raise Unavailable(f"sandbox.gpus is {count}, and {len(cards)} can be used on this machine")
    return cards


def device_files(cards: Sequence[Path]) -> list[Path]:
    """The cards, and the driver's files that go with any card."""
    return [*cards, *DEVICES.glob("nvidia[!0-9]*")] if cards else []


@contextmanager
def lease(count: int, cancel: Event) -> Iterator[tuple[Path, ...]]:
    """Wait for this many cards at once. The lock is on the device, so it binds every process."""
    cards = usable_cards(count) if count else []
    while True:
        with ExitStack() as locks:
            held: list[Path] = []
            for card in cards:
                if len(held) < count and _lock(card, locks):
                    held.append(card)
            if len(held) == count:
                yield tuple(held)
                return
        if cancel.wait(0.1):
            raise Cancelled


def _lock(card: Path, locks: ExitStack) -> bool:
    descriptor = os.open(card, os.O_RDONLY)
    locks.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""Working folders for boxes. A large one is cleaned and used again, as a new one is slow."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from archive.tree import Tree
from dgm.problems.checkout import Checkout, Unreadable
from viability.sandboxes.layout import claim
from viability.scratch import Scratch

LARGE = 1000
"""Files."""
GROWTH = 64 << 20
"""Bytes by which a command may have enlarged the files, for the folder to be worth cleaning."""


class CheckoutPool:
    """Before a folder serves the next box, all that the last one added or touched is removed."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._idle: SimpleQueue[Checkout] = SimpleQueue()

    @contextmanager
    def checkout(self, tree: Tree, place: Path) -> Iterator[Checkout]:
        """`tree` at `place`, which does not exist yet. Nothing may run there after the block."""
        files, size = tree.extent
        checkout = self._large(place) if files >= LARGE else Checkout(place)
        checkout.write(tree)
        yield checkout
        if files >= LARGE:
            with suppress(Unreadable):
                checkout.read(
                    lambda _, total: "has grown" if total > size + GROWTH else None,
                    is_ignored=lambda path: True,
                )
                checkout.folder = place.rename(self._scratch.make())
                self._idle.put(checkout)

    def _large(self, place: Path) -> Checkout:
        try:
            checkout = self._idle.get_nowait()
        except Empty:
            place.mkdir()
            claim(place)
            return Checkout(place)
        checkout.folder = checkout.folder.rename(place)
        return checkout

"""Folders that hold the archive for mutators to read. Each is kept, and brought up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from dgm.engine.briefing.brief import Brief
from dgm.mutators.briefs import archive_folder
from dgm.problems.checkout import Checkout, Unreadable
from viability.scratch import Scratch, remove


class ArchiveFolders:
    """Where nothing enforces that they are read-only, a mutator's edits are undone."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._idle: SimpleQueue[Checkout] = SimpleQueue()

    @contextmanager
    def lent(self, brief: Brief | None, place: Path, is_guarded: bool) -> Iterator[Path]:
        """At `place`, which does not exist yet."""
        try:
            checkout = self._idle.get_nowait()
            checkout.folder = checkout.folder.rename(place)
        except Empty:
            checkout = Checkout(place)
        checkout.write(tree := archive_folder(brief))
        yield place
        try:
            if not is_guarded:
                checkout.read(
                    lambda _, size: "has grown" if size > 2 * tree.extent[1] else None,
                    is_ignored=lambda path: True,
                )
            checkout.folder = place.rename(self._scratch.make())
            self._idle.put(checkout)
        except (Unreadable, OSError):
            remove(place)

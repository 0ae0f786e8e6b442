"""The folder $DGM_KEEP of one trial: what the variant finds there, and what it leaves."""

from __future__ import annotations

import os
from pathlib import Path

from archive.records import Failure
from archive.tree import Tree
from dgm.problems.checkout import Checkout, Unreadable
from viability.checks import Scope, escaping_link
from viability.scratch import remove

KEEP = ".dgm-keep"
"""The folder has this name within a working folder."""


class KeptFolder:
    """Gives each box of a trial a copy of the inherited files, and gathers what each changed.

    Attributes:
        left: The inherited files with those changes made, or why they cannot be kept.
    """

    def __init__(self, inherited: Tree, limits: Scope) -> None:
        self.inherited, self._limits = inherited, limits
        self.left: Tree | Failure = inherited
        self._checkout: Checkout | None = None

    @property
    def changed(self) -> Tree | None:
        """What the trial left, if that can be kept and differs from what it found."""
        is_new = isinstance(self.left, Tree) and self.inherited.diff(self.left)
        return self.left if is_new and isinstance(self.left, Tree) else None

    def lay(self, work: Path) -> None:
        """Put the inherited files into a working folder, in place of whatever is there."""
        place, owner = work / KEEP, work.stat().st_uid
        if _is_folder(place):
            remove(place)
        place.unlink(missing_ok=True)
        place.mkdir()
        if owner != os.geteuid():
            os.chown(place, owner, owner)
        self._checkout = Checkout(place)
        self._checkout.write(self.inherited)

    def undo(self) -> None:
        """Take back what the gate's commands wrote, so that every trial starts alike."""
        if self._checkout:
            place, found = self._checkout.folder, self._read(self._checkout)
            if isinstance(found, Failure) or self.inherited.diff(found) or not place.exists():
                self.lay(place.parent)

    def gather(self) -> None:
        """Read the folder of a box in which nothing runs any more."""
        checkout, self._checkout = self._checkout, None
        if checkout:
            self.take(self._read(checkout))

    def take(self, found: Tree | Failure) -> None:
        """Add what one box has changed."""
        if isinstance(found, Failure) or isinstance(self.left, Failure):
            self.left = found if isinstance(found, Failure) else self.left
        elif change := self.inherited.diff(found):
            left = self.left.apply(change)
            reason = self._limits.excess(*left.extent) or escaping_link(left.links)
            self.left = unkept(reason) if reason else left

    def _read(self, checkout: Checkout) -> Tree | Failure:
        if not _is_folder(checkout.folder):
            return unkept("is no longer a folder") if os.path.lexists(checkout.folder) else Tree()
        try:
            return checkout.read(self._limits.excess)
        except Unreadable as reason:
            return unkept(str(reason))


def unkept(reason: str) -> Failure:
    return Failure("keep", f"what it left in $DGM_KEEP cannot be kept: {reason}")


def _is_folder(place: Path) -> bool:
    return place.is_dir() and not place.is_symlink()

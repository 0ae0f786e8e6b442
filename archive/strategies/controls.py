"""The simple strategies that an archive has to beat."""

from collections.abc import Iterator

import numpy as np

from archive.members import Archive
from archive.records import Eviction


class Best:
    """Always breed from the best member."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        return archive.best.id


class KeepBest:
    """The ratchet: a child replaces the incumbent only if it scores better."""

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        best = archive.best.id
        for member in archive.ids:
            if member != best:
                yield Eviction(member, f"no better than {best}")

"""Greedy with restarts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from archive.members import Archive
from archive.records import Eviction


@dataclass(frozen=True)
class Restarts:
    """A ratchet that starts again from the seed after `patience` attempts without a gain.

    The archive holds the seed and the climber. The first step of a new climb is taken whatever its
    score, since a seed that is a local optimum would otherwise end every climb at once.
    """

    patience: int = 50

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        return archive.ids[0 if archive.ages()[-1] >= self.patience else -1]

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        if len(archive) == 1:
            return
        seed, (climber, child) = archive.ids[0], archive.members[-2:]
        if archive.ages()[-2] > self.patience and archive.lineage.latest.parent == seed:
            loser = Eviction(climber.id, f"no gain in {self.patience} attempts")
        elif archive.direction.better(child.score, than=climber.score):
            loser = Eviction(climber.id, f"worse than {child.id}")
        else:
            loser = Eviction(child.id, f"no better than {climber.id}")
        if loser.member != seed:
            yield loser

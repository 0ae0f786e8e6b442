"""The island model: separate populations, between which the best migrate now and then."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from archive.lineage import Lineage
from archive.members import Archive
from archive.records import Attempt, Eviction


@dataclass(frozen=True)
class Islands:
    """Each attempt goes to a random island, and there to the member of rank r with weight 1 / r^2.

    Args:
        count: the islands, which stand in a ring. All begin with the seed.
        every: after so many attempts on an island, its best also joins the next one.
    """

    count: int = 4
    every: int = 10

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, int | np.integer) and 1 <= value <= 10_000):
                raise ValueError(f"{name} must be a whole number from 1 to 10,000, not {value!r}")

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        inhabited = [members for members in self._populations(archive) if members]
        members = inhabited[rng.integers(len(inhabited))]
        weights = 1 / np.arange(1, len(members) + 1) ** 2
        return members[rng.choice(len(members), p=weights / weights.sum())]

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        """The worst of the most crowded island goes."""
        if len(archive) > archive.capacity:
            best = archive.best.id
            others = [[m for m in members if m != best] for members in self._populations(archive)]
            crowded = max(range(self.count), key=lambda island: len(others[island]))
            yield Eviction(others[crowded][-1], f"the worst on island {crowded + 1}")

    def _populations(self, archive: Archive) -> list[list[int]]:
        """The members on each island, the best first and among equals the newest."""
        homes, ids = archive.lineage.follow(self._settle).homes, archive.ids
        rows = np.lexsort((-np.array(ids), -archive.fitness())).tolist()
        return [[ids[r] for r in rows if island in homes[ids[r]]] for island in range(self.count)]

    def _settle(self, lineage: Lineage) -> _Homes:
        return _Homes(lineage, self.count, self.every)


class _Homes:
    """A child lives on its parent's island, or on the least tried of them if that has several."""

    def __init__(self, lineage: Lineage, count: int, every: int) -> None:
        self._lineage, self._every = lineage, every
        self.homes = {0: set(range(count))}
        self._tries, self._best = [0] * count, [0] * count

    def add(self, attempt: Attempt) -> None:
        if attempt.parent is None:
            return
        island = min(self.homes[attempt.parent], key=lambda home: (self._tries[home], home))
        self._tries[island] += 1
        if attempt.score:
            self._land(attempt.id, island)
        if self._tries[island] % self._every == 0:
            self._land(self._best[island], (island + 1) % len(self._best))

    def _land(self, variant: int, island: int) -> None:
        self.homes.setdefault(variant, set()).add(island)
        scored = self._lineage.scored
        if self._lineage.direction.better(scored[variant].score, scored[self._best[island]].score):
            self._best[island] = variant

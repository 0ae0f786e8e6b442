"""The default sampler: stay with the best design while it pays, and else try the least tried.

docs/concepts/strategies.md gives the reasons.
"""

import numpy as np

from archive.designs import Designs
from archive.members import Archive
from archive.strategies.archive_1 import Itinerant
from archive.strategies.promise import Fitness, fitness_by_id, most_promising

POLISH = 0.9
"""After this share of the budget, a stepping stone could no longer pay."""
FRONTIER_SHARE = 1 / 3
"""Of the attempts that leave the best, those that go to the archive's edge whatever the score."""
NEIGHBOURS = 8
LONG_RUN = 400
"""After so many attempts, the short ways out have been tried, and long walks can be afforded."""


class SteppingStones:
    """The best is the parent with the chance 1 / staleness^4: always, until its design stalls."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        lineage, fitness = archive.lineage, fitness_by_id(archive)
        best = max(fitness, key=lambda member: (fitness[member], member))
        if archive.progress > POLISH:
            return best
        if lineage.children_made > LONG_RUN:
            return Itinerant().choose(archive, rng)
        designs = lineage.follow(Designs)
        if rng.random() * designs.staleness(best) ** 4 < 1:
            return best
        ranked: dict[int, Fitness] = {}
        for member in sorted(fitness, key=lambda member: (fitness[member], member), reverse=True):
            ranked.setdefault(designs.of[member], {})[member] = fitness[member]
        if len(ranked) == 1:
            return most_promising(fitness, lineage)
        if rng.random() < FRONTIER_SHARE:
            return _loneliest(archive)
        return most_promising(_least_tried(ranked, designs, archive), lineage)


def _least_tried(ranked: dict[int, Fitness], designs: Designs, archive: Archive) -> Fitness:
    """The cheapest design below the best, where each is judged by its best member.

    cost = rank^(1/4) * (2 + tries) / (novelty * (1 + streak) * freshness^3)
    """
    novelty = dict(zip(archive.ids, archive.novelty().clip(1e-9, 1e9).tolist(), strict=True))
    costs = {}
    for rank, (design, members) in list(enumerate(ranked.items(), 1))[1:]:
        top = next(iter(members))
        promise = novelty[top] * (1 + designs.streak[top]) * archive.lineage.freshness(top) ** 3
        costs[design] = rank**0.25 * (2 + designs.tries[design]) / promise
    return ranked[min(costs, key=costs.__getitem__)]


def _loneliest(archive: Archive) -> int:
    """Novelty search (Lehman and Stanley, 2011), discounted a little to leave dead ends."""
    nearest = min(NEIGHBOURS, len(archive) - 1)
    apart = np.partition(archive.distances(), nearest, axis=1)[:, : nearest + 1].sum(axis=1)
    tries = np.array([archive.lineage.tries[member] for member in archive])
    return archive.ids[int((apart / (2 + tries) ** (1 / 8)).argmax())]

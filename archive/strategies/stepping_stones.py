"""The default strategy: climb while climbing works, and look for stepping stones when it stops.

It reads only the order of scores, never their size. docs/strategies.md gives the reasons.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from archive.lineage import Lineage
from archive.members import Archive
from archive.records import Eviction
from archive.strategies.itinerary import Itinerary, Leg

Fitness = dict[int, float]
"""Some members' scores by id, where higher is better."""

PLATEAU_SHARE = 2 / 3
"""The least share of attempts for the best while its children keep equalling it."""
EXHAUSTED_SHARE = 1 / 8
"""What is left of the best's share once most of its children are repeats."""


class SteppingStones:
    """Breeds from the best with a chance that falls as it stalls, or else follows the itinerary."""

    def choose(self, archive: Archive, rng: np.random.Generator) -> int:
        lineage, fitness = archive.lineage, _fitness(archive)
        itinerary, top = lineage.follow(Itinerary), max(fitness.values())
        leader = _most_promising({m: f for m, f in fitness.items() if f == top}, lineage)
        if min(fitness.values()) == top or rng.random() < _share(leader, itinerary, lineage):
            return leader
        others = {member: value for member, value in fitness.items() if value < top}
        return _explore(archive, others, leader, itinerary)


class KeepNovel:
    """When the archive is over capacity, evicts the member that is nearest to a better one.

    The newest eighth is spared, since each step of a walk lies next to the one before, and so is
    the most promising eighth. Among equally near members the least promising goes.
    """

    def evict(self, archive: Archive) -> Iterator[Eviction]:
        if len(archive) <= archive.capacity:
            return
        ids, eighth = archive.ids, archive.capacity // 8
        novelty = dict(zip(ids, archive.novelty().tolist(), strict=True))
        costs = _costs(_fitness(archive), archive.lineage)
        by_promise = sorted(costs, key=costs.__getitem__)
        spared = {*ids[len(ids) - eighth :], *by_promise[:eighth]}
        loser = min((m for m in by_promise[::-1] if m not in spared), key=novelty.__getitem__)
        ranks = archive.ranks()
        distances = np.where(ranks < ranks[ids.index(loser)], archive.distances_to(loser), np.inf)
        rival = ids[distances.argmin()]
        yield Eviction(loser, f"least novel: {novelty[loser]:.3g} from {rival}, which is no worse")


def _share(leader: int, itinerary: Itinerary, lineage: Lineage) -> float:
    """The chance of breeding from the best: patience / stall, and so 1 until patience runs out."""
    pace = itinerary.pace
    share = min(1.0, pace.patience / (1 + pace.stall))
    if itinerary.since_tie < pace.patience:
        share = max(share, PLATEAU_SHARE)
    # At three repeats in five children, about nine tenths of equally likely edits have been tried.
    exhausted = lineage.repeats[leader] > 0.6 * lineage.tries[leader] + 1
    return share * EXHAUSTED_SHARE if exhausted else share


def _explore(archive: Archive, others: Fitness, leader: int, itinerary: Itinerary) -> int:
    """The next parent among the members below the best. A leg that has none of its own sweeps."""
    met = {member: value for member, value in others.items() if member in itinerary.met}
    match itinerary.leg:
        case Leg.FRONTIER:
            return _farthest(others, leader, archive)
        case Leg.WALK if met:
            return _farthest(met, leader, archive)
        case Leg.CLIMB if met:
            return _most_promising(met, archive.lineage)
        case Leg.CLIMB if trail := [member for member in others if member in itinerary.trail]:
            return _farthest(trail, leader, archive)
    return _most_promising(others, archive.lineage)


def _most_promising(fitness: Fitness, lineage: Lineage) -> int:
    costs = _costs(fitness, lineage)
    return min(costs, key=costs.__getitem__)


def _costs(fitness: Fitness, lineage: Lineage) -> dict[int, float]:
    """Roughly how many attempts a gain would take from each of these members, the newest first.

    cost = level^2 * tries / (share of tries that were no repeat)^3, where the best score among them
    is level 1, the next level 2, and each starts with 4 tries.
    """
    levels = {value: n for n, value in enumerate(sorted(set(fitness.values()), reverse=True), 1)}
    costs = {}
    for member, value in reversed(fitness.items()):
        level, tries = levels[value], 4 + lineage.tries[member]
        fresh = 1 - lineage.repeats[member] / tries
        costs[member] = level * level * tries / (fresh * fresh * fresh)
    return costs


def _farthest(members: Iterable[int], leader: int, archive: Archive) -> int:
    """The member farthest from the best, discounted by its tries so that a dead end is left."""
    distance = dict(zip(archive.ids, archive.distances_to(leader).tolist(), strict=True))
    tries = archive.lineage.tries
    return max(members, key=lambda member: distance[member] / (50 + tries[member]))


def _fitness(archive: Archive) -> Fitness:
    return dict(zip(archive.ids, archive.fitness().tolist(), strict=True))

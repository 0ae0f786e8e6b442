"""Score an online bin-packing heuristic by the bins it uses above a lower bound.

Items arrive one at a time. Each goes into the bin that `heuristic.priority(item, room)` rates
highest among those it fits. An empty bin is always on offer, and a tie goes to the fuller bin.
The lower bound is L1 = ceil(total size / capacity).
"""

from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise, repeat, starmap
from math import ceil, exp, isfinite, log1p
from random import Random
from typing import Protocol

CAPACITY = 100
ITEMS = 5000
TRAINING_SEEDS = range(20)
HOLDOUT_SEEDS = range(1000, 1100)

SIZES = range(1, CAPACITY + 1)
CHANCE_BELOW = [0.0, *(1 - exp(-(((size - 0.5) / 45) ** 3)) for size in SIZES[1:])]
CALLS = [(item, room) for item in SIZES for room in range(item, CAPACITY + 1)]
ROOM_BANDS = list(pairwise((0, 1, 2, 3, 5, 9, 17, 33, 65, CAPACITY)))


class Variant(Protocol):
    """The part of the referee's interface that this scorer uses."""

    def map(self, function: str, calls: Sequence[tuple[int, int]], /) -> object:
        """Return the result of each call of a function in the variant."""


def score(variant: Variant) -> dict[str, object]:
    """Score on the training instances."""
    return evaluate(variant, TRAINING_SEEDS)


def holdout(variant: Variant) -> dict[str, object]:
    """Score on instances that steer nothing."""
    return evaluate(variant, HOLDOUT_SEEDS)


def evaluate(variant: Variant, seeds: range) -> dict[str, object]:
    """Ask the variant for all its priorities at once, then pack one instance per seed."""
    preferences = rank_rooms(checked(variant.map("heuristic.priority", CALLS)))
    instances = [instance(seed) for seed in seeds]
    packings = [pack(items, preferences) for items in instances]
    bins = [sum(counts) for counts in zip(*packings, strict=True)]
    return report(bins, sum(map(lower_bound, instances)))


def instance(seed: int) -> list[int]:
    """Draw sizes of round(45 x Weibull(3)), clipped to 1..100.

    Each is looked up in the distribution, because `random()` is the one draw that Python
    promises to keep the same from version to version.
    """
    draws = starmap(Random(seed).random, repeat((), ITEMS))
    return list(map(bisect, repeat(CHANCE_BELOW), draws))


def lower_bound(items: Sequence[int]) -> int:
    """Return the number of bins needed if items could be split."""
    return ceil(sum(items) / CAPACITY)


def checked(reply: object) -> list[float]:
    """Return the variant's reply if it holds one finite number per call."""
    if not isinstance(reply, list) or len(reply) != len(CALLS):
        raise ValueError(f"expected a list of {len(CALLS)} priorities")
    for call, value in zip(CALLS, reply, strict=True):
        if type(value) not in (int, float) or not isfinite(value):
            raise ValueError(f"priority{call} returned {value!r:.40}, not a finite number")
    return reply


def rank_rooms(priorities: Sequence[float]) -> dict[int, bytes]:
    """Map each item size to the rooms that it fits, most wanted first."""
    values = iter(priorities)
    preferences = {}
    for item in SIZES:
        rating = {room: next(values) for room in range(item, CAPACITY + 1)}
        preferences[item] = bytes(sorted(rating, key=rating.__getitem__, reverse=True))
    return preferences


def pack(items: Sequence[int], preferences: dict[int, bytes]) -> list[int]:
    """Pack the items in order, and count the bins used by the room left in them."""
    bins = [0] * CAPACITY + [len(items)]
    for item in items:
        for room in preferences[item]:
            if bins[room]:
                bins[room] -= 1
                bins[room - item] += 1
                break
    return bins[:CAPACITY]


def report(bins: Sequence[int], bound: int) -> dict[str, object]:
    """Summarise a count of bins by room left.

    The behavior is the number of bins per thousand in each band of room, on a log scale: the few
    bins left half empty say as much about a heuristic as the many that are full.
    """
    used = sum(bins)
    shares = {(low, high - 1): sum(bins[low:high]) / used for low, high in ROOM_BANDS}
    bands = ", ".join(f"{low}-{high}: {share:.1%}" for (low, high), share in shares.items())
    return {
        "excess": 100 * (used - bound) / bound,
        "behavior": [log1p(1000 * share) for share in shares.values()],
        "feedback": f"Used {used} bins for a lower bound of {bound}. Bins by room left: {bands}.",
    }

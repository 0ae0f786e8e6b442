"""Made-up examples of the choices that `priority` has to make.

They let an editor see whether an edit changes anything. They hold no right answers.
"""

from random import Random

CAPACITY = 100
BINS_ON_OFFER = 8


def sample(rng: Random) -> list[tuple[int, int]]:
    """Return the arguments of the calls in one choice. The first highest result is chosen."""
    item = min(max(round(rng.weibullvariate(45, 3)), 1), CAPACITY)
    rooms = rng.choices(range(item, CAPACITY + 1), k=BINS_ON_OFFER)
    return [(item, room) for room in sorted({*rooms, CAPACITY})]

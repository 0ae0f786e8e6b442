"""Places each attempt in a picture of the lineage, for print and for the report."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from archive.lineage import Lineage

_STIFFNESS = 1e4
"""Highlighted attempts pull this much harder towards their parents, which keeps them level."""


def places(lineage: Lineage) -> Mapping[int, int]:
    """Return for each attempt the one in whose place it is drawn.

    A tuned child stays with its design, unless tuning is all that the run did.
    """
    has_designs = len(lineage.attempts) > 1 + lineage.tunings_made
    return lineage.untuned if has_designs else {id_: id_ for id_ in lineage.attempts}


def depths(lineage: Lineage) -> dict[int, int]:
    """Return each attempt's generation, without the steps that stay in one place."""
    depth, first = dict[int, int](), places(lineage)
    for attempt in lineage.attempts.values():
        step = first[attempt.id] == attempt.id
        depth[attempt.id] = max((depth[parent] + step for parent in attempt.parents), default=0)
    return depth


def heights(lineage: Lineage, highlighted: Collection[int]) -> dict[int, float]:
    """Return a height for each attempt, to plot against its depth. The seed is at 0.

    Each generation keeps the order of its first parents, so their edges do not cross. Within that
    order and a least gap, attempts are as near their parents as can be: an isotonic regression.
    The gap shrinks with the square root of a generation's size, so that one crowded generation
    does not flatten the others.
    """
    from scipy.optimize import isotonic_regression

    first = places(lineage)
    place = _sibling_places(lineage, highlighted, first)
    generations: defaultdict[int, list[int]] = defaultdict(list)
    for attempt, generation in depths(lineage).items():
        generations[generation].extend([attempt] * (first[attempt] == attempt))
    height = dict.fromkeys(generations.pop(0, ()), 0.0)
    for _, ids in sorted(generations.items()):
        wanted = {id_: height[first[lineage.attempts[id_].parents[0]]] for id_ in ids}
        ids.sort(key=lambda id_: (wanted[id_], place[id_]))
        gaps = np.arange(len(ids)) / np.sqrt(len(ids))
        weights = [_STIFFNESS if id_ in highlighted else 1.0 for id_ in ids]
        fit = isotonic_regression(np.array([wanted[id_] for id_ in ids]) - gaps, weights=weights)
        height.update(zip(ids, (fit.x + gaps).tolist(), strict=True))
    return {id_: height[own] for id_, own in first.items()}


def _sibling_places(
    lineage: Lineage, highlighted: Collection[int], first: Mapping[int, int]
) -> dict[int, int]:
    """Give siblings the places 0, 1, -1, 2, -2 and so on, with the most important in the middle.

    Highlighted attempts come first, then those with more descendants, then those with better
    scores.
    """
    descendants: Counter[int | None] = Counter()
    for attempt in reversed(lineage.attempts.values()):
        descendants[attempt.parent] += 1 + descendants[attempt.id]

    def importance(id_: int) -> tuple[bool, int, tuple[int, float]]:
        score = lineage.attempts[id_].score
        return (
            id_ in highlighted,
            descendants[id_],
            lineage.direction.key(score) if score else (0, 0),
        )

    placed: Counter[int | None] = Counter()
    place = {}
    for id_ in sorted(lineage.attempts, key=importance, reverse=True):
        if first[id_] != id_:
            continue
        parent = lineage.attempts[id_].parent
        parent = parent and first[parent]
        turn = placed[parent]
        side = 1 if (turn + lineage.generation[id_]) % 2 else -1
        place[id_] = side * ((turn + 1) // 2)
        placed[parent] += 1
    return place

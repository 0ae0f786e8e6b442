"""Shares the attempts among several mutators: by weight, or by a bandit on their gains."""

from __future__ import annotations

from collections import Counter

import numpy as np

from archive.lineage import Lineage
from archive.records import Attempt
from dgm.engine.seeds import derive_rng
from dgm.settings.schema import Settings


class _Gains:
    """How often each mutator's children did, and did not, beat their parents."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self.counts: Counter[tuple[str, bool]] = Counter()

    def add(self, attempt: Attempt) -> None:
        if attempt.mutator:
            parent = self._lineage.scored[attempt.parents[0]]
            gained = attempt.score and self._lineage.direction.better(attempt.score, parent.score)
            self.counts[attempt.mutator, bool(gained)] += 1


def choose_mutator(settings: Settings, lineage: Lineage, attempt: int) -> str:
    """The bandit is Thompson sampling: the highest weight x Beta(1 + gains, 1 + misses)."""
    if not settings.mutator.mix:
        return ""
    options = sorted(settings.mutator.mix, key=lambda option: option.label)
    names, weights = [o.label for o in options], np.array([o.weight for o in options])
    rng = derive_rng(settings.search.seed, attempt, "mutator")
    if not settings.mutator.bandit:
        return names[rng.choice(len(names), p=weights / weights.sum())]
    counts = lineage.follow(_Gains).counts
    gains, misses = ([1 + counts[name, won] for name in names] for won in (True, False))
    return names[np.argmax(weights * rng.beta(gains, misses))]

"""Shares the attempts among several mutators: by weight, or by a bandit on their gains."""

from __future__ import annotations

from collections import Counter

import numpy as np

from archive.lineage import Lineage
from archive.records import Attempt
from dgm.engine.seeds import derive_rng
from dgm.settings import MutatorSettings


class Mix:
    """A fold over the ledger, keyed by name, so that the order in the settings does not matter."""

    def __init__(self, settings: MutatorSettings, lineage: Lineage) -> None:
        self._weights = dict(sorted((option.label, option.weight) for option in settings.mix or ()))
        self._bandit, self._lineage = settings.bandit, lineage
        self._outcomes: Counter[tuple[str, bool]] = Counter()

    def add(self, attempt: Attempt) -> None:
        if attempt.mutator:
            parent = self._lineage.scored[attempt.parents[0]]
            gained = attempt.score and self._lineage.direction.better(attempt.score, parent.score)
            self._outcomes[attempt.mutator, bool(gained)] += 1

    def choose(self, seed: int, attempt: int) -> str:
        """The bandit is Thompson sampling: the highest weight x Beta(1 + gains, 1 + misses)."""
        if not self._weights:
            return ""
        names, weights = list(self._weights), np.array(list(self._weights.values()))
        rng = derive_rng(seed, attempt, "mutator")
        if not self._bandit:
            return names[rng.choice(len(names), p=weights / weights.sum())]
        gains, misses = ([1 + self._outcomes[name, won] for name in names] for won in (True, False))
        return names[np.argmax(weights * rng.beta(gains, misses))]

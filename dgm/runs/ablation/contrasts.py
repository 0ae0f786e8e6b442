"""Compares variants that met the same tasks on the same seeds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from archive.evidence import failing_score
from archive.records import Direction, Failure
from dgm.engine.statistics import CONFIDENCE, FEWEST_ALIKE
from dgm.results.ablation.findings import Difference

Scores = Sequence[float | Failure]
"""One variant's, block by block."""


def failure_of(scores: Scores) -> Failure | None:
    """Why the variant has no score at all, if it has none."""
    failures = [score for score in scores if isinstance(score, Failure)]
    return failures[0] if len(failures) == len(scores) else None


@dataclass(frozen=True)
class Contrasts:
    """Against the winner's and the seed's scores in one set of blocks.

    Attributes:
        is_exact: whether the blocks are all that there is to know, so that means are not estimates.
    """

    winner: Scores
    seed: Scores
    direction: Direction
    is_exact: bool

    def gain(self, scores: Scores) -> Difference | None:
        """Over the seed, unless that has no score at the winner's stage."""
        return None if failure_of(self.seed) else self.lead(scores, 0.0)

    def lead(self, scores: Scores, keep: float = 1.0, among: int = 1) -> Difference:
        """Over a variant with the share `keep` of the winner's gain. `among` is Bonferroni's."""
        keep = 1.0 if failure_of(self.seed) else keep
        worked = [s for s in (*scores, *self.winner, *self.seed) if not isinstance(s, Failure)]
        bad = failing_score((), worked, self.direction)
        own, winner, seed = (
            [self.direction.signed(bad if isinstance(s, Failure) else s) for s in each]
            for each in (scores, self.winner, self.seed)
        )
        blocks = list(zip(own, winner, seed, strict=True))
        leads = [keep * (ours - best) + (1 - keep) * (ours - first) for ours, best, first in blocks]
        mean = fmean(leads)
        mean = 0.0 if abs(mean) <= 1e-12 * max(map(abs, own + winner)) else mean
        if self.is_exact:
            return Difference(mean=mean, low=mean, high=mean, pairs=len(leads))
        steps = [*leads, *(best - first for _, best, first in blocks)]
        reach = 1.0 if set(worked) <= {0, 1} else max(map(abs, steps))
        low, high = _interval(leads, reach, (1 - CONFIDENCE) / among) or (None, None)
        return Difference(mean=mean, low=low, high=high, pairs=len(leads))


def _interval(values: list[float], reach: float, alpha: float) -> tuple[float, float] | None:
    """Student's. Tied values hide how far another could lie, so two are added, at ±`reach`.

    For passes and failures that is Bonett and Price's adjustment for paired proportions.
    """
    from scipy.special import stdtrit

    distinct = len({f"{value:.9g}" for value in values})
    if len(values) < 2 or (distinct == 1 and (len(values) < FEWEST_ALIKE or not reach)):
        return None
    padded = values + [reach, -reach] * (distinct < len(values))
    margin = float(stdtrit(len(padded) - 1, 1 - alpha / 2)) * stdev(padded) / math.sqrt(len(padded))
    return min(fmean(padded) - margin, fmean(values)), max(fmean(padded) + margin, fmean(values))

"""What repeated scores of a noisy problem show."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from archive.records import Direction, Score

CONFIDENCE = 0.95


def estimate(scores: Sequence[Score]) -> dict[str, Any] | None:
    """Mean, count, standard deviation and Student's t interval; None for fewer than two scores."""
    from scipy import stats

    values = [score.value for score in scores]
    if len(values) < 2:
        return None
    mean, spread = fmean(values), stdev(values)
    quantile = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1))
    margin = quantile * spread / math.sqrt(len(values))
    interval = [mean - margin, mean + margin]
    return {"mean": mean, "count": len(values), "spread": spread, "interval": interval}


def improved(winner: Sequence[Score], seed: Sequence[Score], direction: Direction) -> bool:
    """Whether Welch's two-sided t-test finds the winner better than the seed."""
    from scipy import stats

    if len(winner) < 2 or len(seed) < 2:
        return False
    ours, theirs = ([score.value for score in scores] for scores in (winner, seed))
    means = Score(fmean(ours), winner[0].stage), Score(fmean(theirs), seed[0].stage)
    if not direction.better(*means):
        return False
    if means[0].stage != means[1].stage or stdev(ours) == stdev(theirs) == 0:
        return True
    test = stats.ttest_ind_from_stats(
        fmean(ours), stdev(ours), len(ours), fmean(theirs), stdev(theirs), len(theirs), False
    )
    return bool(test.pvalue < 1 - CONFIDENCE)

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
    if len(winner) < 2 or len(seed) < 2:
        return False
    ours, theirs = (Score(fmean(s.value for s in each), each[0].stage) for each in (winner, seed))
    is_clear = ours.stage != theirs.stage or chance_of_no_difference(winner, seed) < 1 - CONFIDENCE
    return is_clear and direction.better(ours, theirs)


def chance_of_no_difference(first: Sequence[Score], second: Sequence[Score]) -> float:
    """The p-value of Welch's two-sided t-test."""
    from scipy import stats

    a, b = ([score.value for score in scores] for scores in (first, second))
    if stdev(a) == stdev(b) == 0:
        return float(a[0] == b[0])
    facts = (fmean(a), stdev(a), len(a), fmean(b), stdev(b), len(b))
    return float(stats.ttest_ind_from_stats(*facts, equal_var=False).pvalue)

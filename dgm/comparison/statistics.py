"""The estimates and tests of a comparison. In samples to be ranked, higher is better."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]

ALPHA = 0.05
PERMUTATIONS = 19_999


class Estimate(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


def estimate(values: Floats, resamples: int = 9_999) -> Estimate:
    """The mean over the last axis, with a 95% expanded percentile bootstrap interval.

    The plain percentile interval is too narrow for few seeds. Hesterberg's expansion takes the
    percentiles at which a normal distribution would give Student's t interval.
    """
    count = values.shape[-1]
    mean = low = high = values.mean(axis=-1)
    if count > 1:
        reach = math.sqrt(count / (count - 1)) * stats.t.ppf(1 - ALPHA / 2, count - 1)
        low, high = stats.bootstrap(
            (values,),
            np.mean,
            axis=-1,
            method="percentile",
            confidence_level=min(1 - 2 * stats.norm.sf(reach), 1 - 1e-9),
            n_resamples=resamples,
            batch=500,
            rng=0,
        ).confidence_interval
    # Rounding can put the mean of equal numbers beside them.
    least, most = values.min(axis=-1), values.max(axis=-1)
    return Estimate(*(np.clip(figure, least, most) for figure in (mean, low, high)))


def a12(ours: Floats, theirs: Floats) -> float:
    """Vargha and Delaney's effect: the chance that one of ours beats one of theirs, ties halved."""
    wins = _ranks(ours, theirs)[0].sum() - len(ours) * (len(ours) + 1) / 2
    return float(wins / (len(ours) * len(theirs)))


def p_value(ours: Floats, theirs: Floats) -> float:
    """The two-sided Mann-Whitney test, by permutation.

    The usual normal approximation fails on few seeds with ties: three wins of 1 to 0 get 0.047.
    """
    if min(len(ours), len(theirs)) < 2:
        return 1.0
    test = stats.permutation_test(
        _ranks(ours, theirs),
        lambda first, _, axis: first.sum(axis=axis),
        vectorized=True,
        n_resamples=PERMUTATIONS,
        batch=2000,
        rng=0,
    )
    return float(test.pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding by ALPHA."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in adjusted]


def seeds_needed(comparisons: int) -> int:
    """The fewest seeds with which even a clean sweep is significant after the correction."""
    seeds = 2
    while comparisons * 2 / math.comb(2 * seeds, seeds) > ALPHA:
        seeds += 1
    return seeds


def _ranks(ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    ranks = stats.rankdata(np.concatenate([ours, theirs]))
    return ranks[: len(ours)], ranks[len(ours) :]

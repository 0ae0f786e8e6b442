"""Intervals and tests on the scores of trials, and even samples."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from statistics import NormalDist, fmean, stdev
from typing import TypeVar

import numpy as np

from archive.records import Score

Item = TypeVar("Item")

CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
FEWEST_ALIKE = 6
"""Equal values say nothing of the spread. From this many, they are at least unlikely by chance."""


def interval(values: Sequence[float]) -> tuple[float, float] | None:
    """For the mean: Wilson's for passes and failures, and otherwise Student's."""
    count = len(values)
    if count and set(values) <= {0, 1}:
        centre = (sum(values) + Z * Z / 2) / (count + Z * Z)
        margin = Z * math.sqrt(sum(values) * (1 - fmean(values)) + Z * Z / 4) / (count + Z * Z)
        return max(0.0, centre - margin), min(1.0, centre + margin)
    return student_interval(values)


def student_interval(values: Sequence[float]) -> tuple[float, float] | None:
    from scipy.special import stdtrit

    if len(values) < 2 or (len(set(values)) == 1 and len(values) < FEWEST_ALIKE):
        return None
    quantile = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2))
    margin = quantile * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


def chance_of_no_gain(gains: Sequence[float]) -> float:
    """A one-sided p-value, from paired differences whose mean must be positive.

    It is the lowest of the t-test's, of that on signed ranks, which a few wild timings cannot
    spoil, and of the sign test's, which many cannot.
    """
    from scipy.special import bdtr, stdtr

    if fmean(gains) <= 0:
        return 1.0
    score = max(effect(gains), effect(signed_ranks(gains))) * math.sqrt(len(gains))
    losses, wins = sum(gain < 0 for gain in gains), sum(gain > 0 for gain in gains)
    return float(min(stdtr(len(gains) - 1, -score), bdtr(losses, losses + wins, 0.5)))


def effect(values: Sequence[float]) -> float:
    """The mean in standard deviations."""
    mean, spread = fmean(values), stdev(values)
    return mean / spread if spread else math.copysign(math.inf, mean) if mean else 0.0


def signed_ranks(values: Sequence[float]) -> list[float]:
    sizes = np.abs(values)
    ranks = (sizes[:, None] > sizes).sum(axis=1) + ((sizes[:, None] == sizes).sum(axis=1) + 1) / 2
    signed: list[float] = (np.sign(values) * ranks).tolist()
    return signed


def chance_of_no_difference(first: Sequence[Score], second: Sequence[Score]) -> float:
    """A two-sided p-value, by Welch's t-test.

    Where scores repeat, as passes and failures do, a few alike would look like certainty to that
    test. A permutation test is used there.
    """
    from scipy import stats

    a, b = ([score.value for score in scores] for scores in (first, second))
    if len({*a, *b}) == len(a) + len(b):
        return float(stats.ttest_ind(a, b, equal_var=False).pvalue)
    method = stats.PermutationMethod(19_999, batch=100, rng=0)
    return float(stats.mannwhitneyu(a, b, method=method).pvalue)


def evenly(items: Collection[Item], count: int) -> Sequence[Item]:
    """At most `count` items at even steps, with the first and the last."""
    listed = list(items)
    places = np.linspace(0, len(listed) - 1, min(count, len(listed))).round()
    return [listed[int(place)] for place in places]

import math
from itertools import product

import numpy as np
import pytest
from scipy import stats

from dgm.comparison import statistics

pytestmark = pytest.mark.filterwarnings("error")


def test_a12_is_the_share_of_pairs_won_with_ties_halved():
    ours, theirs = [1, 2, 2, 5, -math.inf], [2, 3, 0, -math.inf]
    wins = sum((a > b) + (a == b) / 2 for a, b in product(ours, theirs))
    assert statistics.a12(np.array(ours), np.array(theirs)) == wins / 20


@pytest.mark.parametrize(("seeds", "tolerance"), [(6, 1e-12), (20, 0.01)])
def test_without_ties_p_is_that_of_the_exact_mann_whitney_test(seeds, tolerance):
    ours, theirs = np.random.default_rng(0).normal([[0.5], [0]], size=(2, seeds))
    exact = stats.mannwhitneyu(ours, theirs, method="exact").pvalue
    assert statistics.p_value(ours, theirs) == pytest.approx(exact, abs=tolerance)


def test_ties_do_not_make_three_seeds_significant():
    assert statistics.p_value(np.ones(3), np.zeros(3)) == pytest.approx(0.1)


def test_holm_gives_the_textbook_values():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize("comparisons", [1, 2, 10])
def test_the_seeds_needed_are_the_fewest_with_which_a_sweep_counts(comparisons):
    def sweep(seeds):
        return comparisons * statistics.p_value(np.arange(seeds) + 99.0, np.arange(seeds) + 0.0)

    needed = statistics.seeds_needed(comparisons)
    assert sweep(needed) <= statistics.ALPHA < sweep(needed - 1)


@pytest.mark.parametrize("levels", [2, 10**9])
def test_equal_arms_are_told_apart_in_at_most_one_study_of_twenty(levels, monkeypatch):
    monkeypatch.setattr(statistics, "PERMUTATIONS", 199)
    studies = np.random.default_rng(0).integers(levels, size=(120, 4, 10)).astype(float)
    findings = sum(
        min(statistics.holm([statistics.p_value(arm, baseline) for arm in others])) <= 0.05
        for baseline, *others in studies
    )
    assert findings <= 0.05 * len(studies)


@pytest.mark.parametrize("seeds", [5, 10])
def test_intervals_hold_the_true_mean_nearly_95_times_in_100(seeds):
    found = statistics.estimate(np.random.default_rng(0).normal(size=(1000, seeds)), 999)
    assert 0.91 < np.mean((found.low < 0) & (found.high > 0)) < 0.97


@pytest.mark.parametrize("values", [[0.1], [0.1, 0.1], [0.1] * 30])
def test_a_constant_sample_gives_a_point_and_no_evidence(values):
    sample = np.array(values)
    assert statistics.estimate(sample) == (0.1, 0.1, 0.1)
    assert (statistics.a12(sample, sample), statistics.p_value(sample, sample)) == (0.5, 1)

"""How often a comparison's intervals hold the true mean, and whether its advice on seeds is enough.

All scores are simulated. Run it as `python -m experiments.comparison.coverage`.
"""

import math

import numpy as np
from scipy import stats

from dgm.comparison import statistics

STUDIES = 20_000
SEEDS = (2, 3, 5, 10, 30)
SCORES = {
    "normal": stats.norm(),
    "log-normal, sigma 1": stats.lognorm(1),
    "log-normal, sigma 1.5": stats.lognorm(1.5),
    "five levels": stats.randint(0, 5),
    "0 or 1, evenly": stats.bernoulli(0.5),
    "1 in a fifth of runs": stats.bernoulli(0.2),
}


def coverage(scores, seeds, studies=STUDIES):
    """The share of the intervals shown that hold the mean, and the share of studies with one."""
    found = statistics.estimate(scores.rvs((studies, seeds), random_state=1).astype(float))
    shown = found.low < found.high
    holds = (found.low <= scores.mean()) & (scores.mean() <= found.high)
    return holds[shown].mean(), shown.mean()


def power(a12, studies=2000):
    """The seeds advised for this effect, and how often so many show it in normal scores."""
    seeds, shift = statistics.seeds_to_tell(a12, 1), math.sqrt(2) * stats.norm.ppf(a12)
    ours, theirs = np.random.default_rng(1).normal(size=(2, studies, seeds))
    test = stats.mannwhitneyu(ours + shift, theirs, axis=1)
    return seeds, np.mean(test.pvalue <= statistics.ALPHA)


if __name__ == "__main__":
    print(f"| scores | {' | '.join(f'{seeds} seeds' for seeds in SEEDS)} |")
    print("|---" * (1 + len(SEEDS)) + "|")
    for name, scores in SCORES.items():
        cells = [
            f"{held:.0%}" + f" ({shown:.0%})" * bool(shown < 0.995)
            for held, shown in (coverage(scores, seeds) for seeds in SEEDS)
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    for a12 in (0.6, 0.7, 0.8, 0.9):
        print("A12 {}: {} seeds show it in {:.0%} of studies".format(a12, *power(a12)))

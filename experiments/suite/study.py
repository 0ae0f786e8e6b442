"""Run the suite, and write its table and chart. A second call carries on from the first.

python -m experiments.suite.study FOLDER
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

import dgm
from archive.strategies import STRATEGIES
from experiments.suite import chart, deceptive, smooth, unseen

TABLE = Path(__file__).with_name("results.csv")
CHART = Path(__file__).parents[2] / "docs" / "images" / "strategies.png"
SEEDS = 30

SMOOTH = (
    smooth.onemax,
    smooth.noisy,
    smooth.rastrigin,
    smooth.tour,
    smooth.curve,
    smooth.schedule,
    unseen.phrase,
    unseen.valley,
    unseen.colouring,
)
DECEPTIVE = (
    deceptive.traps,
    deceptive.nk,
    deceptive.wall,
    deceptive.lock,
    deceptive.labs,
    deceptive.maze,
    unseen.puzzle,
    unseen.knapsack,
    unseen.glass,
)
OPTIMA = {"onemax": 100, "traps": 15, "lock": 6, "labs": 26, "maze": 0}
"""A run stops at the best possible score, which saves time and changes no result."""

PAIR = ("archive", "greedy")
CHARTED = tuple(chart.LINES)
EVERY = tuple(name for name in STRATEGIES if name != "pareto")
"""No problem here has cases, and without them `pareto` is `greedy`."""


@dataclass(frozen=True)
class Scoring:
    """One comparison of the suite. A window of 1 is the same as none."""

    problem: Callable[[], smooth.Problem]
    attempts: int
    window: int
    strategies: Sequence[str]

    def run(self, folder: Path) -> dgm.Comparison:
        name = self.problem.__name__
        return dgm.compare(
            self.problem(),
            self.strategies,
            seeds=SEEDS,
            attempts=self.attempts,
            settings={"search.window": self.window, "stop.target": OPTIMA.get(name)},
            out=folder / f"{name}-{self.attempts}-{self.window}",
            keep_runs=False,
        )

    def summary(self, comparison: dgm.Comparison) -> pd.DataFrame:
        """A row for each strategy. `gain` is its mean gain on the seed, as a share of greedy's."""
        problem, table = self.problem(), comparison.table()
        judged = "holdout" if "holdout" in problem else "best"
        start = problem.get("holdout", problem["score"])(problem["files"])
        gains = table[judged] - (start["score"] if isinstance(start, dict) else start)
        lower_is_better = problem.get("direction") == "minimize"
        scores = comparison.runs().groupby("arm")[judged]
        columns = {
            "problem": self.problem.__name__,
            "attempts": self.attempts,
            "window": self.window,
            "strategy": table.index,
            "mean": table[judged],
            "low": table[f"{judged}_low"],
            "high": table[f"{judged}_high"],
            "worst": scores.max() if lower_is_better else scores.min(),
            "gain": gains / gains["greedy"] if self.problem in SMOOTH else None,
            "a12": table.a12,
            "p_adjusted": table.p_adjusted,
            "rank": table[judged].rank(ascending=lower_is_better),
        }
        return pd.DataFrame(columns, index=table.index)


def trials() -> Iterator[Scoring]:
    for window, on_smooth in ((1, CHARTED), (4, PAIR)):
        for problem in DECEPTIVE:
            yield Scoring(problem, 1500, window, EVERY)
        for problem, attempts in product(SMOOTH, (200, 1500)):
            yield Scoring(problem, attempts, window, on_smooth)


def main(folder: Path) -> None:
    summaries, curves = [], {}
    for trial in trials():
        comparison = trial.run(folder)
        summaries.append(trial.summary(comparison))
        print(summaries[-1].round(3).to_string(index=False), end="\n\n", flush=True)
        if (trial.attempts, trial.window) == (1500, 1) and trial.problem.__name__ in chart.PANELS:
            curves[trial.problem.__name__] = comparison.curves()
    pd.concat(summaries).round(4).to_csv(TABLE, index=False)
    chart.draw(curves).savefig(CHART)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""How far to trust the intervals of `run.steps()`, on a simulated agent whose true skill is known.

python -m experiments.analysis.dips
"""

from statistics import fmean

import pandas as pd

import dgm
from notebooks import simulated

SEEDS = 10


def steps_with_truth(allocation: str, seed: int) -> pd.DataFrame:
    run = dgm.evolve(
        simulated.SEED,
        simulated.mutate,
        tasks=simulated.SEARCHED,
        trial=simulated.trial,
        seed=seed,
        settings={"stop.trials": 800, "score.noisy": True, "search.allocation": allocation},
    )

    def skill(id: int) -> float:
        return fmean(simulated.chance(run.variant(id).files, task) for task in simulated.SEARCHED)

    steps = run.steps()
    return steps.assign(truth=steps.id.map(skill) - steps.parent.map(skill))


def main() -> None:
    for allocation in ("adaptive", "all"):
        steps = pd.concat(steps_with_truth(allocation, seed) for seed in range(SEEDS))
        claimed = steps[steps.dip & steps.beyond_noise]
        print(
            f"{allocation}: {len(steps)} steps, and the interval holds the true gain in "
            f"{steps.truth.between(steps.gain_low, steps.gain_high).mean():.0%}. "
            f"{(steps.truth < 0).sum()} truly lost, {steps.dip.sum()} show as dips, and "
            f"{len(claimed)} as beyond the noise, of which {(claimed.truth >= 0).sum()} wrongly."
        )


if __name__ == "__main__":
    main()

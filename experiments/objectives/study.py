"""Hypervolume against pymoo's NSGA-II, with the same mutation and the same number of evaluations.

    pip install pymoo
    python -m experiments.objectives.study [--evaluations N ...] [--seeds N]

Both start from the same random point, and are judged on the front of all that they evaluated.
NSGA-II runs with three populations, and the best of those medians is the one to beat. Both also run
from the same 20 random points, and so does NSGA-II with crossover, which a mutator does not have.
"""

from __future__ import annotations

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from moocore import hypervolume
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.mutation import Mutation
from pymoo.operators.crossover.sbx import SBX
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import dgm

TUNED_ON = ("zdt1", "zdt3", "dtlz2")
PROBLEMS = {
    "zdt1": (1.1, 7.0),
    "zdt2": (1.1, 7.0),
    "zdt3": (1.1, 7.0),
    "zdt6": (1.1, 10.0),
    "kursawe": (0.0, 25.0),
    "dtlz2": (2.5, 2.5, 2.5),
    "dtlz7": (1.1, 1.1, 26.0),
}
"""With a reference point that a random start usually betters."""
POPULATIONS = (4, 10, 30)
ETA = 20

problem_of = cache(get_problem)


def mutated(x: Any, problem: Any, rng: np.random.Generator) -> Any:
    """Polynomial mutation of each variable with the chance 1 / n, and of at least one."""
    chosen = rng.random(len(x)) < 1 / len(x)
    chosen[rng.integers(len(x))] |= not chosen.any()
    u = rng.random(len(x))
    step = np.sign(u - 0.5) * (1 - (2 * np.minimum(u, 1 - u)) ** (1 / (ETA + 1)))
    return np.clip(x + chosen * step * (problem.xu - problem.xl), problem.xl, problem.xu)


class _SameMutation(Mutation):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self._rng = rng

    def _do(self, problem: Any, rows: Any, **_: Any) -> Any:
        return np.array([mutated(x, problem, self._rng) for x in rows])


def starts_of(problem: Any, seed: int, count: int) -> Any:
    return np.random.default_rng(seed).uniform(problem.xl, problem.xu, (count, problem.n_var))


def ours(name: str, budget: int, seed: int, starts: int = 1) -> Any:
    problem = problem_of(name)
    names = [f"f{n}" for n in range(problem.n_obj)]

    def mutate(files: dict[str, str], rng: np.random.Generator) -> dict[str, str]:
        return {"x": json.dumps(mutated(np.array(json.loads(files["x"])), problem, rng).tolist())}

    def score(files: dict[str, str]) -> dict[str, float]:
        return dict(zip(names, problem.evaluate(np.array(json.loads(files["x"]))), strict=True))

    first, *more = ({"x": json.dumps(x.tolist())} for x in starts_of(problem, seed, starts))
    settings = {"score.name": names[-1], "score.objectives": dict.fromkeys(names, "minimize")}
    options = {"direction": "minimize", "attempts": budget - starts, "seed": seed}
    run = dgm.evolve(first, mutate, score, **options, settings=settings, start_from=more)
    return run.front()[names].to_numpy()


def theirs(
    name: str, budget: int, seed: int, population: int, starts: int = 1, crossover: float = 0
) -> Any:
    """What the starts lack of a population is made up of the first one's children."""
    problem, rng, seen = problem_of(name), np.random.default_rng([seed, 1]), []
    first = list(starts_of(problem, seed, starts))
    first += [mutated(first[0], problem, rng) for _ in range(population - starts)]
    operators = {"mutation": _SameMutation(rng), "crossover": SBX(prob=crossover)}

    def record(state: Any) -> None:
        seen.extend(state.off.get("F"))

    algorithm = NSGA2(population, np.array(first), **operators)
    minimize(problem, algorithm, ("n_eval", budget), seed=seed, callback=record)
    return np.array(seen[:budget])


ARMS = {
    "dgm": ours,
    **{f"nsga2-{size}": partial(theirs, population=size) for size in POPULATIONS},
    "dgm-from-20": partial(ours, starts=20),
    "nsga2-from-20": partial(theirs, population=20, starts=20),
    "nsga2-from-20-crossover": partial(theirs, population=20, starts=20, crossover=0.9),
}


def measure(job: tuple[str, int, int, str]) -> dict[str, Any]:
    name, budget, seed, arm = job
    volume = hypervolume(ARMS[arm](name, budget, seed), ref=PROBLEMS[name])
    return {"problem": name, "evaluations": budget, "arm": arm, "hypervolume": volume}


def main(evaluations: list[int], seeds: int) -> None:
    jobs = product(PROBLEMS, evaluations, range(seeds), ARMS)
    with ProcessPoolExecutor() as pool:
        runs = pd.DataFrame(pool.map(measure, jobs, chunksize=9))
    table = runs.pivot_table("hypervolume", ["problem", "evaluations"], "arm", "median")
    table["ratio"] = table["dgm"] / table.filter(regex=r"^nsga2-\d+$").max(axis=1)
    table["tuned_on"] = table.index.get_level_values("problem").isin(TUNED_ON)
    table.round(4).to_csv(Path(__file__).with_name("results.csv"))
    print(table.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, nargs="+", default=[300, 2000])
    parser.add_argument("--seeds", type=int, default=20)
    main(**vars(parser.parse_args()))

"""Compares dgm's tuning, with no ranges, with random changes and with Optuna given good ranges.

    python -m experiments.tuning.study CLONES [--seeds N]

CLONES holds the clones that `programs.py` names. `ranges.json` is model-labelled: a frontier
language model read each program and its scorer, ran nothing, chose the numbers to tune and gave
each a range. Its keys count the numbers of a program from 0. Rows that `results.csv` has are kept.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution

import dgm
from archive.tree import Tree
from dgm.tuning.numbers import Numbers
from dgm.tuning.python import literals_in_python
from experiments.tuning.programs import programs

HERE, FILE, BUDGETS = Path(__file__).parent, "program.py", (25, 100)
programs_in = cache(programs)


def with_dgm(name, program, seed):
    """Each method returns the scores of the seed and of each attempt, with NaN for a failure."""
    run = dgm.evolve(
        {FILE: program.source},
        None,
        lambda files: program.score(files[FILE]),
        tune=BUDGETS[-1],
        seed=seed,
        settings={"score.noisy": False},
    )
    return run.attempts()["score"].astype(float).tolist()


def with_comments(name, program, seed):
    """Give dgm the ranges as a user would: each number gets a name, and a comment."""
    ranges, places = _ranges(name, program.source)
    text, named = program.source, ""
    for key, at in places.items():
        low, high, kind = ranges[key]
        number = int if kind == "int" else float
        value = number(float(text[at.start : at.end]))
        named += f"NUMBER_{key} = {value}  # tune: {number(low)}..{number(high)}\n"
        text = f"{text[: at.start]}NUMBER_{key}{text[at.end :]}"
    if "EVOLVE-BLOCK-START" in text:
        named = f"# EVOLVE-BLOCK-START\n{named}# EVOLVE-BLOCK-END\n"
    return with_dgm(name, program._replace(source=named + text), seed)


def at_random(name, program, seed):
    """Change one to three of the numbers that dgm finds by about 30%, and keep what is better."""
    rng, tree = np.random.default_rng(seed), Tree().rewritten({FILE: program.source})
    numbers = Numbers.of(tree, tree, bool, blocks=True)
    weights = np.array([number.promise for number in numbers.each])
    best, scores = numbers.values, [program.score(program.source)]
    for _ in range(BUDGETS[-1]):
        values, count = list(best), min(len(best), rng.integers(1, 4))
        for place in rng.choice(len(best), count, replace=False, p=weights / weights.sum()):
            changed = values[place] + rng.normal(0, 0.3) * (abs(values[place]) or 1)
            values[place] = max(changed, numbers.each[place].low)
        scores.append(_tried(program, numbers.with_values(values).get(FILE).text))
        best = tuple(values) if scores[-1] > np.nanmax(scores[:-1]) else best
    return scores


def with_ranges(name, program, seed):
    """Run Optuna's default sampler, which is told the seed's values if they lie in the ranges."""
    source, (ranges, places) = program.source, _ranges(name, program.source)
    space = {
        key: IntDistribution(low, high)
        if kind == "int"
        else FloatDistribution(low, high, log=kind == "log")
        for key, (low, high, kind) in ranges.items()
    }
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    scores = [program.score(source)]
    first = {key: float(source[at.start : at.end]) for key, at in places.items()}
    if all(space[key].low <= value <= space[key].high for key, value in first.items()):
        study.add_trial(optuna.create_trial(params=first, distributions=space, value=scores[0]))
    for _ in range(BUDGETS[-1]):
        trial, text = study.ask(space), source
        for key, at in places.items():
            text = text[: at.start] + repr(trial.params[key]) + text[at.end :]
        scores.append(_tried(program, text))
        study.tell(trial, np.nan_to_num(scores[-1], nan=-np.inf))
    return scores


METHODS = {"dgm": with_dgm, "random": at_random, "optuna": with_ranges, "comments": with_comments}


def _ranges(name, source):
    """Return the ranges of a program's numbers, and their places from the last to the first."""
    ranges, literals = (
        json.loads((HERE / "ranges.json").read_text())[name],
        literals_in_python(source),
    )
    return ranges, {key: literals[int(key)] for key in sorted(ranges, key=int, reverse=True)}


def _tried(program, text):
    try:
        return program.score(text)
    except Exception:  # noqa: BLE001
        return np.nan


def row_of(clones, job):
    seed, name, method = job
    scores = METHODS[method](name, programs_in(clones)[name], seed)
    gains = {f"gain_{n}": np.nanmax(scores[: n + 1]) - scores[0] for n in BUDGETS}
    return {"program": name, "method": method, "seed": seed, "first": scores[0], **gains}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int)
    given, file = parser.parse_args(), HERE / "results.csv"
    rows = pd.read_csv(file).to_dict("records") if file.exists() else []
    done = {(row["seed"], row["program"], row["method"]) for row in rows}
    jobs = product(range(given.seeds), programs_in(given.clones), METHODS)
    with ProcessPoolExecutor(given.workers) as pool:
        for row in pool.map(partial(row_of, given.clones), (j for j in jobs if j not in done)):
            rows.append(row)
            pd.DataFrame(rows).to_csv(file, index=False, float_format="%.6g")
    means = pd.DataFrame(rows).pivot_table([f"gain_{n}" for n in BUDGETS], "program", "method")
    print(means.to_string(float_format="%.4g"))
    shares = means.div(means.xs("optuna", axis=1, level=1), level=0)
    print("\nShare of Optuna's gain\n", shares.describe().loc[["50%", "mean"]].round(2))


if __name__ == "__main__":
    main()
